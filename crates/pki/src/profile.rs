//! A certificate's names and uses.

use std::collections::BTreeSet;
use std::net::IpAddr;

/// What a certificate says about its holder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub common_name: String,
    pub hosts: BTreeSet<String>,
    pub addresses: BTreeSet<IpAddr>,
    pub server: bool,
    pub client: bool,
}

impl Profile {
    /// The name is kubeadm's, so etcd sees the same user whoever renewed the certificate.
    pub fn api_server() -> Self {
        Self::of_client("kube-apiserver-etcd-client".to_owned())
    }

    pub fn of_client(common_name: String) -> Self {
        Self { common_name, client: true, ..Self::default() }
    }
}
