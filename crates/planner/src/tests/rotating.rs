use quorate_core::{Rotation, RotationStage};

use super::story::hosts::{beside_old, static_voters};
use super::*;

fn in_stage(story: Story, stage: RotationStage) -> Story {
    let (fingerprint, bundle) = ("ab".to_owned(), String::new());
    let rotation = Some(Rotation { stage, fingerprint, bundle, overlap_until: None });
    story.tls(|tls| (tls.epoch, tls.rotation) = (1, rotation))
}

#[test]
fn an_epoch_is_reached_only_when_every_member_has_restarted_and_serves() {
    let story = in_stage(voters(3), RotationStage::Trusting).round();
    assert_eq!(story.ledger().trust_epoch, 0);
    let (story, steps) = story.run();
    assert_eq!((restarted(&steps), story.ledger().trust_epoch), (vec!["b", "c", "a"], 1));
    awaits(&story, Awaited::RotationStage);
}

#[test]
fn old_members_hold_a_rotation_up() {
    let (story, _) = in_stage(beside_old(3, 3).settled(), RotationStage::Trusting).run();
    assert_eq!(story.ledger().trust_epoch, 0);
}

#[test]
fn the_old_ca_stays_until_each_managed_api_server_has_restarted_with_the_new() {
    let all = ["a", "b", "c"];
    let story = static_voters(3).managing().api_server("a", &all).api_server("b", &all);
    let story = story.spare("d").node("d", |it| it.selected = false).api_server("d", &all);
    let (story, steps) = in_stage(story, RotationStage::Overlapping).run();
    let directed = steps.iter().filter(|it| matches!(it, Step::Direct { ca_file: Some(_), .. }));
    assert_eq!((directed.count(), story.ledger().trust_epoch), (2, 0));
    waits(&story, "APIServerUntrusting");
    assert_eq!(story.node_deleted("d").round().ledger().trust_epoch, 1);
}

#[test]
fn members_whose_ca_has_expired_all_restart_without_a_quorum_or_the_budget() {
    let story = voters(3).unreachable("a").unreachable("b").unreachable("c");
    waits(&in_stage(voters(3).down("a").down("b"), RotationStage::Trusting), "QuorumLost");
    let story = in_stage(story, RotationStage::Replacing).then(stop("a", Cause::Rollout));
    assert_eq!(story.order("a").action, Action::Stop);
    assert_eq!(restarted(&story.run().1), ["a", "b", "c"]);
}

#[test]
fn a_restore_waits_for_the_epoch() {
    let mut story = voters(3).restored();
    story.cluster.status = None;
    awaits(&story, Awaited::CertSigner);
}

#[test]
fn an_api_server_that_is_not_managed_holds_the_old_ca_too() {
    let story = static_voters(3).api_server("a", &["a", "b", "c"]);
    let (story, _) = in_stage(story, RotationStage::Overlapping).run();
    assert_eq!(story.ledger().trust_epoch, 0);
    waits(&story, "APIServerUntrusting");
}

#[test]
fn members_under_the_api_are_not_restarted_for_an_expired_ca() {
    let story = static_voters(3).api_server("a", &["a", "b", "c"]);
    let story = story.unreachable("a").unreachable("b").unreachable("c");
    waits(&in_stage(story, RotationStage::Replacing), "Unreachable");
}
