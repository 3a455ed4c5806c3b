use super::story::hosts::static_voters;
use super::*;

fn cordoned(story: Story, names: &[&str]) -> Story {
    names.iter().fold(story, |story, name| story.runtime(name, |it| it.cordoned = true))
}

#[test]
fn leadership_leaves_a_cordoned_node_for_one_that_is_not() {
    let story = cordoned(voters(3), &["a", "b"]).then(move_leader("a", "c"));
    assert_eq!(cordoned(story, &["c"]).plan().decision, Decision::Settled);

    let story = static_voters(3);
    let leader = story.ledger().members.iter().find(|it| it.leader).unwrap().node.clone().unwrap();
    let (_, steps) = story.node(&leader, |node| node.cordoned = true).run();
    assert!(matches!(steps[..], [Step::MoveLeader { .. }]), "{steps:?}");
}

#[test]
fn a_member_in_memory_is_replaced_by_adding_first_and_the_budget_holds_it_until_then() {
    let story = in_memory(3);
    assert_eq!(story.cluster.min_available(), Some(3));
    let (story, steps) = cordoned(story, &["b"]).run();
    let at = |wanted: fn(&Step) -> bool| steps.iter().position(wanted).unwrap();
    assert!(
        at(|it| matches!(it, Step::Promote(_))) < at(|it| *it == stop("b", Cause::NodeCordoned))
    );
    assert!(story.ledger().member("b").is_none());
}

#[test]
fn a_replacement_that_lands_on_a_cordoned_node_is_given_up() {
    let story = cordoned(in_memory(3), &["b"]).round();
    let member = story.in_phase(Phase::Preparing).remove(0);
    check(&cordoned(story, &[&member]), Step::AbandonJoin { member, failed: true });
}

fn asked_to_move(story: Story, id: &str, to: Option<&str>) -> Story {
    let (id, from, to) = (id.to_owned(), "a".to_owned(), to.map(str::to_owned));
    story
        .spec(|spec| spec.requests.move_leader = Some(quorate_core::LeaderRequest { id, from, to }))
}

#[test]
fn a_request_moves_leadership_once() {
    let story = asked_to_move(voters(3), "1", Some("c")).then(move_leader("a", "c")).round();
    assert_eq!(story.ledger().leader_request.as_deref(), Some("1"));
    let story = cordoned(story, &["b", "c"]).then(move_leader("c", "a"));
    assert_eq!(story.plan().decision, Decision::Settled);
}

#[test]
fn a_request_to_move_waits_for_health_and_is_void_if_it_names_no_voter() {
    waits(&asked_to_move(voters(3), "1", Some("c")).down("b"), "MemberSilent");
    for story in [asked_to_move(voters(3), "1", Some("x")), asked_to_move(voters(1), "1", None)] {
        assert_eq!(story.plan().decision, Decision::Settled);
        assert_eq!(story.round().ledger().leader_request.as_deref(), Some("1"));
    }
}
