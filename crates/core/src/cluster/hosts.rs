//! The parts of the API for members outside ordinary Pods: static pods, and a running etcd to join.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ContainerSettings, Period, Restore, is_default, names};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaticPods {
    /// Labels that a node must have. Use ones that a kubelet cannot give itself, such as node-role.kubernetes.io/control-plane.
    pub node_selector: BTreeMap<String, String>,
    /// The ports on each node. They cannot change. Clusters that share a node need their own.
    #[serde(default)]
    pub ports: Ports,
    /// Keep --etcd-servers, the CA and the client certificate current on each kube-apiserver static pod that uses this cluster. They restart one at a time.
    #[serde(rename = "manageAPIServers", default, skip_serializing_if = "is_default")]
    pub manage_api_servers: bool,
    /// Keep the token and the CA of an unprivileged ServiceAccount in a folder on each member's node, for other static pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_files: bool,
    /// Settings for the guard Pods, which stand in for the members in the disruption budget.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guard: ContainerSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ports {
    /// For clients.
    #[schemars(range(min = 1))]
    pub client: u16,
    /// For the other members.
    #[schemars(range(min = 1))]
    pub peer: u16,
    /// For metrics and health, on the loopback address.
    #[schemars(range(min = 1))]
    pub metrics: u16,
}

impl Default for Ports {
    fn default() -> Self {
        Self { client: names::CLIENT_PORT, peer: names::PEER_PORT, metrics: names::METRICS_PORT }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bootstrap {
    /// Take over the etcd that kubeadm runs on the selected nodes, in place. It needs staticPods, and kubeadm's etcd CA in tls.caSecretName.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt: Option<Adopt>,
    /// Add the members to a running etcd, and later remove its old ones. It needs a CA that this etcd trusts in tls.caSecretName.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
    /// Begin from a snapshot. It is read once, and has no effect after the cluster has served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Adopt {
    /// kubeadm's image, which the nodes have already. It is used while its tag names `version`, unless spec.image is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// Give the etcd back to kubeadm, one node at a time. It can be withdrawn until status.released is set. Then delete the EtcdCluster and the Secret in tls.caSecretName.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Join {
    /// Client URLs of the running etcd, such as https://10.0.0.5:2379. One is enough.
    #[schemars(length(min = 1, max = 9), inner(length(max = 280)))]
    pub endpoints: Vec<String>,
    /// Remove the old members, once the new ones are healthy and published. Until then nothing touches them.
    #[serde(default)]
    pub complete: bool,
}

/// The one kube-apiserver that is to restart with another list or CA. Its node's agent carries this out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiServerOrder {
    /// Its node.
    pub node: String,
    /// The client URLs for --etcd-servers, sorted.
    pub etcd_servers: Vec<String>,
    /// The name of the file for --etcd-cafile, if that is to hold the CAs of a rotation, or to be kubeadm's again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<String>,
    /// How much longer than usual it may take to load a database of this size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_to_load: Option<Period>,
    /// When the order was given. An agent tries each order once.
    pub since: MicroTime,
}
