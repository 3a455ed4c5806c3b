//! etcd's Downgrade call, which must come before the first member restarts with an older minor.

use quorate_core::Phase;

use crate::assess::{Round, headcount, obstacles::unsteady_member, upgrade};
use crate::decision::{Decision, Step, Wait};

fn needs_a_member(round: &Round<'_>) -> bool {
    round.joiners().next().is_some() || headcount::wanted(round) > 0
}

pub(super) fn enable(round: &Round<'_>) -> Option<Decision> {
    let Some(Wait::Downgrading(to)) = round.version_blocked else { return None };
    if needs_a_member(round) || upgrade::enabled_downgrade(round.seen, &round.agreement).is_some() {
        return None;
    }
    Some(unsteady_member(round).map_or(Step::Downgrade(to).into(), Decision::Wait))
}

/// No member can join while a downgrade is enabled. Once one member runs the older minor, that alone holds
/// the cluster there. Before that, it is enabled again after the join.
pub(super) fn cancel(round: &Round<'_>) -> Option<Decision> {
    let to = upgrade::enabled_downgrade(round.seen, &round.agreement)?;
    let is_ours = round.externals().next().is_none();
    // If a voter fails to start, so would its replacement, and a cancel would only repeat the downgrade.
    let is_halted =
        round.voters().any(|it| it.phase == Phase::Restarting && it.start_problem().is_some());
    let is_unwanted = to != round.spec.version.series() || (needs_a_member(round) && !is_halted);
    (is_ours && is_unwanted).then(|| Step::CancelDowngrade.into())
}
