//! Certificates, kubeconfigs and static pods, made by kubeadm's own phases.

use std::{fs, net::SocketAddr};

use anyhow::Result;
use serde_json::json;

use super::image_store::ETCD_REPOSITORY;

use super::{API_PORT, Lab, Node, rendered};
use crate::files;
use crate::process::{Run, in_parallel};
use crate::tools::{DEFAULT_ETCD_VERSION, KUBERNETES_VERSION};

pub(super) const CRI_SOCKET: &str = "unix:///run/containerd/containerd.sock";
pub(super) const CONTROL_PLANE_SECRETS: [&str; 8] = [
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
    prepare(&first)?;
    if lab.shape.rendered {
        rendered::render(&first)?;
    }
    init(&first, &["certs all", "etcd local", "control-plane apiserver", "kubeconfig all"])?;
    fs::copy(first.host_path("/etc/kubernetes/pki/ca.crt"), lab.folder.join("ca.crt"))?;
    let admin = first.host_path("/etc/kubernetes/super-admin.conf");
    let staged = lab.kubeconfig().with_extension("new");
    fs::copy(admin, &staged)?;
    fs::rename(staged, lab.kubeconfig())?;
    release(&first)?;

    let others = &lab.nodes()[1..];
    in_parallel(others, |node| {
        prepare(node)?;
        if node.is_control_plane() {
            copy_secrets(&first, node, &CONTROL_PLANE_SECRETS)?;
            init(node, &["certs all", "kubeconfig all"])?;
            return balance_kubelet(node);
        }
        copy_secrets(&first, node, &CONTROL_PLANE_SECRETS[..2])?;
        init(node, &["kubeconfig kubelet"])?;
        // A worker needed the CA's key only to sign its kubelet's certificate.
        files::remove(node.host_path("/etc/kubernetes/pki/ca.key"))?;
        release(node)
    })?;
    if lab.is_balanced() {
        lab.wait_for_api()?;
        init(&first, &["upload-config all", "bootstrap-token"])?;
    }
    others.iter().filter(|node| node.is_control_plane()).try_for_each(|node| {
        release(node)?;
        node.join_etcd()?;
        // Without its etcd, an API server would crash and sit out the kubelet's back-off.
        init(node, &["control-plane apiserver"])
    })
}

pub(super) fn prepare(node: &Node) -> Result<()> {
    files::write(node.folder().join("kubeadm.yaml"), configuration(node))?;
    files::create_folder(node.host_path("/etc/kubernetes/manifests"))?;
    files::write(node.host_path(AUDIT).join("policy.json"), audit_policy())
}

pub(super) fn copy_secrets(from: &Node, to: &Node, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| {
        let path = format!("/etc/kubernetes/pki/{name}");
        files::write(to.host_path(&path), files::read(from.host_path(&path))?)
    })
}

fn init(node: &Node, phases: &[&str]) -> Result<()> {
    phases.iter().try_for_each(|phase| node.kubeadm_init(phase))
}

/// A kubelet that uses its own API server is slower to report that server's restart. The
/// first node's does, and the others are as kubeadm made them before 1.33.
fn balance_kubelet(node: &Node) -> Result<()> {
    let path = node.host_path("/etc/kubernetes/kubelet.conf");
    let [own, shared] = [node.address(), node.lab.api_address()]
        .map(|it| format!("//{}", SocketAddr::new(it, API_PORT)));
    files::write(&path, files::read(&path)?.replace(&own, &shared))
}

/// Lets the node's init start the kubelet.
fn release(node: &Node) -> Result<()> {
    files::write(node.folder().join("configured"), "")
}

impl Node {
    /// Runs a phase of `kubeadm init`, such as `etcd local`, with the lab's configuration.
    pub fn kubeadm_init(&self, phase: &str) -> Result<()> {
        self.command("kubeadm")?
            .env_remove("KUBECONFIG")
            .args(["init", "phase"])
            .args(phase.split(' '))
            .arg("--config")
            .arg(self.folder().join("kubeadm.yaml"))
            .read()
            .map(drop)
    }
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
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": node.api_address().to_string()},
        "nodeRegistration": {"name": node.name(), "criSocket": CRI_SOCKET},
    });
    let local = json!({"local": {
        "imageRepository": ETCD_REPOSITORY,
        "imageTag": format!("v{DEFAULT_ETCD_VERSION}"),
        // The lab's power cuts spare the page cache, and a busy disk stalls every fsync.
        "extraArgs": [{"name": "unsafe-no-fsync", "value": "true"}],
    }});
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{KUBERNETES_VERSION}"),
        "controlPlaneEndpoint": SocketAddr::new(node.lab.api_address(), API_PORT).to_string(),
        "networking": {"serviceSubnet": node.lab.shape.network.services()},
        "apiServer": {
            "extraArgs": [
                {"name": "audit-policy-file", "value": format!("{AUDIT}/policy.json")},
                {"name": "audit-log-path", "value": format!("{AUDIT}/writes.log")},
                // Tests count its lines, so it must not be rotated.
                {"name": "audit-log-maxsize", "value": "10000"},
                // Some platforms have it, and every test is to meet it.
                {"name": "enable-admission-plugins", "value": "NodeRestriction,OwnerReferencesPermissionEnforcement"},
                // Otherwise open watches hold up each restart for 30 s.
                {"name": "shutdown-send-retry-after", "value": "true"},
            ],
            "extraVolumes": [{"name": "audit", "hostPath": AUDIT, "mountPath": AUDIT}],
        },
        // The default is in /usr, which is the host's.
        "controllerManager": {
            "extraArgs": [{"name": "flex-volume-plugin-dir", "value": "/var/lib/volume-plugins"}],
        },
        "etcd": if node.lab.shape.rendered { rendered::kubeadm_etcd(&node.lab) } else { local },
    });
    format!("---\n{init}\n---\n{cluster}\n")
}
