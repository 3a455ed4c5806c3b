//! Which budget a cluster needs. No I/O.

use quorate_core::budget::{Headcount, held_voters};
use quorate_core::{EtcdCluster, quorum};
use quorate_runtime::Standing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub enabled: bool,
    pub paused: bool,
    /// A recovery has no voters, but its survivor and its founder may hold the only copy.
    pub rebuilding: bool,
    /// The number of voters that the spec asks for.
    pub target: usize,
    /// [`held_voters`].
    pub held: usize,
    /// None while the status is lost or being rebuilt.
    pub ledger: Option<Headcount>,
    /// The Pods with the voter label that are not being deleted.
    pub labelled_voters: usize,
    /// How the PodDisruptionBudget compares with `existing`.
    pub standing: Standing,
    /// What it says, if it is ours and its spec is one that Quorate writes.
    pub existing: Option<Budget>,
    /// Whether its observedGeneration is current.
    pub observed: bool,
    /// The minAvailable in the cluster's status.
    pub reported: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub min_available: usize,
    /// Whether it selects Pods with the learner label too. A true learner is never ready, so it
    /// adds nothing to the allowance.
    pub covers_learners: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Keep,
    Write(Budget),
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub step: Step,
    /// For status. It is never more than the Eviction API enforces, before or after the step.
    pub min_available: Option<usize>,
    pub name_taken: bool,
}

impl Facts {
    /// The facts of a cluster that has no PodDisruptionBudget.
    pub fn new(cluster: &EtcdCluster, labelled_voters: usize) -> Self {
        let status = cluster.status.as_ref();
        Self {
            enabled: cluster.spec.budget.enabled,
            paused: cluster.spec.paused,
            rebuilding: status.is_some_and(|it| it.ledger.rebuilding().is_some()),
            target: cluster.wanted_voters(),
            held: status.map_or(0, |it| held_voters(&it.ledger, cluster.spec.storage.medium)),
            ledger: status.and_then(|status| Headcount::of(&status.ledger)),
            labelled_voters,
            standing: Standing::Absent,
            existing: None,
            observed: false,
            reported: cluster.min_available(),
        }
    }
}

/// For a cluster that has an incarnation and is not being deleted.
pub fn decide(facts: &Facts) -> Decision {
    let wanted = wanted(facts);
    let step = match (facts.standing, wanted) {
        _ if facts.paused || facts.rebuilding => Step::Keep,
        (Standing::Foreign, _) | (Standing::Absent, None) => Step::Keep,
        (Standing::Obsolete, _) | (_, None) => Step::Delete,
        (Standing::Intact, _) if wanted == facts.existing => Step::Keep,
        (_, Some(budget)) => Step::Write(budget),
    };
    let min_available = facts.existing.and_then(|existing| {
        let spec = existing.min_available;
        let enforced = if facts.observed { spec } else { facts.reported.filter(|n| *n <= spec)? };
        match step {
            Step::Keep => Some(enforced),
            Step::Write(next) => Some(enforced).filter(|n| *n <= next.min_available),
            Step::Delete => None,
        }
    });
    let name_taken = wanted.is_some() && facts.standing == Standing::Foreign;
    Decision { step, min_available, name_taken }
}

