use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AccessStatus, BackupStatus, Ledger, Problem, is_default, names};

/// What is true of the cluster now. Each field has one writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdClusterStatus {
    #[serde(flatten, deserialize_with = "crate::migration::ledger")]
    pub ledger: Ledger,
    /// The CA and the client certificates. Written by cert-signer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsStatus>,
    /// Where clients are sent. Written by endpoint-publisher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoints: Option<EndpointsStatus>,
    /// The disruption budget. Written by pdb-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetStatus>,
    /// Snapshots, and a restore. Written by snapshot-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
    /// etcd's users, once there has been an EtcdUser. Written by user-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<AccessStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsStatus {
    /// The SHA-256 of the CA certificate that the members trust. In a rotation, that of the old one.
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
    /// Rises whenever the members have new CA files, which etcd reads only as it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub epoch: u32,
    /// The change of CA that is under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub rotation: Option<Rotation>,
    /// The last spec.requests.rotateCA that was taken up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Why certificates cannot be issued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// How far it has come.
    pub stage: RotationStage,
    /// The SHA-256 of the new CA's certificate.
    pub fingerprint: String,
    /// The CAs that clients must trust meanwhile, in PEM, the new one first.
    pub bundle: String,
    /// When the overlap ends, once it has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap_until: Option<Time>,
}

/// Each stage has an epoch of its own, and lasts at least until every member has restarted in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RotationStage {
    /// Everyone is given both CAs to trust. The old one signs.
    Trusting,
    /// The new CA signs for peers and clients, and the old one for servers. Clients load their Secret again.
    Overlapping,
    /// The new CA signs all, and the members stop trusting the old one.
    Dropping,
    /// The members trust only a CA that is not valid now, so they all restart at once.
    Replacing,
}

impl RotationStage {
    pub const FIRST: Self = Self::Trusting;

    /// The stage that follows once every member is ready in this one. `None` ends the rotation.
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Trusting => Some(Self::Overlapping),
            Self::Overlapping => Some(Self::Dropping),
            Self::Dropping | Self::Replacing => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointsStatus {
    /// The value for kube-apiserver's --etcd-servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etcd_servers: Option<String>,
    /// The addresses or DNS names of the client Service's load balancer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub external: Vec<String>,
    /// The client Service's port on each node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_port: Option<i32>,
    /// The members that the client Service sends clients to, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// The members that the client Service selects, and gives no clients because they are not ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unready: Vec<String>,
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

impl EndpointsStatus {
    /// The value for --etcd-servers, through the load balancer.
    pub fn external_servers(&self) -> Option<String> {
        let urls = self.external.iter().map(|host| names::url(host, names::CLIENT_PORT));
        Some(Vec::from_iter(urls).join(",")).filter(|urls| !urls.is_empty())
    }

    /// Whether the member gets clients whenever it is ready.
    pub fn selects(&self, member: &str) -> bool {
        self.members.iter().chain(&self.unready).any(|name| name == member)
    }
}
