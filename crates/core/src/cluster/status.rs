use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Membership, Problem};

/// What is true of the cluster now. Each field has one writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdClusterStatus {
    #[serde(flatten)]
    pub membership: Membership,
    /// The CA and the client certificates. Written by cert-signer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsStatus>,
    /// Where clients are sent. Written by endpoint-publisher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoints: Option<EndpointsStatus>,
    /// The disruption budget. Written by pdb-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsStatus {
    /// The SHA-256 of the CA certificate that the members trust.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_fingerprint: Option<String>,
    /// When that CA expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_not_after: Option<Time>,
    /// The Secret that clients use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// When the certificate in the client Secret expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_not_after: Option<Time>,
    /// The SHA-256 of the controllers' own client certificate. They read it again when this changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator_fingerprint: Option<String>,
    /// Why certificates cannot be issued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointsStatus {
    /// The value for kube-apiserver's --etcd-servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etcd_servers: Option<String>,
    /// The members behind the client Service, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// Why the endpoints cannot be published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetStatus {
    /// The minAvailable that the Eviction API enforces now. Unset while there is no budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_available: Option<usize>,
    /// The static members whose guard Pods have been evicted for a planned stop, each with the serial of that order.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub yielded: BTreeMap<String, u64>,
    /// Why the budget cannot be made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}
