//! Packet filters inside the lab's nodes. All of a Pod's traffic is routed through its node.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use quorate_core::names::PEER_PORT;
use xtask::lab::Node;
use xtask::process::Run;

use crate::{Member, Scenario, Undo};

impl Scenario {
    /// Drops the forwarded packets that match any of `matches`, which are in nft's syntax.
    pub fn drop_packets(&self, node: Node, matches: &[String]) -> Result<Undo> {
        let rules: Vec<_> = matches.iter().map(|it| format!("{it} drop")).collect();
        self.add_chain(node, "type filter hook forward priority -10", &rules)
    }

    /// Parts a member from its peers. Clients and controllers still reach it.
    pub fn cut_from_peers(&self, member: &Member) -> Result<Undo> {
        let address = member.address()?;
        let matches =
            ["saddr", "daddr"].map(|end| format!("ip {end} {address} tcp dport {PEER_PORT}"));
        self.drop_packets(member.node()?, &matches)
    }

    pub(crate) fn add_chain(&self, node: Node, hook: &str, rules: &[String]) -> Result<Undo> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let table =
            format!("ip e2e-{}-{}", self.namespace(), COUNT.fetch_add(1, Ordering::Relaxed));
        let rules = rules.join("\n");
        nft(&node, &format!("table {table} {{\nchain fault {{\n{hook};\n{rules}\n}}\n}}\n"))?;
        Ok(self.on_exit(move || nft(&node, &format!("delete table {table}\n"))))
    }
}

pub(crate) fn nft(node: &Node, script: &str) -> Result<()> {
    node.command("nft")?.args(["--file", "-"]).read_with_input(script).map(drop)
}
