//! Which of the spec's requests are still open.

use quorate_core::LeaderRequest;

use super::member::Member;
use super::round::Round;

/// A request that is there before the members are, as after a restore, is an old one.
fn take_up_defragment(round: &mut Round<'_>) {
    let asked = &round.spec.requests.defragment;
    if asked.is_none() || *asked == round.ledger.defragment_request {
        return;
    }
    round.ledger.defragment_request.clone_from(asked);
    let voters = round.ledger.members.iter_mut().filter(|it| it.is_voter() && !it.is_external());
    voters.for_each(|voter| voter.defragment_due = true);
}

pub(crate) fn open_move<'r>(round: &'r Round<'_>) -> Option<&'r LeaderRequest> {
    let request = round.spec.requests.move_leader.as_ref()?;
    (round.ledger.leader_request.as_ref() != Some(&request.id)).then_some(request)
}

/// Whether the open request is met, or there is no voter that could meet it.
fn is_move_over(round: &Round<'_>) -> bool {
    let Some(request) = open_move(round).filter(|_| round.quorum().is_some()) else {
        return false;
    };
    let Some(leader) = round.voters().find(|voter| voter.leader) else { return false };
    let is_meant = |it: Member<'_>| request.to.as_ref().is_none_or(|to| *to == it.name);
    leader.name != request.from || !round.others(leader).any(is_meant)
}

pub(super) fn record(round: &mut Round<'_>) {
    take_up_defragment(round);
    if is_move_over(round) {
        let request = round.spec.requests.move_leader.as_ref();
        round.ledger.leader_request = request.map(|request| request.id.clone());
    }
}
