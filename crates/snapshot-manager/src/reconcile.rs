//! Observe, decide, act, report.

mod deleting;
mod errands;
mod following;
mod proving;
mod restoring;
mod rewinding;
mod saving;

use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicU64};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use quorate_core::{BackupStatus, EtcdCluster, EtcdMember, EtcdSnapshot, labels};
use quorate_runtime::{
    Cache, Events, Failures, Key, Next, Object, Precondition, Reconciler, Setup, is_owned_by,
};
use serde_json::json;

use crate::attempt::Scene;
use crate::due;
use crate::lineage::Lineage;
use crate::rewind::Logged;

/// A timer does not notice that the clock was set, and no event tells of a Pod that never starts.
const LONGEST_SLEEP: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Flags {
    /// The image that has /usr/local/bin/snapshot-mover
    #[arg(long, env = "QUORATE_MOVER_IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mover_image: String,
    /// static-pod-agent's --state-dir, to which a static pod's snapshot is brought
    #[arg(long, env = "QUORATE_STATE_DIR", default_value = "/var/lib/quorate")]
    state_dir: PathBuf,
}

pub struct SnapshotManager {
    flags: Flags,
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    snapshots: Cache<EtcdSnapshot>,
    /// The members', and those of snapshot-mover.
    pods: Cache<Pod>,
    movers: Cache<Pod>,
    events: Events,
    lags: Family<Subject, Gauge<f64, AtomicU64>>,
}

type Subject = [(&'static str, String); 2];

#[derive(Default)]
pub struct Memory {
    silence: following::Silence,
    /// When the open request to rewind was first seen.
    asked: Option<Timestamp>,
    interruptions: errands::Checks,
}

/// What one reconcile gathers.
struct Round<'a> {
    key: &'a Key,
    now: Timestamp,
    pods: Vec<Arc<Pod>>,
    status: BackupStatus,
    failures: Failures,
    /// The times at which there will be something to do.
    wakes: Vec<Timestamp>,
    /// The Pods of errands that are to stay.
    needed: Vec<String>,
    asked: Option<Timestamp>,
    /// The log's, in seconds.
    lag: Option<f64>,
    logged: Logged,
    interruptions: &'a mut errands::Checks,
}

impl Round<'_> {
    /// One that is being deleted may be on a dead node, and is not waited for.
    fn mover_of<K: Object>(&self, owner: &K) -> Option<Arc<Pod>> {
        let is_mover = |pod: &&Arc<Pod>| {
            is_owned_by(&pod.metadata, owner)
                && labels::get(&pod.metadata, labels::INCARNATION).is_none()
                && pod.metadata.deletion_timestamp.is_none()
        };
        self.pods.iter().find(is_mover).cloned()
    }
}

impl SnapshotManager {
    pub fn new(flags: Flags, setup: &mut Setup) -> Self {
        let lags = Family::default();
        setup.registry().register(
            "cluster_log_lag_seconds",
            "The store has every change that is older than this",
            lags.clone(),
        );
        Self {
            flags,
            lags,
            movers: setup.watch_label(labels::BACKUP_OF),
            clusters: setup.reconciled(),
            members: setup.watch(),
            snapshots: setup.watch_by(|snapshot: &EtcdSnapshot| &snapshot.spec.cluster),
            pods: setup.watch(),
            events: setup.events(),
        }
    }

    /// Gives a snapshot the label by which people select those of one cluster.
    async fn label(&self, key: &Key, snapshot: Arc<EtcdSnapshot>) -> Result<Arc<EtcdSnapshot>> {
        if labels::get(&snapshot.metadata, labels::CLUSTER) == Some(&key.name) {
            return Ok(snapshot);
        }
        let patch = json!({"metadata": {"labels": {labels::CLUSTER: key.name}}});
        Ok(self.snapshots.merge(&snapshot, patch, Precondition::SameObject).await?)
    }
}

impl Reconciler for SnapshotManager {
    type Kind = EtcdCluster;
    type State = Memory;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        memory: &mut Memory,
    ) -> Result<Next> {
        let cluster = cluster.as_deref().filter(|it| it.metadata.deletion_timestamp.is_none());
        let was = cluster.and_then(EtcdCluster::backup).cloned().unwrap_or_default();
        let status = BackupStatus {
            last: was.last.clone(),
            restored_from: was.restored_from.clone(),
            ..Default::default()
        };
        let mut round = Round {
            key,
            now: Timestamp::now(),
            pods: [self.movers.of(key), self.pods.of(key)].concat(),
            status,
            failures: Failures::default(),
            wakes: Vec::new(),
            needed: Vec::new(),
            asked: memory.asked.take(),
            lag: None,
            logged: Logged::Off,
            interruptions: &mut memory.interruptions,
        };
        let mut snapshots = Vec::new();
        for snapshot in self.snapshots.of(key) {
            if snapshot.metadata.deletion_timestamp.is_none() {
                snapshots.push(self.label(key, snapshot).await?);
            }
        }
        snapshots.sort_by_key(|it| it.creation_timestamp());
        let lineage = cluster.and_then(|cluster| Lineage::of(cluster, &snapshots));
        let turn = cluster.map_or(Ok(None), |cluster| due::turn(cluster, round.now));
        round.status.problem = turn.as_ref().err().cloned();
        let turn = turn.unwrap_or_default();
        let (lineage, turn) = (lineage.as_ref(), turn.as_ref());
        let scene = Scene { name: &key.name, cluster, lineage, turn, listed: None, now: round.now };

        let listed = self.attend_to_log(&mut round, scene, &mut memory.silence).await?;
        let subject = [("namespace", key.namespace.clone()), ("etcd_cluster", key.name.clone())];
        match round.lag {
            Some(lag) => _ = self.lags.get_or_create(&subject).set(lag),
            None => _ = self.lags.remove(&subject),
        }
        let scene = Scene { listed: listed.as_ref(), ..scene };
        self.attend_to_snapshots(&mut round, scene, &snapshots).await?;
        if let Some(cluster) = cluster {
            self.ask_for_snapshots(&mut round, scene, cluster).await;
            self.attend_to_restore(&mut round, cluster).await?;
            self.attend_to_rewind(&mut round, scene, cluster).await?;
            memory.asked = round.asked.filter(|_| {
                round
                    .status
                    .rewind
                    .as_ref()
                    .is_some_and(|it| it.seed.is_none() && !it.stage.is_over())
            });
            self.verify(&mut round, scene, cluster).await?;
            self.try_seed(&mut round, cluster).await?;
            if round.status != was {
                // A view from before a rewind must not give its ticket out again.
                let has_ticket = was.ticket.is_some() || round.status.ticket.is_some();
                let precondition =
                    if has_ticket { Precondition::Unchanged } else { Precondition::SameObject };
                self.clusters
                    .apply_status(cluster, &json!({"backup": round.status}), precondition)
                    .await?;
            }
        }
        self.end_errands(&round).await?;
        let wake = round.wakes.iter().filter(|at| **at > round.now).min();
        let has_mover = snapshots.iter().any(|it| round.mover_of(&**it).is_some());
        let sleep = wake.map(|at| at.duration_since(round.now).unsigned_abs().min(LONGEST_SLEEP));
        let next = sleep.or(has_mover.then_some(LONGEST_SLEEP)).map_or(Next::Done, Next::After);
        let has_problem =
            round.failures.problem().is_some() || round.status.restore_problem.is_some();
        round.failures.finish(has_problem, next)
    }
}
