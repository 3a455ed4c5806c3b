//! The part of a cluster's status that cluster-membership writes.
//!
//! Every decision is recorded here first, by compare-and-swap, and the members' orders are derived
//! from it. So two decisions made on the same view can never both land.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::StoredPlace;
use crate::{
    ApiServerOrder, ClusterId, EtcdMember, FirstStart, Health, MemberId, Order, PeerUrl, Place,
    Problem, Recovery, RestartReason, Role, Trial, Version, condition::Condition, is_default,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// The generation of the spec that this status is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Available, Progressing, Degraded, SingleCluster and Consistent. With a store, also BackupReady.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The number of voters.
    #[serde(default)]
    pub replicas: usize,
    /// The number of voters that serve linearizable reads.
    #[serde(default)]
    pub ready_replicas: usize,
    /// Selects the members' Pods, for the scale subresource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// A random name for this life of the cluster, also in the quorate.dev/incarnation label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<String>,
    /// Whether the cluster has ever served. Once true, it is never founded again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub founded: bool,
    /// etcd's ID of the cluster.
    #[serde(rename = "clusterID", default, skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<ClusterId>,
    /// Whether the members are stopped on purpose, for `replicas: 0`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hibernated: bool,
    /// Rises whenever a member gets a new order. An order never gives way to one with a lower serial.
    #[serde(default)]
    pub serial: u64,
    /// Every member that Quorate made and has not finished with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberRecord>,
    /// The members on their way in or out.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub pending: Pending,
    /// The step in flight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub operation: Option<Operation>,
    /// The back-off after new members failed to start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub backoff: Option<Backoff>,
    /// Members in etcd that Quorate did not make. It never removes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strangers: Vec<Stranger>,
    /// The last members that Quorate finished with. If a late MemberAdd lists one again, it is removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<String>,
    /// The members that still run from kubeadm's manifest, so that no launcher keeps them from starting without their data.
    #[serde(rename = "unguarded", default, skip_serializing_if = "Vec::is_empty")]
    pub without_launcher: Vec<String>,
    /// The user's own flags, as they were found when the cluster was adopted. Every member gets them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_args: Option<Vec<String>>,
    /// The last spec.requests.restart that was taken up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_request: Option<String>,
    /// The last spec.requests.defragment that was taken up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defragment_request: Option<String>,
    /// The id of the last spec.requests.moveLeader that was met, or that named no voter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_request: Option<String>,
    /// Where etcd's images come from without spec.image, if Quorate is installed with a mirror.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etcd_repository: Option<String>,
    /// The last tls.epoch in which every member, and every kube-apiserver static pod, was ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust_epoch: u32,
    /// The older minor version that etcd has made every voter's data fit for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub downgrade: Option<Version>,
    /// Where the next compaction will cut the history. Unset while less than half of the quota is in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub history_mark: Option<crate::HistoryMark>,
    /// Set while the voters' data differs and no majority shows who is right. Quorate then removes only the members that a person deletes, or that have lost their data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub dispute: Option<Dispute>,
    /// The kube-apiserver that is being given another list of members, or another CA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub api_server: Option<ApiServerOrder>,
    /// A random name for this loss of the quorum, which spec.requests.recover must give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub outage: Option<String>,
    /// The source of a recovery, while it is tried. Until that has worked, the old cluster can come back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub trial: Option<Trial>,
    /// The last recovery from a lost quorum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub recovery: Option<Recovery>,
}

