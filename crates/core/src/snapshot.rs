//! EtcdSnapshot: a request for one snapshot, and then the record of it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Stored, condition::Condition, is_default};

/// An annotation that asks to delete an EtcdSnapshot together with its file. It holds the object's
/// UID, so a backup tool's copy of it asks for nothing.
pub const DELETE_FILE: &str = "quorate.dev/delete-file";
/// The reason of Ready while that fails.
pub const DELETE_FAILED: &str = "DeleteFailed";

/// The snapshot that is wanted.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.quorate.dev",
    version = "v1alpha1",
    kind = "EtcdSnapshot",
    doc = "One snapshot of an EtcdCluster, in its backup.store. Deleting this leaves the file.",
    namespaced,
    status = "EtcdSnapshotStatus",
    derive = "PartialEq",
    shortname = "etcds",
    category = "quorate",
    selectable = ".spec.cluster",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.stored.revision"),
    printcolumn(name = "Size", type_ = "integer", json_path = ".status.stored.size"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
pub struct EtcdSnapshotSpec {
    /// The EtcdCluster, in the same namespace.
    #[schemars(length(max = 56))]
    pub cluster: String,
}

/// What has become of it. Written by snapshot-manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdSnapshotStatus {
    /// Ready, once the whole snapshot is in the store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Where it is, and what it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored: Option<Stored>,
    /// The last try, if that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Whether the store no longer has its file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: bool,
    /// Whether the schedule asked for it. Retention deletes no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled: bool,
    /// Shows that the file was written for this very object, and not for one that it is a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// How many tries have failed.
    pub count: u32,
    /// The Pod that made the last.
    pub pod: String,
    /// What it ran into.
    pub problem: Problem,
    /// When the next may begin.
    pub retry_at: Time,
}

impl EtcdSnapshot {
    pub fn stored(&self) -> Option<&Stored> {
        self.status.as_ref()?.stored.as_ref()
    }

    pub fn is_missing(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.missing)
    }

    /// Whether it has a file, and [`DELETE_FILE`] asks to delete that.
    pub fn is_file_unwanted(&self) -> bool {
        let asked = self.annotations().get(DELETE_FILE);
        self.stored().is_some() && asked.is_some() && asked == self.metadata.uid.as_ref()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.status.as_ref()?.failure.as_ref()
    }
}
