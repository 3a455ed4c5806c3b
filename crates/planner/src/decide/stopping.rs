//! Planned stops, to shrink or to restart: unpublish, drain, move leadership, evict.

use std::cmp::Reverse;
use std::time::Duration;

use quorate_core::{Cause, Health, Medium, Phase, RestartReason};

use super::leadership::hand_over;
use super::{repair, room};
use crate::assess::obstacles::{awaits_flags, unsteady_member};
use crate::assess::{
    Member, Round, api_servers, consistency, dry_run, hand_back, headcount, health, space,
};
use crate::decision::{Awaited, Decision, Request, Step, Wait};

/// How long kube-proxy is given to drop an endpoint. It syncs at most once a second.
const DRAIN: Duration = Duration::from_millis(1200);
/// How long a member is left alone after a restart that was to mend its links.
const RELINK_REST: Duration = Duration::from_secs(600);

pub(super) fn shrink(round: &Round<'_>) -> Option<Decision> {
    let spare = headcount::spare(round);
    if spare == 0 {
        return None;
    }
    if let Some(wait) = unsteady_member(round) {
        return Some(wait.into());
    }
    let mut leaving = headcount::least_needed(round, spare);
    let first = *leaving.first()?;
    // The budget stops counting on an old member that leaves, and might then never let ours go.
    leaving.retain(|member| member.is_external() == first.is_external());
    if let Some(wait) = api_servers::hindrance(round, &leaving) {
        return Some(wait.into());
    }
    if !(round.survives_stop_of(first)
        || (round.ledger.voters() == 2 && round.survives_removal_of(first)))
    {
        return Some(Wait::Indispensable(first.name.clone()).into());
    }
    let with_cause = |member: Member<'_>| {
        (member.name.clone(), round.replacement_cause(member).unwrap_or(Cause::ScaleIn))
    };
    Some(Step::Unpublish(leaving.into_iter().map(with_cause).collect()).into())
}

/// Whether a restart would bring the member up to date, and keep its data.
fn can_roll(round: &Round<'_>, member: Member<'_>) -> bool {
    round.config.medium == Medium::Disk
        && matches!(member.phase, Phase::Active | Phase::Restarting | Phase::Recovering)
        && round.is_outdated(member)
        && member.loss().is_none()
        && !round.is_ahead_of_spec(member)
        // Nothing says which image would do in place of kubeadm's.
        && !(member.lacks_launcher() && round.version_blocked.is_some())
}

/// The same for a member that is down already, and so need not wait for its dry run.
fn may_be_cured(round: &Round<'_>, member: Member<'_>) -> bool {
    can_roll(round, member) && !matches!(dry_run::outcome(round, member), Some(Err(_)))
}

pub(super) fn roll_outdated_member(round: &Round<'_>) -> Option<Decision> {
    // The other changes wait for the version, so that each member restarts once.
    if matches!(round.version_blocked, Some(Wait::Downgrading(_) | Wait::SnapshotFirst(_))) {
        return None;
    }
    // Going by the image changes the configuration, and nobody has asked for a pause.
    if matches!(round.version_blocked, Some(Wait::ImageDiffers { .. }))
        && round.ledger.voters() <= 2
    {
        return None;
    }
    let outdated = round
        .voters()
        .filter(|voter| can_roll(round, *voter) && round.replacement_cause(*voter).is_none())
        .filter(|voter| !room::awaits_volume(round, *voter));
    let member = outdated.min_by_key(|voter| voter.leader)?;
    let has_crashed = |voter: &Member<'_>| {
        voter.is_healthy()
            && round.is_cleared(*voter)
            && health::has_crashed_with_settings(round, *voter)
    };
    if let Some(voter) = round.voters().find(has_crashed) {
        let complaint = "has crashed within the last 10 min".to_owned();
        return Some(Wait::RolloutHalted { member: voter.name.clone(), complaint }.into());
    }
    let wait = hand_back::hindrance(round)
        .or_else(|| unsteady_member(round))
        .or_else(|| awaits_flags(round))
        .or_else(|| dry_run::hindrance(round, member));
    let uncertified = || {
        let what = Awaited::MemberCertificates(member.name.clone());
        (member.is_static() && !member.is_certified()).then_some(Wait::Settling(what))
    };
    if let Some(wait) =
        wait.or_else(uncertified).or_else(|| api_servers::hindrance(round, &[member]))
    {
        return Some(wait.into());
    }
    let name = member.name.clone();
    Some(match round.ledger.voters() {
        _ if round.survives_stop_of(member) => Step::Unpublish(vec![(name, Cause::Rollout)]).into(),
        // Service pauses whoever stops, so there is nowhere to drain to.
        voters @ (1 | 2) if voters >= round.target() && round.ledger.strangers.is_empty() => {
            Step::Stop(name, Cause::Rollout).into()
        }
        _ => Wait::Indispensable(name).into(),
    })
}

