//! A member's life. [`next`] is the table in docs/architecture.md, and no other module sets a phase.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, FirstStart, Health, MemberConfig, MemberRecord, Phase, Place};

use super::member::Member;
use super::round::Round;
use super::space;

/// Longer than the kubelet takes to stop a static pod.
const SWAP: Duration = Duration::from_secs(120);
/// After this long, a call that has not arrived is taken for lost.
const LOST_CALL: Duration = Duration::from_secs(10);

pub(crate) enum Arrival<'a> {
    Founder(&'a FirstStart),
    Joiner(&'a FirstStart),
    /// Adopted, or an old member of a joined etcd.
    TakenIn,
    /// Found without a record.
    Unrecorded,
}

/// `Seen` comes to each member in each round. The others are decisions, which their rules have
/// found to be safe.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Seen(Listing),
    AbandonFounding,
    CallOffTrial,
    AbandonJoin,
    Unpublish(Cause),
    Stop(Cause),
    Restart(Cause),
    Keep,
    Resume,
    Defragment,
    Quarantine,
    Remove(Cause),
    Fence,
    Release,
    /// A slow writer has made the EtcdMember of a member that was finished with.
    Discard,
}

/// What this round's linearizable member list says of a member.
#[derive(Clone, Copy)]
pub(crate) enum Listing {
    Voter,
    Learner,
    Unlisted,
    NoQuorum,
}

/// The phase and the cause that `event` leads to. `None` leaves the member as it is.
fn next(round: &Round<'_>, member: Member<'_>, event: Event) -> Option<(Phase, Option<Cause>)> {
    use {Event::*, Listing::*, Phase::*};
    let unless_suspect =
        |cause| member.removal_cause().filter(|found| found.sets_data_aside()).or(Some(cause));
    let is_back = |has_finished: bool| member.is_healthy() && has_finished;
    Some(match (member.phase, event) {
        // Founder
        (Founding, Seen(Voter)) => (Active, None),
        // The cluster that is to be rewound does not list its successor.
        (Founding, Seen(Unlisted))
            if round.ledger.trial.as_ref().is_some_and(|it| it.seed.is_some()) =>
        {
            return None;
        }
        (_, AbandonFounding) => (Releasing, unless_suspect(Cause::FoundingAbandoned)),
        (_, CallOffTrial) => (Releasing, Some(Cause::FoundingAbandoned)),

        // Joiner
        (Preparing, Seen(Unlisted)) if member.id.is_none() => return None,
        (Preparing, Seen(Learner)) => (Joining, None),
        (Preparing | Joining, Seen(Voter)) => (Active, None),
        (_, AbandonJoin) => (Removing, unless_suspect(Cause::JoinAbandoned)),

        // Planned stop
        (_, Unpublish(cause)) => (Unpublishing, Some(cause)),
        (Unpublishing, Seen(Voter | Learner | NoQuorum)) if !round.is_published(member) => {
            (Draining, member.cause)
        }
        (_, Stop(cause)) => (Stopping, Some(cause)),
        (_, Restart(cause)) if member.id.is_some() && member.is_voter() => {
            (Restarting, Some(cause))
        }
        (Restarting, Seen(_)) if is_back(has_restarted(round, member)) => (Active, None),
        (_, Keep) => (Active, None),

        // Defragment
        (_, Defragment) => (Defragmenting, Some(Cause::Defragment)),
        (Defragmenting, Seen(_)) if is_back(has_defragmented(round, member)) => (Active, None),

        // End of a hibernation
        (Active, Resume) if member.is_voter() => (Restarting, None),

        // Broken, or leaving. A member that was stopped in order to go stays stopped.
        (_, Quarantine) => (Quarantined, Some(Cause::Diverged)),
        (Stopping | Quarantined, Remove(cause)) if member.is_leaving() => {
            (member.phase, Some(cause))
        }
        (_, Remove(cause)) => (Removing, Some(cause)),
        (_, Seen(Unlisted)) if !member.is_removed() => (Removed, Some(why_unlisted(round, member))),

        // Fenced by a recovery
        (_, Fence) => (Removed, Some(Cause::Fenced)),

        // The end
        (_, Release) => (Releasing, member.cause),
        (Releasing, Seen(_)) if !member.follows_orders() || member.obeyed()?.released => {
            (Released, member.cause)
        }
        (Released, Seen(_)) if has_old_order(member) => (Releasing, member.cause),

        // Found without a record
        (Recovering, Seen(Learner)) => (Joining, None),
        (Recovering, Seen(Voter)) => (Active, None),
        (_, Restart(_)) => (Recovering, None),
        (_, Discard) => (Releasing, Some(Cause::JoinAbandoned)),

        (_, Seen(_) | Resume) => return None,
    })
}

