//! etcd's flags and environment. A setting is in one of the two, since both at once are fatal.
//!
//! The flags are spelled as in etcd 3.6. [`translate`] gives them for any release.

use quorate_core::etcd_flags::translate;
use quorate_core::names::{self, secret_key};
use quorate_core::{Cause, CompactionMode, FirstStart, MemberConfig, Period, Size};
use quorate_launcher::settings;

use crate::log;

/// Where a founder finds the data folder of a stopped survivor.
pub const SURVIVOR_DIR: &str = "/survivor";

pub fn initial_cluster(first_start: &FirstStart) -> String {
    let peers = first_start.peers.iter().map(|peer| format!("{}={}", peer.name, peer.url));
    peers.collect::<Vec<_>>().join(",")
}

/// Without `first_start`, it lists no one to join, so etcd itself refuses to start with no data.
pub fn environment(
    name: &str,
    peer_url: &str,
    data_dir: &str,
    first_start: Option<&FirstStart>,
) -> Vec<(&'static str, String)> {
    let token = first_start.and_then(|first| first.token.clone());
    let peers = first_start.map_or_else(|| format!("{name}={peer_url}"), initial_cluster);
    let mut environment = vec![
        (settings::ETCD_NAME, name.to_owned()),
        (settings::ETCD_DATA_DIR, data_dir.to_owned()),
        (settings::ETCD_PEER_URL, peer_url.to_owned()),
        (settings::ETCD_INITIAL_CLUSTER, peers),
        (settings::ETCD_STATE, if token.is_some() { "new" } else { "existing" }.to_owned()),
    ];
    environment.extend(token.map(|token| (settings::ETCD_TOKEN, token)));
    environment
}

/// What the launcher is to do before etcd listens.
pub fn chores(config: &MemberConfig) -> impl Iterator<Item = (&'static str, String)> {
    let restore = match &config.survivor {
        Some(survivor) if !survivor.live => Some((settings::SURVIVOR, SURVIVOR_DIR.to_owned())),
        live => {
            (live.is_some() || config.seed.is_some()).then(|| (settings::SEEDED, "true".to_owned()))
        }
    };
    // An order of the first edition may name another version than the image that it has always run.
    let is_checked = config.image.is_some() && config.edition > 0;
    let minor = is_checked.then(|| (settings::MINOR, format!("3.{}", config.version.minor)));
    restore.into_iter().chain(defragment(config)).chain(minor)
}

fn defragment(config: &MemberConfig) -> Option<(&'static str, String)> {
    config.restart_reason.as_ref().filter(|reason| reason.cause == Cause::Defragment)?;
    let flag = ["--bootstrap-defrag-threshold-megabytes=1".to_owned()];
    Some((settings::FLAG_ONCE, translate(&flag, config.version).pop()?))
}

/// Mutual TLS on the client and the peer port, with the files in `tls_dir`.
pub fn trust(config: &MemberConfig, incarnation: &str, tls_dir: &str) -> Vec<String> {
    let file = |flag, key| format!("--{flag}={tls_dir}/{key}");
    let mut flags = vec![
        "--client-cert-auth".to_owned(),
        file("trusted-ca-file", secret_key::CA),
        file("cert-file", secret_key::SERVER_CERT),
        file("key-file", secret_key::SERVER_KEY),
        "--peer-client-cert-auth".to_owned(),
        file("peer-trusted-ca-file", secret_key::PEER_CA),
        file("peer-cert-file", secret_key::PEER_CERT),
        file("peer-key-file", secret_key::PEER_KEY),
    ];
    if !config.open_peers {
        flags.push(format!("--peer-cert-allowed-cn={}", names::peer_common_name(incarnation)));
    }
    // A Service is never the source of a connection, and a node may have several addresses.
    flags.push("--peer-skip-client-san-verification".to_owned());
    flags
}

/// What Quorate sets unless a later flag says otherwise.
pub fn defaults(config: &MemberConfig) -> Vec<String> {
    let mut flags = log::flags(config);
    if config.version.max_learners() > 1 {
        flags.push(format!("--max-learners={}", config.version.max_learners()));
    }
    flags
}

/// What the spec asks for.
pub fn chosen(config: &MemberConfig, quota: Option<Size>) -> Vec<String> {
    let mut flags = Vec::from_iter(quota.map(|quota| format!("--quota-backend-bytes={}", quota.0)));
    if let Some(compaction) = &config.etcd.auto_compaction {
        let mode = match compaction.mode {
            CompactionMode::Periodic => "periodic",
            CompactionMode::Revision => "revision",
        };
        flags.push(format!("--auto-compaction-mode={mode}"));
        // etcd knows no days.
        let retention = &compaction.retention;
        let retention =
            retention.parse::<Period>().map_or(retention.clone(), |time| time.to_string());
        flags.push(format!("--auto-compaction-retention={retention}"));
    }
    flags.extend(config.etcd.extra_args.iter().cloned());
    flags
}
