//! Taking broken members out. None of this waits for the budget, an unpublish or a rollout.

use quorate_core::{Cause, MemberId, Period, Phase, Place, PodState};

use super::leadership::hand_over;
use crate::assess::obstacles::problem_of;
use crate::assess::{
    Member, Round, Verdict, agreement::Agreement, headcount, health, listing, names_of,
};
use crate::decision::{Decision, Step, Wait};

pub(super) fn quarantine_dissenters(round: &Round<'_>) -> Option<Decision> {
    let quorum = round.quorum()?;
    let diverged = match &round.verdict {
        Verdict::Minority { members, .. } => members.as_slice(),
        _ => &[],
    };
    let disagrees =
        |member: &Member<'_>| quorum.dissents(&member.name) || diverged.contains(&member.name);
    let found = round
        .members()
        .filter(|it| !it.is_removed() && it.phase != Phase::Quarantined && disagrees(it))
        .filter(|it| !it.is_external() || round.is_handed_over());
    let found = names_of(found);
    (!found.is_empty()).then(|| Step::Quarantine(found).into())
}

/// Without a majority, a member is stopped only on both proof and a person's word. A deletion alone
/// may be an earlier request to replace the one member that is right.
pub(super) fn quarantine_disowned_impostors(round: &Round<'_>) -> Option<Decision> {
    let Agreement::Split(groups) = &round.agreement else { return None };
    let impostors = groups.iter().filter(|group| group.impostor).flat_map(|group| &group.members);
    let found = impostors.filter_map(|name| round.member(name)).filter(Member::is_deleted);
    let found = names_of(found);
    (!found.is_empty()).then(|| Step::Quarantine(found).into())
}

/// In a dispute, a person's deletion or proof of loss says who goes. A serving voter may hold
/// the only good copy, so its deleted volume proves nothing, and it outstays whom an alarm accuses.
pub(super) fn remove_disowned_member(round: &Round<'_>) -> Option<Decision> {
    let alarms = &round.quorum()?.group.view.corrupt;
    let is_accused = |voter: Member<'_>| voter.id.is_some_and(|id| alarms.contains(&id));
    let is_disowned = |voter: Member<'_>| match voter.is_healthy() {
        true => voter.is_deleted() && (is_accused(voter) || !round.voters().any(is_accused)),
        false => voter.removal_cause().is_some(),
    };
    let member = round.voters().find(|it| is_disowned(*it) && round.survives_removal_of(*it))?;
    Some(remove(round, member, Cause::Diverged))
}

pub(super) fn remove_broken_member(round: &Round<'_>) -> Option<Decision> {
    // One at a time: the last removal may have landed or not.
    if round.voters().any(|voter| voter.phase == Phase::Removing && !voter.is_healthy()) {
        return None;
    }
    let mut candidates = round.voters().filter(|voter| !is_being_removed(*voter));
    let cause = |voter| headcount::breakage(round, voter).or_else(|| surplus(round, voter));
    candidates.find_map(|voter| Some(remove(round, voter, cause(voter)?)))
}

/// A cluster that must shrink anyway loses its unhealthy members first.
fn surplus(round: &Round<'_>, member: Member<'_>) -> Option<Cause> {
    // A leader is alive, whatever our own probe says.
    if member.is_healthy() || member.leader || member.is_leaving() || round.needs_data_of(member) {
        return None;
    }
    if member.is_external() {
        return round.replacement_cause(member);
    }
    let staying = || round.own_voters().filter(|voter| !is_being_removed(*voter));
    match round.replacement_cause(member) {
        Some(cause) => (staying().count() > round.target()).then_some(cause),
        // A voter that has just replaced another does not make a restarting one spare.
        None => (staying().filter(|voter| round.replacement_cause(*voter).is_none()).count()
            > round.target())
        .then_some(Cause::ScaleIn),
    }
}

/// Whether only MemberRemove is left to do.
fn is_being_removed(member: Member<'_>) -> bool {
    match member.phase {
        Phase::Removing | Phase::Quarantined => true,
        Phase::Stopping => member.is_leaving() && member.has_yielded(),
        _ => false,
    }
}

pub(super) fn finish_removal(round: &Round<'_>) -> Option<Decision> {
    let leaving = round.members().filter(|member| is_being_removed(*member));
    let decisions = leaving
        .filter_map(|member| Some((member.is_healthy(), remove(round, member, member.cause?))));
    let first = decisions
        .min_by_key(|(healthy, decision)| (!matches!(decision, Decision::Step(_)), *healthy));
    first.map(|(_, decision)| decision)
}

pub(super) fn remove(round: &Round<'_>, member: Member<'_>, cause: Cause) -> Decision {
    if !round.survives_removal_of(member) {
        return Wait::Indispensable(member.name.clone()).into();
    }
    // A leader that does not answer cannot be asked to move, and without a kubelet it never stops.
    if !member.leader || !member.is_healthy() {
        return Step::Remove(member.name.clone(), cause).into();
    }
    hand_over(round, member).map_or_else(
        || Wait::Removing { member: member.name.clone(), cause }.into(),
        Decision::Step,
    )
}

