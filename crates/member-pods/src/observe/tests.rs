use quorate_core::{Action, Order, PodState, Problem, ProblemReason::*};
use quorate_launcher::{Permit, Verdict, VerdictKind};
use serde_json::{Value, json};

use super::node_affinity::is_stranded;
use super::*;
use crate::samples::{blueprint, first_start, member, order};
use crate::{PodFacts, PodLabels};

const MARKS: PodLabels = PodLabels { role: None, permit: Permit::Pending };

fn with_facts<T>(status: Value, read: impl FnOnce(PodFacts) -> T) -> T {
    let (member, order) = (member(), order(Action::Run));
    let blueprint = blueprint(&member, &order);
    let mut pod = blueprint.pod(MARKS, "quorate:1");
    pod.spec.as_mut().unwrap().node_name = Some("n1".to_owned());
    pod.status = serde_json::from_value(status).unwrap();
    let now = "2030-01-01T00:00:10Z".parse().unwrap();
    read(pod::facts(&pod, &blueprint, &Lookups::default(), now))
}

fn etcd(state: &Value, last_state: &Value, restarts: u32) -> Value {
    json!({"containerStatuses": [{
        "name": "etcd", "image": "etcd:9", "restartCount": restarts,
        "state": state, "lastState": last_state,
    }]})
}

