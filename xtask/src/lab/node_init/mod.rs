//! PID 1 of a node.

mod daemons;
mod mounts;
mod systemctl;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::node::CONTROL_PLANE_LABEL;
use super::supervisor::Supervisor;
use super::{Lab, Network, Node, PATIENCE, cgroup};
use crate::files;
use crate::process::{Run, wait_for};

/// A kubelet that starts before its API server backs off for long. A worker's therefore waits,
/// but only so long, because static pods must start with no API server at all.
const WORKER_HEAD_START: Duration = Duration::from_secs(20);

/// Runs until the node's power is cut.
pub fn run(name: &str, in_cgroup: bool) -> Result<()> {
    ensure!(std::process::id() == 1, "only `lab boot` starts a node");
    let node = Lab::open(&Lab::location()?)?.node(name)?;
    if !in_cgroup {
        node.machine().announce_pid()?;
        cgroup::create_and_join(&node.folder())?;
        // A cgroup namespace is rooted where its maker is, so it can only be made now.
        let mut unshare = Command::new("unshare");
        unshare.arg("--cgroup").arg(node.lab.folder.join("xtask"));
        return Err(unshare.args(["lab-node", name, "--in-cgroup"]).exec().into());
    }
    rustix::system::sethostname(name.as_bytes())?;
    mounts::set_up(&node)?;
    let (forwarding, routes, default) = match node.lab.shape.network {
        Network::Ipv6 => {
            ("ipv6/conf/all/forwarding", "ipv6_route", "fd000077000000000000000000000001")
        }
        Network::Ipv4 | Network::Two => ("ipv4/ip_forward", "route", "eth0\t00000000"),
    };
    files::write(format!("/proc/sys/net/{forwarding}"), "1")?;
    daemons::configure(&node)?;
    systemctl::install()?;
    node.machine().announce_started()?;
    wait_for("a network", PATIENCE, || {
        ensure!(files::read(format!("/proc/net/{routes}"))?.contains(default), "no default route");
        Ok(())
    })?;
    supervise(&node)
}

fn supervise(node: &Node) -> Result<()> {
    let mut supervisor = Supervisor::new(Path::new("/var/log"))?;
    supervisor.keep("containerd", daemons::containerd());
    let booted = Instant::now();
    let (mut has_api, mut lacks_role) = (false, node.is_control_plane());
    for tick in 0_u64.. {
        supervisor.tick();
        if !Path::new("/run/containerd/containerd.sock").exists()
            || !node.folder().join("configured").exists()
        {
            continue;
        }
        if !has_api && tick % 2 == 0 {
            has_api = node.lab.api_is_ready(node.api_address(), Command::new("curl")).is_ok();
        }
        if Path::new(systemctl::STOP).exists() {
            if supervisor.stop("kubelet") {
                files::write(systemctl::STOPPED, "")?;
            }
        } else if has_api || node.is_control_plane() || booted.elapsed() > WORKER_HEAD_START {
            supervisor.keep("kubelet", daemons::kubelet(node));
        }
        if has_api {
            supervisor.keep("kube-proxy", daemons::kube_proxy(node));
        }
        if has_api && node.is_control_plane() {
            supervisor.keep("kube-controller-manager", daemons::controller_manager(node));
            supervisor.keep("kube-scheduler", daemons::scheduler(node));
        }
        if has_api && lacks_role && tick % 5 == 0 {
            lacks_role = label_as_control_plane(node).is_err();
        }
    }
    Ok(())
}

/// A kubelet may not give itself a role, and its Node may have been deleted since the last boot.
fn label_as_control_plane(node: &Node) -> Result<String> {
    Command::new("kubectl")
        .env("KUBECONFIG", "/etc/kubernetes/super-admin.conf")
        .args(["label", "--overwrite", "--request-timeout=5s", "node"])
        .args([node.name(), &format!("{CONTROL_PLANE_LABEL}=")])
        .read()
}
