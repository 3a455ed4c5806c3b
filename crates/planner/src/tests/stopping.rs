use quorate_core::Size;

use super::*;

#[test]
fn a_member_is_unpublished_drained_and_evicted_before_it_is_removed() {
    let story = voters(4).scaled(3).then(unpublish("d", Cause::ScaleIn)).round();
    waits(&story, "Removing");
    let story = story.after(2).then(stop("d", Cause::ScaleIn));
    assert_eq!(story.order("d").action, Action::Evict);
    waits(&story, "Removing");
    let story = story.pod_gone("d").then(remove("d", Cause::ScaleIn)).then(release("d"));
    assert_eq!(story.order("d").action, Action::DeleteData);
}

#[test]
fn leadership_moves_before_the_leader_stops() {
    let story = drained(voters(4).scaled(3).deleted("a").then(unpublish("a", Cause::Deleted)));
    let story = story.then(Step::MoveLeader { from: "a".into(), to: "b".into() });
    check(&story, stop("a", Cause::Deleted));
}

#[test]
fn the_last_of_two_is_removed_before_it_stops() {
    let story = drained(voters(2).scaled(1).then(unpublish("b", Cause::ScaleIn)));
    assert_eq!(story.then(remove("b", Cause::ScaleIn)).order("b").action, Action::Run);
}

#[test]
fn a_stop_is_called_off_when_another_voter_fails() {
    let story = drained(voters(3).flag("--new").then(unpublish("b", Cause::Rollout)));
    check(&story.then(stop("b", Cause::Rollout)).down("c"), keep("b"));
}

#[test]
fn new_defaults_are_rolled_out_only_where_that_stops_no_writes() {
    check(&voters(3).of_the_first_edition(), unpublish("b", Cause::Rollout));
    for count in [1, 2] {
        assert_eq!(voters(count).of_the_first_edition().round().plan().decision, Decision::Settled);
    }
    let joined = story::hosts::beside_old(1, 1).settled().of_the_first_edition();
    assert_eq!(joined.round().plan().decision, Decision::Settled);
    check(&voters(2).of_the_first_edition().flag("--new"), stop("b", Cause::Rollout));
}

#[test]
fn no_stop_counts_on_a_stranger() {
    let with_stranger = || voters(3).listed("x", Role::Voter).flag("--new");
    waits(&with_stranger(), "Indispensable");
    waits(&with_stranger().up("x").unreachable("b"), "MemberSilent");
}

#[test]
fn a_cluster_that_is_short_of_voters_does_not_pause_to_restart_one() {
    let story = voters(2).scaled(3).flag("--bad").round();
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    let story = story.lost(&joiner, LossKind::DataMissing).round().then(release(&joiner));
    let story = story.runtime(&joiner, |runtime| runtime.released = true).round();
    waits(&story, "BackingOff");
    check(&story.scaled(2), stop("b", Cause::Rollout));
}

#[test]
fn a_shrink_never_keeps_the_member_whose_volume_is_going() {
    let story = drained(voters(3).scaled(2).then(unpublish("c", Cause::ScaleIn)));
    let story = story.then(stop("c", Cause::ScaleIn)).pod_gone("c");
    check(&story.lost("b", LossKind::VolumeDeleted), keep("c"));

    let story = voters(3).scaled(1).lost("a", LossKind::VolumeDeleted).round();
    check(&drained(story), Step::MoveLeader { from: "a".into(), to: "b".into() });
}

#[test]
fn a_removal_is_called_off_when_its_member_has_become_the_last_voter() {
    let story = voters(2).lost("b", LossKind::VolumeDeleted).scaled(1);
    let story = drained(story.then(unpublish("b", Cause::DataLost))).round_without_call();
    assert_eq!(story.record("b").phase, Phase::Removing);
    let story =
        story.lost("a", LossKind::VolumeDeleted).runtime("a", |it| it.pod = PodState::Terminating);
    check(&story.then(remove("a", Cause::DataLost)), keep("b"));
}

/// "b" has restarted with a flag that etcd refuses.
fn halted() -> Story {
    let story = drained(voters(3).flag("--bad").round()).then(stop("b", Cause::Rollout));
    let story = story.pod_gone("b").then(Step::Restart("b".into()));
    story.crashing("b", ProblemReason::StartFailed).round().after(3600)
}

#[test]
fn a_bad_flag_takes_one_member_and_no_more() {
    waits(&halted(), "RolloutHalted");
}

#[test]
fn each_new_configuration_gets_a_grace_of_its_own() {
    let story = halted().flag("--worse").runtime("b", |runtime| runtime.problem = None);
    let story = story.controller_restarts().after(GRACE - 1).then(stop("b", Cause::Rollout));
    let story = story.pod_gone("b").after(2).then(Step::Restart("b".into()));
    waits(&story, "Restarting");
}

#[test]
fn a_deleted_member_that_the_quorum_needs_is_still_given_a_mended_configuration() {
    let story = voters(2).crashing("b", ProblemReason::StartFailed).deleted("b");
    check(&story.flag("--mended"), stop("b", Cause::Rollout));
}

#[test]
fn a_volume_grows_before_the_restart_that_raises_its_quota() {
    let (story, size) = (voters(3), Size::mebibytes(8192));
    let before = story.order("b").config.clone();
    let story = story.spec(|spec| spec.storage.size = size).round();
    let config = &story.order("b").config;
    assert_eq!((config.size, config.revision()), (size, before.revision()));
    awaits(&story, Awaited::VolumeGrowth { member: "a".into(), size });
    check(&story.runtime("c", |it| it.size = Some(size)), unpublish("c", Cause::Rollout));
}

#[test]
fn a_member_whose_volume_cannot_grow_is_replaced_and_never_restarted_for_it() {
    let refused = || {
        let story = voters(3).spec(|spec| spec.storage.size = Size::mebibytes(8192));
        story.problem("b", ProblemReason::Rejected).runtime("b", |it| it.cannot_grow = true)
    };
    assert_eq!(refused().round().in_phase(Phase::Preparing).len(), 1);
    let starting = refused().down("b").runtime("b", |runtime| runtime.pod = PodState::Starting);
    waits(&starting.down("c"), "QuorumLost");
}

#[test]
fn a_request_restarts_each_member_once_with_one_move_and_removing_it_restarts_none() {
    let (story, steps) = voters(3).spec(|spec| spec.requests.restart = Some("a".into())).run();
    assert_eq!(restarted(&steps), ["b", "c", "a"]);
    assert_eq!(steps.iter().filter(|step| matches!(step, Step::MoveLeader { .. })).count(), 1);
    assert_eq!(story.spec(|spec| spec.requests.restart = None).run().1, []);
}

#[test]
fn a_change_that_no_member_runs_restarts_none() {
    let story = voters(3).spec(|spec| {
        spec.maintenance.compact_when_full = false;
        spec.tls.extra_sans = vec!["example.com".into()];
    });
    assert_eq!(story.plan().decision, Decision::Settled);
}

#[test]
fn a_mirror_is_rolled_out_and_gives_way_to_an_image_in_the_spec() {
    let mut story = voters(3);
    story.mirror = Some("mirror.test/etcd");
    let (story, steps) = story.run();
    assert_eq!(restarted(&steps).len(), 3);
    assert_eq!(story.order("a").config.image(), "mirror.test/etcd:v3.6.17");
    let story = story.spec(|spec| spec.image = Some("own".to_owned())).settled();
    assert_eq!(story.order("a").config.image(), "own");
}
