//! Making a Pod of snapshot-mover.

use anyhow::Context;
use k8s_openapi::api::core::v1::{
    EmptyDirVolumeSource, Pod, PodSecurityContext, PodSpec, ResourceRequirements,
    SecretVolumeSource, Volume,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use quorate_core::{
    EtcdCluster, Medium, Size, Store, StoreKind, amount, fingerprint, labels, names,
};
use quorate_runtime::pod_policy::{Limits, fitted};
use quorate_runtime::{ApiError, Cache, Object, owned_meta};
use quorate_workload::mover::{Job, admit_to, store_volume};
use quorate_workload::pod::unprivileged;
use serde_json::{from_value, json};
use std::sync::Arc;

const LIMITS: Limits = Limits { cpu: "1", memory: Size::mebibytes(256) };
const EPHEMERAL: &str = "ephemeral-storage";
pub const SCRATCH: &str = "scratch";
/// What snapshot-mover leaves free on the disk that it copies to, and the file system's own share.
const CLAIM_MARGIN: Size = Size::mebibytes(2048);

/// Changes with whatever could mend a Pod that is stuck.
pub fn revision(cluster: Option<&EtcdCluster>, store: &Store, image: &str) -> String {
    let settings = cluster.map(|it| (&it.spec.pod_template, &it.spec.mover, it.incarnation()));
    format!("{:016x}", fingerprint(json!([store, image, settings]).to_string().as_bytes()))
}

/// The room for the job's copies of the database, which may have grown since status last showed it.
fn room(cluster: &EtcdCluster, job: &Job) -> Option<Size> {
    let members = cluster.status.iter().flat_map(|status| &status.ledger.members);
    let one = (members.filter_map(|member| member.db_size).max().unwrap_or(0) >> 20) * 3 / 2;
    Some(Size::mebibytes(match job {
        Job::Save(_) => one + 256,
        // Each change of this replaces its Pod.
        Job::Follow(_) => (one + 128).next_power_of_two().max(256),
        Job::Rehearse { .. } | Job::Rewind { .. } => 2 * one + 512,
        _ => return None,
    }))
}

fn resources(cluster: Option<&EtcdCluster>, job: &Job) -> serde_json::Result<ResourceRequirements> {
    // A restore keeps an index of the keys, as etcd does.
    let limits = job.seed().is_none().then(|| json!({"memory": LIMITS.memory}));
    let usual = json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": limits});
    let mut resources = cluster
        .and_then(|it| it.spec.mover.resources.clone())
        .map_or_else(|| from_value(usual), Ok)?;
    // The kubelet evicts a Pod whose emptyDir outgrows the limit, and a LimitRange may have a small one.
    if let Some(room) = cluster.filter(|it| !sets_ephemeral(it)).and_then(|it| room(it, job)) {
        for amounts in [&mut resources.requests, &mut resources.limits] {
            amounts
                .get_or_insert_default()
                .insert(EPHEMERAL.to_owned(), Quantity(room.to_string()));
        }
    }
    Ok(resources)
}

fn sets_ephemeral(cluster: &EtcdCluster) -> bool {
    let amounts = cluster.spec.mover.resources.iter().flat_map(|it| [&it.requests, &it.limits]);
    amounts.flatten().any(|it| it.contains_key(EPHEMERAL))
}

/// The work folder of a job that talks to etcd.
pub fn client_certificate(cluster: &str) -> Volume {
    let secret_name = Some(names::operator_secret(cluster));
    let secret = Some(SecretVolumeSource { secret_name, ..SecretVolumeSource::default() });
    Volume { name: "tls".to_owned(), secret, ..Volume::default() }
}

/// A Pod for a job of the cluster itself. Its revision label changes with anything in it.
pub fn for_cluster(cluster: &EtcdCluster, job: &Job, image: &str) -> anyhow::Result<Pod> {
    let (name, store) = (cluster.name_any(), job.store().context("the job has no store")?);
    let work =
        if matches!(job, Job::NewestLife { .. }) { no_work() } else { client_certificate(&name) };
    let mut pod = pod((&name, Some(cluster)), cluster, (job, store), work, store.node(), image)?;
    let digest = format!("{:016x}", fingerprint(json!(pod).to_string().as_bytes()));
    pod.labels_mut().insert(labels::REVISION.to_owned(), digest);
    Ok(pod)
}

/// The work folder of a job that needs none.
pub fn no_work() -> Volume {
    let empty_dir = Some(EmptyDirVolumeSource::default());
    Volume { name: "work".to_owned(), empty_dir, ..Volume::default() }
}

/// With `node`, it runs there as root.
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
        (labels::BACKUP_OF.to_owned(), name.to_owned()),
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
    let scratch = cluster.and_then(|it| room(it, job)).map(|_| Volume {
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
        volumes: Some(
            source.into_iter().chain([work]).chain(scratch).chain(job.identity_volume()).collect(),
        ),
        restart_policy: Some(
            if matches!(job, Job::Follow(_)) { "Always" } else { "Never" }.to_owned(),
        ),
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
        // One that stays must let a drain end.
        if !matches!(job, Job::Follow(_)) {
            spec.tolerations = from_value(json!([{"operator": "Exists", "effect": "NoSchedule"}]))?;
        }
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
    let room =
        amount(&spec.containers.first()?.resources.as_ref()?.limits.as_ref()?.get(EPHEMERAL)?.0)?;
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": cluster.spec.storage.storage_class_name,
        "resources": {"requests": {"storage": Size(room as u64 + CLAIM_MARGIN.0)}},
    });
    let mut metadata = kube::core::ObjectMeta::default();
    cluster.spec.object_metadata.claims.put_on(&mut metadata);
    let volume = json!({"name": SCRATCH, "ephemeral": {"volumeClaimTemplate": {"metadata": metadata, "spec": claim}}});
    if cluster.static_pods().is_none() && cluster.spec.storage.medium == Medium::Disk {
        *spec.volumes.as_mut()?.iter_mut().find(|it| it.name == SCRATCH)? =
            from_value(volume).ok()?;
    }
    let containers = spec.init_containers.iter_mut().flatten().chain(&mut spec.containers);
    for resources in containers.filter_map(|it| it.resources.as_mut()) {
        [&mut resources.requests, &mut resources.limits]
            .into_iter()
            .flatten()
            .for_each(|it| _ = it.remove(EPHEMERAL));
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
    match cluster
        .filter(|it| lacks_room && !sets_ephemeral(it))
        .and_then(|cluster| without_ephemeral(pod.clone(), cluster))
    {
        Some(pod) => create(pod).await,
        None => made,
    }
}
