//! Status says what is so, and why.

use quorate_core::{Problem, RecoveryRequest, Restore, Store};

use super::*;
use crate::{Arrived, Silence, Transfer, TransferStage};

fn blocked() -> Story {
    voters(3).unreachable("a").unreachable("b").unreachable("c")
}

#[test]
fn blocked_probes_are_no_lost_quorum_and_name_no_outage_to_recover_from() {
    let mut story = blocked().round();
    waits(&story, "Unreachable");
    assert_eq!((story.says(AVAILABLE), &story.ledger().outage), (None, &None));
    assert!(story.message(AVAILABLE).contains("NetworkPolicy"));
    story.silences.insert("a".into(), Silence::Tls("UnknownIssuer".into()));
    assert!(story.message(AVAILABLE).contains("UnknownIssuer"));
    waits(&story.down("b").down("c"), "QuorumLost");
}

#[test]
fn a_recovery_is_refused_while_a_majority_of_the_pods_is_ready() {
    let story =
        voters(3).down("b").down("c").runtime("c", |it| it.node = Some("n3".into())).round();
    let outage = story.ledger().outage.clone().unwrap();
    let story = story.runtime("c", |it| it.ready = true);
    let story = story.spec(|spec| {
        spec.requests.recover = Some(RecoveryRequest { outage, ..Default::default() })
    });
    waits(&story, "RecoveryBlocked");
    let story = story.round();
    assert_eq!(story.ledger().trial, None);
    let story =
        story.spec(|spec| spec.requests.recover.as_mut().unwrap().nodes_off = vec!["n3".into()]);
    assert!(story.round().ledger().trial.is_some());
}

#[test]
fn a_member_that_does_not_serve_is_named_with_the_cause() {
    let mut refused = voters(3).down("b");
    refused.silences.insert("b".into(), Silence::Refused);
    for (story, cause) in [
        (refused, "b does not answer: the connection is refused"),
        (voters(3).down("b"), "b does not answer: the probe times out"),
        (voters(3).cut_off("b"), "b does not serve: it has no leader"),
    ] {
        assert!(
            story.message(READY).contains(cause) && story.message(DEGRADED).contains(cause),
            "{cause}"
        );
    }
    let full = Some(Problem::new(ProblemReason::StartFailed, "no space left on device"));
    let fill = |story: Story, name| story.down(name).runtime(name, |it| it.problem = full.clone());
    let message = ["a", "b", "c"].into_iter().fold(voters(3), fill).message(READY);
    assert!(message.contains("no space left") && !message.contains("Bring back"), "{message}");
}

#[test]
fn a_cluster_is_degraded_until_its_lost_voter_is_replaced_but_not_while_it_grows() {
    let story = voters(3).lost("b", LossKind::DataMissing).round().then(release("b"));
    let story = story.runtime("b", |it| it.released = true).round().round().round().round();
    assert_eq!((story.in_phase(Phase::Joining).len(), story.says(DEGRADED)), (1, Some(true)));
    assert_eq!(story.settled().says(DEGRADED), Some(false));
    assert_eq!(voters(3).scaled(4).round().round().round().says(DEGRADED), Some(false));
}

#[test]
fn a_learners_progress_is_shown_in_tenths() {
    let story = voters(3).database(100 << 20).scaled(4).round().round().round().round();
    let joiner = story.in_phase(Phase::Joining).remove(0);
    let at = |story: Story, mebibytes: u64| {
        let transfer =
            Some(Transfer { stage: TransferStage::Receiving, done: mebibytes << 20, total: None });
        story.reports(&joiner, Arrived { bytes: 0, transfer })
    };
    let story = at(story, 31).round();
    assert!(
        story.message(READY).ends_with("from the leader: 30Mi of 100Mi"),
        "{}",
        story.message(READY)
    );
    let story = at(story, 39);
    assert_eq!(&story.plan().ledger, story.ledger());
    joiner_awaits(&story.after(6), &joiner, JoinAwaits::Start);
}

#[test]
fn a_restored_cluster_is_ready_only_once_its_users_let_the_client_secret_in() {
    let store = Some(Store { url: "pvc://a".into(), ..Default::default() });
    let story = Story::new(1)
        .spec(|spec| spec.bootstrap.restore = Some(Restore { store, ..Restore::default() }));
    let story = story.round().round();
    let founder = story.in_phase(Phase::Founding).remove(0);
    let story = story
        .listed(&founder, Role::Voter)
        .up(&founder)
        .answers(|it| it.admits_client = None)
        .round()
        .round();
    awaits(&story, Awaited::ClientAccess);
    let story = story.answers(|it| it.admits_client = Some(false)).then(Step::AdmitClient).round();
    assert!(!story.ledger().checks_client, "what its owner does to the users later is left alone");
}
