use anyhow::{Context, Result, ensure};
use quorate_core::condition::READY;
use quorate_e2e::{Writer, scenario, until};
use serde_json::json;

use crate::ROLLOUT;

#[test]
fn a_database_of_500_mb_is_defragmented() -> Result<()> {
    scenario("defragment", |s| {
        let demo = s.found(json!({"storage": {"size": "4Gi"}}))?;
        let enable = |it: bool| demo.edit(json!({"maintenance": {"defragment": {"enabled": it}}}));
        enable(false)?;
        let (voters, mut etcd) = (demo.voters()?, demo.leader()?.dial()?);
        let value = "x".repeat(1 << 20);
        for key in 0..200 {
            until("", || etcd.put(&format!("live/{key}"), &value))?;
        }
        ensure!(etcd.write_history(300)?, "it is full");
        // Compacting this much stalls writes by itself, and that is the user's doing.
        etcd.drop_history()?;
        let writer = Writer::busy(&demo)?;

        enable(true)?;
        demo.shrinks_below(260)?;
        writer.saw_no_outage("a defragment of 500 MB", ROLLOUT)?;
        assert_eq!(demo.voters()?, voters);
        assert_eq!(voters[0].dial()?.get("live/199")?, Some(value));
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn members_in_memory_are_defragmented_on_request_and_keep_their_pods() -> Result<()> {
    scenario("online", |s| {
        let demo = s.found(json!({"storage": {"medium": "Memory"}}))?;
        let (pods, mut etcd) = (demo.pods()?, demo.leader()?.dial()?);
        ensure!(etcd.write_history(30)?, "it is full");
        etcd.drop_history()?;
        let writer = Writer::busy(&demo)?;

        demo.edit(json!({"requests": {"defragment": "1"}}))?;
        demo.shrinks_below(15)?;
        writer.saw_no_outage("a defragment in memory", 1)?;
        assert_eq!(demo.pods()?, pods);
        writer.verify().map(drop)
    })
}

#[test]
fn a_full_database_returns_to_service_unaided_or_with_a_larger_quota() -> Result<()> {
    scenario("full", |s| {
        let demo =
            s.found(json!({"etcd": {"quota": "32Mi"}, "maintenance": {"compactWhenFull": false}}))?;
        let fills_and_serves_again = |remedy| {
            ensure!(!demo.leader()?.dial()?.write_history(80)?, "etcd took more than its quota");
            demo.edit(remedy)?;
            until("writes to be taken again", || demo.dial()?.put("key", "value"))?;
            demo.ready()
        };
        let voters = fills_and_serves_again(json!({"maintenance": {"compactWhenFull": true}}))?;
        demo.edit(json!({"maintenance": {"compactWhenFull": false}}))?;
        demo.ready()?;
        let revision = until("a write", || demo.dial()?.put("key", "history"))?;
        assert_eq!(fills_and_serves_again(json!({"etcd": {"quota": "64Mi"}}))?, voters);
        let old = etcd_client::GetOptions::new().with_revision(revision);
        voters[0].dial()?.call(async |it| it.get("key", Some(old)).await).map(drop)
    })
}

#[test]
fn a_compaction_by_hand_returns_a_full_database_to_service() -> Result<()> {
    scenario("by-hand", |s| {
        let demo =
            s.found(json!({"etcd": {"quota": "8Mi"}, "maintenance": {"compactWhenFull": false}}))?;
        let (voters, mut etcd) = (demo.voters()?, demo.leader()?.dial()?);
        // Values this small leave next to no free pages, and one commit compacts them all.
        ensure!(!etcd.overwrite(1000, 12 << 10)?, "etcd took more than its quota");
        demo.condition(READY, false, &["NoSpace"])?;

        let status = etcd.call(async |it| it.status().await)?;
        let revision = status.header().context("a status has a header")?.revision();
        etcd.call(async |it| it.compact(revision, None).await)?;
        // No write yet: a refused one can raise another alarm, and that makes etcd count again.
        demo.shrinks_below(4)?;
        until("writes to be taken again", || demo.dial()?.put("key", "value"))?;
        assert_eq!(demo.ready()?, voters);
        Ok(())
    })
}

#[test]
fn a_larger_size_reaches_every_volume() -> Result<()> {
    scenario("grow", |s| {
        let demo = s.found(json!({"storage": {"size": "1Gi"}}))?;
        let writer = Writer::busy(&demo)?;
        demo.edit(json!({"storage": {"size": "2Gi"}}))?;
        for voter in demo.ready()? {
            let claim = s.api.get(quorate_e2e::api::CLAIMS, &voter.name)?;
            assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");
        }
        writer.saw_no_outage("larger volumes", ROLLOUT)?;
        writer.verify()?;
        demo.has_claims(&[])
    })
}
