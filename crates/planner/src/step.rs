//! The steps that the planner can take, and what each writes in the ledger.

mod words;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{
    ApiServerOrder, Backoff, Cause, ClusterId, FirstStart, Health, MemberId, MemberRecord, PeerUrl,
    Phase, Place, Problem, Role,
};
pub(crate) use words::because;

use crate::{facts, hosts, round::Round};

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Found {
        incarnation: String,
        token: String,
        founders: Vec<String>,
    },
    /// Gives up founders that never served. A failure delays the next try.
    AbandonFounding {
        failed: bool,
    },
    /// Names the incarnation of a cluster that is to be adopted or joined.
    Begin {
        incarnation: String,
    },
    /// Records voters that someone else made. It changes nothing about them.
    TakeIn {
        cluster_id: ClusterId,
        members: Vec<Found>,
    },
    /// Has one node's kube-apiserver restarted with this list.
    Direct {
        node: String,
        etcd_servers: Vec<String>,
    },
    /// Takes in members that exist without a record.
    Recover(Vec<String>),
    Hibernate,
    Resume,
    /// Has new members' certificates, volumes and Pods made.
    Prepare {
        members: Vec<String>,
        first_start: FirstStart,
    },
    /// Lets each member's one Pod, named by its UID, start without data.
    Permit(Vec<(String, String)>),
    AddLearner(String),
    Promote(String),
    /// Gives up a member that has not become a voter. A failure delays the next try.
    AbandonJoin {
        member: String,
        failed: bool,
    },
    /// Begins planned stops.
    Unpublish(Vec<(String, Cause)>),
    MoveLeader {
        from: String,
        to: String,
    },
    Stop(String, Cause),
    /// Starts a stopped member with the current configuration.
    Restart(String),
    /// Calls off a stop or a removal.
    Keep(String),
    /// Stops members that disagree with the majority.
    Quarantine(Vec<String>),
    Remove(String, Cause),
    /// Removes a learner that a late MemberAdd listed after its member was given up.
    RemoveGhost(MemberId),
    /// Clears the CORRUPT alarm of a member that is gone.
    Disarm(MemberId),
    /// Has removed members' data deleted or set aside.
    Release(Vec<String>),
}

/// A voter of a running etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub name: String,
    pub id: MemberId,
    pub place: Place,
}

/// A call to etcd. It is safe to repeat, and safe to arrive late.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The voter to send it to, which has just served a linearizable read.
    pub via: String,
    pub request: Request,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    AddLearner(PeerUrl),
    Promote(MemberId),
    Remove(MemberId),
    MoveLeader(MemberId),
    Disarm(MemberId),
}

impl Step {
    /// Records the step in the ledger, and returns the call that must follow once that is written.
    pub(crate) fn take(&self, round: &mut Round<'_>) -> Option<Call> {
        self.record(round);
        let id = |name: &str| round.member(name).filter(|member| member.role.is_some())?.id;
        let (request, subject) = match self {
            Self::AddLearner(name) => (Request::AddLearner(round.member(name)?.peer_url()), None),
            Self::Promote(name) => (Request::Promote(id(name)?), None),
            Self::Remove(name, _) | Self::AbandonJoin { member: name, .. } => {
                (Request::Remove(id(name)?), Some(name))
            }
            Self::RemoveGhost(id) => (Request::Remove(*id), None),
            Self::Disarm(id) => (Request::Disarm(*id), None),
            Self::MoveLeader { from, to } => {
                return Some(Call { via: from.clone(), request: Request::MoveLeader(id(to)?) });
            }
            _ => return None,
        };
        let candidates =
            round.voters().filter(|voter| voter.is_healthy() && Some(&voter.name) != subject);
        let via = candidates.max_by_key(|voter| (voter.phase != Phase::Stopping, voter.leader))?;
        Some(Call { via: via.name.clone(), request })
    }

