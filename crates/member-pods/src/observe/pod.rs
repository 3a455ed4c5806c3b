//! The facts of a Pod.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::condition::is_pod_ready;
use quorate_core::{PodState, Role, labels, names::ETCD_CONTAINER};
use quorate_launcher::{Permit, settings};
use quorate_workload::pod::PREPARE_CONTAINER;
pub use quorate_workload::pod::{containers, is_running, last_exit, node, verdict};

use super::trouble::{rejection, trouble};
use super::{Lookups, since};
use crate::PodFacts;
use crate::build::{Blueprint, PEERS_ANNOTATION, initial_cluster};

pub fn facts<'a>(
    pod: &'a Pod,
    blueprint: &Blueprint,
    lookups: &'a Lookups,
    now: Timestamp,
) -> PodFacts<'a> {
    let (meta, status) = (&pod.metadata, pod.status.as_ref());
    let uid = meta.uid.as_deref().unwrap_or_default();
    let etcd = containers(pod).find(|container| container.name == ETCD_CONTAINER);
    let running = etcd.is_some_and(is_running);
    let phase = status.and_then(|status| status.phase.as_deref());
    let mut restored = meta.clone();
    blueprint.mark(&mut restored, &blueprint.pod_marks());
    PodFacts {
        uid,
        state: match node(pod) {
            _ if meta.deletion_timestamp.is_some() => PodState::Terminating,
            None => PodState::Unscheduled,
            Some(_) if running => PodState::Running,
            Some(_) => PodState::Starting,
        },
        finished: matches!(phase, Some("Failed" | "Succeeded")),
        rejected: rejection(pod).map(|_| since(meta.creation_timestamp.as_ref(), now)),
        ready: is_pod_ready(pod),
        restarts: etcd.and_then(|etcd| etcd.restart_count.try_into().ok()).unwrap_or(0),
        ip: status.and_then(|status| status.pod_ip.as_deref()),
        node: node(pod),
        zone: lookups.zone.as_deref(),
        cordoned: lookups.cordoned,
        node_down: lookups.node_down,
        revision: labels::get(meta, labels::REVISION),
        role: Role::of(meta),
        permit: match labels::get(meta, labels::PERMIT) {
            Some(settings::PENDING) => Permit::Pending,
            Some(holder) if holder == uid => Permit::Granted,
            _ => Permit::Withheld,
        },
        peers_outdated: starts_with_other_peers(pod, blueprint).is_some(),
        drifted: restored != *meta
            || blueprint.signals().any(|(key, value)| pod.annotations().get(&key) != Some(&value)),
        verdict: containers(pod)
            .filter(|it| {
                [PREPARE_CONTAINER, ETCD_CONTAINER].contains(&&*it.name) && !is_running(it)
            })
            .find_map(|it| verdict(last_exit(it)?)),
        trouble: trouble(pod, lookups.pod_warning.as_deref(), now),
        retrying: running
            && status
                .iter()
                .flat_map(|status| &status.container_statuses)
                .flatten()
                .all(is_running),
    }
}

/// The order's peers, if the Pod would start with others.
pub fn starts_with_other_peers(pod: &Pod, blueprint: &Blueprint) -> Option<String> {
    let wanted = initial_cluster(blueprint.order.first_start.as_ref()?);
    let current = pod.annotations().get(PEERS_ANNOTATION).or_else(|| {
        let etcd = pod.spec.as_ref()?.containers.iter().find(|one| one.name == ETCD_CONTAINER)?;
        let mut variables = etcd.env.iter().flatten();
        variables.find(|one| one.name == settings::ETCD_INITIAL_CLUSTER)?.value.as_ref()
    });
    (current != Some(&wanted)).then_some(wanted)
}
