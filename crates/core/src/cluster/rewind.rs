//! The parts of the API for taking a live cluster back, and for showing that a backup restores.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EtcdCluster, Moment, Seed, fingerprint, is_default, names};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RewindRequest {
    /// The value of status.backup.ticket. Each rewind uses one up, so a request never applies twice.
    #[schemars(length(min = 1, max = 64))]
    pub ticket: String,
    #[serde(flatten)]
    pub moment: Moment,
    /// An EtcdSnapshot of this cluster, in place of a moment in the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub snapshot: Option<String>,
    /// Put back only the keys that begin with this, by ordinary writes. Unset, the whole cluster is stopped and rebuilt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub prefix: Option<String>,
    /// Only see that it can be done, and with a prefix count what would change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// A Secret with the age key in `identity`. Unset, that of backup.encryption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RewindStatus {
    /// Its request, as it was taken up.
    pub request: RewindRequest,
    /// etcd's ID at that time. It is not carried out on a cluster that has been rebuilt since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<crate::ClusterId>,
    /// How far it has come.
    pub stage: RewindStage,
    /// What it waits for, or how it has ended.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Where the moment is read from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    /// What has been found or done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Rewound>,
    /// The EtcdSnapshot of the cluster as it was before. A rewind to that undoes this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RewindStage {
    /// The moment is restored on the side. Nothing has changed yet.
    Checking,
    /// The present is being saved.
    Saving,
    /// Keys are written, or the cluster is rebuilt.
    Rewinding,
    /// It is over.
    Done,
    /// It was refused or withdrawn.
    Failed,
}

impl RewindStage {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rewound {
    /// The snapshot or the log, and the moment in it.
    pub source: String,
    /// Under a prefix: the keys that come back.
    pub created: u64,
    /// The keys that get their old value.
    pub reverted: u64,
    /// The keys that did not exist then.
    pub deleted: u64,
    /// How much all that adds to the database.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerifyRequest {
    /// The backup is verified when this text changes.
    #[schemars(length(min = 1, max = 64))]
    pub id: String,
    /// A Secret with the age key in `identity`. Unset, that of backup.encryption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

/// How a restore on the side has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// What it answers: the id of the last request, or a digest of what was to be restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// When it ended.
    pub at: Time,
    /// Whether the backup is whole.
    pub passed: bool,
    /// What was restored, or what is wrong.
    pub message: String,
}

impl Seed {
    pub fn digest(&self) -> String {
        names::random_text(fingerprint(serde_json::json!(self).to_string().as_bytes()), 10)
    }
}

impl EtcdCluster {
    /// How each of this object's tickets begins. A backup tool's copy of it has another UID.
    pub fn ticket_start(&self) -> String {
        names::random_text(
            fingerprint(self.metadata.uid.as_deref().unwrap_or_default().as_bytes()),
            6,
        )
    }

    /// The request that has been taken up and is not over, with how far it has come.
    pub fn rewind(&self) -> Option<(&RewindRequest, &RewindStatus)> {
        let status = self.backup()?.rewind.as_ref()?;
        // Git may put an older request back, which withdraws nothing.
        let is_open = self.spec.requests.rewind.is_some()
            && status.request.ticket.starts_with(&self.ticket_start())
            && !status.stage.is_over()
            && status.cluster_id == self.status.as_ref()?.ledger.cluster_id;
        is_open.then_some((&status.request, status))
    }
}
