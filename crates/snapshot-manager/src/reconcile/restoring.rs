//! A cluster that begins from a snapshot, or is rebuilt from one.

use anyhow::Result;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Problem, ProblemReason, labels};
use quorate_workload::mover::Job;
use quorate_workload::pod::since;

use super::{Round, SnapshotManager};
use crate::mover::{self, State};
use crate::mover_pod;
use crate::restore::{self, Delivery};

/// How long a mover that failed stays, and so how often a snapshot that is bad is read again.
const RETRY_SECONDS: u64 = 20;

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
        // It is recorded before the Pod that tells of it goes.
        let recorded = round.status.restored_from.clone();
        round.status.restored_from = restore::fetched(&round.pods).or(recorded.clone());
        for member in self.members.of(round.key).iter().filter(|_| !cluster.spec.paused) {
            match restore::delivery(cluster, member, &self.flags.state_dir) {
                Some(delivery) => self.deliver(round, cluster, delivery).await?,
                None if recorded == round.status.restored_from => {
                    if let Some(pod) = round.mover_of(&**member) {
                        self.pods.delete(&pod).await?;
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
            round.failures.note(mover_pod::create(&self.pods, &wanted, Some(cluster)).await);
            round.status.restore_problem = round.failures.problem().or(earlier);
            return Ok(());
        };
        let state = mover::state(&pod, round.now);
        let is_due =
            since(pod.metadata.creation_timestamp.as_ref(), round.now).as_secs() >= RETRY_SECONDS;
        let is_outdated =
            pod.labels().get(labels::REVISION) != wanted.labels().get(labels::REVISION);
        if is_outdated || (is_due && matches!(state, State::Failed(_))) {
            self.pods.delete(&pod).await?;
        }
        round.status.restore_problem = match state {
            State::Working(trouble) => trouble.or(earlier),
            State::Failed(why) => Some(Problem::new(ProblemReason::RestoreFailed, why)),
            State::Succeeded(_) => None,
        };
        Ok(())
    }
}
