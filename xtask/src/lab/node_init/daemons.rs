//! How a node's daemons are configured and started.
//!
//! The controller manager and the scheduler are daemons here, not static pods: as Pods they
//! would exit while the API server boots, and then sit out the kubelet's crash back-off.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::files;
use crate::lab::image_store::PAUSE_IMAGE;
use crate::lab::network::pod_range;
use crate::lab::{Node, supervisor::command};

pub fn configure(node: &Node) -> Result<()> {
    let plugins = env::split_paths(&node.lab.tools).find(|folder| folder.join("ptp").exists());
    let plugins = json!(plugins.context("the CNI plugins are gone: run `cargo xtask tools`")?);
    // Lowering an OOM score needs CAP_SYS_RESOURCE, which root lacks in many sandboxes.
    let containerd = format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = {plugins}
conf_dir = "/run/lab/cni"
"#
    );
    let cni = json!({
        "cniVersion": "0.4.0",
        "name": "lab",
        "plugins": [{
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": pod_range(node), "routes": [{"dst": node.lab.shape.network.anywhere()}]},
        }],
    });
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": "/etc/kubernetes/manifests",
        "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}},
        "clusterDNS": [node.lab.shape.network.hub().to_string()],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupDriver": "cgroupfs",
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "maxOpenFiles": 4096,
        "makeIPTablesUtilChains": false,
        "volumePluginDir": "/var/lib/volume-plugins",
        // No image can be pulled again, and the host's disk is not the lab's to police.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    });
    files::write("/run/lab/containerd.toml", containerd)?;
    files::write("/run/lab/cni/lab.conflist", cni.to_string())?;
    files::write("/run/lab/kubelet.json", kubelet.to_string())
}

pub fn containerd() -> Command {
    command("containerd --config=/run/lab/containerd.toml")
}

pub fn kubelet(node: &Node) -> Command {
    // Without rotation, a joining kubelet would wait for its certificate before it starts the API
    // server that is to issue it.
    let bootstrap = "/etc/kubernetes/bootstrap-kubelet.conf";
    let is_joining = Path::new(bootstrap).exists();
    command(&format!(
        "kubelet --config=/run/lab/kubelet.json --kubeconfig=/etc/kubernetes/kubelet.conf
         --bootstrap-kubeconfig={bootstrap} --rotate-certificates={is_joining}
         --node-ip={} --node-labels=topology.kubernetes.io/zone={}",
        node.lab.shape.network.kubelet(node.number),
        node.zone()
    ))
}

pub fn kube_proxy(node: &Node) -> Command {
    let mut proxy = command(&format!(
        "kube-proxy --proxy-mode=nftables --cluster-cidr={} --conntrack-max-per-core=0
         --oom-score-adj=0 --kubeconfig",
        node.lab.shape.network.pods()
    ));
    proxy.arg(node.lab.kubeconfig());
    proxy
}

pub fn controller_manager(node: &Node) -> Command {
    let pki = "/etc/kubernetes/pki";
    command(&format!(
        "kube-controller-manager --kubeconfig=/etc/kubernetes/controller-manager.conf {}
         --controllers=*,bootstrapsigner
         --use-service-account-credentials --service-account-private-key-file={pki}/sa.key
         --root-ca-file={pki}/ca.crt --cluster-signing-cert-file={pki}/ca.crt
         --cluster-signing-key-file={pki}/ca.key --flex-volume-plugin-dir=/var/lib/volume-plugins",
        shared_flags(node)
    ))
}

pub fn scheduler(node: &Node) -> Command {
    command(&format!(
        "kube-scheduler --kubeconfig=/etc/kubernetes/scheduler.conf {}",
        shared_flags(node)
    ))
}

/// A lone control plane holds no election, which a busy machine could make it lose.
fn shared_flags(node: &Node) -> String {
    let elect = node.lab.is_balanced();
    format!("--secure-port=0 --kube-api-qps=200 --kube-api-burst=400 --leader-elect={elect}")
}
