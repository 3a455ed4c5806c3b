//! snapshot-manager's part in a restore. No I/O.

use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{HostPathVolumeSource, Pod, Volume};
use quorate_core::{Action, EtcdCluster, EtcdMember, EtcdSnapshot, Problem, ProblemReason, Seed};
use quorate_workload::mover::FETCH;
use quorate_workload::pod::{last_exit, named};

/// Where the EtcdSnapshot of this name is.
pub fn find(
    cluster: &EtcdCluster,
    name: &str,
    snapshot: Option<&EtcdSnapshot>,
) -> Result<Seed, Problem> {
    let fault = |what| {
        Problem::new(ProblemReason::RestoreFailed, format!("the EtcdSnapshot {name} {what}"))
    };
    let snapshot = snapshot.ok_or_else(|| fault("does not exist"))?;
    let stored = snapshot.stored().ok_or_else(|| fault("is not stored"))?;
    if !cluster.may_use(&stored.store) {
        return Err(fault("is in a folder on a node, which only static pods can restore"));
    }
    Ok(Seed {
        store: stored.store.clone(),
        file: Some(stored.file.clone()),
        snapshot: Some(name.to_owned()),
        ..Seed::default()
    })
}

/// A static pod can mount no Secret and no claim, so a mover brings its snapshot to its node.
pub struct Delivery<'a> {
    pub member: &'a EtcdMember,
    pub seed: &'a Seed,
    pub node: &'a str,
    /// Its launcher's folder.
    pub work: Volume,
}

pub fn delivery<'a>(
    cluster: &EtcdCluster,
    member: &'a EtcdMember,
    state_dir: &Path,
) -> Option<Delivery<'a>> {
    cluster.static_pods().filter(|_| cluster.owns(&member.metadata))?;
    let order = member.order().filter(|order| order.action == Action::Run)?;
    let seed = order.config.seed.as_ref().filter(|seed| cluster.may_use(&seed.store))?;
    // An agent chose this, so it must not be able to name another folder.
    let token = order.first_start.as_ref()?.permit.as_ref();
    let token = token.filter(|it| {
        !it.is_empty() && it.chars().all(|it| it.is_ascii_alphanumeric() || it == '-')
    })?;
    let path = state_dir.join(&member.spec.cluster).join("state").join(token).display().to_string();
    let host_path = Some(HostPathVolumeSource { path, type_: Some("Directory".to_owned()) });
    let work = Volume { name: "work".to_owned(), host_path, ..Volume::default() };
    Some(Delivery { member, seed, node: member.spec.node.as_deref()?, work })
}

/// The URL that the latest mover has fetched, in its own Pod or in a founder's.
pub fn fetched(pods: &[Arc<Pod>]) -> Option<String> {
    let answer = |pod: &Arc<Pod>| {
        let exit = last_exit(named(pod, &[FETCH])?)?;
        let url = exit.message.clone().filter(|url| exit.exit_code == 0 && !url.is_empty())?;
        Some((exit.finished_at.clone(), url))
    };
    let running = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    running.filter_map(answer).max().map(|(_, url)| url)
}
