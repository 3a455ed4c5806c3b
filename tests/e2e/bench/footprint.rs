//! The controllers' memory, CPU and writes at rest.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CLUSTERS, PODS};
use quorate_e2e::{CONTROLLERS, Scenario, patiently};
use serde_json::json;

use crate::{Figure, figure, seconds};

pub const SETTLE: Duration = Duration::from_secs(5);
pub const WATCH: Duration = Duration::from_secs(20);

pub struct Usage {
    /// In MB, as the next.
    leaders: f64,
    pub memory: f64,
    pub cpu: Duration,
}

fn first(text: &str) -> Option<u64> {
    text.split_whitespace().next()?.parse().ok()
}

/// Of the threads that a process has now.
pub fn cpu_of(id: u32) -> Result<Duration> {
    let threads = fs::read_dir(format!("/proc/{id}/task"))?.flatten();
    let times =
        threads.filter_map(|it| first(&fs::read_to_string(it.path().join("schedstat")).ok()?));
    Ok(Duration::from_nanos(times.sum()))
}

impl Usage {
    /// Of the controllers among these processes.
    pub fn of(process_ids: &[u32]) -> Result<Self> {
        let (mut memory, mut cpu) = (BTreeMap::<_, Vec<_>>::new(), Duration::ZERO);
        for id in process_ids {
            let Ok(state) = fs::read_to_string(format!("/proc/{id}/status")) else { continue };
            // The kernel cuts a name short.
            let is_it = |name: &&str| state.starts_with(&format!("Name:\t{name:.15}\n"));
            let Some(name) = CONTROLLERS.into_iter().find(is_it) else { continue };
            let kibibytes = state.split_once("RssAnon:").and_then(|(_, rest)| first(rest));
            memory.entry(name).or_default().push(kibibytes.context("no RssAnon")? as f64 * 1024e-6);
            cpu += cpu_of(*id)?;
        }
        ensure!(memory.len() == CONTROLLERS.len(), "only {:?} run", memory.keys());
        eprintln!("{memory:.1?}");
        let leaders = memory.values().map(|it| it.iter().copied().fold(0.0, f64::max)).sum();
        Ok(Self { leaders, memory: memory.values().flatten().sum(), cpu })
    }

    /// `before` is from [`WATCH`] earlier.
    pub fn figures(&self, before: &Self, what: &str) -> [Figure; 3] {
        let cpu = self.cpu.saturating_sub(before.cpu).div_duration_f64(WATCH) * 100.0;
        [
            figure(format!("{what}: anonymous memory of the seven leaders"), self.leaders, "MB"),
            figure(format!("{what}: the same with their standbys"), self.memory, "MB"),
            figure(format!("{what}: CPU of all fourteen"), cpu, "% of a core"),
        ]
    }
}

pub fn processes() -> Result<Vec<u32>> {
    let all = fs::read_dir("/proc")?.flatten();
    Ok(all.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect())
}

pub fn resting(s: &Scenario, what: &str) -> Result<Vec<Figure>> {
    let all = processes()?;
    let writes = || anyhow::Ok(fs::read_to_string(s.lab.audit_log())?.lines().count());
    thread::sleep(SETTLE);
    let before = (Usage::of(&all)?, writes()?);
    thread::sleep(WATCH);
    let mut figures = Vec::from(Usage::of(&all)?.figures(&before.0, what));
    figures.push(figure(format!("{what}: API writes in 20 s"), (writes()? - before.1) as f64, ""));
    Ok(figures)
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
    let figures = [time].into_iter().chain(resting(s, "20 clusters at rest")?).collect();
    // Pods outlive their cluster, and sixty that stop would take the next run's cores.
    s.api.names(CLUSTERS, "")?.iter().try_for_each(|name| s.api.delete(CLUSTERS, name))?;
    patiently("the Pods to be gone", || {
        let left = s.api.names(PODS, "")?;
        ensure!(left.is_empty(), "{} are left", left.len());
        Ok(())
    })?;
    Ok(figures)
}
