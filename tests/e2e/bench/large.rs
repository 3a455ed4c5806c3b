//! Each operation on a database of real size, under writers and watchers.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use etcd_client::{GetOptions, Txn, TxnOp, WatchOptions};
use quorate_core::Phase;
use quorate_e2e::api::{CLAIMS, PODS, SNAPSHOTS, text};
use quorate_e2e::{Background, Cluster, Member, Scenario, patiently, until, until_every};
use serde_json::json;

use crate::changes::{Operator, serving, under_writes};
use crate::footprint::{Usage, processes};
use crate::{Figure, POLL, figure, seconds};

const PREFIX: &str = "/registry/things/";
/// Keys in one transaction.
const BATCH: usize = 100;
const REST: Duration = Duration::from_secs(30);

/// What only a database with data makes worth timing. Each returns once every voter serves.
pub trait Keeper: Operator {
    /// Turns on what runs at rest, and waits until its first pass is over.
    fn watch_over(&mut self, s: &Scenario) -> Result<()>;
    fn members(&self) -> Result<Vec<Member>>;
    fn defragment(&mut self) -> Result<()>;
    fn save(&mut self) -> Result<()>;
    /// Makes three members from what [`Self::save`] stored.
    fn restore(&self, s: &Scenario) -> Result<Self>;
    /// Wipes all but one member. Returns the name of the outage.
    fn lose_quorum(&mut self) -> Result<String>;
    fn recover(&mut self, outage: &str) -> Result<()>;
    fn memory() -> Result<Vec<Figure>>;
}

pub fn operations<K: Keeper, const KEYS: usize>(s: &Scenario) -> Result<Vec<Figure>> {
    let mut demo = K::found(s, "demo", false)?;
    fill(demo.cluster(), KEYS)?;
    let size = demo.cluster().dial()?.db_size()?;
    let mut figures = vec![figure("The database", size as f64 / 1e6, "MB")];
    demo.watch_over(s)?;

    let watchers = [watcher(demo.cluster()), watcher(demo.cluster())];
    figures.extend(under_writes("A rollout", &mut demo, |it, _| it.roll())?);
    // After a restart the voters' data is compared at its fastest pace.
    let [_, gaps @ ..] = under_writes("At rest", &mut demo, |_, _| {
        sleep(REST);
        Ok(())
    })?;
    figures.extend(gaps);
    figures.extend(under_writes("Replace a wiped volume", &mut demo, |it, _| it.lose_one(true))?);
    figures.extend(under_writes("3 → 5", &mut demo, |it, _| it.resize(5))?);
    figures.extend(under_writes("5 → 3", &mut demo, |it, _| it.resize(3))?);
    let before = free_a_tenth(&demo, KEYS)?;
    figures.extend(under_writes("A defragment", &mut demo, |it, _| it.defragment())?);
    let after = sizes(&demo)?;
    ensure!(
        after.iter().max() < before.iter().min(),
        "the files went from {before:?} to {after:?}"
    );
    figures.extend(under_writes("A snapshot", &mut demo, |it, _| it.save())?);
    figures.extend(K::memory()?);
    watchers.into_iter().try_for_each(Background::finish)?;

    let started = Instant::now();
    let copy = demo.restore(s)?;
    figures.push(seconds("Restore three members", started.elapsed()));
    has_keys(copy.cluster(), KEYS)?;
    let selector = copy.cluster().selector();
    copy.stop()?;
    s.api.none_left(PODS, &selector)?;

    let outage = demo.lose_quorum()?;
    let started = Instant::now();
    demo.recover(&outage)?;
    figures.push(seconds("Recover three members from one", started.elapsed()));
    has_keys(demo.cluster(), KEYS)?;
    demo.stop()?;
    // Deleting gigabytes would slow the next run.
    s.api.none_left(PODS, "")?;
    s.api.names(CLAIMS, "")?.iter().try_for_each(|name| s.api.delete(CLAIMS, name))?;
    s.api.none_left(CLAIMS, "").map(|()| figures)
}

