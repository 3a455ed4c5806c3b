//! etcd's flags and environment in a Pod.

use quorate_core::FirstStart;
use quorate_core::etcd_flags::translate;
use quorate_core::names::{self, CLIENT_PORT, METRICS_PORT, PEER_PORT, secret_key};
use quorate_workload::etcd;
pub use quorate_workload::etcd::initial_cluster;

use super::Blueprint;

pub const TLS_DIR: &str = "/etc/quorate/tls";
pub const VOLUME_DIR: &str = "/var/lib/etcd";
/// Where etcd serves plain metrics while the proxy has the metrics port.
pub const LOCAL_METRICS: &str = "127.0.0.1:2382";

pub fn environment(
    blueprint: &Blueprint,
    first_start: Option<&FirstStart>,
) -> Vec<(&'static str, String)> {
    // The root of a volume has lost+found, and permissions that are not ours to set.
    let data_dir = format!("{VOLUME_DIR}/data");
    let peer_url = &blueprint.member.spec.peer_url.0;
    let mut environment = etcd::environment(blueprint.name(), peer_url, &data_dir, first_start);
    environment.extend(etcd::chores(&blueprint.order.config));
    environment
}

pub fn client_listener() -> String {
    format!("--listen-client-urls=https://0.0.0.0:{CLIENT_PORT}")
}

pub fn flags(blueprint: &Blueprint) -> Vec<String> {
    let config = &blueprint.order.config;
    let client_url = names::client_url(blueprint.name(), blueprint.namespace());
    let metrics = match config.metrics_tls {
        true => LOCAL_METRICS.to_owned(),
        false => format!("0.0.0.0:{METRICS_PORT}"),
    };
    let mut flags = vec![
        client_listener(),
        format!("--advertise-client-urls={client_url}"),
        format!("--listen-peer-urls=https://0.0.0.0:{PEER_PORT}"),
        format!("--listen-metrics-urls=http://{metrics}"),
    ];
    flags.extend(etcd::trust(config, blueprint.incarnation, TLS_DIR));
    if config.open_peers {
        // Old members hold a peer's source address against its names, unless it has none.
        flags.push(file_flag("peer-client-cert-file", secret_key::PEER_CLIENT_CERT));
        flags.push(file_flag("peer-client-key-file", secret_key::PEER_CLIENT_KEY));
    }
    flags.extend(etcd::defaults(config));
    flags.extend(etcd::chosen(config, Some(config.quota())));
    translate(&flags, config.version)
}

/// etcd can serve metrics only with its server certificate, and only to clients that may read all
/// data. Its proxy takes any certificate. The proxy's gRPC side leads nowhere.
pub fn metrics_proxy_arguments() -> Vec<String> {
    vec![
        "grpc-proxy".to_owned(),
        "start".to_owned(),
        format!("--endpoints=http://{LOCAL_METRICS}"),
        format!("--metrics-addr=https://0.0.0.0:{METRICS_PORT}"),
        "--listen-addr=127.0.0.1:2383".to_owned(),
        // Otherwise it dials itself, and exits because it cannot verify its own certificate.
        "--advertise-client-url=".to_owned(),
        file_flag("cert-file", secret_key::METRICS_CERT),
        file_flag("key-file", secret_key::METRICS_KEY),
    ]
}

fn file_flag(flag: &str, key: &str) -> String {
    format!("--{flag}={TLS_DIR}/{key}")
}
