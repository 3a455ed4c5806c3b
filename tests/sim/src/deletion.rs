//! A person deletes the EtcdCluster, and applies it again once it is gone, unless it had joined an etcd.

use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use quorate_core::{EtcdCluster, EtcdMember, WhenDeleted};

use crate::{
    site::Setting,
    world::{Actor, World},
};

impl World {
    pub fn delete_cluster(&mut self) -> Option<()> {
        matches!(self.site.setting, Setting::Pods | Setting::StaticPods | Setting::JoinAsPods)
            .then_some(())?;
        self.may_lose_status().then_some(())?;
        if !self.is_static() && self.dice.percent(30) {
            self.edit_spec(|spec| spec.storage.when_deleted = WhenDeleted::Delete);
        }
        note!(self, "      {:?}", self.api.cluster.spec.storage.when_deleted);
        let now = Time(self.timestamp(self.now));
        self.edit_cluster(|cluster| cluster.metadata.deletion_timestamp = Some(now));
        self.collect_if_gone();
        Some(())
    }

    pub fn may_lose_status(&self) -> bool {
        self.api.cluster.metadata.deletion_timestamp.is_none() && !self.is_fenced_by_status()
    }

    /// By compare-and-swap.
    pub fn remove_finalizer(&mut self, actor: Actor, seen: &EtcdCluster, name: &str) -> Option<()> {
        self.attempt(actor, |world| {
            std::ptr::eq(seen, &*world.api.cluster).then_some(())?;
            note!(world, "{actor:?} removes the finalizer {name}");
            world.edit_cluster(|cluster| {
                cluster.metadata.finalizers.iter_mut().for_each(|all| all.retain(|it| it != name));
            });
            world.collect_if_gone();
            Some(())
        })
    }

    /// The garbage collector and the person race each other.
    fn collect_if_gone(&mut self) {
        if self.api.has_cluster() {
            return;
        }
        note!(self, "the EtcdCluster is gone");
        self.edit_cluster(|cluster| cluster.status = None);
        self.put_budget(None);
        self.has_service = false;
        self.certificates.secrets.clear();
        self.witness.forget_status();
        self.site.outlived.extend(self.site.files.values().map(|files| files.member.clone()));
        self.collect_members();
        if self.site.setting == Setting::JoinAsPods {
            return;
        }
        let longest = self.dice.one_of([500, 15_000]);
        let delay = self.dice.within(1..longest);
        self.after(delay, Self::apply_again);
    }

    /// The garbage collector deletes the EtcdMembers whose owner is gone.
    pub fn collect_members(&mut self) {
        let delay = self.dice.within(1..1000);
        self.after(delay, |world| {
            let uid = world.api.cluster.metadata.uid.clone().filter(|_| world.api.has_cluster());
            let is_owned = |member: &Rc<EtcdMember>| {
                let mut owners = member.metadata.owner_references.iter().flatten();
                owners.any(|owner| Some(&owner.uid) == uid.as_ref())
            };
            for (name, _) in world.api.members.clone().iter().filter(|(_, it)| !is_owned(it)) {
                world.delete_member(name);
            }
        });
    }

    fn apply_again(&mut self) {
        note!(self, "a person applies the EtcdCluster again");
        let uid = Some(self.unique().to_string());
        self.edit_cluster(|cluster| {
            let ObjectMeta { name, namespace, .. } = std::mem::take(&mut cluster.metadata);
            let generation = Some(1);
            cluster.metadata =
                ObjectMeta { name, namespace, uid, generation, ..Default::default() };
            cluster.spec.bootstrap.restore = None;
        });
    }
}
