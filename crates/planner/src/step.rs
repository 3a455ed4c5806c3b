//! The steps that the planner can take, and what each writes in the ledger.

use std::{fmt, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{
    Backoff, Cause, FirstStart, Health, MemberId, MemberRecord, Peer, PeerUrl, Phase, Problem, Role,
};

use crate::{facts, member::peer_url, round::Round};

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
                let peer = |name: &String| Peer {
                    name: name.clone(),
                    url: peer_url(round.seen.cluster, name),
                };
                let peers = founders.iter().map(peer).collect();
                let start = FirstStart {
                    token: Some(token.clone()),
                    peers,
                    permit: None,
                    replaces: Vec::new(),
                };
                founders.iter().for_each(|name| add(round, name, Phase::Founding, Some(&start)));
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
                members
                    .iter()
                    .for_each(|name| add(round, name, Phase::Preparing, Some(first_start)));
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

    /// The reason of the conditions while this step is being taken.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Found { .. } | Self::AbandonFounding { .. } => "Founding",
            Self::Recover(_) => "Recovering",
            Self::Hibernate => "Hibernated",
            Self::Prepare { .. }
            | Self::AddLearner(_)
            | Self::Promote(_)
            | Self::AbandonJoin { .. } => "Joining",
            Self::Permit(_) => "Starting",
            Self::Resume | Self::Restart(_) | Self::Stop(_, Cause::Rollout) => "Restarting",
            Self::Unpublish(members)
                if members.iter().all(|(_, cause)| *cause == Cause::Rollout) =>
            {
                "Restarting"
            }
            Self::MoveLeader { .. } => "MovingLeader",
            Self::Keep(_) => "Keeping",
            Self::Quarantine(_) => "Quarantining",
            Self::Unpublish(_)
            | Self::Stop(..)
            | Self::Remove(..)
            | Self::RemoveGhost(_)
            | Self::Disarm(_)
            | Self::Release(_) => "Removing",
        }
    }
}

fn add(round: &mut Round<'_>, name: &str, phase: Phase, first_start: Option<&FirstStart>) {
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
        node: None,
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
        add(round, name, Phase::Recovering, None);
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

pub(crate) fn because(cause: Cause) -> &'static str {
    match cause {
        Cause::ScaleIn => "the spec asks for fewer voters",
        Cause::Rollout => "its configuration changed",
        Cause::Outdated => "it cannot take the new configuration in place",
        Cause::Deleted => "its EtcdMember was deleted",
        Cause::DataLost => "its data is gone",
        Cause::DataSuspect => "its data is corrupt or foreign",
        Cause::Silent => "it was silent for longer than healing.grace",
        Cause::Diverged => "it disagrees with the majority",
        Cause::JoinAbandoned => "it never became a voter",
        Cause::FoundingAbandoned => "its cluster never served",
        Cause::Unlisted => "etcd no longer lists it",
    }
}

fn names<T>(pairs: &[(String, T)]) -> String {
    pairs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found { founders, .. } => {
                write!(f, "founding the cluster with {}", founders.join(", "))
            }
            Self::AbandonFounding { .. } => write!(f, "giving up founders that never served"),
            Self::Recover(members) => {
                write!(f, "taking in {}, found without a record", members.join(", "))
            }
            Self::Hibernate => write!(f, "stopping every member and keeping its data"),
            Self::Resume => write!(f, "starting every member on its data"),
            Self::Prepare { members, .. } => write!(f, "preparing {} to join", members.join(", ")),
            Self::Permit(pods) => write!(f, "starting {} for the first time", names(pods)),
            Self::AddLearner(member) => write!(f, "adding {member} as a learner"),
            Self::Promote(member) => write!(f, "promoting {member} to a voter"),
            Self::AbandonJoin { member, failed: true } => {
                write!(f, "giving up {member}, which failed to join")
            }
            Self::AbandonJoin { member, failed: false } => {
                write!(f, "giving up {member}, whose join was overtaken by a change")
            }
            Self::Unpublish(members) => {
                write!(f, "taking {} out of the client Service", names(members))
            }
            Self::MoveLeader { from, to } => write!(f, "moving leadership from {from} to {to}"),
            Self::Stop(member, cause) => write!(f, "stopping {member}: {}", because(*cause)),
            Self::Restart(member) => write!(f, "starting {member} with the current configuration"),
            Self::Keep(member) => write!(f, "keeping {member} after all"),
            Self::Quarantine(members) => {
                write!(f, "stopping {} for disagreeing with the majority", members.join(", "))
            }
            Self::Remove(member, cause) => write!(f, "removing {member}: {}", because(*cause)),
            Self::RemoveGhost(id) => {
                write!(f, "removing the learner {id}, whose member was given up")
            }
            Self::Disarm(id) => write!(f, "clearing the CORRUPT alarm of {id}, which is gone"),
            Self::Release(members) => write!(f, "releasing the data of {}", members.join(", ")),
        }
    }
}
