//! What `status` knows of a cluster. `-o json` prints this, so its fields are an interface.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use quorate_core::{
    EtcdCluster, EtcdMember, Health, MemberRecord, Period, Phase, PodState, Role, RotationStage,
    Stored, Version,
    condition::{self, AVAILABLE, BACKUP_READY, DEGRADED, READY},
};
use quorate_planner::ledger;
use serde::Serialize;

use super::advice;
use crate::exit::Exit;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub ready: bool,
    /// None while nobody can tell.
    pub available: Option<bool>,
    pub reason: String,
    pub message: String,
    /// What is broken, where the message is about something else.
    pub problem: Option<String>,
    pub advice: Option<String>,
    /// Since when cluster-membership has not renewed its Lease, and so nothing here has been checked.
    pub stale_since: Option<Timestamp>,
    /// Why all this is, or may be, out of date.
    pub doubt: Option<String>,
    pub desired_voters: usize,
    pub voters: usize,
    pub healthy_voters: usize,
    pub failures_tolerated: usize,
    pub node_failures_tolerated: Option<usize>,
    pub zone_failures_tolerated: Option<usize>,
    pub db_size: Option<u64>,
    pub db_size_in_use: Option<u64>,
    pub quota: u64,
    pub ca_expires: Option<Timestamp>,
    /// The first of the client's and the members'.
    pub certificates_expire: Option<Timestamp>,
    pub rotation_stage: Option<RotationStage>,
    pub has_store: bool,
    pub last_backup: Option<Stored>,
    pub restorable: Option<quorate_core::Restorable>,
    pub verified: Option<quorate_core::Proof>,
    pub backup_problem: Option<String>,
    pub members: Vec<Member>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub role: Option<Role>,
    pub leader: bool,
    pub health: Health,
    pub phase: Phase,
    pub node: Option<String>,
    pub zone: Option<String>,
    /// What is wrong with the node of a member that is not healthy.
    pub node_state: Option<&'static str>,
    pub version: Option<Version>,
    pub db_size: Option<u64>,
    pub silent_since: Option<Timestamp>,
    /// When its grace ends, at the earliest.
    pub replace_after: Option<Timestamp>,
    pub problem: Option<String>,
}

impl Summary {
    /// `members` may hold those of other clusters too.
    pub fn of(cluster: &EtcdCluster, members: &[EtcdMember]) -> Self {
        let ledger = ledger(cluster);
        let is_ours =
            |it: &&EtcdMember| it.namespace() == cluster.namespace() && cluster.owns(&it.metadata);
        let members: Vec<_> = members.iter().filter(is_ours).collect();
        let find = |type_| condition::find(&ledger.conditions, type_);
        let is_seen = ledger.observed_generation >= cluster.metadata.generation;
        let ready = find(READY).filter(|_| is_seen);
        let (reason, message) = match ready {
            Some(it) => (it.reason.clone(), it.message.clone()),
            None => (advice::UNSEEN.to_owned(), "Quorate has not seen this spec yet".to_owned()),
        };
        let degraded =
            find(DEGRADED).filter(|it| it.status == "True" && !message.contains(&it.message));
        let largest = |size: fn(&MemberRecord) -> Option<u64>| {
            ledger.members.iter().filter(|it| it.is_voter()).filter_map(size).max()
        };
        let tls = cluster.tls();
        let leaves = members.iter().filter_map(|it| Some(it.certificate()?.not_after.0));
        let member = |record: &MemberRecord| {
            let object = members.iter().find(|it| it.name_any() == record.name);
            Member::of(cluster, record, object.copied())
        };
        Self {
            namespace: cluster.namespace().unwrap_or_default(),
            name: cluster.name_any(),
            ready: ready.is_some_and(|it| it.status == "True"),
            available: condition::holds(&ledger.conditions, AVAILABLE),
            problem: degraded.map(|it| it.message.clone()),
            advice: advice::of(cluster, &reason),
            reason,
            message,
            stale_since: None,
            doubt: None,
            desired_voters: cluster.spec.target(),
            voters: ledger.replicas,
            healthy_voters: ledger.ready_replicas,
            failures_tolerated: ledger.failures_tolerated(),
            node_failures_tolerated: ledger.tolerance.map(|can_fail| can_fail.nodes),
            zone_failures_tolerated: ledger.tolerance.and_then(|can_fail| can_fail.zones),
            db_size: largest(|it| it.db_size),
            db_size_in_use: largest(|it| it.db_size_in_use),
            quota: cluster.quota().0,
            ca_expires: tls.and_then(|it| Some(it.ca_not_after.as_ref()?.0)),
            certificates_expire: leaves
                .chain(tls.and_then(|it| Some(it.client_not_after.as_ref()?.0)))
                .min(),
            rotation_stage: tls.and_then(|it| it.rotation.as_ref()).map(|it| it.stage),
            has_store: cluster.spec.backup.is_some(),
            last_backup: cluster.backup().and_then(|it| it.last.clone()),
            restorable: cluster.backup().and_then(|it| it.restorable.clone()),
            verified: cluster.backup().and_then(|it| it.verified.clone()),
            backup_problem: find(BACKUP_READY)
                .filter(|it| it.status == "False")
                .map(|it| it.message.clone()),
            members: ledger
                .members
                .iter()
                .filter(|it| it.phase != Phase::Released)
                .map(member)
                .collect(),
        }
    }

    pub fn exit(&self) -> Exit {
        match self.available {
            Some(false) => Exit::Unavailable,
            _ if self.ready && self.stale_since.is_none() && self.backup_problem.is_none() => {
                Exit::Done
            }
            _ => Exit::NotReady,
        }
    }
}

impl Member {
    fn of(cluster: &EtcdCluster, record: &MemberRecord, object: Option<&EtcdMember>) -> Self {
        let runtime = object.and_then(EtcdMember::runtime);
        let loss = runtime.and_then(|it| Some(it.loss.as_ref()?.detail.clone()));
        let silent_since =
            record.silent_since.as_ref().map(|it| it.0).filter(|_| record.phase == Phase::Active);
        let is_halted = condition::find(&ledger(cluster).conditions, READY)
            .is_some_and(|ready| ready.reason == "RolloutHalted");
        let is_healed =
            !is_halted && !cluster.spec.paused && !record.is_external() && loss.is_none();
        let runs = runtime
            .is_some_and(|it| it.pod == PodState::Running && !it.node_down && it.problem.is_none());
        let to_catch_up = Period::to_catch_up(record.db_size.filter(|_| runs).unwrap_or(0));
        let grace = SignedDuration::try_from(cluster.spec.healing.grace.0 + to_catch_up.0)
            .ok()
            .filter(|_| is_healed);
        Self {
            name: record.name.clone(),
            role: record.role,
            leader: record.leader,
            health: record.health,
            phase: record.phase,
            node: record.node.clone(),
            zone: record.zone.clone(),
            node_state: None,
            version: record.version,
            db_size: record.db_size,
            silent_since,
            replace_after: silent_since
                .zip(grace)
                .and_then(|(since, grace)| since.checked_add(grace).ok()),
            problem: loss.or(runtime.and_then(|it| Some(it.problem.as_ref()?.to_string()))),
        }
    }
}
