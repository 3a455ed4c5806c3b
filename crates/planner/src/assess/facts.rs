//! Brings the ledger into line with what was seen. Nothing here is a choice.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, Health, MemberRecord, Phase, Place, Role, names};

use super::agreement::{Agreement, Quorum};
use super::member::{Member, names_of};
use super::round::Round;
use super::transitions::{Event, Listing};
use super::{
    api_servers, consistency, health, history, listing, requests, spread, transitions, trust,
};
use crate::observe::Answer;

/// How many names [`quorate_core::Ledger::retired`] keeps.
const RETIRED: usize = 16;

pub(crate) fn record(round: &mut Round<'_>) {
    if matches!(round.agreement, Agreement::Unsettled) {
        return;
    }
    round.ledger.members = round.members().map(|member| observe(round, member)).collect();
    if let Some(quorum) = round.quorum() {
        let (cluster_id, strangers) = (quorum.cluster_id(), listing::strangers(round, quorum));
        round.ledger.checks_client &= quorum.group.view.admits_client != Some(true);
        if !round.ledger.founded || round.ledger.rebuilding().is_some() {
            round.ledger.backoff = None;
        }
        round.ledger.recovery.iter_mut().for_each(|recovery| recovery.done = true);
        round.ledger.founded = true;
        round.ledger.cluster_id = Some(cluster_id);
        round.ledger.strangers = strangers;
        // Also in a pause: a member that is still `Founding` may be given up, with its data.
        let has_founded =
            |member: &Member<'_>| member.phase == Phase::Founding && member.is_voter();
        for name in names_of(round.members().filter(has_founded)) {
            transitions::apply(round, &name, Event::Seen(Listing::Voter));
        }
    }
    name_outage(round);
    if !round.spec.paused {
        advance(round);
        listing::update_peers(round);
        requests::record(round);
        trust::record(round);
        round.ledger.history_mark = history::history_mark(round);
        round.ledger.rebalance = spread::rebalance(round);
    }
    if api_servers::is_order_over(round) {
        round.ledger.api_server = None;
    }
    round.verdict = consistency::judge(round);
}

/// The name lasts until there is a quorum again, and then a request that gives it is void.
fn name_outage(round: &mut Round<'_>) {
    if round.quorum().is_some() || round.ledger.hibernated || !round.ledger.founded {
        round.ledger.outage = None;
    } else if round.ledger.outage.is_none()
        && round.seen.blind.is_none()
        && health::unreached_majority(round).is_none()
    {
        let time = round.now.as_microsecond().cast_unsigned();
        round.ledger.outage = Some(names::random_text(round.seen.random ^ time, 8));
    }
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
    record.lapses = health::lapses(round, member, record.health);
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
        record.zone = member.runtime().map_or(record.zone, |runtime| runtime.zone.clone());
    } else if let Some(node) = member.host() {
        record.zone.clone_from(&node.zone);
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

/// Moves on each member whose phase has done its work.
fn advance(round: &mut Round<'_>) {
    let listing = |role| match role {
        _ if round.quorum().is_none() => Listing::NoQuorum,
        Some(Role::Voter) => Listing::Voter,
        Some(Role::Learner) => Listing::Learner,
        None => Listing::Unlisted,
    };
    let seen = |record: &MemberRecord| (record.name.clone(), record.phase, listing(record.role));
    for (name, from, listing) in round.ledger.members.iter().map(seen).collect::<Vec<_>>() {
        let Some((to, cause)) = transitions::apply(round, &name, Event::Seen(listing)) else {
            continue;
        };
        // A voter that joins proves the configuration, and a voter that leaves may have made room.
        let joined = from == Phase::Joining && to == Phase::Active;
        let left = to == Phase::Removed
            && cause != Some(Cause::JoinAbandoned)
            && round.ledger.member(&name).is_some_and(|record| record.version.is_some());
        if joined || left {
            round.ledger.backoff = None;
        }
    }

    // The launcher's verdict goes with the Pod, which is stopped long before the data is released.
    let is_suspect = |member: &Member<'_>| {
        (member.is_leaving() || member.phase == Phase::Removed)
            && member.removal_cause() == Some(Cause::DataSuspect)
            && !member.cause.is_some_and(Cause::sets_data_aside)
    };
    for name in names_of(round.members().filter(is_suspect)) {
        round.edit(&name, |record| record.cause = Some(Cause::DataSuspect));
    }

    let is_gone = |member: &Member<'_>| member.phase == Phase::Released && member.object.is_none();
    let gone = names_of(round.members().filter(is_gone));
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
