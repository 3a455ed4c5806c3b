//! Learners that never arrive, and members that Quorate did not make.

use anyhow::{Context, Result, ensure};
use etcd_client::MemberAddOptions;
use quorate_core::condition::DEGRADED;
use quorate_core::{Cause, Role};
use quorate_e2e::{Writer, scenario, throughout, until};
use serde_json::json;

#[test]
fn a_lone_member_serves_on_while_its_second_is_unreachable_and_the_join_is_tried_afresh()
-> Result<()> {
    scenario("stuck", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let (writer, first) = (Writer::start(&demo)?, demo.leader()?);
        let partition = s.cut_from_peers(&first)?;
        demo.scale(2)?;
        let stuck = until("a learner", || {
            let members = demo.ledger()?.members;
            let learner = members.iter().find(|it| it.role == Some(Role::Learner));
            Ok(demo.member(&learner.context("there is none")?.name))
        })?;
        throughout(5, "one voter", || {
            let listed = first.dial()?.members()?;
            ensure!(
                listed.iter().filter(|it| !it.is_learner).count() == 1,
                "etcd lists {listed:?}"
            );
            ensure!(demo.published()? == [first.name.as_str()], "the learner is published");
            Ok(())
        })?;

        demo.edit(json!({"healing": {"joinDeadline": "10s"}}))?;
        demo.condemns(&stuck, Cause::JoinAbandoned)?;
        demo.edit(json!({"healing": {"joinDeadline": "10m"}}))?;
        let backoff = until("a back-off", || demo.ledger()?.backoff.context("there is none"))?;
        assert_eq!(backoff.failures, 1);
        let next = until("the next try", || {
            let mut members = demo.ledger()?.members.into_iter();
            members.find(|it| it.is_joining() && it.name != stuck.name).context("there is none")
        })?;
        ensure!(next.since.0 >= backoff.until.0, "{next:?} did not wait for {backoff:?}");
        writer.progresses()?;
        writer.is_undisturbed()?;

        partition.now()?;
        let voters = demo.ready()?;
        ensure!(voters.contains(&first) && !voters.contains(&stuck), "the voters are {voters:?}");
        assert_eq!(demo.ledger()?.backoff, None);
        writer.verify()?;
        demo.has_claims(&[])
    })
}

#[test]
fn a_stranger_is_reported_and_not_removed() -> Result<()> {
    scenario("stranger", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let voter = demo.leader()?;
        let (mut etcd, url) = (voter.dial()?, "https://stranger.invalid:2380");
        let learner = MemberAddOptions::new().with_is_learner();
        let added = etcd.call(async |it| it.member_add([url], Some(learner)).await)?;
        let id = added.member().context("no member")?.id();
        demo.edit(json!({"healing": {"grace": "5s", "joinDeadline": "10s"}}))?;

        demo.condition(DEGRADED, true, &["Stranger"])?;
        assert_eq!(demo.ledger()?.strangers.iter().map(|it| it.id.0).collect::<Vec<_>>(), [id]);
        throughout(13, "a stranger that outlasts every deadline", || {
            ensure!(etcd.members()?.iter().any(|it| it.id == id), "it was removed");
            ensure!(demo.published()? == [voter.name.as_str()], "clients go elsewhere");
            Ok(())
        })?;

        etcd.call(async |it| it.member_remove(id).await)?;
        until("the report to clear", || {
            ensure!(demo.ledger()?.strangers.is_empty(), "it is still there");
            Ok(())
        })?;
        demo.ready().map(drop)
    })
}
