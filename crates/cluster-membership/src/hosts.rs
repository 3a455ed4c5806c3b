//! Reads the Nodes and the API servers that concern a cluster of static pods.
//!
//! They are read and not watched, so that clusters of Pods cost nothing for a thousand Nodes.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use futures::future::{try_join, try_join_all};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client, ResourceExt, api::ListParams, core::Selector};
use quorate_core::{EtcdCluster, EtcdMember, StaticPods, labels};
use quorate_planner::{self as planner, ApiServer, Hosts, ledger};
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
        let recorded = ledger.members.iter().filter_map(|it| it.place.as_ref()?.node.as_deref());
        let named: BTreeSet<_> = recorded
            .chain(members.iter().filter_map(|member| member.spec.node.as_deref()))
            .chain(ledger.api_server.iter().map(|order| order.node.as_str()))
            .collect();
        let generation = cluster.metadata.generation;
        let is_fresh = self.taken.is_some_and(|(at, of)| at.elapsed() < FRESH && of == generation);
        // The planner takes a Node that is missing for deleted, so that is never from memory.
        let is_whole = named.iter().all(|name| self.hosts.nodes.iter().any(|it| it.name == *name));
        if !(is_fresh && is_whole) {
            self.hosts = read(client, settings, named).await?;
            self.taken = Some((Instant::now(), generation));
        }
        Ok(&self.hosts)
    }
}

async fn read(
    client: &Client,
    settings: &StaticPods,
    named: BTreeSet<&str>,
) -> Result<Hosts, ApiError> {
    let nodes = Api::<Node>::all(client.clone());
    let pods = Api::<Pod>::namespaced(client.clone(), "kube-system");
    let selected = match selector(settings) {
        Some(selector) => ListParams::default().labels_from(&selector),
        // No Node can have such a label.
        None => ListParams::default().fields("metadata.name="),
    };
    let mirrors = ListParams::default().labels("component=kube-apiserver");
    let (selected, mirrors) =
        try_join(ApiError::call(nodes.list(&selected)), ApiError::call(pods.list(&mirrors)))
            .await?;
    let mut api_servers: Vec<_> = mirrors.iter().filter_map(api_server).collect();

    let mut others: BTreeSet<&str> = named;
    others.extend(api_servers.iter().map(|server| server.node.as_str()));
    others.retain(|name| !selected.iter().any(|it| it.metadata.name.as_deref() == Some(name)));
    let others =
        try_join_all(others.iter().map(|name| ApiError::call(nodes.get_opt(name)))).await?;
    let found = || selected.iter().chain(others.iter().flatten());
    // Any kubelet can make a mirror Pod, but not give its Node these labels.
    let is_trusted =
        |it: &&Node| it.labels().contains_key(labels::CONTROL_PLANE) || node(it, settings).selected;
    api_servers.retain(|server| found().filter(is_trusted).any(|it| it.name_any() == server.node));
    let nodes = found().map(|it| node(it, settings)).collect();
    Ok(Hosts { nodes, api_servers })
}

/// `None` if a key or a value has a character that would change the meaning of a query.
fn selector(settings: &StaticPods) -> Option<Selector> {
    let is_plain =
        |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
    let labels = &settings.node_selector;
    let pairs = labels.iter().map(|(key, value)| (key.clone(), value.clone()));
    labels.iter().all(|(key, value)| is_plain(key) && is_plain(value)).then(|| pairs.collect())
}

fn node(node: &Node, settings: &StaticPods) -> planner::Node {
    let status = node.status.as_ref();
    let addresses = status.and_then(|status| status.addresses.as_ref()).into_iter().flatten();
    let mut internal = addresses.filter(|address| address.type_ == "InternalIP");
    let mut conditions = status.and_then(|status| status.conditions.as_ref()).into_iter().flatten();
    let has = |(key, value)| node.labels().get::<String>(key) == Some(value);
    planner::Node {
        name: node.name_any(),
        address: internal.find_map(|it| Some(it.address.parse::<IpAddr>().ok()?.to_string())),
        zone: node.labels().get(labels::ZONE).cloned(),
        selected: settings.node_selector.iter().all(has),
        ready: conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
        cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
    }
}

fn api_server(pod: &Pod) -> Option<ApiServer> {
    pod.annotations().get("kubernetes.io/config.mirror")?;
    let spec = pod.spec.as_ref()?;
    let values = |flag: &'static str| {
        let all = spec.containers.iter().flat_map(|it| it.command.iter().chain(&it.args).flatten());
        all.filter_map(move |argument| argument.strip_prefix(flag))
    };
    let (lists, ca) = (values("--etcd-servers="), values("--etcd-cafile=").next_back());
    let ca_file = ca.and_then(|path| path.rsplit('/').next()).map(str::to_owned);
    let mut etcd_servers: Vec<_> =
        lists.flat_map(|list| list.split(',')).map(str::to_owned).collect();
    etcd_servers.sort();
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = conditions.any(|it| it.type_ == "Ready" && it.status == "True");
    Some(ApiServer { node: spec.node_name.clone()?, etcd_servers, ca_file, ready })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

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

    #[test]
    fn a_node_is_at_its_first_internal_address_that_is_one() {
        let address = |type_, address| json!({"type": type_, "address": address});
        let addresses = [
            address("ExternalIP", "1.2.3.4"),
            address("InternalIP", "a/b"),
            address("InternalIP", "10.0.0.1"),
        ];
        let object =
            json!({"metadata": {"labels": {"a": "b"}}, "status": {"addresses": addresses}});
        let found = node(&from_value(object).unwrap(), &selecting("a", "b"));
        assert_eq!(
            (found.address.as_deref(), found.selected, found.ready),
            (Some("10.0.0.1"), true, false)
        );
    }

    #[test]
    fn only_a_mirror_pod_is_an_api_server() {
        let command =
            ["kube-apiserver", "--etcd-servers=https://b:1,https://a:1", "--etcd-cafile=/a/b.crt"];
        let spec = json!({"nodeName": "n1", "containers": [{"name": "api", "command": command}]});
        let read = |annotations| {
            api_server(
                &from_value(json!({"metadata": {"annotations": annotations}, "spec": spec}))
                    .unwrap(),
            )
        };
        assert_eq!(read(json!({})), None);
        let found = read(json!({"kubernetes.io/config.mirror": "x"})).unwrap();
        assert_eq!(found.etcd_servers, ["https://a:1", "https://b:1"]);
        assert_eq!(found.ca_file.as_deref(), Some("b.crt"));
    }
}
