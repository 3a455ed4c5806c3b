//! etcd's cluster version, its downgrade, and the size of its database.

use quorate_core::Version;

use super::{Etcd, Refusal};
use crate::Millis;

/// How often etcd looks at the members' versions.
const MONITOR: Millis = 4000;

impl Etcd {
    /// The version follows the oldest member's upwards, and goes down only in a downgrade.
    pub(super) fn settle_version(&mut self, index: usize) {
        let log = &self.logs[index];
        let Some(leader) = log.leader.and_then(|id| self.server(index, id)) else { return };
        if log.downgrade.is_none() && leader.version.minor == log.minor {
            return;
        }
        let minors = log.seats.iter().map(|seat| Some(self.server(index, seat.id)?.version.minor));
        let Some(minors) = minors.collect::<Option<Vec<_>>>().or(log.downgrade.map(|_| Vec::new()))
        else {
            return;
        };
        let log = &mut self.logs[index];
        match log.downgrade {
            Some((_, since)) if self.now < since + MONITOR => {}
            Some((to, _)) if minors.iter().max() == Some(&to.minor) => log.downgrade = None,
            Some((to, _)) => log.minor = to.minor,
            None => log.minor = minors.into_iter().min().unwrap_or(0).max(log.minor),
        }
    }

    pub(super) fn enable_downgrade(&mut self, log: usize, to: Version) -> Result<(), Refusal> {
        let log = &mut self.logs[log];
        if log.downgrade.is_some() || to.minor + 1 != log.minor {
            return Err(Refusal::BadDowngrade);
        }
        log.downgrade = Some((to, self.now));
        Ok(())
    }

    pub fn is_downgrading(&self, log: usize) -> bool {
        self.logs[log].downgrade.is_some()
    }

    pub fn defragment(&mut self, store: usize) {
        self.stores[store].size = self.logs[self.stores[store].log].in_use;
    }

    /// Clients write until every member's database has this size.
    pub fn grow(&mut self, log: usize, size: u64) {
        let stores = self.stores.iter_mut().filter(|store| store.log == log);
        stores.for_each(|store| store.size = store.size.max(size));
    }
}