fn exited(code: i32, message: &str) -> Value {
    json!({"terminated": {
        "exitCode": code, "message": message, "reason": "Error",
        "startedAt": "2030-01-01T00:00:00Z", "finishedAt": "2030-01-01T00:00:01Z",
    }})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

fn trouble_of(status: Value) -> Option<Problem> {
    with_facts(status, |facts| facts.trouble)
}

#[test]
fn a_verdict_counts_only_while_it_is_the_containers_last_word() {
    let verdict = Verdict::new(VerdictKind::DataMissing, "gone");
    let (refusal, none) = (exited(78, &verdict.to_json()), json!({}));
    let backoff = waiting("CrashLoopBackOff", "");
    for (state, last, counts) in [
        (&refusal, &none, true),
        (&backoff, &refusal, true),
        (&json!({"running": {}}), &refusal, false),
        (&exited(1, "I/O error"), &refusal, false),
    ] {
        let found = with_facts(etcd(state, last, 1), |facts| facts.verdict);
        assert_eq!(found.as_ref(), counts.then_some(&verdict), "{state}");
    }
}

#[test]
fn a_crash_loop_is_named_by_its_cause_without_a_timestamp() {
    let fatal = r#"cut off"}
{"level":"fatal","ts":"2030-01-01T00:00:01Z","msg":"discovery failed","error":"no peers"}
{"level":"info","ts":"2030-01-01T00:00:01Z","msg":"closed"}"#;
    let usage = "flag provided but not defined: -typo\nUsage:\n\n  etcd [flags]\n    Start.";
    for (code, log, words) in [
        (1, fatal, "discovery failed: no peers"),
        (2, usage, "flag provided but not defined: -typo"),
        (1, "launcher: /data: Permission denied", "launcher: /data: Permission denied"),
        (137, fatal, "Error"),
    ] {
        let message = format!("etcd keeps exiting with code {code}: {words}");
        let exit = exited(code, log);
        for state in [&exit, &waiting("CrashLoopBackOff", "back-off 20s")] {
            assert_eq!(
                trouble_of(etcd(state, &exit, 2)),
                Some(Problem::new(StartFailed, &message))
            );
        }
    }
}

#[test]
fn a_failing_metrics_proxy_is_not_hidden_by_a_running_etcd() {
    let mut status = etcd(&json!({"running": {}}), &json!({}), 0);
    assert!(with_facts(status.clone(), |facts| facts.retrying));
    let proxy = json!({"name": "metrics", "restartCount": 2, "state": exited(1, "no key")});
    status["containerStatuses"].as_array_mut().unwrap().push(proxy);
    let problem = Problem::new(StartFailed, "metrics keeps exiting with code 1: no key");
    assert_eq!(with_facts(status, |facts| (facts.trouble, facts.retrying)), (Some(problem), false));
}

#[test]
fn a_restore_that_is_cut_short_has_failed_only_after_six_tries() {
    let running = json!({"running": {"startedAt": "2030-01-01T00:00:02Z"}});
    let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    for (code, restarts, state, reason) in [
        (0, 2, &running, None),
        (75, 1, &running, None),
        (143, 1, &running, None),
        (75, 1, &waiting, Some(Interrupted)),
        (75, 5, &running, Some(Interrupted)),
        (75, 5, &waiting, Some(RestoreFailed)),
        (1, 1, &running, Some(RestoreFailed)),
    ] {
        let fetch = json!({"name": "fetch-snapshot", "restartCount": restarts, "state": state, "lastState": exited(code, "why")});
        let found = trouble_of(json!({"initContainerStatuses": [fetch]}));
        assert_eq!(found, reason.map(|it| Problem::new(it, "why")), "{code} {restarts}");
    }
}

#[test]
fn an_ordinary_start_or_a_single_exit_is_no_trouble() {
    let unscheduled = |message: &str| {
        json!({"conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        ]})
    };
    let none = json!({});
    assert_eq!(trouble_of(unscheduled("pod has unbound immediate PersistentVolumeClaims.")), None);
    assert_eq!(trouble_of(etcd(&waiting("PodInitializing", ""), &none, 0)), None);
    assert_eq!(trouble_of(etcd(&exited(137, ""), &none, 0)), None);

    let full = trouble_of(unscheduled("3 Insufficient cpu. preemption: 0/3 nodes"));
    assert_eq!(full, Some(Problem::new(Unschedulable, "no node fits: 3 Insufficient cpu.")));
    let pull = trouble_of(etcd(&waiting("ErrImagePull", "not found"), &none, 0));
    assert_eq!(
        pull,
        Some(Problem::new(ImagePullFailed, "the image etcd:9 does not pull: not found"))
    );
    let warning = r#"MountVolume.SetUp failed for volume "tls" : secret "a-tls" not found"#;
    let mount = trouble::trouble(&Pod::default(), Some(warning), Timestamp::UNIX_EPOCH);
    assert_eq!(mount.map(|problem| problem.reason), Some(SecretMissing));
}

#[test]
fn a_pod_that_failed_before_it_ran_was_rejected() {
    let failed = |mut status: Value| {
        (status["phase"], status["message"]) = (json!("Failed"), json!("forbidden sysctl"));
        with_facts(status, |facts| (facts.rejected.is_some(), facts.trouble))
    };
    let problem = Problem::new(StartFailed, "the kubelet rejects the Pod: forbidden sysctl");
    assert_eq!(failed(json!({})), (true, Some(problem)));
    assert_eq!(failed(etcd(&exited(137, ""), &json!({}), 0)), (false, None));
}

#[test]
fn a_pod_as_it_was_built_needs_no_change() {
    let read = |facts: PodFacts| (facts.state, facts.permit, facts.drifted);
    assert_eq!(with_facts(json!({}), read), (PodState::Starting, Permit::Pending, false));

    let member = member();
    let mut order = Order { first_start: Some(first_start(None)), ..order(Action::Run) };
    let pod = blueprint(&member, &order).pod(MARKS, "quorate:1");
    assert_eq!(starts_with_other_peers(&pod, &blueprint(&member, &order)), None);
    order.first_start.as_mut().unwrap().peers.pop();
    let peers = starts_with_other_peers(&pod, &blueprint(&member, &order));
    assert_eq!(peers.as_deref(), Some("demo-a=https://demo-a.apps.svc:2380"));
}

#[test]
fn an_object_is_ours_by_its_labels_or_else_by_its_owner() {
    let (member, order) = (member(), order(Action::Run));
    let blueprint = blueprint(&member, &order);
    let owned = blueprint.pod_marks();
    assert!(is_ours(&blueprint, &ObjectMeta { owner_references: None, ..owned.clone() }));
    assert!(is_ours(&blueprint, &ObjectMeta { labels: None, ..owned.clone() }));
    assert!(!is_ours(&blueprint, &ObjectMeta::default()));
    for (incarnation, name) in [("earlier", "demo-a"), ("life", "demo-b")] {
        let labels = Some(labels::of_member("demo", incarnation, name));
        assert!(!is_ours(&blueprint, &ObjectMeta { labels, ..owned.clone() }));
    }
}

#[test]
fn a_volume_is_stranded_only_if_it_is_tied_to_one_node_that_is_gone() {
    let node: ObjectMeta =
        serde_json::from_value(json!({"name": "n2", "labels": {"host": "n2", "zone": "a"}}))
            .unwrap();
    let rule = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
    let term = |rules: &[Value]| json!({"matchExpressions": rules});
    for (terms, stranded) in [
        (json!([]), false),
        (json!([term(&[rule("zone", "a")])]), false),
        (json!([term(&[rule("zone", "empty")])]), false),
        (json!([term(&[rule("host", "n1")]), term(&[rule("zone", "empty")])]), false),
        (json!([term(&[rule("kubernetes.io/hostname", "short-name")])]), true),
        (json!([term(&[rule("host", "n1")]), term(&[rule("host", "n2")])]), false),
        (json!([term(&[rule("zone", "a"), rule("host", "n1")])]), true),
        (json!([{"matchFields": [rule("metadata.name", "n1")]}]), true),
    ] {
        let volume = json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}});
        let volume = serde_json::from_value(volume).unwrap();
        assert_eq!(is_stranded(&volume, "n1", [&node].into_iter()), stranded, "{terms}");
    }
}
