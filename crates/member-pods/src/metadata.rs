//! Keeps `spec.objectMetadata` on the claims and the Services. It needs no order, and restarts nothing.

use kube::ResourceExt;
use kube::core::NamespaceResourceScope;
use quorate_core::{EtcdCluster, ExtraMetadata, labels};
use quorate_runtime::{Cache, Key, Object, Precondition};
use serde_json::json;

/// A failure must not hold up a repair, so it is left to the next reconcile.
pub(crate) async fn keep<K: Object<Scope = NamespaceResourceScope>>(
    objects: &Cache<K>,
    key: &Key,
    cluster: &EtcdCluster,
    extra: &ExtraMetadata,
) {
    for object in objects.of(key) {
        let (found, mut wanted) = (object.meta(), object.meta().clone());
        extra.put_on(&mut wanted);
        if wanted == *found || !cluster.owns(found) || labels::get(found, labels::MEMBER).is_none()
        {
            continue;
        }
        let mut patch = json!({"labels": wanted.labels, "annotations": wanted.annotations});
        // A merge patch removes only the keys that it sets to null.
        for (field, entries) in [("labels", object.labels()), ("annotations", object.annotations())]
        {
            entries.keys().for_each(|key| patch[field][key] = patch[field][key].take());
        }
        if let Err(error) =
            objects.merge(&object, json!({"metadata": patch}), Precondition::Unchanged).await
        {
            tracing::warn!(
                object = object.name_any(),
                "cannot set its labels and annotations: {error}"
            );
        }
    }
}
