use quorate_core::{Backup, ClusterId, RecoveryRequest, Store, recovered_name};

use super::story::hosts::static_voters;
use super::*;

fn asked(story: Story, change: impl FnOnce(&mut RecoveryRequest)) -> Story {
    let mut request =
        RecoveryRequest { outage: story.ledger().outage.clone().unwrap(), ..Default::default() };
    change(&mut request);
    story.spec(|spec| spec.requests.recover = Some(request))
}

fn with_store(story: Story) -> Story {
    let store = Store { url: "pvc://a".into(), secret_name: None, endpoint: None, region: None };
    story.spec(|spec| {
        spec.backup = Some(Backup { store, schedule: None, retention: Default::default() })
    })
}

fn wiped(story: Story, names: &[&str]) -> Story {
    names.iter().fold(story, |story, name| story.lost(name, LossKind::DataMissing)).round()
}

fn stopped(story: Story, names: &[&str]) -> Story {
    names.iter().fold(story, |story, name| story.pod_gone(name))
}

#[track_caller]
fn origin(story: &Story) -> Option<String> {
    let founder = &story.order(&story.in_phase(Phase::Founding)[0]).config;
    assert_ne!(founder.seed.is_some(), founder.survivor.is_some());
    Some(founder.survivor.clone()?.member)
}

#[test]
fn a_request_is_for_one_outage_and_is_void_once_the_quorum_is_back() {
    let story = voters(3).down("a").down("b").round();
    waits(&story, "QuorumLost");
    let story = asked(story, |_| ()).up("a").round();
    assert_eq!((story.ledger().outage.as_ref(), story.ledger().recovery.as_ref()), (None, None));
    waits(&story.after(1).down("a").round(), "QuorumLost");
}

#[test]
fn the_newest_survivor_is_copied_once_it_has_stopped_and_the_cluster_grows_back() {
    let story = voters(5).answer("e", |it| it.revision = 9);
    let story = asked(wiped(story, &["a", "b", "c"]), |_| ()).round();
    assert!(["a", "d", "e"].iter().all(|it| story.order(it).action == Action::Stop));
    let story = stopped(story, &["a", "b", "c", "d"]);
    waits(&story, "Rebuilding");
    let story = story.pod_gone("e").round();
    assert_eq!((origin(&story).as_deref(), story.says(AVAILABLE)), (Some("e"), Some(false)));
    assert_eq!(story.record("e").cause, Some(Cause::Fenced));

    let story = story.settled();
    let recovery = story.ledger().recovery.clone().unwrap();
    assert!(recovery.done && recovery.message.unwrap().contains("after revision 9"));
    assert_eq!((story.ledger().voters(), story.ledger().cluster_id), (5, Some(ClusterId(2))));
}

#[test]
fn nothing_is_founded_while_members_that_cannot_be_stopped_could_form_a_quorum() {
    let story = voters(3).runtime("a", |it| it.node = Some("n1".into()));
    let story = asked(story.down("a").down("b").round(), |_| ()).round().pod_gone("c").round();
    waits(&story, "Rebuilding");
    let story = story.after(60);
    waits(&story, "RecoveryBlocked");
    let story = asked(story, |it| it.nodes_off = vec!["n1".into()]).round();
    assert_eq!(origin(&story).as_deref(), Some("c"));
    assert!(
        story.ledger().recovery.clone().unwrap().message.unwrap().contains("a, b may have them")
    );
}

#[test]
fn nobody_is_stopped_until_there_is_something_to_rebuild_from() {
    let silent = asked(voters(3).down("a").down("b").down("c").round(), |_| ());
    waits(&silent, "RecoveryBlocked");
    let silent = asked(silent, |it| it.member = Some("z".into()));
    waits(&silent, "RecoveryBlocked");
    let story = asked(silent, |it| it.member = Some("b".into())).round();
    assert_eq!(origin(&stopped(story, &["a", "b"]).round()).as_deref(), Some("b"));

    let empty = asked(wiped(voters(3), &["a", "b", "c"]), |_| ());
    waits(&empty, "RecoveryBlocked");
    let empty = with_store(empty);
    waits(&empty, "RecoveryBlocked");
    let story = asked(empty, |it| it.file = Some("x.db".into())).round();
    assert_eq!(origin(&stopped(story, &["a", "b"]).round()), None);
}

