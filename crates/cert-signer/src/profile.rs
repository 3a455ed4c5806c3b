//! Who gets which certificates.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use quorate_core::names::{self, secret_key};

/// What a certificate says about its holder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub common_name: String,
    pub hosts: BTreeSet<String>,
    pub addresses: BTreeSet<IpAddr>,
    pub server: bool,
    pub client: bool,
}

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
        let peer = Profile {
            common_name: names::peer_common_name(self.incarnation),
            hosts: self.hosts(member).into(),
            addresses: BTreeSet::new(),
            server: true,
            client: true,
        };
        let mut metrics = Profile { common_name: member.to_owned(), client: false, ..peer.clone() };
        metrics.hosts.insert("localhost".to_owned());
        metrics.addresses = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].into();

        // etcd's HTTP gateway dials its own gRPC port with the server certificate.
        let mut server = Profile { client: true, ..metrics.clone() };
        server.hosts.extend(self.hosts(&names::client_service(self.cluster)));
        for name in self.extra_sans {
            match name.parse::<IpAddr>() {
                Ok(address) => server.addresses.insert(address),
                Err(_) => server.hosts.insert(name.to_ascii_lowercase()),
            };
        }
        let slot = |cert_key, key_key, peer, profile| Slot { cert_key, key_key, peer, profile };
        vec![
            slot(secret_key::PEER_CERT, secret_key::PEER_KEY, true, peer),
            slot(secret_key::SERVER_CERT, secret_key::SERVER_KEY, false, server),
            slot(secret_key::METRICS_CERT, secret_key::METRICS_KEY, false, metrics),
        ]
    }

    fn hosts(&self, service: &str) -> [String; 4] {
        let host = names::service_host(service, self.namespace);
        let qualified = format!("{host}.{}", self.domain);
        [service.to_owned(), format!("{service}.{}", self.namespace), host, qualified]
    }
}

fn client(common_name: String) -> Vec<Slot> {
    let profile = Profile { common_name, client: true, ..Profile::default() };
    vec![Slot { cert_key: secret_key::CERT, key_key: secret_key::KEY, peer: false, profile }]
}
