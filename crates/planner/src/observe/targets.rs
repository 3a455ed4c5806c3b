//! Which members to probe, and when to probe them twice.

use quorate_core::{
    EtcdCluster, EtcdMember, Health, Ledger, MemberRecord, Phase, PodState, Role, names,
};

use super::answer::{Answer, Look};
use super::hosts::Hosts;
use super::stored::ledger;

/// A member to probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target<'a> {
    pub name: &'a str,
    pub address: &'a str,
    pub port: u16,
    /// Whether its certificate names its address. A Pod's names its Service.
    pub pinned: bool,
    /// Whether it should answer. A member that is starting or down is worth only a short wait.
    pub expected: bool,
}

impl Target<'_> {
    pub fn url(&self) -> String {
        names::url(self.address, self.port)
    }

    /// What its certificate must name.
    pub fn server_name(&self, namespace: &str) -> String {
        if self.pinned {
            self.address.to_owned()
        } else {
            names::service_host(self.name, namespace)
        }
    }
}

fn may_run(record: &MemberRecord, ledger: &Ledger) -> bool {
    let waits = record.first_start.as_ref().is_some_and(|start| start.permit.is_none());
    !(waits || ledger.hibernated || record.is_removed() || record.phase == Phase::Quarantined)
}

/// The members whose etcd may be running as part of the cluster.
pub fn targets<'a>(cluster: &'a EtcdCluster, members: &[&'a EtcdMember]) -> Vec<Target<'a>> {
    let ledger = ledger(cluster);
    let target = |record: &'a MemberRecord| {
        if !may_run(record, ledger) {
            return None;
        }
        let name = record.name.as_str();
        if let Some(endpoint) = record.place.endpoint() {
            // A member that was just taken in has answered nothing yet, but is known to run.
            let is_new = record.version.is_none() && record.first_start.is_none();
            let expected = record.health != Health::Silent || is_new;
            let (address, port) = (endpoint.host.as_str(), endpoint.client_port);
            return Some(Target { name, address, port, pinned: true, expected });
        }
        let member = members.iter().find(|member| member.metadata.name.as_deref() == Some(name))?;
        let runtime = member.runtime()?;
        // The kubelet reports a start up to a second late.
        let starting = runtime.pod == PodState::Starting && runtime.loss.is_none();
        (runtime.pod == PodState::Running || starting).then_some(Target {
            name,
            address: runtime.pod_ip.as_deref()?,
            port: names::CLIENT_PORT,
            pinned: false,
            expected: record.phase != Phase::Stopping
                && (record.health != Health::Silent || runtime.ready),
        })
    };
    ledger.members.iter().filter_map(target).collect()
}

/// Where to look for a running etcd that is to be adopted or joined, until it has been found. Only
/// status knows the old members of a joined one, so that is looked for again after a restore. In an
/// outage, `static-pod-agent recover` may have run on a node that had no member in an older snapshot.
pub fn seeds<'a>(cluster: &'a EtcdCluster, hosts: &'a Hosts) -> Vec<Target<'a>> {
    let (ledger, bootstrap) = (ledger(cluster), &cluster.spec.bootstrap);
    let seed = |name, address, port| Target { name, address, port, pinned: true, expected: true };
    match (&bootstrap.join, cluster.static_pods()) {
        (_, Some(pods)) if ledger.outage.is_some() && ledger.cluster_id.is_some() => {
            let is_probed = |node| {
                let mut records = ledger.members.iter().filter(|it| it.node.as_ref() == Some(node));
                records.any(|it| may_run(it, ledger))
            };
            let nodes = hosts.nodes.iter().filter(|node| !is_probed(&node.name));
            let seeds = nodes
                .filter_map(|it| Some(seed(&it.name, it.address.as_deref()?, pods.ports.client)));
            seeds.map(|seed| Target { expected: false, ..seed }).collect()
        }
        _ if ledger.cluster_id.is_some() || ledger.incarnation.is_none() => Vec::new(),
        (Some(join), _) => {
            let at = |url: &'a String| names::host_and_port(url).map(|it| seed(url, it.0, it.1));
            join.endpoints.iter().filter_map(at).collect()
        }
        (None, Some(pods)) if bootstrap.adopt.is_some() && !ledger.founded => {
            let nodes = hosts.nodes.iter().filter(|node| node.selected);
            nodes
                .filter_map(|it| Some(seed(&it.name, it.address.as_deref()?, pods.ports.client)))
                .collect()
        }
        (None, _) => Vec::new(),
    }
}

/// Whether `look` shows something that an election or a change of members would also cause for a
/// moment: answers that differ, or a healthy member that has stopped serving.
pub fn needs_second_look(cluster: &EtcdCluster, targets: &[Target<'_>], look: &Look) -> bool {
    let mut serving = look.values().filter(|answer| answer.serves());
    let first = serving.next();
    let differs = |first: &Answer| serving.any(|other| !first.agrees_with(other));
    let list = first.and_then(|first| first.list.as_deref()).unwrap_or_default();
    let is_learner = |id| list.iter().any(|entry| entry.id == id && entry.role == Role::Learner);
    let faltered = |target: &Target<'_>| {
        let was_healthy = ledger(cluster)
            .member(target.name)
            .is_some_and(|record| record.health == Health::Healthy);
        let works =
            look.get(target.name).is_some_and(|answer| answer.serves() || is_learner(answer.id));
        target.expected && was_healthy && !works
    };
    first.is_some_and(differs) || targets.iter().any(faltered)
}
