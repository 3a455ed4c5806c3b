//! Which voters must go, and how many members must come.

use quorate_core::{Cause, Phase, ProblemReason};

use super::member::Member;
use super::round::Round;
use super::{health, placement};

/// Why a member can be removed at once: it does not serve, and there is proof that it never will again.
pub(crate) fn breakage(round: &Round<'_>, member: Member<'_>) -> Option<Cause> {
    let is_refused = member.start_problem() == Some(ProblemReason::DataRefused)
        && !blames_settings(round, member);
    let never_started = member.is_blank() && round.replacement_cause(member).is_some();
    member
        .removal_cause()
        .or(is_refused.then_some(Cause::DataSuspect))
        .or(never_started.then_some(Cause::Outdated))
        .filter(|_| !member.is_healthy())
}

/// Whether the member has been silent for longer than the grace, and a new member could do better.
pub(crate) fn is_overdue(round: &Round<'_>, member: Member<'_>) -> bool {
    let past_grace = member
        .silent_since
        .as_ref()
        .is_some_and(|since| round.witnessed(since) >= round.grace(member));
    let is_unwanted = member.silent_since.is_some() && member.is_node_retired();
    (past_grace || is_unwanted) && !member.is_external() && !blames_settings(round, member)
}

/// Whether the member's configuration may be why it does not serve, so that a replacement would fail
/// in the same way. A cause outside its container is put to the test by a standby instead.
pub(crate) fn blames_settings(round: &Round<'_>, member: Member<'_>) -> bool {
    let is_suspected = || health::suspects_settings(member) && !member.is_node_retired();
    match member.start_problem() {
        None => is_suspected(),
        Some(ProblemReason::StartFailed) => is_suspected() || is_unproven(round, member),
        Some(ProblemReason::DataRefused) => {
            is_suspected() || (is_unproven(round, member) && health::has_failed_early(member))
        }
        Some(_) => false,
    }
}

/// Whether the member runs the current configuration, and no healthy member does.
pub(crate) fn is_unproven(round: &Round<'_>, member: Member<'_>) -> bool {
    let proves = |it: Member<'_>| it.is_healthy() && !it.is_external() && !round.is_outdated(it);
    !round.is_outdated(member) && !round.members().any(proves)
}

/// Whether the member will be out of the list before the next learner is in.
pub(crate) fn is_going(round: &Round<'_>, member: Member<'_>) -> bool {
    member.is_leaving()
        || (member.is_voter() && (breakage(round, member).is_some() || is_overdue(round, member)))
}

/// How many members should be on their way in.
pub(crate) fn wanted(round: &Round<'_>) -> usize {
    let staying: Vec<_> = round.own_voters().filter(|voter| !is_going(round, *voter)).collect();
    if staying.len() == round.target() {
        // A voter that still works is replaced by adding the new member first.
        return usize::from(staying.iter().any(|voter| round.replacement_cause(*voter).is_some()));
    }
    round.target().saturating_sub(staying.len())
}

/// How many voters may leave by a planned stop.
pub(crate) fn spare(round: &Round<'_>) -> usize {
    let counts = |voter: &Member<'_>| !matches!(voter.phase, Phase::Removing | Phase::Quarantined);
    let voters = round.own_voters().filter(counts).count();
    let old = round.externals().filter(|it| counts(it) && round.is_handed_over()).count();
    // Where there is no room for one more, a member that a person deleted makes that room.
    let failure = round.ledger.backoff.as_ref().and_then(|backoff| backoff.problem.as_ref());
    let no_room = failure.is_some_and(|problem| problem.reason == ProblemReason::Unschedulable)
        || (round.joiners().next().is_none() && placement::room(round) == 0);
    let makes_room = no_room
        && voters == round.target()
        && voters >= 3
        && round.voters().any(|voter| voter.is_deleted());
    voters.saturating_sub(round.target()) + usize::from(makes_room) + old
}

/// The voters to lose first: those that must go anyway, then those that crowd a node or a zone.
pub(crate) fn least_needed<'r>(round: &'r Round<'_>, count: usize) -> Vec<Member<'r>> {
    let may_go = |it: &Member<'_>| !it.is_external() || round.is_handed_over();
    let mut staying: Vec<_> = round.voters().filter(|it| !it.is_leaving() && may_go(it)).collect();
    let mut chosen = Vec::new();
    while chosen.len() < count {
        let zone = |member: &Member<'r>| member.runtime().and_then(|runtime| runtime.zone.as_ref());
        let rank = |(_, member): &(usize, &Member<'r>)| {
            (
                member.loss().is_some(),
                member.is_deleted(),
                round.replacement_cause(**member).is_some(),
                staying.iter().filter(|other| other.node == member.node).count(),
                staying.iter().filter(|other| zone(other) == zone(member)).count(),
                !member.leader,
                round.is_outdated(**member),
            )
        };
        let Some((index, _)) = staying.iter().enumerate().max_by_key(rank) else { break };
        chosen.push(staying.remove(index));
    }
    chosen
}
