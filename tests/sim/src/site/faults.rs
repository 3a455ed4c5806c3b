//! What people do to nodes and to a join: as faults, and afterwards where status asks for it.

use std::rc::Rc;

use quorate_core::condition;
use quorate_planner::Request;

use super::{Files, Setting};
use crate::{
    scheduler::{Node, NodeState},
    world::{Actor, World},
};

impl World {
    /// Selects or deselects a node, once the first members have their records.
    pub fn relabel_node(&mut self, selected: bool) -> Option<()> {
        (self.is_static() && !self.api.members.is_empty()).then_some(())?;
        let others = (0..self.nodes.len()).filter(|it| self.nodes[*it].selected != selected);
        let node = self.dice.pick(others)?;
        note!(self, "      n{node}");
        self.nodes[node].selected = selected;
        Some(())
    }

    /// It comes back with its name and its address, and none of a member's files.
    pub fn rebuild_node(&mut self) -> Option<()> {
        let name = self.victim().filter(|_| self.is_static())?;
        let node = self.site.homes.get(&name)?.node;
        (self.nodes[node].state == NodeState::Up).then_some(())?;
        self.upset(node, NodeState::Off);
        self.wipe_node(node);
        Some(())
    }

    pub(super) fn wipe_node(&mut self, node: usize) {
        let files = self.site.files.remove(&node).unwrap_or_default();
        self.etcd.stop(&files.member);
        self.sandboxes.remove(&files.member);
        self.disks.remove(&files.member);
        self.site.archives.retain(|name, _| self.site.homes[name].node != node);
        self.witness.harmed_at = self.now;
    }

    /// Selects the nodes of a deleted cluster that is to be resumed. Otherwise clears each node of
    /// an etcd that is no member.
    fn see_to_nodes_in_use(&mut self) {
        let is_unknown = |name: &str| {
            self.api.cluster.incarnation().is_none()
                || (self.api.ledger().member(name).is_none() && self.seat_of(name).is_none())
        };
        let files = self
            .site
            .files
            .iter()
            .filter(|(_, files)| files.disk.manifest.is_some() || files.disk.data.has_log);
        let unknown = files.filter(|(_, files)| is_unknown(&files.member));
        let unknown: Vec<_> = unknown.map(|(node, _)| *node).collect();
        let all_are_selected = unknown.iter().all(|node| self.nodes[*node].selected);
        for node in unknown {
            note!(self, "a person sees to n{node}");
            match self.api.cluster.incarnation() {
                None if !all_are_selected => self.nodes[node].selected = true,
                _ => self.wipe_node(node),
            }
        }
        self.wake(Actor::Runner);
    }

    pub fn complete_join(&mut self) -> Option<()> {
        self.edit_spec(|spec| spec.bootstrap.join.iter_mut().for_each(|it| it.complete = true))
    }

    pub fn manage_api_servers(&mut self, manage: bool) -> Option<()> {
        self.edit_spec(|spec| {
            spec.static_pods.iter_mut().for_each(|it| it.manage_api_servers = manage)
        })
    }

    pub fn look_after_site(&mut self) {
        if self.site.setting == Setting::Pods {
            return;
        }
        // Nothing replaces a healthy member whose manifest can no longer be changed.
        if let Some(node) = self.nodes.iter().position(|it| it.state == NodeState::KubeletDead) {
            self.set_node(node, NodeState::Up);
        }
        if !self.events.is_empty() {
            return;
        }
        if !self.has_api() {
            self.recover_by_hand();
            self.mend_manifests_by_hand();
            return self.point_api_servers_by_hand();
        }
        let ready = condition::find(&self.api.ledger().conditions, condition::READY);
        match ready.map_or("", |ready| ready.reason.as_str()) {
            "NoNode" => {
                note!(self, "a person adds a node");
                self.nodes.push(Node::new(self.nodes.len()));
            }
            "NodeInUse" => self.see_to_nodes_in_use(),
            "StartFailed" => _ = self.put_off_upgrade(),
            "APIServerDepends" => {
                _ = self.manage_api_servers(true).or_else(|| self.complete_join())
            }
            "OldMemberUnhealthy" => _ = self.complete_join(),
            "NothingToTakeOver" => _ = self.name_another_endpoint(),
            _ => {}
        }
        self.remove_dead_old_member();
    }

    /// A new minor version is never rolled back, and without an API no better order can come.
    fn mend_manifests_by_hand(&mut self) {
        let is_bad = |flag: &String| flag == "--bad";
        for files in self.site.files.values_mut() {
            let is_on_trial = files.disk.trial.as_ref().is_some_and(|trial| trial.is_open());
            let manifest = files
                .manifests
                .iter_mut()
                .rfind(|(found, _)| !is_on_trial && Some(found) == files.disk.manifest.as_ref());
            let manifest = manifest.map(|(_, pod)| pod).filter(|pod| {
                pod.config.image.is_some() || pod.config.etcd.extra_args.iter().any(is_bad)
            });
            let Some(manifest) = manifest else { continue };
            let config = Rc::make_mut(&mut Rc::make_mut(manifest).config);
            config.image = None;
            config.etcd.extra_args.retain(|flag| !is_bad(flag));
            files.swap = Some((self.now, 0));
            *self.tally.entry(("work", "manifests mended by hand")).or_default() += 1;
        }
        self.wake(Actor::Kubelet);
    }

    /// The snapshot before an upgrade waits for a member that was rolled back to kubeadm's manifest,
    /// and that member waits for the snapshot.
    fn put_off_upgrade(&mut self) -> Option<()> {
        let is_rolled_back =
            |files: &&Files| files.disk.trial.as_ref().is_some_and(|it| it.has_failed());
        let pod = &self.sandboxes.get(&self.site.files.values().find(is_rolled_back)?.member)?.pod;
        let version = pod.config.version;
        (pod.is_foreign() && self.api.cluster.spec.backup.is_some()).then_some(())?;
        self.edit_spec(|spec| spec.version = version)
    }

    fn name_another_endpoint(&mut self) -> Option<()> {
        let name = self.serving_member(1)?;
        let endpoints = vec![self.site.homes.get(&name)?.endpoint().client_url()];
        self.edit_spec(|spec| {
            spec.bootstrap.join.iter_mut().for_each(|it| it.endpoints.clone_from(&endpoints))
        })
    }

    /// Until ours have all joined, that is up to whoever runs the old members.
    fn remove_dead_old_member(&mut self) -> Option<()> {
        let (ours, target) = (
            self.log()?.voters().count() - self.old_seats().count(),
            self.api.cluster.spec.target(),
        );
        (ours < target || target == 0).then_some(())?;
        let is_dead = |name: &String| self.nodes[self.site.homes[name].node].is_gone();
        let id = self.old_seats().find(|(name, _)| is_dead(name))?.1.id;
        let via = self.serving_member(1)?;
        self.etcd.call(&via, &Request::Remove(id)).ok()?;
        note!(self, "a person removes the dead old member {id}");
        Some(())
    }
}
