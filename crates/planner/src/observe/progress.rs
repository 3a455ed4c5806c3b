//! Whether a new member is getting anywhere. However large the data, only a stall ends its try.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use quorate_core::{EtcdCluster, EtcdMember, Phase, PodState};

use super::answer::Look;
use super::stored::ledger;
use crate::decision::Transfer;

/// A launcher that misses a few questions is still taken to be at the same work.
const FRESH: SignedDuration = SignedDuration::from_secs(5);

/// What a new member's Pod says while its etcd does not answer yet.
#[derive(Clone, Copy, Debug)]
pub struct Arrived {
    /// All that it has written, which only tells whether it moves.
    pub bytes: u64,
    pub transfer: Option<Transfer>,
}

/// How far each founder and joiner has come. Losing this only gives them more time.
#[derive(Clone, Debug, Default)]
pub struct Progress(BTreeMap<String, Furthest>);

/// The highest values so far, so that a member which begins again and again makes no progress.
#[derive(Clone, Copy, Debug, Default)]
struct Furthest {
    bytes: u64,
    revision: i64,
    /// When its Pod first ran with a permit. Until then it fetched its data, or we kept it waiting.
    began: Option<Timestamp>,
    at: Timestamp,
    /// With the time at which it was reported.
    transfer: Option<(Transfer, Timestamp)>,
}

impl Progress {
    pub(crate) fn last_moved(&self, member: &str) -> Option<Timestamp> {
        self.0.get(member).map(|furthest| furthest.at)
    }

    /// What it has, or is known to be reading.
    pub(crate) fn bytes(&self, member: &str) -> u64 {
        let total = |furthest: &Furthest| furthest.transfer?.0.total;
        self.0.get(member).map_or(0, |furthest| furthest.bytes.max(total(furthest).unwrap_or(0)))
    }

    pub(crate) fn began(&self, member: &str) -> Option<Timestamp> {
        self.0.get(member)?.began
    }

    pub(crate) fn transfer(&self, member: &str, now: Timestamp) -> Option<Transfer> {
        let (transfer, at) = self.0.get(member)?.transfer?;
        (now.duration_since(at) <= FRESH).then_some(transfer)
    }

    /// Call before each plan.
    pub fn note(
        &mut self,
        (cluster, members): (&EtcdCluster, &[&EtcdMember]),
        look: &Look,
        arrived: &BTreeMap<String, Arrived>,
        now: Timestamp,
    ) {
        let records = ledger(cluster).members.iter();
        let new = records.filter(|it| matches!(it.phase, Phase::Founding | Phase::Joining));
        let furthest = new.map(|record| {
            let was = self.0.get(&record.name).copied().unwrap_or_default();
            let arrived = arrived.get(&record.name);
            let bytes = arrived.map_or(was.bytes, |arrived| was.bytes.max(arrived.bytes));
            let transfer =
                arrived.and_then(|arrived| Some((arrived.transfer?, now))).or(was.transfer);
            let revision =
                look.get(&record.name).map_or(was.revision, |it| was.revision.max(it.revision));
            let object = members.iter().find(|it| it.metadata.name.as_ref() == Some(&record.name));
            let runs =
                object.and_then(|it| it.runtime()).is_some_and(|it| it.pod == PodState::Running);
            let began = was.began.or((runs && !record.is_blank()).then_some(now));
            let is_still = (bytes, revision, began) == (was.bytes, was.revision, was.began);
            let at = if is_still { was.at } else { now };
            (record.name.clone(), Furthest { bytes, revision, began, at, transfer })
        });
        self.0 = furthest.collect();
    }
}