fn wanted(facts: &Facts) -> Option<Budget> {
    if !facts.enabled {
        return None;
    }
    let (labelled, count) = (facts.labelled_voters, facts.ledger.unwrap_or_default());
    let voters = match facts.ledger {
        Some(count) if !count.needs_budget() => return None,
        Some(count) => count.voters + count.joiners,
        None if facts.existing.is_some() || labelled == 0 => return facts.existing,
        None => labelled,
    };
    Some(Budget {
        min_available: count.min_available(labelled, facts.target, facts.held),
        // A voter's label may lag its promotion, and the quorum may hang on that very one.
        covers_learners: labelled + count.external_support < quorum::of(voters)
            || count.joiners > 0
            || labelled < count.active,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget(min_available: usize) -> Budget {
        Budget { min_available, covers_learners: false }
    }

    fn bare(voters: usize, joiners: usize, labelled_voters: usize, target: usize) -> Facts {
        Facts {
            enabled: true,
            paused: false,
            rebuilding: false,
            target,
            held: 0,
            ledger: Some(Headcount { voters, joiners, active: voters, ..Headcount::default() }),
            labelled_voters,
            standing: Standing::Absent,
            existing: None,
            observed: false,
            reported: None,
        }
    }

    fn settled(voters: usize) -> Facts {
        let min = quorum::of(voters);
        let (standing, existing) = (Standing::Intact, Some(budget(min)));
        Facts {
            standing,
            existing,
            observed: true,
            reported: Some(min),
            ..bare(voters, 0, voters, voters)
        }
    }

    #[track_caller]
    fn check(facts: Facts, step: Step, min_available: Option<usize>) {
        assert_eq!(decide(&facts), Decision { step, min_available, name_taken: false });
    }

    #[test]
    fn a_settled_budget_is_reported_and_left_alone() {
        check(settled(3), Step::Keep, Some(2));
    }

    #[test]
    fn shrinking_lets_one_voter_go_at_each_size() {
        for (voters, target, min) in [(5, 3, 3), (4, 3, 3), (3, 3, 2), (3, 2, 2)] {
            check(bare(voters, 0, voters, target), Step::Write(budget(min)), None);
        }
    }

    #[test]
    fn nothing_is_let_go_on_top_of_a_stop_of_ours() {
        check(Facts { held: 4, ..settled(5) }, Step::Write(budget(4)), Some(3));
        check(Facts { held: 2, ..settled(3) }, Step::Keep, Some(2));
    }

    #[test]
    fn the_allowance_does_not_refill_as_members_are_removed() {
        check(bare(3, 0, 3, 5), Step::Write(budget(3)), None);
        check(bare(3, 0, 4, 3), Step::Write(budget(3)), None);
    }

    #[test]
    fn a_higher_budget_is_reported_only_once_it_is_enforced() {
        check(Facts { target: 5, ..settled(3) }, Step::Write(budget(3)), Some(2));
        let written = Facts { target: 5, existing: Some(budget(3)), observed: false, ..settled(3) };
        check(written, Step::Keep, Some(2));
        check(Facts { observed: true, ..written }, Step::Keep, Some(3));
    }

    #[test]
    fn a_budget_that_is_being_lowered_is_no_longer_reported() {
        check(Facts { existing: Some(budget(3)), ..settled(3) }, Step::Write(budget(2)), None);
    }

    /// Whether or not etcd has promoted the joiner, evict all that the budget lets go.
    #[test]
    fn no_order_of_promotion_and_labels_lets_evictions_cost_quorum() {
        for before in 1..9 {
            for (voters, joiners) in [(before, 1), (before + 1, 0)] {
                for labelled in [before, before + 1] {
                    let budget = wanted(&bare(voters, joiners, labelled, 1)).unwrap();
                    let selected = if budget.covers_learners { before + 1 } else { labelled };
                    let left = selected.min(budget.min_available);
                    assert!(left >= quorum::of(before + 1), "{voters}+{joiners}, {labelled}");
                }
            }
        }
    }

    #[test]
    fn a_voter_whose_label_may_lag_is_covered_and_a_planned_stop_changes_nothing() {
        let covers = |facts| wanted(&facts).unwrap().covers_learners;
        assert!(covers(bare(3, 1, 3, 5)) && covers(bare(4, 0, 3, 5)));
        let ledger = Some(Headcount { voters: 5, active: 3, ..Headcount::default() });
        assert!(!covers(Facts { ledger, ..bare(5, 0, 4, 3) }));
    }

    #[test]
    fn a_joiner_is_covered_while_a_voter_restarts() {
        let ledger = Some(Headcount { voters: 3, joiners: 1, active: 2, ..Headcount::default() });
        assert!(wanted(&Facts { ledger, ..bare(3, 1, 3, 4) }).unwrap().covers_learners);
    }

    #[test]
    fn beside_old_members_one_of_ours_may_go_exactly_when_a_quorum_is_left() {
        for (ours, external) in (1..6).flat_map(|ours| (1..6).map(move |old| (ours, old))) {
            for external_support in 0..=external {
                let voters = ours + external;
                let ledger =
                    Some(Headcount { voters, external, external_support, ..Headcount::default() });
                let budget = wanted(&Facts { ledger, ..bare(0, 0, ours, ours) }).unwrap();
                let can_spare = ours + external_support > quorum::of(voters);
                let allowed = ours.saturating_sub(budget.min_available);
                assert_eq!(allowed, usize::from(can_spare), "{ledger:?}");
            }
        }
    }

    #[test]
    fn there_is_none_without_voters_in_hibernation_or_when_disabled() {
        check(bare(0, 0, 0, 3), Step::Keep, None);
        let ledger = Some(Headcount { voters: 3, hibernated: true, ..Headcount::default() });
        check(Facts { ledger, ..settled(3) }, Step::Delete, None);
        check(Facts { enabled: false, ..settled(3) }, Step::Delete, None);
    }

    #[test]
    fn without_a_ledger_the_budget_stands_and_is_still_put_back() {
        let lost = Facts { ledger: None, labelled_voters: 1, target: 1, ..settled(5) };
        check(lost, Step::Keep, Some(3));
        check(Facts { standing: Standing::Edited, ..lost }, Step::Write(budget(3)), Some(3));
        check(Facts { ledger: None, ..bare(0, 0, 3, 3) }, Step::Write(budget(2)), None);
    }

    #[test]
    fn a_pause_changes_nothing_and_still_reports() {
        check(Facts { paused: true, enabled: false, ..settled(3) }, Step::Keep, Some(2));
        check(Facts { rebuilding: true, target: 5, ..settled(3) }, Step::Keep, Some(2));
    }

    #[test]
    fn a_foreign_budget_is_reported_and_an_earlier_clusters_is_deleted() {
        let foreign = Facts { standing: Standing::Foreign, ..bare(3, 0, 3, 3) };
        assert_eq!((decide(&foreign).step, decide(&foreign).name_taken), (Step::Keep, true));
        check(Facts { enabled: false, ..foreign }, Step::Keep, None);
        check(Facts { standing: Standing::Obsolete, ..foreign }, Step::Delete, None);
    }
}
