//! How full each database is, and whether a defragment is due.

use std::time::Duration;

use quorate_core::{LOG_ROOM, Medium, Size};

use super::member::Member;
use super::obstacles::awaits_flags;
use super::quota;
use super::round::Round;
use crate::observe::Answer;

/// The least time between two defragments of a member, and the same while etcd refuses writes.
const REST: Duration = Duration::from_secs(3600);
const SHORT_REST: Duration = Duration::from_secs(60);
/// How long a full database waits for a voter that is silent.
const SILENCE: Duration = Duration::from_secs(5);
/// A member that restarts leaves less free space than this as it is.
const NEGLIGIBLE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// A defragment was asked for, or etcd refuses writes.
    Pressing,
    Routine,
}

fn free_space(answer: &Answer) -> u64 {
    answer.db_size.saturating_sub(answer.db_size_in_use)
}

pub(crate) fn has_free_space(answer: &Answer) -> bool {
    free_space(answer) > NEGLIGIBLE
}

pub(crate) fn quota(round: &Round<'_>, member: Member<'_>) -> u64 {
    quota::quota(member, &round.config)
}

pub(crate) fn fits(round: &Round<'_>, member: Member<'_>, size: u64) -> bool {
    quota::fits(size, quota(round, member), member.config().unwrap_or(&round.config))
}

/// A member that is over its quota, as after a restore, raises the alarm only with the next write.
pub(crate) fn is_full(round: &Round<'_>, member: Member<'_>) -> bool {
    let is_quota_known = !member.is_external() && awaits_flags(round).is_none();
    member.answer.is_some_and(|it| match it.no_space.is_empty() {
        true => is_quota_known && it.db_size > quota(round, member),
        false => !fits(round, member, it.db_size),
    })
}

/// Whether the member has been silent for too long for writes to wait on it.
pub(crate) fn is_away(round: &Round<'_>, member: Member<'_>) -> bool {
    member.silent_since.as_ref().is_some_and(|since| round.witnessed(since) >= SILENCE)
}

pub(crate) fn need(round: &Round<'_>, member: Member<'_>) -> Option<Need> {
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
        && match &rules.window {
            Some(window) => window.is_open(round.now.as_second()),
            // With one or two voters a defragment pauses the service, and etcd reuses the free space anyway.
            None => round.ledger.voters() > 2,
        };
    is_due.then_some(Need::Routine)
}

/// The room that a second copy of its database needs, if it does not have that.
pub(crate) fn lack_of_room(member: Member<'_>) -> Option<Size> {
    let (answer, runtime) = (member.answer?, member.runtime()?);
    let free = match member.is_static() {
        true => runtime.free_bytes.unwrap_or(0),
        false => {
            let volume = quota::volume(member).or(member.config().map(|config| config.size))?;
            volume.0.saturating_sub(answer.db_size + LOG_ROOM.0)
        }
    };
    // A node's figure is true to a tenth.
    let needed = answer.db_size_in_use + if member.is_static() { free / 9 } else { 0 };
    (free < needed).then_some(quota::rounded_up(answer.db_size_in_use))
}

/// Whether members are defragmented while they run.
pub(crate) fn is_online(round: &Round<'_>) -> bool {
    round.config.medium == Medium::Memory || round.ledger.voters() <= 2
}
