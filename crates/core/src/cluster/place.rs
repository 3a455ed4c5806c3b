//! Where a member runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{PeerUrl, Ports, names};

/// A member's place never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<StoredPlace>", into = "Option<StoredPlace>")]
pub enum Place {
    /// An ordinary Pod. Its URLs follow from the member's name.
    #[default]
    Pod,
    StaticPod {
        node: String,
        endpoint: Endpoint,
    },
    /// An old member of a joined etcd. Someone else runs it, and it has no EtcdMember.
    External(Endpoint),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// Its IP address. An old member may have a DNS name.
    pub host: String,
    /// The port for clients.
    pub client_port: u16,
    /// The URL by which etcd knows it.
    #[serde(rename = "peerURL")]
    pub peer_url: PeerUrl,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct StoredPlace {
    /// The node of its static pod. Unset, it is an old member of a joined etcd, and has no EtcdMember.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    node: Option<String>,
    #[serde(flatten)]
    endpoint: Endpoint,
}

impl Place {
    pub fn on_node(node: &str, address: &str, ports: Ports) -> Self {
        Self::StaticPod { node: node.to_owned(), endpoint: Endpoint::new(address, ports) }
    }

    /// The node of a static pod.
    pub fn node(&self) -> Option<&str> {
        if let Self::StaticPod { node, .. } = self { Some(node) } else { None }
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Pod => None,
            Self::StaticPod { endpoint, .. } | Self::External(endpoint) => Some(endpoint),
        }
    }

    pub fn peer_url(&self) -> Option<&PeerUrl> {
        Some(&self.endpoint()?.peer_url)
    }
}

impl Endpoint {
    pub fn new(address: &str, ports: Ports) -> Self {
        let peer_url = PeerUrl(names::url(address, ports.peer));
        Self { host: address.to_owned(), client_port: ports.client, peer_url }
    }

    pub fn client_url(&self) -> String {
        names::url(&self.host, self.client_port)
    }
}

impl From<Option<StoredPlace>> for Place {
    fn from(stored: Option<StoredPlace>) -> Self {
        match stored {
            None => Self::Pod,
            Some(StoredPlace { node: Some(node), endpoint }) => Self::StaticPod { node, endpoint },
            Some(StoredPlace { node: None, endpoint }) => Self::External(endpoint),
        }
    }
}

impl From<Place> for Option<StoredPlace> {
    fn from(place: Place) -> Self {
        let node = place.node().map(str::to_owned);
        Some(StoredPlace { node, endpoint: place.endpoint()?.clone() })
    }
}
