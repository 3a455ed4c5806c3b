//! The Pod that writes a cluster's log, and what status says of that. No I/O.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::condition::is_pod_ready;
use quorate_core::{EtcdCluster, EtcdMember, Restorable, labels, names};
use quorate_workload::mover::{FOLLOW, Follow};
use quorate_workload::pod::{condition, is_running, named, since};
use quorate_workload::trouble::is_stuck_in_setup;

use crate::attempt::Scene;

/// While the log keeps up, its end is rewritten only when it has moved by so much.
const QUIET: SignedDuration = SignedDuration::from_mins(1);
/// A running container with no probe is unready for so many seconds only on a node that is lost.
const NODE_LOST: u64 = 5;
const REJECTED: Duration = Duration::from_secs(60);

/// Where a long job reaches etcd. A Service outlasts every member, but static pods' certificates may not name it.
pub fn members(cluster: &EtcdCluster) -> Vec<String> {
    if cluster.static_pods().is_none() {
        let service = names::client_service(&cluster.name_any());
        return vec![names::client_url(&service, &cluster.namespace().unwrap_or_default())];
    }
    let voters =
        cluster.status.iter().flat_map(|status| &status.ledger.members).filter(|it| it.is_voter());
    let mut urls: Vec<_> =
        voters.filter_map(|it| Some(it.place.endpoint()?.client_url())).collect();
    urls.sort();
    urls
}

/// None if the cluster is to have no such Pod.
pub fn job(scene: Scene<'_>) -> Option<Follow> {
    let (cluster, lineage) = scene.cluster.zip(scene.lineage)?;
    let backup = cluster
        .spec
        .backup
        .as_ref()
        .filter(|it| it.continuous.enabled && cluster.may_use(&it.store))?;
    cluster.status.as_ref().filter(|status| status.ledger.founded && !status.ledger.hibernated)?;
    Some(Follow {
        members: members(cluster),
        cluster_id: lineage.cluster_id,
        store: backup.store.clone(),
        prefix: lineage.prefix.clone(),
        writer: lineage.writer.clone(),
        interval: backup.continuous.interval,
        recipients: backup.recipients(),
    })
}

/// Kubernetes takes minutes to give up a Pod on a dead node. If that one runs on, two do no harm.
pub fn is_lost(pod: &Pod, now: Timestamp) -> bool {
    let unready =
        condition(pod, "Ready").map(|it| since(it.last_transition_time.as_ref(), now).as_secs());
    named(pod, &[FOLLOW]).is_some_and(is_running)
        && condition(pod, "ContainersReady").is_some_and(|it| it.status == "True")
        && !is_pod_ready(pod)
        && unready >= Some(NODE_LOST)
}

/// One that the kubelet has rejected or evicted stays for a while, since the next may fare alike.
pub fn is_spent(pod: &Pod, now: Timestamp) -> bool {
    pod.status
        .as_ref()
        .is_some_and(|it| matches!(it.phase.as_deref(), Some("Failed" | "Succeeded")))
        && since(pod.metadata.creation_timestamp.as_ref(), now) >= REJECTED
}

/// Whether a member, a snapshot or a rewind has been refused for a quota that the log's Pod has a share of.
pub fn awaits_quota(cluster: &EtcdCluster, members: &[Arc<EtcdMember>]) -> bool {
    let of_members = members.iter().filter_map(|it| it.runtime()?.problem.as_ref());
    let problems =
        of_members.chain(cluster.backup().and_then(|it| it.problem.as_ref())).map(|it| &it.message);
    let mut messages = problems.chain(cluster.rewind().map(|(_, status)| &status.message));
    messages.any(|message| {
        message.contains("exceeded quota") && !message.contains("persistentvolumeclaims")
    })
}

/// Whether a Pod may be waiting for a store's claim, which another node or another Pod holds.
pub fn awaits_claim(pod: &Pod, now: Timestamp) -> bool {
    let is_excluded = condition(pod, "PodScheduled")
        .and_then(|it| it.message.as_ref())
        .is_some_and(|why| why.contains("ReadWriteOncePod"));
    pod.labels().contains_key(labels::STORE_CLAIM)
        && pod.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Pending"))
        && (is_excluded || is_stuck_in_setup(pod, now))
}

/// `is_urgent` in an outage, where a recovery goes by the log's last revision.
pub fn quietly(was: Option<Restorable>, is: Restorable, is_urgent: bool) -> Restorable {
    let stands = |was: &Restorable| {
        let only_its_end =
            Restorable { to: was.to.clone(), to_revision: was.to_revision, ..is.clone() };
        !is_urgent
            && is.live
            && only_its_end == *was
            && is.to.0.duration_since(was.to.0).abs() < QUIET
    };
    was.filter(stands).unwrap_or(is)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

    use super::*;

    #[test]
    fn the_end_of_a_live_log_is_rewritten_once_a_minute_and_that_of_any_other_at_once() {
        let time = |second| MicroTime(Timestamp::from_second(second).unwrap());
        let until = |second, live| Restorable {
            from: time(0),
            to: time(second),
            from_revision: 1,
            to_revision: second,
            live,
            log: String::new(),
        };
        let shown = |is, is_urgent| quietly(Some(until(100, true)), is, is_urgent).to_revision;
        assert_eq!([shown(until(159, true), false), shown(until(160, true), false)], [100, 160]);
        assert_eq!([shown(until(101, false), false), shown(until(101, true), true)], [101, 101]);
    }
}
