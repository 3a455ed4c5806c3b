//! Node-local volumes on demand. A volume is a folder on its node's disk.

mod api;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::node::VOLUMES;
use super::{Lab, STORAGE_CLASS};
use crate::files;

/// Relative to the lab's folder, because a socket's path must be short.
pub(super) const API_SOCKET: &str = "hub/api.sock";
const NAME: &str = "lab.quorate.dev/local";
const VOLUMES_API: &str = "/api/v1/persistentvolumes";

pub(super) fn storage_class() -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {
            "name": STORAGE_CLASS,
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        "provisioner": NAME,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    })
}

/// Runs until the hub ends.
pub fn run() -> Result<()> {
    let lab = Lab::open(&Lab::location()?)?;
    thread::scope(|scope| {
        scope.spawn(|| follow(VOLUMES_API, |volume| reclaim(&lab, volume)));
        follow("/api/v1/persistentvolumeclaims", |claim| serve(&lab, claim))
    })
}

fn follow(collection: &str, handle: impl Fn(&Value) -> Result<()>) -> ! {
    loop {
        let watched = api::watch(collection, |object| {
            if let Err(error) = handle(object) {
                eprintln!("{}: {error:#}", object["metadata"]["name"]);
            }
        });
        if let Err(error) = watched {
            eprintln!("watching {collection}: {error:#}");
            thread::sleep(Duration::from_millis(500));
        }
    }
}

#[derive(Debug, PartialEq)]
enum Need<'a> {
    Volume { node: &'a str },
    Expansion { volume: &'a str },
}

fn need(claim: &Value) -> Option<Need<'_>> {
    let annotations = &claim["metadata"]["annotations"];
    if annotations["volume.kubernetes.io/storage-provisioner"] != NAME
        || !claim["metadata"]["deletionTimestamp"].is_null()
    {
        return None;
    }
    let Some(volume) = claim["spec"]["volumeName"].as_str() else {
        let node = annotations["volume.kubernetes.io/selected-node"].as_str()?;
        return Some(Need::Volume { node });
    };
    // A volume gets exactly the size asked for, and the API refuses to shrink a claim.
    let status = &claim["status"];
    (status["phase"] == "Bound" && status["capacity"]["storage"] != *requested(claim))
        .then_some(Need::Expansion { volume })
}

fn requested(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

fn text<'a>(object: &'a Value, pointer: &str) -> Result<&'a str> {
    let field = object.pointer(pointer).and_then(Value::as_str);
    field.with_context(|| format!("it has no {pointer}"))
}

fn serve(lab: &Lab, claim: &Value) -> Result<()> {
    match need(claim) {
        Some(Need::Volume { node }) => provision(lab, claim, node),
        Some(Need::Expansion { volume }) => expand(claim, volume),
        None => Ok(()),
    }
}

fn provision(lab: &Lab, claim: &Value, node: &str) -> Result<()> {
    let name = format!("pvc-{}", text(claim, "/metadata/uid")?);
    let class = text(claim, "/spec/storageClassName")?;
    let classes = "/apis/storage.k8s.io/v1/storageclasses";
    let policy = api::request("GET", &format!("{classes}/{class}"), None)?["reclaimPolicy"].take();
    let folder = lab.node(node)?.volume_folder(&name);
    if !folder.exists() {
        files::create_folder(&folder)?;
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777))?;
    }
    let metadata = &claim["metadata"];
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}},
        "spec": {
            "storageClassName": class,
            "persistentVolumeReclaimPolicy": policy,
            "capacity": {"storage": requested(claim)},
            "accessModes": claim["spec"]["accessModes"],
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": metadata["namespace"],
                "name": metadata["name"],
                "uid": metadata["uid"],
            },
            "local": {"path": format!("{VOLUMES}/{name}")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
                {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]},
            ]}]}},
        },
    });
    api::request("POST", VOLUMES_API, Some(&volume)).map(drop)
}

/// A folder has no size, so only the records change.
fn expand(claim: &Value, volume: &str) -> Result<()> {
    let capacity = json!({"capacity": {"storage": requested(claim)}});
    let path = format!("{VOLUMES_API}/{volume}");
    api::request("PATCH", &path, Some(&json!({"spec": capacity})))?;
    let path = format!(
        "/api/v1/namespaces/{}/persistentvolumeclaims/{}/status",
        text(claim, "/metadata/namespace")?,
        text(claim, "/metadata/name")?
    );
    api::request("PATCH", &path, Some(&json!({"status": capacity}))).map(drop)
}

fn is_disposable(volume: &Value) -> bool {
    volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"] == NAME
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
}

fn reclaim(lab: &Lab, volume: &Value) -> Result<()> {
    if !is_disposable(volume) {
        return Ok(());
    }
    let name = text(volume, "/metadata/name")?;
    if let Ok(folder) = lab.volume_folder(name) {
        files::remove(folder)?;
    }
    api::request("DELETE", &format!("{VOLUMES_API}/{name}"), None).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_claim_from_scheduling_to_expansion() {
        let mut claim = json!({
            "metadata": {"annotations": {"volume.kubernetes.io/storage-provisioner": NAME}},
            "spec": {"resources": {"requests": {"storage": "1Gi"}}},
        });
        assert_eq!(need(&claim), None);

        claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] = json!("n2");
        assert_eq!(need(&claim), Some(Need::Volume { node: "n2" }));

        claim["spec"]["volumeName"] = json!("pvc-1");
        claim["status"] = json!({"phase": "Bound", "capacity": {"storage": "1Gi"}});
        assert_eq!(need(&claim), None);

        claim["spec"]["resources"]["requests"]["storage"] = json!("2Gi");
        assert_eq!(need(&claim), Some(Need::Expansion { volume: "pvc-1" }));

        claim["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"] = json!("x");
        assert_eq!(need(&claim), None);
    }

    #[test]
    fn deletes_only_its_own_released_volumes_that_are_not_retained() {
        let check = |owner: &str, phase: &str, policy: &str| {
            is_disposable(&json!({
                "metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": owner}},
                "spec": {"persistentVolumeReclaimPolicy": policy},
                "status": {"phase": phase},
            }))
        };
        assert!(check(NAME, "Released", "Delete"));
        assert!(!check(NAME, "Bound", "Delete"));
        assert!(!check(NAME, "Released", "Retain"));
        assert!(!check("another", "Released", "Delete"));
    }
}
