//! Whether the voters hold the same data.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use quorate_core::{EtcdCluster, MemberId, condition, quorum};

use crate::{Look, ledger, round::Round};

/// What each serving voter holds at the revision that [`Audit::due`] gave, after a linearizable read.
pub type Hashes = BTreeMap<String, Digest>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    /// Of all its data.
    Hash { hash: u32, compact_revision: i64 },
    /// A large database is compared a part at a time. Those whose part is equal have one number, and
    /// once all parts were, each gets the same `Hash`.
    Part(usize),
    /// It does not have that revision, though it has applied the whole log.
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
            // One that was away is compared again when it returns.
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
fn comparable<'a>(digests: impl Iterator<Item = &'a Digest>) -> bool {
    let mut compacted = digests.filter_map(|digest| match digest {
        Digest::Hash { compact_revision, .. } => Some(compact_revision),
        Digest::Part(_) | Digest::Behind => None,
    });
    let first = compacted.next();
    compacted.all(|revision| Some(revision) == first)
}

/// What this round learned about the voters' data.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Nothing new: what was known stands.
    Unknown,
    /// Hashes were asked for, and some are missing or cannot be compared.
    Incomplete,
    Equal,
    /// A majority agrees, and these do not.
    Minority {
        members: Vec<String>,
        alarm: bool,
    },
    /// Something differs, and nothing shows who is right.
    NoMajority {
        detail: String,
        alarm: bool,
    },
}

pub(crate) fn judge(round: &Round<'_>) -> Verdict {
    match (compare_hashes(round), read_alarms(round)) {
        // An alarm is seen in every round and hashes are not, so it keeps the message steady.
        (Verdict::NoMajority { .. }, alarm @ Verdict::NoMajority { .. }) => alarm,
        (by_hash @ (Verdict::Minority { .. } | Verdict::NoMajority { .. }), _)
        | (by_hash, Verdict::Unknown) => by_hash,
        (_, alarm) => alarm,
    }
}

fn read_alarms(round: &Round<'_>) -> Verdict {
    let Some(agreed) = round.quorum() else { return Verdict::Unknown };
    let alarms = &agreed.group.view.corrupt;
    let accused = |id: Option<MemberId>| id.is_some_and(|id| alarms.contains(&id));
    let members: Vec<_> = round
        .members()
        .filter(|it| it.role.is_some() && accused(it.id))
        .map(|it| it.name.clone())
        .collect();
    let innocent = round.voters().filter(|it| it.is_dependable() && !accused(it.id)).count();
    if alarms.contains(&MemberId(0)) {
        Verdict::NoMajority {
            detail: "etcd raised a CORRUPT alarm that names no member".to_owned(),
            alarm: true,
        }
    } else if members.is_empty() {
        Verdict::Unknown
    } else if innocent >= quorum::of(round.ledger.voters()) {
        Verdict::Minority { members, alarm: true }
    } else {
        Verdict::NoMajority {
            detail: format!("etcd raised a CORRUPT alarm for {}", members.join(", ")),
            alarm: true,
        }
    }
}

fn compare_hashes(round: &Round<'_>) -> Verdict {
    let (Some(hashes), Some(_)) = (round.seen.hashes, round.quorum()) else {
        return Verdict::Unknown;
    };
    let healthy: Vec<_> = round.voters().filter(|voter| voter.is_dependable()).collect();
    // A minor release may change what the hash covers.
    let mixed = healthy
        .windows(2)
        .any(|pair| pair[0].version.map(|it| it.minor) != pair[1].version.map(|it| it.minor));
    let mut groups: Vec<(Digest, Vec<&str>)> = Vec::new();
    for voter in &healthy {
        let Some(digest) = hashes.get(&voter.name) else { return Verdict::Incomplete };
        match groups.iter_mut().find(|(theirs, _)| theirs == digest) {
            Some((_, members)) => members.push(&voter.record.name),
            None => groups.push((*digest, vec![&voter.record.name])),
        }
    }
    let needed = quorum::of(round.ledger.voters());
    let was_equal = condition::holds(&round.ledger.conditions, condition::CONSISTENT) == Some(true);
    match groups.as_slice() {
        [(Digest::Hash { .. }, members)] if members.len() >= needed => return Verdict::Equal,
        // An equal part upholds a finding, but only a whole sweep makes one.
        [(Digest::Part(_), members)] if members.len() >= needed && was_equal => {
            return Verdict::Equal;
        }
        [] | [_] => return Verdict::Unknown,
        _ if mixed => return Verdict::Unknown,
        _ if !comparable(groups.iter().map(|(digest, _)| digest)) => return Verdict::Incomplete,
        _ => {}
    }
    if groups.iter().any(|(_, members)| members.len() >= needed) {
        let minorities = groups.iter().filter(|(_, members)| members.len() < needed);
        let members =
            minorities.flat_map(|(_, members)| members).map(|name| (*name).to_owned()).collect();
        return Verdict::Minority { members, alarm: false };
    }
    let groups: Vec<_> =
        groups.iter().map(|(_, members)| format!("[{}]", members.join(", "))).collect();
    Verdict::NoMajority {
        detail: format!("the data differs between {}", groups.join(" and ")),
        alarm: false,
    }
}
