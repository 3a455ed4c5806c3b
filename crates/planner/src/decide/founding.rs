//! Founding a cluster: once at its beginning, and again in a recovery.

use quorate_core::{Phase, PodState};

use super::naming::{new_incarnation, new_names, new_token};
use super::{inheriting, joining, takeover};
use crate::assess::obstacles::{backing_off, problem_of};
use crate::assess::{Member, Round, agreement::Agreement, placement};
use crate::decision::{Awaited, Decision, Step, Wait};

/// For a cluster that is being rebuilt.
pub(super) fn found_again(round: &Round<'_>) -> Decision {
    if has_founders(round) { continue_founding(round) } else { make_founders(round) }
}

fn has_founders(round: &Round<'_>) -> bool {
    round.members().any(|member| member.phase == Phase::Founding)
}

pub(super) fn found(round: &Round<'_>) -> Decision {
    if has_founders(round) {
        return continue_founding(round);
    }
    if round.ledger.incarnation.is_none()
        && let Some(decision) = inheriting::earlier_life(round)
    {
        return decision;
    }
    if round.target() == 0 {
        return Wait::Hibernated(None).into();
    }
    if round.spec.bootstrap.adopt.is_some() || round.spec.bootstrap.join.is_some() {
        return takeover::find_cluster(round);
    }
    if round.spec.bootstrap.restore.is_some() && round.config.seed.is_none() {
        let wait = restore_problem(round);
        return wait.unwrap_or(Wait::Settling(Awaited::Snapshot)).into();
    }
    round.version_blocked.clone().map_or_else(|| make_founders(round), Decision::Wait)
}

fn make_founders(round: &Round<'_>) -> Decision {
    if let Some(missing @ 1..) = founders_wanted(round).checked_sub(placement::room(round)) {
        return Wait::NoNode(missing).into();
    }
    if let Some(wait) = backing_off(round) {
        return wait.into();
    }
    Step::Found {
        incarnation: round.ledger.incarnation.clone().unwrap_or_else(|| new_incarnation(round)),
        token: new_token(round),
        founders: new_names(round, founders_wanted(round)),
    }
    .into()
}

/// One member restores a snapshot, so that all have the same. The rest join it.
fn founders_wanted(round: &Round<'_>) -> usize {
    match round.spec.bootstrap.restore {
        _ if round.ledger.founded => 1,
        Some(_) => round.target().min(1),
        None => round.target(),
    }
}

fn restore_problem(round: &Round<'_>) -> Option<Wait> {
    let problem = round.seen.cluster.backup()?.restore_problem.clone()?;
    Some(Wait::Problem { member: None, problem })
}

/// Nothing has been published yet, so founders that are stuck or outdated can simply start over.
fn continue_founding(round: &Round<'_>) -> Decision {
    if matches!(round.agreement, Agreement::Unsettled) {
        return Wait::Founding.into();
    }
    let founders: Vec<_> =
        round.members().filter(|member| member.phase == Phase::Founding).collect();
    let overtaken = founders.len() != founders_wanted(round)
        || founders.iter().any(|it| {
            it.is_deleted()
                || it.is_node_retired()
                || round.is_outdated(*it)
                || round.is_on_wrong_class(*it)
        });
    let failed = founders.iter().any(|founder| {
        let overdue = round.has_stalled(*founder);
        founder.loss().is_some() || (overdue && round.seen.blind.is_none())
    });
    let has_only_copy = |it: &Member<'_>| {
        let origin = round.config.survivor.as_ref().filter(|origin| origin.live);
        let is_gone = origin
            .and_then(|origin| round.member(&origin.member))
            .is_some_and(|it| it.pod() != PodState::Running);
        let is_its = it.config().is_some_and(|config| config.survivor.as_ref() == origin);
        is_gone && is_its && it.pod() == PodState::Running && it.removal_cause().is_none()
    };
    if (overtaken || failed) && !founders.iter().any(has_only_copy) {
        return Step::AbandonFounding { failed: !overtaken }.into();
    }
    let wait = || problem_of(round, Phase::Founding).or_else(|| restore_problem(round));
    joining::permit_first_start(round).unwrap_or_else(|| wait().unwrap_or(Wait::Founding).into())
}
