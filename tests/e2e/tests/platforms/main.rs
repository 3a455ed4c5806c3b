//! Other people's clusters and stores, one test at a time, from the chart with its defaults.

mod files;
mod namespaces;
mod nodes;
mod stores;

use anyhow::Result;
use quorate_e2e::{Cluster, Scenario};
use serde_json::{Value, json};

/// Takes a snapshot of `demo`, and restores it as one member with `spec`. Returns that cluster.
fn round_trip(s: &Scenario, demo: &Cluster, mut spec: Value) -> Result<Cluster> {
    quorate_e2e::until("", || demo.dial()?.put("key", s.namespace()))?;
    demo.snapshot("first")?;
    (spec["replicas"], spec["bootstrap"]) = (json!(1), json!({"restore": {"snapshot": "first"}}));
    let copy = s.create("copy", spec)?;
    copy.ready()?;
    assert_eq!(read(&copy, "key")?.as_deref(), Some(s.namespace()));
    Ok(copy)
}

/// Waits for kube-proxy to learn of the Service.
fn read(cluster: &Cluster, key: &str) -> Result<Option<String>> {
    quorate_e2e::until("", || cluster.dial()?.get(key))
}

/// Status shows the end of a live log only once a minute, so this asks the store.
fn logged(s: &Scenario, cluster: &Cluster, revision: i64) -> Result<()> {
    quorate_e2e::until("the log to have that revision", || {
        let listed = s.plugin()?.ends(0, &format!("snapshots {}", cluster.name))?;
        anyhow::ensure!(listed.contains(&format!(" to {revision})")), listed);
        Ok(())
    })
}
