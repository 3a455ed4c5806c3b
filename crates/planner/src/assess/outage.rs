//! Why a cluster does not serve.

use std::time::Duration;

use quorate_core::{Health, Phase, Role, quorum};

use super::agreement::{Agreement, Group};
use super::member::{Member, names_of};
use super::obstacles::problem_of;
use super::round::Round;
use crate::decision::{Awaited, Wait};

/// How long a start that we ordered may take before it counts as an outage.
const START: Duration = Duration::from_secs(60);

/// `None` while it has a quorum.
pub(crate) fn outage(round: &Round<'_>) -> Option<Wait> {
    if round.ledger.hibernated {
        let kept = round
            .voters()
            .filter(|voter| voter.loss().is_none())
            .filter_map(|voter| voter.runtime());
        let claims = kept.map(|runtime| runtime.pvc_name.clone()).filter(|claim| !claim.is_empty());
        return Some(Wait::Hibernated(Some(claims.collect())));
    }
    if !round.ledger.founded {
        let nothing_yet =
            round.ledger.incarnation.is_none() && round.seen.cluster.incarnation().is_some();
        return Some(match round.target() {
            _ if round.config.host.is_some() && round.seen.cluster.static_pods().is_none() => {
                Wait::StaticPodsRefused
            }
            _ if nothing_yet => Wait::NothingToRecover,
            0 => Wait::Hibernated(None),
            _ if round.spec.bootstrap.adopt.is_some() || round.spec.bootstrap.join.is_some() => {
                Wait::Settling(Awaited::RunningEtcd)
            }
            _ => Wait::Founding,
        });
    }
    if round.ledger.rebuilding().is_some() {
        return Some(Wait::Rebuilding("the new cluster to serve".to_owned()));
    }
    match (&round.agreement, round.seen.blind) {
        (Agreement::Quorum(_), _) => None,
        (Agreement::Unsettled, _) => Some(Wait::Unsettled),
        (Agreement::Split(groups), _) => {
            Some(Wait::SplitBrain(groups.iter().map(Group::describe).collect()))
        }
        (Agreement::Silence, Some(problem)) => {
            let unreadable = Wait::Problem { member: None, problem: problem.clone() };
            Some(problem_of(round, Phase::Recovering).unwrap_or(unreadable))
        }
        (Agreement::Silence, None) => Some(deliberate(round).unwrap_or_else(|| quorum_lost(round))),
    }
}

fn deliberate(round: &Round<'_>) -> Option<Wait> {
    let is_starting =
        |member: &Member<'_>| round.since(&member.since) < START && member.loss().is_none();
    if round.ledger.cluster_id.is_none() {
        let starting =
            round.members().any(|member| member.phase == Phase::Recovering && is_starting(&member));
        return problem_of(round, Phase::Recovering).or(starting.then_some(Wait::Recovering));
    }
    let restarts = |voter: &Member<'_>| {
        matches!(voter.phase, Phase::Restarting | Phase::Defragmenting)
            || voter.is_about_to_restart()
    };
    let member = round.voters().find(restarts)?;
    // A full database is defragmented even where that member cannot be spared.
    let is_awaited = |it: Member<'_>| restarts(&it) || it.health != Health::Silent;
    let makes_room = member.phase == Phase::Defragmenting
        && round.voters().filter(|it| is_awaited(*it)).count() >= quorum::of(round.ledger.voters());
    if round.ledger.voters() > 2 && !makes_room && !round.voters().all(|voter| restarts(&voter)) {
        return None;
    }
    let (name, pauses_service) = (member.name.clone(), true);
    let restarting = match member.phase {
        Phase::Defragmenting => Wait::Defragmenting { member: name, pauses_service },
        _ => Wait::Restarting { member: name, pauses_service },
    };
    problem_of(round, Phase::Restarting).or(is_starting(&member).then_some(restarting))
}

fn quorum_lost(round: &Round<'_>) -> Wait {
    let expected =
        || round.members().filter(|member| member.is_voter() || member.phase == Phase::Recovering);
    let describe = |member: Member<'_>| {
        let node = member.node.as_ref().map(|node| format!(" on {node}"));
        let problem = member.problem().map(|problem| format!(" ({})", problem.reason.as_str()));
        format!("{}{}{}", member.name, node.unwrap_or_default(), problem.unwrap_or_default())
    };
    let strangers = round.ledger.strangers.iter().filter(|it| it.role == Role::Voter);
    let missing = expected().filter(|member| member.health == Health::Silent).map(describe);
    Wait::QuorumLost {
        outage: round.ledger.outage.clone(),
        missing: missing
            .chain(strangers.map(|stranger| format!("the stranger {}", stranger.id)))
            .collect(),
        lost: names_of(expected().filter(|member| member.loss().is_some())),
        needed: quorum::of(round.ledger.voters().max(expected().count())),
    }
}
