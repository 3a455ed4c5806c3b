//! What is true of one EtcdSnapshot, and whether to try it now. No I/O.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_core::condition::{self, Finding, READY};
use quorate_core::{
    DELETE_FAILED, Endpoint, EtcdCluster, EtcdSnapshot, EtcdSnapshotStatus, Failure, Health,
    MemberRecord, Phase, Problem, ProblemReason, names,
};
use quorate_workload::catalog::Pruning;
use quorate_workload::mover::{Save, Saved};

use crate::due::{self, Turn};
use crate::lineage::Lineage;
use crate::mover::State;
use crate::receipt;

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(5);
const LAST_RETRY: SignedDuration = SignedDuration::from_mins(5);
/// The times of a condition and of a listing are in whole seconds.
const LISTING_MARGIN: SignedDuration = SignedDuration::from_secs(3);

/// Why no snapshot can be tried: a reason and a message.
pub type Obstacle = (&'static str, String);

/// What all of a cluster's EtcdSnapshots are judged by.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub name: &'a str,
    pub cluster: Option<&'a EtcdCluster>,
    pub lineage: Option<&'a Lineage>,
    pub turn: Option<&'a Turn>,
    /// This life's snapshots in the store, and when that was so.
    pub listed: Option<&'a (Vec<String>, Timestamp)>,
    pub now: Timestamp,
}

impl Scene<'_> {
    /// The job that takes a snapshot now and prunes nothing. Each try goes to the next member,
    /// since one may be damaged or out of reach.
    pub fn job(&self, failures: u32) -> Result<Save, Obstacle> {
        let name = self.name;
        let cluster = self
            .cluster
            .ok_or_else(|| ("ClusterMissing", format!("there is no EtcdCluster {name}")))?;
        let backup = cluster.spec.backup.as_ref().filter(|it| cluster.may_use(&it.store));
        let backup =
            backup.ok_or_else(|| ("NoStore", format!("set spec.backup.store of {name}")))?;
        if cluster.spec.paused {
            return Err(("Paused", format!("{name} is paused")));
        }
        let serves = |it: &&MemberRecord| {
            it.is_voter() && it.phase == Phase::Active && it.health == Health::Healthy
        };
        let members = cluster.status.iter().flat_map(|status| &status.ledger.members);
        let mut sources: Vec<_> = members.filter(serves).collect();
        sources.sort_by_key(|it| (it.is_external(), it.leader));
        let (source, lineage) = sources
            .get(failures as usize % sources.len().max(1))
            .zip(self.lineage)
            .ok_or_else(|| ("NoQuorum", format!("no member of {name} serves")))?;
        let of_pod = || names::client_url(&source.name, &cluster.namespace().unwrap_or_default());
        Ok(Save {
            member: source.place.endpoint().map_or_else(of_pod, Endpoint::client_url),
            cluster_id: lineage.cluster_id,
            store: backup.store.clone(),
            prefix: lineage.prefix.clone(),
            writer: lineage.writer.clone(),
            reached: lineage.reached,
            pruning: None,
            recipients: backup.recipients(),
        })
    }

    /// The job that takes `snapshot`. Only one of the schedule's prunes.
    pub fn job_for(&self, snapshot: &EtcdSnapshot) -> Result<Save, Obstacle> {
        let job = self.job(snapshot.failure().map_or(0, |failure| failure.count))?;
        let pruning = self.cluster.filter(|_| self.is_scheduled(snapshot)).and_then(|cluster| {
            let retention = cluster.spec.backup.as_ref()?.retention;
            Some(Pruning { retention, interval: due::interval(cluster, self.now) })
        });
        Ok(Save { pruning, ..job })
    }

    /// Whether the store has lost its file. None if it has not been listed since that was stored.
    fn is_missing(&self, snapshot: &EtcdSnapshot) -> Option<bool> {
        let ((files, at), stored) = (self.listed?, snapshot.stored()?);
        let ready = condition::find(&snapshot.status.as_ref()?.conditions, READY)?;
        let is_listed = self.cluster?.spec.backup.as_ref()?.store.is_same_folder(&stored.store)
            && stored.file.starts_with(&self.lineage?.prefix)
            && at.duration_since(ready.last_transition_time.0) > LISTING_MARGIN;
        is_listed.then(|| !files.contains(&stored.file))
    }

    /// No label says so, because a backup tool would bring that back.
    fn is_scheduled(&self, snapshot: &EtcdSnapshot) -> bool {
        snapshot.status.as_ref().is_some_and(|status| status.scheduled)
            || self.turn.is_some_and(|turn| turn.name == snapshot.name_any())
    }

    /// `mover` is the name and the state of its Pod. `refusal` is why that could not be made.
    pub fn status(
        &self,
        snapshot: &EtcdSnapshot,
        mover: Option<(&str, &State)>,
        refusal: Option<&Problem>,
    ) -> (EtcdSnapshotStatus, Option<Problem>) {
        let mut status = snapshot.status.clone().unwrap_or_default();
        status.scheduled = self.is_scheduled(snapshot);
        status.missing = self.is_missing(snapshot).unwrap_or(status.missing);
        let mut receipt = None;
        if status.stored.is_none() {
            status.stored = mover.and_then(|(_, state)| saved(state)).map(|saved| saved.stored);
            let sealed = self.lineage.zip(status.stored.as_ref());
            status.seal = sealed.and_then(|(lineage, stored)| lineage.seal(snapshot, stored));
            receipt = receipt::read(snapshot);
            let is_credible =
                |it: &_| self.cluster.is_some_and(|cluster| receipt::is_credible(it, cluster));
            status.stored = status.stored.or(receipt.clone().filter(is_credible));
        }
        let (failure, problem) = match (&status.stored, &receipt) {
            (None, None) => outcome(snapshot, mover, refusal, self.now),
            _ => (None, None),
        };
        let obstacle = self.job(0).err().filter(|_| mover.is_none());
        let finding = match (&status.stored, receipt, obstacle, &problem) {
            (Some(stored), ..) if status.missing => Finding::new(
                false,
                "Missing",
                format!("{} is no longer in the store", stored.store.url_of(&stored.file)),
            ),
            (Some(stored), ..) => Finding::new(true, "Stored", stored.store.url_of(&stored.file)),
            (None, Some(receipt), ..) => {
                let message = format!(
                    "it was stored as {}, which is not in the backup.store of an EtcdCluster {}. \
                     To restore it, name that store and that file",
                    receipt.store.url_of(&receipt.file),
                    self.name
                );
                Finding::new(false, "StoredElsewhere", message)
            }
            (None, None, Some((reason, message)), _) => Finding::new(false, reason, message),
            (None, None, None, Some(problem)) => {
                Finding::new(false, problem.reason.as_str(), &problem.message)
            }
            (None, None, None, None) if mover.is_some() => {
                Finding::new(false, "Saving", "it is on its way to the store")
            }
            (None, None, None, None) => {
                Finding::new(false, "Waiting", "an earlier snapshot goes first")
            }
        };
        (reporting(snapshot, EtcdSnapshotStatus { failure, ..status }, finding, self.now), problem)
    }
}

