//! Turns a member's objects into facts.

mod lookup;
mod node_affinity;
mod nodes;
mod pod;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use kube::{Resource, core::ObjectMeta};
pub use lookup::Lookups;
pub use nodes::{NodeOutline, better_spots};
pub use pod::starts_with_other_peers;
use quorate_core::{EtcdCluster, EtcdMember, Role, labels};
use quorate_runtime::is_owned_by;
use quorate_workload::{pod::since, trouble};

use crate::build::{Blueprint, bytes};
use crate::{ClaimFacts, ClaimPhase, Facts, ServiceFacts, Slot};

/// A member, and whatever has its name.
#[derive(Clone)]
pub struct Objects {
    pub cluster: Arc<EtcdCluster>,
    pub member: Arc<EtcdMember>,
    pub service: Option<Arc<Service>>,
    pub claim: Option<Arc<PersistentVolumeClaim>>,
    pub pod: Option<Arc<Pod>>,
}

impl Objects {
    /// None if the member is to be left as it is.
    pub fn blueprint(&self) -> Option<Blueprint<'_>> {
        let (cluster, member) = (&self.cluster, &self.member);
        if !cluster.owns(&member.metadata) || cluster.is_ending() {
            return None;
        }
        Some(Blueprint {
            member,
            order: member.order()?,
            incarnation: cluster.incarnation()?,
            joined: cluster.is_held_by_join(),
            service_uid: self.service.as_ref().and_then(|it| it.metadata.uid.as_deref()),
        })
    }

    pub fn facts<'a>(
        &'a self,
        blueprint: &Blueprint<'a>,
        lookups: &'a Lookups,
        now: Timestamp,
    ) -> Facts<'a> {
        Facts {
            paused: self.cluster.spec.paused,
            order: blueprint.order,
            etcd: self.member.view(),
            labelled_role: Role::of(&self.member.metadata),
            certified: self.member.certificate().is_some(),
            reported: self.member.runtime(),
            service: slot(blueprint, self.service.as_deref(), |service| ServiceFacts {
                drifted: blueprint.repaired_service(service) != *service,
            }),
            claim: slot(blueprint, self.claim.as_deref(), |claim| claim_facts(claim, lookups, now)),
            pod: slot(blueprint, self.pod.as_deref(), |found| {
                pod::facts(found, blueprint, lookups, now)
            }),
        }
    }
}

fn slot<'a, K: Resource, T>(
    blueprint: &Blueprint,
    object: Option<&'a K>,
    facts: impl FnOnce(&'a K) -> T,
) -> Slot<T> {
    match object {
        None => Slot::Absent,
        Some(object) if is_ours(blueprint, object.meta()) => Slot::Ours(facts(object)),
        Some(_) => Slot::Taken,
    }
}

/// The owner vouches for a label that was stripped, but not for one that names someone else.
fn is_ours(blueprint: &Blueprint, object: &ObjectMeta) -> bool {
    let owned = is_owned_by(object, blueprint.member);
    [(labels::INCARNATION, blueprint.incarnation), (labels::MEMBER, blueprint.name())]
        .into_iter()
        .all(|(key, ours)| labels::get(object, key).map_or(owned, |found| found == ours))
}

fn claim_facts<'a>(
    claim: &'a PersistentVolumeClaim,
    lookups: &Lookups,
    now: Timestamp,
) -> ClaimFacts<'a> {
    let (meta, spec) = (&claim.metadata, claim.spec.as_ref());
    let requests = spec.and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
    let status = claim.status.as_ref();
    let mut conditions = status.into_iter().flat_map(|it| it.conditions.iter().flatten());
    ClaimFacts {
        name: meta.name.as_deref().unwrap_or_default(),
        phase: match claim_phase(claim) {
            "Bound" => ClaimPhase::Bound,
            "Lost" => ClaimPhase::Lost,
            _ => ClaimPhase::Pending {
                age: since(meta.creation_timestamp.as_ref(), now),
                class_unknown: lookups.class_unknown,
            },
        },
        size: requests.and_then(|requests| bytes(requests.get("storage")?)),
        capacity: status.and_then(|status| bytes(status.capacity.as_ref()?.get("storage")?)),
        resize_pending: conditions
            .any(|it| it.type_ == "FileSystemResizePending" && it.status == "True"),
        class: spec.and_then(|spec| spec.storage_class_name.as_deref()),
        terminating: meta.deletion_timestamp.is_some(),
        set_aside: labels::get(meta, labels::SET_ASIDE).is_some(),
        released: labels::get(meta, labels::RELEASED).is_some(),
        stranded: lookups.stranded,
    }
}

fn claim_phase(claim: &PersistentVolumeClaim) -> &str {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
}