/// Whether what silenced the member may hit its replacement too. Then the replacement's Pod must run first.
fn needs_standby(round: &Round<'_>, member: Member<'_>) -> bool {
    let outside_cause = member.start_problem().is_some_and(|reason| !reason.is_crash());
    // A static pod's node may be dead, and then a removal gains nothing until another node is free.
    let needs_node = member.is_static() && member.start_problem().is_none();
    outside_cause || needs_node || round.own_voters().count() < round.target()
}

pub(super) fn replace_silent_member(round: &Round<'_>) -> Option<Decision> {
    let silent: Vec<_> =
        round.voters().filter(|voter| !voter.is_healthy() && !is_being_removed(*voter)).collect();
    // A member that is halted holds up no other's repair.
    let (halted, silent): (Vec<_>, Vec<_>) =
        silent.into_iter().partition(|member| headcount::blames_settings(round, *member));
    if let Some(in_grace) = silent.iter().find(|member| !headcount::is_overdue(round, **member)) {
        return Some(explain_silence(round, *in_grace).into());
    }
    let has_standby = round.joiners().any(|joiner| joiner.pod() == PodState::Running);
    let member = silent.iter().find(|member| has_standby || !needs_standby(round, **member));
    match member {
        Some(member) if member.is_node_retired() => {
            Some(remove(round, *member, Cause::NodeRetired))
        }
        Some(member) => Some(remove(round, *member, Cause::Silent)),
        None => Some(Decision::Wait(
            match explain_silence(round, *halted.first().or(silent.first())?) {
                // Its grace is over, so what is left to wait for is its replacement.
                silence @ Wait::MemberSilent { .. } => {
                    problem_of(round, Phase::Preparing).unwrap_or(silence)
                }
                other => other,
            },
        )),
    }
}

fn explain_silence(round: &Round<'_>, silent: Member<'_>) -> Wait {
    if let Place::External(endpoint) = &silent.place {
        return Wait::OldMemberUnhealthy(endpoint.client_url());
    }
    let member = silent.name.clone();
    let is_young = round.since(&silent.since) < round.grace(silent);
    let complaint = health::complaint(round, silent);
    let is_starting = silent.phase == Phase::Restarting && is_young && silent.problem().is_none();
    let is_first = silent.phase == Phase::Restarting
        && silent.cause == Some(Cause::Rollout)
        && headcount::is_unproven(round, silent);
    let is_halted = (is_first && silent.problem().is_some())
        || (silent.first_start.is_none() && headcount::blames_settings(round, silent));
    match (silent.problem().cloned(), silent.cause) {
        _ if is_halted && !is_starting => Wait::RolloutHalted { member, complaint },
        (Some(problem), _) => Wait::Problem { member: Some(member), problem },
        (None, Some(cause)) if silent.is_leaving() => Wait::Removing { member, cause },
        (None, Some(Cause::Defragment)) if is_young => {
            Wait::Defragmenting { member, pauses_service: false }
        }
        (None, _) if is_young && matches!(silent.phase, Phase::Stopping | Phase::Restarting) => {
            Wait::Restarting { member, pauses_service: false }
        }
        (None, _) if is_young && silent.first_start.is_some() => Wait::Founding,
        (None, _) => Wait::MemberSilent {
            member,
            complaint,
            grace: round.spec.healing.grace,
            to_catch_up: Period(round.time_to_catch_up(silent)),
        },
    }
}

/// Clears what a member that is gone left behind in etcd.
pub(super) fn clear_leftovers(round: &Round<'_>) -> Option<Decision> {
    let quorum = round.quorum()?;
    let is_gone = |id: &&MemberId| id.0 != 0 && !quorum.list.iter().any(|entry| entry.id == **id);
    let disarm = quorum.group.view.corrupt.iter().find(is_gone).map(|id| Step::Disarm(*id));
    let learner = || {
        quorum
            .list
            .iter()
            .find(|entry| listing::is_abandoned_learner(round, entry))
            .map(|entry| Step::RemoveAbandonedLearner(entry.id))
    };
    disarm.or_else(learner).map(Decision::Step)
}

/// Data goes only after a linearizable list has shown its member gone, and the rest are healthy.
pub(super) fn release_data(round: &Round<'_>) -> Option<Decision> {
    let is_calm = round.voters().all(|voter| voter.is_healthy());
    // Release a static pod with no sound data at once: its node may be the only one free for a replacement.
    let is_empty = |it: &Member<'_>| match it.cause {
        Some(Cause::JoinAbandoned) => it.id.is_none(),
        cause => cause == Some(Cause::DataLost),
    };
    // Silence proves nothing about the data, so it is kept until the replacement votes.
    // A static pod's is only moved aside, which frees its node.
    let replaced = round.own_voters().count() >= round.target() || round.config.host.is_some();
    let free = round
        .members()
        .filter(|it| it.phase == Phase::Removed && (replaced || it.cause != Some(Cause::Silent)))
        .filter(|it| {
            is_calm || (it.is_static() && (is_empty(it) || it.cause == Some(Cause::DataSuspect)))
        });
    let [kept, deleted] = <[Vec<_>; 2]>::from(free.partition(Member::keeps_data)).map(names_of);
    let set_aside = (!kept.is_empty()).then_some(Step::SetAside(kept));
    set_aside.or((!deleted.is_empty()).then_some(Step::Release(deleted))).map(Decision::Step)
}
