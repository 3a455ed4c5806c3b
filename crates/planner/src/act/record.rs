//! What each step writes in the ledger.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::condition::CONSISTENT;
use quorate_core::{
    ApiServerOrder, Backoff, Cause, ClusterId, FirstStart, Medium, MemberConfig, Move, Period,
    Phase, Place, Problem, ProblemReason, Recovery, RestartReason, Role,
};

use crate::assess::transitions::{self, Arrival, Event};
use crate::assess::{Round, health, listing, names_of, origin, placement, trial};
use crate::decision::{Found, Step};

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
/// Between tries, a drain may evict a member in memory that there is no room to replace.
const DRAINS_TURN: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub(crate) fn step(round: &mut Round<'_>, step: &Step) {
    match step {
        Step::Found { incarnation, token, founders } => {
            round.ledger.incarnation = Some(incarnation.clone());
            let founders = placement::newcomers(round, founders);
            let peers = founders.iter().map(|(peer, _)| peer.clone()).collect();
            let on_trial = trial::config(round);
            let replaces = match round.ledger.rebuilding() {
                Some(recovery) => recovery.fenced.clone(),
                None if on_trial.is_some() => old_members(round),
                None => Vec::new(),
            };
            let start = FirstStart {
                token: Some(token.clone()),
                peers,
                permit: None,
                replaces,
                destination: None,
            };
            round.ledger.checks_client |= !round.ledger.founded && round.config.seed.is_some();
            describe_recovery(round);
            for (peer, place) in founders {
                transitions::add(round, &peer.name, place, Arrival::Founder(&start));
                if let Some(config) = &on_trial {
                    round.edit(&peer.name, |it| it.revision = Some(config.revision()));
                }
            }
        }
        Step::AbandonFounding { failed } => {
            let founders: Vec<_> =
                round.members().filter(|member| member.phase == Phase::Founding).collect();
            let problem = founders.iter().find_map(|founder| founder.problem()).cloned();
            let founders = names_of(founders);
            apply_to_all(round, &founders, Event::AbandonFounding);
            if let Some(trial) = round.ledger.trial.take_if(|trial| *failed && trial.seed.is_some())
            {
                let why = problem
                    .map_or("the new member did not start".to_owned(), |problem| problem.message);
                (round.ledger.rewound, round.ledger.rewind_failure) =
                    (Some(trial.outage), Some(why));
            } else if *failed {
                back_off(round, problem);
                round.ledger.trial.iter_mut().for_each(|trial| trial.stopped.clear());
            }
        }
        Step::Begin { incarnation } => round.ledger.incarnation = Some(incarnation.clone()),
        Step::TakeIn { cluster_id, members } => take_in(round, *cluster_id, members),
        Step::Fence { survivors, harmless, rewind } => {
            let (ticket, seed) = rewind.as_deref().cloned().unzip();
            // This very round's orders must spare a survivor in memory.
            if seed.is_some() {
                (round.ledger.rewound, round.ledger.rewind_failure, round.config.seed) =
                    (ticket, None, seed.clone());
            } else if let Ok(origin) = origin::choose(round.seen, &round.ledger, survivors) {
                origin.apply(&mut round.config);
            }
            // Later word of the log must not change a source that has been tried.
            if round.config.survivor.is_some() && round.spec.backup.is_some() {
                round.ledger.log_passed_over.clone_from(&round.ledger.outage);
            }
            let (outage, survivors) = (round.ledger.outage.clone(), survivors.clone());
            round.ledger.recovery =
                Some(Recovery { outage, survivors, harmless: *harmless, seed, ..fence(round) });
            describe_recovery(round);
        }
        Step::Accept { cluster_id, member } => {
            let message = format!(
                "Rebuilt by `static-pod-agent recover` at {}. Writes that its data lacked are lost",
                member.place.endpoint().map_or("", |endpoint| &endpoint.host)
            );
            round.ledger.recovery =
                Some(Recovery { done: true, message: Some(message), ..fence(round) });
            take_in(round, *cluster_id, std::slice::from_ref(member));
        }
        Step::Direct { node, etcd_servers, ca_file } => {
            let size = round.voters().filter_map(|voter| voter.db_size_in_use).max();
            round.ledger.api_server = Some(ApiServerOrder {
                node: node.clone(),
                etcd_servers: etcd_servers.clone(),
                ca_file: ca_file.clone(),
                time_to_load: size.map(Period::for_database).filter(|time| !time.0.is_zero()),
                since: MicroTime(round.now),
            });
        }
        Step::Recover(names) => recover(round, names),
        Step::HandBack => round.ledger.released = true,
        Step::Hibernate => round.ledger.hibernated = true,
        Step::Resume => {
            round.ledger.hibernated = false;
            let members = names_of(round.members());
            apply_to_all(round, &members, Event::Resume);
        }
        Step::Prepare { members, first_start } => {
            for (peer, place) in placement::newcomers(round, members) {
                transitions::add(round, &peer.name, place, Arrival::Joiner(first_start));
            }
        }
        Step::Permit(pods) => {
            let now = round.now;
            for (name, uid) in pods {
                round.edit(name, |record| {
                    if let Some(start) = &mut record.first_start {
                        start.permit = Some(uid.clone());
                    }
                    // A joiner's turn to start and its deadline count from here.
                    if record.is_joining() {
                        record.since = MicroTime(now);
                    }
                });
            }
            listing::update_peers(round);
        }
        Step::AbandonJoin { member: name, failed } => {
            let problem = round.member(name).and_then(|member| member.problem()).cloned();
            transitions::apply(round, name, Event::AbandonJoin);
            match round.ledger.moving() {
                _ if !failed => {}
                // The next repair must not wait for what only a move ran into.
                Some(_) => give_up_move(round, problem),
                None => back_off(round, problem),
            }
        }
        Step::Unpublish(members) => {
            for (name, cause) in members {
                transitions::apply(round, name, Event::Unpublish(*cause));
            }
        }
        Step::Stop(name, cause) => {
            let was_down_anyway = round
                .member(name)
                .is_some_and(|member| !member.is_healthy() && !health::suspects_settings(member));
            transitions::apply(round, name, Event::Stop(*cause));
            // The settings that it now gets cannot be to blame for that.
            if was_down_anyway {
                let settings = round.config.settings();
                round.edit(name, |record| record.reconfigured_from = Some(settings));
            }
            round.edit(name, |record| record.silent_since = None);
        }
        Step::Restart(name) => restart(round, name),
        Step::Defragment(name) => {
            transitions::apply(round, name, Event::Defragment);
            note_defragment(round, name);
        }
        Step::Keep(name) => _ = transitions::apply(round, name, Event::Keep),
        Step::Quarantine(names) => apply_to_all(round, names, Event::Quarantine),
        Step::Remove(name, cause) => _ = transitions::apply(round, name, Event::Remove(*cause)),
        Step::Release(names) | Step::SetAside(names) => apply_to_all(round, names, Event::Release),
        Step::HangUp(name) => {
            let now = MicroTime(round.now);
            round.edit(name, |record| record.hung_up_at = Some(now));
        }
        Step::Move { member, to } => {
            let moving = Move {
                member: member.clone(),
                to: to.clone(),
                voters: names_of(round.own_voters()),
            };
            if let Some(rebalance) = &mut round.ledger.rebalance {
                rebalance.moving = Some(moving);
            }
        }
        Step::CallOffMove => give_up_move(round, None),
        Step::Inherit(_)
        | Step::AdmitClient
        | Step::AddLearner(_)
        | Step::Promote(_)
        | Step::MoveLeader { .. }
        | Step::RemoveAbandonedLearner(_)
        | Step::Disarm(_)
        | Step::DisarmNoSpace(_)
        | Step::Compact(_)
        | Step::Downgrade(_)
        | Step::CancelDowngrade => {}
    }
}

