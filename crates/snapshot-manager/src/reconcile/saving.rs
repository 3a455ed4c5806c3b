//! One cluster's EtcdSnapshots. They are taken one at a time, the oldest first.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdSnapshot, EtcdSnapshotSpec, Stored, labels};
use quorate_runtime::{ApiError, Precondition};
use quorate_workload::catalog::Entry;
use quorate_workload::mover::{Job, Save, Saved};

use super::{Round, SnapshotManager};
use crate::attempt::{self, Scene};
use crate::mover::{self, State};
use crate::mover_pod;
use crate::{due, receipt};

impl SnapshotManager {
    pub(super) async fn attend_to_snapshots(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        snapshots: &[Arc<EtcdSnapshot>],
    ) -> Result<()> {
        let is_saving = |it: &EtcdSnapshot| round.mover_of(it).is_some() && !round.is_deleting(it);
        let mut is_busy = snapshots.iter().any(|it| is_saving(it));
        for snapshot in snapshots {
            if round.is_deleting(snapshot) {
                self.delete_file(round, scene.cluster, snapshot).await?;
            } else {
                self.take(round, scene, snapshot, &mut is_busy).await?;
            }
        }
        Ok(())
    }

    async fn take(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        snapshot: &Arc<EtcdSnapshot>,
        is_busy: &mut bool,
    ) -> Result<()> {
        let (mut pod, mut refusal) = (round.mover_of(&**snapshot), None);
        if !receipt::is_taken(snapshot)
            && !std::mem::replace(is_busy, true)
            && attempt::may_try(snapshot, round.now)
            && let Some((cluster, job)) = scene.cluster.zip(scene.job_for(snapshot).ok())
        {
            let made = mover_pod::create(
                &self.movers,
                &self.saver(cluster, snapshot, job)?,
                Some(cluster),
            )
            .await;
            pod = round.failures.note(made);
            refusal = round.failures.problem();
        }
        let state = pod.as_ref().map(|pod| (pod.name_any(), mover::state(pod, round.now)));
        let state = state.as_ref().map(|(name, state)| (name.as_str(), state));
        let (status, problem) = scene.status(snapshot, state, refusal.as_ref());
        round.wakes.extend(status.failure.as_ref().map(|failure| failure.retry_at.0));
        round.status.problem = round.status.problem.take().or(problem);

        let mut latest = snapshot.clone();
        if let Some(patch) = status.stored.as_ref().and_then(|it| receipt::patch(snapshot, it)) {
            latest = self.snapshots.merge(snapshot, patch, Precondition::Unchanged).await?;
        }
        if snapshot.status.as_ref() != Some(&status) {
            self.snapshots.apply_status(&latest, &status, Precondition::Unchanged).await?;
            // The next try may succeed with another member, and status then forgets this one.
            let [was, is] = [snapshot.failure(), status.failure.as_ref()];
            self.events.problem(&**snapshot, was.map(|it| &it.problem), is.map(|it| &it.problem));
        }
        // Its answer is recorded, so the Pod can go.
        let Some((pod, (_, state))) = pod.zip(state) else { return Ok(()) };
        if let Some(saved) = attempt::saved(state) {
            self.forget_pruned(round, snapshot, &saved).await?;
        }
        let wanted = scene
            .job(0)
            .ok()
            .map(|job| mover_pod::revision(scene.cluster, &job.store, &self.flags.mover_image));
        let is_outdated =
            wanted.is_some_and(|it| labels::get(&pod.metadata, labels::REVISION) != Some(&it));
        if is_outdated || !matches!(state, State::Working(_)) {
            self.movers.delete(&pod).await?;
        }
        Ok(())
    }

    fn saver(&self, cluster: &EtcdCluster, snapshot: &EtcdSnapshot, job: Save) -> Result<Pod> {
        let name = cluster.name_any();
        let work = mover_pod::client_certificate(&name);
        let store = job.store.clone();
        Ok(mover_pod::pod(
            (&name, Some(cluster)),
            snapshot,
            (&Job::Save(job), &store),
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
            Ok(oldest) => oldest.as_deref().and_then(Entry::parse),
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
            let entries = Entry::parse(&it.file).zip(oldest.as_ref());
            it.store == saved.stored.store && entries.is_some_and(|(it, kept)| it.precedes(kept))
        };
        for old in self.snapshots.of(round.key).iter().filter(|it| it.stored().is_some_and(is_gone))
        {
            self.snapshots.delete(old).await?;
        }
        Ok(())
    }

    /// Makes the EtcdSnapshots that the schedule and a change of version ask for.
    pub(super) async fn ask_for_snapshots(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        cluster: &EtcdCluster,
    ) {
        let (key, now) = (round.key, round.now);
        let snapshots = self.snapshots.of(key);
        if let Some(lineage) = scene.lineage {
            round.status.last = lineage.last(round.status.last.as_ref(), &snapshots, now);
        }
        let find = |name: &String| self.snapshots.get(&key.namespace, name);
        let turn = match scene.turn {
            Some(turn) if find(&turn.name).is_some_and(|it| receipt::is_taken(&it)) => {
                due::turn_after(cluster, now).unwrap_or_default()
            }
            turn => turn.cloned(),
        };
        round.status.scheduled_since = turn.as_ref().map(|turn| MicroTime(turn.since));
        round.status.late_at =
            turn.as_ref().and_then(|turn| turn.at.checked_add(due::LATE).ok()).map(Time);
        round.wakes.extend(turn.as_ref().map(|turn| turn.at));

        let is_pending = snapshots.iter().any(|it| !receipt::is_taken(it));
        let by_schedule = turn.filter(|turn| turn.at <= now && !is_pending).map(|turn| turn.name);
        let by_upgrade = due::before_upgrade(cluster);
        if by_upgrade.as_ref().and_then(find).is_some_and(|it| it.stored().is_some()) {
            round.status.before_generation = cluster.metadata.generation;
        }
        if scene.job(0).is_err() {
            return;
        }
        for name in by_upgrade.iter().chain(&by_schedule).filter(|name| find(name).is_none()) {
            self.ask_for(round, name).await;
        }
    }

    pub(super) async fn ask_for(&self, round: &mut Round<'_>, name: &str) {
        let key = round.key;
        let mut snapshot = EtcdSnapshot::new(name, EtcdSnapshotSpec { cluster: key.name.clone() });
        snapshot.metadata.namespace = Some(key.namespace.clone());
        snapshot.labels_mut().insert(labels::CLUSTER.to_owned(), key.name.clone());
        match self.snapshots.create(&snapshot).await {
            Err(ApiError::AlreadyExists(_)) => {}
            made => drop(round.failures.note(made)),
        }
        round.status.problem = round.status.problem.take().or(round.failures.problem());
    }
}
