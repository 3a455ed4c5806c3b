//! What becomes of the volumes when their EtcdCluster is deleted.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ListParams};
use quorate_core::{EtcdCluster, WhenDeleted, labels};
use quorate_runtime::{ApiError, Guard, Key};
use serde_json::json;

use crate::MemberPods;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeFate {
    Delete,
    /// Keep it, labelled so that a later cluster of the same name need not wait for it.
    Release,
}

pub fn decide_volume(when_deleted: WhenDeleted, set_aside: bool) -> VolumeFate {
    match when_deleted {
        WhenDeleted::Delete if !set_aside => VolumeFate::Delete,
        WhenDeleted::Delete | WhenDeleted::Retain => VolumeFate::Release,
    }
}

impl MemberPods {
    /// It does not wait for the claims to go: their Pods pin them until the cluster is gone.
    pub(crate) async fn let_go(&self, key: &Key) -> Result<(), ApiError> {
        let cluster = self.clusters.fetch(&key.namespace, &key.name).await?;
        let Some(cluster) = cluster.filter(|cluster| awaits_volumes(cluster)) else {
            return Ok(());
        };
        // The cache may lack a claim that was made a moment ago.
        let params = ListParams::default().labels(&format!("{}={}", labels::CLUSTER, key.name));
        let claims = ApiError::call(self.claims.api(&key.namespace).list(&params)).await?;
        for claim in claims.iter().filter(|claim| cluster.owns(&claim.metadata)) {
            match self.dispose_of(claim, cluster.spec.storage.when_deleted).await {
                // Trying for ever would hang the deletion, and data that is left does no harm.
                Err(ApiError::Rejected(cause)) => {
                    tracing::warn!(claim = claim.name_any(), "leaving a volume as it is: {cause}");
                }
                Ok(()) | Err(ApiError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.clusters.remove_finalizer(&cluster, labels::VOLUMES_FINALIZER).await
    }

    async fn dispose_of(
        &self,
        claim: &PersistentVolumeClaim,
        when_deleted: WhenDeleted,
    ) -> Result<(), ApiError> {
        let has = |label| labels::get(&claim.metadata, label).is_some();
        match decide_volume(when_deleted, has(labels::SET_ASIDE)) {
            VolumeFate::Release if has(labels::RELEASED) => Ok(()),
            VolumeFate::Release => {
                let patch = json!({"metadata": {"labels": {labels::RELEASED: "true"}}});
                self.claims.merge(claim, patch, Guard::SameObject).await.map(drop)
            }
            VolumeFate::Delete => self.delete_claim(claim).await,
        }
    }
}

pub(crate) fn awaits_volumes(cluster: &EtcdCluster) -> bool {
    cluster.metadata.deletion_timestamp.is_some()
        && labels::has_finalizer(&cluster.metadata, labels::VOLUMES_FINALIZER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_delete_deletes_and_never_what_was_set_aside() {
        assert_eq!(decide_volume(WhenDeleted::Delete, false), VolumeFate::Delete);
        assert_eq!(decide_volume(WhenDeleted::Delete, true), VolumeFate::Release);
        assert_eq!(decide_volume(WhenDeleted::Retain, false), VolumeFate::Release);
    }
}
