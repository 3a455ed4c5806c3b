//! Which nodes have no static-pod-agent. A member there runs on, but follows no order.

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Node};
use quorate_core::{Problem, ProblemReason, labels};

use super::Hosts;
use crate::{Decision, Wait, member::Member, round::Round};

const TURN_ON: &str = "set the chart's staticPods.enabled=true, or apply deploy/static-pods.yaml";

impl Hosts {
    /// The name of the agents' DaemonSet, in quorate-system.
    pub const AGENTS: &str = "static-pod-agent";

    /// It goes by the DaemonSet and not by its Pods, so a rollout of the agents raises no alarm.
    pub fn with_agents(mut self, nodes: &[Node], agents: Option<&DaemonSet>) -> Self {
        let lack = |node: &Node| {
            let Some(agents) = agents else { return Some(TURN_ON.to_owned()) };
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
}

/// A missing agent explains more than the progress that it holds up.
pub(crate) fn name_missing_agent(round: &Round<'_>, decision: Decision) -> Decision {
    // No step is safe while nothing shows which members the API servers depend on.
    if round.seen.hosts.is_partial {
        let message = format!("Quorate is installed without static pods: {TURN_ON}");
        let problem = Problem::new(ProblemReason::NoAgent, message);
        return Wait::Problem { member: None, problem }.into();
    }
    let says_less = match &decision {
        Decision::Step(_) | Decision::Wait(Wait::Unsettled) => false,
        Decision::Wait(wait) => wait.is_progress(),
        Decision::Settled => true,
    };
    let lack = |member: Member<'_>| {
        let node = &member.host().filter(|_| !member.is_left_behind())?.name;
        let advice = round.seen.hosts.agentless.get(node)?;
        let message = format!("its node {node} has no static-pod-agent: {advice}");
        let problem = Problem::new(ProblemReason::NoAgent, message);
        Some(Wait::Problem { member: Some(member.name.clone()), problem })
    };
    round.members().find_map(lack).filter(|_| says_less).map_or(decision, Decision::Wait)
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
        let nodes: Vec<Node> = from_value(nodes).unwrap();
        let template = json!({"spec": {"containers": [], "nodeSelector": {"etcd": ""}}});
        let agents = from_value(json!({"spec": {"selector": {}, "template": template}})).unwrap();
        let agentless = |agents| Hosts::default().with_agents(&nodes, agents).agentless;
        assert_eq!(Vec::from_iter(agentless(Some(&agents)).into_keys()), ["b"]);
        assert!(agentless(None)["a"].contains("staticPods.enabled=true"));
    }
}
