//! What a namespace may do to the Pods in it.

use std::time::Duration;
use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use quorate_core::{Cause, amount, condition};
use quorate_e2e::api::{
    ACCOUNTS, CLAIMS, LIMIT_RANGES, NETWORK_POLICIES, PODS, QUOTAS, SECRETS, SERVICES, items, text,
};
use quorate_e2e::{Background, Cluster, MEMBERSHIP, S3, Scenario, scenario, throughout, until};
use serde_json::{Value, json};
use xtask::{images::IMAGE, install::NAMESPACE};

use crate::round_trip;

fn with_backups(s: &Scenario, mut spec: Value) -> Result<Cluster> {
    spec["backup"] = json!({"store": s.store_on_claim()?});
    s.found(spec)
}

fn is_mover(pod: &&Value) -> bool {
    items(&pod["spec"]["containers"]).any(|it| it["name"] == "save-snapshot")
}

#[test]
fn a_mesh_puts_its_own_containers_first() -> Result<()> {
    scenario("mesh", |s| {
        s.webhook(&[], |spec| {
            let added = [
                ("initContainers", ["cert-signer", "--version"]),
                ("containers", ["launcher", "idle"]),
            ];
            for (list, [program, word]) in added {
                let own = json!({
                    "name": format!("a-mesh-{program}"),
                    "image": IMAGE,
                    "command": [format!("/usr/local/bin/{program}"), word],
                    "securityContext": spec["containers"][0]["securityContext"],
                });
                spec[list] = [&own].into_iter().chain(items(&spec[list])).cloned().collect();
            }
            Ok(())
        })?;
        let demo = with_backups(s, json!({}))?;
        let member = demo.follower()?;
        assert_eq!(member.pod()?["spec"]["containers"][1]["name"], "etcd");
        member.wipe()?;
        member.delete_pod()?;
        demo.replaces(&member, Cause::DataLost)?;
        s.plugin()?.ends(0, "etcdctl demo -- get key")?;
        round_trip(s, &demo, json!({})).map(drop)
    })
}

#[test]
fn a_quota_demands_limits_and_every_pod_takes_the_users_settings() -> Result<()> {
    scenario("quota", |s| {
        let hard = json!({"limits.cpu": "8", "limits.memory": "16Gi"});
        s.api.create(QUOTAS, &json!({"metadata": {"name": "team"}, "spec": {"hard": hard}}))?;
        s.api.create(ACCOUNTS, &json!({"metadata": {"name": "etcd"}}))?;
        // It plays the user's scheduler.
        let webhook = s.webhook(&[], |spec| {
            spec["schedulerName"] = json!("default-scheduler");
            Ok(())
        })?;
        let demo = with_backups(s, json!({"replicas": 1}))?;
        round_trip(s, &demo, json!({}))?;

        let env = json!([{"name": "GOMAXPROCS", "value": "1"}]);
        let resources = json!({"limits": {"cpu": "300m", "memory": "300Mi"}});
        let template = json!({"resources": resources, "env": env, "serviceAccountName": "etcd", "schedulerName": "theirs"});
        demo.edit(json!({"podTemplate": template, "mover": {"resources": resources, "env": env}}))?;
        demo.ready()?;
        demo.snapshot("second")?;
        let seen = webhook.seen();
        for pod in [
            seen.iter().rfind(is_mover),
            seen.iter().rfind(|pod| pod["spec"]["containers"][0]["name"] == "etcd"),
        ] {
            let spec = &pod.context("there was no such Pod")?["spec"];
            assert_eq!([&spec["serviceAccountName"], &spec["schedulerName"]], ["etcd", "theirs"]);
            assert_eq!(spec["containers"][0]["resources"]["limits"]["cpu"], "300m");
            ensure!(items(&spec["containers"][0]["env"]).any(|it| *it == env[0]), "{spec}");
        }
        Ok(())
    })
}

/// The largest file in any emptyDir of this name below a kubelet's folder of Pods.
fn largest_in(pods: &Path, volume: &str) -> u64 {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let folders =
        entries(pods).map(|pod| pod.path().join("volumes/kubernetes.io~empty-dir").join(volume));
    folders
        .flat_map(|folder| entries(&folder))
        .filter_map(|file| Some(file.metadata().ok()?.len()))
        .max()
        .unwrap_or(0)
}

