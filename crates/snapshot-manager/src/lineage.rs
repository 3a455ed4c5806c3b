//! Which snapshots are a cluster's own. No I/O.
//!
//! A copy that a backup tool makes has the cluster's name, its incarnation and perhaps its status,
//! but each of its objects has a new UID. So has an EtcdCluster that was deleted and applied again,
//! but that one finds the very EtcdSnapshots that were taken for it.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use quorate_core::{ClusterId, EtcdCluster, EtcdSnapshot, Stored, fingerprint, names};
use quorate_workload::catalog::{self, Entry};

#[derive(Clone, Debug)]
pub struct Lineage {
    /// These two are in the names of the files that it writes.
    pub prefix: String,
    pub writer: String,
    /// The highest revision that this writer is known to have stored.
    pub reached: i64,
    /// Static pods may hold the API's own objects. A copy of those has the same UIDs, and only
    /// etcd's ID tells it from the original.
    pub cluster_id: Option<ClusterId>,
}

impl Lineage {
    /// None until the cluster is known well enough.
    pub fn of(cluster: &EtcdCluster, snapshots: &[Arc<EtcdSnapshot>]) -> Option<Self> {
        let cluster_id = match cluster.static_pods() {
            Some(_) => Some(cluster.status.as_ref()?.ledger.cluster_id?),
            None => None,
        };
        let prefix = catalog::prefix(&cluster.name_any(), cluster.incarnation()?);
        let mut lineage = Self { prefix, writer: String::new(), reached: 0, cluster_id };
        let own: Vec<_> = snapshots.iter().filter_map(|it| lineage.taken_here(it)).collect();
        let writers: BTreeSet<_> = own.iter().filter_map(Entry::writer).collect();
        let is_current = |writer: &str| !writers.contains(&*catalog::successor(writer));
        let newest = own.iter().filter(|it| it.writer().is_some_and(is_current)).max();
        let inherited = newest.and_then(Entry::writer).map(str::to_owned);
        lineage.writer = inherited.unwrap_or_else(|| lineage.mark(cluster.uid()));
        lineage.reached = newest.map_or(0, |it| it.revision);
        Some(lineage)
    }

    fn mark(&self, uid: Option<String>) -> String {
        let id = self.cluster_id.map(|id| id.to_string()).unwrap_or_default();
        names::random_text(fingerprint((uid.unwrap_or_default() + &id).as_bytes()), 10)
    }

    /// What status says of a snapshot that has just been stored. It is true of no copy.
    pub fn seal(&self, snapshot: &EtcdSnapshot, stored: &Stored) -> Option<String> {
        let is_successors = self.entry(stored)?.writer() == Some(&catalog::successor(&self.writer));
        (self.is_writer_of(stored) || is_successors).then(|| self.mark(snapshot.uid()))
    }

    fn entry(&self, stored: &Stored) -> Option<Entry> {
        Entry::parse(&stored.file).filter(|entry| entry.prefix == self.prefix)
    }

    fn is_writer_of(&self, stored: &Stored) -> bool {
        self.entry(stored).is_some_and(|entry| entry.writer() == Some(&self.writer))
    }

    fn taken_here(&self, snapshot: &EtcdSnapshot) -> Option<Entry> {
        let seal = snapshot.status.as_ref()?.seal.as_ref()?;
        self.entry(snapshot.stored()?).filter(|_| *seal == self.mark(snapshot.uid()))
    }

    /// The snapshot that a recovery would begin from. `was` is the one that status has. One that
    /// this cluster wrote goes before any that it only knows of, or wrote before it was rolled back.
    pub fn last(
        &self,
        was: Option<&Stored>,
        snapshots: &[Arc<EtcdSnapshot>],
        now: Timestamp,
    ) -> Option<Stored> {
        let is_gone = |stored: &Stored| {
            let is_it = |it: &Stored| it.file == stored.file;
            snapshots.iter().any(|it| {
                (it.is_file_unwanted() || it.is_missing()) && it.stored().is_some_and(is_it)
            })
        };
        let known =
            snapshots.iter().filter_map(|it| Some((it.stored()?, self.taken_here(it).is_some())));
        known
            .chain(was.map(|stored| (stored, self.is_writer_of(stored))))
            .filter_map(|(stored, is_own)| {
                let is_current = is_own && self.is_writer_of(stored);
                Some((stored, (is_current, is_own, self.entry(stored)?.recency(now))))
            })
            .filter(|(stored, _)| !is_gone(stored))
            .max_by_key(|(_, rank)| *rank)
            .map(|(stored, _)| stored.clone())
    }
}
