//! Checks on what the deletion of an EtcdCluster leaves, and on what its namesake makes of that.

use quorate_core::{Ledger, WhenDeleted};
use quorate_member_pods::VolumeFate;

use crate::{Millis, world::World};

impl World {
    /// member-pods disposes of a claim, because the EtcdCluster is being deleted.
    pub fn check_volume_fate(&mut self, name: &str, fate: VolumeFate) {
        let is_retained = self.api.cluster.spec.storage.when_deleted == WhenDeleted::Retain;
        let has_writes = self.witness.acknowledged > 0 && self.has_sound_vote(name);
        match fate {
            VolumeFate::Delete if is_retained || self.api.claims[name].set_aside => {
                self.fail(format!("the volume of {name} was to outlive its cluster"));
            }
            VolumeFate::SetAside if has_writes => {
                self.fail(format!("the volume of {name} has served, and cannot be resumed"));
            }
            _ => self.witness.harmed_at = self.now,
        }
    }

    /// The finalizer goes that holds a deletion until our members have left the etcd that they joined.
    pub fn check_has_left(&mut self, look: Millis) {
        let is_probed = |name: &String| self.nodes[self.site.homes[name].node].answers_probes();
        let could_leave = self
            .old_seats()
            .any(|(name, _)| self.etcd.serves(name) == self.witness.log && is_probed(name));
        let stays = self.api.members.keys().find(|name| self.votes(name));
        if let Some(name) = stays.filter(|_| could_leave && !self.is_overtaken(look)) {
            self.fail(format!("the EtcdCluster may go while {name} votes beside old members"));
        }
    }

    /// `ledger` is about to be written.
    pub(super) fn check_incarnation(&mut self, ledger: &Ledger) {
        if ledger.incarnation.is_none() || ledger.incarnation == self.witness.incarnation {
            return;
        }
        if std::mem::replace(&mut self.witness.incarnation, ledger.incarnation.clone()).is_none() {
            return;
        }
        let is_kept = |name: &&String| {
            self.has_sound_vote(name) && self.api.claims.get(*name).is_some_and(|it| !it.set_aside)
                || self.has_sound_vote(name) && self.is_static()
        };
        if let Some(name) = self.disks.keys().find(is_kept) {
            self.fail(format!("a namesake starts empty, though the data of {name} was kept"));
        }
        self.count("outcome", "a deleted cluster is founded anew");
        let witness = &mut self.witness;
        (witness.log, witness.acknowledged, witness.strength) = (None, 0, 0);
        witness.recovery = Default::default();
    }
}
