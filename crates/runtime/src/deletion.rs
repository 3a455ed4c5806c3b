//! What the deletion of an EtcdCluster means for its data.

use kube::{ResourceExt, api::ListParams, core::PartialObjectMeta};
use quorate_core::{EtcdCluster, EtcdMember, WhenDeleted, labels};

use crate::{ApiError, Cache, is_owned_by};

impl Cache<EtcdMember> {
    /// `storage.whenDeleted`, unless `--cascade=orphan` has asked to keep the members.
    pub async fn when_deleted(&self, cluster: &EtcdCluster) -> Result<WhenDeleted, ApiError> {
        if cluster.spec.storage.when_deleted == WhenDeleted::Retain {
            return Ok(WhenDeleted::Retain);
        }
        let params =
            ListParams::default().labels(&format!("{}={}", labels::CLUSTER, cluster.name_any()));
        let api = self.api(&cluster.namespace().unwrap_or_default());
        let members = ApiError::call(api.list_metadata(&params)).await?.items;
        Ok(if is_orphaning(cluster, &members) { WhenDeleted::Retain } else { WhenDeleted::Delete })
    }
}

/// The garbage collector takes its finalizer off once every dependent has lost its owner. So with
/// `members` read after `cluster`, one of the two shows.
fn is_orphaning(cluster: &EtcdCluster, members: &[PartialObjectMeta<EtcdMember>]) -> bool {
    let mut ours = members.iter().map(|member| &member.metadata).filter(|it| cluster.owns(it));
    labels::has_finalizer(&cluster.metadata, "orphan")
        || ours.any(|member| member.deletion_timestamp.is_none() && !is_owned_by(member, cluster))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn orphaning_shows_before_and_after_the_garbage_collector_has_done_it() {
        let labels = labels::selector("demo", "life");
        let check = |finalizers: Value, owners: Value| {
            let metadata = json!({"uid": "1", "labels": labels, "finalizers": finalizers});
            let cluster =
                json!({"metadata": metadata, "spec": {"replicas": 1, "version": "3.6.17"}});
            let metadata = json!({"labels": labels, "ownerReferences": owners});
            let member = json!({"metadata": metadata});
            is_orphaning(&from_value(cluster).unwrap(), &[from_value(member).unwrap()])
        };
        let owned = json!([{"apiVersion": "", "kind": "", "name": "demo", "uid": "1"}]);
        assert!(!check(json!([]), owned.clone()));
        assert!(check(json!(["orphan"]), owned));
        assert!(check(json!([]), json!([])));
    }
}
