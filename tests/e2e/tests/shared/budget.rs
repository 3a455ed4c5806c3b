//! Drains never cost quorum.

use anyhow::{Result, ensure};
use quorate_e2e::api::{BUDGETS, PODS, text};
use quorate_e2e::{Cluster, Scenario, Writer, scenario, throughout, until};
use serde_json::json;

fn lets_one_of_three_go(s: &Scenario, demo: &Cluster, budget: &str) -> Result<()> {
    let counts = |healthy: u8| {
        until(&format!("{budget} to count {healthy} of 3"), || {
            let status = &s.api.get(BUDGETS, budget)?["status"];
            ensure!(status["currentHealthy"] == healthy && status["expectedPods"] == 3, "{status}");
            Ok(())
        })
    };
    let voters = demo.ready()?;
    counts(3)?;
    // Or the first could be back before the second is tried.
    let no_room = s.take_away_room()?;
    ensure!(s.api.evict(&voters[0].name)?, "the first eviction was refused");
    ensure!(!s.api.evict(&voters[1].name)?, "a second eviction was let through");
    until("the evicted Pod to be made again", || {
        ensure!(voters[0].pod()?["status"]["phase"] == "Pending", "the old one is still there");
        Ok(())
    })?;
    counts(2)?;
    ensure!(!s.api.evict(&voters[2].name)?, "a later second eviction was let through");
    no_room.now()?;
    assert_eq!(demo.ready()?, voters);
    Ok(())
}

#[test]
fn one_voter_of_three_can_be_evicted_under_our_budget_or_the_users_own() -> Result<()> {
    scenario("budget", |s| {
        let demo = s.found(json!({"podTemplate": {"nodeSelector": s.room()?}}))?;
        let writer = Writer::start(&demo)?;
        lets_one_of_three_go(s, &demo, "demo-voters")?;

        demo.edit(json!({"budget": {"enabled": false}}))?;
        s.api.gone(BUDGETS, "demo-voters")?;
        let selector = json!({"matchLabels": {"quorate.dev/cluster": "demo"}});
        let spec = json!({"maxUnavailable": 1, "selector": selector});
        s.api.create(BUDGETS, &json!({"metadata": {"name": "own"}, "spec": spec}))?;
        lets_one_of_three_go(s, &demo, "own")?;
        writer.verify().map(drop)
    })
}

#[test]
fn long_five_voters_keep_a_quorum_while_evictions_go_on_and_nothing_can_be_scheduled() -> Result<()>
{
    scenario("drain", |s| {
        let demo = s.found(json!({"replicas": 5, "podTemplate": {"nodeSelector": s.room()?}}))?;
        let writer = Writer::start(&demo)?;
        // So the evicted members are given up, and the cluster shrinks under the budget.
        demo.edit(json!({"healing": {"grace": "10s"}}))?;
        let no_room = s.take_away_room()?;
        let running = || -> Result<Vec<String>> {
            let mut pods = s.api.list(PODS, &demo.selector())?;
            pods.retain(|pod| {
                pod["status"]["phase"] == "Running"
                    && pod["metadata"]["deletionTimestamp"].is_null()
            });
            pods.iter().map(|pod| text(pod, "/metadata/name")).collect()
        };
        throughout(35, "a quorum under evictions", || {
            for pod in running()? {
                s.api.evict(&pod)?;
            }
            let left = running()?;
            ensure!(left.len() >= 3, "only {left:?} run");
            Ok(())
        })?;
        assert_eq!(running()?.len(), 3, "the budget lets two of five go");
        writer.progresses()?;

        demo.edit(json!({"healing": {"grace": "5m"}}))?;
        no_room.now()?;
        demo.ready()?;
        writer.verify()?;
        demo.has_claims(&[])
    })
}
