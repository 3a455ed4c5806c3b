//! One cluster's EtcdSnapshots. They are taken one at a time, the oldest first.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Pod, SecretVolumeSource, Volume};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdSnapshot, EtcdSnapshotSpec, Stored, labels, names};
use quorate_runner::catalog::{Entry, prefix};
use quorate_runner::mover::{Job, Save, Saved};
use quorate_runtime::{ApiError, Guard};

use super::{Round, SnapshotManager};
use crate::mover::{self, State};
use crate::{attempt, due};

impl SnapshotManager {
    pub(super) async fn attend_to_snapshots(
        &self,
        round: &mut Round<'_>,
        cluster: Option<&EtcdCluster>,
    ) -> Result<()> {
        let (key, now) = (round.key, round.now);
        let mut snapshots = self.snapshots.of(key);
        snapshots
            .retain(|it| it.spec.cluster == key.name && it.metadata.deletion_timestamp.is_none());
        snapshots.sort_by_key(|it| it.creation_timestamp());
        let job = attempt::job(&key.name, cluster);
        let mut is_busy = snapshots.iter().any(|it| round.mover_of(&**it).is_some());
        for snapshot in &snapshots {
            let (mut pod, mut refusal) = (round.mover_of(&**snapshot), None);
            if let Some((cluster, job)) =
                cluster.zip(job.as_ref().ok()).filter(|_| snapshot.stored().is_none())
            {
                let retry_at = snapshot.failure().map(|failure| failure.retry_at.0);
                if !std::mem::replace(&mut is_busy, true) && retry_at.is_none_or(|at| at <= now) {
                    let made = self.pods.create(&self.saver(cluster, snapshot, job)?).await;
                    pod = round.failures.note(made);
                    refusal = round.failures.problem();
                }
            }
            let state = pod.as_ref().map(|pod| (pod.name_any(), mover::state(pod, now)));
            let state = state.as_ref().map(|(name, state)| (name.as_str(), state));
            let (status, problem) =
                attempt::status(snapshot, state, job.as_ref().err(), refusal.as_ref(), now);
            round.wakes.extend(status.failure.as_ref().map(|failure| failure.retry_at.0));
            round.status.problem = round.status.problem.take().or(problem);
            if snapshot.status.as_ref() != Some(&status) {
                self.snapshots.apply_status(snapshot, &status, Guard::Unchanged).await?;
            }
            // Its answer is recorded, so the Pod can go.
            let Some((pod, (_, state))) = pod.zip(state) else { continue };
            if let Some(saved) = attempt::saved(state) {
                self.forget_pruned(round, snapshot, &saved).await?;
            }
            let wanted = cluster
                .zip(job.as_ref().ok())
                .map(|(it, job)| mover::revision(it, &job.store, &self.flags.mover_image));
            let is_outdated =
                wanted.is_some_and(|it| labels::get(&pod.metadata, labels::REVISION) != Some(&it));
            if is_outdated || !matches!(state, State::Working(_)) {
                self.pods.delete(&pod).await?;
            }
        }
        Ok(())
    }

    fn saver(&self, cluster: &EtcdCluster, snapshot: &EtcdSnapshot, job: &Save) -> Result<Pod> {
        let secret_name = Some(names::operator_secret(&cluster.name_any()));
        let secret = Some(SecretVolumeSource { secret_name, ..SecretVolumeSource::default() });
        let work = Volume { name: "tls".to_owned(), secret, ..Volume::default() };
        let (store, job) = (&job.store, Job::Save(job.clone()));
        Ok(mover::pod(
            cluster,
            snapshot,
            (&job, store),
            work,
            store.node(),
            &self.flags.mover_image,
        )?)
    }

    /// Deletes the EtcdSnapshots whose files the mover has removed.
    async fn forget_pruned(
        &self,
        round: &Round<'_>,
        snapshot: &EtcdSnapshot,
        saved: &Saved,
    ) -> Result<()> {
        let oldest = match &saved.oldest {
            Ok(oldest) => oldest,
            Err(why) => {
                self.events.warning(
                    snapshot,
                    "PruneFailed",
                    &format!("cannot remove old snapshots: {why}"),
                );
                return Ok(());
            }
        };
        let is_gone = |it: &Stored| {
            let entries = Entry::parse(&it.file).zip(Entry::parse(oldest));
            it.store == saved.stored.store && entries.is_some_and(|(it, kept)| it.precedes(&kept))
        };
        for old in self.snapshots.of(round.key).iter().filter(|it| it.stored().is_some_and(is_gone))
        {
            self.snapshots.delete(old).await?;
        }
        Ok(())
    }

    /// Makes the EtcdSnapshots that the schedule and a change of version ask for.
    pub(super) async fn ask_for_snapshots(&self, round: &mut Round<'_>, cluster: &EtcdCluster) {
        let snapshots = self.snapshots.of(round.key);
        let ours = prefix(&round.key.name, cluster.incarnation().unwrap_or_default());
        let stored =
            snapshots.iter().filter_map(|it| it.stored()).filter(|it| it.file.starts_with(&ours));
        let last = round
            .status
            .last
            .iter()
            .chain(stored)
            .max_by_key(|it| (it.taken_at.0, it.revision))
            .cloned();
        let scheduled = due::scheduled(cluster, last.as_ref().map(|it| it.taken_at.0));
        let next = scheduled.clone().unwrap_or_default();
        round.status.problem = scheduled.err().or(round.status.problem.take());
        round.status.last = last;
        round.wakes.extend(next);

        let is_pending = snapshots.iter().any(|it| it.stored().is_none());
        let by_schedule = next
            .filter(|at| *at <= round.now && !is_pending)
            .and_then(|at| due::scheduled_name(cluster, at));
        round.status.late_at = next.and_then(|at| at.checked_add(due::LATE).ok()).map(Time);
        let by_upgrade = due::before_upgrade(cluster);
        let find = |name: &String| self.snapshots.get(&round.key.namespace, name);
        if by_upgrade.as_ref().and_then(find).is_some_and(|it| it.stored().is_some()) {
            round.status.before_generation = cluster.metadata.generation;
        }
        if attempt::job(&round.key.name, Some(cluster)).is_err() {
            return;
        }
        for name in by_upgrade.iter().chain(&by_schedule).filter(|name| find(name).is_none()) {
            let mut snapshot =
                EtcdSnapshot::new(name, EtcdSnapshotSpec { cluster: round.key.name.clone() });
            snapshot.metadata.namespace = Some(round.key.namespace.clone());
            snapshot.labels_mut().insert(labels::CLUSTER.to_owned(), round.key.name.clone());
            match self.snapshots.create(&snapshot).await {
                Err(ApiError::AlreadyExists(_)) => {}
                made => drop(round.failures.note(made)),
            }
            round.status.problem = round.status.problem.take().or(round.failures.problem());
        }
    }
}
