//! Nodes lose their power or their network. n1, which has the control plane, is spared.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use quorate_core::Cause;
use quorate_core::condition::{AVAILABLE, DEGRADED};
use quorate_e2e::api::{CLAIMS, CLUSTERS, NODES, text, unless};
use quorate_e2e::{
    Cluster, MEMBERSHIP, Member, Prometheus, Scenario, Undo, Writer, scenario, throughout, until,
};
use serde_json::{Value, json};
use xtask::install::NAMESPACE;
use xtask::lab::Node;

fn on_workers(s: &Scenario, name: &str, mut spec: Value) -> Result<Cluster> {
    spec["podTemplate"] = Cluster::on_workers();
    s.create(name, spec)
}

fn only_member_on(cluster: &Cluster, node: &Node) -> Result<Member> {
    let mut voters = cluster.ready()?;
    voters.retain(|voter| voter.node().is_ok_and(|it| it.name() == node.name()));
    ensure!(voters.len() == 1, "the members are not spread: {} has {voters:?}", node.name());
    voters.pop().context("none")
}

fn power_cut(s: &Scenario, nodes: &[Node]) -> Result<Undo> {
    let lab = s.lab.clone();
    let undo = s.on_exit(move || lab.boot_all());
    Node::off_together(nodes)?;
    Ok(undo)
}

fn partition(s: &Scenario, nodes: &[Node]) -> Result<Undo> {
    let (lab, cut) = (s.lab.clone(), nodes.to_vec());
    let undo = s.on_exit(move || cut.iter().try_for_each(Node::heal).and(lab.wait_until_ready()));
    nodes.iter().try_for_each(Node::cut)?;
    Ok(undo)
}

fn gives_up_nobody(cluster: &Cluster, voters: &[Member]) -> Result<()> {
    let members = cluster.get()?.status.context("it has no status")?.ledger.members;
    let is_kept = members.len() == voters.len() && members.iter().all(|it| it.cause.is_none());
    ensure!(is_kept && cluster.voters()? == voters, "the members are {members:?}");
    Ok(())
}

fn serves_without(cluster: &Cluster, member: &Member) -> Result<()> {
    until(&format!("three voters without {member:?}"), || {
        let voters = cluster.voters()?;
        ensure!(voters.len() == 3 && !voters.contains(member), "the voters are {voters:?}");
        cluster.serves(&voters)
    })
}

#[test]
fn a_reboot_replaces_a_member_in_memory_and_keeps_one_on_disk() -> Result<()> {
    scenario("reboot", |s| {
        s.controllers()?;
        let memory = on_workers(s, "memory", json!({"storage": {"medium": "Memory"}}))?;
        let disk = on_workers(s, "disk", json!({}))?;
        let node = s.lab.node("n2")?;
        let (lost, voters) = (only_member_on(&memory, &node)?, disk.ready()?);
        let writers = [Writer::start(&memory)?, Writer::start(&disk)?];
        memory.dial()?.put("canary", "alive")?;
        let watch = lost.never_serves_without("canary")?;

        let outage = power_cut(s, std::slice::from_ref(&node))?;
        node.boot()?;
        memory.replaces(&lost, Cause::DataLost)?;
        outage.now()?;
        watch.finish()?;
        assert_eq!(disk.ready()?, voters);
        writers.into_iter().try_for_each(|writer| writer.verify().map(drop))
    })
}

#[test]
fn a_standby_takes_over_when_the_leading_controller_loses_its_node() -> Result<()> {
    scenario("standby", |s| {
        let controllers = s.controllers()?;
        let demo = on_workers(s, "demo", json!({}))?;
        let node = controllers.lead_from_a_worker(MEMBERSHIP)?;
        let (silent, voters) = (only_member_on(&demo, &node)?, demo.voters()?);
        let mut standbys = controllers.pods(MEMBERSHIP)?;
        standbys.retain(|pod| pod["spec"]["nodeName"] != node.name());
        let standby = standbys.pop().context("no standby runs on another node")?;

        let (outage, cut) = (power_cut(s, std::slice::from_ref(&node))?, Instant::now());
        until("status to name the silent member", || {
            let message = demo.condition(DEGRADED, true, &["MemberUnhealthy"])?;
            ensure!(message.contains(&silent.name), "it says: {message}");
            Ok(())
        })?;
        eprintln!("status followed {:.1?} after the power cut", cut.elapsed());
        let name = text(&standby, "/metadata/name")?;
        assert_eq!(controllers.leader(MEMBERSHIP)?["metadata"]["name"], name);

        // A leader whose Lease is taken stands by, with no crash for the kubelet to back off from.
        controllers.take_lease(MEMBERSHIP)?;
        outage.now()?;
        assert_eq!(demo.ready()?, voters);
        let logs = ["logs", &name, "--namespace", NAMESPACE];
        until("the deposed leader to start over in its container", || {
            let log = s.lab.kubectl(&logs)?;
            ensure!(log.matches("cluster-membership started").count() > 1, "it logged {log}");
            Ok(())
        })
    })
}

