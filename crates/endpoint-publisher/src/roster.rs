//! What is published of static pods. The ledger says who votes, and the orders who gets clients. No I/O.

#[cfg(test)]
pub(crate) mod tests;

use std::net::IpAddr;

use quorate_core::{
    EndpointsStatus, EtcdCluster, EtcdMember, Health, Interruption, Ledger, MemberRecord, Place,
    condition,
};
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
    pub fn of(cluster: &EtcdCluster, members: &[&EtcdMember]) -> Self {
        let last = cluster.endpoints().cloned().unwrap_or_default();
        let ledger = cluster.status.as_ref().map(|status| &status.ledger);
        // A recovery has no voters until its founder serves, and the old ones must go.
        let is_known = |ledger: &&Ledger| is_verified(ledger) || ledger.rebuilding().is_some();
        let ledger = ledger.filter(|ledger| is_known(ledger) && !cluster.spec.paused);
        let urls = ledger.map(Ledger::etcd_servers).filter(|urls| !urls.is_empty());
        Self {
            etcd_servers: urls
                .map(|urls| Vec::from_iter(urls).join(","))
                .or(last.etcd_servers.clone()),
            backends: ledger.map(|ledger| backends(ledger, members, &last)),
        }
    }
}

fn is_verified(ledger: &Ledger) -> bool {
    ledger.founded && ledger.is_complete() && ledger.members.iter().any(MemberRecord::is_voter)
}

/// Old members of a joined etcd stay out, since their certificates lack the Service's name.
fn backends(ledger: &Ledger, members: &[&EtcdMember], last: &EndpointsStatus) -> Vec<Backend> {
    let object = |voter: &MemberRecord| {
        members.iter().find(|it| it.metadata.name.as_ref() == Some(&voter.name))
    };
    let order = |voter: &MemberRecord| voter.current_order(object(voter)?);
    let is_published = |voter: &&MemberRecord| {
        order(voter).and_then(|order| order.publish).unwrap_or(last.selects(&voter.name))
    };
    let published = || ledger.own_voters().filter(is_published);
    // Probes that are blocked must not empty the Service. The kubelet's word counts then.
    let is_unknown = condition::holds(&ledger.conditions, condition::AVAILABLE).is_none();
    let is_healthy = |voter: &MemberRecord| {
        let is_ready = || {
            object(voter).and_then(|object| object.runtime()).is_some_and(|runtime| runtime.ready)
        };
        voter.health == Health::Healthy
            || (is_unknown && voter.health == Health::Silent && is_ready())
    };
    let interruption = |voter| order(voter)?.interruption;
    let has_steady = published().any(|voter| interruption(voter).is_none() && is_healthy(voter));
    let backend = |voter| {
        let ready = match interruption(voter) {
            None => is_healthy(voter),
            Some(Interruption::Defragment) => true,
            // Its health may still be that of the process which is about to stop.
            Some(_) => is_healthy(voter) && !has_steady,
        };
        let Place::StaticPod { node, endpoint } = &voter.place else { return None };
        let (node, address) = (node.clone(), endpoint.host.parse().ok()?);
        Some(Backend { member: voter.name.clone(), node, address, ready })
    };
    let mut backends: Vec<_> = published().filter_map(backend).collect();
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
