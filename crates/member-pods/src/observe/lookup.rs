//! What is not watched, and is asked for only while a member shows a symptom.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};

use quorate_runtime::{ApiError, Cache};

use super::node_affinity::is_stranded;
use super::trouble::is_stuck_in_setup;
use super::{NodeOutline, Objects, claim_phase, pod, since};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Default)]
pub struct Lookups {
    pub(super) zone: Option<String>,
    pub(super) cordoned: bool,
    pub(super) node_down: bool,
    pub(super) stranded: bool,
    pub(super) class_unknown: bool,
    pub(super) pod_warning: Option<String>,
    /// Whether a lookup failed. That proves nothing, and must not hold up an order.
    pub incomplete: bool,
}

impl Lookups {
    pub async fn gather(
        client: &Client,
        nodes: &Cache<NodeOutline>,
        objects: &Objects,
        now: Timestamp,
    ) -> Self {
        let mut found = Self::default();
        let node = objects.pod.as_deref().and_then(pod::node);
        let cached = node.and_then(|node| nodes.get("", node));
        found.zone = cached.as_ref().and_then(|node| Some(node.zone()?.to_owned()));
        found.cordoned = cached.as_ref().is_some_and(|node| node.is_cordoned());
        found.node_down = node.is_some() && cached.is_none_or(|node| node.is_down());
        if let Some(claim) = &objects.claim {
            let last_node = node
                .or_else(|| objects.member.runtime()?.node.as_deref())
                .or_else(|| claim.annotations().get(SELECTED_NODE).map(String::as_str));
            if let Some(node) = last_node.filter(|node| nodes.get("", node).is_none()) {
                found.stranded = found.or_nothing(stranded(client, claim, node).await);
            }
            let age = since(claim.metadata.creation_timestamp.as_ref(), now);
            if claim_phase(claim) == "Pending" && age.as_secs() >= 2 {
                found.class_unknown = found.or_nothing(class_unknown(client, claim).await);
            }
        }
        if let Some(pod) = objects.pod.as_ref().filter(|pod| is_stuck_in_setup(pod, now)) {
            found.pod_warning = found.or_nothing(setup_warning(client, pod).await);
        }
        found
    }

    fn or_nothing<T: Default>(&mut self, reply: Result<T, ApiError>) -> T {
        reply.unwrap_or_else(|error| {
            tracing::warn!("cannot look into a member's trouble: {error}");
            self.incomplete = true;
            T::default()
        })
    }
}

async fn stranded(
    client: &Client,
    claim: &PersistentVolumeClaim,
    last_node: &str,
) -> Result<bool, ApiError> {
    let name = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref());
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(false) };
    let volumes = Api::<PersistentVolume>::all(client.clone());
    let Some(volume) = ApiError::call(volumes.get_opt(name)).await? else { return Ok(false) };
    if !is_stranded(&volume, last_node, [].into_iter()) {
        return Ok(false);
    }
    // The cache may merely not have heard of a new Node yet.
    let nodes = Api::<PartialObjectMeta<Node>>::all(client.clone());
    let nodes = ApiError::call(nodes.list(&ListParams::default())).await?;
    let deleted = nodes.iter().all(|node| node.metadata.name.as_deref() != Some(last_node));
    Ok(deleted && is_stranded(&volume, last_node, nodes.iter().map(|node| &node.metadata)))
}

async fn class_unknown(client: &Client, claim: &PersistentVolumeClaim) -> Result<bool, ApiError> {
    let class = claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref());
    let Some(class) = class else { return Ok(false) };
    let classes = Api::<StorageClass>::all(client.clone());
    let classes = ApiError::call(classes.list(&ListParams::default())).await?;
    Ok(classes.iter().all(|known| known.metadata.name.as_ref() != Some(class)))
}

/// The kubelet repeats several warnings in turn, so the one chosen does not depend on time.
async fn setup_warning(client: &Client, pod: &Pod) -> Result<Option<String>, ApiError> {
    let events = Api::<Event>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    let about = format!("type=Warning,involvedObject.uid={}", pod.uid().unwrap_or_default());
    let events = ApiError::call(events.list(&ListParams::default().fields(&about))).await?;
    let reasons = ["FailedAttachVolume", "FailedMount", "FailedCreatePodSandBox"];
    Ok(reasons.into_iter().find_map(|reason| {
        let event = events.iter().find(|event| event.reason.as_deref() == Some(reason))?;
        event.message.clone()
    }))
}
