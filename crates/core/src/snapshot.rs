//! EtcdSnapshot: a request for one snapshot, and then the record of it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Stored, condition::Condition};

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

    pub fn failure(&self) -> Option<&Failure> {
        self.status.as_ref()?.failure.as_ref()
    }
}
