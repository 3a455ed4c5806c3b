use anyhow::{Context, Result, ensure};
use quorate_core::condition::{AVAILABLE, READY};
use quorate_e2e::api::{CLUSTERS, PODS};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{Background, Cluster, S3, scenario, until, without_log};
use serde_json::json;
use xtask::lab::Node;

fn rebuilt_from(cluster: &Cluster, origin: &str) -> Result<()> {
    until(&format!("a recovery from {origin}"), || {
        let recovery = cluster.ledger()?.recovery.filter(|it| it.done).context("none is done")?;
        ensure!(recovery.message.as_ref().is_some_and(|it| it.contains(origin)), "{recovery:?}");
        Ok(())
    })
}

#[test]
fn the_policy_rebuilds_memory_from_a_survivor_and_with_none_from_the_newest_snapshot() -> Result<()>
{
    scenario("policy", |s| {
        let mut s3 = S3::new()?;
        s3.start()?;
        let demo = s.found(json!({
            "storage": {"medium": "Memory"},
            "healing": {"recoverWhenLost": true},
            "backup": without_log(&s3.store(s, S3::PASSWORD)?),
        }))?;
        demo.dial()?.put("key", "saved")?;
        let file = demo.snapshot("first")?.file;
        let voters = demo.ready()?;
        voters[2].dial()?.put("key", "survives")?;

        // The pause keeps the first from being replaced before the second is gone.
        voters[..2].iter().try_for_each(|voter| voter.stop())?;
        voters[0].start()?;
        rebuilt_from(&demo, &voters[2].name)?;
        let voters = demo.ready()?;
        assert_eq!(demo.dial()?.get("key")?.as_deref(), Some("survives"));

        let seen = demo.dial()?.put("key", "lost")?;
        voters.iter().try_for_each(|voter| voter.delete_pod())?;
        rebuilt_from(&demo, &file)?;
        demo.ready()?;
        assert_eq!(demo.dial()?.get("key")?.as_deref(), Some("saved"));
        demo.dial()?.has_moved_past(seen)?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn members_on_dead_nodes_need_a_persons_word_and_serve_nobody_when_they_return() -> Result<()> {
    scenario("fence", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({"podTemplate": Cluster::on_workers()}))?;
        let (old, survivor): (Vec<_>, Vec<_>) = demo
            .voters()?
            .into_iter()
            .partition(|it| it.node().is_ok_and(|node| node.name() != "n4"));
        ensure!(survivor.len() == 1, "the members are not spread");
        survivor[0].dial()?.put("key", "old")?;

        let lab = s.lab.clone();
        let boot = s.on_exit(move || lab.boot_all());
        Node::off_together(&[s.lab.node("n2")?, s.lab.node("n3")?])?;
        demo.condition(AVAILABLE, false, &["QuorumLost"])?;
        s.follow_runbook("status.outage")?;
        s.api.gone(PODS, &survivor[0].name)?;
        demo.complains(READY, "requests.recover.nodesOff")?;
        s.follow_runbook("nodesOff")?;
        controllers.kill_all()?;
        rebuilt_from(&demo, &survivor[0].name)?;
        until("a write", || demo.dial()?.put("key", "new"))?;

        let (credentials, client) = (demo.root_credentials()?, demo.client_host());
        let hosts: Vec<_> = old.iter().map(|member| member.host()).chain([client]).collect();
        let watch = Background::repeat(std::time::Duration::from_millis(100), move || {
            for host in &hosts {
                let value =
                    Etcd::dial(host, host, &credentials).and_then(|mut it| it.get_local("key"));
                ensure!(
                    !value.is_ok_and(|it| it.as_deref() == Some("old")),
                    "{host} serves the old data"
                );
            }
            Ok(())
        });
        boot.now()?;
        demo.ready()?;
        watch.finish()?;
        demo.has_claims(&old.iter().chain(&survivor).collect::<Vec<_>>())?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn static_pods_beside_the_api_are_rebuilt_on_request() -> Result<()> {
    scenario("events", |s| {
        let system = s.api.in_namespace("quorate-system");
        s.on_exit(move || system.delete(CLUSTERS, "events"));
        let ports = json!({"client": 2779, "peer": 2780, "metrics": 2781});
        let spec = json!({"replicas": 4, "staticPods": {"nodeSelector": {"kubernetes.io/os": "linux"}, "ports": ports}});
        let (events, nodes) = (StaticCluster::found(s, "events", spec)?, ["n1", "n2", "n3", "n4"]);
        let places = events.ready_on(&nodes)?;
        let seen = events.dial_at(&places[3])?.put("key", "survives")?;

        events.change(json!({"paused": true}))?;
        until("the pause to be seen", || events.ledger())?;
        for node in &nodes[..3] {
            s.host(node)?.empty("/var/lib/quorate/events/data")?;
            s.host(node)?.crash("quorate-events")?;
        }
        let outage = until("the outage", || events.ledger()?.outage.context("it has none"))?;
        events.change(json!({"paused": false, "requests": {"recover": {"outage": outage}}}))?;
        for place in events.ready_on(&nodes)? {
            assert_eq!(events.dial_at(&place)?.get("key")?.as_deref(), Some("survives"));
        }
        events.dial_at(&places[0])?.has_moved_past(seen)?;
        ensure!(
            !s.host("n4")?.list("/var/lib/quorate/events/archive").is_empty(),
            "no copy is kept"
        );
        events.raised_no_false_alarm()?;
        events.delete()
    })
}
