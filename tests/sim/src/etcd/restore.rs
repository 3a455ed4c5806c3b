//! Copies of a member's data, and the clusters that are made from them.

use quorate_core::{ClusterId, PeerUrl};

use super::{Etcd, Store};

/// Where the revisions of a restored cluster begin. They then follow the clock, as the launcher's do.
const BUMP: i64 = 1_000_000_000;

/// A snapshot, or the data of a survivor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub cluster_id: ClusterId,
    pub revision: i64,
    /// The minor version that it is laid out for. An older etcd does not start on it.
    pub minor: u16,
}

impl Etcd {
    pub fn revision(&self, store: &Store) -> i64 {
        self.logs[store.log].bump + store.applied.cast_signed()
    }

    pub fn newest_revision(&self, log: usize) -> i64 {
        self.logs[log].bump + self.logs[log].length.cast_signed()
    }

    pub fn image(&self, store: &Store) -> Image {
        let log = &self.logs[store.log];
        Image { cluster_id: log.cluster_id, revision: self.revision(store), minor: log.minor }
    }

    /// Makes the data of a new cluster of one. Nothing is left of the old members, learners or alarms.
    pub fn restore(&mut self, image: Image, token: &str, own: &PeerUrl) -> Option<usize> {
        let store = self.found(token, std::slice::from_ref(own), own)?;
        let log = &mut self.logs[self.stores[store].log];
        (log.origin, log.minor) = (Some(image), image.minor);
        log.bump = BUMP + self.now.cast_signed();
        Some(store)
    }
}
