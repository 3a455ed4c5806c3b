//! etcd's flags and environment. A setting is in one of the two, since both at once are fatal.

use quorate_core::names::{self, CLIENT_PORT, METRICS_PORT, PEER_PORT, secret_key};
use quorate_core::{CompactionMode, FirstStart};
use quorate_launcher::settings;

use super::Blueprint;

pub const TLS_DIR: &str = "/etc/quorate/tls";
pub const VOLUME_DIR: &str = "/var/lib/etcd";
/// Where etcd serves plain metrics while the proxy has the metrics port.
pub const LOCAL_METRICS: &str = "127.0.0.1:2382";

pub fn initial_cluster(first_start: &FirstStart) -> String {
    let peers = first_start.peers.iter().map(|peer| format!("{}={}", peer.name, peer.url));
    peers.collect::<Vec<_>>().join(",")
}

/// Without `first_start`, it lists no one to join, so etcd itself refuses to start with no data.
pub fn environment(
    blueprint: &Blueprint,
    first_start: Option<&FirstStart>,
) -> Vec<(&'static str, String)> {
    let (name, peer_url) = (blueprint.name(), &blueprint.member.spec.peer_url);
    let token = first_start.and_then(|first| first.token.clone());
    let peers = first_start.map_or_else(|| format!("{name}={peer_url}"), initial_cluster);
    let mut environment = vec![
        (settings::ETCD_NAME, name.to_owned()),
        // The root of a volume has lost+found, and permissions that are not ours to set.
        (settings::ETCD_DATA_DIR, format!("{VOLUME_DIR}/data")),
        (settings::ETCD_PEER_URL, peer_url.to_string()),
        (settings::ETCD_INITIAL_CLUSTER, peers),
        ("ETCD_INITIAL_CLUSTER_STATE", if token.is_some() { "new" } else { "existing" }.to_owned()),
    ];
    environment.extend(token.map(|token| ("ETCD_INITIAL_CLUSTER_TOKEN", token)));
    environment
}

pub fn flags(blueprint: &Blueprint) -> Vec<String> {
    let config = &blueprint.order.config;
    let client_url = names::client_url(blueprint.name(), blueprint.namespace());
    let metrics = match config.metrics_tls {
        true => LOCAL_METRICS.to_owned(),
        false => format!("0.0.0.0:{METRICS_PORT}"),
    };
    let experimental = if config.version.minor < 6 { "experimental-" } else { "" };
    let mut flags = vec![
        format!("--listen-client-urls=https://0.0.0.0:{CLIENT_PORT}"),
        format!("--advertise-client-urls={client_url}"),
        format!("--listen-peer-urls=https://0.0.0.0:{PEER_PORT}"),
        format!("--listen-metrics-urls=http://{metrics}"),
        "--client-cert-auth".to_owned(),
        file_flag("trusted-ca-file", secret_key::CA),
        file_flag("cert-file", secret_key::SERVER_CERT),
        file_flag("key-file", secret_key::SERVER_KEY),
        "--peer-client-cert-auth".to_owned(),
        file_flag("peer-trusted-ca-file", secret_key::PEER_CA),
        file_flag("peer-cert-file", secret_key::PEER_CERT),
        file_flag("peer-key-file", secret_key::PEER_KEY),
        format!("--peer-cert-allowed-cn={}", names::peer_common_name(blueprint.incarnation)),
        // A peer's name resolves to its Service, which is never the source of its connections.
        format!("--{experimental}peer-skip-client-san-verification"),
        format!("--quota-backend-bytes={}", config.quota().0),
        // The log is outside the quota, and by etcd's defaults it alone fills a small volume.
        "--max-wals=2".to_owned(),
        "--snapshot-count=10000".to_owned(),
    ];
    if config.version.max_learners() > 1 {
        flags.push(format!("--max-learners={}", config.version.max_learners()));
    }
    if let Some(compaction) = &config.etcd.auto_compaction {
        let mode = match compaction.mode {
            CompactionMode::Periodic => "periodic",
            CompactionMode::Revision => "revision",
        };
        flags.push(format!("--auto-compaction-mode={mode}"));
        flags.push(format!("--auto-compaction-retention={}", compaction.retention));
    }
    flags.extend(config.etcd.extra_args.iter().cloned());
    flags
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
