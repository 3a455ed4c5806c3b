//! Which guard Pods a cluster of static pods needs. No I/O.
//!
//! A drain skips static pods, so each voter has an ordinary Pod on its node that is ready while the
//! voter is, and the budget counts those.

use quorate_core::{Action, EtcdCluster, EtcdMember, Interruption};
use quorate_runtime::Standing;

/// What a member's order asks of its guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Have one.
    Stand,
    /// Keep one that is there, and make none.
    Hold,
    /// Give it up through the budget, for the order with this serial.
    Yield(u64),
    /// Have none.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardFacts {
    pub paused: bool,
    pub duty: Duty,
    /// Edited means its labels or its owner.
    pub standing: Standing,
    pub pod: GuardPod,
}

/// All false where there is no Pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GuardPod {
    pub ready: bool,
    pub terminating: bool,
    /// Whether it has ended for good, as when the kubelet evicts or refuses it.
    pub ended: bool,
    /// Whether a new one would have another spec.
    pub outdated: bool,
    /// Whether it was made moments ago.
    pub young: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardStep {
    Keep,
    Create,
    /// Put its labels and owner back.
    Relabel,
    Evict,
    /// Delete it, unless it has changed since it was read.
    Delete,
}

impl Duty {
    pub fn of(cluster: &EtcdCluster, member: &EtcdMember) -> Self {
        if !cluster.spec.budget.enabled {
            return Self::Leave;
        }
        let ledger = cluster.status.as_ref().map(|status| &status.ledger);
        let Some(ledger) = ledger.filter(|ledger| ledger.is_complete()) else { return Self::Hold };
        let record = member.metadata.name.as_deref().and_then(|name| ledger.member(name));
        let Some(record) = record.filter(|record| record.is_voter()) else { return Self::Leave };
        let Some(order) = record.current_order(member) else { return Self::Hold };
        match (order.action, order.interruption) {
            (Action::Run, None | Some(Interruption::Defragment)) => Self::Stand,
            // The etcd that is about to stop would make a new guard ready, and refill the budget.
            (Action::Run, Some(Interruption::Imminent | Interruption::Restart)) => Self::Hold,
            (Action::Evict, _) => Self::Yield(order.serial),
            (Action::Stop | Action::DeleteData | Action::SetAside, _) => Self::Leave,
        }
    }
}

impl GuardFacts {
    /// The serial of the order for which the budget no longer counts this guard.
    pub fn yielded(&self) -> Option<u64> {
        let Duty::Yield(serial) = self.duty else { return None };
        let is_ours = matches!(self.standing, Standing::Intact | Standing::Edited);
        (!is_ours || self.pod.terminating).then_some(serial)
    }
}

pub fn decide_guard(facts: &GuardFacts) -> GuardStep {
    let GuardFacts { paused, duty, standing, pod } = *facts;
    // A ready one is never replaced: the budget would dip for nothing.
    let is_useless = pod.ended || (pod.outdated && !pod.ready);
    match (standing, duty) {
        _ if paused || pod.terminating => GuardStep::Keep,
        (Standing::Absent, Duty::Stand) => GuardStep::Create,
        (Standing::Absent | Standing::Foreign, _) => GuardStep::Keep,
        (Standing::Obsolete, _) | (_, Duty::Leave) => GuardStep::Delete,
        // Without its labels, its eviction would pass the budget by.
        (Standing::Edited, _) => GuardStep::Relabel,
        (_, Duty::Yield(_)) if pod.ready => GuardStep::Evict,
        (_, Duty::Yield(_)) => GuardStep::Delete,
        // Its age is the back-off against a kubelet that refuses each new one.
        (_, Duty::Stand) if is_useless && !pod.young => GuardStep::Delete,
        (_, Duty::Stand | Duty::Hold) => GuardStep::Keep,
    }
}

#[cfg(test)]
pub(crate) mod tests;
