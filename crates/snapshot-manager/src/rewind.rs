//! Which request to rewind is taken up, and what it reads. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use quorate_core::{
    EtcdCluster, EtcdSnapshot, RewindRequest, RewindStage, RewindStatus, Rewound, Seed, names,
};

use crate::restore;

/// If the API runs on this etcd, these hold the request, the Pod that carries it out, and the certificates.
const OWN_KEYS: [&str; 3] = [
    "/registry/etcd.quorate.dev/",
    "/registry/pods/quorate-system/",
    "/registry/secrets/quorate-system/",
];

/// What a file of the log usually takes to reach the store, and how long one that is late is waited for.
const SHIPPING: Duration = Duration::from_secs(2);
const LATE: Duration = Duration::from_secs(600);

/// How far the log is known to reach.
#[derive(Clone, Copy)]
pub enum Logged {
    Off,
    /// Its Pod has not just said.
    Unknown,
    /// It has every change before this.
    Until(Timestamp),
}

/// Whether the log may yet get a change from before the request.
pub fn awaits_log(asked: Timestamp, interval: Duration, logged: Logged, now: Timestamp) -> bool {
    let is_behind = match logged {
        Logged::Off => false,
        Logged::Unknown => true,
        Logged::Until(time) => time < asked,
    };
    let waited = Duration::try_from(now.duration_since(asked)).unwrap_or_default();
    waited < interval.saturating_add(if is_behind { LATE } else { SHIPPING })
}

/// The ticket for the next request, and the last rewind.
pub fn take_up(cluster: &EtcdCluster, now: Timestamp) -> (String, Option<RewindStatus>) {
    let (start, was) = (cluster.ticket_start(), cluster.backup());
    let fresh = || start.clone() + &names::random_text(now.as_microsecond().cast_unsigned(), 10);
    let ticket = was.and_then(|it| it.ticket.clone()).filter(|it| it.starts_with(&start));
    let last =
        was.and_then(|it| it.rewind.clone()).filter(|it| it.request.ticket.starts_with(&start));
    match (&cluster.spec.requests.rewind, ticket) {
        (Some(request), Some(ticket)) if request.ticket == ticket => {
            let begun = RewindStatus {
                request: request.clone(),
                cluster_id: cluster.status.as_ref().and_then(|it| it.ledger.cluster_id),
                stage: RewindStage::Checking,
                message: String::new(),
                seed: None,
                outcome: None,
                undo: None,
            };
            (fresh(), Some(begun))
        }
        (_, ticket) => (ticket.unwrap_or_else(fresh), last),
    }
}

/// An error says why it is refused.
pub fn seed(
    cluster: &EtcdCluster,
    request: &RewindRequest,
    snapshot: Option<&EtcdSnapshot>,
    log: &str,
) -> Result<Seed, String> {
    let backup = cluster
        .spec
        .backup
        .as_ref()
        .filter(|it| cluster.may_use(&it.store))
        .ok_or("set spec.backup.store")?;
    let overlaps = |prefix: &String| {
        OWN_KEYS.iter().any(|own| own.starts_with(prefix.as_str()) || prefix.starts_with(own))
    };
    if cluster.static_pods().is_some() && request.prefix.as_ref().is_some_and(overlaps) {
        return Err("that prefix may hold Quorate's own objects, and so this very request: choose a narrower one".to_owned());
    }
    if request.prefix.is_none() && cluster.spec.bootstrap.adopt.is_some() {
        return Err("the Kubernetes API runs on this etcd, and could not rebuild it once that has stopped: rewind a prefix, or use `static-pod-agent recover`".to_owned());
    }
    let identity_secret_name = request.identity_secret_name.clone().or(backup.identity());
    let Some(name) = &request.snapshot else {
        // Static pods begin a new log each time that they are rebuilt, and the mover finds the one with that time.
        let window = cluster.backup().and_then(|it| it.restorable.as_ref());
        let is_earlier = cluster.static_pods().is_some()
            && request.moment.at.as_ref().is_some_and(|at| window.is_none_or(|it| *at < it.from));
        let (store, file, moment) =
            (backup.store.clone(), (!is_earlier).then(|| log.to_owned()), request.moment.clone());
        return Ok(Seed { store, file, moment, identity_secret_name, snapshot: None });
    };
    if let Some(other) = snapshot.map(|it| &it.spec.cluster).filter(|it| **it != cluster.name_any())
    {
        return Err(format!("the EtcdSnapshot {name} is of the cluster {other}"));
    }
    let seed = restore::find(cluster, name, snapshot).map_err(|problem| problem.message)?;
    // The spec has the credentials of today.
    let store = if backup.store.is_same_folder(&seed.store) {
        backup.store.clone()
    } else {
        seed.store.clone()
    };
    Ok(Seed { store, identity_secret_name, ..seed })
}

