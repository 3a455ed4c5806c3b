//! Who owns a member's Pod and Service.
//!
//! A deletion with `--cascade=foreground` collects an object's dependents at once, whatever its
//! finalizers, unless they have another owner that stays. So each has an owner that outlives
//! whatever a finalizer is to hold up.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::ObjectMeta;
use quorate_core::{API_VERSION, labels};
use quorate_runtime::{owned_meta, restore_meta};

use super::Blueprint;

const SERVICE: &str = "Service";

impl Blueprint<'_> {
    pub(crate) fn pod_marks(&self) -> ObjectMeta {
        let service = self.service_uid.map(|uid| OwnerReference {
            api_version: "v1".to_owned(),
            kind: SERVICE.to_owned(),
            name: self.name().to_owned(),
            uid: uid.to_owned(),
            ..OwnerReference::default()
        });
        self.owned_also_by(if self.outlives_cluster() { service } else { self.cluster() })
    }

    pub(crate) fn service_marks(&self) -> ObjectMeta {
        match self.outlives_cluster() {
            true => self.ownerless(),
            false => self.owned_also_by(self.cluster()),
        }
    }

    pub(crate) fn ownerless(&self) -> ObjectMeta {
        let mut own = self.labels();
        own.remove(labels::INSTANCE);
        ObjectMeta { owner_references: None, ..owned_meta(self.member, self.name(), own) }
    }

    /// Puts the labels and the owners of `wanted` on `found`, and takes our other ones off.
    pub(crate) fn mark(&self, found: &mut ObjectMeta, wanted: &ObjectMeta) {
        let is_ours = |it: &OwnerReference| {
            it.api_version == API_VERSION || (it.kind == SERVICE && it.name == self.name())
        };
        let is_wanted =
            |it: &OwnerReference| wanted.owner_references.iter().flatten().any(|w| w == it);
        if let Some(owners) = &mut found.owner_references {
            owners.retain(|owner| !is_ours(owner) || is_wanted(owner));
        }
        found.owner_references.take_if(|owners| owners.is_empty());
        restore_meta(found, wanted);
        if wanted.owner_references.is_none() {
            found.labels.get_or_insert_default().remove(labels::INSTANCE);
        }
    }

    /// The old members of a joined etcd need it until it has left them.
    fn outlives_cluster(&self) -> bool {
        self.joined && !self.order.action.releases()
    }

    fn cluster(&self) -> Option<OwnerReference> {
        let mut owners = self.member.metadata.owner_references.iter().flatten();
        let cluster = owners.find(|owner| owner.controller == Some(true))?;
        Some(OwnerReference { controller: None, ..cluster.clone() })
    }

    /// Once its data is released, it goes with its EtcdMember.
    fn owned_also_by(&self, second: Option<OwnerReference>) -> ObjectMeta {
        let mut meta = owned_meta(self.member, self.name(), self.labels());
        let second = second.filter(|_| !self.order.action.releases());
        meta.owner_references.get_or_insert_default().extend(second);
        meta
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::Action;

    use super::*;
    use crate::samples::{blueprint, member, order};

    fn kinds(meta: &ObjectMeta) -> Vec<&str> {
        meta.owner_references.iter().flatten().map(|owner| owner.kind.as_str()).collect()
    }

    #[test]
    fn a_pod_and_its_service_outlive_a_foreground_deletion_until_the_data_is_released() {
        let mut member = member();
        let (api_version, kind) = (API_VERSION.into(), "EtcdCluster".into());
        let cluster =
            OwnerReference { api_version, kind, controller: Some(true), ..Default::default() };
        member.metadata.owner_references = Some(vec![cluster]);
        let (mut pod, mut service) = Default::default();
        let usual = &["EtcdMember", "EtcdCluster"][..];
        for (action, joined, of_pod, of_service) in [
            (Action::Run, false, usual, usual),
            (Action::Run, true, &["EtcdMember", "Service"], &[]),
            (Action::Stop, false, usual, usual),
            (Action::DeleteData, true, &["EtcdMember"], &["EtcdMember"]),
        ] {
            let order = order(action);
            let blueprint =
                Blueprint { joined, service_uid: Some("s"), ..blueprint(&member, &order) };
            blueprint.mark(&mut pod, &blueprint.pod_marks());
            blueprint.mark(&mut service, &blueprint.service_marks());
            assert_eq!((kinds(&pod), kinds(&service)), (of_pod.into(), of_service.into()));
            assert_eq!(labels::get(&service, labels::INSTANCE).is_none(), of_service.is_empty());
        }
    }

    #[test]
    fn a_claim_has_no_owner_and_so_no_label_by_which_it_would_be_pruned() {
        let claim = blueprint(&member(), &order(Action::Run)).claim().metadata;
        assert_eq!((kinds(&claim), labels::get(&claim, labels::INSTANCE)), (vec![], None));
    }
}