/// One member, as etcd last showed it and as the planner means it to go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberRecord {
    /// The name of the EtcdMember.
    pub name: String,
    /// Where the member is in its life.
    pub phase: Phase,
    /// When it entered that phase.
    pub since: MicroTime,
    /// The serial of its current order.
    #[serde(default)]
    pub serial: u64,
    /// Why it is being stopped or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// etcd's ID of the member, in hexadecimal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<MemberId>,
    /// Its role in the last linearizable member list. Unset when it was not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Whether it is the leader.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leader: bool,
    /// How it answered the last probe.
    #[serde(default)]
    pub health: Health,
    /// Since when it has not served while the cluster had a quorum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<MicroTime>,
    /// The etcd release that it last reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// The size of its database in bytes, rewritten when it has moved by a tenth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub db_size: Option<u64>,
    /// How much of that holds data, rewritten when it has moved by a tenth of the size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub db_size_in_use: Option<u64>,
    /// Whether a request to defragment it is still to be carried out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defragment_due: bool,
    /// When its last defragment began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defragmented_at: Option<MicroTime>,
    /// What its last restart was for, unless that was a change of the spec.
    #[serde(rename = "errand", default, skip_serializing_if = "Option::is_none")]
    pub restart_reason: Option<RestartReason>,
    /// The node that it runs on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Where it is, unless it is an ordinary Pod.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<StoredPlace>")]
    pub place: Place,
    /// The revision of the configuration that it is cleared to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// How it starts for the first time. Cleared for good once it has answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_start: Option<FirstStart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// Found without a record. It runs on its data until etcd says what it is.
    Recovering,
    /// One of the first members of a cluster that has not served yet.
    Founding,
    /// Its certificates, volume and Pod are being made. etcd does not list it yet.
    Preparing,
    /// A learner.
    Joining,
    /// A voter that clients are sent to.
    Active,
    /// Being taken out of the client Service for a planned stop.
    Unpublishing,
    /// Out of the client Service, while the nodes learn of that and leadership moves.
    Draining,
    /// Being stopped as planned.
    Stopping,
    /// Starting again after a planned stop.
    Restarting,
    /// Being defragmented while it runs.
    Defragmenting,
    /// Stopped at once because it disagrees with the majority.
    Quarantined,
    /// Being removed from etcd, and left running until then.
    Removing,
    /// No longer in etcd. Its data is kept until the rest are healthy.
    Removed,
    /// Its data is being deleted or set aside.
    Releasing,
    /// Its EtcdMember is being deleted.
    Released,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Cause {
    /// The cluster has more voters than the spec asks for.
    ScaleIn,
    /// It restarts to run a changed configuration.
    Rollout,
    /// Its database has free space to give back.
    Defragment,
    /// It restarts because etcd takes links that work for broken, and so refuses new members.
    Relink,
    /// Its data is in memory, and its node is cordoned.
    NodeCordoned,
    /// It cannot take a changed configuration in place.
    Outdated,
    /// Its EtcdMember was deleted.
    Deleted,
    /// Its node is deleted, has another address or is no longer selected.
    NodeRetired,
    /// It is an old member of a joined etcd, and the join is complete.
    HandedOver,
    /// Its data is gone.
    DataLost,
    /// Its data is corrupt or belongs to another member.
    DataSuspect,
    /// It was silent for longer than the grace.
    Silent,
    /// It disagrees with the majority.
    Diverged,
    /// It never became a voter.
    JoinAbandoned,
    /// Its cluster never served.
    FoundingAbandoned,
    /// Someone else removed it from etcd.
    Unlisted,
    /// Its cluster lost its quorum, and is rebuilt without it.
    Fenced,
}