/// A member that is down anyway costs nothing to restart, and the new configuration may be its cure.
pub(super) fn restart_broken_member(round: &Round<'_>) -> Option<Decision> {
    let is_down = |member: &Member<'_>| {
        // No probe will reach it again, and no peer that has restarted.
        if round.seen.cluster.has_lapsed_ca() && !member.is_healthy() {
            // An API server's open connections are all that is left to mend it with.
            return member.is_certified()
                && !round.is_cleared(*member)
                && !api_servers::holds_the_api(round);
        }
        let alone = round.quorum().is_some()
            && round.survives_stop_of(*member)
            && !member.leader
            && round.others(*member).all(|other| other.is_healthy());
        // Silence alone may be our probe's fault, and an API server may depend on this member.
        if member.is_static() {
            let is_failing =
                member.start_problem().is_some() || (alone && health::suspects_settings(*member));
            return is_failing && !round.is_cleared(*member) && awaits_flags(round).is_none();
        }
        !member.is_healthy() && (member.start_problem().is_some() || alone)
    };
    let candidates =
        round.members().filter(|member| member.is_voter() || member.phase == Phase::Recovering);
    let member = candidates.filter(|member| may_be_cured(round, *member)).find(is_down)?;
    Some(Step::Stop(member.name.clone(), Cause::Rollout).into())
}

pub(super) fn restart_stopped_member(round: &Round<'_>) -> Option<Decision> {
    let is_due = |member: &Member<'_>| match member.phase {
        Phase::Stopping => member.is_about_to_restart() && member.has_yielded(),
        // The spec changed in mid-restart. It is the one disruption already, so it goes again.
        Phase::Restarting => {
            member.is_static() && !round.is_cleared(*member) && may_be_cured(round, *member)
        }
        _ => false,
    };
    round.members().find(is_due).map(|member| Step::Restart(member.name.clone()).into())
}

/// Undoes a stop that is no longer safe or no longer wanted.
pub(super) fn call_off_stop(round: &Round<'_>) -> Option<Decision> {
    let is_expected_down = |voter: &Member<'_>| {
        voter.is_leaving() && matches!(voter.phase, Phase::Stopping | Phase::Removing)
    };
    let too_many =
        round.voters().filter(|voter| voter.is_stepping_down() && voter.is_leaving()).count()
            > headcount::spare(round);
    let disputed = consistency::conflict(round).is_some();
    let is_missed =
        |member: Member<'_>| round.quorum().is_none() || round.needs_data_of(member) || disputed;
    let is_off = |member: &Member<'_>| {
        // A member that runs on a deleted volume must go first.
        let is_wrong_one = member.loss().is_none()
            && round.others(*member).any(|other| other.loss().is_some() && !other.is_leaving());
        let unwanted = if member.is_leaving() {
            too_many || is_wrong_one
        } else {
            // The spec may have changed again since the stop began.
            let is_untried = member.is_healthy() && dry_run::hindrance(round, *member).is_some();
            member.cause == Some(Cause::Rollout)
                && (!round.is_outdated(*member)
                    || room::awaits_volume(round, *member)
                    || is_untried)
        };
        let others_fail =
            round.others(*member).any(|other| !other.is_healthy() && !is_expected_down(&other));
        match member.phase {
            Phase::Unpublishing | Phase::Draining => {
                unwanted || others_fail || disputed || !member.is_healthy()
            }
            Phase::Stopping if member.is_leaving() && is_missed(*member) => true,
            // Once its Pod is going, finishing is the quicker way back.
            Phase::Stopping => {
                let needed = round.ledger.voters() > 2
                    && member.is_healthy()
                    && !round.survives_stop_of(*member);
                // A static pod is untouched so far, and without a quorum its silence may mean nothing.
                let may_run = member.is_static()
                    && round.quorum().is_none()
                    && member.start_problem().is_none()
                    && !round.seen.cluster.has_lapsed_ca();
                (member.health != Health::Silent && (unwanted || others_fail || needed || disputed))
                    || (may_run && others_fail)
            }
            Phase::Removing if member.is_healthy() && member.removal_cause().is_none() => {
                let staying = round
                    .others(*member)
                    .filter(|other| !other.is_leaving() && !other.is_external())
                    .count();
                staying < round.target() || !round.survives_removal_of(*member) || disputed
            }
            // It has become the last that serves, so a new member must come first.
            Phase::Removing => member.is_healthy() && round.ledger.voters() == 1,
            _ => false,
        }
    };
    let member =
        round.voters().filter(is_off).min_by_key(|member| member.phase == Phase::Stopping)?;
    Some(Step::Keep(member.name.clone()).into())
}

