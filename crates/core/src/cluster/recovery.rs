//! The parts of the API for rebuilding a cluster that has lost its quorum.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Ledger, Loss, LossKind, Seed, Version, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecoveryRequest {
    /// The value of status.outage. Each loss of the quorum has another, so a request never applies twice.
    #[schemars(length(min = 1, max = 64))]
    pub outage: String,
    /// The member to rebuild from. Unset, the one with the newest data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub member: Option<String>,
    /// A file or a log's folder in backup.store to rebuild from, even if a member has survived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub file: Option<String>,
    /// Your word that these nodes are off or wiped. Their members cannot be stopped from afar.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 253)))]
    pub nodes_off: Vec<String>,
    /// A Secret with the age key in `identity`. Unset, that of backup.encryption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// The outage that it ends. Unset, it is a rewind, or someone ran `static-pod-agent recover`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outage: Option<String>,
    /// When it began.
    pub since: MicroTime,
    /// Whether the new cluster has served.
    #[serde(default, skip_serializing_if = "is_default")]
    pub done: bool,
    /// The members of the old cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fenced: Vec<String>,
    /// How many of them may still run without making a quorum.
    #[serde(default)]
    pub harmless: usize,
    /// The voters whose data was not known to be gone, the best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub survivors: Vec<Survivor>,
    /// What the cluster is rebuilt from, and what may be lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What a rewind rebuilds it from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// The outage that it is to end, or the ticket of a rewind.
    pub outage: String,
    /// What a rewind is to rebuild from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    /// Whether a request calls for it, and not healing.recoverWhenLost alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requested: bool,
    /// What is being tried. Unset, there is nothing to try, or a person must choose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The voters whose data is not known to be gone, the best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub survivors: Vec<Survivor>,
    /// The old members that are stopped for it. They run again if it fails or is called off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<String>,
    /// Whether the new member found no room beside the Pods of the old ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crowded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Survivor {
    /// The name of its EtcdMember.
    pub member: String,
    /// Whether its data ends with its Pod, and so is read while it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live: bool,
    /// Its revision, if it answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// Its node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The release of etcd that it was to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Its image, where that was not the official one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Why the member could not start on its data, or why no cluster can be made from that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Loss>,
}

impl Survivor {
    pub fn is_unusable(&self) -> bool {
        self.flaw.as_ref().is_some_and(|flaw| flaw.kind == LossKind::SourceUnusable)
    }
}

impl Ledger {
    /// Whether a member is stopped while the source of a recovery is tried.
    pub fn is_stopped_for_trial(&self, member: &str) -> bool {
        self.trial.iter().flat_map(|trial| &trial.stopped).any(|name| name == member)
    }

    /// The recovery whose new cluster has yet to serve.
    pub fn rebuilding(&self) -> Option<&Recovery> {
        self.recovery.as_ref().filter(|recovery| !recovery.done)
    }
}

/// The name in etcd of a member that `static-pod-agent recover` made at this Unix time. It is all
/// that tells the controllers of it, since the API holds only what was there before.
pub fn recovered_name(incarnation: &str, second: i64) -> String {
    format!("recovered-{incarnation}-{second}")
}

/// The time in a [`recovered_name`].
pub fn recovered_at(name: &str, incarnation: &str) -> Option<i64> {
    name.strip_prefix("recovered-")?.strip_prefix(incarnation)?.strip_prefix('-')?.parse().ok()
}
