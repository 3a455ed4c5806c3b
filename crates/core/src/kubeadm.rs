//! How kubeadm runs etcd, and which of its flags a member can keep when it is adopted.

use crate::{Endpoint, is_owned_flag, names};

pub const METRICS_FLAG: &str = "--listen-metrics-urls=";

/// The CA's file, in the folder `etcd` of kubeadm's certificates.
pub const CA_FILE: &str = "ca.crt";

/// The one etcd that kubeadm gives the kube-apiserver beside a member.
pub fn local_url(member: &Endpoint) -> String {
    names::url(if member.host.contains(':') { "::1" } else { "127.0.0.1" }, member.client_port)
}

/// The annotation of etcd's Pod by which kubeadm finds a member.
pub const CLIENT_URL: &str = "kubeadm.kubernetes.io/etcd.advertise-client-urls";

/// What `status.runtime.ownArgs` holds.
const MAX_ARGS: usize = 64;
const MAX_ARG_BYTES: usize = 1024;

/// Dropping one of these would lose data, or let in peers that the user keeps out.
const UNFIT: [&str; 5] = [
    "--wal-dir",
    "--config-file",
    "--force-new-cluster",
    "--peer-cert-allowed-",
    "--peer-crl-file",
];

/// The flags that are not Quorate's to set, and a metrics address that is open to other machines.
pub fn users_own(flags: impl IntoIterator<Item = String>) -> Vec<String> {
    let is_wider = |flag: &str| {
        let urls = flag.strip_prefix(METRICS_FLAG);
        urls.is_some_and(|urls| urls.split(',').any(|url| !url.contains("//127.0.0.1:")))
    };
    flags.into_iter().filter(|flag| !is_owned_flag(flag) || is_wider(flag)).collect()
}

/// The user's own flags of a Pod with so many containers, or why Quorate's cannot stand in for it.
pub fn adoptable(containers: usize, flags: Vec<String>) -> Result<Vec<String>, String> {
    if containers > 1 {
        return Err("it has a second container, which Quorate's manifest would drop".to_owned());
    }
    for flag in UNFIT {
        if flags.iter().any(|it| it.starts_with(flag) && !it.ends_with("=false")) {
            return Err(format!("it has {flag}, which Quorate does not take over"));
        }
    }
    let own = users_own(flags);
    if own.len() > MAX_ARGS || own.iter().any(|it| it.len() > MAX_ARG_BYTES) {
        return Err(format!("it has over {MAX_ARGS} flags, or one over {MAX_ARG_BYTES} bytes"));
    }
    if own.iter().any(|flag| flag.contains("$(")) {
        return Err("a flag refers to a variable: write its value out".to_owned());
    }
    // etcd opens some only when a client connects, so it would look ready and refuse them all.
    if let Some(flag) = own.iter().find(|flag| flag.contains("=/") || flag.contains(",/")) {
        let name = flag.split('=').next().unwrap_or_default();
        return Err(format!("its {name} names a file, which Quorate's manifest would not mount"));
    }
    Ok(own)
}

/// The flags in a command line, each as `--name` or `--name=value`.
pub fn flags<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut flags = Vec::<String>::new();
    for word in words.into_iter().skip_while(|word| !word.starts_with('-')) {
        match flags.last_mut() {
            Some(last) if !word.starts_with('-') && !last.contains('=') => {
                *last = format!("{last}={word}");
            }
            _ => flags.push(format!("--{}", word.trim_start_matches('-'))),
        }
    }
    flags
}

/// The last value of `--name` among such flags.
pub fn flag<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    flags.iter().rev().find_map(|it| it.strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
}
