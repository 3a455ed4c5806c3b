//! Brings the ledger into line with what was seen. Nothing here is a choice.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, Health, MemberRecord, Peer, Phase, Place, Role, Stranger, names};

use crate::{
    Answer, Listed,
    agreement::{Agreement, Quorum},
    audit,
    member::{Member, peer_url},
    round::Round,
    rules, trust,
};

/// How long kube-proxy is given to drop an endpoint. It syncs at most once a second.
const DRAIN: Duration = Duration::from_millis(1200);
/// Longer than the kubelet takes to stop a static pod.
const SWAP: Duration = Duration::from_secs(120);
/// After this long, a call that has not arrived is taken for lost.
const LOST_CALL: Duration = Duration::from_secs(10);
/// How many names [`quorate_core::Ledger::retired`] keeps.
const RETIRED: usize = 16;

pub(crate) fn record(round: &mut Round<'_>) {
    if matches!(round.agreement, Agreement::Unsettled) {
        return;
    }
    round.ledger.members = round.members().map(|member| observe(round, member)).collect();
    if let Some(quorum) = round.quorum() {
        let (cluster_id, strangers) = (quorum.cluster_id(), strangers(round, quorum));
        if !round.ledger.founded || round.ledger.rebuilding().is_some() {
            round.ledger.backoff = None;
        }
        round.ledger.recovery.iter_mut().for_each(|recovery| recovery.done = true);
        round.ledger.founded = true;
        round.ledger.cluster_id = Some(cluster_id);
        round.ledger.strangers = strangers;
    }
    name_outage(round);
    if !round.spec.paused {
        advance(round);
        update_peers(round);
        take_up_request(round);
        if rules::is_move_over(round) {
            let request = round.spec.requests.move_leader.as_ref();
            round.ledger.leader_request = request.map(|it| it.id.clone());
        }
        trust::record(round);
        round.ledger.history_mark = rules::history_mark(round);
    }
    if rules::is_order_over(round) {
        round.ledger.api_server = None;
    }
    round.verdict = audit::judge(round);
}

/// The name lasts until there is a quorum again, and then a request that gives it is void.
fn name_outage(round: &mut Round<'_>) {
    if round.quorum().is_some() || round.ledger.hibernated || !round.ledger.founded {
        round.ledger.outage = None;
    } else if round.ledger.outage.is_none() && round.seen.blind.is_none() {
        let time = round.now.as_microsecond().cast_unsigned();
        round.ledger.outage = Some(names::random_text(round.seen.random ^ time, 8));
    }
}

/// A request that is there before the members are, as after a restore, is an old one.
fn take_up_request(round: &mut Round<'_>) {
    let asked = &round.spec.requests.defragment;
    if asked.is_none() || *asked == round.ledger.defragment_request {
        return;
    }
    round.ledger.defragment_request.clone_from(asked);
    let voters = round.ledger.members.iter_mut().filter(|it| it.is_voter() && !it.is_external());
    voters.for_each(|voter| voter.defragment_due = true);
}

fn observe(round: &Round<'_>, member: Member<'_>) -> MemberRecord {
    let mut record = member.record.clone();
    let answer = member.answer;
    let quorum = round.quorum();
    if let Some(quorum) = quorum.filter(|_| !record.is_removed()) {
        let entry = quorum.list.iter().find(|entry| member.is(entry));
        record.role = entry.map(|entry| entry.role);
        record.id = record.id.or(entry.map(|entry| entry.id));
    }
    record.health = health(&record, answer, quorum);
    record.leader =
        record.role.is_some() && quorum.is_some_and(|quorum| quorum.leader() == record.id);
    // Without a quorum a member may be silent through no fault of its own.
    let silent = quorum.is_some() && record.is_voter() && record.health != Health::Healthy;
    record.silent_since =
        silent.then(|| record.silent_since.take().unwrap_or(MicroTime(round.now)));
    if let Some(answer) = answer {
        record.version = answer.version.or(record.version);
        let tenth = (record.db_size.unwrap_or(0) / 10).max(1);
        let has_moved = |was: Option<u64>, is| was.is_none_or(|was| was.abs_diff(is) >= tenth);
        if has_moved(record.db_size, answer.db_size)
            || has_moved(record.db_size_in_use, answer.db_size_in_use)
        {
            record.db_size = Some(answer.db_size);
            record.db_size_in_use = Some(answer.db_size_in_use);
        }
        record.first_start = None;
    }
    if record.place == Place::Pod {
        record.node = member.runtime().and_then(|runtime| runtime.node.clone()).or(record.node);
    }
    record
}

