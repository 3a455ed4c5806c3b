//! The requests in a write-ahead log that a database has yet to apply.

use std::{fs, io, path::PathBuf};

use crate::{
    backend::Applied,
    durable::At,
    wal::{self, Record},
};

/// The fields of etcd's InternalRaftRequest: for the v2 store, and the first that is about the
/// cluster's version or a member's attributes.
const V2_REQUEST: u64 = 2;
const FIRST_CLUSTER_REQUEST: u64 = 1300;

/// The unbroken run of entries after those that a database has applied.
///
/// It does not end at the commit index. A follower hears of a commit after the client does, so any
/// entry may have been acknowledged. One that was not is a call that timed out and then happened.
pub struct Tail {
    base: Applied,
    /// Each entry's term, and its request if that is about data.
    entries: Vec<(u64, Option<Vec<u8>>)>,
    committed: u64,
    /// How far the member is known to have come.
    reached: u64,
    after_gap: bool,
    /// Whether the log begins before the cluster held data. That of a restored cluster does not.
    began_empty: Option<bool>,
}

impl Tail {
    pub fn read(segments: &[PathBuf], base: Applied) -> io::Result<Self> {
        let mut tail = Self::new(base);
        for path in segments {
            wal::salvage(&fs::read(path).at(path)?, |record| tail.take(record));
        }
        Ok(tail)
    }

    fn new(base: Applied) -> Self {
        let entries = Vec::new();
        Self { base, entries, committed: 0, reached: 0, after_gap: false, began_empty: None }
    }

    /// How many entries the member had beyond a hole in its log. They cannot be applied.
    pub fn lost(&self) -> u64 {
        self.reached.saturating_sub(self.last())
    }

    /// Whether these entries alone give the member's data.
    pub fn is_whole(&self) -> bool {
        self.base.index == 0 && self.began_empty == Some(true) && self.lost() == 0
    }

    pub fn into_requests(self) -> Vec<Vec<u8>> {
        self.entries.into_iter().filter_map(|(_, request)| request).collect()
    }

    fn last(&self) -> u64 {
        self.base.index + self.entries.len() as u64
    }

    fn last_term(&self) -> u64 {
        self.entries.last().map_or(self.base.term, |(term, _)| *term)
    }

    fn end_at(&mut self, index: u64) {
        self.entries.truncate(index.saturating_sub(self.base.index) as usize);
    }

    fn take(&mut self, record: Record) {
        match record {
            Record::Gap => {
                self.after_gap = true;
                self.began_empty.get_or_insert(false);
            }
            Record::Commit(index) => self.committed = index,
            Record::Snapshot(0) => {}
            Record::Snapshot(index) => {
                self.reached = self.reached.max(index);
                self.began_empty.get_or_insert(false);
            }
            Record::Entry { index, term, request } => {
                if request.is_some() {
                    self.began_empty.get_or_insert(true);
                }
                self.push(index, term, request);
            }
        }
    }

    fn push(&mut self, index: u64, term: u64, request: Option<&[u8]>) {
        self.reached = index;
        // What was lost may have been a new leader's entries, in place of those before the gap.
        let is_doubted = std::mem::take(&mut self.after_gap) && term != self.last_term();
        if is_doubted && index <= self.last() + 1 {
            self.end_at(self.committed);
        }
        // A later record of an index replaces the earlier one, and all that followed it.
        self.end_at(index.saturating_sub(1));
        // An older term than the database's is left over from before a snapshot of the leader.
        if index == self.last() + 1 && term >= self.last_term() {
            let request = request.filter(|request| is_about_data(request));
            self.entries.push((term, request.map(<[u8]>::to_vec)));
        }
    }
}

/// The rest describes the old cluster, and etcd panics at the attributes of a member that it lacks.
fn is_about_data(request: &[u8]) -> bool {
    let mut is_data = !request.is_empty();
    wal::fields(request, |field, _| {
        is_data &= field != V2_REQUEST && field < FIRST_CLUSTER_REQUEST
    });
    is_data
}

#[cfg(test)]
mod tests {
    use super::*;
    use Record::{Commit, Gap, Snapshot};

    /// A request that is only an ID.
    const REQUESTS: [[u8; 2]; 4] = [[8, 0], [8, 1], [8, 2], [8, 3]];

    fn entry(index: u64, term: u64, id: usize) -> Record<'static> {
        Record::Entry { index, term, request: Some(&REQUESTS[id]) }
    }

    fn after<const N: usize>(index: u64, term: u64, records: [Record; N]) -> Tail {
        let mut tail = Tail::new(Applied { index, term });
        records.into_iter().for_each(|record| tail.take(record));
        tail
    }

    fn ids(tail: Tail) -> Vec<u8> {
        tail.into_requests().iter().map(|request| request[1]).collect()
    }

    #[test]
    fn it_goes_past_the_commit_index_but_keeps_nothing_that_a_leader_replaced() {
        let log = [entry(5, 2, 0), Commit(5), entry(6, 2, 1), entry(7, 2, 2), entry(8, 2, 2)];
        assert_eq!(ids(after(5, 2, log)), [1, 2, 2]);
        let log = [entry(6, 2, 1), entry(7, 2, 2), entry(8, 2, 2), entry(7, 3, 3)];
        assert_eq!(ids(after(5, 2, log)), [1, 3]);
        assert_eq!(ids(after(5, 3, [entry(6, 2, 1), Snapshot(5)])), [0; 0]);
    }

    #[test]
    fn a_gap_costs_only_what_cannot_follow_on() {
        assert_eq!(ids(after(5, 2, [entry(3, 2, 0), Gap, entry(5, 2, 0), entry(6, 2, 1)])), [1]);
        assert_eq!(ids(after(5, 2, [entry(6, 2, 1), Gap, entry(7, 2, 2)])), [1, 2]);
        let holed = after(5, 2, [entry(6, 2, 1), Gap, entry(8, 2, 2)]);
        assert_eq!((holed.lost(), ids(holed)), (2, vec![1]));
        let log = [entry(6, 2, 1), Commit(6), entry(7, 2, 2), Gap, entry(8, 3, 3)];
        assert_eq!(ids(after(5, 2, log)), [1]);
    }

    #[test]
    fn only_a_log_from_the_very_beginning_stands_in_for_the_database() {
        let founding = || Record::Entry { index: 1, term: 1, request: None };
        assert!(after(0, 0, [Snapshot(0), founding(), entry(2, 2, 1), Snapshot(2)]).is_whole());
        assert!(!after(0, 0, [founding(), Snapshot(1), entry(2, 2, 1)]).is_whole());
        assert!(!after(0, 0, [founding(), entry(2, 2, 1), Snapshot(9)]).is_whole());
        assert!(!after(0, 0, [entry(7, 2, 1)]).is_whole());
        assert!(!after(0, 0, []).is_whole());
    }
}
