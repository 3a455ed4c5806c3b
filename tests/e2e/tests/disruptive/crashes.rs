//! cluster-membership is interrupted in the middle of a step.

use anyhow::{Context, Result, ensure};
use quorate_core::labels;
use quorate_e2e::api::{BUDGETS, PODS, text};
use quorate_e2e::etcd::Listed;
use quorate_e2e::{Cluster, MEMBERSHIP, ReplyThief, Writer, scenario, throughout, until};
use serde_json::json;

/// Waits until etcd itself lists so many voters and learners.
fn etcd_lists(cluster: &Cluster, voters: usize, learners: usize) -> Result<Vec<Listed>> {
    until(&format!("etcd to list {voters} voters and {learners} learners"), || {
        let listed = cluster.dial()?.members()?;
        let learning = listed.iter().filter(|it| it.is_learner).count();
        ensure!((listed.len() - learning, learning) == (voters, learners), "it lists {listed:?}");
        Ok(listed)
    })
}

fn ids(listed: &[Listed]) -> Vec<u64> {
    let mut ids: Vec<_> = listed.iter().map(|it| it.id).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn is_killed_right_after_member_add_after_promotion_and_after_member_remove() -> Result<()> {
    scenario("killed", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({}))?;
        let writer = Writer::start(&demo)?;
        let recorded = || -> Result<usize> {
            Ok(demo.ledger()?.members.iter().filter(|it| it.role.is_some()).count())
        };

        let add = controllers.refuse_status(&demo, "add", "variables.learners > 0")?;
        let promotion = controllers.refuse_status(&demo, "promotion", "variables.voters > 3")?;
        demo.scale(4)?;
        let added = etcd_lists(&demo, 3, 1)?;
        controllers.kill(MEMBERSHIP)?;
        assert_eq!(recorded()?, 3, "the add was never recorded");
        add.now()?;

        etcd_lists(&demo, 4, 0)?;
        controllers.kill(MEMBERSHIP)?;
        assert_eq!(demo.voters()?.len(), 3, "the promotion was never recorded");
        promotion.now()?;
        demo.ready()?;
        assert_eq!(ids(&etcd_lists(&demo, 4, 0)?), ids(&added), "the same join was finished");

        let removal = controllers.refuse_status(&demo, "removal", "variables.voters < 4")?;
        demo.scale(3)?;
        let left = etcd_lists(&demo, 3, 0)?;
        controllers.kill(MEMBERSHIP)?;
        assert_eq!(recorded()?, 4, "the removal was never recorded");
        removal.now()?;
        demo.ready()?;
        assert_eq!(ids(&etcd_lists(&demo, 3, 0)?), ids(&left), "no other member was removed");

        writer.verify()?;
        demo.has_claims(&[])
    })
}

#[test]
fn finishes_a_join_whose_member_add_lost_its_reply() -> Result<()> {
    scenario("lost-reply", |s| {
        s.controllers()?;
        let demo = s.found(json!({"replicas": 1}))?;
        let writer = Writer::start(&demo)?;
        // A lone voter accepts the first MemberAdd, so the reply that is lost is a success.
        let thief = ReplyThief::install(s, &demo)?;
        demo.scale(2)?;
        thief.strikes()?;
        let added = until("etcd to list the member", || {
            Some(demo.dial()?.members()?).filter(|it| it.len() == 2).context("it does not")
        })?;
        demo.ready()?;
        assert_eq!(ids(&etcd_lists(&demo, 2, 0)?), ids(&added), "it was added once");
        writer.verify()?;
        demo.has_claims(&[])
    })
}

#[test]
fn a_learner_that_it_cannot_see_is_not_promoted_published_or_counted() -> Result<()> {
    scenario("learner", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);
        let addresses = voters.iter().map(|it| it.address()).collect::<Result<Vec<_>>>()?;
        let probes = controllers.pods(MEMBERSHIP)?.into_iter().map(|pod| {
            let (source, known) = (text(&pod, "/status/podIP")?, addresses.join(", "));
            Ok(format!("ip saddr {source} ip daddr != {{ {known} }} tcp dport 2379"))
        });
        let blindfold =
            s.drop_packets(controllers.node()?, &probes.collect::<Result<Vec<_>>>()?)?;

        demo.scale(4)?;
        let learner = until("a learner that has caught up", || {
            let name = s.api.names(PODS, &format!("{}=learner", labels::ROLE))?.pop();
            let learner = demo.member(&name.context("no Pod has the label")?);
            let status = learner.dial()?.call(async |it| it.status().await)?;
            ensure!(status.is_learner() && status.leader() != 0, "{status:?}");
            Ok(learner)
        })?;
        let pods = demo.pods()?;
        throughout(5, "a live learner", || {
            ensure!(demo.dial()?.members()?.iter().any(|it| it.is_learner), "it was promoted");
            ensure!(!demo.published()?.contains(&learner.name), "it is published");
            let (ledger, budget) = (demo.ledger()?, s.api.get(BUDGETS, "demo-voters")?);
            // The budget selects it, since its promotion would raise the quorum.
            let counted = (ledger.replicas, &budget["status"]["currentHealthy"]);
            ensure!(counted == (3, &json!(3)), "it is counted: {counted:?}");
            ensure!(ledger.pending.joining == [learner.name.as_str()], "{:?}", ledger.pending);
            Ok(())
        })?;

        blindfold.now()?;
        demo.ready()?;
        assert_eq!(learner.pod()?["metadata"]["labels"][labels::ROLE], "voter");
        assert_eq!(demo.pods()?, pods, "the label changes without a restart");
        writer.verify().map(drop)
    })
}
