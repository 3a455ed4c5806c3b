//! What the API server accepts and refuses, by server-side dry run. It needs no controller.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_core::{API_VERSION, EtcdCluster};
use quorate_e2e::api::{Api, CLUSTERS, MEMBERS, refusal};
use quorate_e2e::{Cluster, scenario};
use serde_json::{Value, json};
use xtask::cargo::root;
use xtask::lab::Lab;

fn create(name: &str, spec: Value) -> Result<Value> {
    let api = Api::connect(&Lab::attach()?.kubeconfig(), "default")?;
    api.dry_run().create(CLUSTERS, &Cluster::manifest(name, spec))
}

/// Whatever is let in must also parse, or no controller would ever see it.
pub fn accepts(spec: Value) -> Result<EtcdCluster> {
    let stored = create("dry-run", spec.clone()).with_context(|| spec.to_string())?;
    serde_json::from_value(stored).with_context(|| format!("{spec} is let in but does not parse"))
}

pub fn rejects(spec: Value, message: &str) -> Result<()> {
    refused(create("dry-run", spec.clone()), message).with_context(|| spec.to_string())
}

pub fn refused(outcome: Result<Value>, message: &str) -> Result<()> {
    let Err(error) = outcome else { bail!("it was let in") };
    let said = refusal(&error).map(|status| status.message.as_str()).unwrap_or_default();
    ensure!(said.contains(message), "expected {message:?} in: {error:#}");
    ensure!(!said.contains("evaluating rule"), "a rule failed to run: {said}");
    Ok(())
}

/// Hands `test` a way to try edits of a paused cluster with `spec`.
pub fn editing(
    spec: Value,
    test: impl Fn(&dyn Fn(Value) -> Result<Value>) -> Result<()>,
) -> Result<()> {
    scenario("admission", |s| {
        let mut spec = spec;
        spec["paused"] = json!(true);
        s.create("demo", spec)?;
        test(&|edit| s.api.dry_run().patch(CLUSTERS, "demo", &json!({"spec": edit})))
    })
}

#[test]
fn accepts_every_example() -> Result<()> {
    scenario("examples", |s| {
        let files = fs::read_dir(root().join("deploy/examples"))?.collect::<Result<Vec<_>, _>>()?;
        let mut clusters = 0;
        for file in files {
            let is_static = fs::read_to_string(file.path())?.contains("staticPods:");
            let namespace = if is_static { SYSTEM_NAMESPACE } else { s.namespace() };
            let file = format!("--filename={}", file.path().display());
            let create = ["create", "--dry-run=server", "-ojson", "-n", namespace, &file];
            let stored = s.lab.kubectl(&create)?;
            for object in serde_json::Deserializer::from_str(&stored).into_iter::<Value>() {
                let object = object?;
                if object["kind"] == "EtcdCluster" {
                    serde_json::from_value::<EtcdCluster>(object).context(file.clone())?;
                    clusters += 1;
                }
            }
        }
        ensure!(clusters > 0, "no example has an EtcdCluster");
        Ok(())
    })
}

#[test]
fn accepts_replicas_and_version_alone_and_fills_in_safe_defaults() -> Result<()> {
    let spec = &create("dry-run", json!({}))?["spec"];
    assert_eq!(spec["storage"], json!({"size": "8Gi", "medium": "Disk", "whenDeleted": "Retain"}));
    assert_eq!(spec["budget"]["enabled"], true);
    assert_eq!(spec["healing"]["grace"], "5m");
    Ok(())
}

#[test]
fn accepts_0_to_9_replicas() -> Result<()> {
    (0..=9).try_for_each(|replicas| accepts(json!({"replicas": replicas})).map(drop))
}

#[test]
fn rejects_negative_or_over_9_replicas() -> Result<()> {
    rejects(json!({"replicas": -1}), "replicas must be from 0 to 9")?;
    rejects(json!({"replicas": 10}), "replicas must be from 0 to 9")
}

