//! Reasons to wait that several rules share.

use quorate_core::Phase;

use super::health;
use super::round::Round;
use crate::decision::{Awaited, Wait};

/// Why no planned stop can begin, if that is so. They go one disruption at a time.
pub(crate) fn unsteady_member(round: &Round<'_>) -> Option<Wait> {
    let busy =
        round.joiners().next().or_else(|| round.voters().find(|voter| !round.is_steady(*voter)));
    let on_probation = || {
        let voter = round.voters().find(|voter| health::is_on_probation(round, *voter))?;
        Some(Awaited::Probation(voter.name.clone()))
    };
    let is_unpublished = round.seen.cluster.awaits_users();
    busy.map(|member| {
        if is_unpublished { Awaited::Users } else { Awaited::SteadyMember(member.name.clone()) }
    })
    .or_else(on_probation)
    .map(Wait::Settling)
}

/// A problem that a member in this phase, or the cluster as a whole, has reported.
pub(crate) fn problem_of(round: &Round<'_>, phase: Phase) -> Option<Wait> {
    let tls = round.seen.cluster.tls().and_then(|tls| tls.problem.clone());
    let of_member = || {
        let mut members = round.members().filter(|member| member.phase == phase);
        members.find_map(|it| {
            Some(Wait::Problem { member: Some(it.name.clone()), problem: it.problem()?.clone() })
        })
    };
    tls.map(|problem| Wait::Problem { member: None, problem }).or_else(of_member)
}

pub(crate) fn backing_off(round: &Round<'_>) -> Option<Wait> {
    let backoff = round.ledger.backoff.as_ref().filter(|backoff| backoff.until.0 > round.now)?;
    Some(Wait::BackingOff { failures: backoff.failures, problem: backoff.problem.clone() })
}

/// A member that is made or restarted before the user's own flags are known would lack them.
pub(crate) fn awaits_flags(round: &Round<'_>) -> Option<Wait> {
    (round.spec.bootstrap.adopt.is_some() && round.ledger.inherited_args.is_none())
        .then_some(Wait::Settling(Awaited::KubeadmFlags))
}

/// After a recovery or a rewind, no Pod is published until etcd's users match the EtcdUsers again.
pub(crate) fn awaits_users(round: &Round<'_>) -> Option<Wait> {
    round.seen.cluster.awaits_users().then_some(Wait::Settling(Awaited::Users))
}
