//! The planner's part in a rotation of the CA: it restarts whoever reads CA files, and says when all
//! have. cert-signer does the rest.

use quorate_core::PodState;

use super::{api_servers, member::Member, round::Round};

/// A member that Quorate does not run would be locked out by the next stage, so it holds this up.
fn members_are_ready(round: &Round<'_>) -> bool {
    let is_ready = |member: Member<'_>| match round.ledger.hibernated {
        _ if member.is_removed() => true,
        true => member.obeyed().is_some_and(|runtime| runtime.pod == PodState::Absent),
        false => !member.is_external() && !round.is_outdated(member) && round.is_steady(member),
    };
    // Fenced members are removed, but a founder may still have to read from one that runs.
    round.ledger.cluster_id.is_some()
        && round.ledger.rebuilding().is_none()
        && round.ledger.strangers.is_empty()
        && round.members().all(is_ready)
}

/// Records the epoch once everyone is ready in it. It is taken back for an API server that is not.
pub(super) fn record(round: &mut Round<'_>) {
    let epoch = round.config.trust_epoch;
    // A restarting API server has no mirror Pod for a moment, and its agent may yet undo the change.
    let is_on_trial = api_servers::ca_file(round).is_some() && round.ledger.api_server.is_some();
    if is_on_trial || api_servers::untrusting(round).is_some() {
        round.ledger.trust_epoch = round.ledger.trust_epoch.min(epoch.saturating_sub(1));
    } else if members_are_ready(round) {
        round.ledger.trust_epoch = epoch;
    }
}
