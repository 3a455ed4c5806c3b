//! Holding back a restart or a join that the disks have no room for.

use quorate_core::{LOG_ROOM, Phase};

use crate::assess::{Member, Round, headcount, quota};
use crate::decision::{Decision, Wait};

/// Whether a restart would give the member a quota that its volume has yet to grow to.
pub(super) fn awaits_volume(round: &Round<'_>, member: Member<'_>) -> bool {
    let grows_on_restart = member
        .runtime()
        .is_some_and(|it| it.grows_on_restart && it.size >= Some(round.config.size));
    let keeps_its_quota = quota::stuck_at(round.seen, member, &round.config).is_some()
        && round.config.quota().0 <= quota::quota(member, &round.config);
    round.is_cramped(member) && !grows_on_restart && !keeps_its_quota
}

/// Why no member may join now. One member over its quota, even a learner, stops writes for all.
pub(super) fn hold_join(round: &Round<'_>) -> Option<Decision> {
    let stored = round.voters().filter_map(|voter| voter.db_size).max()?;
    let size = round.voters().filter_map(|it| it.answer).map(|it| it.db_size).max()?;
    // Among our own members, a joiner has the quota of the rest.
    let wanted = round.config.enforced_quota();
    let is_wanted = round.externals().next().is_some() && headcount::wanted(round) > 0;
    if is_wanted && !quota::fits(size, wanted.0, &round.config) {
        return Some(
            Wait::QuotaTooSmall { wanted, stored: quota::rounded_up(stored), kept: None }.into(),
        );
    }
    let member = round.joiners().find(|it| is_short(round, *it))?.name.clone();
    Some(Wait::NoRoomToJoin { member, needed: quota::rounded_up(stored + LOG_ROOM.0) }.into())
}

/// Whether a joiner's node lacks room for the database.
pub(super) fn is_short(round: &Round<'_>, joiner: Member<'_>) -> bool {
    let size = round.voters().filter_map(|it| it.answer).map(|it| it.db_size).max();
    let free = joiner.runtime().and_then(|runtime| runtime.free_bytes);
    joiner.phase == Phase::Preparing
        && free.zip(size).is_some_and(|(free, size)| free < size + LOG_ROOM.0)
}
