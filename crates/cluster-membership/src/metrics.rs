//! Each cluster's metrics. They are read off its status at each scrape, so none outlives its subject.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, histogram::Histogram},
};
use quorate_core::{
    EtcdCluster, EtcdMember, Health, Ledger, MemberRecord, OperationKind, Phase, condition,
};
use quorate_planner::ledger;
use quorate_runtime::Key;

const BUCKETS: [f64; 8] = [2.5, 5.0, 10.0, 20.0, 60.0, 180.0, 600.0, 1800.0];

#[derive(Debug, Default)]
pub(crate) struct Board(Mutex<BTreeMap<Key, Entry>>);

#[derive(Debug)]
struct Entry {
    cluster: Arc<EtcdCluster>,
    /// When the first of the members' certificates expires.
    members_expire: Option<Timestamp>,
    /// What is being done to each member, and since when.
    running: BTreeMap<String, (OperationKind, Timestamp)>,
    durations: BTreeMap<OperationKind, Histogram>,
}

type Labels<'a> = Vec<(&'static str, &'a str)>;
type Samples<'a> = Vec<(Labels<'a>, i64)>;
type Gauge = (&'static str, &'static str, fn(&Entry) -> Samples<'_>);

const GAUGES: [Gauge; 20] = [
    ("cluster_founded", "1 once the cluster has ever served", |it| one(it.ledger().founded)),
    ("cluster_voters", "The voters that etcd lists", |it| one(it.ledger().replicas)),
    ("cluster_healthy_voters", "The voters that serve", |it| one(it.ledger().ready_replicas)),
    ("cluster_desired_voters", "spec.replicas", |it| one(it.cluster.spec.replicas)),
    ("cluster_failures_tolerated", "How many more voters can fail", |it| {
        one(it.ledger().failures_tolerated())
    }),
    ("cluster_node_failures_tolerated", "How many more nodes can fail", |it| {
        it.ledger().tolerance.map(|can_fail| one(can_fail.nodes)).unwrap_or_default()
    }),
    ("cluster_zone_failures_tolerated", "How many more zones can fail", |it| {
        it.ledger().tolerance.and_then(|can_fail| can_fail.zones).map(one).unwrap_or_default()
    }),
    ("cluster_better_place_free", "1 while a crowded voter has a better place to go to", |it| {
        one(it.ledger().rebalance.is_some())
    }),
    ("cluster_condition", "1 if true, 0 if false, and absent if unknown", Entry::conditions),
    ("cluster_waiting", "1 while the spec is not met, with the reason", Entry::waiting),
    ("cluster_db_size_bytes", "The largest database, to a tenth", |it| it.largest(|it| it.db_size)),
    ("cluster_db_in_use_bytes", "The most data in a database, to a tenth of its size", |it| {
        it.largest(|it| it.db_size_in_use)
    }),
    ("cluster_db_quota_bytes", "The size at which etcd refuses writes", |it| {
        one(it.cluster.quota().0)
    }),
    ("cluster_certificate_expiry_timestamp_seconds", "When it expires", Entry::certificates),
    ("cluster_last_backup_timestamp_seconds", "When the newest snapshot was begun", |it| {
        let last = it.cluster.backup().and_then(|backup| backup.last.as_ref());
        last.map(|last| one(last.taken_at.0.as_second())).unwrap_or_default()
    }),
    ("cluster_restorable_timestamp_seconds", "The first and the last moment in the log", |it| {
        let log = it.cluster.backup().and_then(|backup| backup.restorable.as_ref());
        let ends = log.into_iter().flat_map(|log| [("from", &log.from), ("to", &log.to)]);
        ends.map(|(end, time)| (vec![("end", end)], time.0.as_second())).collect()
    }),
    ("cluster_log_interval_seconds", "How often the changes go to the store", |it| {
        let log = it
            .cluster
            .spec
            .backup
            .as_ref()
            .map(|backup| backup.continuous)
            .filter(|log| log.enabled);
        log.map(|log| one(log.interval.0.as_secs())).unwrap_or_default()
    }),
    ("cluster_backup_verified", "1 if the last verification passed, and 0 if it failed", |it| {
        it.cluster
            .backup()
            .and_then(|backup| backup.verified.as_ref())
            .map(|last| one(last.passed))
            .unwrap_or_default()
    }),
    ("cluster_backup_verified_timestamp_seconds", "When the last verification ended", |it| {
        it.cluster
            .backup()
            .and_then(|backup| backup.verified.as_ref())
            .map(|last| one(last.at.0.as_second()))
            .unwrap_or_default()
    }),
    ("member_down", "1 while a voter does not serve, outside a planned stop", Entry::down),
];

fn one<'a>(value: impl TryInto<i64>) -> Samples<'a> {
    vec![(Vec::new(), value.try_into().unwrap_or(i64::MAX))]
}

impl Entry {
    fn ledger(&self) -> &Ledger {
        ledger(&self.cluster)
    }

    fn conditions(&self) -> Samples<'_> {
        let all = &self.ledger().conditions;
        let known = all.iter().filter_map(|it| Some((it, condition::holds(all, &it.type_)?)));
        known.map(|(it, holds)| (vec![("condition", it.type_.as_str())], holds.into())).collect()
    }

    fn waiting(&self) -> Samples<'_> {
        let ready = condition::find(&self.ledger().conditions, condition::READY).into_iter();
        ready
            .map(|it| (vec![("reason", it.reason.as_str())], (it.status != "True").into()))
            .collect()
    }

    fn largest(&self, size: fn(&MemberRecord) -> Option<u64>) -> Samples<'_> {
        let voters = self.ledger().members.iter().filter(|it| it.is_voter());
        voters.filter_map(size).max().map(one).unwrap_or_default()
    }

    fn certificates(&self) -> Samples<'_> {
        let tls = self.cluster.tls();
        let ends = [
            ("ca", tls.and_then(|tls| Some(tls.ca_not_after.as_ref()?.0))),
            ("client", tls.and_then(|tls| Some(tls.client_not_after.as_ref()?.0))),
            ("member", self.members_expire),
        ];
        let sample = |(name, end): (_, Option<Timestamp>)| {
            Some((vec![("certificate", name)], end?.as_second()))
        };
        ends.into_iter().filter_map(sample).collect()
    }

    fn down(&self) -> Samples<'_> {
        let ledger = self.ledger();
        let is_degraded = condition::holds(&ledger.conditions, condition::DEGRADED) == Some(true);
        let is_unknown = condition::find(&ledger.conditions, condition::AVAILABLE)
            .is_some_and(|available| available.status == "Unknown");
        let voters =
            ledger.members.iter().filter(|it| it.is_voter() && !ledger.hibernated && !is_unknown);
        let samples = voters.map(|it| {
            let node = it.node.as_deref().unwrap_or_default();
            // A planned stop is no fault, until the member fails to come back from it.
            let is_halted = it.phase == Phase::Restarting && is_degraded;
            let is_down = it.health != Health::Healthy && (it.phase == Phase::Active || is_halted);
            (vec![("member", it.name.as_str()), ("node", node)], is_down.into())
        });
        samples.collect()
    }

    fn time_operations(&mut self, now: Timestamp) {
        let before = std::mem::take(&mut self.running);
        for record in &ledger(&self.cluster).members {
            let Some(kind) = record.operation() else { continue };
            let earlier = before.get(&record.name).filter(|(was, _)| *was == kind);
            self.running.insert(record.name.clone(), *earlier.unwrap_or(&(kind, record.since.0)));
        }
        for (name, timer @ (kind, since)) in before {
            if self.running.get(&name) != Some(&timer) {
                let histogram =
                    self.durations.entry(kind).or_insert_with(|| Histogram::new(BUCKETS));
                histogram.observe(now.duration_since(since).as_secs_f64().max(0.0));
            }
        }
    }
}

