use std::time::Duration;

use quorate_core::{Action::*, EtcdView, Health, LossKind, Order, PodState, Problem, Size};
use quorate_core::{ProblemReason, ProblemReason::*};
use quorate_launcher::{Verdict, VerdictKind};

use super::*;
use crate::samples::{first_start, order};

const ACTIONS: [Action; 5] = [Run, Evict, Stop, DeleteData, SetAside];

fn pod() -> PodFacts<'static> {
    PodFacts { ready: true, ..PodFacts::new("pod-1", PodState::Running) }
}

fn terminating() -> Slot<PodFacts<'static>> {
    Slot::Ours(PodFacts { state: PodState::Terminating, ..pod() })
}

fn claim() -> ClaimFacts<'static> {
    ClaimFacts::bound("demo-a", Size::mebibytes(1024))
}

fn running(order: &Order) -> Facts<'_> {
    Facts {
        paused: false,
        order,
        etcd: None,
        labelled_role: None,
        certified: true,
        reported: None,
        service: Slot::Ours(ServiceFacts::default()),
        claim: if order.config.medium == Medium::Disk { Slot::Ours(claim()) } else { Slot::Absent },
        pod: Slot::Ours(pod()),
    }
}

fn starting(permit: Option<&str>) -> Order {
    Order { first_start: Some(first_start(permit)), ..order(Run) }
}

fn in_memory(mut order: Order) -> Order {
    order.config.medium = Medium::Memory;
    order
}

fn view(role: Option<Role>) -> EtcdView {
    EtcdView { id: None, role, health: Health::Healthy, phase: quorate_core::Phase::Active }
}

fn create(permit: Permit) -> Option<Step> {
    Some(Step::CreatePod(PodLabels { role: None, permit }))
}

#[track_caller]
fn check(facts: &Facts, step: Option<Step>, loss: Option<LossKind>) {
    assert_eq!((decide(facts), report(facts).loss.map(|loss| loss.kind)), (step, loss));
}

fn reason(facts: &Facts) -> Option<ProblemReason> {
    report(facts).problem.map(|problem| problem.reason)
}

#[test]
fn a_new_member_gets_its_service_and_claim_and_once_certified_its_pod() {
    let order = starting(None);
    let mut facts = running(&order);
    (facts.service, facts.claim, facts.pod) = (Slot::Absent, Slot::Absent, Slot::Absent);
    facts.certified = false;
    check(&facts, Some(Step::CreateService), None);
    facts.service = Slot::Ours(ServiceFacts::default());
    check(&facts, Some(Step::CreateClaim), None);
    facts.claim = Slot::Ours(claim());
    check(&facts, None, None);
    facts.certified = true;
    check(&facts, create(Permit::Pending), None);
}

#[test]
fn a_pod_that_may_vote_before_etcd_is_heard_is_under_the_budget_from_its_birth() {
    let (voter, learner) = (Some(Role::Voter), Some(Role::Learner));
    let founder = Order { publish: Some(false), ..starting(Some("pod-0")) };
    let mut joiner = founder.clone();
    joiner.first_start.as_mut().unwrap().token = None;
    let (unrecorded, view) = (order(Run), view(None));
    for (order, labelled_role, role) in [
        (&founder, None, voter),
        (&unrecorded, None, voter),
        (&unrecorded, learner, learner),
        (&joiner, None, None),
    ] {
        let facts = Facts { etcd: Some(&view), labelled_role, pod: Slot::Absent, ..running(order) };
        let step = Step::CreatePod(PodLabels { role, permit: Permit::Withheld });
        assert_eq!(decide(&facts), Some(step));
    }
}

#[test]
fn the_permit_reaches_only_the_named_pod_and_never_comes_back() {
    use Permit::*;
    let stopped = Order { action: Evict, ..starting(Some("pod-1")) };
    for (order, expected) in [
        (starting(None), [Pending, Granted, Withheld]),
        (starting(Some("pod-1")), [Granted, Granted, Withheld]),
        (stopped, [Pending, Granted, Withheld]),
        (starting(Some("pod-0")), [Withheld; 3]),
        (order(Run), [Withheld; 3]),
    ] {
        let after = [Pending, Granted, Withheld].map(|permit| {
            match decide(&Facts {
                pod: Slot::Ours(PodFacts { permit, ..pod() }),
                ..running(&order)
            }) {
                Some(Step::LabelPod(labels)) => labels.permit,
                _ => permit,
            }
        });
        assert_eq!(after, expected, "{:?}", order.first_start);
    }
}

#[test]
fn a_waiting_pod_is_told_of_new_peers() {
    let order = starting(None);
    let pod = Slot::Ours(PodFacts { permit: Permit::Pending, peers_outdated: true, ..pod() });
    let labels = PodLabels { role: None, permit: Permit::Pending };
    check(&Facts { pod, ..running(&order) }, Some(Step::LabelPod(labels)), None);
}

