use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use quorate_core::{ClusterId, DELETE_FILE, EtcdCluster, EtcdSnapshot, ProblemReason};
use quorate_workload::catalog::{self, Entry, Series};
use quorate_workload::mover::{Job, Save};
use serde_json::{Value, from_value, json};

use crate::attempt::{self, Obstacle, Scene};
use crate::lineage::Lineage;
use crate::mover::{self, State};
use crate::{due, receipt, restore};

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
        "metadata": {"name": "demo", "namespace": "ns", "uid": "1", "generation": 4, "creationTimestamp": at("00:10")},
        "spec": {"replicas": 3, "version": "3.6.17", "backup": backup},
        "status": {"incarnation": "life", "members": members},
    }))
    .unwrap()
}

fn on_claim(schedule: Option<&str>) -> EtcdCluster {
    cluster(json!({"store": {"url": "pvc://claim"}, "schedule": schedule}))
}

fn snapshot() -> EtcdSnapshot {
    from_value(json!({"metadata": {"name": "s", "uid": "s1"}, "spec": {"cluster": "demo"}}))
        .unwrap()
}

fn saved(url: &str) -> State {
    let stored = json!({"store": {"url": url}, "file": "f", "revision": 1, "size": 2, "sha256": "", "takenAt": at("01:00")});
    State::Succeeded(json!({"stored": stored, "oldest": {"Ok": "f"}}).to_string())
}

