//! Restoring a backup on the side: on request, by schedule, or for a recovery of static pods.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{EtcdCluster, Proof, Seed};
use quorate_workload::mover::Job;

use super::errands::Errand;
use super::{Round, SnapshotManager};
use crate::attempt::Scene;
use crate::mover::State;
use crate::{due, following};

/// None while it goes on.
fn proof(state: State, request: Option<String>, now: Timestamp) -> Option<Proof> {
    let (passed, message) = match state {
        State::Working(_) => return None,
        State::Succeeded(message) => (true, message),
        State::Failed(why) => (false, why),
    };
    Some(Proof {
        request,
        at: Time(Timestamp::from_second(now.as_second()).ok()?),
        passed,
        message,
    })
}

impl SnapshotManager {
    pub(super) async fn verify(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        cluster: &EtcdCluster,
    ) -> Result<()> {
        let Some(backup) = &cluster.spec.backup else { return Ok(()) };
        let last = cluster.backup().and_then(|it| it.verified.clone());
        round.status.verified.clone_from(&last);
        let answered = last.as_ref().and_then(|it| it.request.clone());
        let request =
            cluster.spec.requests.verify.as_ref().filter(|it| Some(&it.id) != answered.as_ref());
        let due = due::verification(cluster, round.now);
        round.wakes.extend(due);
        if request.is_none() && due.is_none_or(|at| at > round.now) {
            return Ok(());
        }
        // The name of a log also stands for its writer's snapshots, so a new one restarts no Pod.
        let log = round.status.restorable.as_ref().and_then(|it| it.folder_in(&backup.store));
        let newest = round
            .status
            .last
            .as_ref()
            .filter(|it| backup.store.is_same_folder(&it.store))
            .map(|it| it.file.as_str());
        let Some(file) = log.or(newest).filter(|_| scene.job(0).is_ok()) else { return Ok(()) };
        let identity_secret_name =
            request.and_then(|it| it.identity_secret_name.clone()).or(backup.identity());
        let seed = Seed {
            store: backup.store.clone(),
            file: Some(file.to_owned()),
            identity_secret_name,
            ..Seed::default()
        };
        let job = Job::Rehearse {
            seed,
            cluster: round.key.name.clone(),
            members: following::members(cluster),
        };
        let id = request.map(|it| it.id.clone()).or(answered);
        let occasion = format!("{id:?} {:?}", last.as_ref().map(|it| it.at.0));
        let state = self.run_errand(round, cluster, (Errand::Verify, &occasion), &job).await?;
        if let State::Working(Some(problem)) = &state {
            round.status.problem.get_or_insert_with(|| problem.clone());
        }
        round.status.verified = proof(state, id, round.now).or(last);
        Ok(())
    }

    /// A failure may be mended in the Secret alone, so it is tried for as long as it is awaited.
    pub(super) async fn try_seed(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
    ) -> Result<()> {
        let awaited = cluster.status.as_ref().and_then(|it| it.ledger.awaited_seed.clone());
        let Some(seed) = awaited.filter(|seed| cluster.may_use(&seed.store)) else { return Ok(()) };
        let digest = Some(seed.digest());
        let last =
            cluster.backup().and_then(|it| it.tried.clone()).filter(|it| it.request == digest);
        let job = Job::Rehearse { seed, cluster: round.key.name.clone(), members: Vec::new() };
        let state = self.run_errand(round, cluster, (Errand::Try, ""), &job).await?;
        if matches!(state, State::Failed(_)) {
            round.retry(Errand::Try);
        }
        let is_news =
            |found: &Proof| last.as_ref().is_none_or(|last| last.message != found.message);
        round.status.tried = proof(state, digest, round.now).filter(is_news).or(last);
        Ok(())
    }
}
