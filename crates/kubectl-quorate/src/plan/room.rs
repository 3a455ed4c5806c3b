//! Whether the nodes that there are could hold a cluster of Pods, going by its hard rules.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use quorate_core::{EtcdCluster, labels};
use quorate_planner::ledger;

pub fn lack(cluster: &EtcdCluster, nodes: &[Node]) -> Option<String> {
    let (template, wanted) = (&cluster.spec.pod_template, cluster.spec.target());
    let is_allowed = |node: &&Node| {
        let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let has_member = ledger(cluster).members.iter().any(|it| it.node == node.metadata.name);
        template.selects(&node.metadata)
            && (has_member
                || taints
                    .filter(|it| it.effect != "PreferNoSchedule")
                    .all(|it| template.tolerates(it)))
    };
    let allowed: Vec<_> = nodes.iter().filter(is_allowed).collect();
    if allowed.is_empty() {
        return Some(
            "no node fits podTemplate's nodeSelector, affinity and tolerations".to_owned(),
        );
    }
    let mut own = template.metadata.labels.clone();
    own.extend(labels::of_cluster(&cluster.name_any(), cluster.incarnation().unwrap_or_default()));
    let selects_members = |selector: &Option<LabelSelector>| {
        selector
            .clone()
            .and_then(|it| Selector::try_from(it).ok())
            .is_some_and(|it| it.matches(&own))
    };
    let domains = |key: &String| {
        BTreeSet::from_iter(allowed.iter().filter_map(|node| node.labels().get(key))).len()
    };

    // Each rule, with how many members it leaves room for.
    let avoiding = template.affinity.iter().filter_map(|it| it.pod_anti_affinity.as_ref());
    let apart = avoiding
        .flat_map(|it| it.required_during_scheduling_ignored_during_execution.iter().flatten());
    let apart = apart
        .filter(|term| selects_members(&term.label_selector))
        // A node without the label is close to no other.
        .filter(|term| allowed.iter().all(|node| node.labels().contains_key(&term.topology_key)))
        .map(|term| (&term.topology_key, domains(&term.topology_key)));
    let spread = template.topology_spread_constraints.iter().flatten();
    let spread = spread
        .filter(|it| {
            it.when_unsatisfiable == "DoNotSchedule" && selects_members(&it.label_selector)
        })
        .filter_map(|it| {
            let count = domains(&it.topology_key);
            let is_short = count < usize::try_from(it.min_domains.unwrap_or(1)).unwrap_or(1);
            is_short.then(|| (&it.topology_key, count * usize::try_from(it.max_skew).unwrap_or(1)))
        });
    let (key, room) = apart.chain(spread).find(|(_, room)| *room < wanted)?;
    Some(format!(
        "podTemplate keeps members apart by {key}, so the nodes that fit have room for {room} of {wanted}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn on_three_nodes(replicas: u8, template: Value) -> Option<String> {
        let node = |(name, taints): (&str, Value)| {
            from_value(json!({"metadata": {"name": name, "labels": {"host": name}}, "spec": {"taints": taints}})).unwrap()
        };
        let tainted = json!([{"key": "other", "effect": "NoSchedule"}]);
        let nodes =
            [("a", json!([])), ("b", json!([])), ("c", json!([])), ("d", tainted)].map(node);
        let spec = json!({"replicas": replicas, "version": "3.6.17", "podTemplate": template});
        lack(&EtcdCluster::new("demo", from_value(spec).unwrap()), &nodes)
    }

    #[test]
    fn only_a_hard_rule_among_its_own_members_limits_a_cluster() {
        let of = |cluster| json!({"matchLabels": {labels::CLUSTER: cluster}});
        let apart = |cluster| json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host", "labelSelector": of(cluster)}]}}});
        let spread = json!({"topologySpreadConstraints": [{"topologyKey": "host", "maxSkew": 1, "minDomains": 5, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": of("demo")}]});
        for template in [apart("demo"), spread] {
            assert!(on_three_nodes(5, template.clone()).unwrap().ends_with("room for 3 of 5"));
            assert_eq!(on_three_nodes(3, template), None);
        }
        assert_eq!(
            [on_three_nodes(5, apart("another")), on_three_nodes(5, json!({}))],
            [None, None]
        );
        assert!(
            on_three_nodes(1, json!({"nodeSelector": {"host": "d"}}))
                .unwrap()
                .starts_with("no node fits")
        );
    }
}