#[test]
fn rejects_bad_replicas_through_the_scale_subresource() -> Result<()> {
    scenario("admission", |s| {
        s.create("demo", json!({"paused": true, "storage": {"medium": "Memory"}}))?;
        let scale = |to: u8| {
            s.api.dry_run().patch(CLUSTERS, "demo/scale", &json!({"spec": {"replicas": to}}))
        };
        scale(5)?;
        refused(scale(10), "replicas must be from 0 to 9")?;
        refused(scale(0), "would erase a cluster with Memory storage")
    })
}

#[test]
fn accepts_a_version_with_or_without_its_v() -> Result<()> {
    for version in ["3.5.19", "3.6.17", "3.7.0"] {
        let plain = accepts(json!({"version": version}))?;
        assert_eq!(plain.spec, accepts(json!({"version": format!("v{version}")}))?.spec);
    }
    Ok(())
}

#[test]
fn rejects_an_unsupported_version() -> Result<()> {
    ["3.4.37", "3.5.18", "3.8.0", "4.0.0", "3.6", "3.6.x", "latest", ""]
        .into_iter()
        .try_for_each(|version| rejects(json!({"version": version}), "unsupported version"))
}

#[test]
fn rejects_an_upgrade_from_too_old_a_patch_and_names_the_one_to_take() -> Result<()> {
    [("3.5.31", "3.6.17", "3.5.32"), ("3.6.10", "3.7.4", "3.6.11")].into_iter().try_for_each(
        |(from, to, floor)| {
            editing(json!({"version": from}), |edit| {
                edit(json!({"version": floor}))?;
                refused(edit(json!({"version": to})), floor)
            })?;
            editing(json!({"version": to}), |edit| refused(edit(json!({"version": from})), floor))
        },
    )
}

#[test]
fn rejects_a_window_that_is_no_time_of_day() -> Result<()> {
    let window = |start| json!({"maintenance": {"defragment": {"window": {"start": start, "duration": "2h"}}}});
    accepts(window("23:59"))?;
    ["24:00", "2:30", "noon"]
        .into_iter()
        .try_for_each(|start| rejects(window(start), "time of day"))
}

#[test]
fn rejects_skipping_a_minor_version() -> Result<()> {
    editing(json!({"version": "3.5.36"}), |edit| {
        edit(json!({"version": "v3.6.17"}))?;
        refused(edit(json!({"version": "latest"})), "unsupported version")?;
        refused(edit(json!({"version": "3.7.4"})), "one minor version at a time")
    })
}

#[test]
fn rejects_a_smaller_volume_or_another_medium() -> Result<()> {
    editing(json!({"storage": {"size": "9Gi"}}), |edit| {
        edit(json!({"storage": {"size": "9216Mi"}}))?;
        edit(json!({"storage": {"size": "10Gi"}}))?;
        refused(edit(json!({"storage": {"size": "9G"}})), "a volume cannot shrink")?;
        refused(edit(json!({"storage": {"size": null}})), "a volume cannot shrink")?;
        refused(edit(json!({"storage": null})), "a volume cannot shrink")?;
        refused(edit(json!({"storage": {"medium": "Memory"}})), "storage.medium cannot change")
    })
}

#[test]
fn rejects_storage_that_cannot_work() -> Result<()> {
    for size in ["1Mi", "1GB", "-1Gi", "large", "1e9"] {
        rejects(json!({"storage": {"size": size}}), "a size of at least 512Mi")?;
    }
    rejects(json!({"etcd": {"quota": "3969Mi"}}), "at least twice etcd.quota plus 256Mi")?;
    rejects(json!({"replicas": 0, "storage": {"medium": "Memory"}}), "would erase a cluster")?;
    let storage = json!({"medium": "Memory", "storageClassName": "fast"});
    rejects(json!({"storage": storage}), "remove storageClassName")
}

