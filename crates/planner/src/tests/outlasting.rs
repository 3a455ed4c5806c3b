use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{story::hosts::*, *};

const OLD: [&str; 3] = ["a", "b", "c"];

fn joined() -> Story {
    beside_old(3, 3).settled()
}

#[test]
fn neither_scaling_in_nor_healing_touches_an_old_member() {
    let story = joined().scaled(1).settled();
    assert_eq!((story.listed_hosts(), story.ledger().voters()), (OLD.into(), 4));
    let (story, steps) = story.down("b").round().after(GRACE * 10).run();
    assert_eq!(steps, []);
    waits(&story, "OldMemberUnhealthy");
}

#[test]
fn once_complete_the_old_members_go_and_leadership_moves_to_a_new_one() {
    let story = joined();
    let old = OLD.map(|host| story.named(host));
    let (story, steps) = story.complete().run();
    let at = |wanted: Step| steps.iter().position(|step| *step == wanted).unwrap();
    let moves = steps.iter().position(
        |it| matches!(it, Step::MoveLeader { from, to } if *from == old[0] && !old.contains(to)),
    );
    assert!(moves.unwrap() < at(remove(&old[0], Cause::HandedOver)), "{steps:?}");
    let story = story.settled();
    assert_eq!((story.listed_hosts(), story.ledger().members.len()), (vec![], 3));
    assert!(!story.order(&story.ledger().members[0].name).config.open_peers);
}

#[test]
fn no_old_member_goes_before_all_of_ours_vote() {
    let (_, steps) = beside_old(3, 3).complete().run();
    let before = steps.iter().take_while(|step| !matches!(step, Step::Unpublish(_)));
    assert_eq!(before.filter(|step| matches!(step, Step::Promote(_))).count(), 3);
}

#[test]
fn no_replicas_beside_old_members_means_to_leave_them() {
    let (story, steps) = joined().scaled(0).run();
    assert!(!steps.contains(&Step::Hibernate));
    assert_eq!((story.listed_hosts(), story.ledger().members.len()), (OLD.into(), 3));
}

#[test]
fn old_members_and_ours_never_leave_together() {
    let (_, steps) = joined().scaled(1).complete().run();
    let batches = steps.iter().filter_map(|step| match step {
        Step::Unpublish(members) => Some(members.iter().map(|(_, cause)| *cause).collect()),
        _ => None,
    });
    let batches: Vec<Vec<_>> = batches.collect();
    assert_eq!(batches, [vec![Cause::HandedOver; 3], vec![Cause::ScaleIn; 2]]);
}

#[test]
fn the_old_members_are_found_again_after_a_restore_though_none_of_ours_serves() {
    let story = story::hosts::beside_old(3, 3).round().round().round();
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    let story = story.labelled().restored().round().lost(&joiner, LossKind::DataMissing);
    assert!(matches!(story.plan().decision, Decision::Step(Step::TakeIn { .. })));
    assert_eq!(story.settled().ledger().voters(), 6);
}

#[test]
fn after_a_restore_another_etcd_at_the_old_address_is_not_taken_in() {
    let story = story::hosts::beside_old(1, 1).settled().complete().settled();
    let ours = story.in_phase(Phase::Active).remove(0);
    let story = story.labelled().restored().down(&ours).unlisted(&ours);
    waits(&story.listed_at("a", Role::Voter).up("a").round(), "Recovering");
}

fn deleted(mut story: Story) -> Story {
    story.cluster.metadata.deletion_timestamp = Some(Time(story.now));
    story
}

#[test]
fn a_deletion_waits_until_our_members_have_left_the_old_ones() {
    for story in [joined(), joined().complete()] {
        let story = deleted(story);
        assert!(story.plan().holds_deletion);
        let (story, _) = story.run();
        assert_eq!((story.listed_hosts(), story.ledger().members.len()), (OLD.into(), 3));
        assert!(!story.plan().holds_deletion);
    }
    assert!(!joined().complete().settled().plan().holds_deletion);
}

#[test]
fn old_members_that_are_gone_hold_a_deletion_only_for_the_grace() {
    let story = deleted(OLD.into_iter().fold(joined(), Story::down)).round();
    assert!(story.plan().holds_deletion);
    assert!(!story.after(GRACE).plan().holds_deletion);
}

#[test]
fn our_members_leave_though_an_old_one_is_down() {
    let (story, _) = deleted(joined().down("c").round()).run();
    assert_eq!((story.listed_hosts(), story.ledger().voters()), (OLD.into(), 3));
    assert!(!story.plan().holds_deletion);
}

#[test]
fn a_deletion_that_has_waited_long_outlasts_a_short_outage() {
    let (story, _) = deleted(joined().down("b").down("c").round()).run();
    let story = story.after(GRACE * 2).round();
    assert_eq!(
        story.ledger().voters(),
        5,
        "the one that is left has no quorum without two of ours"
    );
    assert!(story.down("a").round().plan().holds_deletion);
}

#[test]
fn a_deletion_stays_held_while_status_is_rebuilt() {
    let mut story = joined().labelled().restored();
    story.cluster.metadata.finalizers = Some(vec![quorate_core::labels::JOIN_FINALIZER.into()]);
    for _ in 0..4 {
        assert!(story.plan().holds_deletion);
        story = story.round();
    }
    let mut story = deleted(OLD.into_iter().fold(story, Story::down).restored());
    for _ in 0..3 {
        story = story.round();
        assert!(!story.ledger().hibernated);
    }
}

#[test]
fn blocked_probes_do_not_let_a_deletion_take_voters_from_a_joined_etcd() {
    let mut story = beside_old(1, 3).settled();
    story.cluster.metadata.deletion_timestamp =
        Some(k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(story.now));
    let own = story.ledger().own_voters().map(|voter| voter.name.clone()).collect::<Vec<_>>();
    let story = own.iter().fold(story.unreachable("a"), |story, name| story.unreachable(name));
    assert!(story.round().after(3600).plan().holds_deletion);
}
