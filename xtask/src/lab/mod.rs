//! A real multi-node Kubernetes cluster on one Linux machine, made of namespaces.
//!
//! The *hub* is a network namespace with the switch, cluster DNS, the volume provisioner
//! and, before several control planes, a load balancer.
//! Each *node* is a set of namespaces with its own containerd and kubelet, cabled to the hub.
//! Namespaces live only as long as their first process, so the host gets no mount and no link.

pub(crate) mod balancer;
mod cgroup;
pub(crate) mod hub;
mod image_store;
mod joining;
mod kubeadm;
mod lifecycle;
mod machine;
mod network;
mod node;
pub(crate) mod node_init;
mod preflight;
pub(crate) mod provisioner;
mod rendered;
mod supervisor;

use std::ffi::{OsStr, OsString};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt::Write};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::{Value, json};

use crate::process::{Run, in_parallel, wait_for};
use crate::{files, tools};
use machine::Machine;
pub use network::{HUB_ADDRESS, Network};
pub use node::{CONTROL_PLANE_LABEL, Node};
pub(crate) use preflight::{NEEDS_ROOT, check_host, is_root};
pub use rendered::{RENDERED_CLUSTER, RENDERED_PORT};

/// The default StorageClass.
pub const STORAGE_CLASS: &str = "local";

pub const API_PORT: u16 = 6443;

/// Generous, because the machine may be busy with builds.
const PATIENCE: Duration = Duration::from_secs(300);
const SETTINGS: &str = "quorate-lab.json";

/// How many nodes a lab has. The first ones are the control planes, and all run Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::Args)]
pub struct Shape {
    /// How many nodes, named n1, n2 and so on
    #[arg(long, default_value_t = Shape::default().nodes)]
    pub nodes: u8,
    /// How many of them are control planes
    #[arg(long, default_value_t = Shape::default().control_planes)]
    pub control_planes: u8,
    /// Start the one API server on an etcd from `static-pod-agent render`, after `images`
    #[arg(long)]
    pub rendered: bool,
    /// The addresses of the nodes
    #[arg(long, value_enum, default_value_t = Network::Ipv4)]
    pub network: Network,
}

impl Default for Shape {
    fn default() -> Self {
        Self { nodes: 4, control_planes: 1, rendered: false, network: Network::Ipv4 }
    }
}

/// A handle on the lab. All state is in the lab's folder, so any process may hold one.
#[derive(Clone, Debug)]
pub struct Lab {
    folder: PathBuf,
    shape: Shape,
    /// The folders of the pinned tools, as a PATH.
    tools: String,
}

impl Lab {
    /// The lab that is up.
    pub fn attach() -> Result<Self> {
        ensure!(is_root(), NEEDS_ROOT);
        let lab = Self::open(&Self::location()?).ok().filter(Self::is_up);
        lab.context("no lab is up: start one with `cargo xtask lab up`")
    }

    /// `$QUORATE_LAB`, or `lab` in the cache.
    fn location() -> Result<PathBuf> {
        match env::var_os("QUORATE_LAB").filter(|folder| !folder.is_empty()) {
            Some(folder) => Ok(std::path::absolute(folder)?.components().collect()),
            None => Ok(tools::cache_folder()?.join("lab")),
        }
    }

    fn open(folder: &Path) -> Result<Self> {
        let settings: Value = serde_json::from_str(&files::read(folder.join(SETTINGS))?)?;
        Ok(Self {
            folder: folder.to_owned(),
            shape: Shape {
                nodes: serde_json::from_value(settings["nodes"].clone())?,
                control_planes: serde_json::from_value(settings["controlPlanes"].clone())?,
                rendered: settings["rendered"] == true,
                network: Network::from_str(settings["network"].as_str().unwrap_or_default(), false)
                    .map_err(anyhow::Error::msg)?,
            },
            tools: serde_json::from_value(settings["tools"].clone())?,
        })
    }

    fn save(&self) -> Result<()> {
        let settings = json!({
            "nodes": self.shape.nodes,
            "controlPlanes": self.shape.control_planes,
            "rendered": self.shape.rendered,
        "network": self.shape.network.name(),
            "tools": self.tools,
        });
        files::write(self.folder.join(SETTINGS), settings.to_string())
    }

    fn is_up(&self) -> bool {
        self.folder.join("up").exists() && self.hub().pid().is_some()
    }

    fn hub(&self) -> Machine {
        Machine::at(self.folder.join("hub"))
    }

    /// The folder that holds the lab's state, and goes when the lab goes.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// An administrator's kubeconfig. It works only on the lab's network: see [`Self::command`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// The audit log of n1's API server: a line of JSON for each write by a controller, Leases aside.
    pub fn audit_log(&self) -> PathBuf {
        self.first_node().host_path(kubeadm::AUDIT).join("writes.log")
    }

    pub fn nodes(&self) -> Vec<Node> {
        let numbers = 1..=self.shape.nodes;
        numbers.map(|number| Node::new(self, number)).collect()
    }

