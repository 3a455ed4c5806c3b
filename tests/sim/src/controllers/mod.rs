//! What each controller does around its pure decision: the reads, the writes and their guards.

mod agent;
mod member_pods;
mod membership;
mod products;
mod signer;
mod snapshots;
mod static_products;

pub use member_pods::HeldStep;
pub use membership::{Process, STEPS, Sighting};
pub use signer::Keyring;
pub use snapshots::{Backups, File};

use crate::{
    Millis,
    api::{Cache, Objects},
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
    fn attempt<T>(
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
            *process = Process::new(self.now + downtime);
        }
        if actor == Actor::Runner {
            self.held_step = None;
        }
    }

    fn is_up(&self, actor: Actor) -> bool {
        self.alarms[actor as usize].busy_until <= self.now
    }

    fn read_cache(&mut self, actor: Actor) -> Objects {
        let cache = &mut self.caches[actor as usize];
        let behind_until = cache.refresh(&self.api, self.now, &mut self.dice);
        let seen = cache.seen.clone();
        if let Some(time) = behind_until {
            self.wake_at(actor, time);
        }
        seen
    }
}
