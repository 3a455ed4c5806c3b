//! Whether an adopted etcd can go back to kubeadm, and how far it has come.

use super::api_servers;
use super::round::Round;
use crate::decision::Wait;

/// What kubeadm could not keep as it is now. No member is restarted for it meanwhile.
pub(crate) fn hindrance(round: &Round<'_>) -> Option<Wait> {
    round.config.hands_back().then_some(())?;
    let of_member = round.voters().find_map(|voter| {
        let (node, lack) = (voter.place.node()?, voter.runtime()?.kubeadm_lacks.as_ref()?);
        Some(format!("on {node}, {lack}"))
    });
    let of_server = || {
        let server = api_servers::users(round)
            .find(|it| api_servers::member_on(round, &it.node).is_none())?;
        Some(format!(
            "the kube-apiserver on {} has no member beside it: raise replicas, or delete that Node if it is gone",
            server.node
        ))
    };
    // While a member is being replaced, that says nothing.
    let is_whole = round.joiners().next().is_none() && round.own_voters().count() == round.target();
    of_member.or_else(|| of_server().filter(|_| is_whole)).map(Wait::ReleaseBlocked)
}

/// Whether kubeadm's manifests run all that the spec asks for, so that the API servers may follow.
pub(crate) fn has_all_members(round: &Round<'_>) -> bool {
    round.config.hands_back()
        && round.ledger.voters() == round.target()
        && hindrance(round).is_none()
        && round.members().all(|it| {
            it.is_voter() && it.is_healthy() && !it.is_leaving() && !round.is_outdated(it)
        })
}
