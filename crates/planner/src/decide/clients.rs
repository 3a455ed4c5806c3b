//! Seeing to it that clients reach a member that serves them.

use std::time::Duration;

use quorate_core::Phase;

use crate::assess::{Member, Round};
use crate::decision::{Awaited, Decision, Step, Wait};

/// Longer than any election.
const CUT_OFF: Duration = Duration::from_secs(8);

/// Leaving the Service closes no connection, so a watch on a member with no leader would stay open
/// and hear nothing.
pub(super) fn hang_up(round: &Round<'_>) -> Option<Decision> {
    let is_deaf = |voter: &Member<'_>| {
        let is_new = |since| voter.hung_up_at.as_ref().is_none_or(|at| at < since);
        voter.phase == Phase::Active
            && !voter.lacks_launcher()
            && voter.answer.is_some_and(|answer| answer.leader.is_none())
            && voter
                .silent_since
                .as_ref()
                .is_some_and(|since| round.witnessed(since) >= CUT_OFF && is_new(since))
    };
    round.own_voters().find(is_deaf).map(|voter| Step::HangUp(voter.name.clone()).into())
}

/// A snapshot brings its users along, and they know nothing of this cluster's client Secret.
pub(super) fn admit(round: &Round<'_>) -> Option<Decision> {
    let admits = round.quorum().filter(|_| round.ledger.checks_client)?.group.view.admits_client;
    Some(admits.map_or(Wait::Settling(Awaited::ClientAccess).into(), |_| Step::AdmitClient.into()))
}
