//! What a Node says of its own future.

use k8s_openapi::api::core::v1::NodeSpec;
use kube::core::ObjectMeta;

/// The starts of the keys of the taints that come before a drain or a shutdown.
const ENDING: [&str; 7] = [
    "karpenter.sh/disrupt",
    "ToBeDeletedByClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
    "node.kubernetes.io/unschedulable",
];
const DOWN: [&str; 2] = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"];

fn has_taint(spec: Option<&NodeSpec>, starts: &[&str]) -> bool {
    let mut taints = spec.into_iter().flat_map(|spec| spec.taints.iter().flatten());
    taints.any(|taint| starts.iter().any(|start| taint.key.starts_with(start)))
}

/// Whether the Node is cordoned, or its end is announced in another way.
pub fn is_cordoned(metadata: &ObjectMeta, spec: Option<&NodeSpec>) -> bool {
    metadata.deletion_timestamp.is_some()
        || spec.is_some_and(|spec| spec.unschedulable == Some(true))
        || has_taint(spec, &ENDING)
}

/// Whether Kubernetes has given up on the Node for now.
pub fn is_down(spec: Option<&NodeSpec>) -> bool {
    has_taint(spec, &DOWN)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_taint_that_announces_the_end_is_a_cordon_and_a_mere_candidate_is_not() {
        for (key, expected) in [
            ("karpenter.sh/disrupted", true),
            ("karpenter.sh/disruption", true),
            ("ToBeDeletedByClusterAutoscaler", true),
            ("aws-node-termination-handler/spot-itn", true),
            ("DeletionCandidateOfClusterAutoscaler", false),
            ("karpenter.sh/unregistered", false),
            ("node-role.kubernetes.io/control-plane", false),
        ] {
            let spec =
                from_value(json!({"taints": [{"key": key, "effect": "NoSchedule"}]})).unwrap();
            assert_eq!(is_cordoned(&ObjectMeta::default(), Some(&spec)), expected, "{key}");
        }
    }
}