#[test]
fn accepts_flags_that_are_the_users_own() -> Result<()> {
    let flags = ["--log-level=debug", "--enable-pprof", "--snapshot-count=1000"];
    assert_eq!(accepts(json!({"etcd": {"extraArgs": flags}}))?.spec.etcd.extra_args, flags);
    Ok(())
}

#[test]
fn rejects_flags_that_quorate_must_own() -> Result<()> {
    let rejects = |flag, message| rejects(json!({"etcd": {"extraArgs": [flag]}}), message);
    for flag in [
        "--name=a",
        "--data-dir=/tmp",
        "--force-new-cluster",
        "--initial-cluster-state=new",
        "--listen-client-urls=http://0.0.0.0:2379",
        "--client-cert-auth=false",
        "--peer-trusted-ca-file=/ca",
        "--quota-backend-bytes=1",
    ] {
        rejects(flag, "Quorate owns this flag")?;
    }
    ["-name=a", "--name a", "debug"].into_iter().try_for_each(|it| rejects(it, "one item"))
}

#[test]
fn rejects_a_name_that_cannot_be_a_services() -> Result<()> {
    create(&"a".repeat(56), json!({}))?;
    ["1st", "a.b", &"a".repeat(57)]
        .into_iter()
        .try_for_each(|name| refused(create(name, json!({})), "becomes part of Service names"))
}

#[test]
fn accepts_resources_as_numbers_or_as_text() -> Result<()> {
    let resources = json!({"requests": {"cpu": 1, "memory": 1 << 30}, "limits": {"cpu": "1500m"}});
    let cluster = accepts(json!({"podTemplate": {"resources": resources}}))?;
    let requests = cluster.spec.pod_template.resources.and_then(|it| it.requests);
    assert_eq!(requests.context("no requests")?["cpu"].0, "1");
    Ok(())
}

#[test]
fn rejects_resources_that_are_no_quantities() -> Result<()> {
    let resources = json!({"requests": {"memory": "2 GB"}});
    rejects(json!({"podTemplate": {"resources": resources}}), "requests.memory")
}

#[test]
fn rejects_other_malformed_settings() -> Result<()> {
    let labels = json!({"quorate.dev/role": "voter"});
    rejects(json!({"podTemplate": {"metadata": {"labels": labels}}}), "Quorate's own")?;
    rejects(json!({"image": "my etcd"}), "no spaces")?;
    rejects(json!({"healing": {"grace": "1s"}}), "a time of at least 5s")?;
    rejects(json!({"healing": {"joinDeadline": "1w"}}), "a time of at least 10s")?;
    rejects(json!({"tls": {"caSecretName": "other/ca"}}), "the cluster's own namespace")?;
    rejects(json!({"tls": {"extraSANs": ["https://a.example"]}}), "no scheme or port")?;
    let compaction = json!({"mode": "Revision", "retention": "1h"});
    rejects(json!({"etcd": {"autoCompaction": compaction}}), "retention must be")
}

#[test]
fn accepts_names_and_addresses_as_extra_sans() -> Result<()> {
    let sans = ["etcd.example.com", "*.example.com", "192.0.2.1", "2001:db8::1"];
    assert_eq!(accepts(json!({"tls": {"extraSANs": sans}}))?.spec.tls.extra_sans, sans);
    Ok(())
}

#[test]
fn rejects_any_change_to_a_members_identity() -> Result<()> {
    scenario("admission", |s| {
        let member = json!({
            "apiVersion": API_VERSION,
            "kind": "EtcdMember",
            "metadata": {"name": "a"},
            "spec": {"cluster": "demo", "peerURL": "https://a:2380"},
        });
        s.api.create(MEMBERS, &member)?;
        let edit = |name, spec| s.api.dry_run().patch(MEMBERS, name, &json!({"spec": spec}));
        refused(edit("a", json!({"peerURL": "https://b:2380"})), "identity cannot change")?;
        refused(edit("a/scale", json!({"replicas": 2})), "scale its EtcdCluster")
    })
}
