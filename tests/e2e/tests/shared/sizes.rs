//! Founding, growing, shrinking and replacing, at each size and on each etcd version.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_core::condition::READY;
use quorate_e2e::api::MEMBERS;
use quorate_e2e::{Writer, scenario, until};
use serde_json::json;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

#[test]
fn long_founds_seven_over_the_zones_and_shrinks_the_unhealthy_first_to_an_even_size_with_a_warning()
-> Result<()> {
    scenario("seven", |s| {
        let demo = s.found(json!({"replicas": 7}))?;
        let zones = || -> Result<usize> {
            let zones = demo.voters()?.into_iter().map(|voter| Ok(voter.node()?.zone()));
            Ok(zones.collect::<Result<BTreeSet<_>>>()?.len())
        };
        assert_eq!(zones()?, 3);
        ensure!(demo.events("EvenSize")?.is_empty(), "seven is not even");
        let writer = Writer::start(&demo)?;

        let unhealthy = demo.follower()?;
        let partition = s.cut_from_peers(&unhealthy)?;
        until("status to count six healthy voters", || {
            ensure!(demo.ledger()?.ready_replicas == 6, "it does not");
            Ok(())
        })?;
        demo.scale(4)?;
        demo.condemns(&unhealthy, Cause::ScaleIn)?;
        demo.ready()?;
        partition.now()?;
        let departures = demo.events("MemberLeft")?;
        let first = departures.iter().min_by_key(|it| it["eventTime"].as_str());
        let first = first.and_then(|it| it["message"].as_str());
        ensure!(first.is_some_and(|it| it.starts_with(&unhealthy.name)), "first went: {first:?}");
        assert_eq!(zones()?, 3, "shrinking keeps the spread");
        assert_eq!(demo.event("EvenSize")?["type"], "Warning");
        let message = demo.condition(READY, true, &["Ready"])?;
        ensure!(message.to_lowercase().contains("even"), "Ready says: {message}");
        writer.verify()?;
        demo.has_claims(&[])
    })
}

fn founds_replaces_shrinks_and_grows(version: &str) -> Result<()> {
    scenario("version", |s| {
        let demo = s.found(json!({"version": version}))?;
        let writer = Writer::start(&demo)?;

        let leader = demo.leader()?;
        demo.hands_over(&leader, || s.api.delete(MEMBERS, &leader.name))?;
        demo.replaces(&leader, Cause::Deleted)?;
        for replicas in [1, 3] {
            demo.scale(replicas)?;
            demo.ready()?;
        }

        for voter in demo.voters()? {
            let status = voter.dial()?.call(async |it| it.status().await)?;
            assert_eq!(status.version(), version.trim_start_matches('v'));
        }
        writer.verify()?;
        demo.has_claims(&[])?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn long_etcd_3_5_founds_replaces_a_deleted_member_shrinks_and_grows() -> Result<()> {
    founds_replaces_shrinks_and_grows(ETCD_3_5)
}

#[test]
fn long_etcd_3_6_founds_replaces_a_deleted_member_shrinks_and_grows() -> Result<()> {
    founds_replaces_shrinks_and_grows(&format!("v{ETCD_3_6}"))
}

#[test]
fn etcd_3_7_founds_replaces_a_deleted_member_shrinks_and_grows() -> Result<()> {
    founds_replaces_shrinks_and_grows(ETCD_3_7)
}
