//! What holds data under a cluster's name.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Api, Client, api::ListParams};
use quorate_core::{EtcdCluster, EtcdMember};
use quorate_planner::{Volume, needs_volumes};
use quorate_runtime::{ApiError, Key};

/// Asks the API server, not a cache: a claim that was missed would let a cluster be founded over it.
pub(crate) async fn list_if_needed(
    client: &Client,
    key: &Key,
    cluster: &EtcdCluster,
) -> Result<Vec<Volume>, ApiError> {
    if !needs_volumes(cluster) {
        return Ok(Vec::new());
    }
    let api = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &key.namespace);
    let ours = ListParams::default().labels(&Volume::selector(&key.name));
    let claims = ApiError::call(api.list_metadata(&ours)).await?;
    let mut volumes: Vec<_> = claims.iter().filter_map(|it| Volume::of(&it.metadata)).collect();
    if cluster.incarnation().is_none() {
        let api = Api::<EtcdMember>::namespaced(client.clone(), &key.namespace);
        let members = ApiError::call(api.list_metadata(&ours)).await?;
        volumes.extend(members.iter().filter_map(|it| Volume::of_orphan(&it.metadata)));
    }
    Ok(volumes)
}
