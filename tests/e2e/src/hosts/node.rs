//! A node as the home of static pods.

use std::fs;
use std::ops::Deref;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xtask::lab::{CONTROL_PLANE_LABEL, Node};

use crate::api::{Api, NODES, PODS, text};
use crate::member::kill_container;
use crate::{Scenario, Undo, until};

pub const ETCD_MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";

#[derive(Clone)]
pub struct Host {
    node: Node,
    lab: xtask::lab::Lab,
    api: Api,
}

impl Deref for Host {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl Scenario {
    pub fn host(&self, name: &str) -> Result<Host> {
        let api = self.api.in_namespace("kube-system");
        Ok(Host { node: self.lab.node(name)?, lab: self.lab.clone(), api })
    }

    /// The nodes that are on and have an API server's manifest.
    pub fn api_hosts(&self) -> Result<Vec<Host>> {
        let nodes = self.lab.nodes().into_iter().filter(|it| it.is_on() && it.has_api_server());
        nodes.map(|node| self.host(node.name())).collect()
    }

    /// Drops the new connections that the node's own network makes, if they match.
    pub fn drop_outgoing(&self, host: &Host, matches: &str) -> Result<Undo> {
        let rule = format!("{matches} ct state new drop");
        self.add_chain(host.node.clone(), "type filter hook output priority -10", &[rule])
    }
}

impl Host {
    pub fn read(&self, path: &str) -> Result<String> {
        let text = fs::read_to_string(self.host_path(path));
        text.with_context(|| format!("cannot read {path} on {}", self.name()))
    }

    /// The names in a folder, sorted. A folder that is missing has none.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.host_path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|it| it.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Removes what a folder holds, even while a running etcd makes files there.
    pub fn empty(&self, folder: &str) -> Result<()> {
        until(&format!("{folder} to be empty"), || crate::member::empty(&self.host_path(folder)))
    }

    /// Whether etcd's manifest runs the launcher.
    pub fn has_launcher(&self) -> bool {
        self.read(ETCD_MANIFEST).is_ok_and(|manifest| manifest.contains("launcher"))
    }

    /// The `--etcd-servers` in its API server's manifest.
    pub fn etcd_servers(&self) -> Result<String> {
        let manifest = self.read("/etc/kubernetes/manifests/kube-apiserver.yaml")?;
        let (_, rest) = manifest.split_once("--etcd-servers=").context("no --etcd-servers")?;
        Ok(rest.split(['\n', '"', '\'']).next().unwrap_or_default().to_owned())
    }

    pub fn mirror_pod(&self, name: &str) -> Result<Value> {
        self.api.get(PODS, &format!("{name}-{}", self.name()))
    }

    /// The ID of a static pod's running container. Any restart changes it.
    pub fn container(&self, pod: &str) -> Result<String> {
        until(&format!("{pod} to run on {}", self.name()), || {
            let pod = self.mirror_pod(pod)?;
            text(&pod, "/status/containerStatuses/0/state/running/startedAt")?;
            text(&pod, "/status/containerStatuses/0/containerID")
        })
    }

    /// Kills a static pod's container, and returns its ID.
    pub fn crash(&self, pod: &str) -> Result<String> {
        until(&format!("{pod} to be killed"), || kill_container(&self.lab, &self.mirror_pod(pod)?))
    }

    pub fn patch(&self, patch: &Value) -> Result<()> {
        until("the Node to be changed", || self.api.patch(NODES, self.name(), patch).map(drop))
    }

    /// Gives or takes the label that the tests' clusters select.
    pub fn select(&self, selected: bool) -> Result<()> {
        self.patch(&json!({"metadata": {"labels": {CONTROL_PLANE_LABEL: selected.then_some("")}}}))
    }

    pub fn delete_node(&self) -> Result<()> {
        until("the Node to be deleted", || self.api.delete(NODES, self.name()))
    }
}
