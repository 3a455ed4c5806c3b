//! Static pods that run under a cluster's name without a record. They outlive their EtcdCluster, and
//! their mirror Pods are all that the API still has of them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use quorate_core::{EtcdCluster, Place, Problem, ProblemReason, names};

use super::Hosts;
use crate::{Decision, Step, Wait, ledger, needs_volumes, round::Round};

#[derive(Clone, Debug, PartialEq)]
pub struct Remains {
    pub member: String,
    pub incarnation: String,
    pub node: String,
    /// Whether its files are where kubeadm has them.
    pub is_adopted: bool,
}

impl Remains {
    /// The label selector of the mirror Pods, if the plan depends on them. One that adopts asks etcd.
    pub fn selector(cluster: &EtcdCluster) -> Option<String> {
        let name = cluster.metadata.name.as_ref()?;
        let ledger = ledger(cluster);
        // During a recovery they are the fenced members.
        let is_new =
            ledger.cluster_id.is_none() && ledger.rebuilding().is_none() && needs_volumes(cluster);
        (is_new && cluster.spec.bootstrap.adopt.is_none()).then(|| {
            format!("app.kubernetes.io/managed-by=quorate,app.kubernetes.io/instance={name}")
        })
    }

    pub fn of(mirror: &Pod) -> Option<Self> {
        mirror.metadata.annotations.as_ref()?.get("kubernetes.io/config.mirror")?;
        let spec = mirror.spec.as_ref()?;
        let variables = spec.containers.first()?.env.as_ref()?;
        // Any kubelet can make a mirror Pod, and these become an object's name and a label.
        let name_in = |variable: &str| {
            let value = variables.iter().find(|it| it.name == variable)?.value.clone()?;
            let is_plain = value.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'));
            (is_plain && (1..64).contains(&value.len())).then_some(value)
        };
        let node = spec.node_name.clone()?;
        let kubeadms = format!("{}-{node}", names::static_pod("", true));
        Some(Self {
            member: name_in("ETCD_NAME")?,
            incarnation: name_in("QUORATE_INCARNATION")?,
            is_adopted: mirror.metadata.name == Some(kubeadms),
            node,
        })
    }
}

impl Hosts {
    /// Only a selected node may be given a member's certificates.
    fn resumable(&self) -> impl Iterator<Item = &Remains> {
        let is_selected = |it: &Remains| {
            self.node(&it.node).is_some_and(|node| node.selected && node.address.is_some())
        };
        self.remains.iter().filter(move |it| !it.is_adopted && is_selected(it))
    }
}

/// For a cluster with no incarnation. While an earlier one's static pods run, it never starts empty.
pub(crate) fn earlier_life(round: &Round<'_>) -> Option<Decision> {
    let hosts = round.seen.hosts;
    hosts.remains.first()?;
    let lives: BTreeSet<_> = hosts.resumable().map(|it| &it.incarnation).collect();
    let way = match lives.first() {
        _ if hosts.remains.iter().any(|it| it.is_adopted) => "give it bootstrap.adopt",
        None => "select those nodes",
        _ if round.spec.bootstrap.restore.is_some() => "leave out bootstrap.restore",
        _ if lives.len() > 1 => "give it the label quorate.dev/incarnation of the right one",
        Some(life) => return Some(Step::Inherit((*life).clone()).into()),
    };
    let found = hosts.remains.iter().map(|it| format!("{} ({})", it.node, it.incarnation));
    let message = format!(
        "an earlier cluster of this name has static pods on {}. To resume it, {way}. To begin \
         without it, move its manifest and its data away on those nodes",
        found.collect::<Vec<_>>().join(", ")
    );
    let problem = Problem::new(ProblemReason::NodeInUse, message);
    Some(Wait::Problem { member: None, problem }.into())
}

/// The members of this life on nodes for which there is neither a record nor an EtcdMember.
pub(crate) fn unrecorded<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r str> {
    let is_known = |it: &Remains| {
        let node = Some(&it.node);
        round.ledger.retired.contains(&it.member)
            || round.ledger.members.iter().any(|record| record.node.as_ref() == node)
            || round.seen.members.iter().any(|member| member.spec.node.as_ref() == node)
    };
    let is_ours = |it: &Remains| round.seen.cluster.incarnation() == Some(it.incarnation.as_str());
    let remains = round.seen.hosts.resumable();
    // What was read may be from a round that still needed it.
    let is_due = Remains::selector(round.seen.cluster).is_some();
    remains.filter(move |it| is_due && is_ours(it) && !is_known(it)).map(|it| it.member.as_str())
}

pub(crate) fn place_of(round: &Round<'_>, member: &str) -> Option<Place> {
    let hosts = round.seen.hosts;
    let node = hosts.node(&hosts.resumable().find(|it| it.member == member)?.node)?;
    Some(Place::on_node(&node.name, node.address.as_ref()?, round.config.host.as_ref()?.ports))
}
