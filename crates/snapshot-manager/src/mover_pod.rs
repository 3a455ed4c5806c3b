//! Making a Pod of snapshot-mover.

use k8s_openapi::api::core::v1::{
    EmptyDirVolumeSource, Pod, PodSecurityContext, PodSpec, ResourceRequirements, Volume,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use quorate_core::{EtcdCluster, Medium, Size, Store, StoreKind, fingerprint, labels};
use quorate_runtime::pod_policy::{Limits, fitted};
use quorate_runtime::{ApiError, Cache, Object, owned_meta};
use quorate_workload::mover::{Job, admit_to, store_volume};
use quorate_workload::pod::unprivileged;
use serde_json::{from_value, json};
use std::sync::Arc;

const LIMITS: Limits = Limits { cpu: "1", memory: Size::mebibytes(256) };
const EPHEMERAL: &str = "ephemeral-storage";
const SCRATCH: &str = "scratch";
/// What snapshot-mover leaves free on the disk that it copies to, and the file system's own share.
const CLAIM_MARGIN: Size = Size::mebibytes(2048);

/// Changes with whatever could mend a Pod that is stuck.
pub fn revision(cluster: Option<&EtcdCluster>, store: &Store, image: &str) -> String {
    let settings = cluster.map(|it| (&it.spec.pod_template, &it.spec.mover, it.incarnation()));
    format!("{:016x}", fingerprint(json!([store, image, settings]).to_string().as_bytes()))
}

/// The room for a copy of the database, which may have grown since status last showed it.
fn room(cluster: &EtcdCluster) -> Size {
    let members = cluster.status.iter().flat_map(|status| &status.ledger.members);
    let largest = members.filter_map(|member| member.db_size).max().unwrap_or(0);
    Size::mebibytes((largest >> 20) * 3 / 2 + 256)
}

fn resources(cluster: Option<&EtcdCluster>, job: &Job) -> serde_json::Result<ResourceRequirements> {
    let usual =
        json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": LIMITS.memory}});
    let mut resources = cluster
        .and_then(|it| it.spec.mover.resources.clone())
        .map_or_else(|| from_value(usual), Ok)?;
    let mut amounts = [&mut resources.requests, &mut resources.limits];
    // The kubelet evicts a Pod whose emptyDir outgrows the limit, and a LimitRange may have a small one.
    if let Some(cluster) = cluster.filter(|_| matches!(job, Job::Save(_)))
        && !amounts.iter().any(|it| it.as_ref().is_some_and(|it| it.contains_key(EPHEMERAL)))
    {
        for amounts in &mut amounts {
            amounts
                .get_or_insert_default()
                .insert(EPHEMERAL.to_owned(), Quantity(room(cluster).to_string()));
        }
    }
    Ok(resources)
}

/// The work folder of a job that needs none.
pub fn no_work() -> Volume {
    let empty_dir = Some(EmptyDirVolumeSource::default());
    Volume { name: "work".to_owned(), empty_dir, ..Volume::default() }
}

/// It has no incarnation label, so nothing takes it for a member's. With `node`, it runs there as root.
pub fn pod<K: Object>(
    (name, cluster): (&str, Option<&EtcdCluster>),
    owner: &K,
    (job, store): (&Job, &Store),
    work: Volume,
    node: Option<&str>,
    image: &str,
) -> serde_json::Result<Pod> {
    let template = cluster.map(|it| it.spec.pod_template.clone()).unwrap_or_default();
    let mut own = template.metadata.labels.clone();
    own.extend([
        (labels::CLUSTER.to_owned(), name.to_owned()),
        (labels::REVISION.to_owned(), revision(cluster, store, image)),
        ("app.kubernetes.io/name".to_owned(), "snapshot-mover".to_owned()),
        ("app.kubernetes.io/managed-by".to_owned(), "quorate".to_owned()),
    ]);
    let mut metadata = owned_meta(owner, "", own);
    // A Pod on a dead node keeps its name.
    (metadata.name, metadata.generate_name) = (None, Some(format!("{name}-mover-")));
    metadata.annotations = Some(template.metadata.annotations.clone());

    let source = store_volume(store);
    let empty_dir = Some(EmptyDirVolumeSource::default());
    let scratch = matches!(job, Job::Save(_)).then(|| Volume {
        name: SCRATCH.to_owned(),
        empty_dir,
        ..Volume::default()
    });
    let folders = [&work, scratch.as_ref().unwrap_or(&work)].map(|volume| volume.name.as_str());
    let env = cluster.map(|it| &it.spec.mover.env[..]).unwrap_or_default();
    let mut container = job.container(image, source.as_ref(), folders, env);
    container.resources = Some(resources(cluster, job)?);
    if node.is_some() && store.location().is_some_and(|it| it.kind == StoreKind::Claim) {
        // Files on a claim belong to the user that saved them, and root needs this to read them.
        let security = container.security_context.get_or_insert_default();
        security.capabilities.get_or_insert_default().add = Some(vec!["DAC_OVERRIDE".to_owned()]);
    }
    let mut spec = PodSpec {
        containers: vec![container],
        volumes: Some(source.into_iter().chain([work]).chain(scratch).collect()),
        restart_policy: Some("Never".to_owned()),
        security_context: Some(
            template.security_context.as_deref().cloned().unwrap_or_else(unprivileged),
        ),
        service_account_name: template.service_account_name,
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        scheduler_name: template.scheduler_name,
        node_selector: Some(template.node_selector),
        tolerations: Some(template.tolerations),
        image_pull_secrets: Some(template.image_pull_secrets),
        ..PodSpec::default()
    };
    if let Some(static_pods) = cluster.and_then(EtcdCluster::static_pods) {
        // No other node's kubelet gets to read its Secrets.
        let nodes = static_pods.node_selector.clone().into_iter().filter(|_| node.is_none());
        spec.node_selector.get_or_insert_default().extend(nodes);
        let control_plane = json!({"key": labels::CONTROL_PLANE, "operator": "Exists"});
        spec.tolerations.get_or_insert_default().push(from_value(control_plane)?);
    }
    if let Some(node) = node {
        let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
        let required =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        spec.affinity = from_value(json!({"nodeAffinity": required}))?;
        spec.tolerations = from_value(json!([{"operator": "Exists", "effect": "NoSchedule"}]))?;
        spec.security_context =
            Some(PodSecurityContext { run_as_user: Some(0), ..Default::default() });
    }
    let mut pod = Pod { metadata, spec: Some(spec), status: None };
    admit_to(store, &mut pod);
    Ok(pod)
}

/// The same Pod with no request for ephemeral storage. Where the members have claims, its copy of the
/// database goes on one that lives as long as it does.
fn without_ephemeral(mut pod: Pod, cluster: &EtcdCluster) -> Option<Pod> {
    let spec = pod.spec.as_mut()?;
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": cluster.spec.storage.storage_class_name,
        "resources": {"requests": {"storage": Size(room(cluster).0 + CLAIM_MARGIN.0)}},
    });
    let mut metadata = kube::core::ObjectMeta::default();
    cluster.spec.object_metadata.claims.put_on(&mut metadata);
    let volume = json!({"name": SCRATCH, "ephemeral": {"volumeClaimTemplate": {"metadata": metadata, "spec": claim}}});
    if cluster.static_pods().is_none() && cluster.spec.storage.medium == Medium::Disk {
        *spec.volumes.as_mut()?.iter_mut().find(|it| it.name == SCRATCH)? =
            from_value(volume).ok()?;
    }
    for resources in spec.containers.iter_mut().filter_map(|it| it.resources.as_mut()) {
        for amounts in [&mut resources.requests, &mut resources.limits].into_iter().flatten() {
            amounts
                .retain(|name, amount| name != EPHEMERAL || amount.0 != room(cluster).to_string());
        }
    }
    Some(pod)
}

/// Makes `pod`, in the form that its namespace lets in.
pub async fn create(
    pods: &Cache<Pod>,
    pod: &Pod,
    cluster: Option<&EtcdCluster>,
) -> Result<Arc<Pod>, ApiError> {
    let create = |pod| fitted(pod, LIMITS, |pod| async move { pods.create(&pod).await });
    let made = create(pod.clone()).await;
    let lacks_room = matches!(&made, Err(ApiError::Rejected(why)) if why.contains(EPHEMERAL));
    match cluster.filter(|_| lacks_room).and_then(|cluster| without_ephemeral(pod.clone(), cluster))
    {
        Some(pod) => create(pod).await,
        None => made,
    }
}
