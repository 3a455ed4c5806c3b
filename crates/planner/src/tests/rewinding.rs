use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use quorate_core::{Proof, Restorable, RewindRequest, RewindStage, RewindStatus, Seed};

use super::recovering::{asked, fenced, on_trial, stopped, wiped, with_store};
use super::story::hosts::static_voters;
use super::*;

const LOG: &str = "c_life_w.log";

fn logged(story: Story, to_revision: i64) -> Story {
    let (from, log) = (MicroTime(Timestamp::UNIX_EPOCH), format!("pvc://a/{LOG}"));
    let restorable =
        Restorable { to: from.clone(), from, from_revision: 1, to_revision, live: false, log };
    with_store(story).backup(|it| it.restorable = Some(restorable))
}

fn rewinding(story: Story, stage: RewindStage, prefix: Option<&str>) -> Story {
    let (story, prefix) = (with_store(story), prefix.map(str::to_owned));
    let (ticket, store) =
        (story.cluster.ticket_start(), story.cluster.spec.backup.clone().unwrap().store);
    let seed = Some(Seed { store, file: Some(LOG.into()), ..Seed::default() });
    let request = RewindRequest { ticket, prefix, ..RewindRequest::default() };
    let status = RewindStatus {
        request: request.clone(),
        cluster_id: story.ledger().cluster_id,
        stage,
        message: String::new(),
        seed,
        outcome: None,
        undo: None,
    };
    story.spec(|spec| spec.requests.rewind = Some(request)).backup(|it| it.rewind = Some(status))
}

fn seed_of_founder(story: &Story) -> Option<String> {
    story.order(&story.in_phase(Phase::Founding)[0]).config.seed.clone()?.file
}

#[test]
fn a_rewind_fences_only_once_the_present_is_saved_and_then_founds_from_its_moment() {
    for (stage, prefix) in [
        (RewindStage::Checking, None),
        (RewindStage::Saving, None),
        (RewindStage::Rewinding, Some("/a")),
    ] {
        assert_eq!(rewinding(voters(3), stage, prefix).plan().decision, Decision::Settled);
    }
    let (story, founder) = on_trial(rewinding(voters(3), RewindStage::Rewinding, None), &[]);
    let story = story.round().round();
    assert!(serves(&story) && story.says(AVAILABLE) == Some(true));
    assert_eq!(seed_of_founder(&story).as_deref(), Some(LOG));
    let story = story.runtime(&founder, |it| it.pod = PodState::Running).round();
    assert!(["a", "b", "c"].iter().all(|it| story.record(it).cause == Some(Cause::Fenced)));
    let story = stopped(story, &["a", "b", "c"]);
    assert!(
        matches!(story.plan().decision, Decision::Step(Step::Permit(_))),
        "{:?}",
        story.plan().decision
    );
}

fn serves(story: &Story) -> bool {
    ["a", "b", "c"]
        .iter()
        .all(|it| story.order(it).action == Action::Run && story.record(it).phase == Phase::Active)
}

/// A rewind whose founder, which is also returned, finds no node.
fn unschedulable(message: &str) -> (Story, String) {
    let (story, founder) = on_trial(rewinding(voters(3), RewindStage::Rewinding, None), &[]);
    let problem = quorate_core::Problem::new(ProblemReason::Unschedulable, message);
    (story.runtime(&founder, |it| it.problem = Some(problem)).round(), founder)
}

/// The old Pods have stopped to make room for the founder.
fn crowded() -> (Story, String) {
    let (story, founder) = unschedulable("didn't match pod anti-affinity rules");
    let story = stopped(story, &["a", "b", "c"]).round();
    assert_eq!(story.order("a").action, Action::Stop);
    (story, founder)
}

#[test]
fn a_rewind_stops_the_old_pods_only_for_their_room_and_they_run_again_if_it_fails() {
    assert!(serves(&unschedulable("didn't find available persistent volumes to bind").0));
    let failed = crowded().0.noted().after(700).round().round();
    assert!(
        serves(&failed)
            && failed.ledger().rewind_failure.as_ref().unwrap().contains("anti-affinity")
    );
    assert!(serves(&crowded().0.spec(|spec| spec.requests.rewind = None).round()));
}

#[test]
fn a_rewind_waits_for_a_store_that_is_away_only_while_the_old_pods_serve() {
    let (story, founder) = on_trial(rewinding(voters(3), RewindStage::Rewinding, None), &[]);
    let story = story.problem(&founder, ProblemReason::Interrupted).round().round();
    assert!(serves(&story) && story.ledger().rewind_failure.is_none());

    let (story, founder) = crowded();
    let story = story.problem(&founder, ProblemReason::Interrupted).round().round();
    assert!(serves(&story) && story.ledger().rewind_failure.is_some());
}

