//! A first etcd member from `static-pod-agent render`, in place of kubeadm's.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Lab, Node};
use crate::images::{self, IMAGE};
use crate::process::Run;
use crate::tools::DEFAULT_ETCD_VERSION;

/// The name of the EtcdCluster that is to take over.
pub const RENDERED_CLUSTER: &str = "main";
/// The client port. The peer and metrics ports follow it, and leave the usual ones free.
pub const RENDERED_PORT: u16 = 2479;
const MOUNT: &str = "/run/lab/image";

/// Runs `render` from the image, as on a machine that has only a container runtime.
pub(super) fn render(node: &Node) -> Result<()> {
    node.load(&images::archive()?).context("run `cargo xtask images` first")?;
    node.command("mkdir")?.arg(MOUNT).read()?;
    node.command("ctr")?.args(["--namespace=k8s.io", "images", "mount", IMAGE, MOUNT]).read()?;
    node.command(format!("{MOUNT}/usr/local/bin/static-pod-agent"))?
        .args(["render", &format!("--launcher={MOUNT}/usr/local/bin/launcher")])
        .args(["--cluster", RENDERED_CLUSTER, "--version", DEFAULT_ETCD_VERSION])
        .arg(format!("--address={}", node.address()))
        .arg(format!("--client-port={RENDERED_PORT}"))
        .arg(format!("--peer-port={}", RENDERED_PORT + 1))
        .arg(format!("--metrics-port={}", RENDERED_PORT + 2))
        .read()
        .map(drop)
}

/// The `etcd` of kubeadm's ClusterConfiguration.
pub(super) fn kubeadm_etcd(lab: &Lab) -> Value {
    json!({"external": {
        "endpoints": [format!("https://{}:{RENDERED_PORT}", lab.first_node().address())],
        "caFile": "/etc/kubernetes/pki/etcd/ca.crt",
        "certFile": "/etc/kubernetes/pki/apiserver-etcd-client.crt",
        "keyFile": "/etc/kubernetes/pki/apiserver-etcd-client.key",
    }})
}
