//! Saying how far a new member's data has come, in place of waiting for it to start.

use crate::assess::Round;
use crate::decision::{Decision, JoinAwaits, Transfer, TransferStage, Wait};

pub(super) fn show_progress(round: &Round<'_>, decision: Decision) -> Decision {
    let Decision::Wait(
        wait @ (Wait::Joining { awaits: JoinAwaits::Start, .. }
        | Wait::Founding
        | Wait::Rebuilding(_)),
    ) = &decision
    else {
        return decision;
    };
    let reason = match wait {
        Wait::Founding => "Founding",
        Wait::Rebuilding(_) => "Rebuilding",
        _ => "Joining",
    };
    let transferring =
        round.members().filter(|member| member.answer.is_none()).find_map(|member| {
            let transfer = coarse(round, round.seen.progress.transfer(&member.name, round.now)?);
            Some(Wait::Transferring { member: member.name.clone(), transfer, reason })
        });
    transferring.map_or(decision, Decision::Wait)
}

/// In tenths, or with no total in doublings, so that status is written about ten times.
fn coarse(round: &Round<'_>, Transfer { stage, done, total }: Transfer) -> Transfer {
    let database = round.voters().filter_map(|voter| voter.db_size).max();
    let total = total.or(database.filter(|_| stage == TransferStage::Receiving));
    let done = match total {
        Some(total) if done >= total => total,
        Some(total) => done - done % (total / 10).max(1),
        None => done.checked_ilog2().map_or(0, |power| 1 << power),
    };
    Transfer { stage, done, total }
}
