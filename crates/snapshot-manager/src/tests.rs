use jiff::Timestamp;
use quorate_core::{EtcdCluster, EtcdSnapshot, ProblemReason};
use serde_json::{Value, from_value, json};

use crate::mover::State;
use crate::{attempt, due, restore};

fn at(time: &str) -> Timestamp {
    format!("2030-01-01T{time}:00Z").parse().unwrap()
}

/// "a" leads, and "b" is restarting.
fn cluster(backup: Value) -> EtcdCluster {
    let member = |name, phase, leader| {
        json!({
            "name": name, "phase": phase, "leader": leader, "role": "voter", "health": "Healthy",
            "version": "3.6.17", "since": "2030-01-01T00:00:00.000000Z",
        })
    };
    let members =
        [member("a", "Active", true), member("b", "Draining", false), member("c", "Active", false)];
    from_value(json!({
        "metadata": {"name": "demo", "namespace": "ns", "generation": 4, "creationTimestamp": at("00:10")},
        "spec": {"replicas": 3, "version": "3.6.17", "backup": backup},
        "status": {"incarnation": "life", "members": members},
    }))
    .unwrap()
}

fn on_claim(schedule: Option<&str>) -> EtcdCluster {
    cluster(json!({"store": {"url": "pvc://claim"}, "schedule": schedule}))
}

fn snapshot() -> EtcdSnapshot {
    from_value(json!({"metadata": {"name": "s"}, "spec": {"cluster": "demo"}})).unwrap()
}

fn saved(url: &str) -> State {
    let stored = json!({"store": {"url": url}, "file": "f", "revision": 1, "size": 2, "sha256": "", "takenAt": at("01:00")});
    State::Succeeded(json!({"stored": stored, "oldest": {"Ok": "f"}}).to_string())
}

fn after(mut snapshot: EtcdSnapshot, pod: &str, state: &State) -> EtcdSnapshot {
    snapshot.status =
        Some(attempt::status(&snapshot, Some((pod, state)), None, None, at("01:00")).0);
    snapshot
}

#[test]
fn a_snapshot_comes_from_a_follower_that_stays_and_says_why_if_it_cannot() {
    assert_eq!(
        attempt::job("demo", Some(&on_claim(None))).unwrap().member,
        "https://c.ns.svc:2379"
    );
    let obstacle =
        |cluster: Option<EtcdCluster>| attempt::job("demo", cluster.as_ref()).unwrap_err().0;
    assert_eq!(obstacle(None), "ClusterMissing");
    assert_eq!(obstacle(Some(cluster(Value::Null))), "NoStore");
    assert_eq!(obstacle(Some(cluster(json!({"store": {"url": "node://n1/etc"}})))), "NoStore");
    assert_eq!(obstacle(Some(EtcdCluster { status: None, ..on_claim(None) })), "NoQuorum");
}

#[test]
fn each_failure_counts_once_and_stands_until_a_try_succeeds() {
    let failed = State::Failed("it is full".to_owned());
    let once = after(snapshot(), "p1", &failed);
    assert_eq!(after(once.clone(), "p1", &failed), once);
    let twice = after(once, "p2", &State::Succeeded("no answer".to_owned()));
    let failure = twice.failure().unwrap();
    assert_eq!((failure.count, failure.retry_at.0.duration_since(at("01:00")).as_secs()), (2, 10));
    assert_eq!(after(twice.clone(), "p3", &State::Working(None)), twice);

    let stored = after(twice, "p3", &saved("pvc://claim"));
    assert!(stored.stored().is_some() && stored.failure().is_none());
    assert_eq!(after(stored.clone(), "p4", &failed), stored);
}

#[test]
fn the_schedule_goes_on_from_the_last_snapshot_and_a_bad_one_is_named() {
    let next = |schedule, last: Option<&str>| due::scheduled(&on_claim(schedule), last.map(at));
    assert_eq!(next(Some("0 */6 * * *"), None), Ok(Some(at("06:00"))));
    assert_eq!(next(Some("0 */6 * * *"), Some("06:00")), Ok(Some(at("12:00"))));
    assert_eq!(next(None, None), Ok(None));
    for bad in ["61 * * * *", "0 0 31 2 *", "0 0 0 * * *"] {
        assert_eq!(
            next(Some(bad), None).unwrap_err().reason,
            ProblemReason::InvalidSchedule,
            "{bad}"
        );
    }
}

#[test]
fn only_a_change_of_minor_that_has_not_begun_asks_for_a_snapshot() {
    let mut cluster = on_claim(None);
    cluster.spec.version = "3.6.18".parse().unwrap();
    assert_eq!(due::before_upgrade(&cluster), None);
    cluster.spec.version = "3.7.4".parse().unwrap();
    assert_eq!(due::before_upgrade(&cluster).as_deref(), Some("demo-before-3-7-4-life"));
    cluster.status.as_mut().unwrap().membership.members[1].version = Some(cluster.spec.version);
    assert_eq!(due::before_upgrade(&cluster), None);
}

#[test]
fn a_tenants_snapshot_cannot_lead_to_a_nodes_folder() {
    let find =
        |url| restore::find(&on_claim(None), "s", Some(&after(snapshot(), "p", &saved(url))));
    assert_eq!(find("pvc://claim").unwrap().file.as_deref(), Some("f"));
    assert!(find("node://n1/var/lib/etcd").unwrap_err().message.contains("only static pods"));
}