#[test]
fn the_trial_of_a_rewind_gives_way_to_a_repair() {
    let (story, _) = on_trial(rewinding(voters(3), RewindStage::Rewinding, None), &[]);
    let story = story.lost("b", LossKind::DataMissing).round();
    assert!(
        story.ledger().trial.is_none()
            && story.in_phase(Phase::Founding).is_empty()
            && story.record("b").is_leaving()
    );
}

#[test]
fn a_rewind_is_not_made_twice_for_a_copy_or_under_the_kubernetes_api() {
    let mut done = rewinding(voters(3), RewindStage::Rewinding, None);
    done.cluster.status.as_mut().unwrap().ledger.rewound = Some(done.cluster.ticket_start());
    let mut copy = rewinding(voters(3), RewindStage::Rewinding, None);
    copy.cluster.metadata.uid = Some("another".into());
    let rebuilt = rewinding(voters(3), RewindStage::Rewinding, None)
        .backup(|it| it.rewind.as_mut().unwrap().cluster_id = None);
    assert!([done, copy, rebuilt].iter().all(|story| story.plan().ledger.trial.is_none()));
    waits(
        &rewinding(
            static_voters(3).api_server("a", &["a", "b", "c"]),
            RewindStage::Rewinding,
            None,
        ),
        "RecoveryBlocked",
    );
}

#[test]
fn a_recovery_takes_the_log_only_if_it_is_known_to_be_newer_than_every_survivor() {
    let source = |story: Story| seed_of_founder(&fenced(asked(story, |_| ())));
    let survivor_at_50 = || wiped(voters(3).answer("a", |it| it.revision = 50), &["b", "c"]);
    assert_eq!(source(logged(survivor_at_50(), 51)).as_deref(), Some(LOG));
    assert_eq!(source(logged(survivor_at_50(), 50)), None);
    assert_eq!(source(logged(wiped(voters(3).down("a"), &["b", "c"]), 51)), None);
    assert_eq!(source(logged(wiped(voters(3), &["a", "b", "c"]), 1)).as_deref(), Some(LOG));
}

#[test]
fn the_policy_falls_back_on_a_survivor_if_the_log_cannot_be_read() {
    let story = wiped(logged(voters(3).answer("a", |it| it.revision = 50), 51), &["b", "c"]);
    let (story, founder) = on_trial(story.spec(|spec| spec.healing.recover_when_lost = true), &[]);
    assert_eq!(seed_of_founder(&story).as_deref(), Some(LOG));
    let story = story.problem(&founder, ProblemReason::RestoreFailed).round();
    assert_eq!(story.ledger().trial.as_ref().unwrap().source.as_deref(), Some("the data of a"));
}

#[test]
fn static_pods_are_not_fenced_until_the_backup_has_been_opened() {
    let story = asked(logged(wiped(static_voters(3), &["a", "b", "c"]), 9), |_| ()).round();
    let request = Some(story.ledger().awaited_seed.as_ref().unwrap().digest());
    let tried = |story: Story, passed| {
        let proof = Proof {
            request: request.clone(),
            at: Time(Timestamp::UNIX_EPOCH),
            passed,
            message: "wrong key".into(),
        };
        story.backup(|it| it.tried = Some(proof))
    };
    waits(&story, "Rebuilding");
    let story = tried(story, false);
    waits(&story, "RecoveryBlocked");
    assert!(tried(story, true).round().ledger().rebuilding().is_some());
}

#[test]
fn static_pods_are_not_fenced_for_a_founder_that_no_node_would_take() {
    let from = |story: Story, node: &str| {
        let url = format!("node://{node}/backups");
        rewinding(story, RewindStage::Rewinding, None)
            .spec(|spec| spec.backup.as_mut().unwrap().store.url = url.clone())
            .backup(|it| it.rewind.as_mut().unwrap().seed.as_mut().unwrap().store.url = url.clone())
    };
    let is_fenced = |story: Story| story.round().ledger().rebuilding().is_some();
    assert!(is_fenced(from(static_voters(3), "a")));
    waits(&from(static_voters(3), "elsewhere"), "RecoveryBlocked");

    let cordoned = |story: Story| story.node("a", |it| it.cordoned = true);
    assert!(!is_fenced(rewinding(cordoned(static_voters(1)), RewindStage::Rewinding, None)));
    waits(
        &asked(logged(wiped(cordoned(static_voters(1)), &["a"]), 9), |_| ()).round(),
        "RecoveryBlocked",
    );
}
