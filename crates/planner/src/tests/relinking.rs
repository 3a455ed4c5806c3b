use super::*;
use crate::Request;

/// A joiner is ready to be added, and these voters will refuse that.
fn doubting(story: Story, voters: &[&str]) -> Story {
    let mut story = story.scaled(4).round();
    story.doubters = voters.iter().map(|&name| name.into()).collect();
    story
}

#[test]
fn a_learner_that_the_leader_refuses_is_added_through_a_follower() {
    let story = doubting(voters(3), &["a"]);
    assert_eq!(story.plan().call.unwrap().via, "a");
    assert_eq!(story.round().round().round().in_phase(Phase::Joining).len(), 1);
}

#[test]
fn a_follower_restarts_past_the_spent_budget_when_all_have_refused_for_long() {
    let story = doubting(voters(3), &["a", "b", "c"]).round().round().round().after(19);
    assert!(matches!(story.plan().call.unwrap().request, Request::AddLearner(_)));
    let story = drained(story.after(1).then(unpublish("b", Cause::Relink)));
    let story = story.then(stop("b", Cause::Relink));
    assert_eq!(story.order("b").action, Action::Stop);
    let mut story = story.pod_gone("b").then(Step::Restart("b".into()));
    story.doubters.retain(|name| name != "b");
    assert_eq!(restarted(&story.run().1), [""; 0]);
}

#[test]
fn a_planned_stop_that_waits_for_a_refused_joiner_is_called_off() {
    let story = drained(voters(3).flag("--a").then(unpublish("b", Cause::Rollout)));
    let story = doubting(story.then(stop("b", Cause::Rollout)), &["a", "b", "c"]);
    let story = story.round().round().round().after(20).then(keep("b"));
    check(&story.round().round().round().after(20), unpublish("b", Cause::Relink));
}

#[test]
fn where_no_member_can_restart_status_gives_etcds_answer() {
    let story = doubting(in_memory(3), &["a", "b", "c"]).round().round().round().after(20).round();
    let ready = find(&story.ledger().conditions, READY).unwrap();
    assert!(ready.reason == "EtcdRefused" && ready.message.ends_with("unhealthy"), "{ready:?}");
}
