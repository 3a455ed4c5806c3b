use super::{story::id, *};
use crate::{Arrived, Transfer, TransferStage};

fn permit(name: &str) -> Step {
    Step::Permit(vec![(name.to_owned(), format!("pod-{name}"))])
}

fn peers<'a>(story: &'a Story, name: &str) -> Vec<&'a str> {
    let start = story.order(name).first_start.as_ref().unwrap();
    start.peers.iter().map(|peer| peer.name.as_str()).collect()
}

/// With one learner that has its permit and has not started.
fn growing(count: usize) -> (Story, String) {
    let story = voters(count).scaled(count as i32 + 1).round();
    let name = story.in_phase(Phase::Preparing).remove(0);
    (story.then(Step::AddLearner(name.clone())).round().then(permit(&name)), name)
}

#[test]
fn a_learner_is_promoted_only_once_it_has_shown_that_it_follows_the_log() {
    let (story, name) = growing(1);
    joiner_awaits(&story, &name, JoinAwaits::Start);
    let story = story.up(&name).answer(&name, |it| it.caught_up = false).round();
    joiner_awaits(&story, &name, JoinAwaits::CatchUp);
    assert_eq!(story.order(&name).publish, Some(false));
    let story = story.up(&name).then(Step::Promote(name.clone())).round();
    assert_eq!(story.order(&name).publish, Some(true));
}

/// Two learners, of which the first has had its permit for 4 s and its Pod has yet to run.
fn behind_a_slow_pod() -> (Story, [String; 2]) {
    let story = voters(3).scaled(5).round();
    let [first, second] = story.in_phase(Phase::Preparing).try_into().unwrap();
    let story = story.then(Step::AddLearner(first.clone())).then(Step::AddLearner(second.clone()));
    let story = story.after(60).then(permit(&first));
    (story.runtime(&first, |it| it.pod = PodState::Starting).noted().after(4), [first, second])
}

#[test]
fn two_learners_are_both_added_before_either_starts_and_start_one_after_the_other() {
    let (story, [first, second]) = behind_a_slow_pod();
    assert_eq!(peers(&story, &first), ["a", "b", "c", &first, &second]);
    joiner_awaits(&story, &second, JoinAwaits::Start);
    let story = story.runtime(&first, |it| it.pod = PodState::Running).noted().after(1);
    joiner_awaits(&story, &second, JoinAwaits::Start);
    check(&story.after(1), permit(&second));
}

#[test]
fn a_pod_that_does_not_run_loses_its_turn() {
    let (story, [_, second]) = behind_a_slow_pod();
    check(&story.after(6), permit(&second));
}

#[test]
fn a_joiners_peers_follow_the_list_until_it_answers() {
    let (story, name) = growing(3);
    let story = story.unlisted("c").round();
    assert_eq!(peers(&story, &name), ["a", "b", &name]);
    assert_eq!(story.up(&name).round().order(&name).first_start, None);
}

#[test]
fn etcd_3_5_takes_one_learner_at_a_time() {
    let old = quorate_core::Version::new(5, 36);
    let story = voters(3).answer("b", |it| it.version = Some(old)).scaled(5).round();
    assert_eq!(story.in_phase(Phase::Preparing).len(), 1);
}

#[test]
fn a_member_add_that_is_lost_is_repeated_and_one_that_lands_late_is_undone() {
    let story = voters(1).scaled(2).round();
    let name = story.in_phase(Phase::Preparing).remove(0);
    let story = story.round_without_call();
    check(&story, Step::AddLearner(name.clone()));
    let story = story.scaled(1).round().then(release(&name));
    check(&story.listed(&name, Role::Learner), Step::RemoveAbandonedLearner(id(&name)));
}

#[test]
fn a_learner_that_never_starts_is_given_up_and_the_next_try_waits() {
    let (story, member) = growing(3);
    let story = story.after(600).then(Step::AbandonJoin { member: member.clone(), failed: true });
    let story = story.then(release(&member));
    waits(&story, "BackingOff");
    assert_eq!(story.after(5).round().in_phase(Phase::Preparing).len(), 1);
}

#[test]
fn a_promotion_that_raises_the_quorum_waits_for_the_budget() {
    let (mut story, name) = growing(3);
    story.cluster.status.as_mut().unwrap().budget.as_mut().unwrap().min_available = Some(2);
    joiner_awaits(&story.up(&name), &name, JoinAwaits::Budget);
}

#[test]
fn a_replacement_does_not_wait_for_another_voter_to_come_back() {
    let story = voters(5).down("e").lost("b", LossKind::DataMissing);
    let story = story.then(remove("b", Cause::DataLost)).round();
    check(&story, Step::AddLearner(story.in_phase(Phase::Preparing).remove(0)));
}

#[test]
fn no_joiner_raises_the_budget_while_a_leaving_member_awaits_eviction() {
    let story = voters(3).scaled(2).deleted("b").deleted("c").then(unpublish("c", Cause::Deleted));
    waits(&story, "Removing");
}

#[test]
fn a_join_goes_on_for_as_long_as_its_data_or_its_revision_grows() {
    let (mut story, member) = growing(3);
    for bytes in 1..=5 {
        story = story.has_received(&member, bytes).after(599);
        joiner_awaits(&story, &member, JoinAwaits::Start);
    }
    let behind = |story: Story| story.up(&member).answer(&member, |it| it.caught_up = false);
    story = behind(story).has_received(&member, 0).after(599);
    joiner_awaits(&story, &member, JoinAwaits::CatchUp);
    // Beginning again is no progress.
    let story = story.has_received(&member, 2).after(1);
    check(&story, Step::AbandonJoin { member: member.clone(), failed: true });
}

#[test]
fn a_joiner_has_time_to_open_what_it_has_received() {
    let (story, name) = growing(1);
    let story = story.has_received(&name, 8 << 30).after(600 + 2399);
    joiner_awaits(&story, &name, JoinAwaits::Start);
    check(&story.after(1), Step::AbandonJoin { member: name, failed: true });
}

#[test]
fn a_new_member_has_time_to_read_a_source_of_which_it_has_written_nothing() {
    let (story, name) = growing(1);
    let transfer = Transfer { stage: TransferStage::Restoring, done: 0, total: Some(8 << 30) };
    let story = story.reports(&name, Arrived { bytes: 1, transfer: Some(transfer) });
    let story = story.after(600 + 2399);
    joiner_awaits(&story, &name, JoinAwaits::Start);
    check(&story.after(1), Step::AbandonJoin { member: name, failed: true });
}
