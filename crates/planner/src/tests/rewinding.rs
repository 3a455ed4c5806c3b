use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use quorate_core::{Proof, Restorable, RewindRequest, RewindStage, RewindStatus, Seed};

use super::recovering::{asked, fenced, stopped, wiped, with_store};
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
    let status = RewindStatus {
        ticket: ticket.clone(),
        stage,
        message: String::new(),
        seed,
        outcome: None,
        undo: None,
    };
    story
        .spec(|spec| {
            spec.requests.rewind =
                Some(RewindRequest { ticket, prefix, ..RewindRequest::default() })
        })
        .backup(|it| it.rewind = Some(status))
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
    let story = rewinding(voters(3), RewindStage::Rewinding, None).round();
    assert!(["a", "b", "c"].iter().all(|it| story.record(it).cause == Some(Cause::Fenced)));
    let story = stopped(story, &["a", "b", "c"]).round().round();
    assert_eq!(seed_of_founder(&story).as_deref(), Some(LOG));
}

#[test]
fn a_rewind_is_not_made_twice_for_a_copy_or_under_the_kubernetes_api() {
    let mut done = rewinding(voters(3), RewindStage::Rewinding, None);
    done.cluster.status.as_mut().unwrap().ledger.rewound = Some(done.cluster.ticket_start());
    let mut copy = rewinding(voters(3), RewindStage::Rewinding, None);
    copy.cluster.metadata.uid = Some("another".into());
    assert!(
        [done, copy]
            .iter()
            .all(|story| !matches!(story.plan().decision, Decision::Step(Step::Fence { .. })))
    );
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
