//! What a step is called in conditions and Events.

use std::fmt;

use quorate_core::{Cause, kubeadm};

use crate::decision::{Found, Step};

impl Step {
    /// The reason of the conditions while this step is being taken.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Found { .. } | Self::AbandonFounding { .. } => "Founding",
            Self::Begin { .. } | Self::TakeIn { .. } => "TakingOver",
            Self::Direct { .. } => "RestartingAPIServer",
            Self::Inherit(_) | Self::Recover(_) => "Recovering",
            Self::Fence { .. } | Self::Accept { .. } => "Rebuilding",
            Self::Hibernate => "Hibernated",
            Self::HandBack => "Releasing",
            Self::Prepare { .. }
            | Self::AddLearner(_)
            | Self::Promote(_)
            | Self::AbandonJoin { .. } => "Joining",
            Self::Permit(_) => "Starting",
            Self::Resume | Self::Restart(_) => "Restarting",
            Self::Stop(_, cause) => reason_to_stop(*cause),
            Self::Unpublish(members) => {
                members.first().map_or("Removing", |it| reason_to_stop(it.1))
            }
            Self::Defragment(_) => "Defragmenting",
            Self::Compact(_) => "Compacting",
            Self::DisarmNoSpace(_) => "Disarming",
            Self::Downgrade(_) | Self::CancelDowngrade => "Downgrading",
            Self::MoveLeader { .. } => "MovingLeader",
            Self::Keep(_) => "Keeping",
            Self::HangUp(_) => "HangingUp",
            Self::Move { .. } | Self::CallOffMove => "Rebalancing",
            Self::AdmitClient => "AdmittingClient",
            Self::Quarantine(_) => "Quarantining",
            Self::Remove(..)
            | Self::RemoveAbandonedLearner(_)
            | Self::Disarm(_)
            | Self::Release(_)
            | Self::SetAside(_) => "Removing",
        }
    }
}

fn reason_to_stop(cause: Cause) -> &'static str {
    match cause {
        Cause::Defragment => "Defragmenting",
        _ if cause.is_passing() => "Restarting",
        _ => "Removing",
    }
}

/// Why a member is stopped or removed, for people.
pub fn because(cause: Cause) -> &'static str {
    match cause {
        Cause::ScaleIn => "the spec asks for fewer voters",
        Cause::Rollout => "its configuration changed",
        Cause::Defragment => "its database has free space to give back",
        Cause::Relink => "etcd takes its links for broken, and refuses new members",
        Cause::NodeCordoned => "its data is in memory, and its node is cordoned",
        Cause::Crowded => "it shares a node or a zone, and its replacement has a better place",
        Cause::Outdated => "it cannot take the new configuration in place",
        Cause::Deleted => "its replacement was requested",
        Cause::NodeRetired => "its node is deleted, has another address or is no longer selected",
        Cause::HandedOver => "the join is complete",
        Cause::DataLost => "its data is gone",
        Cause::DataSuspect => "its data is damaged, or another member's",
        Cause::Silent => "it was silent for longer than healing.grace",
        Cause::Diverged => "it disagrees with the majority",
        Cause::JoinAbandoned => "it never became a voter",
        Cause::FoundingAbandoned => "its cluster never served",
        Cause::Unlisted => "etcd no longer lists it",
        Cause::Fenced => "the cluster is rebuilt without it",
    }
}

fn names<T>(pairs: &[(String, T)]) -> String {
    pairs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} as {}", self.place.peer_url().map_or("", |url| &url.0), self.name)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found { founders, .. } => {
                write!(f, "founding the cluster with {}", founders.join(", "))
            }
            Self::AbandonFounding { .. } => write!(f, "giving up founders that never served"),
            Self::Inherit(incarnation) => {
                write!(f, "resuming the data of the earlier cluster of this name, {incarnation}")
            }
            Self::Recover(members) => {
                write!(f, "taking in {}, which status did not list", members.join(", "))
            }
            Self::Fence { .. } => write!(f, "stopping every member, to rebuild the cluster"),
            Self::Accept { member, .. } => write!(f, "taking in the recovered etcd at {member}"),
            Self::Begin { .. } => write!(f, "looking for the running etcd"),
            Self::TakeIn { members, .. } => {
                let each = members.iter().map(Found::to_string);
                write!(f, "taking in {}", each.collect::<Vec<_>>().join(", "))
            }
            Self::Direct { node, etcd_servers, ca_file } => {
                let (list, ca) = (
                    etcd_servers.join(","),
                    ca_file.as_ref().map_or("", |file| {
                        if file == kubeadm::CA_FILE {
                            " and kubeadm's CA file"
                        } else {
                            " and the new CA"
                        }
                    }),
                );
                write!(f, "restarting the kube-apiserver on {node} with {list}{ca}")
            }
            Self::HandBack => write!(
                f,
                "leaving the etcd to kubeadm, and removing Quorate's keys and files from the nodes"
            ),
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
            Self::Stop(member, Cause::Deleted) => write!(f, "replacing {member}, as requested"),
            Self::Stop(member, cause) => write!(f, "stopping {member}: {}", because(*cause)),
            Self::Restart(member) => write!(f, "starting {member} with the current configuration"),
            Self::Keep(member) => {
                write!(f, "calling off the stop of {member}, which is no longer safe or wanted")
            }
            Self::Quarantine(members) => {
                write!(f, "stopping {} for disagreeing with the majority", members.join(", "))
            }
            Self::Remove(member, cause) => write!(f, "removing {member}: {}", because(*cause)),
            Self::RemoveAbandonedLearner(id) => {
                write!(f, "removing the learner {id}, whose member was given up")
            }
            Self::Disarm(id) => write!(f, "clearing the CORRUPT alarm of {id}, which is gone"),
            Self::DisarmNoSpace(id) => {
                write!(f, "clearing the NOSPACE alarm of {id}: there is room again")
            }
            Self::Compact(revision) => {
                write!(
                    f,
                    "dropping the history before revision {revision}, to stay within the quota"
                )
            }
            Self::Defragment(member) => {
                write!(f, "defragmenting {member}, whose clients wait until it is done")
            }
            Self::Downgrade(to) => write!(f, "enabling etcd's downgrade to 3.{}", to.minor),
            Self::CancelDowngrade => write!(
                f,
                "cancelling etcd's downgrade, which is not wanted or keeps a member from joining"
            ),
            Self::Release(members) => write!(f, "deleting the volume of {}", members.join(", ")),
            Self::SetAside(members) => {
                write!(f, "setting aside the data of {}", members.join(", "))
            }
            Self::HangUp(member) => write!(
                f,
                "restarting etcd in {member}, which has no leader, so that its clients move to another member"
            ),
            Self::Move { member, to } => match &to.zone {
                Some(zone) => write!(
                    f,
                    "replacing {member} with a member in the zone {zone}, to spread the voters"
                ),
                None => write!(
                    f,
                    "replacing {member} with a member on another node, to spread the voters"
                ),
            },
            Self::CallOffMove => {
                write!(f, "calling off the move of a crowded voter, since the cluster has changed")
            }
            Self::AdmitClient => write!(
                f,
                "giving the client Secret a user with the root role, which the snapshot lacks"
            ),
        }
    }
}
