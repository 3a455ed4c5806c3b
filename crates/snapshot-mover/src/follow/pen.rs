//! What has been seen of etcd, on its way into frames. No I/O.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use prost::Message;
use quorate_core::{fingerprint, names::random_text};
use quorate_etcd::Entry;
use quorate_workload::cipher::Recipients;
use quorate_workload::mover::Follow;

use crate::log::chain::Chain;
use crate::log::frame::{Frame, Header};
use crate::log::names::{Base, Position};
use crate::log::record::{self, Record};

/// A frame ends early at this size, and no more is taken from etcd while so much waits for the store.
const FRAME_BYTES: usize = 2 << 20;
const QUEUE_BYTES: usize = 12 << 20;
/// A restore takes as long to open a frame as to read so many bytes.
const FRAME_COST: u64 = 4096;
/// A day of one look each second. Beyond that, the times of what waits in etcd become vague.
const LOOKS: usize = 86_400;

pub struct Pen {
    /// The header of the next frame, so far.
    pub next: Header,
    /// The last frame that was sealed.
    pub sealed: Position,
    records: Vec<u8>,
    /// Whether the next frame is needed even with no records.
    is_owed: bool,
    pub queue: VecDeque<Frame>,
    /// Looks at etcd that found revisions which the log lacks: when each began and ended, and what it found.
    looks: VecDeque<(Timestamp, Timestamp, i64)>,
    /// The last frame in the store, and the time up to which the store has every change.
    pub stored: Option<Header>,
    pub stored_until: Timestamp,
    /// The first and the last base of this chain.
    pub bases: Option<(Base, Base)>,
    pub wants_base: bool,
    /// The size of the database, and how much of that is in use.
    pub database: u64,
    pub in_use: u64,
    pub leases: BTreeSet<i64>,
    /// Leases that keys have, and the log has not.
    pub new_leases: BTreeSet<i64>,
    /// The auth mark that etcd has and the log has not, with the revision and the time at which it was first seen.
    pub new_auth: Option<((bool, u64), i64, Timestamp)>,
}

impl Pen {
    /// Goes on after `before`, in a run of its own.
    pub fn new(before: Header, job: &Follow) -> Self {
        let run = random_text(RandomState::new().hash_one(std::process::id()), 8);
        let recipients = Some(job.recipients.join(",")).filter(|all| !all.is_empty());
        let recipients = recipients.map(|all| format!("{:016x}", fingerprint(all.as_bytes())));
        Self {
            // The old key must become needless.
            wants_base: !before.is_based || recipients != before.recipients,
            sealed: before.position.clone(),
            is_owed: before.position.sequence == 0,
            stored_until: before.until,
            next: Header {
                position: Position { run, sequence: before.position.sequence + 1 },
                recipients,
                ..before
            },
            records: Vec::new(),
            queue: VecDeque::new(),
            looks: VecDeque::new(),
            stored: None,
            bases: None,
            database: 0,
            in_use: 0,
            leases: BTreeSet::new(),
            new_leases: BTreeSet::new(),
            new_auth: None,
        }
    }

    pub fn after(last: &Frame, chain: &Chain<'_>, job: &Follow) -> Self {
        let parent = Some((last.header.position.run.clone(), last.checksum()));
        let mut pen = Self::new(Header { parent, ..last.header.clone() }, job);
        pen.stored = Some(last.header.clone());
        pen.has_bases(chain);
        pen
    }

    pub fn has_bases(&mut self, chain: &Chain<'_>) {
        self.bases = chain
            .bases
            .first()
            .zip(chain.bases.last())
            .map(|(first, last)| ((*first).clone(), (*last).clone()));
        self.wants_base |= self.bases.is_none();
    }

    pub fn has_stored_base(&mut self, base: Base) {
        let first = self.bases.take().map_or(base.clone(), |(first, _)| first);
        (self.bases, self.is_owed) = (Some((first, base)), true);
    }

    /// etcd had `revision` at some moment from `began` to `ended`.
    pub fn has_looked(&mut self, began: Timestamp, ended: Timestamp, revision: i64) {
        let is_crowded = self.looks.len() >= LOOKS;
        match self.looks.back_mut() {
            Some(last) if last.2 == revision => last.0 = began,
            _ if is_crowded => {}
            _ => self.looks.push_back((began, ended, revision)),
        }
        self.pass_looks();
    }