#[test]
fn the_policy_acts_only_on_proof_and_reads_memory_while_it_runs() {
    let story = in_memory(3).spec(|spec| spec.healing.recover_when_lost = true);
    let story = story.lost("a", LossKind::MemoryLost).pod_gone("a").down("b").round();
    waits(&story, "QuorumLost");
    let story =
        story.lost("b", LossKind::MemoryLost).runtime("b", |it| it.pod = PodState::Terminating);
    waits(&story, "QuorumLost");
    let story = story.pod_gone("b").round().round();
    assert_eq!(origin(&story).as_deref(), Some("c"));
    assert_eq!((story.order("c").action, story.order("c").publish), (Action::Run, Some(false)));
    assert!(story.settled().ledger().member("c").is_none());
}

#[test]
fn a_static_founder_takes_its_survivors_node_once_the_data_is_set_aside() {
    let story = static_voters(3).dead("a").dead("b").round();
    let (story, _) = asked(story, |_| ()).run();
    waits(&story, "Rebuilding");
    let old = story.named("c");
    let (story, _) = asked(story, |it| it.nodes_off = vec!["a".into(), "b".into()]).run();
    assert_eq!(story.listed_hosts(), ["c"]);
    assert!(story.named("c") != old && story.says(AVAILABLE) == Some(true));
}

#[test]
fn a_recovery_by_hand_is_taken_in_only_by_its_name_under_the_api_and_never_twice() {
    let by_hand = |story: Story, host, second| {
        let name = recovered_name(story.ledger().incarnation.as_ref().unwrap(), second);
        let mut story = story.rebuilt_at(host);
        story.cluster.metadata.resource_version = Some("7000000".into());
        story.answer(host, |it| (it.lone_name, it.revision) = (Some(name), 7_000_005))
    };
    let lost = || static_voters(3).spare("d").after(1000).down("a").down("b").down("c").round();
    waits(&lost().rebuilt_at("a"), "SplitBrain");
    for host in ["a", "d"] {
        let elsewhere = by_hand(lost(), host, 900).answer(host, |it| it.revision = 9_000_000);
        waits(&elsewhere, "QuorumLost");
        let story = by_hand(lost(), host, 900).round();
        assert_eq!((story.ledger().voters(), story.ledger().cluster_id), (1, Some(ClusterId(2))));
        let story = story.down(host).round();
        waits(&by_hand(story, "b", 800), "QuorumLost");
    }
}

#[test]
fn the_only_copy_in_memory_outlasts_a_missed_probe_and_a_change_of_the_spec() {
    let story = wiped(in_memory(3).unreachable("c"), &["a", "b"]);
    let story = asked(story, |_| ()).round();
    assert_eq!(story.order("c").action, Action::Run);
    let story = stopped(story, &["a", "b"]).round();
    let founder = story.in_phase(Phase::Founding);
    let story = story.lost("c", LossKind::MemoryLost).pod_gone("c").flag("--new").round().round();
    assert_eq!((founder.len(), story.in_phase(Phase::Founding)), (1, founder));
}

#[test]
fn a_silent_member_that_a_person_has_deleted_still_survives_and_no_volume_is_deleted() {
    let story = asked(wiped(voters(3).down("c").deleted("c"), &["a", "b"]), |_| ()).round();
    assert!(
        ["a", "b", "c"].iter().all(|it| story.record(it).cause.is_some_and(Cause::sets_data_aside))
    );
    assert_eq!(origin(&stopped(story, &["a", "b", "c"]).round()).as_deref(), Some("c"));
}
