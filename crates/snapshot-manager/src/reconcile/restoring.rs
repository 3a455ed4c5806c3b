//! A cluster that begins from a snapshot, or is rebuilt from one.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Problem, ProblemReason, Seed, condition, labels};
use quorate_runtime::Object;
use quorate_workload::mover::{Job, LIST};
use quorate_workload::pod::since;

use super::{Round, SnapshotManager};
use crate::mover::{self, State, runs};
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
        self.find_newest_life(round, cluster).await?;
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
        self.keep_trying(round, cluster, to.member, &wanted).await.map(drop)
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
        let Some(Seed { store, .. }) = cluster.seed().filter(|_| is_asked) else {
            if let Some(pod) = round.mover_of(cluster).filter(|pod| runs(pod, LIST)) {
                self.pods.delete(&pod).await?;
            }
            return Ok(());
        };
        let name = round.key.name.as_str();
        let job = Job::NewestLife { store: store.clone(), cluster: name.to_owned() };
        let (work, image) = (mover_pod::no_work(), &self.flags.mover_image);
        let wanted = mover_pod::pod(
            (name, Some(cluster)),
            cluster,
            (&job, &store),
            work,
            store.node(),
            image,
        )?;
        let answer = self.keep_trying(round, cluster, cluster, &wanted).await?;
        round.status.newest_life = answer.and_then(|it| serde_json::from_str(&it).ok());
        Ok(())
    }

    /// Keeps a mover for `owner` until one succeeds, and returns its answer.
    async fn keep_trying<K: Object>(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
        owner: &K,
        wanted: &Pod,
    ) -> Result<Option<String>> {
        let earlier = cluster.backup().and_then(|backup| backup.restore_problem.clone());
        let Some(pod) = round.mover_of(owner) else {
            round.failures.note(mover_pod::create(&self.pods, wanted, Some(cluster)).await);
            round.status.restore_problem = round.failures.problem().or(earlier);
            return Ok(None);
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
            State::Succeeded(answer) => return Ok((!is_outdated).then_some(answer)),
        };
        Ok(None)
    }
}
