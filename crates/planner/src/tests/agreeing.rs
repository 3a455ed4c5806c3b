use quorate_core::ClusterId;

use super::{story::id, *};
use crate::{Audit, Digest, Hashes};

#[test]
fn a_member_that_disagrees_with_the_majority_is_stopped_and_its_data_kept() {
    let foreign = voters(3).answer("c", |it| it.cluster_id = ClusterId(2));
    let diverged = voters(3).hashes(&[("a", 1), ("b", 1), ("c", 2)]);
    for (story, condition) in [
        (voters(3).seceded("c"), SINGLE_CLUSTER),
        (foreign, SINGLE_CLUSTER),
        (diverged, CONSISTENT),
        (voters(3).alarm("c"), CONSISTENT),
    ] {
        let story = story.then(quarantine("c"));
        assert_eq!(story.says(condition), Some(false));
        assert_eq!(
            (story.order("c").action, story.order("c").publish),
            (Action::Stop, Some(false))
        );
        let story = story.round().then(remove("c", Cause::Diverged)).then(set_aside("c"));
        assert_eq!(story.order("c").action, Action::SetAside);
    }
}

#[test]
fn a_lone_member_that_dropped_its_peers_is_believed_only_once_they_are_deleted() {
    let story = voters(3).seceded("a").down("b").down("c").round();
    waits(&story, "SplitBrain");
    assert_eq!(story.says(SINGLE_CLUSTER), None);
    assert_eq!(story.deleted("b").deleted("c").round().says(AVAILABLE), Some(true));
}

#[test]
fn after_a_restore_the_only_member_with_a_label_is_no_majority() {
    let story = voters(3).seceded("a").down("b").down("c").restored().labelled_voter("a");
    waits(&story.round(), "SplitBrain");
}

#[test]
fn two_that_serve_are_believed_though_a_third_was_removed_by_hand() {
    let story = voters(3).listed("x", Role::Voter).round().unlisted("c").round();
    assert_eq!((story.says(AVAILABLE), story.record("c").role), (Some(true), None));
}

#[test]
fn a_split_with_no_majority_is_settled_by_deleting_the_wrong_side() {
    let split = || voters(2).seceded("a").seceded("b").round();
    waits(&split(), "SplitBrain");
    assert_eq!(split().says(SINGLE_CLUSTER), Some(false));
    waits(&split().deleted("a").deleted("b"), "SplitBrain");
    assert_eq!(split().deleted("b").round().record("b").cause, Some(Cause::Diverged));
}

#[test]
fn a_member_of_another_cluster_is_stopped_once_it_is_deleted_even_without_a_quorum() {
    let story = voters(2).seceded("b").answer("b", |it| it.cluster_id = ClusterId(2)).round();
    waits(&story, "SplitBrain");
    let story = story.deleted("b").then(quarantine("b"));
    assert_eq!((story.order("b").action, story.order("b").publish), (Action::Stop, Some(false)));
    waits(&story, "QuorumLost");
}

#[test]
fn the_rest_get_a_mended_configuration_once_the_one_that_seceded_is_deleted() {
    let story = voters(3).seceded("a").crashing("b", ProblemReason::StartFailed).flag("--mended");
    waits(&story, "SplitBrain");
    check(&story.deleted("a"), stop("b", Cause::Rollout));
}

#[test]
fn different_data_with_no_majority_stops_everything_until_a_person_chooses() {
    let mut story = voters(2).hashes(&[("a", 1), ("b", 2)]).scaled(1).round();
    story.hashes = None;
    waits(&story, "Inconsistent");
    let story = story.lost("b", LossKind::VolumeDeleted);
    waits(&story, "Inconsistent");
    check(&story.deleted("b"), remove("b", Cause::Diverged));
}

#[test]
fn a_dispute_never_leaves_only_the_member_that_an_alarm_accuses() {
    waits(&voters(2).alarm("a").deleted("b"), "Inconsistent");
}

#[test]
fn a_dispute_reads_the_same_with_and_without_hashes() {
    let story = voters(2).alarm("b").round().hashes(&[("a", 1), ("b", 2)]);
    assert_eq!(&story.plan().ledger, story.ledger());
}

