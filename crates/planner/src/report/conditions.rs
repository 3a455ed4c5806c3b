//! The cluster's conditions.

use quorate_core::condition::{
    AVAILABLE, BACKUP_READY, CONSISTENT, DEGRADED, Finding, PROGRESSING, READY, SINGLE_CLUSTER,
};
use quorate_core::{Cause, Phase, ProblemReason, condition, quorum};

use super::steps::because;
use crate::assess::agreement::{Agreement, Group};
use crate::assess::{Member, Round, Verdict, health, outage::outage};
use crate::decision::{Call, Conflict, Decision, Step, Wait};
use crate::observe::ledger;

pub(crate) fn write(round: &mut Round<'_>, decision: &Decision, call: Option<&Call>) {
    let outage = match decision {
        // These voters were found serving, and are probed as members from the next round on.
        Decision::Step(Step::TakeIn { .. } | Step::Accept { .. }) => {
            outage(round).and(Some(Wait::Unsettled))
        }
        _ => outage(round),
    };
    let consistent = consistent(round);
    // A dispute stands for exactly as long as the finding that reports it.
    if consistent.is_some() {
        round.ledger.dispute = match &round.verdict {
            Verdict::NoMajority(Conflict::Hashes(dispute)) => Some(dispute.clone()),
            _ => None,
        };
    }
    let findings = [
        (READY, Some(ready(round, decision, call))),
        (AVAILABLE, available(round, outage.as_ref())),
        (PROGRESSING, Some(progressing(decision))),
        (DEGRADED, degraded(round, decision, outage.as_ref())),
        (SINGLE_CLUSTER, single_cluster(round)),
        (CONSISTENT, consistent),
    ];
    let (before, generation) = (&round.ledger.conditions, round.seen.cluster.metadata.generation);
    // `None` means that this round has learned nothing, and so the last finding stands.
    let stands = |type_| match condition::find(before, type_) {
        Some(old) => Finding::new(condition::holds(before, type_), &old.reason, &old.message),
        None => Finding::new(None, "NotChecked", "too few members have answered"),
    };
    let backup = round.spec.backup.as_ref().map(|_| (BACKUP_READY, Some(backup_ready(round))));
    let conditions = findings.into_iter().chain(backup).map(|(type_, finding)| {
        finding
            .unwrap_or_else(|| stands(type_))
            .into_condition(type_, before, generation, round.now)
    });
    round.ledger.conditions = conditions.collect();
    round.ledger.observed_generation = generation;
}

fn of_wait(holds: impl Into<Option<bool>>, wait: &Wait) -> Finding {
    Finding::new(holds, wait.reason(), wait.to_string())
}

fn ready(round: &Round<'_>, decision: &Decision, call: Option<&Call>) -> Finding {
    let refusal = round.seen.refusal.filter(|refusal| {
        call.is_some_and(|call| call.request == refusal.request) && refusal.has_lasted(round.now)
    });
    match decision {
        Decision::Step(step) => match refusal {
            Some(refusal) => Finding::new(
                false,
                "EtcdRefused",
                format!("{step} keeps failing: {}", refusal.cause),
            ),
            None => Finding::new(false, step.reason(), step.to_string()),
        },
        Decision::Wait(wait) => of_wait(false, wait),
        Decision::Settled => {
            let voters = round.ledger.voters();
            let mut message = format!(
                "{voters} of {voters} voters serve, and {} can fail",
                quorum::spare(voters, voters)
            );
            message += &spread(round);
            if round.externals().next().is_some() {
                message.push_str(". The old members stay until bootstrap.join.complete is set");
            } else if voters.is_multiple_of(2) {
                message.push_str(
                    ". An even number of voters survives no more failures than one fewer",
                );
            }
            if let Some(until) =
                round.seen.cluster.rotation().and_then(|it| it.overlap_until.as_ref())
            {
                message += &format!(
                    ". Clients must load their Secret again by {}, when the old CA is dropped",
                    until.0
                );
            }
            Finding::new(true, "Ready", message)
        }
    }
}

