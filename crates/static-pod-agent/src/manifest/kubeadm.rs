//! What kubeadm's manifest says, and whether ours can stand in for it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Manifest, flags, items};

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

#[derive(Clone, Debug, PartialEq)]
pub struct Kubeadm {
    pub name: Option<String>,
    pub peer_url: String,
    pub own_args: Vec<String>,
}

impl Kubeadm {
    pub(super) fn read(manifest: &Manifest, data: &Path) -> Result<Self, String> {
        let program = manifest.command_line().first().and_then(|it| it.rsplit('/').next());
        if program != Some("etcd") || !manifest.defines("etcd") {
            return Err("it is not the Pod kube-system/etcd with the command etcd".to_owned());
        }
        if items(&manifest.0["spec"]["containers"]).count() > 1 {
            return Err("it has a second container, which Quorate's manifest would drop".to_owned());
        }
        let mut all = variables_as_flags(manifest)?;
        all.extend(manifest.flags());
        for flag in UNFIT {
            if all.iter().any(|it| it.starts_with(flag) && !it.ends_with("=false")) {
                return Err(format!("it has {flag}, which Quorate does not take over"));
            }
        }
        let found = manifest.flag("data-dir").and_then(|path| on_host(manifest, Path::new(&path)));
        if found.as_deref() != Some(data) {
            let data = data.display();
            return Err(format!("its data is not in {data}: set the agent's --kubeadm-data-dir"));
        }
        let own_args = flags::users_own(all);
        if own_args.len() > MAX_ARGS || own_args.iter().any(|it| it.len() > MAX_ARG_BYTES) {
            return Err(format!("it has over {MAX_ARGS} flags, or one over {MAX_ARG_BYTES} bytes"));
        }
        if own_args.iter().any(|flag| flag.contains("$(")) {
            return Err("a flag refers to a variable: write its value out".to_owned());
        }
        // etcd opens some only when a client connects, so it would look ready and refuse them all.
        if let Some(flag) = own_args.iter().find(|flag| flag.contains("=/") || flag.contains(",/"))
        {
            let name = flag.split('=').next().unwrap_or_default();
            return Err(format!(
                "its {name} names a file, which Quorate's manifest would not mount"
            ));
        }
        let peer_url = manifest.flag("initial-advertise-peer-urls").unwrap_or_default();
        Ok(Self { name: manifest.flag("name"), peer_url, own_args })
    }
}

/// etcd reads ETCD_QUOTA_BACKEND_BYTES as --quota-backend-bytes, and so on.
fn variables_as_flags(manifest: &Manifest) -> Result<Vec<String>, String> {
    let mut flags = Vec::new();
    for variable in items(&manifest.container()["env"]) {
        let name = variable["name"].as_str().and_then(|name| name.strip_prefix("ETCD_"));
        let Some(name) = name.filter(|name| *name != "UNSUPPORTED_ARCH") else { continue };
        let value = variable["value"].as_str();
        let value = value.ok_or(format!("ETCD_{name} has no plain value: write it out"))?;
        flags.push(format!("--{}={value}", name.to_lowercase().replace('_', "-")));
    }
    Ok(flags)
}

/// Where a path in the container is on the node.
fn on_host(manifest: &Manifest, path: &Path) -> Option<PathBuf> {
    let below = |mount: &Value| path.strip_prefix(mount["mountPath"].as_str()?).ok();
    let mounts = items(&manifest.container()["volumeMounts"]);
    let (mount, rest) = mounts
        .filter_map(|mount| Some((mount, below(mount)?)))
        .min_by_key(|(_, rest)| rest.components().count())?;
    let volume = items(&manifest.0["spec"]["volumes"]).find(|it| it["name"] == mount["name"])?;
    let root = Path::new(volume["hostPath"]["path"].as_str()?);
    Some(root.join(mount["subPath"].as_str().unwrap_or_default()).join(rest))
}