fn health(record: &MemberRecord, answer: Option<&Answer>, quorum: Option<&Quorum<'_>>) -> Health {
    let Some(answer) = answer else { return Health::Silent };
    let works = quorum.is_some_and(|quorum| {
        let is_itself = answer.cluster_id == quorum.cluster_id() && Some(answer.id) == record.id;
        is_itself
            && match record.role {
                Some(Role::Voter) => quorum.group.members.contains(&record.name.as_str()),
                Some(Role::Learner) => answer.leader.is_some() && !quorum.dissents(&record.name),
                None => false,
            }
    });
    if works { Health::Healthy } else { Health::Unhealthy }
}

/// Whether `entry` comes of a MemberAdd of ours that landed after its member was given up.
pub(crate) fn is_abandoned_learner(round: &Round<'_>, entry: &Listed) -> bool {
    if entry.role != Role::Learner || round.members().any(|it| it.role.is_some() && it.is(entry)) {
        return false;
    }
    let mut ours =
        round.ledger.members.iter().map(|record| &record.name).chain(&round.ledger.retired);
    ours.any(|name| entry.peer_urls.contains(&peer_url(round.seen.cluster, name, &Place::Pod)))
}

fn strangers(round: &Round<'_>, quorum: &Quorum<'_>) -> Vec<Stranger> {
    let is_ours = |entry: &Listed| {
        round.members().any(|member| member.role.is_some() && member.is(entry))
            || is_abandoned_learner(round, entry)
    };
    let strangers = quorum.list.iter().filter(|entry| !is_ours(entry));
    strangers
        .map(|it| Stranger { id: it.id, peer_urls: it.peer_urls.clone(), role: it.role })
        .collect()
}

/// The live member list, as a joiner's `--initial-cluster` must give it.
pub(crate) fn listed_peers(round: &Round<'_>) -> Option<Vec<Peer>> {
    let mut peers = Vec::new();
    for entry in round.quorum()?.list {
        let member = round.members().find(|member| member.role.is_some() && member.is(entry));
        let name = member.map_or_else(|| format!("stranger-{}", entry.id), |it| it.name.clone());
        peers.extend(
            entry.peer_urls.iter().map(|url| Peer { name: name.clone(), url: url.clone() }),
        );
    }
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    Some(peers)
}

/// Gives the live list to each joiner that has its permit and has not answered yet.
pub(crate) fn update_peers(round: &mut Round<'_>) {
    let is_starting = |record: &MemberRecord| {
        let start = record.first_start.as_ref().filter(|_| record.role.is_some());
        start.is_some_and(|start| start.token.is_none() && start.permit.is_some())
    };
    let wanted = round.ledger.members.iter().any(is_starting);
    let Some(peers) = wanted.then(|| listed_peers(round)).flatten() else { return };
    let starting = round.ledger.members.iter_mut().filter(|record| is_starting(record));
    for start in starting.filter_map(|record| record.first_start.as_mut()) {
        start.peers.clone_from(&peers);
    }
}

