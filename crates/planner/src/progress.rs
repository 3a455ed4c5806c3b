//! Whether a new member is getting anywhere. However large the data, only a stall ends its try.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{EtcdCluster, EtcdMember, MemberRecord, Phase, PodState};

use crate::{Look, ledger, member::Member, round::Round};

/// How far each founder and joiner has come. Losing this only gives them more time.
#[derive(Clone, Debug, Default)]
pub struct Progress(BTreeMap<String, Furthest>);

/// The highest values so far, so that a member which begins again and again makes no progress.
#[derive(Clone, Copy, Debug, Default)]
struct Furthest {
    bytes: u64,
    revision: i64,
    /// Its Pod has run with a permit. Until then it fetched its data, or we kept it waiting.
    has_begun: bool,
    at: Timestamp,
}

impl Progress {
    /// Call before each plan. `bytes` is what the launchers of silent members say they have.
    pub fn note(
        &mut self,
        (cluster, members): (&EtcdCluster, &[&EtcdMember]),
        look: &Look,
        bytes: &BTreeMap<String, u64>,
        now: Timestamp,
    ) {
        let records = ledger(cluster).members.iter();
        let new = records.filter(|it| matches!(it.phase, Phase::Founding | Phase::Joining));
        let furthest = new.map(|record| {
            let was = self.0.get(&record.name).copied().unwrap_or_default();
            let bytes = bytes.get(&record.name).map_or(was.bytes, |it| was.bytes.max(*it));
            let revision =
                look.get(&record.name).map_or(was.revision, |it| was.revision.max(it.revision));
            let object = members.iter().find(|it| it.metadata.name.as_ref() == Some(&record.name));
            let runs =
                object.and_then(|it| it.runtime()).is_some_and(|it| it.pod == PodState::Running);
            let has_begun = was.has_begun || (runs && !awaits_permit(record));
            let is_still = (bytes, revision, has_begun) == (was.bytes, was.revision, was.has_begun);
            let at = if is_still { was.at } else { now };
            (record.name.clone(), Furthest { bytes, revision, has_begun, at })
        });
        self.0 = furthest.collect();
    }
}

fn awaits_permit(record: &MemberRecord) -> bool {
    record.first_start.as_ref().is_some_and(|start| start.permit.is_none())
}

/// Whether a founder or a joiner has come no further for `healing.joinDeadline`.
pub(crate) fn has_stalled(round: &Round<'_>, member: Member<'_>) -> bool {
    // Its Pod fetches the data before the launcher runs. A fetch that stalls fails by itself.
    // After a trial, it waits for the old members to be fenced.
    let is_tried = member.pod() == PodState::Running && awaits_permit(member.record);
    let is_fetching = (member.pod() == PodState::Starting || is_tried)
        && !member.is_static()
        && member.problem().is_none()
        && member.config().is_some_and(|it| it.seed.is_some() || it.survivor.is_some());
    let moved = round.seen.progress.0.get(&member.name).map(|furthest| furthest.at);
    let last = moved.map_or(member.since.0, |moved| moved.max(member.since.0));
    !is_fetching && round.witnessed(&MicroTime(last)) >= round.spec.healing.join_deadline.0
}