impl Board {
    fn entries(&self) -> MutexGuard<'_, BTreeMap<Key, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn show(
        &self,
        key: &Key,
        cluster: &Arc<EtcdCluster>,
        members: &[&EtcdMember],
        now: Timestamp,
    ) {
        let mut entries = self.entries();
        let entry = entries.entry(key.clone()).or_insert_with(|| Entry {
            cluster: cluster.clone(),
            members_expire: None,
            running: BTreeMap::new(),
            durations: BTreeMap::new(),
        });
        entry.cluster = cluster.clone();
        entry.members_expire =
            members.iter().filter_map(|it| Some(it.certificate()?.not_after.0)).min();
        entry.time_operations(now);
    }

    pub fn forget(&self, key: &Key) {
        self.entries().remove(key);
    }
}

/// Many a Prometheus has a label `cluster` of its own, for the Kubernetes cluster.
fn labels<'a>(key: &'a Key, more: Labels<'a>) -> Labels<'a> {
    [vec![("namespace", key.namespace.as_str()), ("etcd_cluster", key.name.as_str())], more]
        .concat()
}

impl Collector for Board {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let entries = self.entries();
        for (name, help, samples) in GAUGES {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (key, entry) in entries.iter() {
                for (more, value) in samples(entry) {
                    family.encode_family(&labels(key, more))?.encode_gauge(&value)?;
                }
            }
        }
        let (name, help) =
            ("cluster_operation_duration_seconds", "How long one member's turn took");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (key, entry) in entries.iter() {
            for (kind, histogram) in &entry.durations {
                let kind = format!("{kind:?}");
                histogram
                    .encode(family.encode_family(&labels(key, vec![("operation", &kind)]))?)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::{encoding::text::encode, registry::Registry};
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_planned_stop_is_timed_and_is_no_fault_and_all_goes_with_the_cluster() {
        let (board, key) = (Arc::new(Board::default()), Key::new("ns", "demo"));
        let mut registry = Registry::default();
        registry.register_collector(Box::new(board.clone()));
        let scrape = || {
            let mut text = String::new();
            encode(&mut text, &registry).unwrap();
            text.replace("namespace=\"ns\",etcd_cluster=\"demo\",", "")
        };
        let at = |second: i64, phase: &str, degraded: &str| {
            let since = format!("1970-01-01T00:00:{second:02}.000000Z");
            let member =
                json!({"name": "a", "node": "n1", "role": "voter", "phase": phase, "since": since});
            let condition = json!({"type": "Degraded", "status": degraded, "reason": "", "message": "", "lastTransitionTime": since});
            let spec = json!({"replicas": 1, "version": "3.6.17"});
            let cluster = json!({"metadata": {}, "spec": spec, "status": {"members": [member], "conditions": [condition]}});
            let now = Timestamp::from_second(second).unwrap();
            board.show(&key, &Arc::new(from_value(cluster).unwrap()), &[], now);
            scrape()
        };
        at(1, "Stopping", "False");
        assert!(at(3, "Restarting", "False").contains("member_down{member=\"a\",node=\"n1\"} 0"));
        assert!(at(3, "Restarting", "True").contains("node=\"n1\"} 1"));
        let text = at(8, "Active", "False");
        assert!(text.contains("member_down{member=\"a\",node=\"n1\"} 1"), "{text}");
        assert!(text.contains("duration_seconds_sum{operation=\"Restart\"} 7"), "{text}");

        board.forget(&key);
        assert!(scrape().lines().all(|line| line.starts_with('#')));
    }
}
