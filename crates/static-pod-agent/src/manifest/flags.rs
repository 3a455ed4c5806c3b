//! The flags in kubeadm's manifest that a member keeps.

use quorate_core::{is_owned_flag, kubeadm::METRICS_FLAG as METRICS};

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

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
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
