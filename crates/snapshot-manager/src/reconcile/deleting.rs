//! A snapshot whose file a person has asked to delete. Its EtcdCluster may be gone.

use anyhow::Result;

use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdSnapshot, labels, names};
use quorate_runtime::Precondition;
use quorate_workload::mover::{DELETE, Job};

use super::{Round, SnapshotManager};
use crate::attempt;
use crate::mover::{self, State};
use crate::mover_pod;

impl Round<'_> {
    /// The Pod that saved it goes first. One that deletes is seen through, even if the request is withdrawn.
    pub(super) fn is_deleting(&self, snapshot: &EtcdSnapshot) -> bool {
        match self.mover_of(snapshot) {
            Some(pod) => mover::runs(&pod, DELETE),
            None => snapshot.is_file_unwanted(),
        }
    }
}

impl SnapshotManager {
    pub(super) async fn delete_file(
        &self,
        round: &mut Round<'_>,
        cluster: Option<&EtcdCluster>,
        snapshot: &EtcdSnapshot,
    ) -> Result<()> {
        // A folder on a node takes root there, and status may have been restored from elsewhere.
        let is_trusted = round.key.namespace == names::SYSTEM_NAMESPACE;
        let stored = snapshot.stored().filter(|it| it.store.is_usable(is_trusted));
        let Some(stored) = stored else { return Ok(()) };
        // Status must stop offering it to a recovery first. That write brings the next round.
        let last = cluster.and_then(|cluster| cluster.backup()?.last.as_ref());
        if snapshot.is_file_unwanted() && last.is_some_and(|last| last.file == stored.file) {
            round.status.last = None;
            return Ok(());
        }
        // The spec has the credentials of today.
        let today = cluster.and_then(|it| it.spec.backup.as_ref()).map(|backup| &backup.store);
        let store = today.filter(|it| it.is_same_folder(&stored.store)).unwrap_or(&stored.store);
        let job = Job::Delete { store: store.clone(), file: stored.file.clone() };
        let work = mover_pod::no_work();
        let (of, image) = ((round.key.name.as_str(), cluster), &self.flags.mover_image);
        let wanted = mover_pod::pod(of, snapshot, (&job, store), work, store.node(), image)?;

        let (mut pod, mut refusal) = (round.mover_of(snapshot), None);
        if pod.is_none() && attempt::may_try(snapshot, round.now) {
            pod = round.failures.note(mover_pod::create(&self.movers, &wanted, cluster).await);
            refusal = round.failures.problem();
        }
        let state = pod.as_ref().map(|pod| (pod.name_any(), mover::state(pod, round.now)));
        let state = state.as_ref().map(|(name, state)| (name.as_str(), state));
        if matches!(state, Some((_, State::Succeeded(_)))) {
            self.snapshots.delete(snapshot).await?;
        } else {
            let status = attempt::deleting(snapshot, state, refusal.as_ref(), round.now);
            round.wakes.extend(status.failure.as_ref().map(|failure| failure.retry_at.0));
            if snapshot.status.as_ref() != Some(&status) {
                self.snapshots.apply_status(snapshot, &status, Precondition::Unchanged).await?;
            }
        }
        let Some((pod, (_, state))) = pod.zip(state) else { return Ok(()) };
        let is_outdated =
            pod.labels().get(labels::REVISION) != wanted.labels().get(labels::REVISION);
        if is_outdated || !matches!(state, State::Working(_)) {
            self.movers.delete(&pod).await?;
        }
        Ok(())
    }
}
