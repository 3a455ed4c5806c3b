use quorate_core::{Backup, ClusterId, RecoveryRequest, Store, recovered_name};

use super::story::hosts::static_voters;
use super::*;

pub(super) fn asked(story: Story, change: impl FnOnce(&mut RecoveryRequest)) -> Story {
    let mut request =
        RecoveryRequest { outage: story.ledger().outage.clone().unwrap(), ..Default::default() };
    change(&mut request);
    story.spec(|spec| spec.requests.recover = Some(request))
}

pub(super) fn with_store(story: Story) -> Story {
    let store = Store { url: "pvc://a".into(), ..Default::default() };
    story.spec(|spec| spec.backup = Some(Backup { store, ..Backup::default() }))
}

pub(super) fn wiped(story: Story, names: &[&str]) -> Story {
    names.iter().fold(story, |story, name| story.lost(name, LossKind::DataMissing)).round()
}

pub(super) fn stopped(story: Story, names: &[&str]) -> Story {
    names.iter().fold(story, |story, name| story.pod_gone(name))
}

/// Goes on until the source has passed its trial, or until nothing more happens.
pub(super) fn fenced(mut story: Story) -> Story {
    for _ in 0..6 {
        if story.ledger().rebuilding().is_none() {
            story = story.round();
            let held = story.ledger().trial.clone().map(|it| it.stopped).unwrap_or_default();
            story = held.iter().fold(story, |story, name| story.pod_gone(name));
        }
    }
    story
}

/// The founder has been made, and its init containers are at work.
pub(super) fn on_trial(story: Story, stops: &[&str]) -> (Story, String) {
    let story = stopped(story.round(), stops);
    let story = if story.in_phase(Phase::Founding).is_empty() { story.round() } else { story };
    let founder = story.in_phase(Phase::Founding).remove(0);
    (story.runtime(&founder, |it| it.pod = PodState::Starting), founder)
}

fn message(story: &Story) -> String {
    story.ledger().recovery.clone().unwrap().message.unwrap()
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
    let story = fenced(asked(wiped(story, &["a", "b", "c"]), |_| ()));
    assert!(["a", "d", "e"].iter().all(|it| story.order(it).action == Action::Stop));
    waits(&story, "Rebuilding");
    let story = stopped(story, &["a", "b", "c", "d"]).round();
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
    let story = fenced(asked(story.down("a").down("b").round(), |_| ())).round();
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
    let story = fenced(asked(silent, |it| it.member = Some("b".into())));
    assert_eq!(origin(&stopped(story, &["a", "b"]).round()).as_deref(), Some("b"));

    let empty = asked(wiped(voters(3), &["a", "b", "c"]), |_| ());
    waits(&empty, "RecoveryBlocked");
    let empty = with_store(empty);
    waits(&empty, "RecoveryBlocked");
    let story = fenced(asked(empty, |it| it.file = Some("x.db".into())));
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
    let story = fenced(story.pod_gone("b")).round();
    assert_eq!(origin(&story).as_deref(), Some("c"));
    assert_eq!((story.order("c").action, story.order("c").publish), (Action::Run, Some(false)));
    assert!(story.settled().ledger().member("c").is_none());
}

#[test]
fn the_policy_waits_where_a_removal_may_have_left_the_survivor_its_own_quorum() {
    let story = voters(2).spec(|spec| spec.healing.recover_when_lost = true);
    let story = drained(story.scaled(1).then(unpublish("b", Cause::ScaleIn))).round_without_call();
    assert_eq!(story.record("b").phase, Phase::Removing);
    let story = story.lost("b", LossKind::DataMissing).down("a").round().after(3600);
    waits(&story, "QuorumLost");
    assert_eq!(story.ledger().trial, None);
}

