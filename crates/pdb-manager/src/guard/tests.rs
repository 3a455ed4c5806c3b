use GuardStep::{Create, Delete, Evict, Keep, Relabel};
use Standing::{Absent, Edited, Foreign, Intact, Obsolete};
use quorate_core::{Ledger, Order, Phase, Role};
use serde_json::json;

use super::*;

const UNREADY: GuardPod =
    GuardPod { ready: false, terminating: false, ended: false, outdated: false, young: false };
const READY: GuardPod = GuardPod { ready: true, ..UNREADY };

pub(crate) fn cluster() -> EtcdCluster {
    let cluster = json!({
        "metadata": {"name": "a", "namespace": "quorate-system"},
        "spec": {
            "replicas": 3, "version": "3.6.17",
            "staticPods": {"nodeSelector": {}, "ports": {"metrics": 2481}},
        },
        "status": {
            "incarnation": "i", "founded": true, "clusterID": "1",
            "members": [{
                "name": "a-m", "phase": "Active", "role": "voter", "serial": 7,
                "since": "2033-01-01T00:00:00.000000Z",
            }],
        },
    });
    serde_json::from_value(cluster).unwrap()
}

pub(crate) fn member() -> EtcdMember {
    let member = json!({
        "metadata": {"name": "a-m", "namespace": "quorate-system", "uid": "uid"},
        "spec": {"cluster": "a", "peerURL": "", "node": "one"},
    });
    serde_json::from_value(member).unwrap()
}

fn duty(edit: impl Fn(&mut Ledger, &mut Order)) -> Duty {
    let (mut cluster, mut member) = (cluster(), member());
    let order = json!({"serial": 7, "action": "Run", "config": cluster.spec.member_config()});
    let mut order = serde_json::from_value(order).unwrap();
    edit(&mut cluster.status.as_mut().unwrap().ledger, &mut order);
    member.status.get_or_insert_default().assignment.order = Some(order);
    Duty::of(&cluster, &member)
}

#[track_caller]
fn check(duty: Duty, standing: Standing, pod: GuardPod, step: GuardStep, yielded: Option<u64>) {
    let facts = GuardFacts { paused: false, duty, standing, pod };
    assert_eq!((decide_guard(&facts), facts.yielded()), (step, yielded));
    assert_eq!(decide_guard(&GuardFacts { paused: true, ..facts }), Keep);
}

#[test]
fn only_a_voter_has_a_guard_and_only_with_the_budget_on() {
    assert_eq!(duty(|_, _| ()), Duty::Stand);
    assert_eq!(duty(|it, _| it.members[0].role = Some(Role::Learner)), Duty::Leave);
    assert_eq!(duty(|it, _| it.members.clear()), Duty::Leave);
    let mut off = cluster();
    off.spec.budget.enabled = false;
    assert_eq!(Duty::of(&off, &member()), Duty::Leave);
    check(Duty::Stand, Absent, UNREADY, Create, None);
    check(Duty::Stand, Intact, READY, Keep, None);
    check(Duty::Leave, Intact, READY, Delete, None);
}

#[test]
fn guards_stay_as_they_are_while_the_ledger_is_unknown() {
    assert_eq!(duty(|it, _| *it = Ledger::default()), Duty::Hold);
    assert_eq!(duty(|it, _| it.members[0].phase = Phase::Recovering), Duty::Hold);
    check(Duty::Hold, Intact, READY, Keep, None);
}

#[test]
fn a_planned_stop_keeps_the_guard_away_until_the_member_is_back() {
    for (action, interruption, expected) in [
        (Action::Run, Some(Interruption::Imminent), Duty::Hold),
        (Action::Evict, None, Duty::Yield(7)),
        (Action::Run, Some(Interruption::Restart), Duty::Hold),
        (Action::Stop, None, Duty::Leave),
    ] {
        assert_eq!(duty(|_, it| (it.action, it.interruption) = (action, interruption)), expected);
    }
    assert_eq!(duty(|_, stale| (stale.action, stale.serial) = (Action::Evict, 6)), Duty::Hold);
    check(Duty::Hold, Absent, UNREADY, Keep, None);
}

#[test]
fn a_ready_guard_yields_only_through_the_budget() {
    check(Duty::Yield(7), Intact, READY, Evict, None);
    check(Duty::Yield(7), Edited, READY, Relabel, None);
    check(Duty::Yield(7), Intact, UNREADY, Delete, None);
    check(Duty::Yield(7), Intact, GuardPod { terminating: true, ..READY }, Keep, Some(7));
    check(Duty::Yield(7), Absent, UNREADY, Keep, Some(7));
}

#[test]
fn only_a_guard_that_counts_for_nothing_is_replaced() {
    let ended = GuardPod { ended: true, ..UNREADY };
    check(Duty::Stand, Intact, ended, Delete, None);
    check(Duty::Stand, Intact, GuardPod { young: true, ..ended }, Keep, None);
    check(Duty::Stand, Intact, GuardPod { outdated: true, ..UNREADY }, Delete, None);
    check(Duty::Stand, Intact, GuardPod { outdated: true, ..READY }, Keep, None);
    check(Duty::Stand, Intact, UNREADY, Keep, None);
}

#[test]
fn a_foreign_pod_is_never_touched_and_an_earlier_clusters_is_deleted() {
    check(Duty::Leave, Foreign, READY, Keep, None);
    check(Duty::Yield(7), Foreign, READY, Keep, Some(7));
    check(Duty::Stand, Obsolete, READY, Delete, None);
}
