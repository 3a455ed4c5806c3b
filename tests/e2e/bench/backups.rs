//! Snapshots beside etcdctl's, a restore and a recovery.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};
use quorate_e2e::api::{SNAPSHOTS, text};
use quorate_e2e::{Scenario, until_every};
use serde_json::json;

use crate::changes::serving;
use crate::{Figure, POLL, figure, seconds};

pub fn snapshots(s: &Scenario) -> Result<Vec<Figure>> {
    let storage = json!({"size": "8Gi", "whenDeleted": "Delete"});
    let demo = s.found(
        json!({"replicas": 1, "storage": storage, "backup": quorate_e2e::without_log(&s.store_on_claim()?)}),
    )?;
    // The first makes the store's volume.
    demo.snapshot("empty")?;
    let mut figures = Vec::new();
    for (from, size) in [(0, 100), (100, 1000)] {
        demo.dial()?.fill(from..size)?;
        let (started, file) = (Instant::now(), s.store_folder()?.join("etcdctl.db"));
        demo.save_with_etcdctl(&file)?;
        figures.push(seconds(format!("etcdctl snapshot save, {size} MiB"), started.elapsed()));
        fs::remove_file(file)?;

        let (started, name, mut peak) = (Instant::now(), format!("of-{size}"), None);
        demo.ask_for_snapshot(&name)?;
        until_every(POLL, "", || {
            peak = peak.max(movers_peak());
            text(&s.api.get(SNAPSHOTS, &name)?, "/status/stored/file")
        })?;
        figures.push(seconds(format!("An EtcdSnapshot, {size} MiB"), started.elapsed()));
        let peak = f64::from(peak.context("no mover was seen")?) / 1024.0;
        figures.push(figure(format!("Its peak memory, {size} MiB"), peak, "MiB"));
    }
    let started = Instant::now();
    let restore = json!({"restore": {"snapshot": "of-100"}});
    serving(
        &s.create("copy", json!({"replicas": 1, "storage": storage, "bootstrap": restore}))?,
        1,
        None,
    )?;
    figures.push(seconds("Restore one member, 100 MiB", started.elapsed()));
    Ok(figures)
}

/// The high-water mark of snapshot-mover's resident memory, in KiB.
pub fn movers_peak() -> Option<u32> {
    let mut states = fs::read_dir("/proc")
        .ok()?
        .flatten()
        .filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    let state = states.find(|it| it.starts_with("Name:\tsnapshot-mover\n"))?;
    state.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

pub fn recovery(s: &Scenario) -> Result<Vec<Figure>> {
    let demo = s.found(json!({}))?;
    let voters = demo.voters()?;
    voters[2].dial()?.fill(0..100)?;
    let outage = demo.lose(&voters[..2])?;
    let started = Instant::now();
    demo.edit(json!({"requests": {"recover": {"outage": outage}}}))?;
    until_every(POLL, "a write", || {
        // A write to the old cluster would hang until its deadline.
        demo.ledger()?.recovery.filter(|it| it.done).context("it is not rebuilt")?;
        demo.dial()?.put("key", "value")
    })?;
    Ok(vec![seconds("From a recovery request to a write, 100 MiB", started.elapsed())])
}