#[test]
fn a_rotation_does_not_go_on_while_every_member_is_fenced() {
    let (story, _) = asked(static_voters(3).dead("a").dead("b").round(), |_| ()).run();
    waits(&story, "Rebuilding");
    assert_eq!(story.tls(|tls| tls.epoch = 1).round().ledger().trust_epoch, 0);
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
    let story = fenced(asked(story, |_| ()));
    assert_eq!(story.order("c").action, Action::Run);
    let story = stopped(story, &["a", "b"]).round();
    let founder = story.in_phase(Phase::Founding);
    let story = story.lost("c", LossKind::MemoryLost).pod_gone("c").flag("--new").round().round();
    assert_eq!((founder.len(), story.in_phase(Phase::Founding)), (1, founder));
}

#[test]
fn a_silent_member_that_a_person_has_deleted_still_survives_and_no_volume_is_deleted() {
    let story = fenced(asked(wiped(voters(3).down("c").deleted("c"), &["a", "b"]), |_| ()));
    assert!(
        ["a", "b", "c"].iter().all(|it| story.record(it).cause.is_some_and(Cause::sets_data_aside))
    );
    assert_eq!(origin(&stopped(story, &["a", "b", "c"]).round()).as_deref(), Some("c"));
}

#[test]
fn a_snapshot_that_fails_its_trial_stops_nobody_and_the_old_quorum_can_return() {
    let story = with_store(voters(3).down("a").down("b").round());
    let (story, founder) = on_trial(asked(story, |it| it.file = Some("x.db".into())), &[]);
    waits(&story, "Rebuilding");
    let story = story.problem(&founder, ProblemReason::RestoreFailed).round().after(3600).round();
    waits(&story, "RecoveryBlocked");
    assert_eq!(story.order(&founder).first_start.as_ref().unwrap().permit, None);
    assert!(["a", "b", "c"].iter().all(|it| story.order(it).action == Action::Run));

    let story = story.up("a").up("b").round();
    assert_eq!(story.order(&founder).action, Action::DeleteData);
    let story = story.settled();
    assert_eq!((story.ledger().cluster_id, &story.ledger().recovery), (Some(ClusterId(1)), &None));
}

#[test]
fn a_survivor_runs_again_when_its_trial_fails_or_is_called_off() {
    let begun = || on_trial(asked(voters(3).down("a").down("b").round(), |_| ()), &["c"]);
    let actions = |story: &Story| ["a", "b", "c"].map(|it| story.order(it).action);
    let (story, founder) = begun();
    assert_eq!(actions(&story), [Action::Run, Action::Run, Action::Stop]);
    let story = story.problem(&founder, ProblemReason::RestoreFailed).round();
    assert_eq!((actions(&story), story.ledger().voters()), ([Action::Run; 3], 3));
    waits(&story, "RecoveryBlocked");
    // It answers nothing after its restart, and is still known to be the newest.
    assert_eq!(origin(&fenced(story.after(10))).as_deref(), Some("c"));

    let (story, founder) = begun();
    let story = story.spec(|spec| spec.requests.recover = None).round();
    assert_eq!(actions(&story), [Action::Run; 3]);
    assert_eq!(story.order(&founder).action, Action::DeleteData);
    waits(&story, "QuorumLost");
}

#[test]
fn old_pods_make_way_for_a_founder_that_fits_nowhere_else() {
    let (story, founder) = on_trial(asked(wiped(voters(3), &["a", "b"]), |_| ()), &["c"]);
    let story = story.problem(&founder, ProblemReason::Unschedulable).round();
    assert!(["a", "b", "c"].iter().all(|it| story.order(it).action == Action::Stop));
    assert_eq!(story.ledger().recovery, None);
}

#[test]
fn a_trial_that_gets_nowhere_is_begun_again_and_the_old_members_run_meanwhile() {
    let begun = || on_trial(asked(voters(3).down("a").down("b").round(), |_| ()), &["c"]);
    let (story, founder) = begun();
    let on_dead_node = story.runtime(&founder, |it| it.pod = PodState::Terminating);
    let (story, founder) = begun();
    for story in [on_dead_node, story.problem(&founder, ProblemReason::Unschedulable).round()] {
        let story = story.after(600).then(Step::AbandonFounding { failed: true }).round();
        assert!(["a", "b", "c"].iter().all(|it| story.order(it).action == Action::Run));
    }
}

