//! A second, real kube-apiserver that keeps its data in the EtcdCluster `demo`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::cargo::root;
use crate::files;
use crate::lab::{Lab, Network};
use crate::process::{Run, wait_for};
use crate::tools::{KUBERNETES_VERSION, cache};

/// The name of its Pod, Service and Secret.
pub const NAME: &str = "demo-apiserver";
/// As in the example.
const SERVICE_RANGE: &str = "10.200.0.0/24";

/// Starts deploy/examples/kube-apiserver.yaml in `namespace`, beside a cluster named `demo`, and
/// waits until it is ready. Returns an administrator's kubeconfig, good on the lab's network.
pub fn start(lab: &Lab, namespace: &str) -> Result<PathBuf> {
    start_edited(lab, namespace, |manifest| manifest)
}

/// The same, with changes to the example.
pub fn start_edited(
    lab: &Lab,
    namespace: &str,
    edit: impl FnOnce(String) -> String,
) -> Result<PathBuf> {
    // The API server vouches for the name before it becomes part of a path.
    lab.kubectl(&["get", "namespace", "--", namespace])?;
    let folder = lab.folder().join("apiservers").join(namespace);
    cache::entry(&folder, |staging| generate_keys(lab, staging))?;
    let kubeconfig = folder.join("super-admin.conf");

    let mut secret = lab.command("kubectl")?;
    secret.args(["create", "secret", "generic", NAME]);
    for file in ["ca.crt", "apiserver.crt", "apiserver.key", "sa.key"] {
        secret.arg("--from-file").arg(folder.join(file));
    }
    secret.arg(format!("--from-file=admin.conf={}", kubeconfig.display()));
    lab.apply(namespace, &secret.args(["--dry-run=client", "-ojson"]).read()?)?;
    let manifest = files::read(root().join("deploy/examples/kube-apiserver.yaml"))?;
    // kube-apiserver wants its Services in the family of its own address.
    let is_ipv6 = lab.shape().network == Network::Ipv6;
    let range = if is_ipv6 { "fd00:200::/112" } else { SERVICE_RANGE };
    lab.apply(namespace, &edit(manifest.replace(SERVICE_RANGE, range)))?;

    let field = "-ojsonpath={.spec.clusterIP}";
    let address = lab.kubectl(&["get", "service", NAME, field, "-n", namespace])?;
    kubectl(lab, &kubeconfig)?
        .args(["config", "set-cluster", "kubernetes"])
        .arg(format!("--server=https://{}", SocketAddr::new(address.trim().parse()?, 6443)))
        .arg(format!("--tls-server-name={NAME}"))
        .read()?;
    wait_for(NAME, Duration::from_secs(300), || {
        kubectl(lab, &kubeconfig)?.args(["get", "--raw=/readyz", "--request-timeout=3s"]).read()
    })
    .inspect_err(|_| {
        let log = lab.kubectl(&["logs", NAME, "--tail=20", "-n", namespace]);
        eprintln!("{}", log.unwrap_or_else(|error| format!("{error:#}")));
    })?;
    Ok(kubeconfig)
}

/// kubectl for the API server that [`start`] returned `kubeconfig` for.
pub fn kubectl(lab: &Lab, kubeconfig: &Path) -> Result<Command> {
    let mut kubectl = lab.command("kubectl")?;
    kubectl.env("KUBECONFIG", kubeconfig);
    Ok(kubectl)
}

fn generate_keys(lab: &Lab, folder: &Path) -> Result<()> {
    // kubeadm insists on an address. It only becomes one more name in the certificate.
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": lab.node("n1")?.address().to_string()},
        "nodeRegistration": {"name": NAME, "criSocket": "unix:///unused"},
    });
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{KUBERNETES_VERSION}"),
        "controlPlaneEndpoint": format!("{NAME}:6443"),
        "certificatesDir": folder,
        "encryptionAlgorithm": "ECDSA-P256",
    });
    let config = folder.join("kubeadm.yaml");
    files::write(&config, format!("---\n{init}\n---\n{cluster}\n"))?;
    let config = format!("--config={}", config.display());
    let kubeconfigs = format!("--kubeconfig-dir={}", folder.display());
    // `certs sa` alone takes no configuration, and fails where there is no default route.
    let phases: [&[&str]; 2] =
        [&["certs", "all", &config], &["kubeconfig", "super-admin", &config, &kubeconfigs]];
    for phase in phases {
        let mut kubeadm = lab.command("kubeadm")?;
        kubeadm.args(["init", "phase"]).args(phase).read()?;
    }
    Ok(())
}