#[test]
fn a_dead_node_costs_its_member_after_the_grace_or_at_once_when_it_is_deleted() -> Result<()> {
    scenario("dead-node", |s| {
        s.controllers()?;
        let hasty = on_workers(s, "hasty", json!({}))?;
        let spec = json!({"healing": {"grace": "1h"}, "backup": {"store": s.store_on_claim()?}});
        let patient = on_workers(s, "patient", spec)?;
        let node = s.lab.node("n3")?;
        let (silent, orphan) = (only_member_on(&hasty, &node)?, only_member_on(&patient, &node)?);
        let (voters, writers) =
            (patient.voters()?, [Writer::start(&hasty)?, Writer::start(&patient)?]);
        hasty.edit(json!({"healing": {"grace": "10s"}}))?;
        let prometheus = Prometheus::start(s)?;
        patient.snapshot("first")?;
        prometheus.has_all_series(s.namespace(), "patient")?;
        let alerts = format!(
            r#"ALERTS{{namespace="{}",etcd_cluster="patient",alertstate="firing"}}"#,
            s.namespace()
        );
        assert_eq!(prometheus.query(&alerts)?, [Value::Null; 0]);

        let outage = power_cut(s, std::slice::from_ref(&node))?;
        // Kubernetes would schedule onto the dead node for most of a minute yet.
        let api = s.api.clone();
        let cordon = s.on_exit(move || {
            let patch = json!({"spec": {"unschedulable": null}});
            unless(404, api.patch(NODES, "n3", &patch)).map(drop)
        });
        s.api.patch(NODES, node.name(), &json!({"spec": {"unschedulable": true}}))?;
        hasty.condemns(&silent, Cause::Silent)?;
        let claim = s.api.get(CLAIMS, &silent.name)?;
        ensure!(claim["metadata"]["deletionTimestamp"].is_null(), "its data went too early");
        hasty.edit(json!({"healing": {"grace": "5m"}}))?;
        serves_without(&hasty, &silent)?;
        gives_up_nobody(&patient, &voters)?;

        let status = s.plugin()?.ends(3, "status patient")?;
        let line = status.lines().find(|line| line.contains(&format!("{} on n3", orphan.name)));
        ensure!(line.is_some_and(|it| it.contains("unless it returns, it is replaced in")), status);
        let [alert] = &prometheus.finds(&alerts)?[..] else { bail!("several alerts fire") };
        let named = ["alertname", "member", "node"].map(|label| &alert["metric"][label]);
        assert_eq!(named, ["QuorateMemberDown", &orphan.name, "n3"]);

        s.api.delete(NODES, node.name())?;
        patient.condemns(&orphan, Cause::DataLost)?;
        serves_without(&patient, &orphan)?;
        writers.into_iter().try_for_each(|writer| writer.verify().map(drop))?;

        // Only a kubelet, or a minute of garbage collection, ends the Pods that the node had.
        cordon.now().and(outage.now())?;
        [hasty, patient].iter().try_for_each(|it| it.ready().and_then(|_| it.has_claims(&[])))?;
        s.api.delete(CLUSTERS, "hasty")?;
        prometheus.finds(r#"absent({job="quorate-controllers",etcd_cluster="hasty"})"#).map(drop)
    })
}

#[test]
fn long_a_partition_of_30_s_replaces_nobody_and_nor_does_a_lost_quorum() -> Result<()> {
    scenario("partition", |s| {
        s.controllers()?;
        let demo = on_workers(s, "demo", json!({}))?;
        let (voters, writer) = (demo.ready()?, Writer::start(&demo)?);
        let node = demo.leader()?.node()?;
        only_member_on(&demo, &node)?;

        let cut = partition(s, &[node])?;
        throughout(30, "the leader cut off", || gives_up_nobody(&demo, &voters))?;
        writer.progresses()?;
        cut.now()?;
        assert_eq!(demo.ready()?, voters);

        demo.edit(json!({"healing": {"grace": "10s"}}))?;
        let missing = &voters[..2];
        let cut = partition(s, &[missing[0].node()?, missing[1].node()?])?;
        until("Available to name who is missing", || {
            let message = demo.condition(AVAILABLE, false, &["QuorumLost"])?;
            ensure!(missing.iter().all(|it| message.contains(&it.name)), "it says: {message}");
            Ok(())
        })?;
        throughout(12, "a lost quorum that outlasts the grace", || {
            gives_up_nobody(&demo, &voters)
        })?;
        demo.edit(json!({"healing": {"grace": "5m"}}))?;
        cut.now()?;
        assert_eq!(demo.ready()?, voters);

        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn the_cluster_comes_back_after_a_power_cut_of_all_nodes() -> Result<()> {
    scenario("blackout", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);

        power_cut(s, &s.lab.nodes())?.now()?;
        writer.progresses()?;
        // Status is from before the cut until a new generation shows the controllers at work.
        until("the API server", || demo.edit(json!({"healing": {"grace": "6m"}})))?;
        assert_eq!(demo.ready()?, voters);
        controllers.running()?;
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}
