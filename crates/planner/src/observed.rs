//! What the planner is told, and what it wants to be told.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use quorate_core::{
    ClusterId, EtcdCluster, EtcdMember, Health, Ledger, MemberId, MemberRecord, PeerUrl, Phase,
    Place, PodState, Problem, Role, Version, labels, names,
};

use crate::{Hashes, Hosts, Progress, Refusal};

pub struct Observed<'a> {
    /// Read before any probe began, so that its resourceVersion vouches for the answers too.
    pub cluster: &'a EtcdCluster,
    /// The EtcdMembers of this incarnation.
    pub members: &'a [&'a EtcdMember],
    /// What holds data under this cluster's name. Needed only if [`needs_volumes`].
    pub volumes: &'a [Volume],
    pub hosts: &'a Hosts,
    pub look: &'a Look,
    /// The look before that, if a second one was taken.
    pub first_look: Option<&'a Look>,
    pub hashes: Option<&'a Hashes>,
    /// Why no member could be probed.
    pub blind: Option<&'a Problem>,
    /// How the call of the round before failed, if it did.
    pub refusal: Option<&'a Refusal>,
    pub progress: &'a Progress,
    /// A mirror of etcd's official images.
    pub etcd_repository: Option<&'a str>,
    pub now: Timestamp,
    /// Since when this observer has watched. It cannot vouch for a silence before that.
    pub watching_since: Timestamp,
    /// Fresh random bits, for new names.
    pub random: u64,
}

/// The answers to one concurrent probe of all [`targets`], by member. The silent have no entry.
pub type Look = BTreeMap<String, Answer>;

/// What one member says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub cluster_id: ClusterId,
    pub id: MemberId,
    pub leader: Option<MemberId>,
    pub term: u64,
    pub role: Role,
    pub version: Option<Version>,
    /// The minor version that its data is laid out for.
    pub storage_version: Option<Version>,
    /// The target of a downgrade that is enabled.
    pub downgrade: Option<Version>,
    pub db_size: u64,
    pub db_size_in_use: u64,
    pub revision: i64,
    /// The members that a CORRUPT alarm names. etcd names 0 when it cannot tell.
    pub corrupt: Vec<MemberId>,
    /// The members that a NOSPACE alarm names.
    pub no_space: Vec<MemberId>,
    /// Whether it remembers the revision before [`Self::next_compaction`]. Needed only if there is one.
    pub has_history: bool,
    /// Its member list, if it served a linearizable read. Every other field is read after that.
    pub list: Option<Vec<Listed>>,
    /// The client URLs that those in the list advertise.
    pub client_urls: Vec<(MemberId, String)>,
    /// The name of the one member in the list, if there is just one.
    pub lone_name: Option<String>,
    /// Whether a learner has applied a log entry that was written during this look.
    pub caught_up: bool,
}

/// An entry of etcd's member list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: MemberId,
    pub peer_urls: Vec<PeerUrl>,
    pub role: Role,
}

/// A volume claim that is not being deleted, or an EtcdMember that has outlived its EtcdCluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// The name of its member.
    pub name: String,
    pub incarnation: Option<String>,
    pub is_claim: bool,
    pub set_aside: bool,
}

impl Volume {
    /// The label selector of a cluster's claims.
    pub fn selector(cluster: &str) -> String {
        format!("{}={cluster}", labels::CLUSTER)
    }

    pub fn of(claim: &ObjectMeta) -> Option<Self> {
        let label = |key| labels::get(claim, key);
        Some(Self {
            name: claim.name.clone().filter(|_| claim.deletion_timestamp.is_none())?,
            incarnation: label(labels::INCARNATION).map(str::to_owned),
            is_claim: true,
            set_aside: label(labels::SET_ASIDE) == Some("true"),
        })
    }

    /// Its data may be in memory or on a node. One that names an owner goes with that owner.
    pub fn of_orphan(member: &ObjectMeta) -> Option<Self> {
        let is_orphan = member.owner_references.as_ref().is_none_or(Vec::is_empty);
        Self::of(member).filter(|_| is_orphan).map(|it| Self { is_claim: false, ..it })
    }
}

/// A member to probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target<'a> {
    pub name: &'a str,
    pub address: &'a str,
    pub port: u16,
    /// Whether its certificate names its address. A Pod's names its Service.
    pub pinned: bool,
    /// Whether it should answer. One that is starting or known to be down is worth a short wait only.
    pub expected: bool,
}

pub fn ledger(cluster: &EtcdCluster) -> &Ledger {
    static EMPTY: LazyLock<Ledger> = LazyLock::new(Ledger::default);
    cluster.status.as_ref().map_or(&EMPTY, |status| &status.ledger)
}

/// Whether the plan depends on which volumes exist: before founding, while recovering status, and in
/// an outage, which may come of a status that was restored from before the present members.
pub fn needs_volumes(cluster: &EtcdCluster) -> bool {
    let ledger = ledger(cluster);
    ledger.incarnation.is_none()
        || (ledger.founded && ledger.cluster_id.is_none())
        || (ledger.outage.is_some() && ledger.rebuilding().is_none())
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
            // One that was just taken in has answered nothing yet, but is known to run.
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

/// How much more the member with the least room can store before it reaches its quota. `None` while
/// etcd takes no writes anyway.
pub fn headroom(members: &[&EtcdMember], look: &Look) -> Option<u64> {
    let left = |member: &&EtcdMember| {
        let answer =
            look.get(member.metadata.name.as_ref()?).filter(|it| it.no_space.is_empty())?;
        member.order()?.config.enforced_quota().0.checked_sub(answer.db_size_in_use)
    };
    members.iter().filter_map(left).min()
}

impl Listed {
    pub(crate) fn is_at(&self, place: &Place) -> bool {
        place.peer_url().is_some_and(|url| self.peer_urls.contains(url))
    }
}

impl Answer {
    /// Whether it served a linearizable read and still knows its leader.
    pub fn serves(&self) -> bool {
        self.list.is_some() && self.leader.is_some()
    }

    /// The revision to compact at. It is the last, which may be the very deletion that makes room.
    pub fn compaction(&self) -> i64 {
        self.revision
    }

    /// Where the history would be cut if it had to be, now that room is short.
    pub fn next_compaction(&self, cluster: &EtcdCluster) -> Option<i64> {
        let marked = ledger(cluster).history_mark.map(|mark| mark.revision);
        if self.no_space.is_empty() { marked } else { Some(self.compaction()) }
    }

    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (self.cluster_id, self.leader, &self.list) == (other.cluster_id, other.leader, &other.list)
    }
}