/// Restarts a follower when no voter will add a learner, though all are healthy. See `Refusal`.
pub(super) fn relink(round: &Round<'_>) -> Option<Decision> {
    let refusal = round.seen.refusal.filter(|it| it.has_lasted(round.now))?;
    let blames_links = |it: Member<'_>| round.is_steady(it) && refusal.recency(&it.name).is_some();
    // A stranger that is down makes the refusal a true one.
    let is_held_up = |it: &Member<'_>| it.is_stepping_down() && it.is_healthy();
    let is_false = round.voters().all(|it| blames_links(it) || is_held_up(&it))
        && round.ledger.strangers.is_empty();
    if !matches!(refusal.request, Request::AddLearner(_)) || !is_false {
        return None;
    }
    // The joiner has raised the budget, so a planned stop would wait for it, and it for that stop.
    if let Some(member) = round.voters().find(is_held_up) {
        return (member.cause != Some(Cause::Relink))
            .then(|| Step::Keep(member.name.clone()).into());
    }
    let is_tried = |last: &RestartReason| {
        last.cause == Cause::Relink && round.since(&last.since) < RELINK_REST
    };
    let can_restart = |it: &Member<'_>| {
        round.config.medium == Medium::Disk
            && !(it.leader || it.is_external() || it.lacks_launcher())
            && it.loss().is_none()
            && !it.restart_reason.as_ref().is_some_and(is_tried)
            && round.survives_stop_of(*it)
            && api_servers::hindrance(round, &[*it]).is_none()
    };
    let member = round.voters().filter(can_restart).min_by_key(|it| it.is_cordoned())?;
    Some(Step::Unpublish(vec![(member.name.clone(), Cause::Relink)]).into())
}

pub(super) fn continue_stop(round: &Round<'_>) -> Option<Decision> {
    let stepping_down = round.voters().filter(|voter| voter.is_stepping_down());
    let member = stepping_down.min_by_key(|it| {
        let is_sound = it.loss().is_none();
        (Reverse(it.phase == Phase::Stopping), is_sound, it.phase == Phase::Unpublishing, it.leader)
    })?;
    let (name, cause) = (member.name.clone(), member.cause?);
    let others_are_well =
        round.others(member).all(|other| other.is_healthy() && other.phase != Phase::Removing);
    if has_drained(round, member) && others_are_well {
        if member.leader {
            return Some(
                hand_over(round, member).map_or(Wait::Indispensable(name).into(), Decision::Step),
            );
        }
        return Some(match cause {
            Cause::Defragment if space::is_online(round) => Step::Defragment(name).into(),
            _ if round.survives_stop_of(member) => Step::Stop(name, cause).into(),
            // The last of two cannot stop before it is removed.
            _ if member.is_leaving() => repair::remove(round, member, cause),
            _ => Step::Keep(name).into(),
        });
    }
    Some(Decision::Wait(match member.problem() {
        Some(problem) => Wait::Problem { member: Some(name), problem: problem.clone() },
        None if member.is_leaving() => Wait::Removing { member: name, cause },
        None if cause == Cause::Defragment => {
            Wait::Defragmenting { member: name, pauses_service: false }
        }
        None => Wait::Restarting { member: name, pauses_service: round.ledger.voters() <= 2 },
    }))
}

fn has_drained(round: &Round<'_>, member: Member<'_>) -> bool {
    member.phase == Phase::Draining && round.since(&member.since) >= DRAIN
}