/// It counts as a failure whatever the cause, since the move itself may have upset a voter.
fn give_up_move(round: &mut Round<'_>, problem: Option<Problem>) {
    if let Some(rebalance) = &mut round.ledger.rebalance {
        (rebalance.moving, rebalance.since) = (None, MicroTime(round.now));
        (rebalance.failures, rebalance.problem) = (rebalance.failures.saturating_add(1), problem);
    }
}

fn apply_to_all(round: &mut Round<'_>, names: &[String], event: Event) {
    for name in names {
        transitions::apply(round, name, event);
    }
}

fn take_in(round: &mut Round<'_>, cluster_id: ClusterId, members: &[Found]) {
    (round.ledger.founded, round.ledger.cluster_id) = (true, Some(cluster_id));
    for Found { name, id, place } in members {
        round.ledger.strangers.retain(|stranger| stranger.id != *id);
        round.ledger.retired.retain(|retired| retired != name);
        transitions::add(round, name, place.clone(), Arrival::TakenIn);
        round.edit(name, |record| {
            (record.id, record.role) = (Some(*id), Some(Role::Voter));
            record.revision = None;
        });
    }
}

fn describe_recovery(round: &mut Round<'_>) {
    if let Some(recovery) = round.ledger.recovery.as_mut().filter(|it| !it.done) {
        recovery.message = origin::describe(round.seen, &round.config, &recovery.survivors);
    }
}

fn old_members(round: &Round<'_>) -> Vec<String> {
    names_of(round.members().filter(|it| !it.is_removed() && !it.is_blank()))
}

