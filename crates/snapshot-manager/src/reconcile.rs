//! Observe, decide, act, report.

mod deleting;
mod restoring;
mod saving;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{BackupStatus, EtcdCluster, EtcdMember, EtcdSnapshot, labels};
use quorate_runtime::{
    Cache, Events, Failures, Key, Next, Object, Precondition, Reconciler, Setup, is_owned_by,
};
use serde_json::json;

use crate::attempt::Scene;
use crate::due;
use crate::lineage::Lineage;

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
    pods: Cache<Pod>,
    events: Events,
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
        Self {
            flags,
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
    type State = ();

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        (): &mut (),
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
            pods: self.pods.of(key),
            status,
            failures: Failures::default(),
            wakes: Vec::new(),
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
        let scene = Scene { name: &key.name, cluster, lineage, turn, now: round.now };

        self.attend_to_snapshots(&mut round, scene, &snapshots).await?;
        if let Some(cluster) = cluster {
            self.ask_for_snapshots(&mut round, scene, cluster).await;
            self.attend_to_restore(&mut round, cluster).await?;
            if round.status != was {
                self.clusters
                    .apply_status(
                        cluster,
                        &json!({"backup": round.status}),
                        Precondition::SameObject,
                    )
                    .await?;
            }
        }
        let wake = round.wakes.iter().filter(|at| **at > round.now).min();
        let has_mover = snapshots.iter().any(|it| round.mover_of(&**it).is_some());
        let sleep = wake.map(|at| at.duration_since(round.now).unsigned_abs().min(LONGEST_SLEEP));
        let next = sleep.or(has_mover.then_some(LONGEST_SLEEP)).map_or(Next::Done, Next::After);
        let has_problem =
            round.failures.problem().is_some() || round.status.restore_problem.is_some();
        round.failures.finish(has_problem, next)
    }
}
