//! The log of changes, beside the same cluster without one.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use quorate_e2e::{Cluster, Scenario, until, until_every};
use serde_json::{Value, json};

use crate::backups::movers_peak;
use crate::changes::serving;
use crate::{Figure, POLL, figure, seconds};

const WRITERS: usize = 16;
/// Their log stays below the size at which a new base would spare the restore some of them.
const CHANGES: usize = 200_000;
const KEYS: usize = 50_000;
const VALUE: &str = "a value of thirty-two characters";
const THROUGHPUT: &str = "Writes a second, of 16 clients";
const RESTORE: &str = "Restore 200,000 changes";

fn found(s: &Scenario, backup: Value) -> Result<Cluster> {
    s.found(json!({"replicas": 1, "storage": {"whenDeleted": "Delete"}, "backup": backup}))
}

/// Makes `count` writes, each not before its turn of `pace`. Returns each one's revision and time.
fn write(demo: &Cluster, count: usize, pace: Duration) -> Result<Vec<(i64, Instant)>> {
    let (start, acknowledged) = (Instant::now(), &Mutex::new(Vec::new()));
    let lane = |lane| {
        let mut etcd = demo.dial()?;
        for index in (lane..count).step_by(WRITERS) {
            sleep((pace * index as u32).saturating_sub(start.elapsed()));
            let revision = etcd.put(&format!("/{}", index % KEYS), VALUE)?;
            acknowledged
                .lock()
                .map_err(|_| anyhow!("a writer panicked"))?
                .push((revision, Instant::now()));
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let lanes = Vec::from_iter((0..WRITERS).map(|number| scope.spawn(move || lane(number))));
        lanes
            .into_iter()
            .try_for_each(|lane| lane.join().map_err(|_| anyhow!("a writer panicked"))?)
    })?;
    Ok(std::mem::take(&mut *acknowledged.lock().map_err(|_| anyhow!("a writer panicked"))?))
}

fn throughput(demo: &Cluster) -> Result<(Figure, i64)> {
    let started = Instant::now();
    let last =
        write(demo, CHANGES, Duration::ZERO)?.into_iter().max().context("nothing was written")?.0;
    Ok((figure(THROUGHPUT, CHANGES as f64 / started.elapsed().as_secs_f64(), ""), last))
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.file_name().display().to_string())
        .collect()
}

/// The highest revision in the names of the log's files.
fn stored(folder: &Path) -> i64 {
    let revision = |name: &String| {
        name.strip_suffix(".v1.log")?.split('_').nth(4)?.strip_prefix('r')?.parse().ok()
    };
    names(folder).iter().filter_map(revision).max().unwrap_or(0)
}

fn bases(folder: &Path) -> usize {
    names(folder).iter().filter(|name| name.contains(".base.") && name.ends_with(".zst")).count()
}

fn has_stored(folder: &Path, revision: i64) -> Result<()> {
    until("the log to catch up", || (stored(folder) >= revision).then_some(()).context("it lags"))
}

/// The longest time from a write's acknowledgement until a file has it.
fn lag(demo: &Cluster, folder: &Path) -> Result<Duration> {
    let (log, (sender, looks)) = (folder.to_owned(), std::sync::mpsc::channel());
    let watcher = quorate_e2e::Background::repeat(POLL / 2, move || {
        Ok(sender.send((stored(&log), Instant::now()))?)
    });
    let writes = write(demo, 20_000, Duration::from_millis(1))?;
    has_stored(folder, writes.iter().map(|(revision, _)| *revision).max().unwrap_or(0))?;
    sleep(POLL);
    watcher.finish()?;
    let looks = Vec::from_iter(looks);
    let lag = |(revision, at): &(i64, Instant)| {
        Some(looks.iter().find(|(stored, _)| stored >= revision)?.1.saturating_duration_since(*at))
    };
    writes
        .iter()
        .map(lag)
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().max())
        .context("a write was not seen in the store")
}

pub fn with_log(s: &Scenario) -> Result<Vec<Figure>> {
    let store = s.store_on_claim()?;
    let demo = found(s, json!({"store": store, "continuous": {"interval": "1s"}}))?;
    let (log, root) = (demo.logs()?.log, s.store_folder()?);
    let folder = root.join(log.rsplit('/').next().unwrap_or_default());
    let (rate, last) = throughput(&demo)?;
    has_stored(&folder, last)?;
    ensure!(bases(&folder) == 1, "it has taken another base");

    let started = Instant::now();
    let spec = json!({"replicas": 1, "storage": {"whenDeleted": "Delete"}, "bootstrap": {"restore": {"store": store}}});
    let copy = s.create("copy", spec)?;
    serving(&copy, 1, None)?;
    let restore = seconds(RESTORE, started.elapsed());
    until_every(POLL, "its keys", || {
        copy.dial()?.get(&format!("/{}", KEYS - 1))?.context("it lacks one")
    })?;
    s.api.delete(quorate_e2e::api::CLUSTERS, "copy")?;
    s.api.none_left(quorate_e2e::api::PODS, &copy.selector())?;

    // Its Pod is made again as the database grows, so one look would not do.
    let peak = Arc::new(AtomicU32::new(0));
    let highest = peak.clone();
    let sampler = quorate_e2e::Background::repeat(POLL * 4, move || {
        highest.fetch_max(movers_peak().unwrap_or(0), Ordering::Relaxed);
        Ok(())
    });
    let memory = |row| {
        let peak = movers_peak().context("no mover was seen")?.max(peak.load(Ordering::Relaxed));
        anyhow::Ok(figure(row, f64::from(peak) * 1024.0 / 1e6, "MB"))
    };
    let mut figures = vec![
        rate,
        restore,
        seconds("Longest lag at 1,000 writes a second", lag(&demo, &folder)?),
        memory("The follower's peak memory")?,
    ];
    let away = root.with_extension("away");
    fs::rename(&root, &away).and_then(|()| fs::write(&root, ""))?;
    demo.dial()?.fill(0..100)?;
    let last = demo.dial()?.put("last", "")?;
    figures.push(memory("The same with the store away for 100 MiB")?);
    fs::remove_file(&root).and_then(|()| fs::rename(&away, &root))?;
    has_stored(&folder, last)?;
    // Now the log outgrows the database.
    demo.dial()?.fill(0..100)?;
    let last = demo.dial()?.put("last", "")?;
    has_stored(&folder, last)?;
    demo.dial()?.drop_history()?;

    until("another base", || (bases(&folder) > 1).then_some(()).context("there is none"))?;
    figures.push(memory("The same once it has caught up and taken a base")?);
    sampler.finish()?;
    Ok(figures)
}

pub fn without(s: &Scenario) -> Result<Vec<Figure>> {
    let (rate, _) = throughput(&found(s, Value::Null)?)?;
    // In memory, so that the replay waits for no disk. The time to found it is left out.
    let empty = s.create("empty", json!({"replicas": 1, "storage": {"medium": "Memory"}}))?;
    empty.ready()?;
    let (mut etcd, started) = (empty.dial()?, Instant::now());
    (0..CHANGES).try_for_each(|index| etcd.put(&format!("/{}", index % KEYS), VALUE).map(drop))?;
    Ok(vec![rate, seconds(RESTORE, started.elapsed())])
}
