//! The part of a cluster's status that cluster-membership writes.
//!
//! Every decision is recorded here first, by compare-and-swap, and the members' orders are derived
//! from it. So two decisions made on the same view can never both land.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApiServerOrder, ClusterId, MemberId, MemberRecord, PeerUrl, Phase, Place, Problem, Rebalance,
    Recovery, Role, Tolerance, Trial, Version, condition::Condition, is_default,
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
    /// How many nodes and zones can fail. Unset while the cluster does not serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub tolerance: Option<Tolerance>,
    /// The oldest etcd release that a voter runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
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
    /// Whether the etcd is kubeadm's again. Quorate then only removes its own files from the nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    /// The ticket of the last rewind for which the members were fenced, or whose trial failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewound: Option<String>,
    /// Why that trial failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewind_failure: Option<String>,
    /// The outage in which a survivor goes before the log, even a newer one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_passed_over: Option<String>,
    /// An encrypted backup that snapshot-manager is to try, before static pods are fenced for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_seed: Option<crate::Seed>,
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
    /// Set while a voter that shares a node or a zone has a better place to go to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub rebalance: Option<Rebalance>,
    /// What spec.image was seen to hold, where its tag does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub image: Option<KnownImage>,
    /// Whether the cluster began from a snapshot whose users may not know the client Secret yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks_client: bool,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KnownImage {
    /// The image's name.
    pub name: String,
    /// The release of etcd in it.
    pub version: Version,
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
