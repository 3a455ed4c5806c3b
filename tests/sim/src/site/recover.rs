//! What `static-pod-agent recover` leaves on a node, when the API's own etcd has lost its quorum.

use std::rc::Rc;

use quorate_core::recovered_name;
use quorate_launcher::Identity;
use quorate_static_pod_agent::record::Record;

use super::Setting;
use crate::{
    kubelet::{Disk, Sandbox},
    scheduler::NodeState,
    world::World,
};

/// It is no configuration's, so the planner restarts the member.
const REVISION: &str = "recovered";

impl World {
    /// A person wipes the other members' nodes, as the command asks, and runs it on a survivor's.
    pub(super) fn recover_by_hand(&mut self) -> Option<()> {
        (self.site.setting == Setting::Adoption && self.weather.rebuilds && self.is_lost())
            .then_some(())?;
        let survivor = self.best_survivor()?.clone();
        let (home, now) = (self.site.homes[&survivor], self.timestamp(self.now));
        let files = self.site.files.get(&home.node)?;
        let old = files.disk.record.clone().filter(|old| !old.lacks_launcher())?;
        let held =
            old.manifest.as_ref().filter(|_| self.nodes[home.node].state == NodeState::Up)?;
        let mut pod = Rc::unwrap_or_clone(files.defined(&held.text)?.1.clone());
        note!(self, "a person runs `static-pod-agent recover` on n{}", home.node);
        let others = self.site.files.keys().copied().filter(|node| *node != home.node);
        others.collect::<Vec<_>>().into_iter().for_each(|node| self.wipe_node(node));

        self.etcd.stop(&survivor);
        self.sandboxes.remove(&survivor);
        let image = self.etcd.image(&self.etcd.stores[self.disks.remove(&survivor)?.store?]);
        let name = recovered_name(&old.incarnation, now.as_second());
        let token = format!("token-{}", self.unique());
        let store = self.etcd.restore(image, &token, &home.endpoint().peer_url)?;
        let (log, id) = (self.etcd.stores[store].log, self.etcd.stores[store].id);
        self.etcd.logs[log].founder_name = Some(name.clone());
        self.disks.insert(
            name.clone(),
            Disk { store: Some(store), has_identity: true, ..Disk::default() },
        );
        self.site.homes.insert(name.clone(), home);
        self.site.ids.insert(name.clone(), id);
        self.note_recovery_by_hand(log);

        let identity = Identity {
            incarnation: old.incarnation.clone(),
            member: name.clone(),
            ..old.identity.clone()
        };
        let changes = [
            (&old.token, token.as_str()),
            (&old.identity.member, &name),
            (&old.identity.incarnation, &old.incarnation),
            (&pod.revision, REVISION),
        ];
        let text = changes.iter().fold(held.text.clone(), |text, (from, to)| {
            text.replace(&format!("\"{from}\""), &format!("\"{to}\""))
        });
        pod.revision = REVISION.to_owned();
        self.sandboxes
            .insert(name.clone(), Sandbox::new(home.node, &Rc::new(pod.clone()), self.now));
        let agent_home = self.site.agent_home();
        let files = self.site.files.get_mut(&home.node)?;
        files.define(agent_home, text.clone(), pod, now);
        let found = files.defined(&text)?.0.clone();
        files.disk.record = Some(Record {
            manifest: Some(found.held()),
            own_args: old.own_args,
            ..Record::new(agent_home, identity.clone(), &token)
        });
        (files.disk.manifest, files.disk.trial, files.disk.verdict) = (Some(found), None, None);
        files.disk.launchers = [(token, None)].into();
        (files.member, files.identity, files.swap) = (name, Some(identity), None);
        self.run_manifests();
        Some(())
    }
}
