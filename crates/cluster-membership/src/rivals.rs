//! Two planners must never manage one etcd.

use std::sync::Arc;

use kube::ResourceExt;
use quorate_core::{EtcdCluster, Problem, ProblemReason};
use quorate_planner::ledger;

/// Why `cluster` may not adopt: kubeadm has one etcd, and another EtcdCluster has it or asked first.
pub(crate) fn conflict<All: Iterator<Item = Arc<EtcdCluster>>>(
    cluster: &EtcdCluster,
    all: impl FnOnce() -> All,
) -> Option<Problem> {
    let adopts = |it: &EtcdCluster| it.static_pods().is_some() && it.spec.bootstrap.adopt.is_some();
    if !adopts(cluster) || ledger(cluster).founded {
        return None;
    }
    let rank = |it: &EtcdCluster| (!ledger(it).founded, it.creation_timestamp(), it.name_any());
    let first = all()
        .filter(|other| {
            adopts(other) && other.name_any() != cluster.name_any() && rank(other) < rank(cluster)
        })
        .min_by_key(|other| rank(other))?;
    let message = format!("the EtcdCluster {} has kubeadm's etcd: delete one", first.name_any());
    Some(Problem::new(ProblemReason::NodeInUse, message))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn adopting(name: &str, founded: bool) -> Arc<EtcdCluster> {
        let spec = json!({
            "replicas": 3,
            "version": "3.6.17",
            "staticPods": {"nodeSelector": {"a": "b"}},
            "bootstrap": {"adopt": {}},
        });
        let metadata = json!({"name": name, "namespace": "quorate-system"});
        let object = json!({"metadata": metadata, "spec": spec, "status": {"founded": founded}});
        Arc::new(from_value(object).unwrap())
    }

    #[test]
    fn of_two_that_adopt_one_goes_ahead_and_never_the_latecomer() {
        for (b_has_it, blocked) in [(false, [false, true]), (true, [true, false])] {
            let both = [adopting("a", false), adopting("b", b_has_it)];
            let is_blocked = |it: &Arc<_>| conflict(it, || both.iter().cloned()).is_some();
            assert_eq!(both.each_ref().map(is_blocked), blocked);
        }
    }
}
