//! `kubeadm join`, in a lab with several control planes.

use anyhow::Result;
use serde_json::json;

use super::Node;
use super::kubeadm::{CONTROL_PLANE_SECRETS, CRI_SOCKET, copy_secrets, prepare};
use crate::files;
use crate::process::Run;

impl Node {
    /// Runs kubeadm as an administrator on the node would, and returns what it printed.
    pub fn kubeadm(&self, arguments: &[&str]) -> Result<String> {
        self.command("kubeadm")?.env_remove("KUBECONFIG").args(arguments).read()
    }

    /// Has kubeadm add a learner, write its manifest and promote it.
    pub(super) fn join_etcd(&self) -> Result<()> {
        let config = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "JoinConfiguration",
            "controlPlane": {"localAPIEndpoint": {"advertiseAddress": self.address().to_string()}},
            "discovery": {"file": {"kubeConfigPath": "/etc/kubernetes/admin.conf"}},
            "nodeRegistration": {"name": self.name(), "criSocket": CRI_SOCKET},
        });
        let path = self.folder().join("join.yaml");
        files::write(&path, format!("---\n{config}\n"))?;
        let config = format!("--config={}", path.display());
        self.kubeadm(&["join", "phase", "etcd-join", &config]).map(drop)
    }

    /// Runs `kubeadm join --control-plane` on a worker that has been reset. Its controller manager
    /// and scheduler are kubeadm's static pods, so `kubeadm upgrade` works on it too.
    pub fn join_as_control_plane(&self) -> Result<()> {
        for program in ["kube-controller-manager", "kube-scheduler"] {
            self.load_program(program)?;
        }
        let first = self.lab.first_node();
        prepare(self)?;
        copy_secrets(&first, self, &CONTROL_PLANE_SECRETS)?;
        let line = first.kubeadm(&["token", "create", "--print-join-command"])?;
        let address = format!("--apiserver-advertise-address={}", self.address());
        let mut arguments: Vec<_> = line.split_whitespace().skip(1).collect();
        // The checks are about the host's kernel, and would pull images.
        arguments.extend(["--control-plane", &address, "--skip-phases=preflight"]);
        self.kubeadm(&arguments).map(drop)
    }
}
