//! How the keyring outlives its Secret.
//!
//! A finalizer holds a deleted Secret until a spare has its keys, and it is then made again from the
//! spare. A CA that is made in place of a lost one also starts out in the spare: a backup tool skips
//! a Secret whose name is taken, and may yet bring the lost one.

use jiff::{SignedDuration, Timestamp};
use quorate_core::RotationStage::{Replacing, Trusting};

use super::rotation::offered;
use super::{CaStep, Change, Facts, Found, Keys, LeafFacts, Overlap, Pick, Progress, is_trusted};

/// How long a lost CA is waited for before its name is taken.
const VACANCY: SignedDuration = SignedDuration::from_hours(24);

/// Whether the spare has the keys that count.
pub fn prefers_spare(facts: &Facts<'_>) -> bool {
    let Found::Usable(spare) = facts.spare.found else { return false };
    match facts.keyring.found {
        Found::Missing => true,
        Found::Usable(keys) if is_trusted(facts, &keys) => false,
        _ => is_trusted(facts, &spare),
    }
}

/// Whether the members cannot serve without a new CA, so that one would stop no client.
pub fn is_stranded(facts: &Facts<'_>) -> bool {
    let members = || facts.leaves.iter().filter(|leaf| leaf.runs.is_some());
    let is_valid = |leaf: &LeafFacts<'_>| leaf.issued.map(|it| facts.now < it.not_after);
    // A Pod keeps the files of a Secret that is deleted.
    let may_serve = |leaf: &LeafFacts<'_>| leaf.runs == Some(true) && is_valid(leaf) != Some(false);
    matches!(facts.active().found, Found::Missing)
        && !members().any(may_serve)
        && members().any(|leaf| facts.hibernated || is_valid(leaf) != Some(true))
}

pub(super) fn vacancy_end(progress: &Progress) -> Option<Timestamp> {
    progress.since.checked_add(VACANCY).ok().filter(|_| progress.stands_in)
}

/// `trusted` are the keys that the members trust, if a Secret has them.
pub(super) fn step(facts: &Facts<'_>, trusted: Option<Keys<'_>>) -> Option<CaStep> {
    let Some(keys) = trusted else {
        return match () {
            () if facts.keyring_is_deleted => Some(CaStep::LetGo),
            () if facts.spare_is_deleted => Some(CaStep::DropSpare),
            () => stand_in(facts).map(CaStep::WriteOther),
        };
    };
    let copy = |progress| CaStep::WriteOther(Change { progress, ..Change::none(&keys) });
    if !facts.uses_spare {
        return match (facts.spare.found, facts.keyring_is_deleted) {
            (Found::Foreign, _) | (Found::Missing, false) => None,
            (Found::Usable(spare), true) if spare.holds_the_same_as(&keys) => Some(CaStep::LetGo),
            (_, true) => Some(copy(keys.progress.clone())),
            (_, false) => Some(CaStep::DropSpare),
        };
    }
    let is_pinned = facts.pin.is_some_and(|pin| pin.trust == keys.current.trust);
    let is_over = vacancy_end(keys.progress).is_some_and(|end| end <= facts.now);
    match facts.keyring.found {
        _ if facts.keyring_is_deleted => Some(CaStep::LetGo),
        Found::Missing
            if !keys.progress.stands_in || (is_pinned && (is_over || facts.spare_is_deleted)) =>
        {
            Some(copy(Progress { stands_in: false, ..keys.progress.clone() }))
        }
        Found::Usable(late) if is_pinned => take_back(facts, &keys, &late).map(CaStep::WriteOther),
        _ => None,
    }
}

fn stand_in(facts: &Facts<'_>) -> Option<Change> {
    let can_make = facts.held
        && !facts.paused
        && matches!(facts.spare.found, Found::Missing)
        && (facts.offer.is_none() || offered(facts).is_some());
    let must_restart = facts.leaves.iter().any(|leaf| leaf.runs == Some(true));
    let progress = Progress {
        epoch: facts.pin.map_or(0, |pin| pin.epoch) + u32::from(must_restart),
        stage: must_restart.then_some(Replacing),
        since: facts.now,
        request: facts.request.map(str::to_owned),
        stands_in: true,
        ..Progress::default()
    };
    (can_make && facts.has_waited && is_stranded(facts)).then(|| Change::first(progress))
}

/// A rotation to the CA that was thought lost, which lets its clients in again.
fn take_back(facts: &Facts<'_>, keys: &Keys<'_>, late: &Keys<'_>) -> Option<Change> {
    let (pick, ca) = match late.signer() {
        ca if ca == late.current => (Pick::Late, ca),
        ca => (Pick::LateNext, ca),
    };
    let progress = Progress {
        epoch: keys.progress.epoch + 1,
        stage: Some(Trusting),
        since: facts.now,
        request: keys.progress.request.clone(),
        overlap: Overlap::Brief,
        stands_in: false,
    };
    let is_due = keys.progress.stands_in && keys.progress.stage.is_none() && !facts.paused;
    (is_due && ca.is_valid_at(facts.now)).then_some(Change {
        next: Some(pick),
        progress,
        ..Change::none(keys)
    })
}
