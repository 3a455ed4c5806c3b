//! The kubelet's part: it runs what a node's files say, with or without an API.

use std::rc::Rc;

use quorate_core::Role;

use crate::{
    Millis,
    api::Pod,
    kubelet::Sandbox,
    world::{Actor, World},
};

/// What an agent keeps of a member on its node.
#[derive(Default)]
pub struct Record {
    pub token: String,
    pub manifest: Option<Rc<Pod>>,
    /// When the kubelet will notice that the manifest changed, and for which order it did.
    pub swap: Option<(Millis, u64)>,
    /// The revision that the launcher last announced.
    pub ran: Option<String>,
    /// The manifest to go back to, and when, unless the member serves by then.
    pub trial: Option<(Rc<Pod>, Millis)>,
    /// The revision that was rolled back, and the order that it was tried for.
    pub failed: Option<(String, u64)>,
    pub written_for: u64,
    /// The user's flags, if the node had a manifest of kubeadm's.
    pub own_args: Option<Vec<String>>,
}

impl World {
    pub fn run_manifests(&mut self) {
        for name in self.site.records.keys().cloned().collect::<Vec<_>>() {
            if self.nodes[self.site.homes[&name].node].has_kubelet() {
                self.end_trial(&name);
                self.swap_pod(&name);
            }
        }
        let placed = self.sandboxes.keys().filter(|name| self.site.homes.contains_key(*name));
        for name in placed.cloned().collect::<Vec<_>>() {
            self.run_static_pod(name);
        }
        if self.has_api() {
            self.update_mirrors();
        }
    }

    fn end_trial(&mut self, name: &str) -> Option<()> {
        let record = self.site.records.get_mut(name)?;
        let (previous, deadline) = record.trial.clone()?;
        let tried = record.manifest.as_ref()?.revision.clone();
        if record.ran.as_ref() == Some(&tried) && self.etcd.serves(name).is_some() {
            record.trial = None;
        } else if self.now < deadline {
            self.wake_at(Actor::Kubelet, deadline);
        } else {
            (record.trial, record.failed) = (None, Some((tried, record.written_for)));
            (record.manifest, record.swap) = (Some(previous), Some((self.now, record.written_for)));
            note!(self, "{name}: its manifest is rolled back");
        }
        Some(())
    }

    fn swap_pod(&mut self, name: &str) -> Option<()> {
        let record = self.site.records.get_mut(name)?;
        let (time, serial) = record.swap?;
        if self.now < time {
            self.wake_at(Actor::Kubelet, time);
            return None;
        }
        record.swap = None;
        let manifest = record.manifest.clone();
        note!(
            self,
            "{name}: the kubelet swaps its Pod for {:?}",
            manifest.as_ref().map(|it| &it.revision)
        );
        self.stop_static_pod(name, serial);
        let before = self.sandboxes.remove(name);
        self.wake(Actor::Runner);
        let (node, start) = (self.site.homes[name].node, self.now + self.dice.within(1..1500));
        let mut sandbox = Sandbox::new(node, &manifest?, start);
        sandbox.permit_used = before.is_some_and(|it| it.permit_used);
        self.sandboxes.insert(name.to_owned(), sandbox);
        Some(())
    }

    fn run_static_pod(&mut self, name: String) -> Option<()> {
        self.sandboxes.get(&name).filter(|it| self.nodes[it.node].has_kubelet())?;
        let mut sandbox = self.sandboxes.remove(&name)?;
        // Whoever runs the old members shuts down one that has been removed.
        if self.site.old.contains(&name) && self.seat_of(&name).is_none() {
            self.etcd.stop(&name);
            return None;
        }
        let before = sandbox.status.clone();
        self.advance_sandbox(&name, &mut sandbox);
        if let Some(store) =
            self.etcd.store_of(&name).filter(|_| !self.site.ids.contains_key(&name))
        {
            self.site.ids.insert(name.clone(), store.id);
        }
        if sandbox.status != before {
            let has_run = sandbox.status.running || sandbox.status.restarts > 0;
            if let Some(record) = self.site.records.get_mut(&name).filter(|_| has_run) {
                record.ran = Some(sandbox.pod.revision.clone());
            }
            self.wake(Actor::Runner);
            self.wake_at(Actor::Kubelet, self.now + 1000);
        }
        self.sandboxes.insert(name, sandbox);
        Some(())
    }

    /// A guard is ready while the etcd on its node is.
    pub fn run_guard(&mut self, name: &str, guard: &Pod) {
        let ready = self.etcd.serves(name).is_some() && guard.role == Some(Role::Voter);
        if guard.terminating {
            self.put_pod(name, None);
        } else if guard.status.ready != ready {
            self.edit_pod(name, |pod| pod.status.ready = ready);
        }
    }
}
