//! One member's record in the ledger.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::StoredPlace;
use crate::{
    EtcdMember, FirstStart, Health, MemberId, OperationKind, Order, Place, RestartReason, Role,
    Version, is_default,
};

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
    /// Its last run of failures while it was meant to serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lapses: Option<Lapses>,
    /// When it was last told to drop its clients, because it was cut off from the other voters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hung_up_at: Option<MicroTime>,
    /// A digest of the settings that it had before its last restart, if that changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reconfigured_from: Option<String>,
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
    /// The zone of that node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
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
    /// It shares a node or a zone, and its replacement has a better place.
    Crowded,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lapses {
    /// How often it has stopped serving.
    pub count: u32,
    /// When it first did.
    pub began: MicroTime,
    /// When it last came back. Unset until it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<MicroTime>,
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