/// Judges `cluster` at 01:00.
fn in_scene<T>(cluster: Option<&EtcdCluster>, look: impl FnOnce(Scene<'_>) -> T) -> T {
    let (lineage, now) = (cluster.and_then(|it| Lineage::of(it, &[])), at("01:00"));
    let turn = cluster.and_then(|it| due::turn(it, now).unwrap());
    look(Scene {
        name: "demo",
        cluster,
        lineage: lineage.as_ref(),
        turn: turn.as_ref(),
        listed: None,
        now,
    })
}

fn job(cluster: Option<&EtcdCluster>, snapshot: &EtcdSnapshot) -> Result<Save, Obstacle> {
    in_scene(cluster, |scene| scene.job_for(snapshot))
}

fn judged(
    cluster: &EtcdCluster,
    mut snapshot: EtcdSnapshot,
    mover: Option<(&str, &State)>,
) -> EtcdSnapshot {
    let status = in_scene(Some(cluster), |scene| scene.status(&snapshot, mover, None).0);
    if let Some(patch) = status.stored.as_ref().and_then(|it| receipt::patch(&snapshot, it)) {
        snapshot.metadata.annotations =
            from_value(patch["metadata"]["annotations"].clone()).unwrap();
    }
    EtcdSnapshot { status: Some(status), ..snapshot }
}

fn after(snapshot: EtcdSnapshot, pod: &str, state: &State) -> EtcdSnapshot {
    judged(&on_claim(None), snapshot, Some((pod, state)))
}

/// A snapshot that `cluster` has stored.
fn taken(cluster: &EtcdCluster, revision: i64, time: &str) -> Arc<EtcdSnapshot> {
    taken_by(cluster, writer(cluster, &[]), revision, time)
}

fn taken_by(cluster: &EtcdCluster, writer: String, revision: i64, time: &str) -> Arc<EtcdSnapshot> {
    let Save { store, prefix, .. } = job(Some(cluster), &snapshot()).unwrap();
    let series = Some(Series { writer, is_scheduled: true, is_encrypted: false });
    let file = Entry { revision, taken_at: at(time), prefix, series }.file();
    let stored = json!({"store": store, "file": file, "revision": revision, "size": 2, "sha256": "", "takenAt": at(time)});
    let answer = State::Succeeded(json!({"stored": stored, "oldest": {"Ok": null}}).to_string());
    Arc::new(judged(cluster, snapshot(), Some(("p", &answer))))
}

fn applied_again(cluster: &EtcdCluster) -> EtcdCluster {
    let mut again = cluster.clone();
    again.metadata.uid = Some("2".to_owned());
    again
}

/// As a backup tool brings it back, if it is told to keep status.
fn copied(snapshot: &EtcdSnapshot) -> EtcdSnapshot {
    let mut copy = snapshot.clone();
    copy.metadata.uid = Some("s2".to_owned());
    copy
}

fn static_pods(id: u64) -> EtcdCluster {
    let mut cluster = on_claim(None);
    cluster.metadata.namespace = Some("quorate-system".to_owned());
    cluster.spec.static_pods = from_value(json!({"nodeSelector": {"a": "b"}})).unwrap();
    cluster.status.as_mut().unwrap().ledger.cluster_id = Some(ClusterId(id));
    cluster
}

fn writer(cluster: &EtcdCluster, snapshots: &[Arc<EtcdSnapshot>]) -> String {
    Lineage::of(cluster, snapshots).unwrap().writer
}

#[test]
fn a_snapshot_comes_from_a_follower_that_stays_and_says_why_if_it_cannot() {
    assert_eq!(job(Some(&on_claim(None)), &snapshot()).unwrap().member, "https://c.ns.svc:2379");
    let obstacle = |cluster: Option<EtcdCluster>| job(cluster.as_ref(), &snapshot()).unwrap_err().0;
    assert_eq!(obstacle(None), "ClusterMissing");
    assert_eq!(obstacle(Some(cluster(Value::Null))), "NoStore");
    assert_eq!(obstacle(Some(cluster(json!({"store": {"url": "node://n1/etc"}})))), "NoStore");
    assert_eq!(obstacle(Some(EtcdCluster { status: None, ..on_claim(None) })), "NoQuorum");
}

#[test]
fn a_try_that_failed_is_repeated_with_another_member_whatever_the_clock_did() {
    let failed = after(snapshot(), "p1", &State::Failed("it is damaged".to_owned()));
    assert_eq!(job(Some(&on_claim(None)), &failed).unwrap().member, "https://a.ns.svc:2379");
    let tries = ["01:00", "01:01", "00:30"].map(|now| attempt::may_try(&failed, at(now)));
    assert_eq!(tries, [false, true, true]);
}

#[test]
fn only_the_snapshot_that_the_schedule_waits_for_prunes() {
    let cluster = on_claim(Some("0,20 * * * *"));
    let named = |since| {
        let mut snapshot = snapshot();
        snapshot.metadata.name = Some(due::turn_after(&cluster, at(since)).unwrap().unwrap().name);
        snapshot
    };
    let pruning = |snapshot: &EtcdSnapshot| job(Some(&cluster), snapshot).unwrap().pruning;
    assert_eq!(pruning(&named("00:10")).unwrap().interval.0.as_secs(), 40 * 60);
    assert_eq!((pruning(&snapshot()), pruning(&named("00:05"))), (None, None));

    // It stays the schedule's when that is edited.
    let begun = judged(&cluster, named("00:10"), None);
    assert!(job(Some(&on_claim(Some("5 * * * *"))), &begun).unwrap().pruning.is_some());
}

#[test]
fn a_snapshot_that_comes_back_without_status_is_not_taken_again() {
    let demo = on_claim(None);
    let original = taken(&demo, 7, "00:30");
    let bare = EtcdSnapshot { status: None, ..copied(&original) };
    assert!(receipt::is_taken(&bare));
    assert_eq!(judged(&demo, bare.clone(), None).stored(), original.stored());

    let moved = judged(&cluster(json!({"store": {"url": "pvc://other"}})), bare.clone(), None);
    assert!(moved.stored().is_none() && receipt::is_taken(&moved));
    assert_eq!(moved.status.unwrap().conditions[0].reason, "StoredElsewhere");

    let mut renamed = bare;
    renamed.metadata.name = Some("another".to_owned());
    assert!(!receipt::is_taken(&renamed));
}

#[test]
fn a_cluster_that_is_applied_again_goes_on_with_its_files_and_a_copy_begins_its_own() {
    let original = on_claim(None);
    let (first, again) = (taken(&original, 7, "00:30"), applied_again(&original));
    let restored = judged(&again, EtcdSnapshot { status: None, ..copied(&first) }, None);
    let copies = [Arc::new(copied(&first)), Arc::new(restored)];
    assert_ne!(writer(&again, &copies), writer(&original, &[]));
    assert_eq!(writer(&again, &[first]), writer(&original, &[]));

    // A control plane that is restored elsewhere has even the same UIDs.
    let snapshots = [taken(&static_pods(1), 7, "00:30")];
    assert_ne!(writer(&static_pods(2), &snapshots), writer(&static_pods(1), &snapshots));
}

#[test]
fn the_last_snapshot_is_its_own_newest_by_revision_and_never_one_that_is_being_deleted() {
    let demo = on_claim(None);
    let last = |was: &EtcdSnapshot, others: &[Arc<EtcdSnapshot>]| {
        Lineage::of(&demo, &[]).unwrap().last(was.stored(), others, at("01:00"))
    };
    let (ahead, foreign) = (taken(&demo, 7, "23:00"), taken(&applied_again(&demo), 99, "00:55"));
    for newer in [taken(&demo, 7, "00:50"), taken(&demo, 8, "00:50")] {
        let all = [newer, Arc::new(copied(&foreign))];
        assert_eq!(last(&ahead, &all).as_ref(), all[0].stored());
        assert_eq!(last(&foreign, &all).as_ref(), all[0].stored());
    }

    let mut unwanted = (*taken(&demo, 9, "00:59")).clone();
    unwanted.annotations_mut().insert(DELETE_FILE.to_owned(), "s1".to_owned());
    assert!(unwanted.is_file_unwanted() && !copied(&unwanted).is_file_unwanted());
    let all = [ahead, Arc::new(unwanted)];
    assert_eq!(last(&all[1], &all).as_ref(), all[0].stored());
}

#[test]
fn after_a_rollback_the_last_snapshot_is_of_the_data_that_serves() {
    let demo = on_claim(None);
    let before = taken(&demo, 99, "00:30");
    let lineage = Lineage::of(&demo, std::slice::from_ref(&before)).unwrap();
    assert_eq!(lineage.reached, 99);
    let all = [before, taken_by(&demo, catalog::successor(&lineage.writer), 7, "00:50")];
    let lineage = Lineage::of(&demo, &all).unwrap();
    assert_eq!(lineage.reached, 7);
    assert_eq!(lineage.last(all[0].stored(), &all, at("01:00")).as_ref(), all[1].stored());
}

#[test]
fn a_mover_has_no_deadline_and_on_a_node_can_read_what_another_user_saved() {
    let cluster = static_pods(1);
    let store = cluster.spec.backup.clone().unwrap().store;
    let job =
        Job::Fetch { seed: from_value(json!({"store": store})).unwrap(), cluster: "a".into() };
    let spec = |node| {
        let of = ("demo", Some(&cluster));
        json!(
            crate::mover_pod::pod(of, &snapshot(), (&job, &store), Default::default(), node, "i")
                .unwrap()
                .spec
        )
    };
    let added =
        |node| spec(node)["containers"][0]["securityContext"]["capabilities"]["add"].clone();
    assert_eq!([added(None), added(Some("n1"))], [Value::Null, json!(["DAC_OVERRIDE"])]);
    assert_eq!(spec(None)["activeDeadlineSeconds"], Value::Null);

    let state = |state: Value| {
        let container = |name, state| json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let status = json!({
            "startTime": at("01:00"),
            "initContainerStatuses": [container("mesh-init", json!({"terminated": {"exitCode": 0}}))],
            "containerStatuses": [container("mesh", json!({"running": {}})), container("save-snapshot", state)],
        });
        mover::state(&from_value(json!({"status": status})).unwrap(), at("23:00"))
    };
    assert_eq!(state(json!({"running": {}})), State::Working(None));
    assert!(matches!(state(json!({"waiting": {}})), State::Failed(_)));
}

#[test]
fn the_wait_for_a_container_counts_from_the_end_of_the_one_before() {
    let container = |name, state| json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let pod = json!({"spec": {"containers": [{"name": "prepare-data"}]}, "status": {
        "startTime": at("01:00"),
        "initContainerStatuses": [container("fetch-snapshot", json!({"terminated": {"exitCode": 0, "finishedAt": at("03:00")}}))],
        "containerStatuses": [container("prepare-data", json!({"waiting": {}}))],
    }});
    let state = |now| mover::state(&from_value(pod.clone()).unwrap(), at(now));
    assert_eq!(state("03:01"), State::Working(None));
    assert!(matches!(state("03:31"), State::Failed(_)));
}

#[test]
fn only_an_end_that_says_nothing_about_the_job_is_an_interruption() {
    let is_interrupted = |of_pod: Option<&str>, code: i32, reason: &str| {
        let container = |name, code, reason| json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": {"exitCode": code, "reason": reason}}});
        let containers = [container("mesh", 137, "Error"), container("rewind", code, reason)];
        let pod = json!({"status": {"reason": of_pod, "containerStatuses": containers}});
        mover::was_interrupted(&from_value(pod).unwrap())
    };
    assert!(is_interrupted(None, 75, "Error"));
    assert!(is_interrupted(None, 255, "Unknown"));
    assert!(is_interrupted(Some("Terminated"), 137, "ContainerStatusUnknown"));
    assert!(!is_interrupted(None, 1, "Error"));
    assert!(!is_interrupted(None, 137, "OOMKilled"));
    assert!(!is_interrupted(Some("Evicted"), 75, "Error"));
    let before_it_ran = |code: i32| {
        let first = json!({"name": "install-launcher", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": {"exitCode": code}}});
        let pod = json!({"status": {"phase": "Failed", "initContainerStatuses": [first]}});
        mover::was_interrupted(&from_value(pod).unwrap())
    };
    assert!(before_it_ran(255) && !before_it_ran(1));
}

#[test]
fn a_rewind_waits_for_a_log_that_is_late_but_not_for_ever() {
    use crate::rewind::{Logged, awaits_log};
    let interval = std::time::Duration::from_secs(5);
    let waits = |logged| {
        ["01:00", "01:05", "01:11"].map(|now| awaits_log(at("01:00"), interval, logged, at(now)))
    };
    assert_eq!(waits(Logged::Unknown), [true, true, false]);
    assert_eq!(waits(Logged::Until(at("00:59"))), [true, true, false]);
    assert_eq!(waits(Logged::Until(at("01:00"))), [true, false, false]);
    assert_eq!(waits(Logged::Off), [true, false, false]);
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
    let next = |schedule, last: Option<&str>| {
        let mut cluster = on_claim(schedule);
        let status = cluster.status.as_mut().unwrap().backup.insert(Default::default());
        status.last = last.and_then(|time| taken(&on_claim(None), 1, time).stored().cloned());
        due::turn(&cluster, at("13:00")).map(|turn| turn.map(|turn| turn.at))
    };
    assert_eq!(next(Some("0 */6 * * *"), None), Ok(Some(at("06:00"))));
    assert_eq!(next(Some("0 */6 * * *"), Some("06:00")), Ok(Some(at("12:00"))));
    assert_eq!(
        next(None, Some("06:00")),
        Ok(Some(at("06:00") + jiff::SignedDuration::from_hours(24)))
    );
    for bad in ["61 * * * *", "0 0 31 2 *", "0 0 0 * * *"] {
        assert_eq!(
            next(Some(bad), None).unwrap_err().reason,
            ProblemReason::InvalidSchedule,
            "{bad}"
        );
    }
}

#[test]
fn the_schedule_goes_on_when_a_clock_that_was_ahead_is_put_right() {
    let mut cluster = on_claim(Some("0 * * * *"));
    let status = cluster.status.as_mut().unwrap().backup.insert(Default::default());
    status.last = taken(&on_claim(None), 1, "22:00").stored().cloned();
    assert_eq!(due::turn(&cluster, at("01:30")).unwrap().unwrap().at, at("02:00"));

    let status = cluster.status.as_mut().unwrap().backup.as_mut().unwrap();
    status.scheduled_since = Some(MicroTime(at("22:00")));
    let turn = due::turn(&cluster, at("01:30")).unwrap().unwrap();
    assert_eq!((turn.since, turn.at), (at("01:30"), at("02:00")));
    // A snapshot that was taken for 02:00 by the wrong clock does not stand for this one.
    assert_ne!(turn.name, due::turn_after(&cluster, at("01:00")).unwrap().unwrap().name);
}

#[test]
fn only_a_change_of_minor_that_has_not_begun_asks_for_a_snapshot() {
    let mut cluster = on_claim(None);
    cluster.spec.version = "3.6.18".parse().unwrap();
    assert_eq!(due::before_upgrade(&cluster), None);
    cluster.spec.version = "3.7.4".parse().unwrap();
    assert!(due::before_upgrade(&cluster).unwrap().starts_with("demo-before-3-7-4-"));
    // Its generations begin anew, and the old snapshot must not pass for a fresh one.
    assert_ne!(due::before_upgrade(&applied_again(&cluster)), due::before_upgrade(&cluster));
    cluster.status.as_mut().unwrap().ledger.members[1].version = Some(cluster.spec.version);
    assert_eq!(due::before_upgrade(&cluster), None);
}

#[test]
fn a_tenants_snapshot_cannot_lead_to_a_nodes_folder() {
    let find =
        |url| restore::find(&on_claim(None), "s", Some(&after(snapshot(), "p", &saved(url))));
    assert_eq!(find("pvc://claim").unwrap().file.as_deref(), Some("f"));
    assert!(find("node://n1/var/lib/etcd").unwrap_err().message.contains("only static pods"));
}
