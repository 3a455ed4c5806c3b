//! The Nodes, and which of them would be a better place for a crowded voter.

use k8s_openapi::api::core::v1::{Node, NodeSpec};
use kube::{Resource, core::ObjectMeta};
use quorate_core::scheduling::matches;
use quorate_core::{Crowd, EtcdCluster, PodTemplate, Spot, labels, node};
use quorate_runtime::Cache;
use serde::{Deserialize, Serialize};

/// A Node without its status, which is large and changes all the time.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = Node)]
pub struct NodeOutline {
    pub metadata: ObjectMeta,
    pub spec: Option<NodeSpec>,
}

impl NodeOutline {
    pub fn differ(old: &Self, new: &Self) -> bool {
        (&old.metadata.labels, &old.spec, old.is_cordoned())
            != (&new.metadata.labels, &new.spec, new.is_cordoned())
    }

    pub fn zone(&self) -> Option<&str> {
        labels::get(&self.metadata, labels::ZONE)
    }

    pub fn is_cordoned(&self) -> bool {
        node::is_cordoned(&self.metadata, self.spec.as_ref())
    }

    pub fn is_down(&self) -> bool {
        node::is_down(self.spec.as_ref())
    }

    /// Whether the user would as soon have a member here as on `present`. Whether there is room, and
    /// what other Pods rule out, is for the scheduler to say.
    fn suits(&self, template: &PodTemplate, present: &Self) -> bool {
        let affinity = template.affinity.as_deref();
        let rules = affinity.and_then(|affinity| affinity.node_affinity.as_ref());
        let preference = |node: &Self| -> i64 {
            let terms = rules.into_iter().flat_map(|rules| {
                rules.preferred_during_scheduling_ignored_during_execution.iter().flatten()
            });
            terms
                .filter(|term| matches(&term.preference, &node.metadata))
                .map(|term| i64::from(term.weight))
                .sum()
        };
        let mut taints = self.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        !self.is_cordoned()
            && !self.is_down()
            // Whoever asks for company has chosen where members belong.
            && affinity.is_none_or(|affinity| affinity.pod_affinity.is_none())
            && template.selects(&self.metadata)
&& preference(self) >= preference(present)
            && taints.all(|taint| template.tolerates(taint))
    }
}

pub fn better_spots(
    nodes: &Cache<NodeOutline>,
    cluster: &EtcdCluster,
    member: &str,
) -> Option<Vec<Spot>> {
    let ledger = &cluster.status.as_ref()?.ledger;
    let (crowd, present) =
        (Crowd::around(ledger, member)?, nodes.get("", ledger.member(member)?.node.as_ref()?)?);
    Some(crowd.best_of(nodes.filter_map(|node| {
        let name = node.metadata.name.as_ref()?;
        crowd
            .gain(name, node.zone())
            .filter(|_| node.suits(&cluster.spec.pod_template, &present))?;
        Some(Spot { node: name.clone(), zone: node.zone().map(str::to_owned) })
    })))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn a_better_place_keeps_to_all_that_the_user_has_asked_for() {
        let node = |disk: &str, taints: Value| -> NodeOutline {
            from_value(json!({"metadata": {"name": "n", "labels": {"disk": disk}}, "spec": {"taints": taints}})).unwrap()
        };
        let term =
            json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": ["fast"]}]});
        let rule = |when: &str, rule: Value| json!({"affinity": {"nodeAffinity": {when: rule}}});
        let tainted =
            node("fast", json!([{"key": "etcd", "value": "only", "effect": "NoSchedule"}]));
        let doomed =
            node("fast", json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]));
        let (fast, slow) = (node("fast", json!([])), node("slow", json!([])));
        for (template, expected) in [
            (json!({}), [true, true, false]),
            (json!({"nodeSelector": {"disk": "fast"}}), [true, false, false]),
            (
                rule(
                    "requiredDuringSchedulingIgnoredDuringExecution",
                    json!({"nodeSelectorTerms": [term]}),
                ),
                [true, false, false],
            ),
            (
                rule(
                    "preferredDuringSchedulingIgnoredDuringExecution",
                    json!([{"weight": 1, "preference": term}]),
                ),
                [true, false, false],
            ),
            (json!({"tolerations": [{"key": "etcd", "value": "only"}]}), [true, true, true]),
            (json!({"tolerations": [{"key": "etcd", "value": "other"}]}), [true, true, false]),
            (json!({"tolerations": [{"operator": "Exists"}]}), [true, true, true]),
            (json!({"affinity": {"podAffinity": {}}}), [false, false, false]),
        ] {
            let parsed = from_value(template.clone()).unwrap();
            assert_eq!(
                [&fast, &slow, &tainted].map(|node| node.suits(&parsed, &fast)),
                expected,
                "{template}"
            );
            assert!(!doomed.suits(&parsed, &fast));
        }
    }
}
