use super::*;

#[test]
fn removes_a_dead_voter_before_adding_its_replacement() {
    let story = voters(3).lost("b", LossKind::DataMissing).then(remove("b", Cause::DataLost));
    assert_eq!(story.then(release("b")).round().in_phase(Phase::Preparing).len(), 1);
}

#[test]
fn data_is_released_only_once_the_list_shows_its_member_gone_and_the_rest_are_healthy() {
    let story = voters(5).down("e").lost("b", LossKind::DataMissing).round_without_call().round();
    check(&story, remove("b", Cause::DataLost));
    let story = story.round().round().round();
    assert_eq!((story.record("b").phase, story.order("b").action), (Phase::Removed, Action::Stop));
    assert_eq!(story.up("e").round().round().order("b").action, Action::DeleteData);
}

#[test]
fn silence_is_given_its_grace_as_witnessed_and_its_data_outlives_it() {
    let silent = || voters(3).down("b").round();
    waits(&silent().after(GRACE - 1), "MemberSilent");
    waits(&silent().after(GRACE).controller_restarts(), "MemberSilent");
    let story = silent().after(GRACE).round().then(remove("b", Cause::Silent));
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    let story = story.round().round().round().up(&joiner);
    assert_eq!(story.order("b").action, Action::Stop);
    check(&story.then(Step::Promote(joiner)), release("b"));
}

#[test]
fn a_leader_whose_kubelet_has_died_is_replaced_like_any_other() {
    let orphaned = || voters(3).runtime("a", |it| it.pod = PodState::Terminating).round();
    assert!(orphaned().record("a").leader);
    check(&orphaned().after(GRACE).round(), remove("a", Cause::Silent));
    let plan = orphaned().deleted("a").plan();
    assert_eq!(plan.decision, Decision::Step(remove("a", Cause::Deleted)));
    assert_ne!(plan.call.unwrap().via, "a");
}

#[test]
fn suspect_data_is_set_aside_even_after_its_verdict_has_gone_with_the_pod() {
    let story = voters(4).scaled(3).down("d").then(remove("d", Cause::ScaleIn));
    let story = story.unreachable("c").lost("d", LossKind::DataCorrupt).round();
    let story = story.runtime("d", |runtime| runtime.loss = None).reachable();
    assert_eq!(story.then(set_aside("d")).order("d").action, Action::SetAside);
}

#[test]
fn the_data_of_a_member_that_someone_else_removed_is_set_aside() {
    let story = voters(3).deleted("c").unlisted("c").then(set_aside("c"));
    assert_eq!(story.order("c").action, Action::SetAside);
}

#[test]
fn without_a_quorum_nothing_is_removed_and_what_was_published_stands() {
    let story = voters(3).lost("b", LossKind::DataMissing).down("c").deleted("c").scaled(1);
    let story = story.round().after(3600);
    waits(&story, "QuorumLost");
    assert_eq!((story.says(AVAILABLE), story.order("a").publish), (Some(false), Some(true)));
}

#[test]
fn a_removal_never_counts_on_a_voter_that_was_not_seen() {
    waits(&voters(3).unreachable("c").lost("b", LossKind::DataMissing).round(), "Indispensable");
}

#[test]
fn a_repair_does_not_wait_for_a_rollout() {
    let story = voters(5).flag("--new").round().lost("d", LossKind::DataMissing);
    check(&story.then(keep("b")), remove("d", Cause::DataLost));
}

#[test]
fn a_stranger_is_reported_and_left_alone_even_under_a_members_url() {
    waits(&voters(3).listed("x", Role::Learner).round().after(3600), "Stranger");
    let story = voters(3).down("c").renumbered("c").round();
    assert_eq!((story.record("c").role, story.ledger().strangers.len()), (None, 1));
}

#[test]
fn a_released_member_that_a_slow_writer_gave_an_old_order_is_released_again() {
    let story = voters(3).lost("b", LossKind::DataMissing).round().then(release("b"));
    let mut story = story.runtime("b", |it| it.released = true);
    story.cluster.status.get_or_insert_default().ledger = story.plan().ledger;
    assert_eq!(story.record("b").phase, Phase::Released);
    let story =
        story.stale_order("b", Action::Run, 1).runtime("b", |it| it.released = false).round();
    assert_eq!(
        (story.record("b").phase, story.order("b").action),
        (Phase::Releasing, Action::DeleteData)
    );
}

/// A quarter of a gibibyte adds 75 s.
fn large() -> Story {
    voters(3).answers(|it| (it.db_size, it.db_size_in_use) = (1 << 28, 1 << 28)).round()
}

#[test]
fn a_voter_that_may_be_opening_a_large_database_has_time_for_that() {
    let silent = || large().down("b").round();
    assert_eq!(silent().after(GRACE + 74).round().in_phase(Phase::Active), ["a", "b", "c"]);
    assert!(silent().message("Ready").contains("(healing.grace) and 1m15s more"));
    check(&silent().after(GRACE + 75).round(), remove("b", Cause::Silent));
}

#[test]
fn a_voter_on_a_dead_node_has_only_the_grace_however_large_its_database() {
    let story = large().down("b").runtime("b", |it| it.node_down = true).round();
    check(&story.after(GRACE).round(), remove("b", Cause::Silent));
}

#[test]
fn a_voter_that_answers_before_it_serves_keeps_that_time() {
    let story = large().cut_off("b").round().after(GRACE + 74).round();
    assert_eq!(story.in_phase(Phase::Active), ["a", "b", "c"]);
}
