//! One member: its Pod, its data, and the ways to break them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use quorate_core::names;
use serde_json::{Value, json};
use xtask::lab::{Lab, Node};
use xtask::process::Run;

use crate::api::{CLAIMS, PODS, text};
use crate::etcd::{Credentials, Etcd};
use crate::{Background, Cluster, until};

#[derive(Clone)]
pub struct Member {
    pub(crate) cluster: Cluster,
    pub name: String,
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Member {
    pub fn pod(&self) -> Result<Value> {
        self.cluster.api.get(PODS, &self.name)
    }

    pub fn address(&self) -> Result<String> {
        text(&self.pod()?, "/status/podIP")
    }

    pub fn node(&self) -> Result<Node> {
        self.cluster.lab.node(&text(&self.pod()?, "/spec/nodeName")?)
    }

    /// The name of its own Service, which its certificates have.
    pub fn host(&self) -> String {
        names::service_host(&self.name, self.cluster.api.namespace())
    }

    pub fn peer_url(&self) -> String {
        names::peer_url(&self.name, self.cluster.api.namespace()).0
    }

    /// A connection to its Pod, as the controllers make it.
    pub fn dial(&self) -> Result<Etcd> {
        self.dial_as(&self.cluster.root_credentials()?)
    }

    pub fn dial_as(&self, credentials: &Credentials) -> Result<Etcd> {
        Etcd::dial(&self.address()?, &self.host(), credentials)
    }

    pub fn delete_pod(&self) -> Result<()> {
        self.cluster.api.delete(PODS, &self.name)
    }

    /// Deletes the Pod, and waits until another of that name is ready and serves.
    pub fn restart(&self) -> Result<()> {
        let old = text(&self.pod()?, "/metadata/uid")?;
        self.delete_pod()?;
        until(&format!("{self:?} to be back"), || {
            let pod = self.pod()?;
            ensure!(pod["metadata"]["uid"] != old, "the old Pod is still there");
            ensure!(pod["status"]["containerStatuses"][0]["ready"] == true, "it is not ready");
            self.dial()?.members().map(drop)
        })
    }

    /// Kills etcd and leaves the Pod. Returns the ID of the container that it killed.
    pub fn crash(&self) -> Result<String> {
        kill_container(&self.cluster.lab, &self.pod()?)
    }

    /// Pauses the cluster and deletes the Pod, so that the data can be tampered with.
    pub fn stop(&self) -> Result<()> {
        self.cluster.edit(json!({"paused": true}))?;
        until("the pause to be seen", || self.cluster.ledger())?;
        self.delete_pod()?;
        self.cluster.api.gone(PODS, &self.name)
    }

    /// Ends the pause of [`Self::stop`].
    pub fn start(&self) -> Result<()> {
        self.cluster.edit(json!({"paused": false}))
    }

    /// The host's path of its volume.
    pub fn volume(&self) -> Result<PathBuf> {
        let claim = self.cluster.api.get(CLAIMS, &self.name)?;
        self.cluster.lab.volume_folder(&text(&claim, "/spec/volumeName")?)
    }

    /// The folders named `name` on its volume, such as etcd's `wal` and `snap`.
    pub fn folders(&self, name: &str) -> Result<Vec<PathBuf>> {
        let mut find = Command::new("find");
        let found = find.arg(self.volume()?).args(["-type", "d", "-name", name]).read()?;
        Ok(found.lines().map(PathBuf::from).collect())
    }

    /// etcd's folder `member`, which holds `wal` and `snap`.
    pub fn data(&self) -> Result<PathBuf> {
        self.folders("member")?.pop().with_context(|| format!("{self:?} has no data"))
    }

    pub fn wipe(&self) -> Result<()> {
        let volume = self.volume()?;
        // A running etcd may make a file while its folder is being emptied.
        until("the volume to be empty", || empty(&volume))
    }

    /// Slows its disk, also for its next Pods.
    pub fn on_slow_disk(&self, bytes_a_second: u64) -> Background {
        let member = self.clone();
        Background::repeat(Duration::from_millis(20), move || {
            let limit = || {
                member.node()?.limit_writes(&text(&member.pod()?, "/metadata/uid")?, bytes_a_second)
            };
            // Its Pod and its containers come and go.
            drop(limit());
            Ok(())
        })
    }

    /// Watches that it never answers without `key`, which it must have now.
    pub fn never_serves_without(&self, key: &'static str) -> Result<Background> {
        let (host, credentials) = (self.host(), self.cluster.root_credentials()?);
        // Its own Service follows it from Pod to Pod, ready or not.
        let read = move || Etcd::dial(&host, &host, &credentials)?.get_local(key);
        until(&format!("{self:?} to have {key}"), || read()?.context("it lacks the key"))?;
        let name = self.name.clone();
        Ok(Background::repeat(Duration::from_millis(200), move || {
            ensure!(!matches!(read(), Ok(None)), "{name} served a keyspace without {key}");
            Ok(())
        }))
    }
}

pub(crate) fn empty(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
    }
    Ok(())
}

/// Sends SIGKILL to a Pod's only container, and returns that container's ID.
pub(crate) fn kill_container(lab: &Lab, pod: &Value) -> Result<String> {
    signal_container(lab, pod, "SIGKILL")
}

pub(crate) fn signal_container(lab: &Lab, pod: &Value, signal: &str) -> Result<String> {
    let id = text(pod, "/status/containerStatuses/0/containerID")?;
    lab.node(&text(pod, "/spec/nodeName")?)?
        .command("ctr")?
        .args(["--namespace=k8s.io", "tasks", "kill", "--all", "--signal", signal])
        .arg(id.trim_start_matches("containerd://"))
        .read()?;
    Ok(id)
}
