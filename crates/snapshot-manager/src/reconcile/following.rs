//! Keeping one Pod that writes the log, and asking it how far that has come.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{Problem, ProblemReason, Restorable, labels, names};
use quorate_runtime::is_owned_by;
use quorate_workload::catalog;
use quorate_workload::mover::{FOLLOW, Job, LogReport, claim_label};
use quorate_workload::pod::{is_running, named, since};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Round, SnapshotManager};
use crate::attempt::Scene;
use crate::mover::{self, runs};
use crate::rewind::Logged;
use crate::{following, mover_pod};

const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_REPORT: u64 = 4 << 20;
/// How often it is asked: at rest, and while something is about to change.
const AT_REST: SignedDuration = SignedDuration::from_secs(5);
const ON_WATCH: SignedDuration = SignedDuration::from_secs(1);
/// A Pod that is being replaced is silent for less.
const SILENCE: SignedDuration = SignedDuration::from_secs(30);
/// Of its grace, a Pod that ends needs no more than leaves this.
const GRACE_LEFT: SignedDuration = SignedDuration::from_secs(18);

const ABSENT: &str =
    "no Pod writes the log: it gives way to any that waits for its claim or its quota";

/// Losing this only puts off a complaint.
#[derive(Default)]
pub struct Silence(Option<Timestamp>);

async fn ask(pod: &Pod) -> Option<LogReport> {
    let address: std::net::IpAddr = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
    let read = async {
        let mut bytes = Vec::new();
        TcpStream::connect((address, names::LOG_PORT))
            .await?
            .take(LONGEST_REPORT)
            .read_to_end(&mut bytes)
            .await
            .map(|_| bytes)
    };
    serde_json::from_slice(&timeout(PATIENCE, read).await.ok()?.ok()?).ok()
}

impl SnapshotManager {
    /// Returns the snapshots that it has found in the store, and when.
    pub(super) async fn attend_to_log(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        silence: &mut Silence,
    ) -> Result<Option<(Vec<String>, Timestamp)>> {
        let (job, now) = (following::job(scene), round.now);
        round.logged = if job.is_some() { Logged::Unknown } else { Logged::Off };
        let pod = self.keep_follower(round, scene, job.clone().map(Job::Follow)).await?;
        let Some((cluster, lineage)) = scene.cluster.zip(scene.lineage) else { return Ok(None) };
        let (log, was) = (catalog::log_folder(&lineage.prefix, &lineage.writer), cluster.backup());
        let url = cluster.spec.backup.as_ref().map(|backup| backup.store.url_of(&log));
        let known =
            was.and_then(|it| it.restorable.clone()).filter(|it| Some(&it.log) == url.as_ref());
        round.status.restorable = known.clone().map(|it| Restorable { live: false, ..it });
        if job.is_none() {
            silence.0 = None;
            return Ok(None);
        }
        let report = match &pod {
            Some(pod) => ask(pod).await,
            None => None,
        };
        // Another Pod may have its address by now.
        let report = report.filter(|it| it.restorable.as_ref().is_none_or(|it| it.log == log));
        let is_out = cluster.status.as_ref().is_some_and(|status| status.ledger.outage.is_some());
        let is_calm = !is_out && report.as_ref().is_some_and(|it| it.restorable.is_some());
        round.wakes.push(
            now + if is_calm || silence.0.is_some_and(|since| now.duration_since(since) > SILENCE) {
                AT_REST
            } else {
                ON_WATCH
            },
        );
        let Some(report) = report else {
            let silent = now.duration_since(*silence.0.get_or_insert(now));
            round.status.log_problem =
                round.failures.problem().or(was.and_then(|it| it.log_problem.clone()));
            if silent < SILENCE && !is_out {
                round.status.restorable = known;
                round.lag = Some(silent.as_secs_f64());
            } else {
                let of_pod = pod.as_deref().and_then(|pod| complaint(pod, now));
                let lasting = was.and_then(|it| it.log_problem.clone());
                let absent = (silent >= SILENCE && scene.job(0).is_ok()).then(|| {
                    lasting.unwrap_or_else(|| Problem::new(ProblemReason::LogFailed, ABSENT))
                });
                round.status.log_problem = round.failures.problem().or(of_pod).or(absent);
                let is_seen = round
                    .status
                    .log_problem
                    .as_ref()
                    .is_none_or(|it| it.reason != ProblemReason::LogUnreachable);
                round.lag = is_seen.then(|| silent.as_secs_f64());
            }
            return Ok(None);
        };
        (silence.0, round.lag) = (None, Some(report.lag_seconds));
        round.status.log_problem =
            report.problem.map(|why| Problem::new(ProblemReason::LogFailed, why));
        if let Some((is, log)) = report.restorable.zip(url) {
            let lag = Duration::try_from_secs_f64(report.lag_seconds).ok();
            let until = lag.and_then(|lag| now.checked_sub(lag).ok());
            round.logged = until.map_or(Logged::Unknown, Logged::Until);
            round.status.restorable =
                Some(following::quietly(known, Restorable { log, ..is }, is_out));
        }
        Ok(report.snapshots.and_then(|(files, age)| {
            Some((files, now.checked_sub(Duration::from_secs(age)).ok()?))
        }))
    }