/// Values of 2 to 4 KB, which zstd can shrink by a third.
fn fill(cluster: &Cluster, keys: usize) -> Result<()> {
    let (mut etcd, mut state) = (cluster.dial()?, 1_u64);
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 33) as usize
    };
    // Larger than the compressor's window, so that it seldom meets a value again.
    let letters = Vec::from_iter((0..32 << 20).map(|_| b'A' + (random() % 32) as u8));
    for first in (0..keys).step_by(BATCH) {
        let put = |key| {
            let value = &letters[key * 4000 % (letters.len() - 4000)..][..2000 + random() % 2000];
            TxnOp::put(format!("{PREFIX}{key:06}"), value, None)
        };
        let batch = Txn::new().and_then(Vec::from_iter((first..first + BATCH).map(put)));
        until("", || etcd.call(async |it| it.txn(batch.clone()).await))?;
    }
    Ok(())
}

/// A member that restarts would not rewrite a file with no free space. Returns the files' sizes.
fn free_a_tenth(operator: &impl Keeper, keys: usize) -> Result<Vec<i64>> {
    fill(operator.cluster(), keys / 10)?;
    operator.cluster().dial()?.drop_history()?;
    sizes(operator)
}

fn sizes(operator: &impl Keeper) -> Result<Vec<i64>> {
    operator.members()?.iter().map(|voter| voter.dial()?.db_size()).collect()
}

fn has_keys(cluster: &Cluster, keys: usize) -> Result<()> {
    let count = || Some(GetOptions::new().with_prefix().with_count_only());
    let found =
        until("", || cluster.dial()?.call(async |it| it.get(PREFIX, count()).await))?.count();
    ensure!(found == keys as i64, "{} has {found} of {keys} keys", cluster.name);
    Ok(())
}

/// Holds a watch of the writers' keys open, and makes another when that ends.
fn watcher(cluster: &Cluster) -> Background {
    let (cluster, mut open) = (cluster.clone(), None);
    Background::repeat(POLL, move || {
        let next = || {
            let (mut etcd, mut stream) = match open.take() {
                Some(kept) => kept,
                None => {
                    let (mut etcd, all) = (cluster.dial()?, WatchOptions::new().with_prefix());
                    let stream = etcd.call(async |it| it.watch("/writer/", Some(all)).await)?;
                    (etcd, stream)
                }
            };
            let is_open = etcd.call(async |_| {
                let drain = async { while let Ok(Some(_)) = stream.message().await {} };
                Ok(tokio::time::timeout(10 * POLL, drain).await.is_err())
            })?;
            anyhow::Ok(is_open.then_some((etcd, stream)))
        };
        open = { next }().ok().flatten();
        Ok(())
    })
}

impl Keeper for Cluster {
    fn watch_over(&mut self, s: &Scenario) -> Result<()> {
        self.edit(json!({"backup": {"store": s.store_on_claim()?}}))?;
        // The log is live once its first snapshot is stored.
        patiently("", || self.live_log()).map(drop)
    }

    fn members(&self) -> Result<Vec<Member>> {
        self.voters()
    }

    fn defragment(&mut self) -> Result<()> {
        self.edit(json!({"requests": {"defragment": "1"}}))?;
        until_every(POLL, "", || {
            let ledger = self.ledger()?;
            let is_left =
                ledger.members.iter().any(|it| it.defragment_due || it.phase != Phase::Active);
            ensure!(ledger.defragment_request.is_some() && !is_left, "it is not done");
            Ok(())
        })?;
        serving(self, 3, None)
    }

    fn save(&mut self) -> Result<()> {
        self.ask_for_snapshot("saved")?;
        until_every(POLL, "", || text(&self.api.get(SNAPSHOTS, "saved")?, "/status/stored/file"))
            .map(drop)
    }

    fn restore(&self, s: &Scenario) -> Result<Self> {
        let copy = s.create("copy", json!({"bootstrap": {"restore": {"snapshot": "saved"}}}))?;
        serving(&copy, 3, None).map(|()| copy)
    }

    fn lose_quorum(&mut self) -> Result<String> {
        self.lose(&self.voters()?[..2])
    }

    fn recover(&mut self, outage: &str) -> Result<()> {
        self.edit(json!({"requests": {"recover": {"outage": outage}}}))?;
        until_every(POLL, "", || {
            self.ledger()?.recovery.filter(|it| it.done).context("it is not rebuilt")
        })?;
        serving(self, 3, None)
    }

    fn memory() -> Result<Vec<Figure>> {
        Ok(vec![figure(
            "Anonymous memory of all controllers",
            Usage::of(&processes()?)?.memory,
            "MB",
        )])
    }
}
