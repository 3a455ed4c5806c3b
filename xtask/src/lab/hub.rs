//! PID 1 of the hub: cluster DNS, the volume provisioner and the load balancer.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use rustix::mount::mount_bind;
use signal_hook::consts::SIGHUP;

use super::supervisor::{Supervisor, command};
use super::{Lab, provisioner};
use crate::files;

pub fn resolv_conf(lab: &Lab) -> String {
    let hub = lab.shape.network.hub();
    format!("nameserver {hub}\nsearch svc.cluster.local cluster.local\noptions ndots:5\n")
}

/// Runs until the lab is taken down. Its working folder is the lab's.
pub fn run() -> Result<()> {
    ensure!(std::process::id() == 1, "only `lab up` starts the hub");
    let lab = Lab::open(&Lab::location()?)?;
    lab.hub().announce_pid()?;
    use_cluster_dns(&lab)?;
    let hub = lab.shape.network.hub();
    files::write(
        "hub/Corefile",
        format!(
            ". {{\n  bind {hub}\n  kubernetes cluster.local in-addr.arpa {{\n    \
             kubeconfig kubeconfig\n    pods insecure\n  }}\n}}\n"
        ),
    )?;
    let api_has_restarted = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register(SIGHUP, Arc::clone(&api_has_restarted))?;
    let mut supervisor = Supervisor::new(&lab.folder.join("hub"))?;
    lab.hub().announce_started()?;
    if lab.is_balanced() {
        supervisor.keep("balancer", command("./xtask lab-balancer"));
    }

    loop {
        // Started before the API server answers, the daemons would back off for many seconds.
        if api_has_restarted.load(Ordering::Relaxed)
            && lab.kubeconfig().exists()
            && lab.api_is_ready(lab.api_address(), Command::new("curl")).is_ok()
        {
            api_has_restarted.store(false, Ordering::Relaxed);
            if !lab.is_balanced() {
                supervisor.restart_all();
            }
            supervisor.keep("coredns", command("coredns -conf hub/Corefile"));
            let socket = provisioner::API_SOCKET;
            let proxy = format!("kubectl proxy --kubeconfig=kubeconfig --unix-socket={socket}");
            supervisor.keep("api-proxy", command(&proxy));
            supervisor.keep("provisioner", command("./xtask lab-provisioner"));
        }
        supervisor.tick();
    }
}

/// `lab run` shares the hub's mounts, and so its resolver.
fn use_cluster_dns(lab: &Lab) -> Result<()> {
    files::write("hub/resolv.conf", resolv_conf(lab))?;
    mount_bind("hub/resolv.conf", "/etc/resolv.conf")?;
    // A module such as systemd's `resolve` would put the question to the host instead.
    if let Ok(host) = files::read("/etc/nsswitch.conf") {
        let others = host.lines().filter(|line| !line.starts_with("hosts:"));
        let lines: Vec<_> = others.chain(["hosts: files dns\n"]).collect();
        files::write("hub/nsswitch.conf", lines.join("\n"))?;
        mount_bind("hub/nsswitch.conf", "/etc/nsswitch.conf")?;
    }
    Ok(())
}
