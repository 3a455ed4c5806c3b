//! What to do: the runbook, and one module of rules for each subject.
//!
//! Each rule checks for itself that its step is safe. The first step wins, and if there is none,
//! the first fault, or else the first wait: so what must wait never holds up what need not.

mod agents;
mod clients;
mod directing;
mod downgrade;
mod founding;
mod handing_back;
mod inheriting;
mod joining;
mod leadership;
mod naming;
mod recovery;
mod repair;
mod rest;
mod rewinding;
mod room;
mod spreading;
mod stopping;
mod takeover;
mod transfers;
mod upkeep;

use crate::assess::{Round, agreement::Agreement, consistency, outage::outage};
use crate::decision::{Awaited, Decision, Step, Wait};

pub(crate) use takeover::must_leave_first;
pub(crate) use upkeep::rescue;

type Rule = fn(&Round<'_>) -> Option<Decision>;

const WITH_QUORUM: &[Rule] = &[
    repair::quarantine_dissenters,
    stopping::call_off_stop,
    stopping::restart_stopped_member,
    repair::remove_broken_member,
    clients::hang_up,
    spreading::call_off_move,
    joining::abandon_join,
    takeover::take_in_strangers,
    joining::permit_first_start,
    repair::release_data,
    |round| room::hold_join(round).or_else(|| joining::prepare_members(round)),
    repair::finish_removal,
    repair::clear_leftovers,
    clients::admit,
    rewinding::fence_without_trial,
    upkeep::compact,
    joining::promote_learner,
    stopping::restart_broken_member,
    takeover::leave_ailing_etcd,
    repair::replace_silent_member,
    downgrade::cancel,
    stopping::relink,
    |round| room::hold_join(round).or_else(|| joining::add_learner(round)),
    stopping::continue_stop,
    upkeep::relieve,
    directing::direct_api_server,
    stopping::shrink,
    downgrade::enable,
    stopping::roll_outdated_member,
    handing_back::finish,
    upkeep::defragment,
    upkeep::defragment_in_place,
    leadership::leave_cordoned_node,
    leadership::move_on_request,
    leadership::return_to_zone,
    spreading::move_crowded_voter,
    rewinding::say_what_blocks,
    rest::settle,
];

/// The data differs and nothing shows who is right, until a person deletes a member.
const IN_DISPUTE: &[Rule] = &[
    |round| Some(Wait::Inconsistent(consistency::conflict(round)?).into()),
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
    handing_back::stand_by(round).unwrap_or_else(|| {
        agents::name_missing_agent(round, transfers::show_progress(round, follow_runbook(round)))
    })
}

fn follow_runbook(round: &Round<'_>) -> Decision {
    if round.spec.paused {
        return Wait::Paused.into();
    }
    if let Some(decision) = recover_or_found(round).or_else(|| hibernate(round)) {
        return decision;
    }
    if let Some(decision) = repair::quarantine_disowned_impostors(round) {
        return decision;
    }
    let rules = match &round.agreement {
        Agreement::Quorum(_) if consistency::conflict(round).is_some() => IN_DISPUTE,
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

/// Decides everything until the cluster has served, and takes in what has no record.
fn recover_or_found(round: &Round<'_>) -> Option<Decision> {
    if round.spec.static_pods.is_some() && round.seen.cluster.static_pods().is_none() {
        return Some(Wait::StaticPodsRefused.into());
    }
    let unrecorded = inheriting::unrecorded(round);
    if !unrecorded.is_empty() {
        // Without its epoch, members that have been through a rotation would look outdated.
        if round.seen.cluster.tls().is_none() {
            return Some(Wait::Settling(Awaited::CertSigner).into());
        }
        return Some(Step::Recover(unrecorded).into());
    }
    if round.ledger.founded {
        return recovery::rebuild(round).or_else(|| takeover::find_again(round));
    }
    if round.ledger.incarnation.is_none() && round.seen.cluster.incarnation().is_some() {
        return Some(Wait::NothingToRecover.into());
    }
    Some(founding::found(round))
}

fn hibernate(round: &Round<'_>) -> Option<Decision> {
    match (round.should_hibernate(), round.ledger.hibernated) {
        (false, false) => None,
        (false, true) => Some(Step::Resume.into()),
        (true, false) => Some(Step::Hibernate.into()),
        (true, true) => outage(round).map(Decision::Wait),
    }
}
