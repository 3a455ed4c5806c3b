//! The switch in the hub, the cables to it, and static routes. There is no uplink.

use std::fmt::Write;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Lab, Node};
use crate::process::Run;

/// The address of whatever runs through [`Lab::command`].
pub const HUB_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);
pub const POD_RANGE: &str = "10.78.0.0/16";
pub const SERVICE_RANGE: &str = "10.96.0.0/16";

pub fn node_address(number: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, 0, 10 + number)
}

pub fn pod_range(node: &Node) -> String {
    format!("10.78.{}.0/24", node.number)
}

/// Fixed, so that the neighbours' ARP caches stay true across a reboot.
fn hardware_address(number: u8) -> String {
    format!("02:00:0a:4d:00:{number:02x}")
}

fn batch(mut ip: Command, script: &str) -> Result<()> {
    ip.args(["-batch", "-"]).read_with_input(script)?;
    Ok(())
}

fn pod_routes(nodes: impl IntoIterator<Item = Node>) -> Result<String> {
    let mut script = String::new();
    for node in nodes {
        let (range, address) = (pod_range(&node), node.address());
        writeln!(script, "route add {range} via {address}")?;
    }
    Ok(script)
}

pub fn create_switch(lab: &Lab) -> Result<()> {
    let script = format!(
        "link set lo up\n\
         link add switch address {} up type bridge\n\
         address add {HUB_ADDRESS}/24 dev switch\n{}",
        hardware_address(0),
        pod_routes(lab.nodes())?
    );
    batch(lab.command("ip")?, &script)
        .context("cannot make a bridge: the lab needs the kernel's `bridge` module")
}

/// Gives a node that has just started its `eth0`.
pub fn plug(node: &Node) -> Result<()> {
    let name = node.name();
    let pid = node.machine().pid().context("the node died at boot")?;
    unplug(&node.lab, std::slice::from_ref(node))?;
    let cable = format!(
        "link add {name} type veth peer eth0 address {} netns {pid}\n",
        hardware_address(node.number)
    );
    batch(node.lab.command("ip")?, &cable)
        .context("cannot make a cable: the lab needs the kernel's `veth` module")?;
    let peers = node.lab.nodes().into_iter();
    // The default route comes last: the node's init takes it as the sign to go on.
    let script = format!(
        "link set lo up\n\
         link set eth0 up\n\
         address add {}/24 dev eth0\n{}\
         route add default via {HUB_ADDRESS}\n",
        node.address(),
        pod_routes(peers.filter(|peer| peer.number != node.number))?
    );
    batch(node.command("ip")?, &script)?;
    update_port(node)
}

pub fn is_plugged(node: &Node) -> bool {
    let devices = node.lab.hub().pid().map(|hub| format!("/proc/{hub}/net/dev"));
    let devices = devices.and_then(|path| std::fs::read_to_string(path).ok());
    let port = format!("{}:", node.name());
    devices.is_some_and(|list| list.lines().any(|line| line.trim().starts_with(&port)))
}

pub fn unplug(lab: &Lab, nodes: &[Node]) -> Result<()> {
    let mut script = String::new();
    for step in ["set {} nomaster", "delete {}"] {
        for node in nodes.iter().filter(|node| is_plugged(node)) {
            writeln!(script, "link {}", step.replace("{}", node.name()))?;
        }
    }
    let outcome = batch(lab.command("ip")?, &script);
    // The kernel removes a dead node's cable by itself, and may have been quicker.
    if nodes.iter().any(is_plugged) {
        outcome?;
    }
    Ok(())
}

/// Joins the node's port to the switch or parts it. The link stays up either way, so that a
/// partition is silent on both sides.
pub fn update_port(node: &Node) -> Result<()> {
    if node.is_on() {
        let master = if node.is_cut() { "nomaster" } else { "master switch" };
        let script = format!("link set {} {master} up\n", node.name());
        batch(node.lab.command("ip")?, &script)?;
    }
    route_services(&node.lab)
}

/// The hub has no kube-proxy, so it sends Service traffic through the first reachable node.
pub fn route_services(lab: &Lab) -> Result<()> {
    let _lock = crate::files::lock(&lab.folder.join("route.lock"), super::PATIENCE)?;
    let Some(gateway) = lab.nodes().into_iter().find(Node::is_reachable) else {
        return Ok(());
    };
    let script = format!("route replace {SERVICE_RANGE} via {}\n", gateway.address());
    batch(lab.command("ip")?, &script)
}
