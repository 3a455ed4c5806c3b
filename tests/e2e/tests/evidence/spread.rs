//! Where the voters and their leader are. The three workers are in three zones.

use anyhow::{Result, ensure};
use quorate_core::condition::READY;
use quorate_core::{Cause, Tolerance};
use quorate_e2e::api::NODES;
use quorate_e2e::{Cluster, Writer, scenario, throughout, until};
use serde_json::json;

fn tolerates(demo: &Cluster, count: usize) -> Result<()> {
    until(&format!("{count} nodes and zones that can fail"), || {
        let ledger = demo.ledger()?;
        let is_met = ledger.replicas == 3 && ledger.ready_replicas == 3;
        ensure!(
            is_met && ledger.tolerance == Some(Tolerance { nodes: count, zones: Some(count) }),
            "{ledger:?}"
        );
        Ok(())
    })
}

#[test]
fn a_zone_goes_away_and_comes_back_and_ends_with_its_voter_and_every_write() -> Result<()> {
    scenario("zone", |s| {
        s.controllers()?;
        let demo =
            s.found(json!({"podTemplate": Cluster::on_workers(), "healing": {"grace": "10s"}}))?;
        let (writer, node, lab) = (Writer::start(&demo)?, s.lab.node("n2")?, s.lab.clone());
        tolerates(&demo, 1)?;
        let outage = s.on_exit(move || lab.boot_all());
        node.off()?;
        tolerates(&demo, 0)?;
        let message = demo.condition(READY, true, &["Ready"])?;
        ensure!(message.contains("0 nodes can fail"), "{message}");
        ensure!(s.plugin()?.ends(0, "status demo")?.contains("0 of the voters' nodes"));

        outage.now()?;
        tolerates(&demo, 1)?;
        let voters = demo.ready()?;
        let zones = voters.iter().map(|voter| Ok(voter.node()?.zone()));
        ensure!(zones.collect::<Result<std::collections::BTreeSet<_>>>()?.len() == 3);
        throughout(15, "no further move", || {
            ensure!(demo.voters()? == voters && demo.ledger()?.rebalance.is_none());
            Ok(())
        })?;
        writer.verify().map(drop)
    })
}

#[test]
fn the_leader_keeps_to_its_zone_and_a_node_whose_end_is_announced_is_left() -> Result<()> {
    scenario("taint", |s| {
        let spec = json!({"podTemplate": Cluster::on_workers(), "storage": {"medium": "Memory"}});
        let demo = s.found(spec)?;
        let (writer, member) = (Writer::start(&demo)?, demo.follower()?);
        let node = member.node()?;
        demo.edit(json!({"placement": {"leaderZone": node.zone()}}))?;
        until("the leader to be in its zone", || {
            ensure!(demo.leader()? == member);
            Ok(())
        })?;

        let (api, name) = (s.api.clone(), node.name().to_owned());
        s.on_exit(move || api.patch(NODES, &name, &json!({"spec": {"taints": null}})).map(drop));
        let taint = json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"});
        s.api.patch(NODES, node.name(), &json!({"spec": {"taints": [taint]}}))?;
        demo.replaces(&member, Cause::NodeCordoned)?;
        writer.verify().map(drop)
    })
}
