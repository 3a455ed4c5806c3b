//! Brings the EtcdMembers, and the cluster's own metadata, into line with the ledger.

use std::sync::Arc;

use futures::future::join_all;
use kube::ResourceExt;
use quorate_core::{
    EtcdCluster, EtcdMember, Role,
    labels::{self, CA_FINALIZER, JOIN_FINALIZER, MEMBERSHIP_FINALIZER, VOLUMES_FINALIZER},
};
use quorate_planner::{Decision, MemberWrite, Plan, Step};
use quorate_runtime::{ApiError, Cache, Key, Precondition, owned_meta, restore_meta};
use serde_json::json;

/// The label and the finalizers of an EtcdCluster.
pub struct Marks<'a> {
    pub incarnation: &'a str,
    pub finalizers: Vec<&'a str>,
}

impl<'a> Marks<'a> {
    /// `None` if `cluster` has the ones that it should.
    pub fn due(cluster: &'a EtcdCluster, plan: &'a Plan) -> Option<Self> {
        let incarnation = match &plan.decision {
            Decision::Step(Step::Inherit(incarnation)) => incarnation,
            _ => plan.ledger.incarnation.as_ref()?,
        };
        let mut finalizers: Vec<_> = cluster.finalizers().iter().map(String::as_str).collect();
        finalizers.retain(|it| *it != JOIN_FINALIZER || plan.holds_deletion);
        // A deleted object takes no new finalizer.
        if cluster.metadata.deletion_timestamp.is_none() {
            let join = plan.holds_deletion.then_some(JOIN_FINALIZER);
            let needed = [VOLUMES_FINALIZER, CA_FINALIZER].into_iter().chain(join);
            finalizers.extend(needed.filter(|it| !labels::has_finalizer(&cluster.metadata, it)));
        }
        let is_labelled = labels::get(&cluster.metadata, labels::INCARNATION) == Some(incarnation);
        (!is_labelled || finalizers != cluster.finalizers())
            .then_some(Self { incarnation, finalizers })
    }
}

/// The label must be there before any volume is, or a cluster that lost its status could not tell
/// its volumes from a namesake's.
pub(crate) async fn mark_cluster(
    clusters: &Cache<EtcdCluster>,
    cluster: Arc<EtcdCluster>,
    plan: &Plan,
) -> Result<Arc<EtcdCluster>, ApiError> {
    let Some(Marks { incarnation, finalizers }) = Marks::due(&cluster, plan) else {
        return Ok(cluster);
    };
    let patch = json!({"metadata": {"labels": {labels::INCARNATION: incarnation}, "finalizers": finalizers}});
    clusters.merge(&cluster, patch, Precondition::Unchanged).await
}

/// Members are written side by side, and one that fails does not hold up the rest.
pub(crate) async fn write_members(
    cache: &Cache<EtcdMember>,
    cluster: &EtcdCluster,
    seen: &[&EtcdMember],
    writes: &[MemberWrite],
) -> Result<(), ApiError> {
    let by_member = writes.chunk_by(|a, b| subject(a) == subject(b)).map(async |writes| {
        let seen =
            seen.iter().find(|member| member.metadata.name.as_deref() == Some(subject(&writes[0])));
        let mut object = seen.map(|member| Arc::new((*member).clone()));
        for next in writes {
            object = write(cache, cluster, object.as_deref(), next).await?;
        }
        Ok(())
    });
    join_all(by_member).await.into_iter().collect()
}

/// The name of the EtcdMember that is written.
pub fn subject(write: &MemberWrite) -> &str {
    let (MemberWrite::Create { name, .. }
    | MemberWrite::Claim { name, .. }
    | MemberWrite::Assign { name, .. }
    | MemberWrite::Drop { name }) = write;
    name
}

