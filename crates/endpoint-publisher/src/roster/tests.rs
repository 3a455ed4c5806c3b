use quorate_core::{Cause, Order, Phase, Role};
use serde_json::json;

use super::*;

const ALL: &str = "https://192.0.2.1:2479,https://192.0.2.2:2479,https://[2001:db8::3]:2479";
const TWO: &str = "https://192.0.2.1:2479,https://[2001:db8::3]:2479";

pub(crate) fn cluster() -> EtcdCluster {
    let voter = |name: &str, host: &str| {
        json!({
            "name": name, "phase": "Active", "role": "voter", "health": "Healthy",
            "since": "2033-01-01T00:00:00.000000Z",
            "place": {"node": name, "host": host, "clientPort": 2479, "peerURL": ""},
        })
    };
    let members = [voter("b", "192.0.2.2"), voter("c", "2001:db8::3"), voter("a", "192.0.2.1")];
    let cluster = json!({
        "metadata": {"name": "x", "namespace": "quorate-system", "uid": "uid"},
        "spec": {
            "replicas": 3, "version": "3.6.17",
            "staticPods": {"nodeSelector": {}, "ports": {"client": 2479}},
        },
        "status": {
            "incarnation": "i", "founded": true, "clusterID": "1", "members": members,
            "endpoints": {"etcdServers": "last", "members": ["a", "b", "c"]},
        },
    });
    serde_json::from_value(cluster).unwrap()
}

/// Edits the ledger, whose first record is b, and the order of b. The others have no order, and so
/// stay published. A backend that is not ready has a question mark.
#[track_caller]
fn check(edit: impl Fn(&mut Ledger, &mut Order), servers: &str, backends: Option<&str>) {
    let mut cluster = cluster();
    let config = cluster.spec.member_config();
    let order = json!({"serial": 0, "action": "Run", "publish": true, "config": config});
    let mut order = serde_json::from_value(order).unwrap();
    edit(&mut cluster.status.as_mut().unwrap().ledger, &mut order);
    let spec = json!({"cluster": "x", "peerURL": ""});
    let member = json!({"metadata": {"name": "b"}, "spec": spec, "status": {"order": order}});
    let roster = Roster::of(&cluster, &[&serde_json::from_value(member).unwrap()]);
    let show = |it: &Backend| it.member.clone() + if it.ready { "" } else { "?" };
    let shown = roster.backends.map(|all| all.iter().map(show).collect::<String>());
    assert_eq!((roster.etcd_servers.as_deref(), shown.as_deref()), (Some(servers), backends));
}

#[test]
fn voters_are_published_in_order_and_a_learner_never() {
    check(|_, _| (), ALL, Some("abc"));
    check(|it, _| it.members[0].role = Some(Role::Learner), TWO, Some("ac"));
    check(|it, _| it.members[0].role = None, TWO, Some("ac"));
}

#[test]
fn neither_a_restart_nor_silence_changes_the_list() {
    check(|_, order| order.publish = Some(false), ALL, Some("ac"));
    check(|_, stale| (stale.publish, stale.serial) = (Some(false), 9), ALL, Some("abc"));
    check(|_, order| order.interruption = Some(Interruption::Restart), ALL, Some("ab?c"));
    check(|it, _| it.members[0].health = Health::Silent, ALL, Some("ab?c"));
}

#[test]
fn a_restarting_voter_serves_when_there_is_no_other() {
    let alone = |ledger: &mut Ledger, order: &mut Order| {
        ledger.members.truncate(1);
        order.interruption = Some(Interruption::Restart);
    };
    check(alone, "https://192.0.2.2:2479", Some("b"));
}

#[test]
fn a_leaving_voter_is_unlisted_at_once_but_the_list_is_never_empty() {
    let leave = |member: &mut MemberRecord| member.cause = Some(Cause::ScaleIn);
    check(|it, _| leave(&mut it.members[0]), TWO, Some("abc"));
    check(|it, _| it.members.iter_mut().for_each(leave), "last", Some("abc"));
}

#[test]
fn an_old_member_is_listed_but_not_behind_the_service() {
    let old = |place: &Place| Place::External(place.endpoint().unwrap().clone());
    check(|it, _| it.members[0].place = old(&it.members[0].place), ALL, Some("ac"));
}

#[test]
fn the_last_list_stands_without_a_verified_one() {
    check(|it, _| it.founded = false, "last", None);
    check(|it, _| it.cluster_id = None, "last", None);
    check(|it, _| it.members.clear(), "last", None);
    check(|it, _| it.members[0].phase = Phase::Recovering, "last", None);
}

#[test]
fn a_pause_changes_nothing() {
    let mut cluster = cluster();
    cluster.spec.paused = true;
    assert_eq!(
        Roster::of(&cluster, &[]),
        Roster { etcd_servers: Some("last".into()), backends: None }
    );
    assert_eq!(step_towards(Some(true), Standing::Absent, true), Step::Keep);
}

#[test]
fn only_our_objects_are_touched_and_only_on_knowledge() {
    use Standing::{Absent, Edited, Foreign, Intact, Obsolete};
    use Step::{Delete, Keep, Write};
    let steps = |wanted| {
        [Absent, Intact, Edited, Obsolete, Foreign].map(|it| step_towards(wanted, it, false))
    };
    assert_eq!(steps(Some(true)), [Write, Keep, Write, Delete, Keep]);
    assert_eq!(steps(Some(false)), [Keep, Delete, Delete, Delete, Keep]);
    assert_eq!(steps(None), [Keep; 5]);
}

#[test]
fn while_no_probe_gets_through_the_kubelets_word_keeps_a_member_in_the_service() {
    for (available, expected) in [("Unknown", true), ("False", false)] {
        let mut cluster = cluster();
        let ledger = &mut cluster.status.as_mut().unwrap().ledger;
        let condition = json!({"type": "Available", "status": available, "reason": "", "message": "", "lastTransitionTime": "2033-01-01T00:00:00Z"});
        ledger.conditions = vec![serde_json::from_value(condition).unwrap()];
        ledger.members.iter_mut().for_each(|member| member.health = Health::Silent);
        let runtime = json!({"orderSerial": 0, "pod": "Running", "ready": true});
        let spec = json!({"cluster": "x", "peerURL": ""});
        let member =
            json!({"metadata": {"name": "a"}, "spec": spec, "status": {"runtime": runtime}});
        let backends =
            Roster::of(&cluster, &[&serde_json::from_value(member).unwrap()]).backends.unwrap();
        assert_eq!([backends[0].ready, backends[1].ready], [expected, false]);
    }
}