#[test]
fn a_dispute_does_not_shield_a_member_that_seceded() {
    check(&voters(3).seceded("c").hashes(&[("a", 1), ("b", 2)]), quarantine("c"));
}

#[test]
fn a_member_that_is_being_stopped_makes_no_majority_and_is_kept_as_a_witness() {
    for story in [voters(4).scaled(3), voters(4).flag("--new")] {
        let story = story.round().round().after(2).round();
        let stopping = story.in_phase(Phase::Stopping).remove(0);
        let story = story.hashes(&[("a", 1), ("b", 1), ("c", 2), ("d", 1)]);
        check(&story.then(keep(&stopping)), quarantine("c"));
    }
}

#[test]
fn the_alarm_of_a_member_that_is_gone_is_cleared() {
    check(&voters(3).alarm("gone"), Step::Disarm(id("gone")));
}

#[test]
fn hashes_that_cannot_be_had_twice_in_a_row_make_consistent_unknown() {
    let equal = [("a", 1), ("b", 1), ("c", 1)];
    let story = voters(3).hashes(&equal).round().hashes(&[]).round();
    assert_eq!(story.says(CONSISTENT), Some(true));
    let story = story.round();
    assert_eq!(story.says(CONSISTENT), None);
    assert_eq!(&story.plan().ledger, story.ledger());
    assert_eq!(story.hashes(&equal).round().says(CONSISTENT), Some(true));
}

#[test]
fn a_comparison_that_keeps_failing_backs_off_to_the_usual_interval() {
    let (mut story, mut audit, mut tries) = (voters(3), Audit::default(), Vec::new());
    let look = story.look();
    for second in 0..1000 {
        if audit.due(&story.cluster, &look, story.now).is_some() {
            audit.note(&look, Some(&Hashes::new()), story.now);
            tries.push(second);
        }
        story = story.after(1);
    }
    assert_eq!(tries, [0, 5, 15, 35, 75, 155, 315, 615, 915]);
}

#[test]
fn a_removal_is_called_off_when_the_one_that_would_stay_is_accused() {
    let story = drained(voters(2).scaled(1).then(unpublish("b", Cause::ScaleIn)));
    check(&story.round_without_call().alarm("a"), keep("b"));
}

#[test]
fn a_dispute_calls_off_a_stop_so_that_a_disowned_leader_has_an_heir() {
    let story = voters(3).flag("--new").round();
    let (draining, third) =
        if story.record("b").phase == Phase::Active { ("c", "b") } else { ("b", "c") };
    let story = story.unlisted(third).hashes(&[("a", 1), (draining, 2)]).deleted("a");
    let handover = Step::MoveLeader { from: "a".into(), to: draining.into() };
    check(&story.then(keep(draining)), handover);
}

fn parts(mut story: Story, sides: &[(&str, usize)]) -> Story {
    story.hashes =
        Some(sides.iter().map(|(it, side)| ((*it).into(), Digest::Part(*side))).collect());
    story
}

#[test]
fn one_part_that_differs_convicts_but_only_a_whole_sweep_acquits() {
    check(&parts(voters(3), &[("a", 0), ("b", 0), ("c", 2)]), quarantine("c"));
    let disputed = parts(voters(2), &[("a", 0), ("b", 1)]).round();
    let story = parts(disputed, &[("a", 0), ("b", 0)]).round();
    waits(&story, "Inconsistent");
    assert_eq!(story.hashes(&[("a", 0), ("b", 0)]).round().says(CONSISTENT), Some(true));
}

#[test]
fn a_sweep_hurries_for_a_new_member_and_takes_its_time_at_rest() {
    let mut story = voters(3).hashes(&[("a", 0), ("b", 0), ("c", 0)]).round();
    let (look, whole) = (story.look(), story.hashes.clone().unwrap());
    let part: Hashes = whole.keys().map(|name| (name.clone(), Digest::Part(0))).collect();
    let (mut audit, mut tries) = (Audit::default(), Vec::new());
    for second in 0..400 {
        if audit.due(&story.cluster, &look, story.now).is_some() {
            tries.push(second);
            audit.note(&look, Some(if tries.len() % 3 == 0 { &whole } else { &part }), story.now);
        }
        story = story.after(1);
    }
    assert_eq!(tries, [0, 1, 2, 302, 317, 332]);
}
