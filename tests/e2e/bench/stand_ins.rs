//! Fleets of stand-in members.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use quorate_e2e::api::{PODS, SECRETS};
use quorate_e2e::fleet::Fleet;
use quorate_e2e::until;
use serde_json::json;
use xtask::process::in_parallel;

use crate::footprint::{SETTLE, Usage, WATCH, cpu_of};
use crate::{Figure, figure, seconds};

/// What systemd and containerd give a process.
const OPEN_FILES: usize = 1024;
const UNREACHABLE: usize = 50;
const STRANGERS: usize = 10_000;

fn with_fleet(measure: impl FnOnce(&Fleet) -> Result<Vec<Figure>>) -> Result<Vec<Figure>> {
    Fleet::run(env::current_exe()?.parent().context("no folder")?, OPEN_FILES, measure)
}

pub fn hundred() -> Result<Vec<Figure>> {
    with_fleet(|fleet| {
        let mut figures = founded(fleet, 100)?;
        figures.push(repair(fleet, 0, "A repair among 100")?);
        fleet.silence(100 - UNREACHABLE..100)?;
        figures.push(repair(fleet, 1, "A repair while 50 of them are unreachable")?);
        Ok(figures)
    })
}

pub fn thousand() -> Result<Vec<Figure>> {
    with_fleet(|fleet| founded(fleet, 1000))
}

/// They share the machine, so their sum bounds the time.
fn cpu_by_party(fleet: &Fleet) -> Result<[(&'static str, Duration); 3]> {
    let ids = fleet.plane.process_ids();
    let all = ids.iter().map(|id| cpu_of(*id)).sum::<Result<Duration>>()?;
    let controllers = Usage::of(&ids)?.cpu;
    Ok([
        ("the controllers", controllers),
        ("kube-apiserver and its etcd", all.saturating_sub(controllers)),
        ("the stand-ins", cpu_of(std::process::id())?),
    ])
}

fn founded(fleet: &Fleet, count: usize) -> Result<Vec<Figure>> {
    let (what, ids) = (format!("{count} clusters"), fleet.plane.process_ids());
    let (started, before) = (Instant::now(), cpu_by_party(fleet)?);
    fleet.found(count)?;
    let mut figures = vec![seconds(format!("{what}: until all are ready"), started.elapsed())];
    for ((party, after), (_, before)) in cpu_by_party(fleet)?.into_iter().zip(before) {
        let row = format!("{what}: CPU of {party} to found each");
        figures.push(seconds(row, after.saturating_sub(before) / count as u32));
    }
    thread::sleep(SETTLE);
    let (requests, usage) = (fleet.plane.requests()?, Usage::of(&ids)?);
    thread::sleep(WATCH);
    figures.extend(Usage::of(&ids)?.figures(&usage, &format!("{what} at rest")));
    let after = fleet.plane.requests()?;
    (0..count).try_for_each(|number| fleet.is_ready(number))?;
    let each = (requests.reads + requests.writes) as f64 / count as f64;
    figures.extend([
        figure(format!("{what}: API requests to found each"), each, ""),
        figure(
            format!("{what} at rest: API reads in 20 s"),
            (after.reads - requests.reads) as f64,
            "",
        ),
        figure(
            format!("{what} at rest: API writes in 20 s"),
            (after.writes - requests.writes) as f64,
            "",
        ),
    ]);
    Ok(figures)
}

fn repair(fleet: &Fleet, number: usize, row: &str) -> Result<Figure> {
    let started = Instant::now();
    fleet.repair(number)?;
    let time = seconds(row, started.elapsed());
    until("", || fleet.is_ready(number)).map(|()| time)
}

pub fn among_strangers() -> Result<Vec<Figure>> {
    with_fleet(|fleet| {
        fleet.found(1)?;
        thread::sleep(SETTLE);
        let (ids, api) = (fleet.plane.process_ids(), &fleet.plane.api);
        let before = Usage::of(&ids)?.memory;
        in_parallel(&[0, 1, 2, 3], |lane| {
            (*lane..STRANGERS).step_by(4).try_for_each(|number| {
                let metadata = json!({"name": format!("other-{number}")});
                let (data, spec) = (
                    json!({"a": "b".repeat(1000)}),
                    json!({"containers": [{"name": "a", "image": "a"}]}),
                );
                api.create(SECRETS, &json!({"metadata": metadata, "stringData": data}))?;
                api.create(PODS, &json!({"metadata": metadata, "spec": spec})).map(drop)
            })
        })?;
        let grown = Usage::of(&ids)?.memory - before;
        Ok(vec![figure("Memory gained from 10,000 Pods and 10,000 Secrets of others", grown, "MB")])
    })
}
