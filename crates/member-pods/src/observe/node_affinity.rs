//! Whether a node can reach a volume. In doubt it can, since "no node" counts as a loss.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, PersistentVolume};
use kube::core::ObjectMeta;
use quorate_core::scheduling::matches;

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Whether the volume is tied to `last_node` alone, and none of `nodes` has taken its place. A zone
/// may have no node for a while, so a volume that is tied only to that is never stranded.
pub fn is_stranded<'a>(
    volume: &PersistentVolume,
    last_node: &str,
    mut nodes: impl Iterator<Item = &'a ObjectMeta>,
) -> bool {
    let required = volume.spec.as_ref().and_then(|s| s.node_affinity.as_ref()?.required.as_ref());
    let terms = required.map_or(&[][..], |required| &required.node_selector_terms);
    let reaches = |node: &ObjectMeta| terms.iter().any(|term| matches(term, node));
    let pins = |rule: &NodeSelectorRequirement| match rule.values.as_deref() {
        Some([only]) => rule.operator == "In" && (rule.key == HOSTNAME || only == last_node),
        _ => false,
    };
    let is_pinned = terms
        .iter()
        .all(|term| term.match_expressions.iter().chain(&term.match_fields).flatten().any(pins));
    !terms.is_empty() && is_pinned && !nodes.any(reaches)
}
