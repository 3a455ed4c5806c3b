//! The controllers' memory, CPU and writes: at rest, in a fleet, and among objects of others.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{PODS, SECRETS};
use quorate_e2e::{Scenario, patiently};
use serde_json::json;
use xtask::process::in_parallel;

use crate::{Figure, figure, seconds};

/// As the kernel cuts their names.
const CONTROLLERS: [&str; 6] = [
    "cluster-members",
    "member-pods",
    "cert-signer",
    "endpoint-publis",
    "pdb-manager",
    "snapshot-manage",
];
const WATCH: Duration = Duration::from_secs(20);
const STRANGERS: usize = 10_000;

/// The anonymous memory in KiB and the nanoseconds on a CPU of each process, by controller.
fn processes() -> Result<BTreeMap<&'static str, Vec<(u64, u64)>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let first = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    for folder in fs::read_dir("/proc")?.flatten().map(|it| it.path()) {
        let Ok(state) = fs::read_to_string(folder.join("status")) else { continue };
        let Some(name) =
            CONTROLLERS.into_iter().find(|it| state.starts_with(&format!("Name:\t{it}\n")))
        else {
            continue;
        };
        let memory =
            state.split_once("RssAnon:").and_then(|(_, rest)| first(rest)).context("no RssAnon")?;
        let threads = fs::read_dir(folder.join("task"))?.flatten();
        let time = threads
            .filter_map(|it| first(&fs::read_to_string(it.path().join("schedstat")).ok()?))
            .sum();
        found.entry(name).or_default().push((memory, time));
    }
    ensure!(found.len() == CONTROLLERS.len(), "only {:?} run", found.keys());
    Ok(found)
}

fn megabytes(kibibytes: u64) -> f64 {
    kibibytes as f64 * 1024.0 / 1e6
}

fn memory() -> Result<f64> {
    Ok(megabytes(processes()?.values().flatten().map(|it| it.0).sum()))
}

fn resting(s: &Scenario, what: &str) -> Result<Vec<Figure>> {
    let look = || -> Result<_> {
        let time: u64 = processes()?.values().flatten().map(|it| it.1).sum();
        Ok((time, fs::read_to_string(s.lab.audit_log())?.lines().count()))
    };
    thread::sleep(WATCH / 4);
    let before = look()?;
    thread::sleep(WATCH);
    let after = look()?;
    let leaders = processes()?.values().filter_map(|it| it.iter().map(|it| it.0).max()).sum();
    Ok(vec![
        figure(format!("{what}: anonymous memory of the six leaders"), megabytes(leaders), "MB"),
        figure(format!("{what}: the same with their standbys"), memory()?, "MB"),
        figure(
            format!("{what}: CPU of all twelve"),
            (after.0 - before.0) as f64 / WATCH.as_nanos() as f64 * 100.0,
            "% of a core",
        ),
        figure(
            format!("{what}: API writes in 20 s, Leases aside"),
            (after.1 - before.1) as f64,
            "writes",
        ),
    ])
}

pub fn at_rest(s: &Scenario) -> Result<Vec<Figure>> {
    s.found(json!({}))?;
    resting(s, "One cluster at rest")
}

pub fn twenty(s: &Scenario) -> Result<Vec<Figure>> {
    let started = Instant::now();
    let create = |number| s.create(&format!("c{number}"), json!({}));
    for cluster in (0..20).map(create).collect::<Result<Vec<_>>>()? {
        patiently(&cluster.name, || {
            cluster.voters().and_then(|voters| {
                ensure!(voters.len() == 3, "it has {voters:?}");
                cluster.serves(&voters)
            })
        })?;
    }
    let time = seconds("Create 20 clusters of 3 at once", started.elapsed());
    for number in 0..20 {
        quorate_e2e::Cluster::new(s, &format!("c{number}")).ready()?;
    }
    Ok([time].into_iter().chain(resting(s, "20 clusters at rest")?).collect())
}

/// No scheduler takes the Pods, so they cost the nodes nothing.
pub fn among_strangers(s: &Scenario) -> Result<Vec<Figure>> {
    s.found(json!({"replicas": 1}))?;
    let (before, api) = (memory()?, &s.api);
    let spec = json!({
        "schedulerName": "none",
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "a", "image": "a", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}],
    });
    in_parallel(&[0, 1, 2, 3], |lane| {
        (*lane..STRANGERS).step_by(4).try_for_each(|number| {
            let metadata = json!({"name": format!("other-{number}"), "labels": {"other": "true"}});
            api.create(
                SECRETS,
                &json!({"metadata": metadata, "stringData": {"a": "b".repeat(1000)}}),
            )?;
            api.create(PODS, &json!({"metadata": metadata, "spec": spec})).map(drop)
        })
    })?;
    let grown = memory()? - before;
    for kind in ["pods", "secrets"] {
        let path = format!("/api/v1/namespaces/{}/{kind}?labelSelector=other", s.namespace());
        // One request may time out before it has deleted them all.
        patiently("", || s.kubectl(&["delete", "--raw", &path]))?;
    }
    Ok(vec![figure("Memory gained from 10,000 Pods and 10,000 Secrets of others", grown, "MB")])
}
