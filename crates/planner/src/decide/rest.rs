//! What still stands between a cluster that needs no step and `Ready`.

use quorate_core::{Cause, Phase, RotationStage, budget, condition};

use super::upkeep;
use crate::assess::obstacles::awaits_users;
use crate::assess::{Round, Verdict, api_servers};
use crate::decision::{Awaited, Decision, Wait};
use crate::observe::ApiServer;

pub(super) fn settle(round: &Round<'_>) -> Option<Decision> {
    fault(round)
        .or_else(|| awaits_users(round))
        .or_else(|| lag(round))
        .or_else(|| rotation_lag(round))
        .map(Decision::Wait)
}

fn fault(round: &Round<'_>) -> Option<Wait> {
    let status = round.seen.cluster.status.as_ref()?;
    let of_cluster = [
        status.tls.as_ref().and_then(|tls| tls.problem.as_ref()),
        status.endpoints.as_ref().and_then(|endpoints| endpoints.problem.as_ref()),
        status.budget.as_ref().and_then(|budget| budget.problem.as_ref()),
        status.access.as_ref().and_then(|access| access.problem.as_ref()),
    ];
    let of_members = round
        .members()
        .filter(|member| !member.is_left_behind() && !member.is_for_move())
        .filter_map(|member| Some((Some(member.name.clone()), member.problem()?)));
    if let Some((member, problem)) =
        of_cluster.into_iter().flatten().map(|it| (None, it)).chain(of_members).next()
    {
        return Some(Wait::Problem { member, problem: problem.clone() });
    }
    if !round.ledger.strangers.is_empty() {
        return Some(Wait::Strangers(round.ledger.strangers.clone()));
    }
    if let Some(old) = round.externals().next().and_then(|old| old.record.place.endpoint()) {
        let differed =
            condition::holds(&round.ledger.conditions, condition::CONSISTENT) == Some(false);
        if matches!(round.verdict, Verdict::Minority { .. })
            || (differed && round.verdict != Verdict::Equal)
        {
            return Some(Wait::OldMemberUnhealthy(old.client_url()));
        }
    }
    let ahead = round.voters().filter(|voter| round.is_ahead_of_spec(*voter));
    if let Some(from) = ahead.filter_map(|voter| voter.version).max() {
        let advice = format!("kubeadm's manifest runs a newer etcd, so set spec.version to {from}");
        return Some(Wait::VersionBlocked { from, to: round.spec.version, advice });
    }
    // A volume that does not grow is why a full database gets no larger quota.
    let stuck = round.room_blocked.clone().filter(|it| matches!(it, Wait::VolumeTooSmall { .. }));
    let room = stuck.or_else(|| upkeep::no_space(round)).or_else(|| round.room_blocked.clone());
    round.version_blocked.clone().or(room)
}

fn lag(round: &Round<'_>) -> Option<Wait> {
    if let Some(member) = round.members().find(|it| !round.is_steady(*it) && !it.is_left_behind()) {
        let name = member.name.clone();
        return Some(match member.cause {
            Some(cause) if member.is_removed() => Wait::Removing { member: name, cause },
            Some(Cause::Defragment) => Wait::Defragmenting { member: name, pauses_service: false },
            _ if member.phase == Phase::Restarting => {
                Wait::Restarting { member: name, pauses_service: false }
            }
            _ => Wait::Settling(Awaited::SteadyMember(name)),
        });
    }
    if let Some(member) = round.members().find(|member| round.is_cramped(*member)) {
        let (member, size) = (member.name.clone(), round.config.size);
        return Some(Wait::Settling(Awaited::VolumeGrowth { member, size }));
    }
    let cluster = round.seen.cluster;
    let what = if cluster.tls().is_none_or(|tls| tls.client_secret.is_none()) {
        Awaited::ClientSecret
    } else if cluster.endpoints().is_none_or(|endpoints| endpoints.etcd_servers.is_none()) {
        Awaited::ClientService
    } else if cluster.min_available() != budget::settled(cluster, &round.ledger)
        && round.externals().next().is_none()
    {
        Awaited::Budget
    } else {
        return None;
    };
    Some(Wait::Settling(what))
}

/// What keeps a cluster from `Ready`. The overlap does not, since it may last for months.
fn rotation_lag(round: &Round<'_>) -> Option<Wait> {
    let (tls, asked) = (round.seen.cluster.tls()?, &round.spec.requests.rotate_ca);
    let is_out_of_reach = |server: &&ApiServer| {
        !api_servers::is_managed(round)
            || api_servers::member_on(round, &server.node)
                .is_none_or(|it| it.host().is_some_and(|node| !node.ready))
    };
    if let Some((server, file)) =
        api_servers::untrusting(round).filter(is_out_of_reach).zip(api_servers::ca_file(round))
    {
        return Some(Wait::ApiServerUntrusting { node: server.node.clone(), file });
    }
    let what = match &tls.rotation {
        Some(_) if round.externals().next().is_some() => Awaited::JoinComplete,
        Some(it)
            if it.stage == RotationStage::Overlapping && tls.epoch == round.ledger.trust_epoch =>
        {
            // A request that comes now is for the next rotation.
            it.overlap_until.as_ref().is_none_or(|until| until.0 <= round.now).then_some(())?;
            Awaited::OverlapEnd
        }
        Some(_) => Awaited::RotationStage,
        None if asked.is_some() && *asked != tls.request => Awaited::RotationStart,
        None => return None,
    };
    Some(Wait::Settling(what))
}
