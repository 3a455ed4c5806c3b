//! One node, seen from outside: its identity, its disk and its faults.

use std::ffi::OsStr;
use std::fs::File;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::Value;

use super::machine::Machine;
use super::{Lab, PATIENCE, cgroup, image_store, network};
use crate::files;
use crate::process::{Run, wait_for};

/// Programs that only a node has.
pub(super) const PROGRAMS: &str = "/run/lab/bin";
pub(super) const VOLUMES: &str = "/var/lib/volumes";
pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) lab: Lab,
    pub(super) number: u8,
    name: String,
}

impl Node {
    pub(super) fn new(lab: &Lab, number: u8) -> Self {
        Self { lab: lab.clone(), number, name: format!("n{number}") }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn address(&self) -> IpAddr {
        self.lab.shape.network.node(self.number)
    }

    /// Any three nodes in a row are in three zones.
    pub fn zone(&self) -> &'static str {
        ["zone-a", "zone-b", "zone-c"][usize::from(self.number - 1) % 3]
    }

    pub fn is_control_plane(&self) -> bool {
        self.number <= self.lab.shape.control_planes
    }

    pub fn is_on(&self) -> bool {
        self.machine().pid().is_some()
    }

    pub fn is_cut(&self) -> bool {
        self.folder().join("cut").exists()
    }

    pub(super) fn is_reachable(&self) -> bool {
        self.is_on() && !self.is_cut()
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.lab.folder.join(&self.name)
    }

    pub(super) fn machine(&self) -> Machine {
        Machine::at(self.folder())
    }

    /// Where the host sees a path below the node's /var or /etc/kubernetes, also while the node
    /// is off. Mounts made inside the node, such as a tmpfs volume, do not show there.
    pub fn host_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.folder().join(path.strip_prefix("/").unwrap_or(path))
    }

    pub(super) fn volume_folder(&self, volume: &str) -> PathBuf {
        self.host_path(VOLUMES).join(volume)
    }

    /// A command inside the node. It sees the host's programs and the pinned tools.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"];
        let mut command = self.machine().enter(&namespaces)?;
        command
            .arg(program)
            .env_clear()
            .env("PATH", format!("{PROGRAMS}:{}", Machine::search_path(&self.lab)))
            .env("HOME", self.folder())
            .env("KUBECONFIG", self.lab.kubeconfig());
        Ok(command)
    }

    /// Slows the disk for the containers that a Pod has now.
    pub fn limit_writes(&self, pod_uid: &str, bytes_a_second: u64) -> Result<()> {
        cgroup::limit_writes(&self.folder(), pod_uid, bytes_a_second)
    }

    /// Imports an image archive.
    pub fn load(&self, archive: &Path) -> Result<()> {
        let file =
            File::open(archive).with_context(|| format!("cannot read {}", archive.display()))?;
        wait_for("containerd", PATIENCE, || match self.command("ctr") {
            Ok(mut ctr) => ctr.arg("version").read().map(Ok),
            Err(off) => Ok(Err(off)),
        })??;
        self.command("ctr")?
            .args(["--namespace", "k8s.io", "images", "import", "-"])
            .stdin(file)
            .stdout(Stdio::null())
            .run()
    }

    /// Imports an image of one of Kubernetes' programs, and returns its name.
    pub fn load_program(&self, program: &str) -> Result<String> {
        let scratch = tempfile::tempdir_in(&self.lab.folder)?;
        let archive = scratch.path().join("image.tar");
        let image = image_store::kubernetes_image(program)?;
        image.write(&archive)?;
        self.load(&archive)?;
        Ok(image.name)
    }

    /// Cuts the power: every process dies unannounced, memory is lost and the disk stays.
    pub fn off(&self) -> Result<()> {
        Self::off_together(std::slice::from_ref(self))
    }

    /// Cuts the power of several nodes at once.
    pub fn off_together(nodes: &[Self]) -> Result<()> {
        let Some(first) = nodes.first() else {
            return Ok(());
        };
        // Cables first, or the kernel would politely close the dying processes' connections.
        network::unplug(&first.lab, nodes)?;
        for node in nodes {
            node.machine().signal(Signal::KILL)?;
        }
        for node in nodes {
            node.machine().kill()?;
            cgroup::remove(&node.folder())?;
        }
        network::route_services(&first.lab)
    }

    /// Turns the node on, unless it is. [`Lab::wait_until_ready`] waits for its kubelet.
    pub fn boot(&self) -> Result<()> {
        let _lock = files::lock(&self.folder().join("boot.lock"), PATIENCE)?;
        if self.is_on() {
            if network::is_plugged(self) {
                return Ok(());
            }
            // An earlier boot or power cut was interrupted half-way.
            self.machine().kill()?;
        }
        // Each cgroup left from before costs the kubelet seconds.
        cgroup::remove(&self.folder())?;
        let boot_id = files::read("/proc/sys/kernel/random/uuid")?;
        files::write(self.boot_id_file(), boot_id)?;
        self.machine().start(&self.lab, &["--uts", "--ipc"], &["lab-node", &self.name])?;
        network::plug(self)?;
        if self.number == 1 && !self.lab.is_balanced() {
            // The hub's connections to the old API server would hang for most of a minute.
            self.lab.hub().signal(Signal::HUP)?;
        }
        Ok(())
    }

    /// Drops all traffic to and from the node, until [`Self::heal`]. It outlasts a reboot.
    pub fn cut(&self) -> Result<()> {
        files::write(self.folder().join("cut"), "")?;
        network::update_port(self)
    }

    pub fn heal(&self) -> Result<()> {
        files::remove(self.folder().join("cut"))?;
        network::update_port(self)
    }

    pub(super) fn boot_id_file(&self) -> PathBuf {
        self.folder().join("boot_id")
    }

    /// Whether `object` is this node's, Ready, and written since the last boot.
    pub(super) fn is_ready_in(&self, object: &Value) -> bool {
        let boot_id = files::read(self.boot_id_file()).unwrap_or_default();
        let status = &object["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let mut taints = object["spec"]["taints"].as_array().into_iter().flatten();
        let unready = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
        let has_role = object["metadata"]["labels"][CONTROL_PLANE_LABEL].is_string();
        status["nodeInfo"]["bootID"] == boot_id.trim()
            && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
            && !taints.any(|taint| unready.iter().any(|key| taint["key"] == *key))
            && (has_role || !self.is_control_plane())
    }

    /// The API server that its daemons wait for.
    pub(super) fn api_address(&self) -> IpAddr {
        if self.is_control_plane() { self.address() } else { self.lab.api_address() }
    }

    /// Whether it has the manifest of an API server, as a worker does once it has joined anew.
    pub fn has_api_server(&self) -> bool {
        self.host_path("/etc/kubernetes/manifests/kube-apiserver.yaml").exists()
    }
}
