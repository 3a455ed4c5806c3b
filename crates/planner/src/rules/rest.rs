//! What still stands between a cluster that needs no step and `Ready`.

use quorate_core::{Cause, Phase, budget, condition};

use super::{space, takeover};
use crate::{Decision, Wait, audit::Verdict, round::Round, trust};

pub(super) fn settle(round: &Round<'_>) -> Option<Decision> {
    fault(round).or_else(|| lag(round)).or_else(|| trust::lag(round)).map(Decision::Wait)
}

fn fault(round: &Round<'_>) -> Option<Wait> {
    let status = round.seen.cluster.status.as_ref()?;
    let of_cluster = [
        status.tls.as_ref().and_then(|tls| tls.problem.as_ref()),
        status.endpoints.as_ref().and_then(|endpoints| endpoints.problem.as_ref()),
        status.budget.as_ref().and_then(|budget| budget.problem.as_ref()),
    ];
    let of_members = round
        .members()
        .filter(|member| !member.is_left_behind())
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
    let ahead = round.voters().filter(|voter| takeover::is_ahead_of_spec(round, *voter));
    if let Some(from) = ahead.filter_map(|voter| voter.version).max() {
        let advice = format!("kubeadm's manifest runs a newer etcd, so set spec.version to {from}");
        return Some(Wait::VersionBlocked { from, to: round.spec.version, advice });
    }
    // A volume that does not grow is why a full database gets no larger quota.
    let stuck = round.room_blocked.clone().filter(|it| matches!(it, Wait::VolumeTooSmall { .. }));
    let room = stuck.or_else(|| space::no_space(round)).or_else(|| round.room_blocked.clone());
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
            _ => Wait::Settling(format!("{name} to be healthy, ready and published")),
        });
    }
    if let Some(member) = round.members().find(|member| round.is_cramped(*member)) {
        return Some(Wait::Settling(format!(
            "the volume of {} to grow to {}",
            member.name, round.config.size
        )));
    }
    let cluster = round.seen.cluster;
    let what = if cluster.tls().is_none_or(|tls| tls.client_secret.is_none()) {
        "the client Secret"
    } else if cluster.endpoints().is_none_or(|endpoints| endpoints.etcd_servers.is_none()) {
        "the client Service"
    } else if cluster.min_available() != budget::settled(cluster, &round.ledger)
        && round.externals().next().is_none()
    {
        "the disruption budget"
    } else {
        return None;
    };
    Some(Wait::Settling(what.to_owned()))
}
