//! Founding, resizing, rolling and healing. Quorate and the floor are timed by the same code.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quorate_e2e::api::PODS;
use quorate_e2e::{Cluster, Member, Scenario, Writer, until, until_every};
use serde_json::json;

use crate::{Figure, POLL, seconds};

/// etcd refuses to change its members until their links have been up for 5 s.
const LINKS_UP: Duration = Duration::from_secs(6);

/// Each step returns once every voter answers a linearizable read, and lists just the voters.
pub trait Operator: Sized {
    fn found(s: &Scenario, name: &str, in_memory: bool) -> Result<Self>;
    fn resize(&mut self, voters: usize) -> Result<()>;
    fn roll(&mut self) -> Result<()>;
    /// Replaces a follower, whose Pod is deleted and whose data goes with it.
    fn lose_one(&mut self, has_volume: bool) -> Result<()>;
    fn rotate(&mut self, writer: &Writer) -> Result<()>;
    /// Waits for what is left to do, such as stopping members that were removed.
    fn rest(&self) -> Result<()>;
    /// For its Secrets and its client Service.
    fn cluster(&self) -> &Cluster;
    fn stop(self) -> Result<()>;
}

pub fn changes<O: Operator>(s: &Scenario) -> Result<Vec<Figure>> {
    let started = Instant::now();
    let mut disk = O::found(s, "disk", false)?;
    let mut figures = vec![seconds("Create 3", started.elapsed())];
    figures.extend(under_writes("3 → 5", &mut disk, |it, _| it.resize(5))?);
    figures.extend(under_writes("5 → 3", &mut disk, |it, _| it.resize(3))?);
    figures.extend(under_writes("A rollout", &mut disk, |it, _| it.roll())?);
    figures.extend(under_writes("Replace a wiped volume", &mut disk, |it, _| it.lose_one(true))?);
    disk.stop()?;
    s.api.none_left(PODS, "")?;

    let mut memory = O::found(s, "memory", true)?;
    figures.extend(under_writes("Replace a lost tmpfs member", &mut memory, |it, _| {
        it.lose_one(false)
    })?);
    memory.stop()?;
    s.api.none_left(PODS, "").map(|()| figures)
}

pub fn growth(s: &Scenario) -> Result<Vec<Figure>> {
    on_a_new_cluster(s, "3 → 5", |it: &mut Cluster, _| it.resize(5))
}

pub fn rotation<O: Operator>(s: &Scenario) -> Result<Vec<Figure>> {
    on_a_new_cluster(s, "A CA rotation", O::rotate)
}

fn on_a_new_cluster<O: Operator>(
    s: &Scenario,
    row: &str,
    change: impl FnOnce(&mut O, &Writer) -> Result<()>,
) -> Result<Vec<Figure>> {
    let mut demo = O::found(s, "demo", false)?;
    let figures = under_writes(row, &mut demo, change)?;
    demo.stop()?;
    s.api.none_left(PODS, "").map(|()| figures.into())
}

pub fn under_writes<O: Operator>(
    row: &str,
    operator: &mut O,
    change: impl FnOnce(&mut O, &Writer) -> Result<()>,
) -> Result<[Figure; 3]> {
    operator.rest()?;
    let writer = Writer::busy(operator.cluster())?;
    std::thread::sleep(LINKS_UP);
    writer.lap()?;
    let started = Instant::now();
    change(operator, &writer)?;
    let time = started.elapsed();
    operator.rest()?;
    let record = writer.lap()?;
    Ok([
        seconds(row, time),
        seconds(format!("{row}: longest write gap"), record.longest_silence),
        seconds(format!("{row}: the same for one client"), record.longest_gap),
    ])
}

impl Operator for Cluster {
    fn found(s: &Scenario, name: &str, in_memory: bool) -> Result<Self> {
        let storage = json!({"medium": if in_memory { "Memory" } else { "Disk" }});
        let cluster = s.create(name, json!({"storage": storage, "tls": {"caOverlap": "1s"}}))?;
        serving(&cluster, 3, None).map(|()| cluster)
    }

    fn resize(&mut self, voters: usize) -> Result<()> {
        self.scale(voters)?;
        serving(self, voters, None)
    }

    fn roll(&mut self) -> Result<()> {
        let old = self.pods()?;
        self.edit(json!({"requests": {"restart": "1"}}))?;
        until_every(2 * POLL, "", || {
            let new = self.pods()?;
            ensure!(
                old.iter().all(|(name, it)| new.get(name).is_some_and(|now| now != it)),
                "{new:?}"
            );
            Ok(())
        })?;
        serving(self, 3, None)
    }

    fn lose_one(&mut self, has_volume: bool) -> Result<()> {
        let member = self.follower()?;
        if has_volume {
            member.wipe()?;
        }
        member.delete_pod()?;
        serving(self, 3, Some(&member))
    }

    fn rotate(&mut self, writer: &Writer) -> Result<()> {
        let old = self.tls()?.ca_fingerprint;
        self.edit(json!({"requests": {"rotateCA": "1"}}))?;
        until("the rotation to end", || {
            writer.reload()?;
            ensure!(self.is_in_stage(None)?.ca_fingerprint != old, "it has not begun");
            Ok(())
        })?;
        serving(self, 3, None)
    }

    fn rest(&self) -> Result<()> {
        self.ready().map(drop)
    }

    fn cluster(&self) -> &Cluster {
        self
    }

    fn stop(self) -> Result<()> {
        self.api.delete(quorate_e2e::api::CLUSTERS, &self.name)
    }
}

pub fn serving(cluster: &Cluster, count: usize, lost: Option<&Member>) -> Result<()> {
    until_every(POLL, &format!("{count} serving voters"), || {
        let voters = cluster.voters()?;
        ensure!(voters.len() == count && voters.iter().all(|it| Some(it) != lost), "{voters:?}");
        cluster.serves(&voters)
    })
}
