//! Who should lead.

use quorate_core::Phase;

use crate::assess::{Member, Round, obstacles::unsteady_member, requests, space};
use crate::decision::{Decision, Step};

/// Best is a voter that stays, and has no stop of any kind ahead of it.
fn heir<'r>(round: &'r Round<'_>, leader: Member<'r>) -> Option<Member<'r>> {
    let heirs = round.others(leader).filter(|it| it.is_healthy() && it.phase == Phase::Active);
    heirs.min_by_key(|heir| {
        let is_due = round.is_outdated(*heir) || space::need(round, *heir).is_some();
        (round.replacement_cause(*heir).is_some(), heir.is_cordoned(), is_due)
    })
}

pub(super) fn hand_over(round: &Round<'_>, leader: Member<'_>) -> Option<Step> {
    let to = heir(round, leader)?.name.clone();
    Some(Step::MoveLeader { from: leader.name.clone(), to })
}

/// A drain is likely to follow.
pub(super) fn leave_cordoned_node(round: &Round<'_>) -> Option<Decision> {
    let leader = round.voters().find(|it| it.leader && it.is_healthy() && it.is_cordoned())?;
    heir(round, leader).filter(|heir| !heir.is_cordoned() && round.is_steady(*heir))?;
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