#[test]
fn a_deleted_or_finished_pod_comes_back_without_a_permit() {
    for order in [order(Run), starting(Some("pod-0"))] {
        check(&Facts { pod: Slot::Absent, ..running(&order) }, create(Permit::Withheld), None);
        check(&Facts { pod: terminating(), ..running(&order) }, None, None);
        let pod = Slot::Ours(PodFacts { finished: true, ..pod() });
        check(&Facts { pod, ..running(&order) }, Some(Step::DeletePod), None);
    }
}

#[test]
fn a_lost_volume_is_reported_and_never_made_again() {
    let gone = [
        Slot::Absent,
        Slot::Ours(ClaimFacts { terminating: true, ..claim() }),
        Slot::Ours(ClaimFacts { phase: ClaimPhase::Lost, ..claim() }),
    ];
    for order in [order(Run), starting(Some("pod-0"))] {
        for claim in &gone {
            for pod in [Slot::Absent, Slot::Ours(pod())] {
                let facts = Facts { claim: claim.clone(), pod, ..running(&order) };
                check(&facts, None, Some(LossKind::VolumeDeleted));
            }
        }
        let claim = Slot::Ours(ClaimFacts { stranded: true, ..claim() });
        check(&Facts { claim, ..running(&order) }, None, Some(LossKind::NodeDeleted));
    }
}

#[test]
fn a_tmpfs_pod_is_made_again_only_before_its_permit() {
    let (new, active) = (in_memory(starting(None)), in_memory(order(Run)));
    check(&Facts { pod: Slot::Absent, ..running(&new) }, create(Permit::Pending), None);
    check(&running(&active), None, None);
    for pod in [Slot::Absent, terminating(), Slot::Ours(PodFacts { finished: true, ..pod() })] {
        check(&Facts { pod, ..running(&active) }, None, Some(LossKind::MemoryLost));
    }
    check(&running(&in_memory(starting(Some("pod-0")))), None, Some(LossKind::MemoryLost));
}

#[test]
fn a_verdict_is_a_loss_and_a_crash_loop_is_not() {
    let order = order(Run);
    let down = PodFacts::new("pod-1", PodState::Starting);
    let verdict = Some(Verdict::new(VerdictKind::DataCorrupt, "torn"));
    let pod = Slot::Ours(PodFacts { verdict, ..down.clone() });
    check(&Facts { pod, ..running(&order) }, None, Some(LossKind::DataCorrupt));

    let pod = Slot::Ours(PodFacts { trouble: Some(Problem::new(StartFailed, "panic")), ..down });
    let facts = Facts { pod, ..running(&order) };
    check(&facts, None, None);
    assert_eq!(reason(&facts), Some(StartFailed));
}

#[test]
fn a_stop_keeps_the_data_and_is_no_loss() {
    let (evict, stop) = (order(Evict), order(Stop));
    check(&running(&evict), Some(Step::EvictPod), None);
    let unready = Slot::Ours(PodFacts { ready: false, ..pod() });
    check(&Facts { pod: unready, ..running(&evict) }, Some(Step::DeletePod), None);
    check(&running(&stop), Some(Step::DeletePod), None);
    for order in [&evict, &stop] {
        for pod in [terminating(), Slot::Absent] {
            let facts = Facts { pod, ..running(order) };
            check(&facts, None, None);
            assert!(!report(&facts).released);
        }
    }
}

#[test]
fn data_is_released_even_if_its_pod_never_finishes_terminating() {
    for (action, step, done) in [
        (DeleteData, Step::DeleteClaim, ClaimFacts { terminating: true, ..claim() }),
        (SetAside, Step::SetClaimAside, ClaimFacts { set_aside: true, ..claim() }),
    ] {
        let order = order(action);
        let outcome = |facts: &Facts| (decide(facts), report(facts).released);
        let mut facts = running(&order);
        assert_eq!(outcome(&facts), (Some(Step::DeletePod), false));
        facts.pod = terminating();
        assert_eq!(outcome(&facts), (Some(step), false));
        facts.claim = Slot::Ours(done);
        assert_eq!(outcome(&facts), (None, true));
    }
}

#[test]
fn what_is_set_aside_or_not_ours_is_never_used_or_deleted() {
    for action in ACTIONS {
        let order = Order { action, ..starting(None) };
        let absent = Facts { pod: Slot::Absent, ..running(&order) };
        for claim in [Slot::Taken, Slot::Ours(ClaimFacts { set_aside: true, ..claim() })] {
            let facts = Facts { claim, ..absent.clone() };
            check(&facts, None, None);
            assert_eq!(reason(&facts), (action == Run).then_some(NameTaken));
        }
    }
    let (run, stop) = (order(Run), order(Stop));
    check(&Facts { pod: Slot::Taken, ..running(&stop) }, None, None);
    check(&Facts { claim: Slot::Taken, ..running(&run) }, None, None);
    check(&Facts { service: Slot::Taken, pod: Slot::Absent, ..running(&run) }, None, None);
}

#[test]
fn a_paused_cluster_is_only_reported() {
    for action in ACTIONS {
        let order = order(action);
        let facts = Facts { paused: true, service: Slot::Absent, ..running(&order) };
        assert_eq!(decide(&facts), None);
        assert_eq!((report(&facts).pod, report(&facts).released), (PodState::Running, false));
    }
}

