//! Why a member does not serve, and how far one that serves again can be trusted.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Health, Lapses, Phase, PodState, quorum};

use super::member::Member;
use super::origin;
use super::round::Round;
use crate::decision::Silence;

/// How long a member must serve after one lapse. Each further lapse doubles that.
const FIRST_PROBATION: Duration = Duration::from_secs(15);
const LONGEST_PROBATION: Duration = Duration::from_secs(120);
/// After serving for so long, a member begins with a clean slate.
const FORGIVEN: Duration = Duration::from_secs(600);
/// Trouble that begins this soon after a member is back with new settings is put down to them.
const AFTERMATH: Duration = Duration::from_secs(120);

/// What [`quorate_core::MemberRecord::lapses`] is, now that the member is found in this `health`.
pub(super) fn lapses(round: &Round<'_>, member: Member<'_>, health: Health) -> Option<Lapses> {
    let (now, before) = (MicroTime(round.now), member.lapses.clone());
    if health == Health::Healthy {
        return before.map(|lapses| Lapses { ended: lapses.ended.or(Some(now)), ..lapses });
    }
    let should_serve = matches!(member.phase, Phase::Active | Phase::Unpublishing | Phase::Draining)
        && !round.ledger.hibernated
        && round.seen.blind.is_none()
        // One of two voters has no quorum whenever the other restarts.
        && (health == Health::Silent || round.ledger.voters() > 2);
    if !member.is_healthy() || !should_serve {
        return before;
    }
    let is_recent =
        |lapses: &Lapses| lapses.ended.as_ref().is_none_or(|ended| round.since(ended) < FORGIVEN);
    let (count, began) =
        before.filter(is_recent).map_or((0, now), |lapses| (lapses.count, lapses.began));
    Some(Lapses { count: count.saturating_add(1), began, ended: None })
}

/// Whether the member has failed too lately to lead, or to be counted on while another is stopped.
pub(crate) fn is_on_probation(round: &Round<'_>, member: Member<'_>) -> bool {
    member.lapses.as_ref().is_some_and(|lapses| {
        let probation = FIRST_PROBATION * (1 << lapses.count.saturating_sub(1).min(8));
        lapses
            .ended
            .as_ref()
            .is_none_or(|ended| round.since(ended) < probation.min(LONGEST_PROBATION))
    })
}

/// Whether the member has not served for long since it last joined or was restarted.
pub(crate) fn has_failed_early(member: Member<'_>) -> bool {
    let first_lapse = member.lapses.as_ref().map(|lapses| &lapses.began);
    let began =
        first_lapse.filter(|began| began.0 >= member.since.0).or(member.silent_since.as_ref());
    let is_early =
        |began: &MicroTime| began.0.duration_since(member.since.0).unsigned_abs() < AFTERMATH;
    member.phase == Phase::Restarting
        || (member.phase == Phase::Active && began.is_some_and(is_early))
}

/// Whether the member's trouble began with new settings, and nothing else is known to explain it.
pub(crate) fn suspects_settings(member: Member<'_>) -> bool {
    member.reconfigured_from.is_some()
        && !member.is_healthy()
        && !member.is_node_down()
        && member.pod() != PodState::Terminating
        && has_failed_early(member)
}

/// Whether the member serves again after a crash that came with new settings, as one does that runs
/// out of memory now and then.
pub(crate) fn has_crashed_with_settings(round: &Round<'_>, member: Member<'_>) -> bool {
    let ended = member.lapses.as_ref().and_then(|lapses| lapses.ended.as_ref());
    member.reconfigured_from.is_some()
        && has_failed_early(member)
        && member.runtime().is_some_and(|runtime| runtime.restarts > 0)
        && ended.is_some_and(|ended| round.since(ended) < FORGIVEN)
}

/// How many voters' Pods are ready, if they are a majority. A kubelet asks for a linearizable read
/// by another path than ours.
pub(crate) fn ready_majority(round: &Round<'_>) -> Option<usize> {
    let off =
        origin::request(round.seen, &round.ledger).map_or(&[][..], |request| &request.nodes_off);
    let is_ready = |voter: &Member<'_>| {
        voter.runtime().is_some_and(|runtime| runtime.ready && runtime.pod == PodState::Running)
            && !voter.is_node_down()
            && !voter.node.as_ref().is_some_and(|node| off.contains(node))
    };
    let ready = round.voters().filter(is_ready).count();
    // The old members of a joined etcd have no Pod of ours.
    (ready >= quorum::of(round.ledger.voters() - round.externals().count())).then_some(ready)
}

/// The same, if no member answers. Then it is the probes that fail.
pub(crate) fn unreached_majority(round: &Round<'_>) -> Option<usize> {
    ready_majority(round).filter(|_| round.seen.look.is_empty())
}

/// What to say after the name of a member that does not serve.
pub(crate) fn complaint(round: &Round<'_>, member: Member<'_>) -> String {
    if let Some(answer) = member.answer {
        let cause = if answer.leader.is_none() {
            "it has no leader"
        } else {
            "a linearizable read times out"
        };
        return format!("does not serve: {cause}");
    }
    let reported =
        member.loss().map(|loss| &loss.detail).or(member.problem().map(|problem| &problem.message));
    let cause = match (reported, member.pod(), round.seen.silences.get(&member.name)) {
        _ if member.is_node_down() => "its node is not ready".to_owned(),
        (Some(reported), ..) => reported.clone(),
        (_, PodState::Absent, _) if !member.is_external() => "it has no Pod".to_owned(),
        (_, PodState::Unscheduled, _) => "its Pod has no node yet".to_owned(),
        (_, PodState::Starting, _) => "its container is not running".to_owned(),
        (_, PodState::Terminating, _) => "its Pod is being deleted".to_owned(),
        (.., Some(Silence::Tls(cause))) => format!("the TLS handshake fails ({cause})"),
        (.., Some(Silence::Refused)) => "the connection is refused".to_owned(),
        (.., Some(Silence::Timeout) | None) => "the probe times out".to_owned(),
    };
    format!("does not answer: {cause}")
}
