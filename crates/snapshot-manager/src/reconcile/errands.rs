//! The Pods that do one job for a cluster. One that no part of a round has asked for is deleted, but
//! only once status has what it answered.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::labels::{self, ERRAND};
use quorate_core::{EtcdCluster, fingerprint};
use quorate_runtime::is_owned_by;
use quorate_workload::mover::Job;
use quorate_workload::pod::{containers, since};

use super::{Round, SnapshotManager};
use crate::interruptions::Interruptions;
use crate::mover::{self, State};
use crate::{mover_pod, rehearsal};

/// How long a Pod that failed stays, and so how often a file that is bad is read again.
pub const RETRY: Duration = Duration::from_secs(20);
/// How long one stays after it has ended, for its log.
const BRIEFLY: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub enum Errand {
    List,
    Rewind,
    Verify,
    Try,
}

impl Errand {
    fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Rewind => "rewind",
            Self::Verify => "verify",
            Self::Try => "try",
        }
    }

    fn is(self, pod: &Pod) -> bool {
        labels::get(&pod.metadata, ERRAND) == Some(self.name())
            && pod.metadata.deletion_timestamp.is_none()
    }
}

/// Those of the errands whose failure is a verdict.
#[derive(Default)]
pub struct Checks {
    rewind: Interruptions,
    verify: Interruptions,
}

impl Checks {
    fn of(&mut self, errand: Errand) -> Option<&mut Interruptions> {
        match errand {
            Errand::Rewind => Some(&mut self.rewind),
            Errand::Verify => Some(&mut self.verify),
            Errand::List | Errand::Try => None,
        }
    }
}

impl Round<'_> {
    pub(super) fn has(&self, errand: Errand) -> bool {
        self.pods.iter().any(|pod| errand.is(pod))
    }

    /// Lets the Pod of an errand go, once it is old enough.
    pub(super) fn retry(&mut self, errand: Errand) {
        let is_due = |pod: &&Arc<Pod>| {
            errand.is(pod) && since(pod.metadata.creation_timestamp.as_ref(), self.now) >= RETRY
        };
        let due: Vec<_> = self.pods.iter().filter(is_due).map(|pod| pod.name_any()).collect();
        self.needed.retain(|name| !due.contains(name));
        self.wakes.push(self.now + SignedDuration::from_secs(5));
    }

    pub(super) fn keep_briefly(&mut self, errand: Errand) {
        for pod in self.pods.iter().filter(|pod| errand.is(pod)) {
            let ends = containers(pod)
                .filter_map(|it| it.state.as_ref()?.terminated.as_ref()?.finished_at.as_ref());
            if let Some(left) = BRIEFLY.checked_sub(since(ends.max(), self.now)) {
                self.needed.push(pod.name_any());
                self.wakes.push(self.now + left);
            }
        }
    }
}

impl SnapshotManager {
    /// The same job is done again for another `occasion`.
    pub(super) async fn run_errand(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
        (errand, occasion): (Errand, &str),
        job: &Job,
    ) -> Result<State> {
        let image = &self.flags.mover_image;
        let mut wanted = match job {
            Job::Rehearse { .. } => {
                rehearsal::pod(cluster, &self.members.of(round.key), job, image)?
            }
            _ => mover_pod::for_cluster(cluster, job, image)?,
        };
        // A database that grows meanwhile is no cause to begin again.
        let settings = job.store().map(|store| mover_pod::revision(Some(cluster), store, image));
        let revision = serde_json::json!([
            settings,
            occasion,
            job.seed(),
            matches!(job, Job::Rewind { dry_run: false, .. })
        ]);
        let revision = format!("{:016x}", fingerprint(revision.to_string().as_bytes()));
        wanted.labels_mut().extend([
            (labels::REVISION.to_owned(), revision.clone()),
            (ERRAND.to_owned(), errand.name().to_owned()),
        ]);
        let is_it = |pod: &&Arc<Pod>| {
            errand.is(pod)
                && is_owned_by(&pod.metadata, cluster)
                && pod.labels().get(labels::REVISION) == Some(&revision)
        };
        let Some(pod) = round.pods.iter().find(is_it) else {
            round.failures.note(mover_pod::create(&self.movers, &wanted, Some(cluster)).await);
            return Ok(match (round.failures.problem(), round.interruptions.of(errand)) {
                (None, Some(earlier)) => earlier.working(&revision),
                (problem, _) => State::Working(problem),
            });
        };
        round.needed.push(pod.name_any());
        round.wakes.push(round.now + RETRY);
        let state = mover::state(pod, round.now);
        // The others are repeated after any failure.
        let Some(earlier) = round.interruptions.of(errand) else { return Ok(state) };
        Ok(match state {
            State::Working(None) => earlier.working(&revision),
            State::Failed(why)
                if mover::was_interrupted(pod)
                    && earlier.forgives(&revision, &pod.name_any(), &why) =>
            {
                let state = earlier.working(&revision);
                round.retry(errand);
                state
            }
            state => state,
        })
    }

    pub(super) async fn end_errands(&self, round: &Round<'_>) -> Result<()> {
        for pod in &round.pods {
            if pod.labels().contains_key(ERRAND)
                && pod.metadata.deletion_timestamp.is_none()
                && !round.needed.contains(&pod.name_any())
            {
                self.movers.delete(pod).await?;
            }
        }
        Ok(())
    }
}
