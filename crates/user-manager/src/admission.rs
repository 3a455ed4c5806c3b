//! Whom a cluster admits, and whether it can confine anyone.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use quorate_core::labels::Labels;
use quorate_core::{EtcdCluster, EtcdMember, EtcdUser, names};
use quorate_planner::ledger;

/// `namespace` has the labels of the user's own.
pub fn admits(cluster: &EtcdCluster, user: &EtcdUser, namespace: Option<&Labels>) -> bool {
    let selector = cluster.spec.access.namespace_selector.clone();
    let selector = selector.and_then(|it| Selector::try_from(it).ok());
    let is_selected = selector.zip(namespace).is_some_and(|(it, labels)| it.matches(labels));
    user.metadata.deletion_timestamp.is_none() && (!user.is_guest() || is_selected)
}

/// The common names that keep all rights.
pub fn administrators(cluster: &EtcdCluster) -> BTreeSet<String> {
    let mut all = BTreeSet::from_iter(cluster.spec.access.administrators.iter().flatten().cloned());
    all.insert(names::client_service(&cluster.name_any()));
    all.extend(cluster.static_pods().map(|_| names::API_SERVER_COMMON_NAME.to_owned()));
    all
}

/// Why a cluster that has had no user cannot have one.
pub fn obstacle(
    cluster: &EtcdCluster,
    members: &[Arc<EtcdMember>],
    has_auth: bool,
) -> Option<String> {
    if cluster.confines_users().is_some() {
        return None;
    }
    let records = &ledger(cluster).members;
    let mut configs = members.iter().filter_map(|it| Some(&it.order()?.config));
    let mut versions = records.iter().filter_map(|it| it.version).chain([cluster.spec.version]);
    if cluster.spec.bootstrap.adopt.is_some() {
        Some("the cluster is kubeadm's, whose peers let in any certificate of its CA. Use another cluster".to_owned())
    } else if records.iter().any(|it| it.is_external()) || configs.any(|it| it.open_peers) {
        Some(
            "the cluster's peers let in any certificate of its CA until its join is complete"
                .to_owned(),
        )
    } else if let Some(old) = versions.find(|it| *it < it.users_floor()) {
        let floor = old.users_floor();
        Some(format!(
            "etcd {old} can let a user out of its prefixes: set the cluster's spec.version to at least {floor}"
        ))
    } else if cluster.spec.tls.ca_secret_name.is_some()
        && cluster.spec.access.administrators.is_none()
        && !has_auth
    {
        Some("auth would lock out the certificates that others have signed with the cluster's CA: list their common names in its spec.access.administrators, or set that to []".to_owned())
    } else {
        None
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    pub fn cluster(mut spec: Value) -> EtcdCluster {
        spec["replicas"] = json!(3);
        spec["version"] = spec.get("version").cloned().unwrap_or(json!("3.6.17"));
        from_value(json!({"metadata": {"name": "demo", "namespace": "etcd"}, "spec": spec}))
            .unwrap()
    }

    pub fn user(namespace: &str, prefixes: &[&str]) -> EtcdUser {
        let grants = prefixes.iter().map(|it| json!({"prefix": it, "access": "ReadWrite"}));
        from_value(json!({
            "metadata": {"name": "shop", "namespace": namespace, "uid": "a-b", "generation": 1},
            "spec": {"cluster": {"name": "demo", "namespace": "etcd"}, "grants": Vec::from_iter(grants)},
        }))
        .unwrap()
    }

    #[test]
    fn a_guest_needs_a_selector_that_matches_its_namespace() {
        let labels = Labels::from([("etcd".to_owned(), "yes".to_owned())]);
        let with = |selector| cluster(json!({"access": {"namespaceSelector": selector}}));
        let admitted = |selector| admits(&with(selector), &user("a", &[]), Some(&labels));
        assert!(admitted(json!({})) && admitted(json!({"matchLabels": {"etcd": "yes"}})));
        assert!(!admitted(json!(null)) && !admitted(json!({"matchLabels": {"etcd": "no"}})));
        assert!(!admitted(json!({"matchExpressions": [{"key": "etcd", "operator": "Is"}]})));
        assert!(!admits(&with(json!({})), &user("a", &[]), None));
        assert!(admits(&with(json!(null)), &user("etcd", &[]), None));
    }

    #[test]
    fn auth_is_not_turned_on_where_it_would_leak_or_lock_out() {
        let why = |spec, has_auth| obstacle(&cluster(spec), &[], has_auth).unwrap_or_default();
        assert_eq!(why(json!({}), false), "");
        assert!(why(json!({"version": "3.6.4"}), false).ends_with("at least 3.6.14"));
        assert!(why(json!({"bootstrap": {"adopt": {}}}), true).contains("kubeadm's"));
        let tls = json!({"caSecretName": "ca"});
        assert!(why(json!({"tls": tls}), false).contains("access.administrators"));
        assert_eq!(why(json!({"tls": tls}), true), "");
        assert_eq!(why(json!({"tls": tls, "access": {"administrators": []}}), false), "");
    }
}
