//! Large writes, and data that takes long to copy.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use quorate_core::names::PEER_PORT;
use quorate_e2e::api::LIMIT_RANGES;
use quorate_e2e::{Writer, scenario, until};
use serde_json::json;

#[test]
fn large_writes_never_fill_the_log_or_the_heap_of_members_in_memory() -> Result<()> {
    scenario("log", |s| {
        let demo = s.found(json!({"storage": {"medium": "Memory", "size": "1Gi"}}))?;
        let (pods, writer, mut etcd) = (demo.pods()?, Writer::start(&demo)?, demo.dial()?);
        for _ in 0..30 {
            ensure!(etcd.overwrite(100, 500_000)?, "the database is full");
            until("", || etcd.drop_history())?;
        }
        assert_eq!(demo.pods()?, pods);
        writer.verify().map(drop)
    })
}

#[test]
fn a_leader_in_memory_outlasts_large_writes_after_it_has_sent_a_snapshot() -> Result<()> {
    scenario("heap", |s| {
        let demo = s.found(json!({"storage": {"medium": "Memory", "size": "512Mi"}}))?;
        let (writer, mut etcd) = (Writer::start(&demo)?, demo.dial()?);
        let mut rewrite = || {
            ensure!(etcd.overwrite(50, 500_000)?, "the database is full");
            until("", || etcd.drop_history())
        };
        (0..3).try_for_each(|_| rewrite())?;
        demo.scale(4)?;
        demo.ready()?;
        let pods = demo.pods()?;
        (0..40).try_for_each(|_| rewrite())?;
        assert_eq!(demo.pods()?, pods);
        writer.verify().map(drop)
    })
}

#[test]
fn members_start_where_a_limit_range_refuses_their_default_requests() -> Result<()> {
    scenario("range", |s| {
        let limits = json!([{"type": "Container", "default": {"memory": "512Mi"}}]);
        let range = json!({"metadata": {"name": "small"}, "spec": {"limits": limits}});
        s.api.create(LIMIT_RANGES, &range)?;
        for (name, medium, limit) in [("disk", "Disk", "512Mi"), ("memory", "Memory", "1331Mi")] {
            let size = if medium == "Disk" { "8Gi" } else { "1Gi" };
            let spec = json!({"replicas": 1, "storage": {"medium": medium, "size": size}});
            let pod = s.create(name, spec)?.ready()?[0].pod()?;
            assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["memory"], limit);
        }
        Ok(())
    })
}

#[test]
fn a_join_that_takes_longer_than_its_deadline_goes_on_while_data_arrives() -> Result<()> {
    scenario("slow", |s| {
        // So the data comes as a snapshot, as that of any large cluster does. Entries of the log may
        // come twice, and the second time is rightly no progress.
        let flags = ["--snapshot-count=10", "--snapshot-catchup-entries=10"];
        let demo = s.found(json!({"replicas": 1, "etcd": {"extraArgs": flags}}))?;
        let first = demo.leader()?;
        first.dial()?.fill(0..60)?;
        let sent = format!("ip saddr {} tcp", first.address()?);
        let limits = ["sport", "dport"]
            .map(|end| format!("{sent} {end} {PEER_PORT} limit rate over 1 mbytes/second"));
        s.drop_packets(first.node()?, &limits)?;

        // On another node, so that its data passes the filter.
        let node = first.node()?.name().to_owned();
        s.kubectl(&["cordon", &node])?;
        let lab = s.lab.clone();
        s.on_exit(move || lab.kubectl(&["uncordon", &node]).map(drop));
        demo.edit(json!({"replicas": 2, "healing": {"joinDeadline": "25s"}}))?;
        demo.ready()?;
        let left = demo.events("MemberLeft")?;
        ensure!(left.is_empty(), "a join was given up: {left:?}");
        Ok(())
    })
}

#[test]
fn a_member_that_defragments_for_longer_than_the_grace_on_a_slow_disk_is_kept() -> Result<()> {
    scenario("disk", |s| {
        let demo = s.found(json!({"maintenance": {"defragment": {"enabled": false}}}))?;
        let mut etcd = demo.dial()?;
        etcd.fill(0..300)?;
        ensure!(etcd.write_history(200)?, "the database is full");
        until("", || etcd.drop_history())?;
        let (slow, writer) = (demo.follower()?, Writer::start(&demo)?);
        let _disk = slow.on_slow_disk(15 << 20);
        demo.edit(json!({"healing": {"grace": "5s"}, "requests": {"defragment": "1"}}))?;
        until("its silence to outlast the grace", || {
            let since = demo.ledger()?.member(&slow.name).and_then(|it| it.silent_since.clone());
            let silence = Timestamp::now().duration_since(since.context("it serves")?.0);
            ensure!(silence.as_secs() >= 15, "it has lasted {silence}");
            Ok(())
        })?;
        demo.shrinks_below(350)?;
        ensure!(demo.voters()?.contains(&slow), "{slow:?} was replaced");
        writer.verify().map(drop)
    })
}
