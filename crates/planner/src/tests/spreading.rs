//! Keeping the voters apart.

use quorate_core::{Destination, Spot, Tolerance};

use super::story::hosts::static_voters;
use super::*;

/// A node's name begins with its zone.
fn spot(node: &str) -> Spot {
    Spot { node: node.into(), zone: Some(node[..1].into()) }
}

fn on(story: Story, name: &str, node: &str) -> Story {
    story.runtime(name, |it| (it.node, it.zone) = (Some(node.into()), spot(node).zone))
}

fn placed(nodes: &[&str]) -> Story {
    let members = ["a", "b", "c", "d", "e"].into_iter().zip(nodes);
    members.fold(voters(nodes.len()), |story, (name, node)| on(story, name, node)).round()
}

/// "b" and "c" share a node, and the zone z is free.
fn crowded() -> Story {
    placed(&["x1", "y1", "y1"]).runtime("c", |it| it.better_spots = vec![spot("z1")]).round()
}

fn move_to_z(member: &str) -> Step {
    let to = Destination { zone: Some("z".into()), avoid_nodes: vec!["x1".into(), "y1".into()] };
    Step::Move { member: member.into(), to }
}

/// With the name of the new member.
fn moving() -> (Story, String) {
    let story = crowded().after(GRACE).then(move_to_z("c")).round();
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    (story, joiner)
}

#[test]
fn what_can_fail_is_counted_by_node_and_by_zone() {
    for (nodes, expected) in [
        (&["x1", "y1", "z1"][..], (1, 1)),
        (&["x1", "y1", "y1"], (0, 0)),
        (&["x1", "x2", "y1"], (1, 0)),
        (&["x1", "x2", "y1", "y2", "z1"], (2, 1)),
    ] {
        let (story, (nodes, zones)) = (placed(nodes), expected);
        assert_eq!(story.ledger().tolerance, Some(Tolerance { nodes, zones: Some(zones) }));
        assert_eq!(story.message(READY).contains("0 nodes can fail"), nodes == 0);
    }
}

#[test]
fn a_crowded_voter_goes_only_after_its_replacement_votes_in_the_better_place() {
    assert_eq!(crowded().after(GRACE - 1).plan().decision, Decision::Settled);
    let (story, joiner) = moving();
    let destination = story.order(&joiner).first_start.clone().unwrap().destination;
    assert_eq!(destination.unwrap().zone.as_deref(), Some("z"));
    let (story, steps) = on(story, &joiner, "z1").run();
    let at = |step: Step| steps.iter().position(|taken| *taken == step).unwrap();
    assert!(at(Step::Promote(joiner)) < at(unpublish("c", Cause::Crowded)));
    assert_eq!(story.ledger().tolerance, Some(Tolerance { nodes: 1, zones: Some(1) }));
    assert_eq!(story.after(3600).run().1, []);
}

#[test]
fn no_move_is_made_that_is_no_gain_or_is_turned_off() {
    let offered =
        |nodes, to| placed(nodes).runtime("c", |it| it.better_spots = vec![spot(to)]).round();
    for story in [
        offered(&["x1", "y1", "z1"], "z2"),
        offered(&["x1", "y1", "y2"], "x2"),
        // The zones would be more even, but two voters would share a node.
        offered(&["x1", "x2", "x3", "y1"], "y1"),
        crowded().spec(|spec| spec.placement.rebalance = false),
    ] {
        assert_eq!(story.after(3600).plan().decision, Decision::Settled);
    }
}

#[test]
fn a_move_that_finds_no_room_backs_off_and_holds_up_no_repair() {
    let (story, joiner) = moving();
    let story = story
        .crashing(&joiner, ProblemReason::Unschedulable)
        .runtime(&joiner, |it| it.pod = PodState::Unscheduled);
    let story = story.round().round();
    assert_eq!(story.says(DEGRADED), Some(false));
    let story = story.after(30).then(Step::AbandonJoin { member: joiner, failed: true });
    assert_eq!(story.ledger().backoff, None);
    let story = story.settled().after(GRACE);
    assert!(story.message(READY).contains("has failed"));
    check(&story.after(GRACE), move_to_z("c"));
}

#[test]
fn a_repair_is_never_tied_to_the_destination_of_a_move() {
    let (story, joiner) = moving();
    let story = story.down("b").then(Step::CallOffMove);
    check(&story, Step::AbandonJoin { member: joiner, failed: false });
}

#[test]
fn a_static_pod_moves_to_a_free_node_of_another_zone() {
    let zones = [("a", "x"), ("b", "x"), ("c", "y"), ("d", "x"), ("e", "z")];
    let story = static_voters(3).spare("d").spare("e");
    let story = zones
        .into_iter()
        .fold(story, |story, (node, zone)| story.node(node, |it| it.zone = Some(zone.into())));
    let story = story.round().after(GRACE).settled();
    assert!(story.listed_hosts().ends_with(&["c", "e"]) && story.listed_hosts().len() == 3);
}

#[test]
fn the_leader_returns_to_its_zone_unless_the_voter_there_is_unfit() {
    let story = |zone: &str| {
        placed(&["x1", "y1", "z1"]).spec(|spec| spec.placement.leader_zone = Some(zone.into()))
    };
    assert_eq!(story("z").then(move_leader("a", "c")).plan().decision, Decision::Settled);
    assert_eq!(story("z").runtime("c", |it| it.cordoned = true).plan().decision, Decision::Settled);
    assert_eq!(story("z").down("c").round().up("c").round().plan().decision, Decision::Settled);
    assert!(story("w").message(READY).contains("No voter is in placement.leaderZone"));
}
