//! Why a cluster does not serve.

use std::time::Duration;

use quorate_core::{Health, Phase, ProblemReason, Role, quorum};

use super::agreement::{Agreement, Group};
use super::member::{Member, names_of};
use super::obstacles::problem_of;
use super::round::Round;
use super::{health, origin};
use crate::decision::{Awaited, Silence, Wait};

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
        (Agreement::Silence, None) => Some(
            deliberate(round).or_else(|| doubtful(round)).unwrap_or_else(|| quorum_lost(round)),
        ),
    }
}

fn deliberate(round: &Round<'_>) -> Option<Wait> {
    let is_starting = |member: &Member<'_>| {
        round.since(&member.since) < START + round.time_to_open(*member) && member.loss().is_none()
    };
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

/// The kubelets see a quorum that we do not.
fn doubtful(round: &Round<'_>) -> Option<Wait> {
    if let Some(ready) = health::unreached_majority(round) {
        let mut silences = round.seen.silences.values();
        let cause = silences.find(|silence| matches!(silence, Silence::Tls(_)));
        return Some(Wait::Unreachable {
            ready,
            cause: cause.cloned().unwrap_or(Silence::Timeout),
        });
    }
    let ready = health::ready_majority(round)?;
    origin::request(round.seen, &round.ledger)?;
    Some(Wait::RecoveryBlocked(format!(
        "the Pods of {ready} voters are ready, so they may be serving. Kubernetes takes a minute to \
 notice a dead node. To go on sooner, name such nodes in requests.recover.nodesOff"
    )))
}

fn quorum_lost(round: &Round<'_>) -> Wait {
    let expected =
        || round.members().filter(|member| member.is_voter() || member.phase == Phase::Recovering);
    let describe = |member: Member<'_>| {
        let node = member.node.as_ref().map(|node| format!(" on {node}"));
        format!("{}{} {}", member.name, node.unwrap_or_default(), health::complaint(round, member))
    };
    let strangers = round.ledger.strangers.iter().filter(|it| it.role == Role::Voter);
    let missing = || expected().filter(|member| member.health == Health::Silent);
    let crashes = |member: Member<'_>| {
        member.start_problem().is_some_and(ProblemReason::is_crash) && !member.is_node_down()
    };
    Wait::QuorumLost {
        outage: round.ledger.outage.clone(),
        all_crash: missing().all(crashes),
        missing: missing()
            .map(describe)
            .chain(strangers.map(|stranger| format!("the stranger {} is not probed", stranger.id)))
            .collect(),
        lost: names_of(expected().filter(|member| member.loss().is_some())),
        needed: quorum::of(round.ledger.voters().max(expected().count())),
    }
}
