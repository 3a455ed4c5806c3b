//! What a settled cluster shows, and that it stays that way.

use std::fs;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{
    AVAILABLE, CONSISTENT, DEGRADED, PROGRESSING, SINGLE_CLUSTER, holds,
};
use quorate_core::{Health, labels};
use quorate_e2e::api::{BUDGETS, CLUSTERS, CONFIG_MAPS, Kind, MEMBERS, PODS, SERVICES};
use quorate_e2e::{Cluster, Scenario, Writer, scenario, throughout, until};
use serde_json::{Value, json};
use xtask::tools::DEFAULT_ETCD_VERSION;

/// Edits an object so that the field at `pointer` changes, and waits for the old value.
fn is_put_back(s: &Scenario, kind: Kind, name: &str, pointer: &str, edit: Value) -> Result<()> {
    let before = s.api.get(kind, name)?.pointer(pointer).cloned();
    ensure!(
        s.api.patch(kind, name, &edit)?.pointer(pointer) != before.as_ref(),
        "{edit} is no edit"
    );
    until(&format!("{pointer} of {name} to be put back"), || {
        let now = s.api.get(kind, name)?.pointer(pointer).cloned();
        ensure!(now == before, "it is {now:?}");
        Ok(())
    })
}

fn is_made_again(s: &Scenario, kind: Kind, name: &str, pointer: &str) -> Result<()> {
    let before = s.api.get(kind, name)?;
    s.api.delete(kind, name)?;
    until(&format!("{name} to be made again"), || {
        let now = s.api.get(kind, name)?;
        ensure!(now["metadata"]["uid"] != before["metadata"]["uid"], "the old one is still there");
        ensure!(now.pointer(pointer) == before.pointer(pointer), "it is {now}");
        Ok(())
    })
}

#[test]
fn puts_back_the_service_the_config_map_the_budget_and_the_labels() -> Result<()> {
    scenario("put-back", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let url = format!("https://demo-client.{}.svc:2379", s.namespace());
        assert_eq!(s.api.get(CONFIG_MAPS, "demo-endpoints")?["data"]["etcd-servers"], url);
        assert_eq!(s.api.get(CLUSTERS, "demo")?["status"]["endpoints"]["etcdServers"], url);
        let owner = &s.api.get(BUDGETS, "demo-voters")?["metadata"]["ownerReferences"][0];
        assert_eq!(owner["kind"], "EtcdCluster");
        let pods = demo.pods()?;

        for (kind, name, pointer, edit) in [
            (SERVICES, "demo-client", "/spec/selector", json!({"spec": {"selector": {"a": "b"}}})),
            (SERVICES, "demo-client", "/spec/ports", json!({"spec": {"ports": [{"port": 1}]}})),
            (CONFIG_MAPS, "demo-endpoints", "/data", json!({"data": {"etcd-servers": "none"}})),
            (BUDGETS, "demo-voters", "/spec", json!({"spec": {"minAvailable": 0}})),
        ] {
            is_put_back(s, kind, name, pointer, edit)?;
            is_made_again(s, kind, name, pointer)?;
        }
        let member = demo.leader()?.name;
        for (kind, label, value) in [
            (PODS, labels::ROLE, json!("learner")),
            (PODS, labels::ROLE, Value::Null),
            (PODS, labels::SERVING, Value::Null),
            (MEMBERS, labels::ROLE, json!("learner")),
        ] {
            let edit = json!({"metadata": {"labels": {label: value}}});
            is_put_back(s, kind, &member, "/metadata/labels", edit)?;
        }

        demo.ready()?;
        assert_eq!(demo.pods()?, pods, "none of this needs a restart");
        Writer::start(&demo)?.verify().map(drop)
    })
}

/// The controllers' writes in the namespace so far, also those that changed nothing.
fn writes(s: &Scenario) -> Result<Vec<String>> {
    let (log, ours) = (fs::read_to_string(s.lab.audit_log())?, format!("/{}/", s.namespace()));
    let lines = log.lines().filter(|line| line.contains(&ours));
    // The last line may be half written. The next look finds it whole.
    let entries = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    Ok(entries
        .map(|it| format!("{} {} {}", it["user"]["username"], it["verb"], it["requestURI"]))
        .collect())
}

fn status_is_true(demo: &Cluster) -> Result<()> {
    let ledger = demo.ledger()?;
    for (type_, expected) in [
        (AVAILABLE, true),
        (SINGLE_CLUSTER, true),
        (CONSISTENT, true),
        (PROGRESSING, false),
        (DEGRADED, false),
    ] {
        ensure!(holds(&ledger.conditions, type_) == Some(expected), "{type_} is not {expected}");
    }
    ensure!((ledger.replicas, ledger.ready_replicas) == (3, 3) && ledger.operation.is_none());
    for record in &ledger.members {
        let member = demo.member(&record.name);
        let status = member.dial()?.call(async |it| it.status().await)?;
        let id = status.header().context("no header")?.member_id();
        ensure!(
            record.id.is_some_and(|it| it.0 == id)
                && record.leader == (status.leader() == id)
                && record.health == Health::Healthy
                && record.version.is_some_and(|it| it.to_string() == status.version())
                && record.db_size.is_some()
                && record.node.as_deref() == Some(member.node()?.name()),
            "{record:?} is not {status:?}"
        );
    }
    Ok(())
}

#[test]
fn a_settled_cluster_has_a_true_status_and_causes_no_writes_for_a_minute() -> Result<()> {
    scenario("quiet", |s| {
        // The minute then holds several comparisons of hashes.
        let demo = s.found(json!({"healing": {"consistencyInterval": "15s"}}))?;
        until("status to agree with etcd", || status_is_true(&demo))?;
        // etcd may store its version seconds after it serves. That moves the size of so small a database.
        let (minor, _) = DEFAULT_ETCD_VERSION.rsplit_once('.').context("it has no patch")?;
        for voter in demo.voters()? {
            until("etcd to store its version", || {
                let status = voter.dial()?.call(async |it| it.status().await)?;
                let stored = status.storage_version();
                ensure!(stored.starts_with(minor), "it is {stored:?}");
                Ok(())
            })?;
        }
        // The next round of probes reports that.
        let settled = until("the last writes to land", || {
            let before = writes(s)?;
            throughout(7, "no write", || {
                ensure!(writes(s)? == before, "there was another");
                Ok(())
            })?;
            Ok(before.len())
        })?;
        ensure!(settled > 0, "the audit log missed the founding");
        throughout(60, "a cluster at rest", || {
            let later = writes(s)?.split_off(settled);
            ensure!(later.is_empty(), "it caused {later:#?}");
            Ok(())
        })
    })
}
