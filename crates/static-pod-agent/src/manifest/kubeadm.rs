//! What kubeadm's manifest says, and whether ours can stand in for it.

use std::path::{Path, PathBuf};

use quorate_core::kubeadm::adoptable;
use serde_json::Value;

use super::{Manifest, items};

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
        let mut all = variables_as_flags(manifest)?;
        all.extend(manifest.flags());
        let own_args = adoptable(items(&manifest.0["spec"]["containers"]).count(), all)?;
        let found = manifest.flag("data-dir").and_then(|path| on_host(manifest, Path::new(&path)));
        if found.as_deref() != Some(data) {
            let data = data.display();
            return Err(format!(
                "its data is not in {data}: set the chart's staticPods.folders.kubeadmData"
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
