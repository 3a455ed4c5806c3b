//! When to collect hashes of the voters' data.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use quorate_core::{EtcdCluster, condition};

use super::answer::Look;
use super::stored::ledger;

/// What each serving voter holds at the revision that [`Audit::due`] gave, after a linearizable read.
pub type Hashes = BTreeMap<String, Digest>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    /// Of all its data.
    Hash { hash: u32, compact_revision: i64 },
    /// A large database is compared a part at a time. Voters with an equal part get one number, and
    /// once all parts were, each gets the same `Hash`.
    Part(usize),
    /// The voter does not have that revision, though it has applied the whole log.
    Behind,
}

/// When hashes were last collected. Losing this only brings the next comparison forward.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    last: Option<Timestamp>,
    members: Vec<String>,
    /// How many comparisons in a row have lacked a hash, or had hashes that cannot be compared.
    failures: u32,
    /// Whether some parts of the data have been compared, and others have yet to be.
    is_sweeping: bool,
    /// Whether that sweep is the first for one of the members.
    has_newcomer: bool,
}

/// How soon a comparison that failed, or found a fault, is repeated.
const RETRY_SECONDS: i64 = 5;
/// How many parts of a sweep are compared in one `healing.consistencyInterval`.
const PARTS: u32 = 20;
/// The least time between two parts, for when the result is awaited.
const HURRIED: Duration = Duration::from_secs(1);

impl Audit {
    /// The time between two parts, while a sweep is under way.
    pub fn pace(&self, cluster: &EtcdCluster) -> Option<Duration> {
        let consistent = condition::holds(&ledger(cluster).conditions, condition::CONSISTENT);
        let at_rest = (cluster.spec.healing.consistency_interval.0 / PARTS).max(HURRIED);
        let is_awaited = self.has_newcomer || consistent != Some(true);
        (self.is_sweeping && self.failures == 0).then_some(if is_awaited {
            HURRIED
        } else {
            at_rest
        })
    }

    /// The revision at which to collect hashes now, if it is time to.
    pub fn due(&self, cluster: &EtcdCluster, look: &Look, now: Timestamp) -> Option<i64> {
        let serving = || look.iter().filter(|(_, answer)| answer.serves());
        let consistent = condition::holds(&ledger(cluster).conditions, condition::CONSISTENT);
        let alarmed = serving().any(|(_, answer)| !answer.corrupt.is_empty());
        let at_rest = cluster.spec.healing.consistency_interval.0.as_secs().cast_signed();
        let interval = match (consistent, self.failures) {
            (Some(true), 0) if alarmed => 0,
            (Some(true), 0) => at_rest,
            (_, 0) => RETRY_SECONDS,
            // An idle cluster that is compacted at its last revision has no hash until it is written.
            (_, failures) => (RETRY_SECONDS << (failures - 1).min(16)).min(at_rest),
        };
        let interval =
            self.pace(cluster).map_or(interval, |it| interval.min(it.as_secs().cast_signed()));
        let elapsed = self.last.is_none_or(|last| now.duration_since(last).as_secs() >= interval);
        let joined = serving().any(|(name, _)| !self.members.contains(name));
        let changed = consistent == Some(false) && serving().count() != self.members.len();
        // The highest, so that a member that skipped writes cannot hide behind a common past.
        serving().map(|(_, answer)| answer.revision).max().filter(|_| elapsed || joined || changed)
    }

    /// Call after every round. `hashes` is what was collected, if anything was due and the ledger
    /// that judged it has been written.
    pub fn note(&mut self, look: &Look, hashes: Option<&Hashes>, now: Timestamp) {
        let Some(hashes) = hashes else {
            // A voter that was away is compared again when it returns.
            self.members.retain(|name| look.get(name).is_some_and(|answer| answer.serves()));
            return;
        };
        let serving = look.iter().filter(|(_, answer)| answer.serves());
        let serving: Vec<_> = serving.map(|(name, _)| name.clone()).collect();
        self.has_newcomer |= serving.iter().any(|name| !self.members.contains(name));
        self.members = serving;
        let complete = hashes.len() == self.members.len() && comparable(hashes.values());
        self.failures = if complete { 0 } else { self.failures.saturating_add(1) };
        if complete {
            self.is_sweeping = hashes.values().any(|digest| matches!(digest, Digest::Part(_)));
            self.has_newcomer &= self.is_sweeping;
        }
        self.last = Some(now);
    }
}

/// Members compact one after another, and hashes from either side of that differ.
pub(crate) fn comparable<'a>(digests: impl Iterator<Item = &'a Digest>) -> bool {
    let mut compacted = digests.filter_map(|digest| match digest {
        Digest::Hash { compact_revision, .. } => Some(compact_revision),
        Digest::Part(_) | Digest::Behind => None,
    });
    let first = compacted.next();
    compacted.all(|revision| Some(revision) == first)
}