async fn write(
    cache: &Cache<EtcdMember>,
    cluster: &EtcdCluster,
    object: Option<&EtcdMember>,
    write: &MemberWrite,
) -> Result<Option<Arc<EtcdMember>>, ApiError> {
    match (write, object) {
        (MemberWrite::Create { name, spec, role, assignment }, _) => {
            let made = match cache
                .create(&claimed(cluster, EtcdMember::new(name, spec.clone()), *role))
                .await
            {
                Err(taken @ ApiError::AlreadyExists(_)) => {
                    // The cache is behind, or somebody took off the labels by which it is watched.
                    let live = cache.fetch(&cluster.namespace().unwrap_or_default(), name).await?;
                    if let Some(live) =
                        live.filter(|live| live.spec == *spec && !has_labels(cluster, live))
                    {
                        cache.replace(&claimed(cluster, (*live).clone(), *role)).await?;
                    }
                    return Err(taken);
                }
                made => made?,
            };
            cache.apply_status(&made, assignment, Precondition::Unchanged).await.map(Some)
        }
        (MemberWrite::Assign { assignment, .. }, Some(object)) => {
            cache.apply_status(object, assignment, Precondition::Unchanged).await.map(Some)
        }
        (MemberWrite::Claim { role, .. }, Some(object)) => {
            cache.replace(&claimed(cluster, object.clone(), *role)).await.map(Some)
        }
        (MemberWrite::Drop { .. }, Some(object)) => {
            cache.remove_finalizer(object, MEMBERSHIP_FINALIZER).await?;
            cache.delete(object).await.map(|()| None)
        }
        (_, None) => Ok(None),
    }
}

fn has_labels(cluster: &EtcdCluster, member: &EtcdMember) -> bool {
    cluster.owns(&member.metadata)
        && labels::get(&member.metadata, labels::CLUSTER) == cluster.metadata.name.as_deref()
}

/// `member` with our labels, owner and finalizer.
pub fn claimed(cluster: &EtcdCluster, mut member: EtcdMember, role: Option<Role>) -> EtcdMember {
    let name = member.name_any();
    let ours =
        labels::of_member(&cluster.name_any(), cluster.incarnation().unwrap_or_default(), &name);
    let mut wanted = owned_meta(cluster, &name, ours);
    if member.metadata.deletion_timestamp.is_some() {
        // Who owned it when it was deleted tells a person's request from the garbage collector's.
        wanted.owner_references = None;
    } else if !labels::has_finalizer(&member.metadata, MEMBERSHIP_FINALIZER) {
        member.finalizers_mut().push(MEMBERSHIP_FINALIZER.to_owned());
    }
    restore_meta(&mut member.metadata, &wanted);
    member.metadata.namespace = wanted.namespace;
    match role {
        Some(role) => member.labels_mut().insert(labels::ROLE.to_owned(), role.as_str().to_owned()),
        None => member.labels_mut().remove(labels::ROLE),
    };
    member
}

/// Whether it is deleted, and held for a cluster that is gone or going.
pub fn is_orphan(member: &EtcdMember, cluster: Option<&EtcdCluster>) -> bool {
    member.metadata.deletion_timestamp.is_some()
        && labels::has_finalizer(&member.metadata, MEMBERSHIP_FINALIZER)
        && cluster.is_none_or(|it| it.is_ending() || !it.owns(&member.metadata))
}

/// Lets go of deleted members whose cluster is gone or going. Their data does not go with them.
pub(crate) async fn free_orphans(
    clusters: &Cache<EtcdCluster>,
    members: &Cache<EtcdMember>,
    key: &Key,
    cluster: Option<&EtcdCluster>,
) -> Result<(), ApiError> {
    let suspects: Vec<_> =
        members.of(key).into_iter().filter(|member| is_orphan(member, cluster)).collect();
    if suspects.is_empty() {
        return Ok(());
    }
    // The cache of clusters may be behind that of members.
    let live = clusters.fetch(&key.namespace, &key.name).await?;
    let orphans = suspects.iter().filter(|member| is_orphan(member, live.as_deref()));
    join_all(orphans.map(|member| members.remove_finalizer(member, MEMBERSHIP_FINALIZER)))
        .await
        .into_iter()
        .collect()
}