/// Moves a member on, and returns its new phase and cause if `event` led to any.
pub(crate) fn apply(
    round: &mut Round<'_>,
    name: &str,
    event: Event,
) -> Option<(Phase, Option<Cause>)> {
    let ((phase, cause), now) = (next(round, round.member(name)?, event)?, round.now);
    round.edit(name, |record| {
        if record.phase != phase {
            (record.phase, record.since) = (phase, MicroTime(now));
        }
        record.cause = cause;
        // The member has served with its settings, and what comes next is our own doing.
        let is_proven = record.health == Health::Healthy
            && !matches!(event, Event::Seen(_) | Event::Restart(_));
        record.reconfigured_from.take_if(|_| is_proven || matches!(event, Event::Resume));
        if record.is_removed() {
            record.first_start = None;
        }
    });
    Some((phase, cause))
}

/// Begins a member's life.
pub(crate) fn add(round: &mut Round<'_>, name: &str, place: Place, arrival: Arrival<'_>) {
    let (phase, first_start) = match arrival {
        Arrival::Founder(start) => (Phase::Founding, Some(start)),
        Arrival::Joiner(start) => (Phase::Preparing, Some(start)),
        Arrival::TakenIn => (Phase::Active, None),
        Arrival::Unrecorded => (Phase::Recovering, None),
    };
    round.ledger.members.push(MemberRecord {
        name: name.to_owned(),
        phase,
        since: MicroTime(round.now),
        serial: 0,
        cause: None,
        id: None,
        role: None,
        leader: false,
        health: Health::Silent,
        silent_since: None,
        lapses: None,
        hung_up_at: None,
        reconfigured_from: None,
        zone: None,
        version: None,
        db_size: None,
        db_size_in_use: None,
        defragment_due: false,
        defragmented_at: None,
        restart_reason: None,
        node: place.node().map(str::to_owned),
        place,
        revision: Some(round.revision.clone()),
        first_start: first_start.cloned(),
    });
}

/// The member may hold writes that the rest lack, unless we removed it or its data is gone.
fn why_unlisted(round: &Round<'_>, member: Member<'_>) -> Cause {
    if round.quorum().is_some_and(|quorum| quorum.dissents(&member.name)) {
        return Cause::Diverged;
    }
    let decided = member.cause.filter(|_| member.is_leaving());
    let lost = member.removal_cause().filter(|_| member.loss().is_some());
    decided.or(lost).unwrap_or(Cause::Unlisted)
}

/// A slow writer has made its EtcdMember again, and member-pods may have made a volume for that.
fn has_old_order(member: Member<'_>) -> bool {
    let order = member.object.and_then(|object| object.order());
    member.follows_orders() && order.is_some_and(|order| !order.action.releases())
}

/// A static pod serves on until the kubelet has swapped it, so only its revision shows the restart.
fn has_restarted(round: &Round<'_>, member: Member<'_>) -> bool {
    member.obeyed().is_some_and(|runtime| {
        // kubeadm wrote its manifest again, and the agent waits for a new order. After a
        // rollback there is a problem, and the same order again would only fail again.
        let was_undone = runtime.lacks_launcher
            && runtime.problem.is_none()
            && round.since(&member.since) >= SWAP;
        let is_swapped = runtime.revision == member.revision
            && (runtime.handed_back || !member.config().is_some_and(MemberConfig::hands_back));
        !member.is_static() || is_swapped || was_undone
    })
}

/// A member answers nothing while it is at work, so one that does is done or has yet to get the call.
fn has_defragmented(round: &Round<'_>, member: Member<'_>) -> bool {
    member.answer.is_some_and(|it| !space::has_free_space(it))
        || round.since(&member.since) >= LOST_CALL
}
