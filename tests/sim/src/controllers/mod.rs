//! What each controller does around its pure decision: the reads, the writes and their guards.

mod agent;
mod managed_objects;
mod member_pods;
mod membership;
mod signer;
mod snapshots;
mod static_managed_objects;

pub use member_pods::HeldStep;
pub use membership::{Process, STEPS, Sighting};
pub use signer::Certificates;
pub use snapshots::{Backups, File};

use quorate_core::{EtcdCluster, EtcdClusterStatus, EtcdMember, EtcdMemberStatus};

use crate::{
    Millis,
    cache::{Cache, Object},
    world::{Actor, World},
};

const CRASH_BEFORE: &str = "crash before a write";
const CRASH_AFTER: &str = "crash after a write";
const LOST_REPLY: &str = "lost reply";
const STALL: &str = "stall in mid-round";
const LATE_CALL: &str = "late call";
pub const MISHAPS: [&str; 5] = [CRASH_BEFORE, CRASH_AFTER, LOST_REPLY, STALL, LATE_CALL];

impl World {
    fn mishap(&mut self, actor: Actor, name: &'static str) -> bool {
        let happens = self.weather.mishaps > 0 && self.dice.within(0..1000) < self.weather.mishaps;
        if happens {
            self.count("fault", name);
            note!(self, "FAULT {name}: {actor:?}");
        }
        happens
    }

    /// Makes a write, unless a crash comes first. `None` means that the reconcile is over.
    pub fn attempt<T>(
        &mut self,
        actor: Actor,
        write: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if self.mishap(actor, CRASH_BEFORE) {
            self.crash(actor, 500);
            return None;
        }
        let reply = write(self);
        if self.mishap(actor, CRASH_AFTER) {
            self.crash(actor, 500);
            return None;
        }
        let reply = reply.filter(|_| !self.mishap(actor, LOST_REPLY));
        if reply.is_none() {
            self.wake(actor);
        }
        reply
    }

    /// A controller loses all that it had in memory.
    pub fn crash(&mut self, actor: Actor, downtime: Millis) {
        self.caches[actor as usize] = Cache::new(&self.api);
        self.hold(actor, downtime);
        if let Some(Some(process)) = self.processes.get_mut(actor as usize) {
            *process = Process::default();
        }
        if actor == Actor::Runner {
            self.held_step = None;
        }
    }

    fn is_up(&self, actor: Actor) -> bool {
        self.alarms[actor as usize].busy_until <= self.now
    }

    /// Server-side apply of a controller's own status field, guarded by the cluster's UID.
    fn report(
        &mut self,
        actor: Actor,
        seen: &EtcdCluster,
        change: impl FnOnce(&mut EtcdClusterStatus),
    ) -> Option<()> {
        self.attempt(actor, |world| {
            let is_same =
                world.api.has_cluster() && world.api.cluster.metadata.uid == seen.metadata.uid;
            is_same.then(|| world.edit_status(change))
        })?;
        self.cache_reply(actor, Object::Cluster);
        Some(())
    }

    /// The same, for a member.
    fn report_member(
        &mut self,
        actor: Actor,
        seen: &EtcdMember,
        change: impl FnOnce(&mut EtcdMemberStatus),
    ) -> Option<()> {
        let name = seen.metadata.name.as_deref()?;
        self.attempt(actor, |world| {
            world.api.members.get(name).filter(|live| live.metadata.uid == seen.metadata.uid)?;
            world.edit_member(name, |member| change(member.status.get_or_insert_default()));
            Some(())
        })?;
        self.cache_reply(actor, Object::Member(name));
        Some(())
    }
}
