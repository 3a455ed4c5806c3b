//! Flags that were written for one release of etcd, as another release takes them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Version;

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

/// The flags and the feature gates that only some minor versions have, spelled as [`translate`] gives them.
const PARTIAL: [(RangeInclusive<u16>, &str); 4] = [
    (
        5..=5,
        "proxy proxy-dial-timeout proxy-failure-wait proxy-read-timeout \
         proxy-refresh-interval proxy-write-timeout",
    ),
    (5..=6, "discovery discovery-proxy"),
    (
        6..=7,
        "discovery-cacert discovery-cert discovery-dial-timeout discovery-endpoints \
         discovery-insecure-skip-tls-verify discovery-insecure-transport discovery-keepalive-time \
         discovery-keepalive-timeout discovery-key discovery-password discovery-request-timeout \
         discovery-token discovery-user log-format max-learners warning-unary-request-duration \
         experimental-warning-unary-request-duration",
    ),
    (7..=7, "FastLeaseKeepAlive PriorityRequest"),
];

/// The first of `flags` that no supported release of etcd lists in its help.
pub fn unknown(flags: &[String]) -> Option<&str> {
    let is_known = |flag: &&str| {
        let name = flag.trim_start_matches('-');
        let name = name.strip_prefix("experimental-").unwrap_or(name);
        include_str!("etcd_flags.txt").split_whitespace().any(|known| known == name)
    };
    flags.iter().filter_map(|flag| flag.split('=').next()).find(|flag| !is_known(flag))
}

/// The first of `flags` that another release of etcd has, and `version` would refuse.
pub fn lacking(flags: &[String], version: Version) -> Option<String> {
    let is_lacking = |name: &&str| {
        let mut elsewhere = PARTIAL.iter().filter(|(minors, _)| !minors.contains(&version.minor));
        elsewhere.any(|(_, names)| names.split(' ').any(|known| known == *name))
    };
    translate(flags, version).iter().find_map(|flag| {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        if name == "--feature-gates" {
            let mut gates = value.split(',').filter_map(|pair| pair.split('=').next());
            return gates.find(is_lacking).map(|gate| format!("{name}={gate}"));
        }
        is_lacking(&name.trim_start_matches('-')).then(|| name.to_owned())
    })
}

/// Each setting once, with its last value, spelled as `version` spells it.
pub fn translate(flags: &[String], version: Version) -> Vec<String> {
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
}
