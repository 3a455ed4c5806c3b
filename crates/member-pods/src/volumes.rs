//! The volumes outlive their EtcdCluster, unless it says otherwise.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ListParams};
use quorate_core::{EtcdCluster, WhenDeleted, labels};
use quorate_runtime::{ApiError, Key, Precondition, owner_reference};
use serde_json::json;

use crate::MemberPods;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeFate {
    Delete,
    /// Keep it for a later cluster of the same name to resume.
    Release,
    /// Keep it, but not for that: it has nothing to resume.
    SetAside,
}

pub fn decide_volume(when_deleted: WhenDeleted, set_aside: bool, has_served: bool) -> VolumeFate {
    match when_deleted {
        WhenDeleted::Delete if !set_aside => VolumeFate::Delete,
        WhenDeleted::Retain if !has_served => VolumeFate::SetAside,
        WhenDeleted::Delete | WhenDeleted::Retain => VolumeFate::Release,
    }
}

pub fn may_have_served(cluster: &EtcdCluster) -> bool {
    // A ledger that names no incarnation was lost, and says nothing.
    let ledger = cluster.status.as_ref().map(|status| &status.ledger);
    ledger.is_none_or(|it| it.founded || it.incarnation.is_none())
}

impl MemberPods {
    /// Takes [`labels::INSTANCE`] off each claim that has it, in use or not. A failure must not hold
    /// up a repair, so it is left to the next reconcile.
    pub(crate) async fn keep_from_pruning(&self, key: &Key) {
        let is_marked = |it: &_| {
            labels::get(it, labels::INSTANCE) == Some(&key.name)
                && labels::get(it, labels::MEMBER).is_some()
        };
        for claim in self.claims.of(key).iter().filter(|claim| is_marked(&claim.metadata)) {
            let patch = json!({"metadata": {"labels": {labels::INSTANCE: null}}});
            if let Err(error) = self.claims.merge(claim, patch, Precondition::SameObject).await {
                tracing::warn!(claim = claim.name_any(), "cannot take a label off: {error}");
            }
        }
    }

    /// It does not wait for the claims to go: their Pods pin them until the cluster is gone.
    pub(crate) async fn let_go(&self, key: &Key) -> Result<(), ApiError> {
        let cluster = self.clusters.fetch(&key.namespace, &key.name).await?;
        let Some(cluster) = cluster.filter(|cluster| awaits_volumes(cluster)) else {
            return Ok(());
        };
        // The cache may lack a claim that was made a moment ago.
        let params = ListParams::default().labels(&format!("{}={}", labels::CLUSTER, key.name));
        let claims = ApiError::call(self.claims.api(&key.namespace).list(&params)).await?;
        let when_deleted = self.members.when_deleted(&cluster).await?;
        let has_served = may_have_served(&cluster);
        for claim in claims.iter().filter(|claim| cluster.owns(&claim.metadata)) {
            let set_aside = labels::get(&claim.metadata, labels::SET_ASIDE).is_some();
            match self.dispose_of(claim, decide_volume(when_deleted, set_aside, has_served)).await {
                // Trying for ever would hang the deletion, and data that is left does no harm.
                Err(ApiError::Rejected(cause)) => {
                    tracing::warn!(claim = claim.name_any(), "leaving a volume as it is: {cause}");
                }
                Ok(()) | Err(ApiError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        // Those of members that could not leave a joined etcd have no owner to take them along.
        let services = self.services.of(key);
        let services = services
            .iter()
            .filter(|it| cluster.owns(&it.metadata) && it.owner_references().is_empty());
        for service in services.filter(|it| !it.labels().contains_key(labels::INSTANCE)) {
            let patch = json!({"metadata": {"ownerReferences": [owner_reference(&*cluster)]}});
            self.services.merge(service, patch, Precondition::SameObject).await?;
        }
        self.clusters.remove_finalizer(&cluster, labels::VOLUMES_FINALIZER).await
    }

    async fn dispose_of(
        &self,
        claim: &PersistentVolumeClaim,
        fate: VolumeFate,
    ) -> Result<(), ApiError> {
        let marks = match fate {
            VolumeFate::Delete => return self.delete_claim(claim).await,
            VolumeFate::Release => json!({labels::RELEASED: "true"}),
            VolumeFate::SetAside => json!({labels::RELEASED: "true", labels::SET_ASIDE: "true"}),
        };
        let patch = json!({"metadata": {"labels": marks}});
        self.claims.merge(claim, patch, Precondition::SameObject).await.map(drop)
    }
}

pub fn awaits_volumes(cluster: &EtcdCluster) -> bool {
    cluster.is_ending() && labels::has_finalizer(&cluster.metadata, labels::VOLUMES_FINALIZER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_delete_deletes_and_never_what_was_set_aside() {
        assert_eq!(decide_volume(WhenDeleted::Delete, false, true), VolumeFate::Delete);
        assert_eq!(decide_volume(WhenDeleted::Delete, true, true), VolumeFate::Release);
        assert_eq!(decide_volume(WhenDeleted::Retain, false, true), VolumeFate::Release);
    }

    #[test]
    fn a_cluster_that_never_served_leaves_nothing_for_its_namesake_to_resume() {
        assert_eq!(decide_volume(WhenDeleted::Retain, false, false), VolumeFate::SetAside);
    }
}