    fn record(&self, round: &mut Round<'_>) {
        match self {
            Self::Found { incarnation, token, founders } => {
                round.ledger.incarnation = Some(incarnation.clone());
                let founders = hosts::newcomers(round, founders);
                let peers = founders.iter().map(|(peer, _)| peer.clone()).collect();
                let start = FirstStart {
                    token: Some(token.clone()),
                    peers,
                    permit: None,
                    replaces: Vec::new(),
                };
                for (peer, place) in founders {
                    add(round, &peer.name, Phase::Founding, place, Some(&start));
                }
            }
            Self::AbandonFounding { failed } => {
                let founders: Vec<_> =
                    round.members().filter(|member| member.phase == Phase::Founding).collect();
                let problem = founders.iter().find_map(|founder| founder.problem()).cloned();
                let founders: Vec<_> =
                    founders.iter().map(|it| (it.name.clone(), it.doom())).collect();
                for (name, doom) in founders {
                    let cause = doom
                        .filter(|cause| cause.sets_data_aside())
                        .unwrap_or(Cause::FoundingAbandoned);
                    round.enter(&name, Phase::Releasing, Some(cause));
                    round.edit(&name, |record| record.first_start = None);
                }
                if *failed {
                    back_off(round, problem);
                }
            }
            Self::Begin { incarnation } => round.ledger.incarnation = Some(incarnation.clone()),
            Self::TakeIn { cluster_id, members } => {
                (round.ledger.founded, round.ledger.cluster_id) = (true, Some(*cluster_id));
                for Found { name, id, place } in members {
                    round.ledger.strangers.retain(|stranger| stranger.id != *id);
                    round.ledger.retired.retain(|retired| retired != name);
                    add(round, name, Phase::Active, Some(place.clone()), None);
                    round.edit(name, |record| {
                        (record.id, record.role) = (Some(*id), Some(Role::Voter));
                        record.revision = None;
                    });
                }
            }
            Self::Direct { node, etcd_servers } => {
                round.ledger.api_server = Some(ApiServerOrder {
                    node: node.clone(),
                    etcd_servers: etcd_servers.clone(),
                    since: MicroTime(round.now),
                });
            }
            Self::Recover(names) => recover(round, names),
            Self::Hibernate => round.ledger.hibernated = true,
            Self::Resume => {
                round.ledger.hibernated = false;
                let active = round.voters().filter(|voter| voter.phase == Phase::Active);
                for name in active.map(|voter| voter.name.clone()).collect::<Vec<_>>() {
                    round.enter(&name, Phase::Restarting, None);
                }
            }
            Self::Prepare { members, first_start } => {
                for (peer, place) in hosts::newcomers(round, members) {
                    add(round, &peer.name, Phase::Preparing, place, Some(first_start));
                }
            }
            Self::Permit(pods) => {
                let now = round.now;
                for (name, uid) in pods {
                    round.edit(name, |record| {
                        if let Some(start) = &mut record.first_start {
                            start.permit = Some(uid.clone());
                        }
                        // Its head start and its deadline count from here.
                        if record.is_joining() {
                            record.since = MicroTime(now);
                        }
                    });
                }
                facts::update_peers(round);
            }
            Self::AbandonJoin { member: name, failed } => {
                let member = round.member(name);
                let problem = member.and_then(|member| member.problem()).cloned();
                let suspect =
                    member.and_then(|member| member.doom()).filter(|cause| cause.sets_data_aside());
                round.enter(name, Phase::Removing, suspect.or(Some(Cause::JoinAbandoned)));
                if *failed {
                    back_off(round, problem);
                }
            }
            Self::Unpublish(members) => {
                members
                    .iter()
                    .for_each(|(name, cause)| round.enter(name, Phase::Unpublishing, Some(*cause)));
            }
            Self::Stop(name, cause) => {
                round.enter(name, Phase::Stopping, Some(*cause));
                round.edit(name, |record| record.silent_since = None);
            }
            Self::Restart(name) => {
                // After a restore, etcd may have yet to say what it is.
                match round.member(name).is_some_and(|it| it.id.is_some() && it.is_voter()) {
                    true => round.enter(name, Phase::Restarting, Some(Cause::Rollout)),
                    false => round.enter(name, Phase::Recovering, None),
                }
                let revision = round.revision.clone();
                // The new configuration gets a grace of its own.
                round.edit(name, |it| (it.revision, it.silent_since) = (Some(revision), None));
            }
            Self::Keep(name) => round.enter(name, Phase::Active, None),
            Self::Quarantine(names) => {
                names
                    .iter()
                    .for_each(|name| round.enter(name, Phase::Quarantined, Some(Cause::Diverged)));
            }
            Self::Remove(name, cause) => {
                // One that was stopped in order to go stays stopped.
                let phase = round
                    .member(name)
                    .filter(|member| member.is_leaving())
                    .map(|member| member.phase);
                let stopped =
                    phase.filter(|phase| matches!(phase, Phase::Stopping | Phase::Quarantined));
                round.enter(name, stopped.unwrap_or(Phase::Removing), Some(*cause));
            }
            Self::Release(names) => {
                for name in names {
                    let cause = round.member(name).and_then(|member| member.cause);
                    round.enter(name, Phase::Releasing, cause);
                }
            }
            Self::AddLearner(_)
            | Self::Promote(_)
            | Self::MoveLeader { .. }
            | Self::RemoveGhost(_)
            | Self::Disarm(_) => {}
        }
    }
}

fn add(
    round: &mut Round<'_>,
    name: &str,
    phase: Phase,
    place: Option<Place>,
    first_start: Option<&FirstStart>,
) {
    round.ledger.members.push(MemberRecord {
        name: name.to_owned(),
        phase,
        since: MicroTime(round.now),
        serial: 0,
        cause: None,
        id: None,
        role: None,
        leader: false,
        health: Health::Silent,
        silent_since: None,
        version: None,
        db_size: None,
        node: place.as_ref().and_then(|place| place.node.clone()),
        place,
        revision: Some(round.revision.clone()),
        first_start: first_start.cloned(),
    });
}

fn recover(round: &mut Round<'_>, names: &[String]) {
    if round.ledger.incarnation.is_none() {
        round.ledger.incarnation = round.seen.cluster.incarnation().map(str::to_owned);
        round.ledger.founded = true;
        round.ledger.hibernated = round.target() == 0;
    }
    for name in names {
        add(round, name, Phase::Recovering, place_of(round, name), None);
        let member = round.member(name);
        let role = member.and_then(|member| Role::of(&member.object?.metadata));
        let revision = member.and_then(|member| Some(member.config()?.revision()));
        // A writer that was slow made it again after we had finished with it.
        if round.ledger.retired.contains(name) {
            round.enter(name, Phase::Releasing, Some(Cause::JoinAbandoned));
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
    round.ledger.backoff = Some(Backoff {
        failures: failures.saturating_add(1),
        until: MicroTime(round.now.checked_add(delay).unwrap_or(round.now)),
        config: round.config.digest(),
        problem,
    });
}
