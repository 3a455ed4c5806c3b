//! Moving a voter that shares a node or a zone. A move is a replacement by adding first, and gives
//! way to everything else.

use quorate_core::Cause;

use super::rest;
use crate::assess::obstacles::unsteady_member;
use crate::assess::{Member, Round, headcount, placement, spread};
use crate::decision::{Decision, Step};

/// With the default grace, a move that keeps failing is tried about once a day.
const MOST_DOUBLINGS: u32 = 8;

pub(super) fn move_crowded_voter(round: &Round<'_>) -> Option<Decision> {
    let rebalance =
        round.ledger.rebalance.as_ref().filter(|rebalance| rebalance.moving.is_none())?;
    let patience = round.spec.healing.grace.0 * (1 << rebalance.failures.min(MOST_DOUBLINGS));
    let is_calm = || {
        round.own_voters().count() == round.target()
            && round.voters().all(|voter| !is_troubled(round, voter) && !round.is_outdated(voter))
            && unsteady_member(round).is_none()
            && rest::settle(round).is_none()
    };
    if !round.spec.placement.rebalance || round.since(&rebalance.since) < patience || !is_calm() {
        return None;
    }
    // After a failure, another zone has its turn.
    let moves = spread::moves(round);
    let (member, to) = moves.get((rebalance.failures as usize).checked_rem(moves.len())?)?.clone();
    Some(Step::Move { member, to }.into())
}

fn is_troubled(round: &Round<'_>, voter: Member<'_>) -> bool {
    !voter.is_healthy() || voter.is_cordoned() || must_go_anyway(round, voter)
}

fn must_go_anyway(round: &Round<'_>, voter: Member<'_>) -> bool {
    headcount::is_going(round, voter)
        || round.replacement_cause(voter).is_some_and(|cause| cause != Cause::Crowded)
}

/// A repair must not be tied to the move's destination, nor wait for it.
pub(super) fn call_off_move(round: &Round<'_>) -> Option<Decision> {
    let moving = round.ledger.moving()?;
    let is_same_cluster = round.target() == moving.voters.len()
        && moving
            .voters
            .iter()
            .all(|name| round.member(name).is_some_and(|member| member.is_voter()));
    let has_arrived = round.own_voters().count() > moving.voters.len();
    let is_overtaken = match has_arrived {
        true => {
            round.voters().any(|voter| voter.name != moving.member && must_go_anyway(round, voter))
        }
        false => {
            !round.spec.placement.rebalance
                || round.voters().any(|voter| is_troubled(round, voter))
                || (round.joiners().next().is_none() && placement::room(round) == 0)
        }
    };
    (!is_same_cluster || is_overtaken).then(|| Step::CallOffMove.into())
}