#[test]
fn a_database_is_larger_than_the_limit_on_ephemeral_storage() -> Result<()> {
    scenario("ephemeral", |s| {
        let limits = |bound: &str| json!({"spec": {"limits": [{"type": "Container", bound: {"ephemeral-storage": "10Mi"}}]}});
        let mut range = limits("default");
        range["metadata"] = json!({"name": "small"});
        s.api.create(LIMIT_RANGES, &range)?;
        let webhook = s.webhook(&[], |_| Ok(()))?;
        let demo = with_backups(s, json!({"replicas": 1}))?;
        demo.dial()?.fill(0..30)?;
        // The kubelet measures only now and then, so an eviction would be a matter of luck.
        let nodes = s.lab.nodes();
        let measuring = Background::repeat(Duration::from_millis(20), move || {
            let largest = nodes
                .iter()
                .map(|node| largest_in(&node.host_path("/var/lib/kubelet/pods"), "launcher"))
                .max();
            ensure!(largest < Some(10 << 20), "an emptyDir has a file of {largest:?} bytes");
            Ok(())
        });
        round_trip(s, &demo, json!({}))?;
        measuring.finish()?;
        let saver = || webhook.seen().iter().rfind(is_mover).cloned().context("there was no mover");
        let limit = text(&saver()?, "/spec/containers/0/resources/limits/ephemeral-storage")?;
        ensure!(amount(&limit) > amount("30Mi"), limit);

        s.api.patch(LIMIT_RANGES, "small", &limits("max"))?;
        demo.snapshot("second")?;
        let saver = saver()?;
        ensure!(items(&saver["spec"]["volumes"]).all(|it| it["emptyDir"].is_null()), "{saver}");
        Ok(())
    })
}

#[test]
fn a_policy_assigns_the_user_and_refuses_any_other() -> Result<()> {
    const ASSIGNED: u64 = 1_000_700_000;
    scenario("users", |s| {
        s.webhook(&[NAMESPACE], |spec| {
            for field in ["runAsUser", "fsGroup"] {
                let given = &spec["securityContext"][field];
                ensure!(given.is_null(), "unable to validate against any security context constraint: {field}: Invalid value: {given}");
                spec["securityContext"][field] = json!(ASSIGNED);
            }
            Ok(())
        })?;
        s.lab.kubectl(&["rollout", "restart", "deployments", "-n", NAMESPACE])?;
        s.lab.kubectl(&["rollout", "status", "deployments", "--timeout=3m", "-n", NAMESPACE])?;
        let system = s
            .api
            .in_namespace(NAMESPACE)
            .list(PODS, &format!("app.kubernetes.io/name={MEMBERSHIP}"))?;
        let demo = with_backups(s, json!({}))?;
        let is_assigned = |pod: &Value| pod["spec"]["securityContext"]["runAsUser"] == ASSIGNED;
        ensure!(system.iter().any(is_assigned) && is_assigned(&demo.leader()?.pod()?));
        round_trip(s, &demo, json!({})).map(drop)
    })
}

#[test]
fn a_namespace_denies_all_traffic_by_default() -> Result<()> {
    scenario("deny", |s| {
        let mut s3 = S3::new()?;
        s3.start()?;
        s.deny_by_default()?;
        let demo = s.create("demo", json!({"backup": {"store": s3.store(s, S3::PASSWORD)?}}))?;
        throughout(15, "it to be cut off", || {
            let is_available = demo
                .ledger()
                .ok()
                .and_then(|it| condition::holds(&it.conditions, condition::AVAILABLE));
            ensure!(is_available != Some(true), "it serves");
            Ok(())
        })?;
        demo.edit(json!({"networkPolicy": {"enabled": true}}))?;
        demo.condition(condition::READY, true, &["Ready"])?;
        ensure!(demo.leader()?.dial()?.get("key").is_err(), "a stranger got in");

        let policy = json!({"networkPolicy": {"enabled": true, "clients": [{"ipBlock": {"cidr": "10.77.0.0/24"}}]}});
        demo.edit(policy.clone())?;
        demo.ready()?;
        demo.logs()?;
        round_trip(s, &demo, policy)?;
        demo.edit(json!({"networkPolicy": null}))?;
        s.api.none_left(NETWORK_POLICIES, &demo.selector())
    })
}

#[test]
fn claims_services_and_secrets_carry_the_users_labels_for_as_long_as_the_spec_has_them()
-> Result<()> {
    scenario("metadata", |s| {
        let on_all = |extra: Value| json!({"objectMetadata": {"claims": extra, "services": extra, "secrets": extra}});
        let demo = s.found(on_all(
            json!({"labels": {"team": "a"}, "annotations": {"example.com/backup": "daily"}}),
        ))?;
        let pods = demo.pods()?;
        let all_have = |team: Value, note: Value| {
            until("each object to have them", || {
                for (kind, count) in [(CLAIMS, 3), (SERVICES, 4), (SECRETS, 6)] {
                    let objects = s.api.list(kind, &demo.selector())?;
                    ensure!(objects.len() == count, "there are {} of {kind:?}", objects.len());
                    for it in objects.iter().map(|it| &it["metadata"]) {
                        ensure!(
                            it["labels"]["team"] == team
                                && it["annotations"]["example.com/backup"] == note,
                            "{it}"
                        );
                    }
                }
                Ok(())
            })
        };
        all_have(json!("a"), json!("daily"))?;
        demo.edit(on_all(json!({"labels": {"team": "b"}, "annotations": null})))?;
        all_have(json!("b"), Value::Null)?;
        demo.edit(json!({"objectMetadata": null}))?;
        all_have(Value::Null, Value::Null)?;
        assert_eq!(demo.pods()?, pods);
        Ok(())
    })
}