/// The status of a snapshot whose file is to be deleted, and is not gone yet.
pub fn deleting(
    snapshot: &EtcdSnapshot,
    mover: Option<(&str, &State)>,
    refusal: Option<&Problem>,
    now: Timestamp,
) -> EtcdSnapshotStatus {
    let (failure, problem) = outcome(snapshot, mover, refusal, now);
    let finding = match problem {
        Some(problem) => Finding::new(false, DELETE_FAILED, problem.message),
        None => Finding::new(false, "Deleting", "its file is being deleted"),
    };
    let status = EtcdSnapshotStatus { failure, ..snapshot.status.clone().unwrap_or_default() };
    reporting(snapshot, status, finding, now)
}

fn reporting(
    snapshot: &EtcdSnapshot,
    status: EtcdSnapshotStatus,
    finding: Finding,
    now: Timestamp,
) -> EtcdSnapshotStatus {
    let ready =
        finding.into_condition(READY, &status.conditions, snapshot.metadata.generation, now);
    EtcdSnapshotStatus { conditions: vec![ready], ..status }
}

pub fn saved(state: &State) -> Option<Saved> {
    let State::Succeeded(answer) = state else { return None };
    serde_json::from_str(answer).ok()
}

/// A time further off than any pause was set by a clock that was wrong.
pub fn may_try(snapshot: &EtcdSnapshot, now: Timestamp) -> bool {
    let left = snapshot.failure().map(|failure| failure.retry_at.0.duration_since(now));
    left.is_none_or(|left| !left.is_positive() || left > LAST_RETRY)
}

/// The last failure and the present problem of work that is not done.
fn outcome(
    snapshot: &EtcdSnapshot,
    mover: Option<(&str, &State)>,
    refusal: Option<&Problem>,
    now: Timestamp,
) -> (Option<Failure>, Option<Problem>) {
    let (mut failure, mut trouble) = (snapshot.failure().cloned(), refusal.cloned());
    match mover {
        Some((_, State::Working(found))) => trouble = found.clone(),
        Some((pod, State::Failed(why) | State::Succeeded(why)))
            if failure.as_ref().is_none_or(|it| it.pod != pod) =>
        {
            let count = failure.map_or(0, |it| it.count);
            let delay = (FIRST_RETRY * (1 << count.min(10))).min(LAST_RETRY);
            let retry_at =
                Time(Timestamp::from_second(now.as_second() + delay.as_secs()).unwrap_or(now));
            let problem = Problem::new(ProblemReason::SnapshotFailed, why);
            failure = Some(Failure { count: count + 1, pod: pod.to_owned(), problem, retry_at });
        }
        _ => {}
    }
    let problem = trouble.or(failure.as_ref().map(|it| it.problem.clone()));
    (failure, problem)
}