#[test]
fn a_founder_that_has_passed_its_trial_outlasts_a_long_wait_for_the_fence() {
    let story = voters(3).runtime("a", |it| it.node = Some("n1".into()));
    let story = fenced(asked(story.down("a").down("b").round(), |_| ())).round().noted();
    let founder = story.in_phase(Phase::Founding);
    let story = asked(story.after(3600), |it| it.nodes_off = vec!["n1".into()]);
    let story = story.noted().round().noted().round();
    assert_eq!((founder.len(), story.in_phase(Phase::Founding)), (1, founder));
}

#[test]
fn damaged_data_comes_after_sound_data_and_before_a_snapshot() {
    let story = voters(3).lost("a", LossKind::DataCorrupt).down("c");
    let story = fenced(asked(wiped(story, &["b"]), |_| ()));
    assert_eq!(origin(&story).as_deref(), Some("c"));

    let lone = || with_store(voters(1)).lost("a", LossKind::DataCorrupt).round();
    // The verdict goes with the Pod.
    let (story, _) = on_trial(asked(lone(), |_| ()), &["a"]);
    let founder = story.in_phase(Phase::Founding).remove(0);
    let story = story.runtime("a", |it| it.loss = None);
    let story = fenced(story.runtime(&founder, |it| it.pod = PodState::Running));
    assert!(message(&story).contains("the data of a. It was damaged"), "{}", message(&story));
    assert_eq!(story.settled().ledger().cluster_id, Some(ClusterId(2)));

    let (story, founder) = on_trial(asked(lone(), |_| ()), &["a"]);
    let story = story.lost(&founder, LossKind::SourceUnusable).round().after(3600).round();
    waits(&story, "RecoveryBlocked");
    assert_eq!((story.order("a").action, &story.ledger().recovery), (Action::Run, &None));
    let story = fenced(asked(story, |it| it.file = Some("x.db".into())));
    assert!(message(&story).contains("the data of a is unusable"), "{}", message(&story));
}

#[test]
fn the_policy_moves_on_from_data_that_proves_unusable() {
    let story = voters(3).spec(|spec| spec.healing.recover_when_lost = true);
    let story = ["a", "b", "c"].iter().fold(story, |it, name| it.lost(name, LossKind::DataCorrupt));
    let (story, founder) = on_trial(story, &["a"]);
    let story = fenced(story.lost(&founder, LossKind::SourceUnusable));
    assert_eq!(origin(&story).as_deref(), Some("b"));
}

#[test]
fn data_with_no_identity_is_used_only_by_name() {
    let story = asked(voters(1).lost("a", LossKind::DataForeign).round(), |_| ());
    waits(&story, "RecoveryBlocked");
    let story = fenced(asked(story, |it| it.member = Some("a".into())));
    assert_eq!(origin(&story).as_deref(), Some("a"));
}

#[test]
fn copies_from_another_namespace_become_a_cluster_and_none_is_deleted() {
    let story =
        ["a", "b", "c"].iter().fold(voters(3), |it, name| it.lost(name, LossKind::DataCopied));
    let story = asked(story.restored().round().round(), |_| ());
    waits(&story, "RecoveryBlocked");
    let story = fenced(asked(story, |it| it.member = Some("b".into())));
    assert!(
        message(&story).contains("the data of b. Writes after the copy"),
        "{}",
        message(&story)
    );
    assert!(["a", "b", "c"].iter().all(|it| story.record(it).cause == Some(Cause::Fenced)));
}

#[test]
fn an_image_that_cannot_restore_is_reported_at_rest_and_fences_nobody() {
    let lacking = || {
        let problem = quorate_core::Problem::new(ProblemReason::CannotRecover, "no etcdutl");
        static_voters(3).runtime("a", |it| it.problem = Some(problem))
    };
    waits(&lacking(), "CannotRecover");
    waits(&lacking().dead("a").round(), "MemberSilent");

    let story = asked(lacking().dead("b").dead("c").round(), |_| ());
    waits(&story, "RecoveryBlocked");
    let mended = story.spec(|spec| spec.image = Some("mirror.test/etcd:v3".into()));
    assert!(matches!(mended.plan().decision, Decision::Step(Step::Fence { .. })));
}