/// Moves on each member whose phase has done its work.
fn advance(round: &mut Round<'_>) {
    let moves: Vec<_> = round
        .members()
        .filter_map(|member| Some((member.name.clone(), member.phase, next(round, member)?)))
        .collect();
    for (name, from, (to, cause)) in moves {
        // A voter that joins proves the configuration, and one that leaves may have made room.
        let joined = from == Phase::Joining && to == Phase::Active;
        let left = to == Phase::Removed
            && cause != Some(Cause::JoinAbandoned)
            && round.ledger.member(&name).is_some_and(|it| it.version.is_some());
        if joined || left {
            round.ledger.backoff = None;
        }
        round.enter(&name, to, cause);
        if to == Phase::Removed {
            round.edit(&name, |record| record.first_start = None);
        }
    }

    // The launcher's verdict goes with the Pod, which is stopped long before the data is released.
    let is_suspect = |member: &Member<'_>| {
        (member.is_leaving() || member.phase == Phase::Removed)
            && member.removal_cause() == Some(Cause::DataSuspect)
            && !member.cause.is_some_and(Cause::sets_data_aside)
    };
    for name in round.members().filter(is_suspect).map(|it| it.name.clone()).collect::<Vec<_>>() {
        round.edit(&name, |record| record.cause = Some(Cause::DataSuspect));
    }

    let is_gone = |member: &Member<'_>| member.phase == Phase::Released && member.object.is_none();
    let gone: Vec<_> = round.members().filter(is_gone).map(|member| member.name.clone()).collect();
    let ledger = &mut round.ledger;
    ledger.members.retain(|record| !gone.contains(&record.name));
    ledger.retired.retain(|name| !gone.contains(name));
    ledger.retired.extend(gone);
    ledger.retired.drain(..ledger.retired.len().saturating_sub(RETIRED));

    if round.ledger.backoff.as_ref().is_some_and(|backoff| backoff.config != round.config.digest())
    {
        round.ledger.backoff = None;
    }
}

fn next(round: &Round<'_>, member: Member<'_>) -> Option<(Phase, Option<Cause>)> {
    let listed = round.quorum().map(|_| member.role);
    match (member.phase, listed) {
        // Nobody is there to carry out the order.
        (Phase::Releasing, _) if !member.has_runner() => Some((Phase::Released, member.cause)),
        // A slow writer made it again with an old order, on which its runner may have made a volume.
        (Phase::Released, _)
            if member.has_runner() && !member.object?.order()?.action.releases() =>
        {
            Some((Phase::Releasing, member.cause))
        }
        (Phase::Releasing, _) if member.obeyed()?.released => Some((Phase::Released, member.cause)),
        _ if member.is_removed() => None,
        (Phase::Preparing, Some(None)) if member.id.is_none() => None,
        (_, Some(None)) => {
            let decided = member.cause.filter(|_| member.is_leaving());
            // It may hold writes that the rest lack, unless we removed it or its data is gone.
            let lost = member.removal_cause().filter(|_| member.loss().is_some());
            let diverged = round.quorum()?.dissents(&member.name).then_some(Cause::Diverged);
            Some((Phase::Removed, diverged.or(decided).or(lost).or(Some(Cause::Unlisted))))
        }
        (Phase::Preparing | Phase::Recovering, Some(Some(Role::Learner))) => {
            Some((Phase::Joining, None))
        }
        (
            Phase::Founding | Phase::Recovering | Phase::Preparing | Phase::Joining,
            Some(Some(Role::Voter)),
        ) => Some((Phase::Active, None)),
        (Phase::Restarting, _) if member.is_healthy() && has_restarted(round, member) => {
            Some((Phase::Active, None))
        }
        (Phase::Defragmenting, _) if member.is_healthy() && has_defragmented(round, member) => {
            Some((Phase::Active, None))
        }
        (Phase::Unpublishing, _) if !round.is_published(member) => {
            Some((Phase::Draining, member.cause))
        }
        _ => None,
    }
}

/// A static pod serves on until the kubelet has swapped it, so only its revision shows the restart.
fn has_restarted(round: &Round<'_>, member: Member<'_>) -> bool {
    member.obeyed().is_some_and(|runtime| {
        // kubeadm wrote its manifest again, and the agent waits for a new order. After a
        // rollback there is a problem, and the same order again would only fail again.
        let was_undone = runtime.lacks_launcher
            && runtime.problem.is_none()
            && round.since(&member.since) >= SWAP;
        !member.is_static() || runtime.revision == member.revision || was_undone
    })
}

/// A member answers nothing while it is at work, so one that does is done or has yet to get the call.
fn has_defragmented(round: &Round<'_>, member: Member<'_>) -> bool {
    member.answer.is_some_and(|it| !rules::has_free_space(it))
        || round.since(&member.since) >= LOST_CALL
}

pub(crate) fn has_drained(round: &Round<'_>, member: Member<'_>) -> bool {
    member.phase == Phase::Draining && round.since(&member.since) >= DRAIN
}
