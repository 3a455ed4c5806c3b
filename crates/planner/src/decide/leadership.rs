//! Who should lead.

use quorate_core::Phase;

use super::rest;
use crate::assess::{Member, Round, health, obstacles::unsteady_member, requests, space};
use crate::decision::{Decision, Step};

/// Best is a voter that stays, and has no stop of any kind ahead of it.
fn heir<'r>(round: &'r Round<'_>, leader: Member<'r>) -> Option<Member<'r>> {
    let heirs = round.others(leader).filter(|it| it.is_healthy() && it.phase == Phase::Active);
    heirs.min_by_key(|heir| {
        let is_due = round.is_outdated(*heir) || space::need(round, *heir).is_some();
        let must_go = round.replacement_cause(*heir).is_some();
        (
            health::is_on_probation(round, *heir),
            must_go,
            heir.is_cordoned(),
            is_due,
            !is_in_zone(round, *heir),
        )
    })
}

fn is_in_zone(round: &Round<'_>, member: Member<'_>) -> bool {
    member.zone.is_some() && member.zone == round.spec.placement.leader_zone
}

/// Whether it is worth a move that nothing forces.
fn is_fit_to_lead(round: &Round<'_>, voter: Member<'_>) -> bool {
    round.is_steady(voter) && !voter.is_cordoned() && !health::is_on_probation(round, voter)
}

pub(super) fn hand_over(round: &Round<'_>, leader: Member<'_>) -> Option<Step> {
    let to = heir(round, leader)?.name.clone();
    Some(Step::MoveLeader { from: leader.name.clone(), to })
}

/// A drain is likely to follow.
pub(super) fn leave_cordoned_node(round: &Round<'_>) -> Option<Decision> {
    let leader = round.voters().find(|it| it.leader && it.is_healthy() && it.is_cordoned())?;
    heir(round, leader).filter(|heir| is_fit_to_lead(round, *heir))?;
    hand_over(round, leader).map(Decision::Step)
}

/// A move drops the writes in flight, so it waits until nothing else is going on.
pub(super) fn move_on_request(round: &Round<'_>) -> Option<Decision> {
    let request = requests::open_move(round)?;
    let leader = round.member(&request.from).filter(|it| it.leader)?;
    if let Some(wait) = unsteady_member(round) {
        return Some(wait.into());
    }
    let to = match &request.to {
        Some(to) => round.others(leader).find(|it| it.name == *to)?,
        None => heir(round, leader)?,
    };
    Some(Step::MoveLeader { from: leader.name.clone(), to: to.name.clone() }.into())
}

/// Only at rest, so that a rollout does not move leadership back and forth.
pub(super) fn return_to_zone(round: &Round<'_>) -> Option<Decision> {
    round.spec.placement.leader_zone.as_ref()?;
    let leader = round.voters().find(|voter| voter.leader && !is_in_zone(round, *voter))?;
    let stays =
        |voter: Member<'_>| !round.is_outdated(voter) && round.replacement_cause(voter).is_none();
    let to = round.voters().find(|voter| {
        is_in_zone(round, *voter) && is_fit_to_lead(round, *voter) && stays(*voter)
    })?;
    let step = Step::MoveLeader { from: leader.name.clone(), to: to.name.clone() };
    rest::settle(round).is_none().then(|| step.into())
}
