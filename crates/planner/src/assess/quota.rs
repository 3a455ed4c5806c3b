//! What the data needs and what a member really has. A quota that would stop writes is held back.

use quorate_core::{Cause, LOG_ROOM, Ledger, MemberConfig, MemberRecord, Size, condition};

use super::member::Member;
use crate::decision::Wait;
use crate::observe::{Observed, ledger};

/// The `etcd.quota` that would give another member the quota that this one runs with.
fn setting(member: Member<'_>, config: &MemberConfig) -> Option<Size> {
    let config = member.config().unwrap_or(config);
    match config.host {
        None => Some(config.quota()),
        // An adopted member does not run what its order says until it has been restarted.
        Some(_) if member.lacks_launcher() || member.revision.is_none() => None,
        Some(_) => config.etcd.quota,
    }
}

/// The quota that it runs with. `config` is what the members should run.
pub(crate) fn quota(member: Member<'_>, config: &MemberConfig) -> u64 {
    setting(member, config).unwrap_or_else(|| config.quota_on_host()).0
}

/// With less than a twentieth of the quota left, or too little for the largest write, the alarm
/// would be raised at once. A tiny quota cannot spare more than half.
pub(crate) fn fits(size: u64, quota: u64, config: &MemberConfig) -> bool {
    size <= quota - config.largest_write().0.clamp(quota / 20, quota / 2)
}

/// The size of its volume, which may be less than its claim asks for.
pub(super) fn volume(member: Member<'_>) -> Option<Size> {
    member.runtime().and_then(|runtime| runtime.capacity.or(runtime.size))
}

/// The largest database that its disk has room for, with the second copy of a defragment.
pub(super) fn disk_limit(member: Member<'_>) -> Option<u64> {
    let room = match member.is_static() {
        true => member.runtime()?.free_bytes?.saturating_add(member.answer?.db_size),
        false => volume(member)?.0.saturating_sub(LOG_ROOM.0),
    };
    Some(room / 2)
}

pub(crate) fn rounded_up(bytes: u64) -> Size {
    Size::mebibytes(bytes.div_ceil(1 << 20))
}

/// Keeps the quota in `config` at one that the disks and the data allow, so that repairs and other
/// changes go on. The wait says why that is not the spec's.
pub(super) fn hold_quota(
    seen: &Observed<'_>,
    ledger: &Ledger,
    config: &mut MemberConfig,
) -> Option<Wait> {
    // A recovery brings back the data of those that it fenced.
    let has_the_data = |it: &&MemberRecord| {
        it.is_voter() || (ledger.rebuilding().is_some() && it.cause == Some(Cause::Fenced))
    };
    let records = ledger.members.iter().filter(has_the_data);
    let members: Vec<_> = records.map(|record| Member::new(record, seen)).collect();
    let for_volumes = hold_for_volumes(seen, &members, config);
    let for_data = hold_for_data(&members, config);
    for_volumes.or(for_data)
}

fn hold_for_volumes(
    seen: &Observed<'_>,
    members: &[Member<'_>],
    config: &mut MemberConfig,
) -> Option<Wait> {
    let mut wait = None;
    for member in members.iter().copied() {
        let Some(has) = stuck_at(seen, member, config).filter(|_| member.is_voter()) else {
            continue;
        };
        let needs_restart = member.runtime().is_some_and(|runtime| runtime.grows_on_restart);
        let safe = quota(member, config).min(disk_limit(member).unwrap_or(u64::MAX));
        // etcd takes a quota of 0 for its default.
        if !needs_restart && (1..config.quota().0).contains(&safe) {
            config.etcd.quota = Some(Size(safe));
        }
        let (member, wanted) = (member.name.clone(), config.size);
        wait.get_or_insert(Wait::VolumeTooSmall { member, has, wanted, needs_restart });
    }
    wait
}

/// The size of a volume that has been asked to grow, and has had its time. A claim does not say
/// when it was asked, but the cluster has not been ready since.
pub(crate) fn stuck_at(
    seen: &Observed<'_>,
    member: Member<'_>,
    config: &MemberConfig,
) -> Option<Size> {
    let runtime = member.runtime().filter(|runtime| runtime.size >= Some(config.size))?;
    let ready = condition::find(&ledger(seen.cluster).conditions, condition::READY)?;
    let waited =
        seen.now.duration_since(ready.last_transition_time.0).try_into().unwrap_or_default();
    let is_overdue = ready.status != "True" && seen.cluster.spec.healing.grace.0 <= waited;
    runtime.capacity.filter(|has| *has < config.size && is_overdue)
}

fn hold_for_data(members: &[Member<'_>], config: &mut MemberConfig) -> Option<Wait> {
    // The record is true to a tenth. Going by it keeps the answer the same while a member restarts.
    let at_most = |it: &Member<'_>| it.db_size.map(|size| size + size / 10);
    let seen = |it: &Member<'_>| it.answer.map(|answer| answer.db_size);
    let size = members.iter().filter_map(|it| at_most(it).max(seen(it))).max()?;
    let wanted = config.enforced_quota();
    let roomiest =
        members.iter().filter(|it| !it.is_external()).max_by_key(|it| quota(**it, config))?;
    let kept = Size(quota(*roomiest, config));
    if kept <= wanted || fits(size, wanted.0, config) {
        return None;
    }
    config.etcd.quota = setting(*roomiest, config);
    let stored = members.iter().filter_map(|it| it.db_size).max().unwrap_or(size);
    Some(Wait::QuotaTooSmall { wanted, stored: rounded_up(stored), kept: Some(kept) })
}
