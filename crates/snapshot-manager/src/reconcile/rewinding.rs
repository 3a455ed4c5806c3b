//! A rewind: check the moment, save the present, and then write the keys or leave the rest to the planner.

use anyhow::Result;
use jiff::SignedDuration;
use quorate_core::{
    EtcdCluster, RewindRequest, RewindStage, RewindStatus, Rewound, Seed, condition,
};
use quorate_workload::catalog;
use quorate_workload::mover::Job;

use super::errands::Errand;
use super::{Round, SnapshotManager};
use crate::attempt::Scene;
use crate::mover::State;
use crate::{due, following, rewind};

/// The log has a moment once an interval has passed, and its file has reached the store.
const SHIPPING: SignedDuration = SignedDuration::from_secs(2);

impl SnapshotManager {
    /// Each stage is in status before its work begins, so no stale view repeats one.
    pub(super) async fn attend_to_rewind(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        cluster: &EtcdCluster,
    ) -> Result<()> {
        let (ticket, last) = rewind::take_up(cluster, round.now);
        round.status.ticket = Some(ticket).filter(|_| cluster.spec.backup.is_some());
        let is_new = last.as_ref().map(|it| &it.ticket)
            != cluster.backup().and_then(|it| Some(&it.rewind.as_ref()?.ticket));
        let Some(mut status) = last else { return Ok(()) };
        let ledger = cluster.status.as_ref().map(|it| &it.ledger);
        let is_fenced = ledger.is_some_and(|it| it.rewound.as_ref() == Some(&status.ticket));
        let request = cluster.spec.requests.rewind.as_ref().filter(|it| it.ticket == status.ticket);
        match request {
            // The plugin reads the list of keys from the log of a dry run's Pod.
            Some(request) if status.stage == RewindStage::Done && request.dry_run => {
                round.keep_briefly(Errand::Rewind)
            }
            _ if is_new || status.stage.is_over() => {}
            _ if is_fenced && ledger.is_some_and(|it| it.rebuilding().is_some()) => {
                status.message = "the cluster is being rebuilt".to_owned()
            }
            _ if is_fenced => finish(&mut status, &RewindRequest::default()),
            Some(request) => self.advance(round, scene, (cluster, request), &mut status).await?,
            None => {
                let is_partial = status.stage == RewindStage::Rewinding;
                fail(
                    &mut status,
                    format!(
                        "the request was withdrawn{}",
                        if is_partial { ", perhaps with some of its keys written" } else { "" }
                    ),
                );
            }
        }
        round.status.rewind = Some(status);
        Ok(())
    }

    async fn advance(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        (cluster, request): (&EtcdCluster, &RewindRequest),
        status: &mut RewindStatus,
    ) -> Result<()> {
        let Some(seed) = status.seed.clone() else {
            self.choose(round, scene, (cluster, request), status);
            return Ok(());
        };
        if let Err((_, obstacle)) = scene.job(0) {
            round.keep_briefly(Errand::Rewind);
            status.message = obstacle;
            return Ok(());
        }
        let is_checking = status.stage == RewindStage::Checking;
        if status.stage == RewindStage::Saving {
            self.save_present(round, cluster, status).await;
            return Ok(());
        } else if !is_checking && request.prefix.is_none() {
            status.message =
                "waiting for the members to be stopped: see the condition Ready".to_owned();
            return Ok(());
        }
        let job = job(cluster, &round.key.name, request, seed, is_checking);
        match self.run_errand(round, cluster, (Errand::Rewind, &status.ticket), &job).await? {
            State::Working(Some(problem)) => status.message = problem.message,
            State::Working(None) if status.message.is_empty() => {
                status.message = "reading that moment".to_owned()
            }
            State::Working(None) => {}
            State::Failed(why) if is_checking => {
                fail(status, format!("nothing was changed: {why}"))
            }
            State::Failed(why) => {
                round.retry(Errand::Rewind);
                status.message = format!("it will go on after this failure: {why}");
            }
            State::Succeeded(answer) => {
                let outcome = serde_json::from_str(&answer)
                    .unwrap_or(Rewound { source: answer, ..Rewound::default() });
                (status.outcome, status.message) = (Some(outcome), String::new());
                match is_checking && !request.dry_run {
                    true => status.stage = RewindStage::Saving,
                    false => finish(status, request),
                }
            }
        }
        Ok(())
    }

    fn choose(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        (cluster, request): (&EtcdCluster, &RewindRequest),
        status: &mut RewindStatus,
    ) {
        let Some(lineage) = scene.lineage else {
            return fail(status, "the cluster has never served".to_owned());
        };
        let interval =
            cluster.spec.backup.as_ref().map(|it| it.continuous.interval.0).unwrap_or_default();
        // The mistake came after the moment, and before the request.
        let asked = *round.asked.get_or_insert(round.now);
        let has_moment = round.status.restorable.as_ref().is_none_or(|log| {
            request.moment.at.as_ref().is_none_or(|at| *at < log.to)
                && request.moment.revision.is_none_or(|it| it <= log.to_revision)
        });
        let stored = asked.checked_add(interval).unwrap_or(asked) + SHIPPING;
        if !has_moment && round.now < stored {
            status.message = "waiting for the log's next file".to_owned();
            return round.wakes.push(stored);
        }
        let snapshot = request
            .snapshot
            .as_ref()
            .and_then(|name| self.snapshots.get(&round.key.namespace, name));
        match rewind::seed(
            cluster,
            request,
            snapshot.as_deref(),
            &catalog::log_folder(&lineage.prefix, &lineage.writer),
        ) {
            Ok(seed) => (status.seed, status.message) = (Some(seed), String::new()),
            Err(why) => fail(status, why),
        }
    }

    async fn save_present(
        &self,
        round: &mut Round<'_>,
        cluster: &EtcdCluster,
        status: &mut RewindStatus,
    ) {
        let name = due::name(cluster, "before-rewind", &status.ticket);
        let Some(snapshot) = self.snapshots.get(&round.key.namespace, &name) else {
            return self.ask_for(round, &name).await;
        };
        let ready = snapshot
            .status
            .as_ref()
            .and_then(|it| condition::find(&it.conditions, condition::READY));
        status.message = format!(
            "saving the present as {name}: {}",
            ready.map_or("it is asked for", |it| &it.message)
        );
        if snapshot.stored().is_some() {
            (status.stage, status.undo, status.message) =
                (RewindStage::Rewinding, Some(name), "writing the keys".to_owned());
        }
    }
}

fn job(
    cluster: &EtcdCluster,
    name: &str,
    request: &RewindRequest,
    seed: Seed,
    dry_run: bool,
) -> Job {
    match request.prefix.clone() {
        Some(prefix) => Job::Rewind {
            seed,
            cluster: name.to_owned(),
            members: following::members(cluster),
            prefix,
            dry_run,
        },
        None => Job::Rehearse { seed, cluster: name.to_owned(), members: Vec::new() },
    }
}

fn finish(status: &mut RewindStatus, request: &RewindRequest) {
    (status.stage, status.message) =
        (RewindStage::Done, rewind::summary(request, &status.outcome.clone().unwrap_or_default()));
}

fn fail(status: &mut RewindStatus, why: String) {
    (status.stage, status.message) = (RewindStage::Failed, why);
}
