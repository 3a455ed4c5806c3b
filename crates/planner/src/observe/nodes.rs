//! Reading [`Hosts`] from Nodes, the API servers' mirror Pods and the agents' DaemonSet.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1;
use quorate_core::condition::{is_node_ready, is_pod_ready};
use quorate_core::node::is_cordoned;
use quorate_core::{EtcdCluster, StaticPods, labels};

use super::addresses;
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
    pub const MIRRORS: &str = "component in (kube-apiserver,etcd)";

    pub fn read(nodes: &[v1::Node], mirrors: &[v1::Pod], cluster: &EtcdCluster) -> Self {
        let Some(settings) = cluster.static_pods() else { return Self::default() };
        // Any kubelet can make a mirror Pod, but not give its Node these labels.
        let is_trusted = |it: &&v1::Node| {
            labels::get(&it.metadata, labels::CONTROL_PLANE).is_some() || is_selected(it, settings)
        };
        let is_believed = |server: &ApiServer| {
            nodes
                .iter()
                .filter(is_trusted)
                .any(|it| it.metadata.name.as_ref() == Some(&server.node))
        };
        Self {
            nodes: nodes
                .iter()
                .map(|it| node(it, addresses::of(it, nodes, mirrors, cluster), settings))
                .collect(),
            api_servers: mirrors.iter().filter_map(api_server).filter(is_believed).collect(),
            ..Self::default()
        }
    }
}

fn is_selected(node: &v1::Node, settings: &StaticPods) -> bool {
    settings
        .node_selector
        .iter()
        .all(|(key, value)| labels::get(&node.metadata, key) == Some(value))
}

fn node(node: &v1::Node, address: Option<String>, settings: &StaticPods) -> Node {
    Node {
        name: node.metadata.name.clone().unwrap_or_default(),
        address,
        zone: labels::get(&node.metadata, labels::ZONE).map(str::to_owned),
        selected: is_selected(node, settings),
        ready: is_node_ready(node),
        cordoned: is_cordoned(&node.metadata, node.spec.as_ref()),
    }
}

fn api_server(pod: &v1::Pod) -> Option<ApiServer> {
    pod.metadata.annotations.as_ref()?.get("kubernetes.io/config.mirror")?;
    (labels::get(&pod.metadata, "component") != Some("etcd")).then_some(())?;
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
