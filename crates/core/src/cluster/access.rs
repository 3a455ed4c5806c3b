//! Who may use a cluster, and how it is reached from outside.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, MicroTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterId, Problem, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    /// The other namespaces whose EtcdUsers are honoured, each under /NAMESPACE/. Empty, it selects all. Unset, it selects none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The common names of certificates that you have signed yourself, and that keep all rights. Setting this, if only to [], turns etcd's auth on. With tls.caSecretName, the first EtcdUser waits for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)))]
    pub administrators: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccessStatus {
    /// The last etcd that was seen to confine each user to its grants. Once this is set, auth stays on.
    #[serde(rename = "clusterID", default, skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<ClusterId>,
    /// Whether a right is being taken away that revokedAt does not cover yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revoking: bool,
    /// When a right to read was last taken away. The members restart for it, since nothing else ends an open watch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<MicroTime>,
    /// Why etcd's users cannot be kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientService {
    /// With LoadBalancer, the server certificates follow the balancer's address. With NodePort, put the name that clients dial into tls.extraSANs.
    #[serde(rename = "type", default)]
    pub type_: ServiceType,
    /// More annotations, as a cloud's balancer takes its settings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 4096}))]
    pub annotations: BTreeMap<String, String>,
    /// As in a Service, such as PreferClose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub traffic_distribution: Option<String>,
    /// The port on each node. Unset, Kubernetes chooses one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub node_port: Option<i32>,
    /// As in a Service. To change it, delete the Service too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub load_balancer_class: Option<String>,
    /// The networks that the balancer lets in, in CIDR notation. Empty, it lets in all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 64)))]
    pub load_balancer_source_ranges: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

impl ServiceType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterIP => "ClusterIP",
            Self::NodePort => "NodePort",
            Self::LoadBalancer => "LoadBalancer",
        }
    }
}
