//! The minAvailable of a cluster's PodDisruptionBudget. pdb-manager writes it, and the planner waits for it.

use crate::{Cause, EtcdCluster, Health, Ledger, Medium, MemberRecord, Phase, quorum};

/// The members in the ledger, as the budget counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headcount {
    pub voters: usize,
    pub joiners: usize,
    /// The voters that are old members of a joined etcd. They have no Pod that the budget selects.
    pub external: usize,
    /// The old members that are healthy and stay. They and minAvailable together make the quorum.
    pub external_support: usize,
    /// The voters that are in no planned stop, and so should have a labelled Pod.
    pub active: usize,
    pub hibernated: bool,
}

impl Headcount {
    /// `None` while status is lost or being rebuilt.
    pub fn of(ledger: &Ledger) -> Option<Self> {
        let count = |is: fn(&&MemberRecord) -> bool| ledger.members.iter().filter(is).count();
        let external = || ledger.members.iter().filter(|old| old.is_external() && old.is_voter());
        let stays = |old: &&MemberRecord| old.health == Health::Healthy && old.cause.is_none();
        ledger.is_complete().then(|| Self {
            voters: ledger.voters(),
            joiners: count(|member| member.is_joining() && !member.is_voter()),
            external: external().count(),
            external_support: external().filter(stays).count(),
            active: count(|member| member.phase == Phase::Active && !member.is_external()),
            hibernated: ledger.hibernated,
        })
    }

    /// `labelled` counts the Pods with the voter label, and `held` is [`held_voters`].
    pub fn min_available(&self, labelled: usize, target: usize, held: usize) -> usize {
        // A joiner counts already: etcd makes it a voter before any status or label says so.
        // A removed member's Pod may still be labelled and ready, and must not pay for an eviction.
        let size = (self.voters + self.joiners).max(labelled + self.external).max(target);
        let for_quorum = quorum::of(size).saturating_sub(self.external_support).max(held);
        // The same drains take old members under a budget of their own, so ours go one at a time.
        let ours = self.voters.saturating_sub(self.external).max(labelled);
        if self.external > 0 { for_quorum.max(ours.saturating_sub(1)) } else { for_quorum }
    }

    pub fn needs_budget(&self) -> bool {
        !self.hibernated && self.voters > 0
    }
}

/// What pdb-manager enforces once the Pods' labels have caught up with `ledger`.
pub fn settled(cluster: &EtcdCluster, ledger: &Ledger) -> Option<usize> {
    let count =
        Headcount::of(ledger).filter(|it| cluster.spec.budget.enabled && it.needs_budget())?;
    let held = held_voters(ledger, cluster.spec.storage.medium);
    Some(count.min_available(0, cluster.wanted_voters(), held))
}

/// How many of our voters no drain may take, where that is not just a matter of the quorum: all
/// but those that we stop. A member in memory is replaced before it is let go, if it can be.
pub fn held_voters(ledger: &Ledger, medium: Medium) -> usize {
    let in_memory = medium == Medium::Memory;
    let defragments = |voter: &MemberRecord| voter.cause == Some(Cause::Defragment);
    let goes = |voter: &MemberRecord| {
        (voter.is_stepping_down() || voter.phase == Phase::Restarting)
            && !(in_memory && defragments(voter))
    };
    let is_busy = ledger.own_voters().any(|voter| goes(voter) || defragments(voter));
    let holds = is_busy || (in_memory && ledger.backoff.is_none());
    ledger.own_voters().filter(|voter| holds && !goes(voter)).count()
}
