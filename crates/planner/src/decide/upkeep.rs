//! Keeping the database within its quota: defragment, compact, disarm.
//!
//! A member that defragments stalls every client that is connected to it. So it does that as it
//! restarts, before it listens, unless a restart would erase its data or pause the service anyway.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, Period, Phase, condition};

use crate::assess::space::{self, Need};
use crate::assess::{Member, Round, api_servers, dry_run, history, obstacles::unsteady_member};
use crate::decision::{Awaited, Decision, Step, Wait};

/// How long a full database waits for a step that is under way.
const STEP: Duration = Duration::from_secs(60);
const DRY_RUN: Duration = Duration::from_secs(10);
/// How long it waits for a silent voter when no ledger shows whether that one is being defragmented.
const UNEXPLAINED_SILENCE: Duration = Duration::from_secs(20);

pub(super) fn compact(round: &Round<'_>) -> Option<Decision> {
    Some(Step::Compact(history::due_compaction(round)?).into())
}

pub(super) fn defragment(round: &Round<'_>) -> Option<Decision> {
    let is_current =
        |it: &Member<'_>| !round.is_outdated(*it) && round.replacement_cause(*it).is_none();
    let due =
        round.voters().filter(is_current).filter_map(|it| Some((it, space::need(round, it)?)));
    let (member, need) =
        due.min_by_key(|(it, _)| (space::lack_of_room(*it).is_some(), it.leader))?;
    let (name, pauses) = (member.name.clone(), round.ledger.voters() <= 2);
    let wait = space::lack_of_room(member)
        .map(|needed| Wait::NoRoomToDefragment { member: name.clone(), needed })
        .or_else(|| unsteady_member(round))
        .or_else(|| dry_run::hindrance(round, member).filter(|_| !space::is_online(round)))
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

/// Makes room when no member can be taken out of service for it, as with a voter cut off. Reads then
/// pause too, but writes have stopped already and would stay so.
pub(super) fn defragment_in_place(round: &Round<'_>) -> Option<Decision> {
    round.quorum()?.group.view.no_space.first()?;
    let is_under_way = |it: Member<'_>| match it.phase {
        _ if it.is_removed() || round.is_steady(it) => false,
        Phase::Active if !it.is_healthy() => !space::is_away(round, it),
        _ if it.is_voter() => round.since(&it.since) < STEP + round.time_to_open(it),
        _ => round.since(&it.since) < STEP,
    };
    if round.members().any(is_under_way) || awaits_dry_run(round) {
        return None;
    }
    let is_free = |it: &Member<'_>| {
        it.phase == Phase::Active || (it.is_stepping_down() && it.cause == Some(Cause::Defragment))
    };
    next_in_place(round, round.voters().filter(is_free)).map(Decision::Step)
}

/// A restart spares the member's clients, and its dry run takes a moment. `Ready` ended with the alarm.
fn awaits_dry_run(round: &Round<'_>) -> bool {
    let ready = condition::find(&round.ledger.conditions, condition::READY);
    let is_new = ready.is_some_and(|ready| {
        ready.status == "True" || round.since(&MicroTime(ready.last_transition_time.0)) < DRY_RUN
    });
    is_new && matches!(defragment(round), Some(Decision::Wait(Wait::Settling(Awaited::DryRun(_)))))
}

fn next_in_place<'r>(round: &Round<'_>, voters: impl Iterator<Item = Member<'r>>) -> Option<Step> {
    let would_help = |it: &Member<'_>| {
        it.is_healthy()
            && space::is_full(round, *it)
            && space::need(round, *it).is_some()
            && space::lack_of_room(*it).is_none()
    };
    let member = voters.filter(would_help).min_by_key(|it| it.leader)?;
    Some(Step::Defragment(member.name.clone()))
}

/// The steps against a NOSPACE alarm, other than defragments.
pub(super) fn relieve(round: &Round<'_>) -> Option<Decision> {
    relieve_without(round, |voter| space::is_away(round, voter))
}

/// If a voter that is away comes back full, it raises the alarm again and has its turn then.
fn relieve_without(round: &Round<'_>, is_away: impl Fn(Member<'_>) -> bool) -> Option<Decision> {
    let view = round.quorum()?.group.view;
    // The quota of an old member is not known, so its alarm is left to its owner.
    let is_old = |id| round.externals().any(|old| old.id == Some(id));
    let alarm = view.no_space.iter().copied().find(|id| !is_old(*id))?;
    let has_room =
        |voter: Member<'_>| voter.answer.is_some_and(|it| space::fits(round, voter, it.db_size));
    if round.own_voters().all(|voter| has_room(voter) || is_away(voter)) {
        return Some(Step::DisarmNoSpace(alarm).into());
    }
    // History is the last thing to give up: a defragment alone may leave room enough.
    let is_laden = |voter: Member<'_>| {
        space::is_full(round, voter)
            && voter.answer.is_some_and(|it| it.db_size_in_use > space::quota(round, voter) / 2)
    };
    let may_compact = round.spec.maintenance.compact_when_full && view.has_history;
    (may_compact && round.own_voters().any(is_laden))
        .then(|| Step::Compact(view.compaction()).into())
}

/// Why the alarm stays, once no step is left.
pub(super) fn no_space(round: &Round<'_>) -> Option<Wait> {
    let is_over = round.voters().any(|voter| space::is_full(round, voter));
    let view = Some(round.quorum()?.group.view).filter(|it| is_over || !it.no_space.is_empty())?;
    let maintenance = &round.spec.maintenance;
    Some(Wait::NoSpace {
        has_volumes: round.config.host.is_none(),
        could_compact: view.has_history && !maintenance.compact_when_full,
        could_defragment: space::has_free_space(view) && !maintenance.defragment.enabled,
    })
}

/// The next step against the alarm when it keeps the API, and so the ledger, from being written.
/// Each follows from the look alone, and does no harm if it is taken twice.
pub(crate) fn rescue(round: &Round<'_>) -> Option<Step> {
    if round.spec.paused || !api_servers::holds_the_api(round) {
        return None;
    }
    // The caller watches anew whenever other members serve.
    let watched = round.since(&MicroTime(round.seen.watching_since));
    let has_waited = watched >= UNEXPLAINED_SILENCE;
    if let Some(Decision::Step(step)) = relieve_without(round, |it| has_waited && !it.is_healthy())
    {
        return Some(step);
    }
    // The API still reads through the last voter that serves, so that one gives the others their time.
    let is_spared = |voter: &Member<'_>| {
        let size = voter.answer.map_or(0, |answer| answer.db_size);
        !round.others(*voter).any(|other| other.is_healthy())
            && watched < UNEXPLAINED_SILENCE + Period::for_database(size).0
    };
    let are_all_well = round.voters().all(|voter| voter.is_healthy());
    let free = round.voters().filter(|voter| are_all_well || (has_waited && !is_spared(voter)));
    next_in_place(round, free).filter(|_| round.quorum().is_some())
}
