//! Flags that were written for one release of etcd, as another release takes them.

use std::collections::BTreeMap;

use quorate_core::{Version, is_owned_flag};

const METRICS: &str = "--listen-metrics-urls=";

/// Experimental flags of 3.5, and the feature gates that they became in 3.6.
const GATES: [(&str, &str); 6] = [
    ("initial-corrupt-check", "InitialCorruptCheck"),
    ("compact-hash-check-enabled", "CompactHashCheck"),
    ("enable-lease-checkpoint", "LeaseCheckpoint"),
    ("enable-lease-checkpoint-persist", "LeaseCheckpointPersist"),
    ("stop-grpc-service-on-defrag", "StopGRPCServiceOnDefrag"),
    ("txn-mode-write-with-shared-buffer", "TxnModeWriteWithSharedBuffer"),
];

/// The starts of the flags that are experimental in 3.5 and plain from 3.6.
const GRADUATED: [&str; 13] = [
    "bootstrap-defrag-threshold-megabytes",
    "compact-hash-check-time",
    "compaction-batch-limit",
    "compaction-sleep-interval",
    "corrupt-check-time",
    "distributed-tracing-",
    "downgrade-check-time",
    "enable-distributed-tracing",
    "memory-mlock",
    "peer-skip-client-san-verification",
    "snapshot-catchup-entries",
    "warning-apply-duration",
    "watch-progress-notify-interval",
];

/// They went with the v2 API in 3.6.
const REMOVED: [&str; 2] = ["enable-v2", "enable-v2v3"];

/// The flags that are not Quorate's to set, and a metrics address that is open to other machines.
pub(super) fn users_own(flags: impl IntoIterator<Item = String>) -> Vec<String> {
    let is_wider = |flag: &str| {
        let urls = flag.strip_prefix(METRICS);
        urls.is_some_and(|urls| urls.split(',').any(|url| !url.contains("//127.0.0.1:")))
    };
    flags.into_iter().filter(|flag| !is_owned_flag(flag) || is_wider(flag)).collect()
}

/// Whether one of a node's own flags also fits another node.
pub fn is_portable(flag: &str) -> bool {
    let urls = flag.strip_prefix(METRICS);
    urls.is_none_or(|urls| urls.split(',').all(|url| is_wildcard(url) || url.contains("//127.")))
}

fn is_wildcard(url: &str) -> bool {
    url.contains("//0.0.0.0:") || url.contains("//[::]:")
}

/// `found` without what it may not set, and with metrics where the probes look for them.
pub(super) fn inherit(found: Vec<String>, metrics_port: u16) -> Vec<String> {
    let wider = found.iter().rev().find_map(|flag| flag.strip_prefix(METRICS));
    let on_port = |url: &str| url.ends_with(&format!(":{metrics_port}"));
    let mut urls: Vec<_> = wider.into_iter().flat_map(|urls| urls.split(',')).collect();
    // Whatever takes the port on loopback must be plain HTTP.
    let takes_loopback = |url: &str| {
        on_port(url)
            && (is_wildcard(url) || url.contains("//127.0.0.1:") || url.contains("//localhost:"))
    };
    urls.retain(|url| url.starts_with("http://") || !takes_loopback(url));
    let local = format!("http://127.0.0.1:{metrics_port}");
    if !urls.iter().any(|url| takes_loopback(url)) {
        urls.push(&local);
    }
    let metrics = format!("{METRICS}{}", urls.join(","));
    found.into_iter().filter(|flag| !is_owned_flag(flag)).chain([metrics]).collect()
}

/// Each setting once, with its last value, spelled as `version` spells it.
pub(super) fn translate(flags: &[String], version: Version) -> Vec<String> {
    let mut plain = BTreeMap::new();
    let mut gates = BTreeMap::new();
    for flag in flags {
        let flag = flag.trim_start_matches('-');
        let (name, value) =
            flag.split_once('=').map_or((flag, None), |(name, it)| (name, Some(it)));
        let stem = name.strip_prefix("experimental-").unwrap_or(name);
        if name == "feature-gates" {
            let pairs = value.unwrap_or_default().split(',').filter_map(|it| it.split_once('='));
            gates.extend(pairs.map(|(gate, value)| (gate.trim(), value.trim())));
        } else if let Some((_, gate)) = GATES.iter().find(|(old, _)| *old == stem) {
            gates.insert(*gate, value.unwrap_or("true"));
        } else if version.minor < 6 {
            let graduated = GRADUATED.iter().any(|start| stem.starts_with(start));
            plain.insert(
                if graduated { format!("experimental-{stem}") } else { name.into() },
                value,
            );
        } else if !REMOVED.contains(&stem) {
            plain.insert(stem.to_owned(), value);
        }
    }
    let mut flags: Vec<_> = plain
        .into_iter()
        .map(|(name, value)| value.map_or(format!("--{name}"), |value| format!("--{name}={value}")))
        .collect();
    if version.minor < 6 {
        let old = |(old, gate)| Some(format!("--experimental-{old}={}", gates.get(gate)?));
        flags.extend(GATES.into_iter().filter_map(old));
    } else if !gates.is_empty() {
        let pairs: Vec<_> = gates.iter().map(|(gate, value)| format!("{gate}={value}")).collect();
        flags.push(format!("--feature-gates={}", pairs.join(",")));
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn kubeadms_flags_translate_both_ways() {
        let old = words(
            "--experimental-watch-progress-notify-interval=5s --experimental-initial-corrupt-check=true",
        );
        let new =
            words("--watch-progress-notify-interval=5s --feature-gates=InitialCorruptCheck=true");
        for flags in [&old, &new] {
            assert_eq!(translate(flags, Version::new(5, 30)), old);
            assert_eq!(translate(flags, Version::new(7, 0)), new);
        }
    }

    #[test]
    fn the_last_value_wins_and_gates_add_up() {
        let flags = words(
            "--max-wals=2 --experimental-initial-corrupt-check --max-wals=9 --enable-v2=false \
             --feature-gates=LeaseCheckpoint=true",
        );
        let merged = "--max-wals=9 --feature-gates=InitialCorruptCheck=true,LeaseCheckpoint=true";
        assert_eq!(translate(&flags, Version::new(6, 0)), words(merged));
    }

    #[test]
    fn inherited_flags_keep_wider_metrics_and_cannot_set_what_is_quorates() {
        for (found, urls) in [
            ("--force-new-cluster --data-dir=/", "http://127.0.0.1:2381"),
            ("--listen-metrics-urls=http://0.0.0.0:2381", "http://0.0.0.0:2381"),
            ("--listen-metrics-urls=https://0.0.0.0:2381", "http://127.0.0.1:2381"),
            (
                "--listen-metrics-urls=http://10.0.0.1:2381",
                "http://10.0.0.1:2381,http://127.0.0.1:2381",
            ),
        ] {
            assert_eq!(inherit(words(found), 2381), [format!("{METRICS}{urls}")]);
        }
        assert!(is_portable("--listen-metrics-urls=http://0.0.0.0:2381"));
        assert!(!is_portable("--listen-metrics-urls=http://10.0.0.1:2381"));
    }
}
