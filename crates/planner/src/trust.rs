//! The planner's part in a rotation of the CA: it restarts whoever reads CA files, and says when all
//! have. cert-signer does the rest.

use quorate_core::{EtcdCluster, PodState, Rotation, RotationStage, names};

use crate::{ApiServer, Wait, member::Member, round::Round, rules};

pub(crate) fn rotation(cluster: &EtcdCluster) -> Option<&Rotation> {
    cluster.tls()?.rotation.as_ref()
}

/// Whether the members trust only a CA that has expired, until they restart.
pub(crate) fn has_lapsed(cluster: &EtcdCluster) -> bool {
    rotation(cluster).is_some_and(|it| it.stage == RotationStage::Replacing)
}

/// A member that Quorate does not run would be locked out by the next stage, so it holds this up.
fn members_are_ready(round: &Round<'_>) -> bool {
    let is_ready = |member: Member<'_>| match round.ledger.hibernated {
        _ if member.is_removed() => true,
        true => member.obeyed().is_some_and(|runtime| runtime.pod == PodState::Absent),
        false => !member.is_external() && !round.is_outdated(member) && round.is_steady(member),
    };
    round.ledger.cluster_id.is_some()
        && round.ledger.strangers.is_empty()
        && round.members().all(is_ready)
}

/// The --etcd-cafile that each API server must have before the servers' certificates change.
pub(crate) fn ca_file(round: &Round<'_>) -> Option<String> {
    let rotation = rotation(round.seen.cluster)?;
    (rotation.stage == RotationStage::Overlapping).then(|| names::ca_file(&rotation.fingerprint))
}

/// The same, once their agents have client certificates of the new CA to go with it.
pub(crate) fn ca_file_to_order(round: &Round<'_>, node: &str) -> Option<String> {
    let member = member_on(round, node)?;
    ca_file(round).filter(|_| !round.is_outdated(member) && member.is_certified())
}

fn member_on<'r>(round: &'r Round<'_>, node: &str) -> Option<Member<'r>> {
    round.voters().find(|voter| voter.host().is_some_and(|host| host.name == node))
}

/// Records the epoch once everyone is ready in it. It is taken back for an API server that is not.
pub(crate) fn record(round: &mut Round<'_>) {
    let epoch = round.config.trust_epoch;
    // Its mirror Pod is missing for a moment, and its agent may yet undo the change.
    let is_on_trial = ca_file(round).is_some() && round.ledger.api_server.is_some();
    if is_on_trial || rules::untrusting(round).is_some() {
        round.ledger.trust_epoch = round.ledger.trust_epoch.min(epoch.saturating_sub(1));
    } else if members_are_ready(round) {
        round.ledger.trust_epoch = epoch;
    }
}

/// What keeps a cluster from `Ready`. The overlap does not, since it may last for months.
pub(crate) fn lag(round: &Round<'_>) -> Option<Wait> {
    let (tls, asked) = (round.seen.cluster.tls()?, &round.spec.requests.rotate_ca);
    let is_out_of_reach = |server: &&ApiServer| {
        !rules::is_managed(round)
            || member_on(round, &server.node)
                .is_none_or(|it| it.host().is_some_and(|node| !node.ready))
    };
    if let Some((server, file)) =
        rules::untrusting(round).filter(is_out_of_reach).zip(ca_file(round))
    {
        return Some(Wait::ApiServerUntrusting { node: server.node.clone(), file });
    }
    let what = match &tls.rotation {
        Some(_) if round.externals().next().is_some() => {
            "bootstrap.join.complete, since a new CA would lock out the old members"
        }
        Some(it)
            if it.stage == RotationStage::Overlapping && tls.epoch == round.ledger.trust_epoch =>
        {
            // A request that comes now is for the next rotation.
            it.overlap_until.as_ref().is_none_or(|until| until.0 <= round.now).then_some(())?;
            "the end of the CA's overlap"
        }
        Some(_) => "the next stage of the CA's rotation",
        None if asked.is_some() && *asked != tls.request => "the CA's rotation to begin",
        None => return None,
    };
    Some(Wait::Settling(what.to_owned()))
}