/// What the count of voters leaves out.
fn spread(round: &Round<'_>) -> String {
    let (ledger, placement, mut text) = (&round.ledger, &round.spec.placement, String::new());
    let spare = quorum::spare(ledger.voters(), ledger.voters());
    let counts = ledger
        .tolerance
        .iter()
        .flat_map(|can_fail| [("nodes", Some(can_fail.nodes)), ("zones", can_fail.zones)]);
    for (homes, count) in counts {
        text.extend(
            count
                .filter(|count| *count < spare)
                .map(|count| format!(". They share {homes}, so {count} {homes} can fail")),
        );
    }
    text.extend(ledger.rebalance.as_ref().map(|rebalance| match &rebalance.problem {
        _ if !placement.rebalance => {
            ". A better place is free, but placement.rebalance is off".to_owned()
        }
        Some(problem) => {
            format!(". A move to a better place has failed, and is tried again later: {problem}")
        }
        None => ". A voter will move to a better place".to_owned(),
    }));
    let is_empty = |zone: &&String| round.voters().all(|voter| voter.zone.as_ref() != Some(zone));
    let unmet = placement.leader_zone.as_ref().filter(is_empty);
    text.extend(unmet.map(|zone| format!(". No voter is in placement.leaderZone, {zone}")));
    text
}

/// Lateness is judged here, so that it shows with snapshot-manager down too.
fn backup_ready(round: &Round<'_>) -> Finding {
    let status = round.seen.cluster.backup().cloned().unwrap_or_default();
    let (unseen, of_log): (Vec<_>, Vec<_>) =
        status.log_problem.into_iter().partition(|it| it.reason == ProblemReason::LogUnreachable);
    let problem = status.problem.or(of_log.into_iter().next());
    if let Some(failed) = status.verified.filter(|it| !it.passed && problem.is_none()) {
        return Finding::new(false, "VerifyFailed", failed.message);
    }
    match (problem, status.late_at.filter(|at| at.0 <= round.now), status.last) {
        (Some(problem), ..) => Finding::new(false, problem.reason.as_str(), problem.message),
        (None, Some(at), _) => Finding::new(
            false,
            "BackupLate",
            format!("a scheduled snapshot should have been stored by {}", at.0),
        ),
        _ if let Some(unseen) = unseen.first() => {
            Finding::new(None, unseen.reason.as_str(), &unseen.message)
        }
        _ if let Some(log) = status.restorable.filter(|log| log.live) => Finding::new(
            true,
            "Stored",
            format!("any moment since {} can be restored from {}", log.from.0, log.log),
        ),
        (None, None, Some(last)) => Finding::new(
            true,
            "Stored",
            format!("the newest snapshot is {}", last.store.url_of(&last.file)),
        ),
        (None, None, None) => Finding::new(None, "NoSnapshot", "no snapshot has been taken yet"),
    }
}

fn progressing(decision: &Decision) -> Finding {
    match decision {
        Decision::Step(step) => Finding::new(true, step.reason(), step.to_string()),
        Decision::Wait(wait) => of_wait(wait.is_progress(), wait),
        Decision::Settled => Finding::new(false, "Settled", "the spec is met"),
    }
}

fn available(round: &Round<'_>, outage: Option<&Wait>) -> Option<Finding> {
    match outage {
        None => Some(Finding::new(true, "Quorum", "a quorum serves linearizable reads")),
        Some(Wait::Unsettled) => None,
        Some(wait @ (Wait::Recovering | Wait::SplitBrain(_) | Wait::Unreachable { .. })) => {
            Some(of_wait(None, wait))
        }
        Some(wait @ Wait::Problem { .. }) if round.seen.blind.is_some() => {
            Some(of_wait(None, wait))
        }
        Some(wait) => Some(of_wait(false, wait)),
    }
}

fn degraded(round: &Round<'_>, decision: &Decision, outage: Option<&Wait>) -> Option<Finding> {
    let wait = match decision {
        Decision::Wait(Wait::Unsettled) => return None,
        Decision::Wait(wait) => Some(wait),
        _ => None,
    };
    let strangers = Some(&round.ledger.strangers)
        .filter(|it| !it.is_empty())
        .map(|it| Wait::Strangers(it.clone()));
    let mut faults = [outage, wait, strangers.as_ref()].into_iter().flatten();
    let fault = faults.find(|wait| wait.is_fault() && !matches!(wait, Wait::MemberSilent { .. }));
    let hurt = || {
        let detail = round.members().find_map(|member| ailment(round, member))?;
        Some(Finding::new(true, "MemberUnhealthy", detail))
    };
    let finding =
        fault.map(|fault| of_wait(true, fault)).or_else(hurt).or_else(|| short_of_voters(round));
    Some(finding.unwrap_or_else(|| Finding::new(false, "Healthy", "nothing is known to be broken")))
}

