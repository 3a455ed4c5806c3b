//! What is true of one EtcdSnapshot, and whether to try it now. No I/O.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_core::condition::{Finding, READY};
use quorate_core::{
    EtcdCluster, EtcdSnapshot, EtcdSnapshotStatus, Failure, Health, MemberRecord, Phase, Place,
    Problem, ProblemReason, names,
};
use quorate_runner::catalog::prefix;
use quorate_runner::mover::{Save, Saved};

use crate::mover::State;

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(5);
const LAST_RETRY: SignedDuration = SignedDuration::from_mins(5);

/// Why no snapshot can be tried: a reason and a message.
pub type Obstacle = (&'static str, String);

/// The job that takes a snapshot of `cluster` now.
pub fn job(name: &str, cluster: Option<&EtcdCluster>) -> Result<Save, Obstacle> {
    let cluster =
        cluster.ok_or_else(|| ("ClusterMissing", format!("there is no EtcdCluster {name}")))?;
    let backup = cluster.spec.backup.as_ref().filter(|it| cluster.may_use(&it.store));
    let backup = backup.ok_or_else(|| ("NoStore", format!("set spec.backup.store of {name}")))?;
    if cluster.spec.paused {
        return Err(("Paused", format!("{name} is paused")));
    }
    let serves = |it: &&MemberRecord| {
        it.is_voter() && it.phase == Phase::Active && it.health == Health::Healthy
    };
    let members = cluster.status.iter().flat_map(|status| &status.membership.members);
    let source = members.filter(serves).min_by_key(|it| (it.is_external(), it.leader));
    let (source, incarnation) = source
        .zip(cluster.incarnation())
        .ok_or_else(|| ("NoQuorum", format!("no member of {name} serves")))?;
    let of_pod = || names::client_url(&source.name, &cluster.namespace().unwrap_or_default());
    Ok(Save {
        member: source.place.as_ref().map_or_else(of_pod, Place::client_url),
        store: backup.store.clone(),
        prefix: prefix(name, incarnation),
        retention: backup.retention,
    })
}

pub fn saved(state: &State) -> Option<Saved> {
    let State::Succeeded(answer) = state else { return None };
    serde_json::from_str(answer).ok()
}

/// `mover` is the name and the state of its Pod. `refusal` is why that could not be made.
pub fn status(
    snapshot: &EtcdSnapshot,
    mover: Option<(&str, &State)>,
    obstacle: Option<&Obstacle>,
    refusal: Option<&Problem>,
    now: Timestamp,
) -> (EtcdSnapshotStatus, Option<Problem>) {
    let before = snapshot.status.clone().unwrap_or_default();
    let stored = before.stored.or_else(|| Some(saved(mover?.1)?.stored));
    let (mut failure, mut trouble) = (before.failure, refusal.cloned());
    match mover {
        _ if stored.is_some() => (failure, trouble) = (None, None),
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
    let finding = match (&stored, obstacle.filter(|_| mover.is_none()), &problem) {
        (Some(stored), ..) => Finding::new(true, "Stored", stored.store.url_of(&stored.file)),
        (None, Some((reason, message)), _) => Finding::new(false, reason, message),
        (None, None, Some(problem)) => {
            Finding::new(false, problem.reason.as_str(), &problem.message)
        }
        (None, None, None) if mover.is_some() => {
            Finding::new(false, "Saving", "it is on its way to the store")
        }
        (None, None, None) => Finding::new(false, "Waiting", "an earlier snapshot goes first"),
    };
    let ready =
        finding.into_condition(READY, &before.conditions, snapshot.metadata.generation, now);
    (EtcdSnapshotStatus { conditions: vec![ready], stored, failure }, problem)
}
