use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Destination, MemberConfig, PeerUrl, Phase};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// The serial of the cluster status that this order was derived from.
    pub serial: u64,
    /// What member-pods, or the node's static-pod-agent, must do.
    pub action: Action,
    /// Whether clients are sent to the member. Unset, that stays as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publish: Option<bool>,
    /// What interrupts a static pod whose action is Run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interruption: Option<Interruption>,
    /// When this changes, the launcher restarts an etcd that is not ready, which ends its clients' connections.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hang_up: Option<MicroTime>,
    /// How the member starts for the first time. Without this it starts only on its own data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_start: Option<FirstStart>,
    /// What a new Pod of this member runs. A running Pod is never changed, but a static pod's manifest follows this.
    pub config: MemberConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    /// Have a Pod.
    Run,
    /// Have no Pod. A ready Pod is evicted, so that the stop takes its turn from the budget. A static pod runs on while its guard Pod is evicted.
    Evict,
    /// Have no Pod, whatever the budget says. Keep the data.
    Stop,
    /// Have no Pod, and delete the data.
    DeleteData,
    /// Have no Pod, and keep the data for inspection.
    SetAside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Interruption {
    /// It is about to be restarted or removed, so it gets no new guard Pod.
    Imminent,
    /// Its agent is to restart it with this configuration. It gets no new guard Pod until it is back.
    Restart,
    /// It answers nothing while it is defragmented. If it is published, its clients wait for it.
    Defragment,
}

impl Interruption {
    /// What the order of a member in `phase` says.
    pub fn of(phase: Phase, action: Action, config: &MemberConfig) -> Option<Self> {
        match phase {
            _ if action != Action::Run || config.host.is_none() => None,
            Phase::Stopping | Phase::Removing => Some(Self::Imminent),
            Phase::Restarting => Some(Self::Restart),
            Phase::Defragmenting => Some(Self::Defragment),
            _ => None,
        }
    }
}

impl Action {
    /// Whether the member is to be parted from its data.
    pub fn releases(self) -> bool {
        matches!(self, Self::DeleteData | Self::SetAside)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FirstStart {
    /// The token of a new cluster. Unset, the member joins a running one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The whole member list that it starts with, itself included.
    pub peers: Vec<Peer>,
    /// The UID of the one Pod that may ever start this member without data. Unset, its Pod waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permit: Option<String>,
    /// The members that it takes over from. Their Pods do not count when it is spread over nodes and zones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    /// Where it must run, if it is made only to improve the spread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<Destination>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    /// The member's name in --initial-cluster.
    pub name: String,
    /// One of its peer URLs.
    pub url: PeerUrl,
}
