//! Checks on the snapshots in the store.

use crate::{controllers::File, world::World};

impl World {
    /// A file is about to be deleted, because `newer` was stored.
    pub fn check_pruning(&mut self, name: &str, newer: &File) {
        let File { image, scheduled_by } = &self.backups.files[name];
        if scheduled_by.is_none() || *scheduled_by != newer.scheduled_by {
            self.fail(format!("{name} was pruned, and is not of this cluster's schedule"));
        } else if image.revision > newer.image.revision {
            self.fail(format!("{name} was pruned for an older snapshot"));
        }
        self.count("outcome", "a snapshot is pruned");
    }

    /// What the backups of a cluster that serves lack in the end.
    pub fn lack_of_backups(&self) -> Option<&'static str> {
        let files = &self.backups.files;
        let prefix = quorate_workload::catalog::prefix("c", self.api.cluster.incarnation()?);
        let has_own = files.keys().any(|name| name.starts_with(&prefix));
        if self.backups.snapshots.iter().any(|snapshot| snapshot.stored().is_none()) {
            Some("a snapshot is not stored")
        } else if self.last_snapshot().map_or(has_own, |name| !files.contains_key(name)) {
            Some("status does not lead to a snapshot that the store has")
        } else {
            None
        }
    }
}
