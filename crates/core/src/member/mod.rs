//! EtcdMember: one member's fixed identity, its orders, and what the controllers report of it.

mod certificate;
mod config;
mod order;
mod runtime;

pub use certificate::*;
pub use config::*;
use kube::CustomResource;
pub use order::*;
pub use runtime::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MemberId, PeerUrl, Phase};

/// A member's identity. It never changes and is never reused.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.quorate.dev",
    version = "v1alpha1",
    kind = "EtcdMember",
    doc = "One member of an EtcdCluster. Quorate makes these. Deleting one replaces that member safely.",
    namespaced,
    status = "EtcdMemberStatus",
    derive = "PartialEq",
    shortname = "etcdm",
    category = "quorate",
    selectable = ".spec.cluster",
    selectable = ".spec.node",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Role", type_ = "string", json_path = ".status.etcd.role"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.etcd.phase"),
    printcolumn(name = "Health", type_ = "string", json_path = ".status.etcd.health"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.runtime.node"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.etcd.id", priority = "1")
)]
pub struct EtcdMemberSpec {
    /// The EtcdCluster, in the same namespace.
    pub cluster: String,
    /// The URL by which etcd knows this member.
    #[serde(rename = "peerURL")]
    pub peer_url: PeerUrl,
    /// The node of a static pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The address that this node had when the member was made. Its certificates name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Always 1. A PodDisruptionBudget with maxUnavailable counts members through it.
    #[serde(default = "one")]
    pub replicas: i32,
}

/// The schema of a configuration is large, and stands in `order` already.
fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn one() -> i32 {
    1
}

/// What is true of the member now. Each field has one writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdMemberStatus {
    #[serde(flatten, deserialize_with = "crate::migration::assignment")]
    pub assignment: Assignment,
    /// What really runs. Written by member-pods, or by the node's static-pod-agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Runtime>,
    /// The keys that a static pod wants certificates for. Written by the node's static-pod-agent.
    #[serde(rename = "certificateRequest", default, skip_serializing_if = "Option::is_none")]
    pub certificate_request: Option<CertificateRequest>,
    /// The member's certificates, once they are issued. Written by cert-signer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<CertificateStatus>,
}

// The part of a member's status that cluster-membership writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    /// Always 1, for the scale subresource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Selects the member's Pod, for the scale subresource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The member as etcd shows it. Written by cluster-membership.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etcd: Option<EtcdView>,
    /// What the member must do next. Written by cluster-membership.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    /// What the member is about to be restarted with, for member-pods to try in a dry run. Written by cluster-membership.
    #[serde(rename = "nextConfig", default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub next_config: Option<Box<MemberConfig>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdView {
    /// etcd's ID of the member, in hexadecimal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<MemberId>,
    /// Its role in the last linearizable member list. Unset when it was not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// How it answered the last probe.
    pub health: Health,
    /// Where the member is in its life.
    pub phase: Phase,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Voter,
    Learner,
}

impl Role {
    /// The value of the role label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Voter => "voter",
            Self::Learner => "learner",
        }
    }

    /// The role in an object's label.
    pub fn of(object: &kube::core::ObjectMeta) -> Option<Self> {
        let label = crate::labels::get(object, crate::labels::ROLE)?;
        [Self::Voter, Self::Learner].into_iter().find(|role| role.as_str() == label)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Health {
    /// A voter that serves linearizable reads, or a learner that follows a leader.
    Healthy,
    /// It answers, but not as a working part of this cluster.
    Unhealthy,
    /// It does not answer.
    #[default]
    Silent,
}

impl EtcdMember {
    pub fn view(&self) -> Option<&EtcdView> {
        self.status.as_ref()?.assignment.etcd.as_ref()
    }

    pub fn order(&self) -> Option<&Order> {
        self.status.as_ref()?.assignment.order.as_ref()
    }

    pub fn next_config(&self) -> Option<&MemberConfig> {
        self.status.as_ref()?.assignment.next_config.as_deref()
    }

    pub fn runtime(&self) -> Option<&Runtime> {
        self.status.as_ref()?.runtime.as_ref()
    }

    pub fn certificate(&self) -> Option<&CertificateStatus> {
        self.status.as_ref()?.certificate.as_ref()
    }
}
