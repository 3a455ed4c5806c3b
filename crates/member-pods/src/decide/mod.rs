//! The one next step for a member. Pure.

mod facts;
mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use facts::*;
use quorate_core::{Action, Medium, Role};
use quorate_launcher::Permit;
pub use report::{report, report_refusal};

/// The next Pod is likely to be rejected too, and nothing else would slow that loop.
const REJECTION_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    CreateService,
    RepairService,
    CreateClaim,
    ExpandClaim,
    /// Take the released label off the claim of a cluster that has been restored.
    ReuseClaim,
    SetClaimAside,
    DeleteClaim,
    CreatePod(PodLabels),
    /// Set these labels, the owner and the latest peers, unless the Pod has changed meanwhile.
    LabelPod(PodLabels),
    EvictPod,
    DeletePod,
}

/// The labels of a Pod that change during its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodLabels {
    pub role: Option<Role>,
    pub permit: Permit,
}

impl Step {
    /// Whether it may be taken only on an order and objects that were just read from the API
    /// server. The others are compare-and-swap writes that an old order cannot make harmful.
    pub fn needs_live_view(self) -> bool {
        !matches!(self, Self::LabelPod(_) | Self::RepairService)
    }
}

/// Take the step and ask again, until there is none. Then write the [`report`].
pub fn decide(facts: &Facts) -> Option<Step> {
    if facts.paused {
        return None;
    }
    let pod = facts.pod.ours().filter(|pod| !pod.is_terminating());
    let claim = facts.claim.ours().filter(|claim| !claim.set_aside);
    match (facts.order.action, pod) {
        (Action::Run, _) => label_pod(facts).or_else(|| run(facts)).or_else(|| maintain(facts)),
        // An unready Pod takes nothing from the budget, which might refuse it all the same.
        (Action::Evict, Some(pod)) if pod.ready => label_pod(facts).or(Some(Step::EvictPod)),
        (_, Some(_)) => Some(Step::DeletePod),
        (Action::Evict | Action::Stop, None) => label_pod(facts),
        (Action::DeleteData, None) => {
            let live = claim.filter(|claim| !claim.terminating);
            live.map(|_| Step::DeleteClaim).or_else(|| repair_service(facts))
        }
        (Action::SetAside, None) => {
            claim.map(|_| Step::SetClaimAside).or_else(|| repair_service(facts))
        }
    }
}

fn label_pod(facts: &Facts) -> Option<Step> {
    let pod = facts.pod.ours()?;
    let wanted = PodLabels { role: role(facts, pod.role), permit: permit(facts, pod) };
    let outdated = pod.peers_outdated && wanted.permit != Permit::Withheld;
    (wanted != PodLabels { role: pod.role, permit: pod.permit } || outdated || pod.drifted)
        .then_some(Step::LabelPod(wanted))
}

/// `otherwise` stands while etcd has not said what the member is. A founder, a member found without
/// a record and a survivor that a recovery copies may all vote, so the budget must count them.
fn role(facts: &Facts, otherwise: Option<Role>) -> Option<Role> {
    let (Some(etcd), order) = (facts.etcd, facts.order) else { return otherwise };
    let is_joiner = order.first_start.as_ref().is_some_and(|start| start.token.is_none());
    let is_unverified = order.publish.is_none() || (etcd.role.is_none() && !is_joiner);
    let may_vote = order.action == Action::Run && is_unverified;
    if may_vote { otherwise.or(Some(Role::Voter)) } else { etcd.role }
}

/// A permit only moves from pending to granted to withheld, so an old order cannot bring one back.
fn permit(facts: &Facts, pod: &PodFacts) -> Permit {
    if facts.is_unstarted() {
        return pod.permit;
    }
    match pod.permit {
        _ if facts.permitted_pod() != Some(pod.uid) => Permit::Withheld,
        Permit::Pending if facts.order.action == Action::Run => Permit::Granted,
        unchanged => unchanged,
    }
}

fn run(facts: &Facts) -> Option<Step> {
    if facts.service.is_absent() {
        return Some(Step::CreateService);
    }
    let has_storage = match (facts.order.config.medium, &facts.claim) {
        // A new tmpfs would be empty.
        (Medium::Memory, _) => facts.is_unstarted(),
        (Medium::Disk, Slot::Absent) if facts.is_unstarted() => return Some(Step::CreateClaim),
        (Medium::Disk, claim) => claim.ours().is_some_and(|claim| {
            !claim.terminating && !claim.set_aside && claim.phase != ClaimPhase::Lost
        }),
    };
    if !has_storage || !facts.certified || facts.service.is_taken() {
        return None;
    }
    match &facts.pod {
        Slot::Absent => Some(Step::CreatePod(PodLabels {
            role: role(facts, facts.labelled_role),
            permit: if facts.is_unstarted() { Permit::Pending } else { Permit::Withheld },
        })),
        Slot::Ours(pod) if pod.rejected.is_some_and(|age| age < REJECTION_PAUSE) => None,
        Slot::Ours(pod) if pod.finished && !pod.is_terminating() => Some(Step::DeletePod),
        Slot::Ours(_) | Slot::Taken => None,
    }
}

/// After a release, this leaves it to go with its EtcdMember.
fn repair_service(facts: &Facts) -> Option<Step> {
    facts.service.ours().filter(|service| service.drifted).map(|_| Step::RepairService)
}

/// These come last, so that one which is refused holds nothing up.
fn maintain(facts: &Facts) -> Option<Step> {
    if let Some(step) = repair_service(facts) {
        return Some(step);
    }
    let claim = facts.claim.ours().filter(|claim| !claim.terminating && !claim.set_aside)?;
    if claim.released {
        return Some(Step::ReuseClaim);
    }
    let too_small = claim.size.is_some_and(|size| size < facts.order.config.size);
    (too_small && claim.phase == ClaimPhase::Bound).then_some(Step::ExpandClaim)
}
