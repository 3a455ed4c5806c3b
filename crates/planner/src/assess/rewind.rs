//! A rewind of the whole cluster, once snapshot-manager has tried its moment and saved the present.

use quorate_core::{Phase, RewindStage, Seed};

use super::member::Member;
use super::round::Round;

/// Its ticket, and what to rebuild from.
pub(crate) fn open<'r>(round: &'r Round<'_>) -> Option<(&'r String, &'r Seed)> {
    let (request, status) = round.seen.cluster.rewind()?;
    let is_due = status.stage == RewindStage::Rewinding
        && request.prefix.is_none()
        && !request.dry_run
        && round.ledger.rewound.as_ref() != Some(&request.ticket);
    Some(&request.ticket)
        .zip(status.seed.as_ref().filter(|seed| is_due && round.seen.cluster.may_use(&seed.store)))
}

/// No other rule runs during a trial, so it gives way to whatever else is to be done to a member.
pub(crate) fn can_be_tried(round: &Round<'_>) -> bool {
    let trial = round.ledger.trial.as_ref();
    let is_quiet = |member: Member<'_>| {
        member.is_removed()
            || member.phase == Phase::Founding
            || (member.phase == Phase::Active && member.removal_cause().is_none())
    };
    let has_stopped_them = trial.is_some_and(|trial| !trial.stopped.is_empty());
    round.config.host.is_none()
        && round.ledger.rebuilding().is_none()
        && !round.should_hibernate()
        && trial.is_none_or(|trial| trial.seed.is_some())
        && (has_stopped_them || (round.quorum().is_some() && round.members().all(is_quiet)))
}
