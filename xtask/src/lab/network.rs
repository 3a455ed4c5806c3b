//! The switch in the hub, the cables to it, and static routes. There is no uplink.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Lab, Node};
use crate::process::Run;

/// The address of whatever runs through [`Lab::command`], unless the lab has only IPv6.
pub const HUB_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Network {
    Ipv4,
    /// No node, Pod or Service has an IPv4 address, but for loopback
    Ipv6,
    /// The kubelets are on a second IPv4 network, which kubeadm does not know of
    Two,
}

impl Network {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn pick<T>(self, ipv4: T, ipv6: T) -> T {
        if self == Self::Ipv6 { ipv6 } else { ipv4 }
    }

    fn address(self, last: u8) -> IpAddr {
        self.pick([10, 77, 0, last].into(), [0xfd00, 0x77, 0, 0, 0, 0, 0, last.into()].into())
    }

    pub(super) fn hub(self) -> IpAddr {
        self.address(1)
    }

    pub(super) fn node(self, number: u8) -> IpAddr {
        self.address(10 + number)
    }

    /// The one address that the Node lists.
    pub(super) fn kubelet(self, number: u8) -> IpAddr {
        if self == Self::Two { [10, 76, 0, 10 + number].into() } else { self.node(number) }
    }

    pub(super) fn pods(self) -> &'static str {
        self.pick("10.78.0.0/16", "fd00:78::/32")
    }

    pub(super) fn services(self) -> &'static str {
        self.pick("10.96.0.0/16", "fd00:96::/112")
    }

    pub(super) fn anywhere(self) -> &'static str {
        self.pick("0.0.0.0/0", "::/0")
    }

    /// Nobody else can have the address, so there is no need to wait and see.
    fn assign(self, address: IpAddr, device: &str) -> String {
        format!(
            "address add {address}/{} dev {device}{}\n",
            self.pick(24, 64),
            self.pick("", " nodad")
        )
    }
}

pub fn pod_range(node: &Node) -> String {
    let number = node.number;
    node.lab.shape.network.pick(format!("10.78.{number}.0/24"), format!("fd00:78:{number}::/64"))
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
    let network = lab.shape.network;
    let script = format!(
        "link set lo up\n\
         link add switch address {} up type bridge mcast_snooping 0\n{}{}",
        hardware_address(0),
        network.assign(network.hub(), "switch"),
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
    let network = node.lab.shape.network;
    let addresses = BTreeSet::from([node.address(), network.kubelet(node.number)]);
    // The default route comes last: the node's init takes it as the sign to go on.
    let script = format!(
        "link set lo up\n\
         link set eth0 up\n{}{}\
         route add default via {}\n",
        String::from_iter(addresses.into_iter().map(|address| network.assign(address, "eth0"))),
        pod_routes(peers.filter(|peer| peer.number != node.number))?,
        network.hub()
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
    let script =
        format!("route replace {} via {}\n", lab.shape.network.services(), gateway.address());
    batch(lab.command("ip")?, &script)
}
