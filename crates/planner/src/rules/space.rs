//! Keeping the database within its quota: defragment, compact, disarm.
//!
//! A member that defragments stalls every client that is connected to it. So it does that as it
//! restarts, before it listens, unless a restart would erase its data or pause the service anyway.

use std::time::Duration;

use quorate_core::{Cause, LOG_ROOM, Medium, Size};

use super::{api_servers, stopping};
use crate::{Answer, Decision, Step, Wait, member::Member, round::Round};

/// The least time between two defragments of a member, and the same while etcd refuses writes.
const REST: Duration = Duration::from_secs(3600);
const SHORT_REST: Duration = Duration::from_secs(60);
/// A member that restarts leaves less free space than this as it is.
const NEGLIGIBLE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// It was asked for, or etcd refuses writes.
    Pressing,
    Routine,
}

fn free_space(answer: &Answer) -> u64 {
    answer.db_size.saturating_sub(answer.db_size_in_use)
}

pub(crate) fn has_free_space(answer: &Answer) -> bool {
    free_space(answer) > NEGLIGIBLE
}

/// The quota that it runs with.
fn quota(round: &Round<'_>, member: Member<'_>) -> u64 {
    member.config().unwrap_or(&round.config).enforced_quota().0
}

/// With less than a twentieth of the quota left, or too little for the write that raised it, the
/// alarm would be back at once. A tiny quota cannot spare more than half.
fn fits(round: &Round<'_>, member: Member<'_>, size: u64) -> bool {
    let quota = quota(round, member);
    let write = member.config().unwrap_or(&round.config).largest_write().0;
    size <= quota - write.clamp(quota / 20, quota / 2)
}

fn is_full(round: &Round<'_>, member: Member<'_>) -> bool {
    member.answer.is_some_and(|it| !it.no_space.is_empty() && !fits(round, member, it.db_size))
}

pub(super) fn need(round: &Round<'_>, member: Member<'_>) -> Option<Need> {
    let (answer, rules) = (member.answer?, &round.spec.maintenance.defragment);
    if member.defragment_due {
        return Some(Need::Pressing);
    }
    let has_rested =
        |rest| member.defragmented_at.as_ref().is_none_or(|it| round.since(it) >= rest);
    if !rules.enabled || member.is_external() || !has_free_space(answer) {
        return None;
    }
    if is_full(round, member) {
        // The size in use may not show a compaction yet.
        let may_help = fits(round, member, answer.db_size_in_use) || !answer.has_history;
        return (may_help && has_rested(SHORT_REST)).then_some(Need::Pressing);
    }
    let is_due = answer.db_size >= rules.min_size.0
        && free_space(answer) >= answer.db_size / 100 * u64::from(rules.free_percent)
        && has_rested(REST)
        && rules.window.as_ref().is_none_or(|window| window.is_open(round.now.as_second()));
    is_due.then_some(Need::Routine)
}

/// The room that a second copy of its database needs, if it does not have that.
fn lack_of_room(member: Member<'_>) -> Option<Size> {
    let (answer, runtime) = (member.answer?, member.runtime()?);
    let free = match member.is_static() {
        true => runtime.free_bytes.unwrap_or(0),
        false => {
            let volume = runtime.size.or(member.config().map(|config| config.size))?;
            volume.0.saturating_sub(answer.db_size + LOG_ROOM.0)
        }
    };
    // A node's figure is true to a tenth.
    let needed = answer.db_size_in_use + if member.is_static() { free / 9 } else { 0 };
    (free < needed).then_some(Size::mebibytes(answer.db_size_in_use.div_ceil(1 << 20)))
}

/// Whether members are defragmented while they run.
pub(super) fn is_online(round: &Round<'_>) -> bool {
    round.config.medium == Medium::Memory || round.ledger.voters() <= 2
}

pub(super) fn defragment(round: &Round<'_>) -> Option<Decision> {
    let is_current = |it: &Member<'_>| !round.is_outdated(*it) && round.condemnation(*it).is_none();
    let due = round.voters().filter(is_current).filter_map(|it| Some((it, need(round, it)?)));
    let (member, need) = due.min_by_key(|(it, _)| (lack_of_room(*it).is_some(), it.leader))?;
    let (name, pauses) = (member.name.clone(), round.ledger.voters() <= 2);
    let wait = lack_of_room(member)
        .map(|needed| Wait::NoRoomToDefragment { member: name.clone(), needed })
        .or_else(|| stopping::hindrance(round))
        .or_else(|| api_servers::hindrance(round, &[member]).filter(|_| !pauses))
        .or_else(|| {
            (!pauses && !round.survives_stop_of(member)).then(|| Wait::Indispensable(name.clone()))
        });
    match wait {
        // What can wait does so quietly, and leaves the budget to a drain.
        Some(wait) => (need == Need::Pressing).then(|| wait.into()),
        None if need == Need::Routine && round.voters().any(|it| it.is_cordoned()) => None,
        None if pauses => Some(Step::Defragment(name).into()),
        None => Some(Step::Unpublish(vec![(name, Cause::Defragment)]).into()),
    }
}

/// The steps against a NOSPACE alarm, other than defragments.
pub(super) fn relieve(round: &Round<'_>) -> Option<Decision> {
    let view = round.quorum()?.group.view;
    let alarm = *view.no_space.first()?;
    // The quota of an old member is not known.
    if round.externals().next().is_some() {
        return None;
    }
    let has_room =
        |voter: Member<'_>| voter.answer.is_some_and(|it| fits(round, voter, it.db_size));
    if round.voters().all(has_room) {
        return Some(Step::DisarmNoSpace(alarm).into());
    }
    // History is the last thing to give up: a defragment alone may leave room enough.
    let is_laden = |voter: Member<'_>| {
        is_full(round, voter)
            && voter.answer.is_some_and(|it| it.db_size_in_use > quota(round, voter) / 2)
    };
    let may_compact = round.spec.maintenance.compact_when_full && view.has_history;
    (may_compact && round.voters().any(is_laden)).then(|| Step::Compact(view.compaction()).into())
}

/// Why the alarm stays, once no step is left.
pub(super) fn no_space(round: &Round<'_>) -> Option<Wait> {
    let view = Some(round.quorum()?.group.view).filter(|view| !view.no_space.is_empty())?;
    let maintenance = &round.spec.maintenance;
    Some(Wait::NoSpace {
        has_volumes: round.config.host.is_none(),
        could_compact: view.has_history && !maintenance.compact_when_full,
        could_defragment: has_free_space(view) && !maintenance.defragment.enabled,
    })
}

/// The next step against the alarm when it keeps the API, and so the ledger, from being written.
/// Each follows from the look alone, and does no harm if it is taken twice.
pub(crate) fn rescue(round: &Round<'_>) -> Option<Step> {
    if round.spec.paused || !api_servers::holds_the_api(round) {
        return None;
    }
    if let Some(Decision::Step(step)) = relieve(round) {
        return Some(step);
    }
    let would_help = |it: &Member<'_>| {
        is_full(round, *it) && need(round, *it).is_some() && lack_of_room(*it).is_none()
    };
    let member = round.voters().filter(would_help).min_by_key(|it| it.leader)?;
    round.voters().all(|voter| voter.is_healthy()).then(|| Step::Defragment(member.name.clone()))
}
