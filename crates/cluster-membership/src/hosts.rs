//! Reads the Nodes, the agents and the API servers that concern a cluster of static pods.
//!
//! They are read and not watched, so that clusters of Pods cost nothing for a thousand Nodes.

use std::{collections::BTreeSet, time::Duration};

use futures::future::{try_join_all, try_join3};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client, api::ListParams, core::Selector};
use quorate_core::names::{MIRROR_NAMESPACE, SYSTEM_NAMESPACE};
use quorate_core::{EtcdCluster, EtcdMember, StaticPods};
use quorate_planner::{Hosts, Remains, ledger};
use quorate_runtime::ApiError;
use tokio::time::Instant;

/// Rounds come much faster than this while a step is in flight.
const FRESH: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(crate) struct Census {
    hosts: Hosts,
    /// When it was taken, and for which generation of the spec.
    taken: Option<(Instant, Option<i64>)>,
}

impl Census {
    pub async fn take(
        &mut self,
        client: &Client,
        cluster: &EtcdCluster,
        members: &[&EtcdMember],
    ) -> Result<&Hosts, ApiError> {
        let Some(settings) = cluster.static_pods() else { return Ok(&self.hosts) };
        let ledger = ledger(cluster);
        let recorded = ledger.members.iter().filter_map(|it| it.place.node());
        let named: BTreeSet<_> = recorded
            .chain(members.iter().filter_map(|member| member.spec.node.as_deref()))
            .chain(ledger.api_server.iter().map(|order| order.node.as_str()))
            .collect();
        let generation = cluster.metadata.generation;
        let is_fresh = self.taken.is_some_and(|(at, of)| at.elapsed() < FRESH && of == generation);
        // The planner takes a Node that is missing for deleted, so that is never from memory.
        let is_whole = named.iter().all(|name| self.hosts.nodes.iter().any(|it| it.name == *name));
        if !(is_fresh && is_whole) {
            let (hosts, remains) =
                (read(client, (cluster, settings), named).await?, remains(client, cluster).await?);
            let is_partial = hosts.is_partial || remains.is_none();
            self.hosts = Hosts { is_partial, remains: remains.unwrap_or_default(), ..hosts };
            self.taken = Some((Instant::now(), generation));
        }
        Ok(&self.hosts)
    }
}

async fn read(
    client: &Client,
    (cluster, settings): (&EtcdCluster, &StaticPods),
    named: BTreeSet<&str>,
) -> Result<Hosts, ApiError> {
    let nodes = Api::<Node>::all(client.clone());
    let pods = Api::<Pod>::namespaced(client.clone(), MIRROR_NAMESPACE);
    let selected = match selector(settings) {
        Some(selector) => ListParams::default().labels_from(&selector),
        // No Node can have such a label.
        None => ListParams::default().fields("metadata.name="),
    };
    let mirrors = ListParams::default().labels(Hosts::MIRRORS);
    let daemon_sets = Api::<DaemonSet>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    let (selected, mirrors, agents) = try_join3(
        ApiError::call(nodes.list(&selected)),
        if_allowed(pods.list(&mirrors)),
        if_allowed(daemon_sets.get_opt(Hosts::AGENTS)),
    )
    .await?;
    let is_partial = mirrors.is_none();
    let mirrors = mirrors.map(|list| list.items).unwrap_or_default();

    let mut others: BTreeSet<&str> = named;
    others.extend(mirrors.iter().filter_map(|pod| pod.spec.as_ref()?.node_name.as_deref()));
    others.retain(|name| !selected.iter().any(|it| it.metadata.name.as_deref() == Some(name)));
    let others =
        try_join_all(others.iter().map(|name| ApiError::call(nodes.get_opt(name)))).await?;
    let found: Vec<_> = selected.into_iter().chain(others.into_iter().flatten()).collect();
    let hosts = Hosts::read(&found, &mirrors, cluster);
    Ok(Hosts { is_partial, ..hosts.with_agents(&found, agents.flatten().as_ref()) })
}

/// `None` if they may not be read.
async fn remains(client: &Client, cluster: &EtcdCluster) -> Result<Option<Vec<Remains>>, ApiError> {
    let Some(selector) = Remains::selector(cluster) else { return Ok(Some(Vec::new())) };
    let pods = Api::<Pod>::namespaced(client.clone(), MIRROR_NAMESPACE);
    let mirrors = if_allowed(pods.list(&ListParams::default().labels(&selector))).await?;
    Ok(mirrors.map(|mirrors| mirrors.iter().filter_map(Remains::of).collect()))
}

/// These rights are installed with the agents, and status must be able to say that they are gone.
async fn if_allowed<T>(call: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, ApiError> {
    match ApiError::call(call).await {
        Err(ApiError::Rejected(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// `None` if a key or a value has a character that would change the meaning of a query.
fn selector(settings: &StaticPods) -> Option<Selector> {
    let is_plain =
        |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
    let labels = &settings.node_selector;
    let pairs = labels.iter().map(|(key, value)| (key.clone(), value.clone()));
    labels.iter().all(|(key, value)| is_plain(key) && is_plain(value)).then(|| pairs.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selecting(key: &str, value: &str) -> StaticPods {
        StaticPods { node_selector: [(key.into(), value.into())].into(), ..StaticPods::default() }
    }

    #[test]
    fn a_selector_stays_text() {
        let query = |key, value| selector(&selecting(key, value)).map(|it| it.to_string());
        assert_eq!(query("example.com/etcd", "").as_deref(), Some("example.com/etcd="));
        assert_eq!(query("a", "b,c!=d"), None);
    }
}
