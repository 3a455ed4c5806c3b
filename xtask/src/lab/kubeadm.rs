//! Certificates, kubeconfigs and static pods, made by kubeadm's own phases.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::image_store::ETCD_REPOSITORY;
use super::network::SERVICE_RANGE;
use super::{Lab, Node};
use crate::files;
use crate::process::{Run, in_parallel};
use crate::tools::{DEFAULT_ETCD_VERSION, KUBERNETES_VERSION};

const CONTROL_PLANE_PHASES: [&str; 4] =
    ["certs all", "etcd local", "control-plane apiserver", "kubeconfig all"];
const CONTROL_PLANE_SECRETS: [&str; 8] = [
    "ca.crt",
    "ca.key",
    "sa.pub",
    "sa.key",
    "front-proxy-ca.crt",
    "front-proxy-ca.key",
    "etcd/ca.crt",
    "etcd/ca.key",
];

/// The folder on a control plane that holds the audit policy and the log.
pub(super) const AUDIT: &str = "/var/log/audit";

/// Configures every node, whose init then starts its kubelet.
pub fn configure(lab: &Lab) -> Result<()> {
    let first = lab.first_node();
    configure_node(&first)?;
    let admin = first.host_path("/etc/kubernetes/super-admin.conf");
    let staged = lab.kubeconfig().with_extension("new");
    fs::copy(admin, &staged)?;
    fs::rename(staged, lab.kubeconfig())?;

    in_parallel(&lab.nodes()[1..], |node| {
        let count = if node.is_control_plane() { 8 } else { 2 };
        for name in &CONTROL_PLANE_SECRETS[..count] {
            let path = format!("/etc/kubernetes/pki/{name}");
            files::write(node.host_path(&path), files::read(first.host_path(&path))?)?;
        }
        configure_node(node)
    })
}

fn configure_node(node: &Node) -> Result<()> {
    let config = node.folder().join("kubeadm.yaml");
    files::write(&config, configuration(node))?;
    files::create_folder(node.host_path("/etc/kubernetes/manifests"))?;
    files::write(node.host_path(AUDIT).join("policy.json"), audit_policy())?;
    let phases: &[&str] =
        if node.is_control_plane() { &CONTROL_PLANE_PHASES } else { &["kubeconfig kubelet"] };
    for phase in phases {
        node.command("kubeadm")?
            .args(["init", "phase"])
            .args(phase.split(' '))
            .arg("--config")
            .arg(&config)
            .read()?;
    }
    if !node.is_control_plane() {
        // A worker needed the CA's key only to sign its kubelet's certificate.
        files::remove(node.host_path("/etc/kubernetes/pki/ca.key"))?;
    }
    files::write(node.folder().join("configured"), "")
}

/// Logs each write of the controllers, also one that changes nothing and so shows nowhere else.
fn audit_policy() -> String {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "resources": [{"group": "coordination.k8s.io"}]},
            {
                "level": "Metadata",
                "userGroups": [format!("system:serviceaccounts:{}", crate::install::NAMESPACE)],
                "verbs": ["create", "update", "patch", "delete", "deletecollection"],
            },
        ],
    });
    policy.to_string()
}

fn configuration(node: &Node) -> String {
    let api = node.api_node().address().to_string();
    let planes = node.lab.nodes().into_iter().filter(Node::is_control_plane);
    let peers: Vec<_> =
        planes.map(|peer| format!("{}=https://{}:2380", peer.name(), peer.address())).collect();
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": api},
        "nodeRegistration": {"name": node.name(), "criSocket": "unix:///run/containerd/containerd.sock"},
    });
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{KUBERNETES_VERSION}"),
        "controlPlaneEndpoint": api,
        "networking": {"serviceSubnet": SERVICE_RANGE},
        "apiServer": {
            "extraArgs": [
                {"name": "audit-policy-file", "value": format!("{AUDIT}/policy.json")},
                {"name": "audit-log-path", "value": format!("{AUDIT}/writes.log")},
            ],
            "extraVolumes": [{"name": "audit", "hostPath": AUDIT, "mountPath": AUDIT}],
        },
        "etcd": {"local": {
            "imageRepository": ETCD_REPOSITORY,
            "imageTag": format!("v{DEFAULT_ETCD_VERSION}"),
            "extraArgs": [
                {"name": "initial-cluster", "value": peers.join(",")},
                // The lab's power cuts spare the page cache, and a busy disk stalls every fsync.
                {"name": "unsafe-no-fsync", "value": "true"},
            ],
        }},
    });
    format!("---\n{init}\n---\n{cluster}\n")
}
