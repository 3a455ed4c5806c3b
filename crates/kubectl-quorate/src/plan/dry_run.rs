//! The object that applying a manifest would leave, with defaults and admission, and nothing stored.

use anyhow::Result;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use quorate_core::EtcdCluster;
use serde_json::Value;

use crate::api::Session;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Applies in the way that the cluster was last applied, which decides what an omitted field means.
pub async fn apply(
    session: &Session,
    api: &Api<EtcdCluster>,
    name: &str,
    live: Option<&EtcdCluster>,
    mut wanted: Value,
) -> Result<EtcdCluster> {
    // What `kubectl get -o yaml` adds.
    for field in ["resourceVersion", "uid", "generation", "creationTimestamp", "managedFields"] {
        wanted["metadata"].as_object_mut().map(|it| it.remove(field));
    }
    wanted.as_object_mut().map(|it| it.remove("status"));

    let mut owners = live.iter().flat_map(|it| it.managed_fields());
    let applier =
        owners.find(|it| it.operation.as_deref() == Some("Apply") && it.subresource.is_none());
    let last =
        live.and_then(|it| serde_json::from_str::<Value>(it.annotations().get(LAST_APPLIED)?).ok());
    let (how, patch) = match (applier.and_then(|it| it.manager.as_deref()), last) {
        (None, Some(last)) => {
            drop_omitted(&last["spec"], &mut wanted["spec"]);
            (PatchParams::default(), Patch::Merge(wanted))
        }
        (manager, _) => {
            (PatchParams::apply(manager.unwrap_or("kubectl")).force(), Patch::Apply(wanted))
        }
    };
    session.call(api.patch(name, &how.dry_run().validation_strict(), &patch)).await
}

fn drop_omitted(last: &Value, wanted: &mut Value) {
    if let (Some(last), Some(wanted)) = (last.as_object(), wanted.as_object_mut()) {
        for (name, old) in last {
            drop_omitted(old, wanted.entry(name).or_insert(Value::Null));
        }
    }
}

/// A line for each field that differs.
pub fn changes(path: &str, old: &Value, new: &Value) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    if !old.is_object() && !new.is_object() {
        let show =
            |value: &Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
        return vec![format!("{path}: {} -> {}", show(old), show(new))];
    }
    let names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let names: std::collections::BTreeSet<_> = names.collect();
    names
        .into_iter()
        .flat_map(|name| changes(&format!("{path}.{name}"), &old[name], &new[name]))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_was_applied_and_is_now_omitted_goes() {
        let last = json!({"replicas": 3, "etcd": {"quota": "1Gi", "extraArgs": ["--a"]}});
        let mut wanted = json!({"replicas": 5, "etcd": {"quota": "1Gi"}});
        let listed = changes("spec", &last, &wanted);
        assert_eq!(listed, ["spec.etcd.extraArgs: [\"--a\"] -> unset", "spec.replicas: 3 -> 5"]);
        drop_omitted(&last, &mut wanted);
        assert_eq!(wanted, json!({"replicas": 5, "etcd": {"quota": "1Gi", "extraArgs": null}}));
    }
}
