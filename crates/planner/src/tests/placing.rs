use super::{story::hosts::*, *};

fn position(steps: &[Step], is: impl Fn(&Step) -> bool) -> usize {
    steps.iter().position(is).unwrap()
}

#[test]
fn static_pods_are_refused_outside_the_system_namespace() {
    let mut story = on_nodes(3);
    story.cluster.metadata.namespace = Some("ns".into());
    let story = story.round();
    waits(&story, "StaticPodsRefused");
    assert_eq!((&story.ledger().incarnation, story.plan().writes), (&None, vec![]));
}

#[test]
fn nodes_that_share_an_address_get_no_member() {
    let twins = on_nodes(3).spare("d").node("d", |node| node.address = Some("c".into()));
    waits(&twins, "NoNode");
    assert_eq!(twins.spare("e").settled().listed_hosts(), ["a", "b", "e"]);
}

#[test]
fn a_restart_waits_for_the_guard_and_ends_when_the_new_revision_runs() {
    let story = static_voters(3).flag("--new").round().round().after(2).round();
    let name = story.in_phase(Phase::Stopping).remove(0);
    let order = story.order(&name).clone();
    assert_eq!((order.action, order.config.etcd.extra_args.len()), (Action::Evict, 0));
    let story = story.yielded(&name, order.serial - 1);
    waits(&story, "Restarting");
    let story = story.yielded(&name, order.serial).then(Step::Restart(name.clone())).round();
    assert_eq!(story.record(&name).phase, Phase::Restarting);
    let revision = story.order(&name).config.revision();
    let story = story.runtime(&name, |it| it.revision = Some(revision)).round();
    assert_eq!(story.record(&name).phase, Phase::Active);
}

#[test]
fn a_member_on_a_deselected_node_stays_until_another_has_been_added() {
    let (story, steps) = static_voters(3).node("b", |node| node.selected = false).run();
    assert_eq!(steps, []);
    let story = story.after(3600);
    waits(&story, "NoNode");
    let leaves = unpublish(&story.named("b"), Cause::NodeRetired);
    let (story, steps) = story.spare("d").run();
    let promoted = position(&steps, |step| matches!(step, Step::Promote(_)));
    assert!(promoted < position(&steps, |step| *step == leaves), "{steps:?}");
    assert_eq!(story.settled().listed_hosts(), ["a", "c", "d"]);
}

#[test]
fn a_dead_node_is_given_up_only_for_a_spare_and_its_record_does_not_block_ready() {
    let (story, steps) = static_voters(3).dead("b").round().after(GRACE).run();
    assert_eq!(steps, []);
    waits(&story, "NoNode");
    let story = story.spare("d").settled();
    assert_eq!(story.listed_hosts(), ["a", "c", "d"]);
    assert_eq!((story.record("b").phase, story.says(DEGRADED)), (Phase::Releasing, Some(false)));
    assert_eq!(story.node_deleted("b").settled().ledger().members.len(), 3);
}

#[test]
fn a_wiped_node_gets_a_new_member_only_once_the_old_one_is_released() {
    let story = static_voters(3).lost("b", LossKind::DataMissing);
    let old = story.named("b");
    let story = story.then(remove(&old, Cause::DataLost)).then(set_aside(&old)).round().round();
    assert_eq!(story.order(&old).action, Action::SetAside);
    waits(&story, "Removing");
    let story = story.settled();
    assert_ne!(story.named("b"), old);
    assert_eq!(story.listed_hosts(), ["a", "b", "c"]);
}

#[test]
fn a_silent_member_on_a_deselected_node_gets_no_grace_and_status_says_why() {
    let story = static_voters(3).spare("d").dead("b").node("b", |it| it.selected = false).round();
    check(&story, remove(&story.named("b"), Cause::NodeRetired));
}

#[test]
fn a_member_whose_node_is_deleted_is_replaced_without_a_word_from_its_agent() {
    let story = static_voters(3).spare("d").node_deleted("b").runtime("b", |it| it.ready = false);
    assert_eq!(story.settled().listed_hosts(), ["a", "c", "d"]);
}

#[test]
fn a_joiner_that_was_never_listed_frees_its_node_though_a_voter_is_down() {
    let story = story::hosts::static_voters(3).spare("d").dead("c").scaled(4).round();
    let (story, _) = story.scaled(3).round().round().after(GRACE).run();
    assert_eq!(story.listed_hosts(), ["a", "b", "d"]);
}

#[test]
fn a_wiped_node_is_freed_though_another_voter_is_down() {
    let story = story::hosts::static_voters(5).dead("d").lost("e", LossKind::DataMissing);
    let old = story.named("e");
    assert_ne!(story.run().0.named("e"), old);
}

#[test]
fn a_node_with_no_agent_is_named_and_is_the_last_to_get_a_member() {
    waits(&static_voters(3).agentless("b"), "NoAgent");
    waits(&on_nodes(3).agentless("b").round().round(), "NoAgent");
    waits(&static_voters(3).flag("--new").without_static_pod_rights(), "NoAgent");
    for (lacking, chosen) in [("a", ["b", "c", "d"]), ("d", ["a", "b", "c"])] {
        assert_eq!(on_nodes(3).spare("d").agentless(lacking).settled().listed_hosts(), chosen);
    }
}

#[test]
fn static_pods_that_outlived_their_cluster_are_resumed_or_waited_for_and_never_replaced() {
    let again = || on_nodes(1).spare("b").tls(|_| ()).left_on("b", "life");
    check(&again(), Step::Inherit("life".into()));
    let story = again().labelled().then(Step::Recover(vec!["old-b".into()]));
    assert_eq!(story.named("b"), "old-b");
    assert_eq!(story.order("old-b").first_start, None);

    waits(&again().left_on("a", "another"), "NodeInUse");
    waits(&again().node("b", |node| node.selected = false), "NodeInUse");
}

#[test]
fn a_static_pod_is_not_restarted_into_an_outage_that_has_silenced_it_too() {
    let story = drained(static_voters(3).flag("--new").round());
    let name = story.in_phase(Phase::Draining).remove(0);
    let story = story.then(stop(&name, Cause::Rollout));
    check(&story.down("a").down("b").down("c"), keep(&name));
}

#[test]
fn a_node_with_suspect_data_is_freed_though_another_voter_is_down() {
    let story = static_voters(5).dead("e").lost("b", LossKind::DataForeign);
    let old = story.named("b");
    check(&story.then(remove(&old, Cause::DataSuspect)), set_aside(&old));
}

#[test]
fn a_founder_whose_agent_is_slow_is_still_the_member_that_its_fellows_list() {
    let story = on_nodes(3).round().uncertified("c");
    let story = story.runtime("c", |it| (it.pod, it.pod_uid) = (PodState::Absent, None)).round();
    assert!(story.record("c").is_blank() && !story.record("a").is_blank());
    let story = ["a", "b", "c"].into_iter().fold(story, |it, host| it.listed_at(host, Role::Voter));
    let story = story.up("a").up("b").round();
    assert_eq!((story.record("c").phase, story.ledger().strangers.len()), (Phase::Active, 0));
    let story =
        story.runtime("c", |it| (it.pod, it.pod_uid) = (PodState::Running, Some("late".into())));
    check(&story, Step::Permit(vec![(story.named("c"), "late".into())]));
}
