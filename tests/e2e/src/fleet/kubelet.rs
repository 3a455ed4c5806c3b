//! Stands in for the scheduler, the provisioner, the disruption controller and the kubelets. Every Pod
//! runs at once.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Result, bail};
use quorate_core::labels;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::etcd::World;
use crate::Background;
use crate::api::{Api, BUDGETS, CLAIMS, NODES, PLACEMENTS, PODS, items, text, unless};
use crate::tls::server_of;
use crate::waiting::RUNTIME;

/// Each has a thread.
const NODE_NAMES: [&str; 3] = ["n1", "n2", "n3"];

pub struct Kubelet {
    watches: [JoinHandle<()>; 2],
    nodes: Vec<Background>,
}

impl Kubelet {
    /// Every Pod gets `address`.
    pub fn start(api: &Api, address: Ipv4Addr, world: &World) -> Result<Self> {
        let (mut queues, mut nodes) = (Vec::new(), Vec::new());
        for node in NODE_NAMES {
            api.create(NODES, &json!({"metadata": {"name": node}}))?;
            // The API server taints a new Node as not ready.
            api.patch(NODES, node, &json!({"spec": {"taints": null}}))?;

            let ((queue, pods), api, world) = (channel(), api.clone(), world.clone());
            queues.push(queue);
            nodes.push(Background::repeat(Duration::ZERO, move || {
                match pods.recv_timeout(Duration::from_millis(100)) {
                    Ok((BUDGETS, budget)) => unless(404, observe(&api, &budget)).map(drop),
                    Ok((_, pod)) => unless(404, sync(&api, &world, node, address, &pod)).map(drop),
                    Err(RecvTimeoutError::Timeout) => Ok(()),
                    Err(RecvTimeoutError::Disconnected) => bail!("the watches have ended"),
                }
            }));
        }
        let watches = [PODS, BUDGETS].map(|kind| {
            let (mut seats, queues) = (Seats::default(), queues.clone());
            let watch = api.clone().watch(kind, labels::CLUSTER, move |object| {
                let node = seats.node_of(&object["metadata"]);
                // A node that has failed says why when it is finished.
                let _ = queues[node].send((kind, object));
            });
            RUNTIME.spawn(async { watch.await.unwrap_or_else(|error| eprintln!("{error:#}")) })
        });
        Ok(Self { watches, nodes })
    }

    pub fn finish(self) -> Result<()> {
        let outcome = self.nodes.into_iter().try_for_each(Background::finish);
        self.watches.iter().for_each(JoinHandle::abort);
        outcome
    }
}

/// Which object of each cluster is on each node. Voters that shared one would be moved apart.
#[derive(Default)]
struct Seats(HashMap<String, [Value; NODE_NAMES.len()]>);

impl Seats {
    fn node_of(&mut self, metadata: &Value) -> usize {
        let seats = self.0.entry(metadata["labels"][labels::CLUSTER].to_string()).or_default();
        let own = seats.iter().position(|it| *it == metadata["name"]);
        let Some(node) = own.or(seats.iter().position(Value::is_null)) else { return 0 };
        let stays = metadata["deletionTimestamp"].is_null();
        seats[node] = if stays { metadata["name"].clone() } else { Value::Null };
        node
    }
}

fn observe(api: &Api, budget: &Value) -> Result<()> {
    let (name, generation) = (text(budget, "/metadata/name")?, &budget["metadata"]["generation"]);
    if budget["status"]["observedGeneration"] != *generation {
        let status = json!({"status": {"observedGeneration": generation}});
        api.patch(BUDGETS, &format!("{name}/status"), &status)?;
    }
    Ok(())
}

fn sync(api: &Api, world: &World, node: &str, address: Ipv4Addr, pod: &Value) -> Result<()> {
    let (name, metadata) = (text(pod, "/metadata/name")?, &pod["metadata"]);
    if !metadata["deletionTimestamp"].is_null() {
        world.stop(&name);
        return api.delete(PODS, &format!("{name}?gracePeriodSeconds=0"));
    }
    if pod["spec"]["nodeName"].is_null() {
        let binding = json!({"metadata": {"name": name}, "target": {"name": node}});
        if unless(409, api.create(PLACEMENTS, &binding))?.is_some() {
            api.patch(CLAIMS, &format!("{name}/status"), &json!({"status": {"phase": "Bound"}}))?;
            api.patch(PODS, &format!("{name}/status"), &json!({"status": running(pod, address)}))?;
        }
    } else if metadata["labels"][labels::PERMIT] == metadata["uid"] {
        let variables = || items(&pod["spec"]["containers"][0]["env"]);
        let variable = |name: &str| variables().find(|it| it["name"] == name)?["value"].as_str();
        let is_founder = variable("ETCD_INITIAL_CLUSTER_STATE") == Some("new");
        let founders = variable("ETCD_INITIAL_CLUSTER").filter(|_| is_founder).unwrap_or_default();
        let cluster = metadata["labels"][labels::CLUSTER].as_str().unwrap_or_default();
        world.start(cluster, &name, founders, server_of(api, &name)?);
    }
    Ok(())
}

/// As long as a kubelet's, since the controllers keep it in memory.
fn running(pod: &Value, address: Ipv4Addr) -> Value {
    let at = &pod["metadata"]["creationTimestamp"];
    let statuses = |kind: &str, state: Value| {
        let status = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "0".repeat(71),
                "containerID": format!("containerd://{}", "0".repeat(64)),
                "volumeMounts": container["volumeMounts"].as_array().map(|mounts| {
                    let mount = |it: &Value| json!({"name": it["name"], "mountPath": it["mountPath"]});
                    mounts.iter().map(mount).collect::<Vec<_>>()
                }),
                "ready": true, "restartCount": 0, "state": state,
            })
        };
        items(&pod["spec"][kind]).map(status).collect::<Vec<_>>()
    };
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    json!({
        "phase": "Running", "startTime": at, "podIP": address, "podIPs": [{"ip": address}],
        "conditions": conditions.map(|it| json!({"type": it, "status": "True", "lastTransitionTime": at})),
        "initContainerStatuses": statuses("initContainers", json!({"terminated": {"exitCode": 0}})),
        "containerStatuses": statuses("containers", json!({"running": {"startedAt": at}})),
    })
}
