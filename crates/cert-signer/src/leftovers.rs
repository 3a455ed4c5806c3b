//! The Secrets of a cluster that is gone, or going.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use quorate_core::labels::{self, CA_FINALIZER, INSTANCE};

/// Takes off the label by which Argo CD prunes what has no owner.
/// A value other than the cluster's name was put there by whoever keeps the Secret in Git.
pub fn disclaim(secret: &mut Secret, cluster: &str) {
    if secret.owner_references().is_empty()
        && labels::get(&secret.metadata, INSTANCE) == Some(cluster)
    {
        secret.labels_mut().remove(INSTANCE);
    }
}

/// The Secret with nothing on it that holds up its deletion or invites one.
pub fn unheld(live: &Secret, cluster: &str) -> Secret {
    let mut secret = live.clone();
    if let Some(finalizers) = &mut secret.metadata.finalizers {
        finalizers.retain(|name| name != CA_FINALIZER);
    }
    disclaim(&mut secret, cluster);
    secret
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_our_own_marks_are_taken_off() {
        let secret = |instance: Option<&str>, finalizers: &[&str]| -> Secret {
            let labels = instance.map_or(json!({}), |name| json!({INSTANCE: name}));
            let metadata = json!({"labels": labels, "finalizers": finalizers});
            serde_json::from_value(json!({"metadata": metadata})).unwrap()
        };
        let held = secret(Some("a"), &[CA_FINALIZER, "other"]);
        assert_eq!(unheld(&held, "a"), secret(None, &["other"]));
        assert_eq!(unheld(&held, "b"), secret(Some("a"), &["other"]));
    }
}