/// A cluster that has lost a voter is degraded until another votes. One that is scaled up is not.
fn short_of_voters(round: &Round<'_>) -> Option<Finding> {
    let (before, voters, target) =
        (ledger(round.seen.cluster), round.ledger.voters(), round.target());
    let is_hurt =
        condition::holds(&before.conditions, DEGRADED) == Some(true) || voters < before.replicas;
    let message = format!("the cluster has {voters} of its {target} voters");
    (is_hurt && round.ledger.founded && voters < target)
        .then(|| Finding::new(true, "VotersMissing", message))
}

/// What is wrong with a member, unless it is down by our own order.
fn ailment(round: &Round<'_>, member: Member<'_>) -> Option<String> {
    use Cause::*;
    let name = &member.name;
    match (member.cause, member.loss()) {
        _ if member.is_left_behind() => None,
        (
            Some(ScaleIn | Outdated | Deleted | NodeRetired | NodeCordoned | Crowded | HandedOver),
            _,
        ) => None,
        (Some(Fenced | JoinAbandoned | FoundingAbandoned), _) => None,
        (_, Some(loss)) => Some(format!("{name}: {}", loss.detail)),
        (Some(Rollout | Defragment | Relink) | None, _) => {
            let is_starting = (member.phase != Phase::Active || member.first_start.is_some())
                && round.since(&member.since) < round.grace(member);
            (member.silent_since.is_some() && !is_starting)
                .then(|| format!("{name} {}", health::complaint(round, member)))
        }
        (Some(cause), _) => Some(format!("{name}: {}", because(cause))),
    }
}

/// Whether a member that disagreed is still listed. The finding against it stands until it is out.
fn has_quarantined(round: &Round<'_>, type_: &str) -> bool {
    condition::holds(&round.ledger.conditions, type_) == Some(false)
        && round.members().any(|member| member.phase == Phase::Quarantined)
}

fn single_cluster(round: &Round<'_>) -> Option<Finding> {
    let split = |groups: Vec<String>| {
        Some(Finding::new(
            false,
            "SplitBrain",
            format!("the members are not one cluster: {}", groups.join(" ")),
        ))
    };
    match &round.agreement {
        Agreement::Unsettled => None,
        Agreement::Split(groups) if groups.len() > 1 || groups.iter().any(|it| it.impostor) => {
            split(groups.iter().map(Group::describe).collect())
        }
        Agreement::Quorum(agreed) if !agreed.dissenters.is_empty() => split(
            [&agreed.group].into_iter().chain(&agreed.dissenters).map(Group::describe).collect(),
        ),
        _ if has_quarantined(round, SINGLE_CLUSTER) => None,
        Agreement::Quorum(agreed)
            if agreed.group.members.len() >= quorum::of(round.ledger.voters()) =>
        {
            Some(Finding::new(
                true,
                "Agreed",
                "all that answer have one cluster ID, one member list and one leader",
            ))
        }
        _ => Some(Finding::new(None, "TooFewAnswers", "fewer than a quorum of the voters serve")),
    }
}

fn consistent(round: &Round<'_>) -> Option<Finding> {
    let reason = |alarm: bool| if alarm { "CorruptAlarm" } else { "HashMismatch" };
    match &round.verdict {
        Verdict::Minority { members, alarm } => {
            let what = if *alarm {
                "etcd raised a CORRUPT alarm for"
            } else {
                "the majority's hash differs from that of"
            };
            Some(Finding::new(false, reason(*alarm), format!("{what} {}", members.join(", "))))
        }
        Verdict::NoMajority(conflict) => {
            let message = format!("{conflict}, with no majority on either side");
            Some(Finding::new(false, reason(matches!(conflict, Conflict::Alarm(_))), message))
        }
        Verdict::Equal if !has_quarantined(round, CONSISTENT) => {
            Some(Finding::new(true, "HashesEqual", "the voters that serve have equal hashes"))
        }
        Verdict::Incomplete => unchecked(round),
        Verdict::Equal | Verdict::Unknown => None,
    }
}

/// A restart or a compaction spoils one comparison. After two, the last good one no longer stands.
fn unchecked(round: &Round<'_>) -> Option<Finding> {
    const RECHECKING: &str = "Rechecking";
    let before = &round.ledger.conditions;
    let is_second = condition::find(before, CONSISTENT)?.reason == RECHECKING;
    match condition::holds(before, CONSISTENT) {
        Some(false) => None,
        Some(true) if !is_second => {
            Some(Finding::new(true, RECHECKING, "the hashes were equal when last compared"))
        }
        _ => Some(Finding::new(
            None,
            "NotComparable",
            "the voters give no hashes that can be compared, as after a compaction with no write since",
        )),
    }
}