/// The deleted keys' old rows stay until a compaction, and a full database would stop everyone's writes.
pub fn lack_of_room(cluster: &EtcdCluster, outcome: &Rewound) -> Option<String> {
    let members = cluster.status.iter().flat_map(|status| &status.ledger.members);
    // Status has that size to a tenth, and pages are not full.
    let needed =
        members.filter_map(|it| it.db_size_in_use).max()? * 11 / 10 + outcome.bytes * 3 / 2;
    (outcome.bytes > 0 && needed > cluster.quota().0).then(|| format!("the database could grow to {}Mi, beyond its quota: compact its history, or raise etcd.quota", needed >> 20))
}

pub fn summary(request: &RewindRequest, outcome: &Rewound) -> String {
    let Rewound { source, created, reverted, deleted, .. } = outcome;
    match (&request.prefix, request.dry_run) {
        (None, true) => format!("it can be rebuilt from {source}"),
        (None, false) => format!("it was rebuilt from {source}"),
        (Some(_), dry_run) => {
            let were = if dry_run { "would be" } else { "were" };
            format!(
                "{created} keys {were} brought back, {reverted} reverted and {deleted} deleted, from {source}"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::{EtcdClusterSpec, Version};

    use super::*;

    fn reconcile(cluster: &mut EtcdCluster, second: i64) -> Option<RewindStage> {
        let (ticket, rewind) = take_up(cluster, Timestamp::from_second(second).unwrap());
        let backup = cluster.status.get_or_insert_default().backup.get_or_insert_default();
        (backup.ticket, backup.rewind) = (Some(ticket), rewind);
        let stage = cluster.rewind().map(|(_, status)| status.stage);
        cluster.status.as_mut()?.backup.as_mut()?.rewind.as_mut()?.stage = RewindStage::Done;
        stage
    }

    fn ask(cluster: &mut EtcdCluster) -> Option<RewindRequest> {
        let ticket = cluster.backup()?.ticket.clone()?;
        cluster.spec.requests.rewind = Some(RewindRequest { ticket, ..RewindRequest::default() });
        cluster.spec.requests.rewind.clone()
    }

    #[test]
    fn a_request_applies_once_whatever_git_or_a_backup_tool_brings_back() {
        let mut cluster = EtcdCluster::new("demo", EtcdClusterSpec::new(3, Version::new(6, 17)));
        assert_eq!(reconcile(&mut cluster, 1), None);
        let (first, mut copy) = (ask(&mut cluster), cluster.clone());
        assert_eq!(
            [reconcile(&mut cluster, 2), reconcile(&mut cluster, 3)],
            [Some(RewindStage::Checking), None]
        );
        ask(&mut cluster);
        assert_eq!(reconcile(&mut cluster, 4), Some(RewindStage::Checking));
        cluster.spec.requests.rewind = first;
        assert_eq!(reconcile(&mut cluster, 5), None);
        cluster.status = None;
        assert_eq!([reconcile(&mut cluster, 6), reconcile(&mut cluster, 7)], [None, None]);
        copy.metadata.uid = Some("another".to_owned());
        assert_eq!([reconcile(&mut copy, 8), reconcile(&mut copy, 9)], [None, None]);
    }

    #[test]
    fn keys_that_would_fill_the_database_are_not_written() {
        let member = serde_json::json!({"name": "a", "phase": "Active", "since": "2027-01-01T00:00:00.000000Z", "dbSizeInUse": 55 << 20});
        let cluster = serde_json::json!({"metadata": {}, "spec": {"replicas": 1, "version": "3.6.17", "etcd": {"quota": "100Mi"}}, "status": {"members": [member]}});
        let cluster = serde_json::from_value(cluster).unwrap();
        assert_eq!(
            [10, 55].map(|size| lack_of_room(
                &cluster,
                &Rewound { bytes: size << 20, ..Rewound::default() }
            )
            .is_some()),
            [false, true]
        );
    }

    #[test]
    fn static_pods_rewind_no_prefix_that_holds_the_request_itself() {
        let spec = serde_json::json!({"replicas": 3, "version": "3.6.17", "staticPods": {"nodeSelector": {}}, "backup": {"store": {"url": "pvc://a"}}});
        let mut cluster = EtcdCluster::new("demo", serde_json::from_value(spec).unwrap());
        cluster.metadata.namespace = Some(names::SYSTEM_NAMESPACE.to_owned());
        let takes = |prefix: &str| {
            seed(
                &cluster,
                &RewindRequest { prefix: Some(prefix.into()), ..RewindRequest::default() },
                None,
                "",
            )
            .is_ok()
        };
        assert_eq!(
            ["/registry/", "/registry/pods/quorate-system/a", "/registry/pods/shop/"].map(takes),
            [false, false, true]
        );
    }
}
