//! A cluster's beginning: founded once, or found again on its volumes.

use quorate_core::{Phase, PodState, names};

use super::{backing_off, inheriting, joining, new_names, problem_of, random, recovery, takeover};
use crate::{
    Decision, Step, Wait, agreement::Agreement, hosts, member::Member, progress, round::Round,
};

/// Decides everything until the cluster has served, and takes in what has no record.
pub(super) fn recover_or_found(round: &Round<'_>) -> Option<Decision> {
    if round.spec.static_pods.is_some() && round.seen.cluster.static_pods().is_none() {
        return Some(Wait::StaticPodsRefused.into());
    }
    let unrecorded = inheriting::unrecorded(round);
    if !unrecorded.is_empty() {
        // Without its epoch, members that have been through a rotation would look outdated.
        if round.seen.cluster.tls().is_none() {
            return Some(Wait::Settling("cert-signer to report".to_owned()).into());
        }
        return Some(Step::Recover(unrecorded).into());
    }
    if round.ledger.founded {
        return recovery::rebuild(round).or_else(|| takeover::find_again(round));
    }
    if round.ledger.incarnation.is_none() && round.seen.cluster.incarnation().is_some() {
        return Some(Wait::NothingToRecover.into());
    }
    Some(if has_founders(round) { continue_founding(round) } else { found(round) })
}

/// For a cluster that is being rebuilt.
pub(super) fn found_again(round: &Round<'_>) -> Decision {
    if has_founders(round) { continue_founding(round) } else { make_founders(round) }
}

fn has_founders(round: &Round<'_>) -> bool {
    round.members().any(|member| member.phase == Phase::Founding)
}

fn found(round: &Round<'_>) -> Decision {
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
        return wait.unwrap_or(Wait::Settling("the snapshot to be found".to_owned())).into();
    }
    make_founders(round)
}

fn make_founders(round: &Round<'_>) -> Decision {
    if let Some(missing @ 1..) = founders_wanted(round).checked_sub(hosts::room(round)) {
        return Wait::NoNode(missing).into();
    }
    if let Some(wait) = backing_off(round) {
        return wait.into();
    }
    Step::Found {
        incarnation: round.ledger.incarnation.clone().unwrap_or_else(|| new_incarnation(round)),
        token: names::random_text(random(round, u64::MAX - 1), 12),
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

pub(super) fn new_incarnation(round: &Round<'_>) -> String {
    names::random_text(random(round, u64::MAX), 12)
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
        let overdue = progress::has_stalled(round, *founder);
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
