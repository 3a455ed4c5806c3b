//! A cluster that begins from a snapshot, or is rebuilt from one.

use anyhow::Result;

use kube::ResourceExt;
use quorate_core::{EtcdCluster, Problem, ProblemReason, Seed, condition, labels};
use quorate_workload::mover::Job;
use quorate_workload::pod::since;

use super::errands::{Errand, RETRY};
use super::{Round, SnapshotManager};
use crate::mover::{self, State};
use crate::mover_pod;
use crate::restore::{self, Delivery};

impl SnapshotManager {
    pub(super) async fn attend_to_restore(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
    ) -> Result<()> {
        let wanted = cluster.spec.bootstrap.restore.as_ref().and_then(|it| it.snapshot.as_ref());
        let is_founded = cluster.status.as_ref().is_some_and(|status| status.ledger.founded);
        if let Some(name) = wanted.filter(|_| !is_founded) {
            match restore::find(
                cluster,
                name,
                self.snapshots.get(&round.key.namespace, name).as_deref(),
            ) {
                Ok(seed) => round.status.seed = Some(seed),
                Err(problem) => round.status.restore_problem = Some(problem),
            }
        }
        self.find_newest_life(round, cluster).await?;
        // It is recorded before the Pod that tells of it goes.
        let recorded = round.status.restored_from.clone();
        round.status.restored_from = restore::fetched(&round.pods).or(recorded.clone());
        for member in self.members.of(round.key).iter().filter(|_| !cluster.spec.paused) {
            match restore::delivery(cluster, member, &self.flags.state_dir) {
                Some(delivery) => self.deliver(round, cluster, delivery).await?,
                None if recorded == round.status.restored_from => {
                    if let Some(pod) = round.mover_of(&**member) {
                        self.movers.delete(&pod).await?;
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    async fn deliver(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
        to: Delivery<'_>,
    ) -> Result<()> {
        let (job, image) = (
            Job::Fetch { seed: to.seed.clone(), cluster: round.key.name.clone() },
            &self.flags.mover_image,
        );
        let of = (round.key.name.as_str(), Some(cluster));
        let wanted =
            mover_pod::pod(of, to.member, (&job, &to.seed.store), to.work, Some(to.node), image)?;
        let earlier = cluster.backup().and_then(|backup| backup.restore_problem.clone());
        let Some(pod) = round.mover_of(to.member) else {
            round.failures.note(mover_pod::create(&self.movers, &wanted, Some(cluster)).await);
            round.status.restore_problem = round.failures.problem().or(earlier);
            return Ok(());
        };
        let state = mover::state(&pod, round.now);
        let is_due = since(pod.metadata.creation_timestamp.as_ref(), round.now) >= RETRY;
        let is_outdated =
            pod.labels().get(labels::REVISION) != wanted.labels().get(labels::REVISION);
        if is_outdated || (is_due && matches!(state, State::Failed(_))) {
            self.movers.delete(&pod).await?;
        }
        round.status.restore_problem = match state {
            State::Working(trouble) => trouble.or(earlier),
            State::Failed(why) => Some(Problem::new(ProblemReason::RestoreFailed, why)),
            State::Succeeded(_) => None,
        };
        Ok(())
    }

    /// Volumes that are left from an earlier life may be older than what the store has.
    async fn find_newest_life(&self, round: &mut Round<'_>, cluster: &EtcdCluster) -> Result<()> {
        let ready = cluster
            .status
            .as_ref()
            .and_then(|it| condition::find(&it.ledger.conditions, condition::READY));
        let is_asked = cluster.incarnation().is_none()
            && cluster.restores_its_own_newest()
            && ready.is_some_and(|ready| ready.reason == "OldVolumes");
        let Some(Seed { store, .. }) = cluster.seed().filter(|_| is_asked) else { return Ok(()) };
        let job = Job::NewestLife { store, cluster: round.key.name.clone() };
        let earlier = cluster.backup().and_then(|backup| backup.restore_problem.clone());
        match self.run_errand(round, cluster, (Errand::List, ""), &job).await? {
            State::Working(trouble) => round.status.restore_problem = trouble.or(earlier),
            State::Succeeded(answer) => {
                round.status.newest_life = serde_json::from_str(&answer).ok()
            }
            State::Failed(why) => {
                round.retry(Errand::List);
                round.status.restore_problem =
                    Some(Problem::new(ProblemReason::RestoreFailed, why));
            }
        }
        Ok(())
    }
}
