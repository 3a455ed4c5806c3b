//! A Pod of snapshot-mover: making one, and reading what became of it.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{EmptyDirVolumeSource, Pod, PodSecurityContext, PodSpec, Volume};
use quorate_core::{EtcdCluster, Problem, ProblemReason, Store, StoreKind, fingerprint, labels};
use quorate_runtime::{Object, owned_meta};
use quorate_workload::mover::{Job, SCRATCH_DIR, store_volume};
use quorate_workload::pod::{containers, is_running, last_exit, mount, since, unprivileged};
use quorate_workload::trouble::{last_words, trouble};
use serde_json::{from_value, json};

/// How long its node may take to start one. Once it runs, it ends itself if it makes no progress.
const START_SECONDS: u64 = 1800;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// With why it does not run yet, if that is known.
    Working(Option<Problem>),
    /// With its answer.
    Succeeded(String),
    Failed(String),
}

pub fn state(pod: &Pod, now: Timestamp) -> State {
    let status = pod.status.as_ref();
    let waited = since(status.and_then(|it| it.start_time.as_ref()), now).as_secs();
    match containers(pod).find_map(last_exit) {
        Some(exit) if exit.exit_code == 0 => {
            State::Succeeded(exit.message.clone().unwrap_or_default())
        }
        Some(exit) => State::Failed(last_words(exit)),
        None if status.and_then(|it| it.phase.as_deref()) == Some("Failed") => {
            State::Failed(status.and_then(|it| it.message.clone()).unwrap_or_default())
        }
        None if waited > START_SECONDS && !containers(pod).any(is_running) => {
            let cause = "its Pod does not start: see that Pod's Events".to_owned();
            State::Failed(trouble(pod, None, now).map_or(cause, |problem| problem.message))
        }
        None => State::Working(trouble(pod, None, now).or_else(|| lacks_claim(pod))),
    }
}

/// For a member's Pod that passes by itself, so [`trouble`] leaves it out.
fn lacks_claim(pod: &Pod) -> Option<Problem> {
    let message = quorate_workload::pod::condition(pod, "PodScheduled")?.message.as_ref()?;
    let cause = message.split(" preemption:").next()?;
    cause.contains("not found").then(|| Problem::new(ProblemReason::StorageUnavailable, cause))
}

/// Changes with whatever could mend a Pod that is stuck.
pub fn revision(cluster: Option<&EtcdCluster>, store: &Store, image: &str) -> String {
    let (template, life) = cluster.map(|it| (&it.spec.pod_template, it.incarnation())).unzip();
    let inputs = json!([store, image, template, life]);
    format!("{:016x}", fingerprint(inputs.to_string().as_bytes()))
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
    let mut container = job.container(image, source.as_ref(), &work.name);
    container.resources = from_value(json!({
        "requests": {"cpu": "50m", "memory": "64Mi"},
        "limits": {"memory": "256Mi"},
    }))?;
    let mut volumes: Vec<_> = source.into_iter().chain([work]).collect();
    if matches!(job, Job::Save(_)) {
        let empty_dir = Some(EmptyDirVolumeSource::default());
        volumes.push(Volume { name: "scratch".to_owned(), empty_dir, ..Volume::default() });
        container.volume_mounts.get_or_insert_default().push(mount("scratch", SCRATCH_DIR, true));
    }
    if node.is_some() && store.location().is_some_and(|it| it.kind == StoreKind::Claim) {
        // Files on a claim belong to the user that saved them, and root needs this to read them.
        let security = container.security_context.get_or_insert_default();
        security.capabilities.get_or_insert_default().add = Some(vec!["DAC_OVERRIDE".to_owned()]);
    }
    let mut spec = PodSpec {
        containers: vec![container],
        volumes: Some(volumes),
        restart_policy: Some("Never".to_owned()),
        security_context: Some(
            template.security_context.as_deref().cloned().unwrap_or_else(unprivileged),
        ),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        node_selector: Some(template.node_selector.clone()),
        tolerations: Some(template.tolerations.clone()),
        image_pull_secrets: Some(template.image_pull_secrets.clone()),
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
    Ok(Pod { metadata, spec: Some(spec), status: None })
}
