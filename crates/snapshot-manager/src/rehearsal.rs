//! The Pod that restores a backup on the side: as a founder's does, with the members' own image of etcd.

use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Container, EnvVar, Pod};
use quorate_core::{EtcdCluster, EtcdMember};
use quorate_launcher::settings;
use quorate_workload::mover::{Job, SCRATCH_DIR};
use quorate_workload::pod::{PREPARE_CONTAINER, TERMINATION_LOG, container, mount};

use crate::mover_pod::{self, SCRATCH};

const NAME: &str = "rehearsal";
const PEER_URL: &str = "http://localhost:2380";

pub fn pod(
    cluster: &EtcdCluster,
    members: &[Arc<EtcdMember>],
    job: &Job,
    image: &str,
) -> Result<Pod> {
    let configs = members
        .iter()
        .filter(|it| cluster.owns(&it.metadata))
        .filter_map(|it| Some(&it.order()?.config));
    let running = configs
        .filter(|config| config.version == cluster.spec.version)
        .map(|config| config.image())
        .max();
    let etcd = running.unwrap_or_else(|| cluster.spec.member_config().image());
    let (launcher, data) = (format!("{SCRATCH_DIR}/launcher"), format!("{SCRATCH_DIR}/data"));
    let env = [
        (settings::INCARNATION, NAME),
        (settings::POD_UID, NAME),
        (settings::ETCD_NAME, NAME),
        (settings::ETCD_TOKEN, NAME),
        (settings::ETCD_PEER_URL, PEER_URL),
        (settings::ETCD_INITIAL_CLUSTER, &format!("{NAME}={PEER_URL}")),
        (settings::ETCD_DATA_DIR, &data),
        (settings::STATE_DIR, SCRATCH_DIR),
        (settings::POD_INFO_DIR, SCRATCH_DIR),
        (settings::VERDICT_FILE, TERMINATION_LOG),
    ];
    let env = env.map(|(name, value)| EnvVar {
        name: name.to_owned(),
        value: Some(value.to_owned()),
        value_from: None,
    });

    let mut pod = mover_pod::for_cluster(cluster, job, image)?;
    let spec = pod.spec.as_mut().context("the Pod has no spec")?;
    let mover = spec.containers.pop().context("the Pod has no container")?;
    let beside = |name, image, command: &[&str]| Container {
        command: Some(command.iter().map(|&word| word.to_owned()).collect()),
        volume_mounts: Some(vec![mount(SCRATCH, SCRATCH_DIR, true)]),
        resources: mover.resources.clone(),
        ..container(name, image)
    };
    spec.containers = vec![Container {
        env: Some(env.into()),
        ..beside(PREPARE_CONTAINER, &etcd, &[&launcher, "prepare"])
    }];
    spec.init_containers = Some(vec![
        beside("install-launcher", image, &["/usr/local/bin/launcher", "install", &launcher]),
        mover,
    ]);
    Ok(pod)
}
