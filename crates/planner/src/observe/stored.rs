//! What follows from an EtcdCluster as it was read.

use std::sync::LazyLock;

use quorate_core::{EtcdCluster, Ledger, PeerUrl, Place, names};

pub fn ledger(cluster: &EtcdCluster) -> &Ledger {
    static EMPTY: LazyLock<Ledger> = LazyLock::new(Ledger::default);
    cluster.status.as_ref().map_or(&EMPTY, |status| &status.ledger)
}

pub(crate) fn peer_url(cluster: &EtcdCluster, name: &str, place: &Place) -> PeerUrl {
    let namespace = cluster.metadata.namespace.as_deref().unwrap_or_default();
    place.peer_url().cloned().unwrap_or_else(|| names::peer_url(name, namespace))
}
