//! The nodes that static pods may go on, and the API servers that run there.

use std::collections::BTreeMap;
use std::net::IpAddr;

use quorate_core::{Place, names};

use super::remains::Remains;

/// Empty unless the members are static pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hosts {
    /// At least each Node that is selected, or has a member or an API server. A missing Node
    /// is taken for deleted.
    pub nodes: Vec<Node>,
    pub api_servers: Vec<ApiServer>,
    /// The nodes that are known to have no agent, each with what to do about it.
    pub agentless: BTreeMap<String, String>,
    /// Whether the right to read mirror Pods, which is installed with the agents, is missing.
    pub is_partial: bool,
    /// Needed only if there is a [`Remains::selector`].
    pub remains: Vec<Remains>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub address: Option<String>,
    pub zone: Option<String>,
    pub selected: bool,
    pub ready: bool,
    pub cordoned: bool,
}

/// A kube-apiserver static pod, as its mirror Pod shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiServer {
    pub node: String,
    /// Its --etcd-servers, sorted.
    pub etcd_servers: Vec<String>,
    /// The name of its --etcd-cafile, without the folder.
    pub ca_file: Option<String>,
    pub ready: bool,
}

impl Hosts {
    /// Only a selected node may be given a member's certificates.
    pub(crate) fn resumable(&self) -> impl Iterator<Item = &Remains> {
        let is_selected = |it: &Remains| {
            self.node(&it.node).is_some_and(|node| node.selected && node.address.is_some())
        };
        self.remains.iter().filter(move |it| !it.is_adopted && is_selected(it))
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// Whether one entry of an API server's list leads to the member at `place`.
    pub(crate) fn leads_to(&self, server: &ApiServer, url: &str, place: &Place) -> bool {
        let Some(((host, port), endpoint)) = names::host_and_port(url).zip(place.endpoint()) else {
            return false;
        };
        let is_beside = || match place.node() {
            Some(node) => node == server.node,
            None => self
                .node(&server.node)
                .is_some_and(|node| node.address.as_ref() == Some(&endpoint.host)),
        };
        port == endpoint.client_port
            && if is_loopback(host) { is_beside() } else { host == endpoint.host }
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
