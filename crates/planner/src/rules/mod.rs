//! The runbook.
//!
//! Each rule checks for itself that its step is safe. The first step wins, and if there is none,
//! the first reason to wait: so one thing that must wait never holds up another that need not.

mod api_servers;
mod downgrade;
mod founding;
mod history;
mod inheriting;
mod joining;
mod leadership;
mod outage;
mod recovery;
mod repair;
mod rest;
mod room;
mod space;
mod stopping;
mod takeover;

pub(crate) use api_servers::{is_managed, is_order_over, untrusting};
pub(crate) use history::history_mark;
pub(crate) use leadership::is_move_over;
pub(crate) use outage::outage;
use quorate_core::Phase;
pub(crate) use room::{hold_quota, volume};
pub(crate) use space::{has_free_space, rescue};
pub(crate) use takeover::must_leave_first;

use crate::{Decision, Step, Wait, agreement::Agreement, round::Round};

type Rule = fn(&Round<'_>) -> Option<Decision>;

const WITH_QUORUM: &[Rule] = &[
    repair::quarantine_dissenters,
    stopping::call_off_stop,
    stopping::restart_stopped_member,
    repair::remove_broken_member,
    joining::abandon_join,
    takeover::take_in_strangers,
    joining::permit_first_start,
    repair::release_data,
    |round| room::hold_join(round).or_else(|| joining::prepare_members(round)),
    repair::finish_removal,
    repair::clear_leftovers,
    history::compact,
    joining::promote_learner,
    stopping::restart_broken_member,
    takeover::leave_ailing_etcd,
    repair::replace_silent_member,
    downgrade::cancel,
    stopping::relink,
    |round| room::hold_join(round).or_else(|| joining::add_learner(round)),
    stopping::continue_stop,
    space::relieve,
    api_servers::direct,
    stopping::shrink,
    downgrade::enable,
    stopping::roll_outdated_member,
    space::defragment,
    space::defragment_in_place,
    leadership::leave_cordoned_node,
    leadership::move_on_request,
    rest::settle,
];

/// The data differs and nothing shows who is right, until a person deletes a member.
const IN_DISPUTE: &[Rule] = &[
    repair::dispute,
    repair::quarantine_dissenters,
    repair::remove_disowned_member,
    stopping::call_off_stop,
    stopping::restart_stopped_member,
];

/// Nothing here removes a member or touches data.
const WITHOUT_QUORUM: &[Rule] = &[
    stopping::call_off_stop,
    stopping::restart_stopped_member,
    joining::permit_first_start,
    stopping::restart_broken_member,
    |round| outage(round).map(Decision::Wait),
];

pub(crate) fn decide(round: &Round<'_>) -> Decision {
    if round.spec.paused {
        return Wait::Paused.into();
    }
    if let Some(decision) = founding::recover_or_found(round).or_else(|| hibernate(round)) {
        return decision;
    }
    if let Some(decision) = repair::quarantine_disowned_impostors(round) {
        return decision;
    }
    let rules = match &round.agreement {
        Agreement::Quorum(_) if repair::dispute(round).is_some() => IN_DISPUTE,
        Agreement::Quorum(_) => WITH_QUORUM,
        Agreement::Silence if round.seen.blind.is_none() => WITHOUT_QUORUM,
        Agreement::Split(groups) if groups.iter().all(|group| group.disowned) => WITHOUT_QUORUM,
        _ => return outage(round).unwrap_or(Wait::Unsettled).into(),
    };
    let mut wait = None;
    for rule in rules {
        match rule(round) {
            Some(step @ Decision::Step(_)) => return step,
            Some(Decision::Wait(reason)) => {
                // A fault explains more than the progress that it holds up.
                if wait.as_ref().is_none_or(|first: &Wait| !first.is_fault() && reason.is_fault()) {
                    wait = Some(reason);
                }
            }
            Some(Decision::Settled) | None => {}
        }
    }
    wait.map_or(Decision::Settled, Decision::Wait)
}

fn hibernate(round: &Round<'_>) -> Option<Decision> {
    // Beside old members, 0 means to leave them. Stopping ours could cost them their quorum.
    match (round.target() == 0 && round.externals().next().is_none(), round.ledger.hibernated) {
        (false, false) => None,
        (false, true) => Some(Step::Resume.into()),
        (true, false) => Some(Step::Hibernate.into()),
        (true, true) => outage(round).map(Decision::Wait),
    }
}

/// A problem that a member in this phase, or the cluster as a whole, has reported.
fn problem_of(round: &Round<'_>, phase: Phase) -> Option<Wait> {
    let tls =
        round.seen.cluster.status.as_ref().and_then(|status| status.tls.as_ref()?.problem.clone());
    let of_member = || {
        let mut members = round.members().filter(|member| member.phase == phase);
        members.find_map(|it| {
            Some(Wait::Problem { member: Some(it.name.clone()), problem: it.problem()?.clone() })
        })
    };
    tls.map(|problem| Wait::Problem { member: None, problem }).or_else(of_member)
}

fn backing_off(round: &Round<'_>) -> Option<Wait> {
    let backoff = round.ledger.backoff.as_ref().filter(|backoff| backoff.until.0 > round.now)?;
    Some(Wait::BackingOff { failures: backoff.failures, problem: backoff.problem.clone() })
}

/// Names that no member has or had lately.
fn new_names(round: &Round<'_>, count: usize) -> Vec<String> {
    let cluster = round.seen.cluster.metadata.name.as_deref().unwrap_or_default();
    let is_free =
        |name: &String| round.ledger.member(name).is_none() && !round.ledger.retired.contains(name);
    let names = (0..1024).map(|index| quorate_core::names::member(cluster, random(round, index)));
    let mut chosen = Vec::new();
    for name in names.filter(is_free) {
        if chosen.len() == count {
            break;
        }
        if !chosen.contains(&name) {
            chosen.push(name);
        }
    }
    chosen.sort();
    chosen
}

/// Draws one of many numbers from the round's random bits.
fn random(round: &Round<'_>, index: u64) -> u64 {
    quorate_core::fingerprint(&[index.to_le_bytes(), round.seen.random.to_le_bytes()].concat())
}

impl From<Step> for Decision {
    fn from(step: Step) -> Self {
        Self::Step(step)
    }
}

impl From<Wait> for Decision {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}