    /// The nodes that are not control planes.
    pub fn workers(&self) -> Vec<Node> {
        let nodes = self.nodes().into_iter();
        nodes.filter(|node| !node.is_control_plane()).collect()
    }

    pub fn node(&self, name: &str) -> Result<Node> {
        let node = self.nodes().into_iter().find(|node| node.name() == name);
        let last = self.shape.nodes;
        node.with_context(|| format!("there is no node {name}: the lab has n1 to n{last}"))
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether a load balancer in the hub stands before the API servers.
    fn is_balanced(&self) -> bool {
        self.shape.control_planes > 1
    }

    /// Where the kubeconfig and the workers find the API: kubeadm's `controlPlaneEndpoint`.
    fn api_address(&self) -> IpAddr {
        if self.is_balanced() { self.shape.network.hub() } else { self.first_node().address() }
    }

    /// Asks an API server with `curl`, which costs a tenth of kubectl.
    fn api_is_ready(&self, address: IpAddr, mut curl: Command) -> Result<()> {
        curl.args(["--fail", "--silent", "--show-error", "--max-time", "5"])
            .args(["--connect-timeout", "1", "--cacert"])
            .arg(self.folder.join("ca.crt"))
            .arg(format!("https://{}/readyz", SocketAddr::new(address, API_PORT)))
            .read()?;
        Ok(())
    }

    fn wait_for_api(&self) -> Result<()> {
        wait_for("the API server", PATIENCE, || {
            self.api_is_ready(self.api_address(), self.command("curl")?)
        })
    }

    /// The node on which the cluster began.
    fn first_node(&self) -> Node {
        Node::new(self, 1)
    }

    /// A command on the lab's network, with cluster DNS, KUBECONFIG and the pinned tools.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = self.hub().enter(&["--net", "--mount"])?;
        let mut path = OsString::from(format!("{}:", self.tools));
        path.push(env::var_os("PATH").unwrap_or_default());
        // Entering a mount namespace resets the working folder.
        command
            .args(["env", "--chdir"])
            .arg(env::current_dir()?)
            .arg(program)
            .env("PATH", path)
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.folder.join("kubectl-cache"))
            .env("QUORATE_LAB", &self.folder);
        for proxy in ["http_proxy", "https_proxy", "all_proxy"] {
            command.env_remove(proxy).env_remove(proxy.to_uppercase());
        }
        Ok(command)
    }

    /// Runs kubectl as an administrator and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.command("kubectl")?.args(arguments).read()
    }

    /// Applies YAML or JSON, server-side.
    pub fn apply(&self, namespace: &str, manifest: &str) -> Result<()> {
        self.command("kubectl")?
            .args(["apply", "--server-side", "--force-conflicts"])
            .args(["--namespace", namespace, "--filename", "-"])
            .read_with_input(manifest)?;
        Ok(())
    }

    /// Imports an image archive on every node.
    pub fn load(&self, archive: &Path) -> Result<()> {
        in_parallel(&self.nodes(), |node| node.load(archive))
    }

    /// Cuts the power of all nodes. No node outlives another long enough to notice.
    pub fn off_all(&self) -> Result<()> {
        Node::off_together(&self.nodes())
    }

    /// Boots every node that is off, and waits until the cluster is ready.
    pub fn boot_all(&self) -> Result<()> {
        in_parallel(&self.nodes(), Node::boot)?;
        self.wait_until_ready()
    }

    /// Waits until every node that is on and connected has reported Ready since it last booted.
    pub fn wait_until_ready(&self) -> Result<()> {
        self.wait_for_api()?;
        wait_for("the nodes to be Ready", PATIENCE, || {
            let list = self.kubectl(&["get", "nodes", "-ojson", "--request-timeout=10s"])?;
            let list: Value = serde_json::from_str(&list)?;
            let objects = list["items"].as_array().context("no list of nodes")?;
            for node in self.nodes().iter().filter(|node| node.is_reachable()) {
                let ready = objects.iter().any(|object| node.is_ready_in(object));
                ensure!(ready, "{} is not Ready", node.name());
            }
            Ok(())
        })
    }

    /// The host's path of a PersistentVolume's data. It needs no API server.
    pub fn volume_folder(&self, volume: &str) -> Result<PathBuf> {
        let nodes = self.nodes().into_iter();
        nodes
            .map(|node| node.volume_folder(volume))
            .find(|folder| !volume.is_empty() && folder.is_dir())
            .with_context(|| format!("no node holds a volume named {volume:?}"))
    }

    /// A table of the nodes.
    pub fn status(&self) -> Result<String> {
        let mut table = format!("The lab is up in {}\n", self.folder.display());
        for node in self.nodes() {
            let role = if node.is_control_plane() { "control-plane" } else { "worker" };
            let power = if node.is_on() { "on" } else { "off" };
            let cable = if node.is_cut() { ", cut off" } else { "" };
            let (name, address, zone) = (node.name(), node.address(), node.zone());
            writeln!(table, "{name:4}{address:12}{zone:8}{role:15}{power}{cable}")?;
        }
        Ok(table)
    }
}
