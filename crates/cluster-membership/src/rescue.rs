//! Makes room in the etcd under the Kubernetes API itself.
//!
//! While that is full nobody can renew a Lease, so every replica does this, leading or not.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use quorate_core::{EtcdCluster, EtcdMember, names::SYSTEM_NAMESPACE};
use quorate_planner::{Observed, Progress, Silences, targets};
use quorate_runtime::list_well_formed;

use crate::{Observer, call::Caller, hosts::Census, links::Links, probe};

const AT_REST: Duration = Duration::from_secs(10);
const AT_WORK: Duration = Duration::from_secs(1);

/// What is remembered of one cluster.
#[derive(Default)]
struct Watch {
    links: Links,
    /// Who served at the last look with the alarm up, and since when that has been so.
    serving: Option<(Vec<String>, Timestamp)>,
}

pub(crate) async fn run(client: Client) -> anyhow::Error {
    let mut watches = BTreeMap::new();
    loop {
        let has_acted = look_at_all(&client, &mut watches).await.unwrap_or_else(|error| {
            tracing::debug!("cannot look for a full control plane: {error:#}");
            false
        });
        tokio::time::sleep(if has_acted { AT_WORK } else { AT_REST }).await;
    }
}

async fn look_at_all(client: &Client, watches: &mut BTreeMap<String, Watch>) -> Result<bool> {
    let mut clusters = list_well_formed::<EtcdCluster>(client, SYSTEM_NAMESPACE).await?;
    clusters.retain(|it| it.static_pods().is_some() && it.metadata.deletion_timestamp.is_none());
    watches.retain(|uid, _| clusters.iter().any(|it| it.uid().as_ref() == Some(uid)));
    let mut has_acted = false;
    for cluster in &clusters {
        let watch = watches.entry(cluster.uid().unwrap_or_default()).or_default();
        has_acted |= look_at(client, cluster, watch).await.unwrap_or_else(|error| {
            tracing::debug!(
                cluster = cluster.name_any(),
                "cannot see whether it is full: {error:#}"
            );
            false
        });
    }
    Ok(has_acted)
}

async fn look_at(client: &Client, cluster: &EtcdCluster, watch: &mut Watch) -> Result<bool> {
    let (links, before) = (&mut watch.links, watch.serving.take());
    // A static pod's address is in the ledger.
    let targets = targets(cluster, &[]);
    if links.connect(client, cluster, &targets).await?.is_some() {
        return Ok(false);
    }
    let mut silences = Silences::new();
    let look = probe::look(cluster, links, &targets, &mut silences).await;
    if look.values().all(|answer| answer.no_space.is_empty()) {
        return Ok(false);
    }
    let members = list_well_formed::<EtcdMember>(client, SYSTEM_NAMESPACE).await?;
    let members: Vec<_> = members.iter().filter(|it| cluster.owns(&it.metadata)).collect();
    let (mut census, now) = (Census::default(), Timestamp::now());
    let serving = look.iter().filter(|(_, answer)| answer.serves());
    let serving: Vec<_> = serving.map(|(name, _)| name.clone()).collect();
    let watching_since = before.filter(|(was, _)| *was == serving).map_or(now, |(_, since)| since);
    watch.serving = Some((serving, watching_since));
    let Some((step, call)) = quorate_planner::rescue(&Observed {
        cluster,
        members: &members,
        volumes: &[],
        hosts: census.take(client, cluster, &members).await?,
        look: &look,
        first_look: None,
        silences: &silences,
        hashes: None,
        blind: None,
        refusal: None,
        progress: &Progress::default(),
        etcd_repository: quorate_planner::ledger(cluster).etcd_repository.as_deref(),
        now,
        watching_since,
        random: 0,
    }) else {
        return Ok(false);
    };
    tracing::warn!(cluster = cluster.name_any(), "the API's own etcd is full: {step}");
    Ok(Caller::default().call(links, Some(&call), &mut Observer::default()).await.is_none())
}
