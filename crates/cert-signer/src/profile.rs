//! Who gets which certificates.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use quorate_core::names::{self, secret_key};
pub use quorate_pki::Profile;

/// One certificate and its key in a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub cert_key: &'static str,
    pub key_key: &'static str,
    /// Whether the peers' CA signs it.
    pub peer: bool,
    pub profile: Profile,
}

pub struct Profiles<'a> {
    pub cluster: &'a str,
    pub namespace: &'a str,
    pub incarnation: &'a str,
    pub domain: &'a str,
    pub extra_sans: &'a [String],
}

impl Profiles<'_> {
    /// With etcd's own auth on, the common name is the user, and only root may change membership.
    pub fn operator(&self) -> Vec<Slot> {
        client("root".to_owned())
    }

    pub fn client(&self) -> Vec<Slot> {
        client(names::client_service(self.cluster))
    }

    pub fn member(&self, member: &str) -> Vec<Slot> {
        let peer = Profile { hosts: self.hosts(member).into(), ..self.peer() };
        let dialling = Profile::of_client(peer.common_name.clone());
        let metrics = local(member, &peer);
        let slot = |cert_key, key_key, peer, profile| Slot { cert_key, key_key, peer, profile };
        vec![
            slot(secret_key::PEER_CERT, secret_key::PEER_KEY, true, peer),
            slot(secret_key::SERVER_CERT, secret_key::SERVER_KEY, false, self.server(&metrics)),
            slot(secret_key::METRICS_CERT, secret_key::METRICS_KEY, false, metrics),
            slot(secret_key::PEER_CLIENT_CERT, secret_key::PEER_CLIENT_KEY, true, dialling),
        ]
    }

    /// A static member's peer and server certificates.
    pub fn on_node(&self, member: &str, node: &str, address: IpAddr) -> (Profile, Profile) {
        let mut peer = Profile { addresses: [address].into(), ..self.peer() };
        // A kubelet chooses its Node's name, and could spell another member's address.
        if node.parse::<IpAddr>().is_err() {
            peer.hosts.insert(node.to_owned());
        }
        let server = self.server(&local(member, &peer));
        (peer, server)
    }

    fn peer(&self) -> Profile {
        Profile { server: true, ..Profile::of_client(names::peer_common_name(self.incarnation)) }
    }

    fn server(&self, local: &Profile) -> Profile {
        // etcd's HTTP gateway dials its own gRPC port with the server certificate.
        let mut server = Profile { client: true, ..local.clone() };
        server.hosts.extend(self.hosts(&names::client_service(self.cluster)));
        for name in self.extra_sans {
            match name.parse::<IpAddr>() {
                Ok(address) => server.addresses.insert(address),
                Err(_) => server.hosts.insert(name.to_ascii_lowercase()),
            };
        }
        server
    }

    fn hosts(&self, service: &str) -> [String; 4] {
        let host = names::service_host(service, self.namespace);
        let qualified = format!("{host}.{}", self.domain);
        [service.to_owned(), format!("{service}.{}", self.namespace), host, qualified]
    }
}

/// A server under the names of `peer`, and on the loopback address.
fn local(member: &str, peer: &Profile) -> Profile {
    let mut local = Profile { common_name: member.to_owned(), client: false, ..peer.clone() };
    local.hosts.insert("localhost".to_owned());
    local.addresses.extend([IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]);
    local
}

pub fn client(common_name: String) -> Vec<Slot> {
    let profile = Profile::of_client(common_name);
    vec![Slot { cert_key: secret_key::CERT, key_key: secret_key::KEY, peer: false, profile }]
}