#[test]
fn the_role_label_follows_etcd_once_that_has_spoken() {
    let order = order(Run);
    let voter = Some(Role::Voter);
    let labels = |role| PodLabels { role, permit: Permit::Withheld };
    let facts = Facts { pod: Slot::Ours(PodFacts { role: voter, ..pod() }), ..running(&order) };
    let (learner, verified) =
        (view(Some(Role::Learner)), Order { publish: Some(false), ..order.clone() });
    check(&Facts { etcd: Some(&learner), ..facts.clone() }, None, None);
    let step = Some(Step::LabelPod(labels(learner.role)));
    check(&Facts { etcd: Some(&learner), order: &verified, ..facts.clone() }, step, None);
    let remade = Facts { pod: Slot::Absent, labelled_role: voter, ..facts };
    check(&remade, Some(Step::CreatePod(labels(voter))), None);
}

#[test]
fn a_changed_config_expands_the_claim_and_leaves_the_pod() {
    let mut order = order(Run);
    order.config.metrics_tls = true;
    check(&running(&order), None, None);
    order.config.size = Size::mebibytes(2048);
    check(&running(&order), Some(Step::ExpandClaim), None);
    check(&Facts { pod: Slot::Absent, ..running(&order) }, create(Permit::Withheld), None);
}

#[test]
fn a_pending_claim_is_a_problem_only_once_it_is_late() {
    let order = starting(None);
    for (class, class_unknown, seconds, late) in [
        (None, false, 0, false),
        (None, false, 3, true),
        (Some("typo"), true, 3, true),
        (Some("slow"), false, 30, false),
        (Some("slow"), false, 90, true),
    ] {
        let phase = ClaimPhase::Pending { age: Duration::from_secs(seconds), class_unknown };
        let facts =
            Facts { claim: Slot::Ours(ClaimFacts { phase, class, ..claim() }), ..running(&order) };
        assert_eq!(reason(&facts), late.then_some(StorageUnavailable), "{class:?} {seconds}");
    }
}

#[test]
fn a_crash_loop_stays_reported_between_tries_until_the_member_answers() {
    let order = order(Run);
    let with = |state| {
        let trouble = Some(Problem::new(StartFailed, "bad flag"));
        let pod = Slot::Ours(PodFacts { trouble, ..PodFacts::new("pod-1", state) });
        Facts { pod, ..running(&order) }
    };
    assert_eq!(reason(&with(PodState::Running)), None);
    let last = report(&with(PodState::Starting));
    let retrying = Facts { reported: Some(&last), ..with(PodState::Running) };
    assert_eq!(reason(&retrying), Some(StartFailed));
    let learner = view(Some(Role::Learner));
    assert_eq!(reason(&Facts { etcd: Some(&learner), ..retrying }), None);
}

#[test]
fn a_rejected_pod_is_made_again_slowly_and_its_problem_stands_until_one_runs() {
    let order = order(Run);
    let rejected = |seconds| {
        let pod = PodFacts {
            finished: true,
            rejected: Some(Duration::from_secs(seconds)),
            trouble: Some(Problem::new(StartFailed, "forbidden sysctl")),
            ..PodFacts::new("pod-1", PodState::Starting)
        };
        Facts { pod: Slot::Ours(pod), ..running(&order) }
    };
    check(&rejected(1), None, None);
    check(&rejected(11), Some(Step::DeletePod), None);

    let last = report(&rejected(11));
    let next = |pod| Facts { pod, reported: Some(&last), ..running(&order) };
    let starting = Slot::Ours(PodFacts::new("pod-2", PodState::Starting));
    assert_eq!(reason(&next(Slot::Absent)), Some(StartFailed));
    assert_eq!(reason(&next(starting.clone())), Some(StartFailed));
    assert_eq!(reason(&next(Slot::Ours(PodFacts::new("pod-2", PodState::Running)))), None);
    let mended = Order { serial: order.serial + 1, ..order.clone() };
    assert_eq!(reason(&Facts { order: &mended, ..next(starting) }), None);
}

#[test]
fn only_a_refused_expansion_says_that_the_volume_cannot_grow() {
    let order = order(Run);
    for (step, cannot_grow) in [(Step::ExpandClaim, true), (Step::RepairService, false)] {
        let mut runtime = report(&running(&order));
        report_refusal(&mut runtime, step, Problem::new(Rejected, "no"));
        assert_eq!((runtime.size, runtime.cannot_grow), (claim().size, cannot_grow));
    }
}

#[test]
fn the_last_node_outlives_the_pod() {
    let order = order(Stop);
    let pod = Slot::Ours(PodFacts { node: Some("n1"), zone: Some("z1"), ..pod() });
    let last = report(&Facts { pod, ..running(&order) });
    let now = report(&Facts { pod: Slot::Absent, reported: Some(&last), ..running(&order) });
    assert_eq!((now.node.as_deref(), now.zone.as_deref()), (Some("n1"), Some("z1")));
    assert_eq!((now.pod, now.pod_uid, now.order_serial), (PodState::Absent, None, order.serial));
}