    async fn keep_follower(
        &self,
        round: &mut Round<'_>,
        scene: Scene<'_>,
        job: Option<Job>,
    ) -> Result<Option<Arc<Pod>>> {
        let now = round.now;
        let followers: Vec<_> =
            round.pods.iter().filter(|pod| runs(pod, FOLLOW)).cloned().collect();
        let claim = scene
            .cluster
            .and_then(|it| it.spec.backup.as_ref())
            .and_then(|it| claim_label(&it.store));
        let wants_claim = |pod: Arc<Pod>| {
            pod.metadata.namespace.as_ref() == Some(&round.key.namespace)
                && pod.labels().get(labels::STORE_CLAIM) == claim.as_ref()
                && !runs(&pod, FOLLOW)
                && following::awaits_claim(&pod, now)
        };
        let is_in_the_way = (claim.is_some()
            && self.movers.all().chain(self.pods.all()).any(wants_claim))
            || scene.cluster.is_some_and(|cluster| {
                following::awaits_quota(cluster, &self.members.of(round.key))
            });
        let job = scene.cluster.zip(job).filter(|_| !is_in_the_way);
        let wanted = job
            .map(|(cluster, job)| mover_pod::for_cluster(cluster, &job, &self.flags.mover_image))
            .transpose()?;
        // Without a quorum, or in a pause, the one that runs stays as it is.
        let can_start = scene.job(0).is_ok();
        let (mut kept, mut is_ending) = (None, false);
        for pod in followers {
            // A backup tool may have copied it, with the original's place in the store.
            let is_own = scene.cluster.is_some_and(|cluster| is_owned_by(&pod.metadata, cluster));
            let is_current = |wanted: &Pod| {
                !can_start
                    || pod.labels().get(labels::REVISION) == wanted.labels().get(labels::REVISION)
            };
            match &pod.metadata.deletion_timestamp {
                // Until it is gone, the store's claim stays attached to that node.
                _ if following::is_lost(&pod, now) => self.movers.delete_at_once(&pod).await?,
                Some(end) => is_ending |= end.0.duration_since(now) > GRACE_LEFT,
                None if kept.is_none()
                    && is_own
                    && wanted.as_ref().is_some_and(is_current)
                    && !following::is_spent(&pod, now) =>
                {
                    kept = Some(pod)
                }
                None => {
                    is_ending = true;
                    self.movers.delete(&pod).await?;
                }
            }
        }
        Ok(match wanted.filter(|_| kept.is_none() && can_start && !is_ending) {
            Some(pod) => {
                round.failures.note(mover_pod::create(&self.movers, &pod, scene.cluster).await)
            }
            None => kept,
        })
    }
}

/// Why a follower has been silent for long.
fn complaint(pod: &Pod, now: Timestamp) -> Option<Problem> {
    let started = named(pod, &[FOLLOW])
        .filter(|it| is_running(it))
        .and_then(|it| it.state.as_ref()?.running.as_ref());
    let runs = started.is_some_and(|it| since(it.started_at.as_ref(), now) > PATIENCE * 5);
    let of_pod = mover::hindrance(pod, now).map(|it| {
        Problem::new(
            ProblemReason::LogFailed,
            format!("the Pod that writes the log does not run: {it}"),
        )
    });
    of_pod.or_else(|| runs.then(|| {
        let message = format!("the Pod that writes the log does not answer: let snapshot-manager reach its port {}", names::LOG_PORT);
        Problem::new(ProblemReason::LogUnreachable, message)
    }))
}