    fn pass_looks(&mut self) {
        while let Some((began, ..)) = self.looks.pop_front_if(|look| look.2 <= self.next.revision) {
            self.next.until = self.next.until.max(began);
        }
        if !self.has_unstored() {
            self.stored_until = self.next.until;
        }
    }

    /// `changes` are whole revisions. An error is a gap.
    pub fn take(&mut self, changes: Vec<Entry>, arrived: Timestamp) -> Result<()> {
        let mut changes = changes.into_iter().peekable();
        while let Some(revision) = changes.peek().map(|change| change.mod_revision) {
            ensure!(
                revision == self.next.revision + 1,
                "etcd went from revision {} to {revision}",
                self.next.revision
            );
            let changes = Vec::from_iter(std::iter::from_fn(|| {
                changes.next_if(|it| it.mod_revision == revision)
            }));
            self.new_leases.extend(
                changes
                    .iter()
                    .map(|it| it.lease)
                    .filter(|it| *it != 0 && !self.leases.contains(it)),
            );
            let (time, last_of_that_time) =
                self.looks.front().map_or((arrived, revision), |(_, ended, last)| (*ended, *last));
            let (since, seen) = (self.next.until.as_millisecond(), time.as_millisecond());
            (self.next.revision, self.next.marks.changes) =
                (revision, Some(record::digest(&changes)));
            self.write(&Record { revision, seen, since, changes, ..Record::default() });
            // Otherwise the window would end before the time of its last change.
            if revision >= last_of_that_time {
                self.next.until = self.next.until.max(time);
            }
            self.pass_looks();
        }
        Ok(())
    }

    pub fn write(&mut self, record: &Record) {
        // A Vec has room for anything.
        let _ = record.encode_length_delimited(&mut self.records);
    }

    pub fn has_unstored(&self) -> bool {
        !self.records.is_empty() || !self.queue.is_empty()
    }

    pub fn has_large_frame(&self) -> bool {
        self.records.len() >= FRAME_BYTES
    }

    pub fn is_full(&self) -> bool {
        self.queue.iter().map(|frame| frame.bytes.len()).sum::<usize>() >= QUEUE_BYTES
    }

    /// Ends the frame, if there is any cause for one.
    pub fn seal(&mut self, recipients: &Recipients) -> Result<()> {
        if self.records.is_empty() && !self.is_owed {
            return Ok(());
        }
        self.next.is_based =
            self.bases.as_ref().is_some_and(|(first, _)| first.revision <= self.next.revision);
        self.next.marks.since_base += FRAME_COST + self.records.len() as u64;
        let frame = Frame::seal(self.next.clone(), &self.records, recipients)?;
        (self.records, self.is_owed, self.sealed) = (Vec::new(), false, self.next.position.clone());
        self.next.parent = Some((self.sealed.run.clone(), frame.checksum()));
        self.next.position.sequence += 1;
        self.queue.push_back(frame);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::{ClusterId, Period};

    use super::*;
    use crate::log::names::at;

    #[test]
    fn the_window_reaches_the_time_of_a_change_that_a_look_saw_first() {
        let job = Follow {
            members: Vec::new(),
            cluster_id: None,
            store: serde_json::from_str(r#"{"url": "pvc://claim"}"#).unwrap(),
            prefix: String::new(),
            writer: String::new(),
            interval: Period(std::time::Duration::from_secs(1)),
            recipients: Vec::new(),
        };
        let mut pen = Pen::new(Header::origin("log", ClusterId(1), 1, 1, at(100)), &job);
        let change = |mod_revision| vec![Entry { mod_revision, ..Entry::default() }];
        pen.has_looked(at(200), at(210), 3);
        pen.take(change(2), at(220)).unwrap();
        assert_eq!(pen.next.until, at(100));
        pen.take(change(3), at(230)).unwrap();
        let seen = record::all(&pen.records).map(|record| record.unwrap().seen);
        assert_eq!((Vec::from_iter(seen), pen.next.until), (vec![210, 210], at(210)));
    }
}