impl Cause {
    /// Whether the member is to serve again afterwards.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Rollout | Self::Defragment | Self::Relink)
    }

    /// Whether the member's data is kept for inspection.
    pub fn sets_data_aside(self) -> bool {
        matches!(self, Self::DataSuspect | Self::Diverged | Self::Unlisted | Self::Fenced)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    /// Members that are not voters yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joining: Vec<String>,
    /// Members that are being removed, or whose data is not dealt with yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaving: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    /// What is being done.
    pub kind: OperationKind,
    /// The member that it is done to.
    pub member: String,
    /// How far it has come.
    pub phase: Phase,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum OperationKind {
    Found,
    Join,
    Remove,
    Restart,
    Defragment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backoff {
    /// How many tries in a row have failed.
    pub failures: u32,
    /// When the next try may begin. A change to the members' configuration ends the wait.
    pub until: MicroTime,
    /// The configuration that failed.
    pub config: String,
    /// What the last try ran into, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stranger {
    /// etcd's ID of the member, in hexadecimal.
    pub id: MemberId,
    /// Its peer URLs.
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<PeerUrl>,
    /// Its role.
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    /// The names of the voters, grouped by equal data.
    pub groups: Vec<Vec<String>>,
}

impl Ledger {
    pub fn member(&self, name: &str) -> Option<&MemberRecord> {
        self.members.iter().find(|member| member.name == name)
    }

    /// The voters in the last linearizable member list, strangers included.
    pub fn voters(&self) -> usize {
        let ours = self.members.iter().filter(|member| member.is_voter()).count();
        ours + self.strangers.iter().filter(|stranger| stranger.role == Role::Voter).count()
    }

    pub fn has_stranger_at(&self, place: &Place) -> bool {
        self.strangers.iter().flat_map(|it| &it.peer_urls).any(|url| Some(url) == place.peer_url())
    }

    /// How many more voters can fail before the cluster stops.
    pub fn failures_tolerated(&self) -> usize {
        crate::quorum::spare(self.replicas, self.ready_replicas)
    }

    /// The voters that Quorate runs.
    pub fn own_voters(&self) -> impl Iterator<Item = &MemberRecord> {
        self.members.iter().filter(|member| member.is_voter() && !member.is_external())
    }

    /// Whether each member's role is known. It is not while status is lost or being rebuilt.
    pub fn is_complete(&self) -> bool {
        self.incarnation.is_some()
            && (self.cluster_id.is_some() || !self.founded)
            && self.members.iter().all(|member| member.phase != Phase::Recovering)
    }

    /// The client URLs of the voters that stay, Pods aside. Each change restarts the API servers, so
    /// neither health nor a restart makes one.
    pub fn etcd_servers(&self) -> BTreeSet<String> {
        let staying = self.members.iter().filter(|it| it.is_voter() && !it.is_leaving());
        staying.filter_map(|voter| Some(voter.place.endpoint()?.client_url())).collect()
    }
}

impl MemberRecord {
    pub fn is_voter(&self) -> bool {
        self.role == Some(Role::Voter)
    }

    /// Whether it is an old member of a joined etcd, which someone else runs.
    pub fn is_external(&self) -> bool {
        matches!(self.place, Place::External(_))
    }

    pub fn is_static(&self) -> bool {
        matches!(self.place, Place::StaticPod { .. })
    }

    /// Whether it is on its way to becoming a voter of a running cluster.
    pub fn is_joining(&self) -> bool {
        matches!(self.phase, Phase::Preparing | Phase::Joining)
    }

    /// Whether it has never been allowed to start, and so has no data.
    pub fn is_blank(&self) -> bool {
        self.first_start.as_ref().is_some_and(|start| start.permit.is_none())
    }

    /// Whether it is in a planned stop, up to the moment that its Pod is gone.
    pub fn is_stepping_down(&self) -> bool {
        matches!(self.phase, Phase::Unpublishing | Phase::Draining | Phase::Stopping)
    }

    /// Whether its removal has been decided and is not done yet.
    pub fn is_leaving(&self) -> bool {
        !self.is_removed() && self.cause.is_some_and(|cause| !cause.is_passing())
    }

    /// The order in its EtcdMember, unless that and the ledger were read at different decisions.
    pub fn current_order<'a>(&self, object: &'a EtcdMember) -> Option<&'a Order> {
        object.order().filter(|order| order.serial == self.serial)
    }

    /// What is being done to it.
    pub fn operation(&self) -> Option<OperationKind> {
        Some(match self.phase {
            Phase::Founding => OperationKind::Found,
            _ if self.is_joining() => OperationKind::Join,
            _ if self.is_leaving() => OperationKind::Remove,
            _ if self.cause == Some(Cause::Defragment) => OperationKind::Defragment,
            _ if self.is_stepping_down() || self.phase == Phase::Restarting => {
                OperationKind::Restart
            }
            _ => return None,
        })
    }

    /// Whether a linearizable member list has shown it gone.
    pub fn is_removed(&self) -> bool {
        matches!(self.phase, Phase::Removed | Phase::Releasing | Phase::Released)
    }
}
