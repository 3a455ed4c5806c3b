//! Which nodes a Pod's own settings allow. Room, and what other Pods rule out, is the scheduler's to judge.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, Taint, Toleration};
use kube::core::ObjectMeta;

use crate::{PodTemplate, labels};

impl PodTemplate {
    /// Whether its nodeSelector and its required node affinity hold for `node`.
    pub fn selects(&self, node: &ObjectMeta) -> bool {
        let rules = self.affinity.as_deref().and_then(|affinity| affinity.node_affinity.as_ref());
        let required = rules
            .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref());
        self.node_selector.iter().all(|(key, value)| labels::get(node, key) == Some(value))
            && required.is_none_or(|required| {
                required.node_selector_terms.iter().any(|term| matches(term, node))
            })
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| tolerates(toleration, taint))
    }
}

pub fn matches(term: &NodeSelectorTerm, node: &ObjectMeta) -> bool {
    let mut by_label = term.match_expressions.iter().flatten();
    let mut by_name = term.match_fields.iter().flatten();
    by_label.all(|rule| holds(rule, labels::get(node, &rule.key)))
        && by_name.all(|rule| holds(rule, node.name.as_deref()))
}

fn holds(rule: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let listed = rule.values.iter().flatten().any(|one| Some(one.as_str()) == value);
    match rule.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => true,
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let fits = |own: &Option<String>, theirs: &str| {
        own.as_deref().is_none_or(|own| own.is_empty() || own == theirs)
    };
    let [own, theirs] =
        [&toleration.value, &taint.value].map(|value| value.as_deref().unwrap_or_default());
    fits(&toleration.key, &taint.key)
        && fits(&toleration.effect, &taint.effect)
        && (toleration.operator.as_deref() == Some("Exists") || own == theirs)
}
