//! The default spread. It is soft, so that a cluster also fits on fewer nodes than members.

use k8s_openapi::api::core::v1::{
    Affinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm,
    PodAntiAffinity, TopologySpreadConstraint, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use quorate_core::{Destination, labels};

use super::Blueprint;

const NODE_LABEL: &str = "kubernetes.io/hostname";

/// The scheduler ignores the whole spread on nodes that have no zone, so nodes are also avoided here.
pub fn affinity(blueprint: &Blueprint) -> Affinity {
    let template = &blueprint.order.config.pod_template;
    let mut affinity = template.affinity.as_deref().cloned().unwrap_or_default();
    affinity.pod_anti_affinity.get_or_insert_with(|| PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![WeightedPodAffinityTerm {
            weight: 100,
            pod_affinity_term: PodAffinityTerm {
                label_selector: Some(staying_members(blueprint)),
                topology_key: NODE_LABEL.to_owned(),
                ..PodAffinityTerm::default()
            },
        }]),
        ..PodAntiAffinity::default()
    });
    if let Some(destination) =
        blueprint.order.first_start.as_ref().and_then(|first| first.destination.as_ref())
    {
        let rules = affinity.node_affinity.get_or_insert_default();
        confine(
            rules.required_during_scheduling_ignored_during_execution.get_or_insert_default(),
            destination,
        );
    }
    affinity
}

/// A node needs to match only one term, so each gets the destination.
fn confine(required: &mut NodeSelector, destination: &Destination) {
    let rule = |key: &str, operator: &str, value: Option<&String>| NodeSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: value.map(|value| vec![value.clone()]),
    };
    if required.node_selector_terms.is_empty() {
        required.node_selector_terms.push(NodeSelectorTerm::default());
    }
    for term in &mut required.node_selector_terms {
        let operator = if destination.zone.is_some() { "In" } else { "DoesNotExist" };
        term.match_expressions.get_or_insert_default().push(rule(
            labels::ZONE,
            operator,
            destination.zone.as_ref(),
        ));
        let avoided =
            destination.avoid_nodes.iter().map(|node| rule("metadata.name", "NotIn", Some(node)));
        term.match_fields.get_or_insert_default().extend(avoided);
    }
}

pub fn spread(blueprint: &Blueprint) -> Vec<TopologySpreadConstraint> {
    let over = |key: &str| TopologySpreadConstraint {
        max_skew: 1,
        topology_key: key.to_owned(),
        when_unsatisfiable: "ScheduleAnyway".to_owned(),
        label_selector: Some(staying_members(blueprint)),
        ..TopologySpreadConstraint::default()
    };
    let own = blueprint.order.config.pod_template.topology_spread_constraints.clone();
    own.unwrap_or_else(|| vec![over(labels::ZONE), over(NODE_LABEL)])
}

/// The place of a member that is being replaced is the best one for its replacement.
fn staying_members(blueprint: &Blueprint) -> LabelSelector {
    let first_start = blueprint.order.first_start.as_ref();
    let leaving = first_start.map(|first| &first.replaces).filter(|names| !names.is_empty());
    LabelSelector {
        match_labels: Some(labels::selector(&blueprint.member.spec.cluster, blueprint.incarnation)),
        match_expressions: leaving.map(|names| {
            vec![LabelSelectorRequirement {
                key: labels::MEMBER.to_owned(),
                operator: "NotIn".to_owned(),
                values: Some(names.clone()),
            }]
        }),
    }
}
