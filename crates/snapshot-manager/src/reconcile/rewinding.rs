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
        let is_new = last.as_ref().map(|it| &it.request)
            != cluster.backup().and_then(|it| Some(&it.rewind.as_ref()?.request));
        let Some(mut status) = last else { return Ok(()) };
        let ledger = cluster
            .status
            .as_ref()
            .map(|it| &it.ledger)
            .filter(|it| it.rewound.as_ref() == Some(&status.request.ticket));
        match ledger {
            // The plugin reads the list of keys from the log of a dry run's Pod.
            _ if status.stage == RewindStage::Done && status.request.dry_run => {
                round.keep_briefly(Errand::Rewind)
            }
            _ if is_new || status.stage.is_over() => {}
            Some(ledger) if let Some(why) = &ledger.rewind_failure => {
                fail(&mut status, format!("nothing was changed: {why}"))
            }
            Some(ledger) if ledger.rebuilding().is_some() => {
                status.message = "the cluster is being rebuilt".to_owned()
            }
            Some(_) => finish(&mut status),
            None if let Some((request, _)) = cluster.rewind() => {
                self.advance(round, scene, (cluster, request), &mut status).await?
            }
            None => {
                let why = if cluster.spec.requests.rewind.is_some() {
                    "the cluster has been rebuilt since the request"
                } else {
                    "the request was withdrawn"
                };
                let is_partial =
                    status.stage == RewindStage::Rewinding && status.request.prefix.is_some();
                fail(
                    &mut status,
                    format!(
                        "{why}{}",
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
        // What a Pod has done must be recorded in a pause too, or it would be done again.
        if let Some((_, obstacle)) = scene.job(0).err().filter(|_| !round.has(Errand::Rewind)) {
            status.message = obstacle;
            return Ok(());
        }
        let is_checking = status.stage == RewindStage::Checking;
        if status.stage == RewindStage::Saving {
            self.save_present(round, cluster, status).await;
            return Ok(());
        } else if !is_checking && request.prefix.is_none() {
            status.message = "waiting for the new member: see the condition Ready".to_owned();
            return Ok(());
        }
        let job = job(cluster, &round.key.name, request, seed, is_checking);
        match self
            .run_errand(round, cluster, (Errand::Rewind, &status.request.ticket), &job)
            .await?
        {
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
                let lack = rewind::lack_of_room(cluster, &outcome).filter(|_| is_checking);
                (status.outcome, status.message) = (Some(outcome), String::new());
                match lack {
                    Some(lack) => fail(status, format!("nothing was changed: {lack}")),
                    None if is_checking && !request.dry_run => status.stage = RewindStage::Saving,
                    None => finish(status),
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
        if !has_moment && rewind::awaits_log(asked, interval, round.logged, round.now) {
            status.message = "waiting for the log's next file".to_owned();
            return round.wakes.push(round.now + SignedDuration::from_secs(1));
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
        let name = due::name(cluster, "before-rewind", &status.request.ticket);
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

fn finish(status: &mut RewindStatus) {
    (status.stage, status.message) = (
        RewindStage::Done,
        rewind::summary(&status.request, &status.outcome.clone().unwrap_or_default()),
    );
}

fn fail(status: &mut RewindStatus, why: String) {
    (status.stage, status.message) = (RewindStage::Failed, why);
}
