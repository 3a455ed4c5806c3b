//! Reading [`Hosts`] from Nodes, the API servers' mirror Pods and the agents' DaemonSet.

use std::net::IpAddr;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1;
use quorate_core::condition::{is_node_ready, is_pod_ready};
use quorate_core::node::is_cordoned;
use quorate_core::{StaticPods, labels};

use super::hosts::{ApiServer, Hosts, Node};

impl Hosts {
    pub(crate) const INSTALL_AGENTS: &str =
        "set the chart's staticPods.enabled=true, or apply deploy/static-pods.yaml";

    /// The name of the agents' DaemonSet, in quorate-system.
    pub const AGENTS: &str = "static-pod-agent";

    /// This reads the DaemonSet and not its Pods, so a rollout of the agents raises no alarm.
    pub fn with_agents(mut self, nodes: &[v1::Node], agents: Option<&DaemonSet>) -> Self {
        let lack = |node: &v1::Node| {
            let Some(agents) = agents else { return Some(Self::INSTALL_AGENTS.to_owned()) };
            let selector = agents.spec.as_ref()?.template.spec.as_ref()?.node_selector.as_ref()?;
            let (key, value) = selector
                .iter()
                .find(|(key, value)| labels::get(&node.metadata, key) != Some(value.as_str()))?;
            Some(format!("label the node {key}={value}, or widen the DaemonSet's nodeSelector"))
        };
        self.agentless =
            nodes.iter().filter_map(|it| Some((it.metadata.name.clone()?, lack(it)?))).collect();
        self
    }

    /// The label selector of `mirrors`, in kube-system.
    pub const MIRRORS: &str = "component=kube-apiserver";

    pub fn read(nodes: &[v1::Node], mirrors: &[v1::Pod], settings: &StaticPods) -> Self {
        // Any kubelet can make a mirror Pod, but not give its Node these labels.
        let is_trusted = |it: &&v1::Node| {
            labels::get(&it.metadata, labels::CONTROL_PLANE).is_some()
                || node(it, settings).selected
        };
        let is_believed = |server: &ApiServer| {
            nodes
                .iter()
                .filter(is_trusted)
                .any(|it| it.metadata.name.as_ref() == Some(&server.node))
        };
        Self {
            nodes: nodes.iter().map(|it| node(it, settings)).collect(),
            api_servers: mirrors.iter().filter_map(api_server).filter(is_believed).collect(),
            ..Self::default()
        }
    }
}

fn node(node: &v1::Node, settings: &StaticPods) -> Node {
    let status = node.status.as_ref();
    let addresses = status.and_then(|status| status.addresses.as_ref()).into_iter().flatten();
    let mut internal = addresses.filter(|address| address.type_ == "InternalIP");
    let has = |(key, value): (&String, &String)| labels::get(&node.metadata, key) == Some(value);
    Node {
        name: node.metadata.name.clone().unwrap_or_default(),
        address: internal.find_map(|it| Some(it.address.parse::<IpAddr>().ok()?.to_string())),
        zone: labels::get(&node.metadata, labels::ZONE).map(str::to_owned),
        selected: settings.node_selector.iter().all(has),
        ready: is_node_ready(node),
        cordoned: is_cordoned(&node.metadata, node.spec.as_ref()),
    }
}

fn api_server(pod: &v1::Pod) -> Option<ApiServer> {
    pod.metadata.annotations.as_ref()?.get("kubernetes.io/config.mirror")?;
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
    let ready = is_pod_ready(pod);
    Some(ApiServer { node: spec.node_name.clone()?, etcd_servers, ca_file, ready })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_node_has_an_agent_if_the_daemon_set_selects_it() {
        let nodes = json!([
            {"metadata": {"name": "a", "labels": {"etcd": ""}}},
            {"metadata": {"name": "b"}},
        ]);
        let nodes: Vec<v1::Node> = from_value(nodes).unwrap();
        let template = json!({"spec": {"containers": [], "nodeSelector": {"etcd": ""}}});
        let agents = from_value(json!({"spec": {"selector": {}, "template": template}})).unwrap();
        let agentless = |agents| Hosts::default().with_agents(&nodes, agents).agentless;
        assert_eq!(Vec::from_iter(agentless(Some(&agents)).into_keys()), ["b"]);
        assert!(agentless(None)["a"].contains("staticPods.enabled=true"));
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
        let node_selector = [("a".into(), "b".into())].into();
        let settings = StaticPods { node_selector, ..StaticPods::default() };
        let found = node(&from_value(object).unwrap(), &settings);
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
