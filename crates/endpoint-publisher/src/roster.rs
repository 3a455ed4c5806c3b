//! What is published of static pods. It follows from the ledger alone. No I/O.

#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::net::IpAddr;

use quorate_core::{Cause, Endpoint, EtcdCluster, Health, Ledger, MemberRecord, Phase, Place};
use quorate_runtime::Standing;

use crate::Step;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster {
    /// The value for --etcd-servers. None until a list has been verified.
    pub etcd_servers: Option<String>,
    /// The members behind the client Service, by name. None if that is to stay as it is.
    pub backends: Option<Vec<Backend>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    pub member: String,
    pub node: String,
    pub address: IpAddr,
    pub ready: bool,
}

impl Roster {
    pub fn of(cluster: &EtcdCluster) -> Self {
        let status = cluster.status.as_ref();
        let last = status.and_then(|status| status.endpoints.as_ref()?.etcd_servers.clone());
        let ledger = status.map(|status| &status.ledger);
        // A recovery has no voters until its founder serves, and the old ones must go.
        let is_known = |ledger: &&Ledger| is_verified(ledger) || ledger.rebuilding().is_some();
        let ledger = ledger.filter(|ledger| is_known(ledger) && !cluster.spec.paused);
        Self {
            etcd_servers: ledger.and_then(etcd_servers).or(last),
            backends: ledger.map(backends),
        }
    }
}

fn is_verified(ledger: &Ledger) -> bool {
    ledger.founded
        && ledger.cluster_id.is_some()
        && ledger.members.iter().any(MemberRecord::is_voter)
        && ledger.members.iter().all(|member| member.phase != Phase::Recovering)
}

/// Each change restarts the API servers, so neither health nor a restart makes one.
fn etcd_servers(ledger: &Ledger) -> Option<String> {
    let stays = |it: &&MemberRecord| it.cause.is_none_or(Cause::is_passing);
    let voters = ledger.members.iter().filter(|member| member.is_voter()).filter(stays);
    let urls: BTreeSet<_> =
        voters.filter_map(|it| it.place.endpoint()).map(Endpoint::client_url).collect();
    (!urls.is_empty()).then(|| Vec::from_iter(urls).join(","))
}

/// Old members of a joined etcd stay out, since their certificates lack the Service's name.
fn backends(ledger: &Ledger) -> Vec<Backend> {
    let ours = || ledger.members.iter().filter(|it| it.is_voter() && !it.is_external());
    let is_healthy = |member: &MemberRecord| member.health == Health::Healthy;
    let has_steady = ours().any(|member| member.phase == Phase::Active && is_healthy(member));
    let backend = |member: &MemberRecord| {
        let Place::StaticPod { node, endpoint } = &member.place else { return None };
        let ready = match member.phase {
            Phase::Active => is_healthy(member),
            // Only one of at most two static pods does that as it runs, and its clients can but wait.
            Phase::Defragmenting => true,
            // Its health may still be that of the process which is about to stop.
            Phase::Restarting => is_healthy(member) && !has_steady,
            _ => return None,
        };
        let (node, address) = (node.clone(), endpoint.host.parse().ok()?);
        Some(Backend { member: member.name.clone(), node, address, ready })
    };
    let mut backends: Vec<_> = ours().filter_map(backend).collect();
    backends.sort_by(|a, b| a.member.cmp(&b.member));
    backends
}

/// The step for one object. `wanted` is whether it should exist, and None if that is not known.
pub fn step_towards(wanted: Option<bool>, standing: Standing, paused: bool) -> Step {
    match (wanted, standing) {
        _ if paused => Step::Keep,
        (Some(true), Standing::Absent | Standing::Edited) => Step::Write,
        (Some(_), Standing::Obsolete) => Step::Delete,
        (Some(false), Standing::Intact | Standing::Edited) => Step::Delete,
        _ => Step::Keep,
    }
}
