use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_e2e::{Cluster, Member, Scenario, Undo, Writer, scenario, until};
use serde_json::json;

fn cordon(s: &Scenario, node: &str) -> Result<Undo> {
    let (lab, name) = (s.lab.clone(), node.to_owned());
    let undo = s.on_exit(move || lab.kubectl(&["uncordon", &name]).map(drop));
    s.lab.kubectl(&["cordon", node]).map(|_| undo)
}

/// Evicts only the cluster's Pods, since the lab's own have nowhere else to go.
fn drain(s: &Scenario, demo: &Cluster, member: &Member) -> Result<Undo> {
    let (lab, node) = (s.lab.clone(), member.node()?.name().to_owned());
    let selector = format!("--pod-selector={}", demo.selector());
    let name = node.clone();
    let undo = s.on_exit(move || lab.kubectl(&["uncordon", &name]).map(drop));
    s.lab.kubectl(&["drain", &node, &selector, "--delete-emptydir-data", "--timeout=150s"])?;
    Ok(undo)
}

#[test]
fn leadership_leaves_a_cordoned_node_and_each_node_is_drained_in_turn() -> Result<()> {
    scenario("drain", |s| {
        let demo = s.found(json!({}))?;
        let (voters, leader, writer) = (demo.voters()?, demo.leader()?, Writer::busy(&demo)?);
        let uncordon = cordon(s, leader.node()?.name())?;
        until("another member to lead", || {
            ensure!(demo.leader()? != leader, "{leader:?} still leads");
            Ok(())
        })?;
        uncordon.now()?;
        writer.saw_no_outage("a cordon", 1)?;

        for voter in &voters {
            drain(s, &demo, voter)?.now()?;
            assert_eq!(demo.ready()?, voters);
            writer.saw_no_outage("a drain", 2)?;
        }
        writer.verify().map(drop)
    })
}

#[test]
fn a_member_in_memory_is_replaced_before_a_drain_gets_it() -> Result<()> {
    scenario("drain-memory", |s| {
        let demo = s.found(json!({"storage": {"medium": "Memory"}}))?;
        let (leader, writer) = (demo.leader()?, Writer::busy(&demo)?);
        let uncordon = drain(s, &demo, &leader)?;
        demo.condemns(&leader, Cause::NodeCordoned)?;
        demo.ready()?;
        uncordon.now()?;
        writer.saw_no_outage("a drain of a member in memory", 2)?;
        writer.verify().map(drop)
    })
}