/// No list shows these members gone, so whatever is left of their data is set aside.
fn fence(round: &mut Round<'_>) -> Recovery {
    let founder = trial::founder(round).map(|it| it.name.clone());
    round.ledger.trial = None;
    // The founder's deadline counts from here.
    let since = MicroTime(round.now);
    founder.iter().for_each(|name| round.edit(name, |record| record.since = since.clone()));
    // A member that was removed earlier may hold what the survivor lacks.
    let kept = round.members().filter(|it| !matches!(it.phase, Phase::Releasing | Phase::Released));
    let kept = names_of(kept.filter(|member| Some(&member.name) != founder.as_ref()));
    let fenced = old_members(round);
    for name in kept {
        transitions::apply(round, &name, Event::Fence);
        round.edit(&name, |record| {
            (record.role, record.leader, record.silent_since) = (None, false, None)
        });
    }
    let ledger = &mut round.ledger;
    ledger.rebalance = None;
    (ledger.strangers, ledger.backoff, ledger.downgrade, ledger.api_server) = Default::default();
    // What was found of the old cluster says nothing of the new.
    ledger.dispute = None;
    ledger.conditions.retain(|it| it.type_ != CONSISTENT);
    let (outage, survivors, message) = Default::default();
    Recovery { outage, since, done: false, fenced, harmless: 0, survivors, message, seed: None }
}

fn restart(round: &mut Round<'_>, name: &str) {
    let Some(member) = round.member(name) else { return };
    let cause = member.cause.filter(|_| member.is_about_to_restart()).unwrap_or(Cause::Rollout);
    let restart_reason =
        (cause != Cause::Rollout).then_some(RestartReason { cause, since: MicroTime(round.now) });
    // A restart for upkeep brings no new configuration: that may have to wait for the volume to grow.
    let kept = member.config().filter(|_| restart_reason.is_some() && !round.is_cleared(member));
    let config = MemberConfig {
        restart_reason: restart_reason.clone(),
        ..kept.unwrap_or(&round.config).clone()
    };
    let revision = config.revision();
    // An adopted member has not run what its order says.
    let ran = member.config().filter(|_| member.revision.is_some() && !member.lacks_launcher());
    let from = member
        .reconfigured_from
        .clone()
        .unwrap_or_else(|| ran.map(MemberConfig::settings).unwrap_or_default());
    let from = Some(from).filter(|from| *from != config.settings());
    round.edit(name, |record| record.reconfigured_from = from);
    transitions::apply(round, name, Event::Restart(cause));
    if cause == Cause::Defragment {
        note_defragment(round, name);
    }
    // The new configuration gets a grace of its own.
    round.edit(name, |it| {
        (it.revision, it.restart_reason, it.silent_since) = (Some(revision), restart_reason, None)
    });
}

fn note_defragment(round: &mut Round<'_>, name: &str) {
    let now = MicroTime(round.now);
    round.edit(name, |it| (it.defragment_due, it.defragmented_at) = (false, Some(now)));
}

fn recover(round: &mut Round<'_>, names: &[String]) {
    if round.ledger.incarnation.is_none() {
        round.ledger.incarnation = round.seen.cluster.incarnation().map(str::to_owned);
        round.ledger.founded = true;
        round.ledger.hibernated = round.should_hibernate();
    }
    for name in names {
        let place = place_of(round, name).or_else(|| place_of_remains(round, name));
        transitions::add(round, name, place.unwrap_or(Place::Pod), Arrival::Unrecorded);
        let member = round.member(name);
        let role = member.and_then(|member| Role::of(&member.object?.metadata));
        let revision = member.and_then(|member| Some(member.config()?.revision()));
        // A slow writer made the EtcdMember again after it was retired. A claim, though, is
        // one that somebody has put back, and may be the only data left.
        let has_claim = round.seen.volumes.iter().any(|it| it.is_claim && it.name == *name);
        if round.ledger.retired.contains(name) && !has_claim {
            transitions::apply(round, name, Event::Discard);
            continue;
        }
        // A label speaks for etcd only until etcd has spoken.
        let role = role.filter(|_| round.ledger.founded && round.ledger.cluster_id.is_none());
        round.edit(name, |record| {
            (record.role, record.revision) = (role, revision.or(record.revision.take()))
        });
    }
}

fn place_of(round: &Round<'_>, name: &str) -> Option<Place> {
    let member = round.seen.members.iter().find(|it| it.metadata.name.as_deref() == Some(name))?;
    let (node, address) = (member.spec.node.as_ref()?, member.spec.address.as_ref()?);
    Some(Place::on_node(node, address, round.config.host.as_ref()?.ports))
}

fn back_off(round: &mut Round<'_>, problem: Option<Problem>) {
    let failures = round.ledger.backoff.as_ref().map_or(0, |backoff| backoff.failures);
    let delay = (FIRST_BACKOFF * (1 << failures.min(10))).min(LONGEST_BACKOFF);
    let is_crowded = round.config.medium == Medium::Memory
        && problem.as_ref().is_some_and(|problem| problem.reason == ProblemReason::Unschedulable);
    let delay = if is_crowded { delay.max(DRAINS_TURN) } else { delay };
    round.ledger.backoff = Some(Backoff {
        failures: failures.saturating_add(1),
        until: MicroTime(round.now.checked_add(delay).unwrap_or(round.now)),
        config: round.config.digest(),
        problem,
    });
}

fn place_of_remains(round: &Round<'_>, member: &str) -> Option<Place> {
    let hosts = round.seen.hosts;
    let node = hosts.node(&hosts.resumable().find(|it| it.member == member)?.node)?;
    Some(Place::on_node(&node.name, node.address.as_ref()?, round.config.host.as_ref()?.ports))
}
