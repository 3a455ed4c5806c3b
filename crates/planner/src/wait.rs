//! Why the planner takes no step though the spec is not met.
//!
//! The text goes into status, so it holds nothing that changes by itself, such as a countdown.

use std::fmt;

use quorate_core::{Cause, Period, Problem, Stranger, Version};

use crate::step::because;

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Paused,
    /// `replicas: 0`, with the claims that hold the data. `None` if it was never founded.
    Hibernated(Option<Vec<String>>),
    /// Volumes of an earlier namesake that nobody released.
    OldVolumes(Vec<String>),
    /// It has an incarnation label, but no status, members or volumes.
    NothingToRecover,
    /// `staticPods` outside the controllers' own namespace.
    StaticPodsRefused,
    /// The etcd to adopt or join was not found at these URLs.
    NothingToTakeOver {
        asked: Vec<String>,
        why: String,
    },
    /// So many more static pods are wanted, and no node can take them.
    NoNode(usize),
    /// The kube-apiserver on this node lists no other healthy member than these.
    ApiServerDepends {
        node: String,
        members: Vec<String>,
    },
    /// The kube-apiserver on this node has not come back with its new list.
    ApiServerStuck(String),
    /// An old member of a joined etcd does not serve, or disagrees with the rest.
    OldMemberUnhealthy(String),
    Founding,
    Recovering,
    /// Another controller cannot do its part, for a member or for the whole cluster.
    Problem {
        member: Option<String>,
        problem: Problem,
    },
    BackingOff {
        failures: u32,
        problem: Option<Problem>,
    },
    Unsettled,
    QuorumLost {
        missing: Vec<String>,
        lost: Vec<String>,
        needed: usize,
    },
    /// Each group, described.
    SplitBrain(Vec<String>),
    Inconsistent(String),
    MemberSilent {
        member: String,
        grace: Period,
    },
    /// Nobody could be counted on for a quorum without it.
    Indispensable(String),
    Joining {
        member: String,
        for_: &'static str,
    },
    Removing {
        member: String,
        cause: Cause,
    },
    Restarting {
        member: String,
        pauses_service: bool,
    },
    RolloutHalted {
        member: String,
        problem: Problem,
    },
    VersionBlocked {
        from: Version,
        to: Version,
        advice: String,
    },
    Strangers(Vec<Stranger>),
    NoSpace,
    /// The members are right, and the other controllers have yet to catch up with them.
    Settling(String),
}

impl Wait {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Paused => "Paused",
            Self::Hibernated(_) => "Hibernated",
            Self::OldVolumes(_) => "OldVolumes",
            Self::NothingToRecover => "NothingToRecover",
            Self::StaticPodsRefused => "StaticPodsRefused",
            Self::NothingToTakeOver { .. } => "NothingToTakeOver",
            Self::NoNode(_) => "NoNode",
            Self::ApiServerDepends { .. } => "APIServerDepends",
            Self::ApiServerStuck(_) => "APIServerStuck",
            Self::OldMemberUnhealthy(_) => "OldMemberUnhealthy",
            Self::Founding => "Founding",
            Self::Recovering => "Recovering",
            Self::Problem { problem, .. } => problem.reason.as_str(),
            Self::BackingOff { .. } => "BackingOff",
            Self::Unsettled | Self::Settling(_) => "Settling",
            Self::QuorumLost { .. } => "QuorumLost",
            Self::SplitBrain(_) => "SplitBrain",
            Self::Inconsistent(_) => "Inconsistent",
            Self::MemberSilent { .. } => "MemberSilent",
            Self::Indispensable(_) => "Indispensable",
            Self::Joining { .. } => "Joining",
            Self::Removing { .. } => "Removing",
            Self::Restarting { .. } => "Restarting",
            Self::RolloutHalted { .. } => "RolloutHalted",
            Self::VersionBlocked { .. } => "VersionBlocked",
            Self::Strangers(_) => "Stranger",
            Self::NoSpace => "NoSpace",
        }
    }

    /// Whether it ends by itself when all is well, as opposed to needing a person or a repair.
    pub fn is_progress(&self) -> bool {
        matches!(
            self,
            Self::Founding
                | Self::Recovering
                | Self::Unsettled
                | Self::Joining { .. }
                | Self::Removing { .. }
                | Self::Restarting { .. }
                | Self::Settling(_)
        )
    }

    /// Whether something is wrong, as opposed to under way or asked for.
    pub fn is_fault(&self) -> bool {
        !self.is_progress() && !matches!(self, Self::Paused | Self::Hibernated(_))
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(f, "spec.paused is set: Quorate observes and changes nothing"),
            Self::Hibernated(None) => {
                write!(f, "replicas is 0 and there is no data: scale up to found the cluster")
            }
            Self::Hibernated(Some(claims)) if claims.is_empty() => {
                write!(f, "replicas is 0, and no volume claim with its data is known")
            }
            Self::Hibernated(Some(claims)) => write!(
                f,
                "replicas is 0. The data is in the volume claims {}: scale up to resume",
                claims.join(", ")
            ),
            Self::OldVolumes(claims) => write!(
                f,
                "the volume claims {} hold an earlier cluster of this name. To resume it, copy their \
                 quorate.dev/incarnation label to this EtcdCluster. To start anew, label them \
                 quorate.dev/released=true or delete them",
                claims.join(", ")
            ),
            Self::NothingToRecover => write!(
                f,
                "the quorate.dev/incarnation label says that this cluster existed, but none of its members or \
                 volumes are here. Restore them, or remove the label to found an empty cluster"
            ),
            Self::StaticPodsRefused => write!(
                f,
                "staticPods gives root on a node, so it is honoured only in the namespace {}",
                quorate_core::names::SYSTEM_NAMESPACE
            ),
            Self::NothingToTakeOver { asked, .. } if asked.is_empty() => {
                write!(f, "no node matches staticPods.nodeSelector, so there is no etcd to adopt")
            }
            Self::NothingToTakeOver { asked, why } => {
                write!(f, "cannot take over the etcd at {}: {why}", asked.join(", "))
            }
            Self::NoNode(count) => write!(
                f,
                "no node is free for a new member ({count} wanted). One must match \
                 staticPods.nodeSelector, be ready and not cordoned, and have an address of its own"
            ),
            Self::ApiServerDepends { node, members } => write!(
                f,
                "the kube-apiserver on {node} would have no member without {}. Set \
                 staticPods.manageAPIServers, or give its --etcd-servers the published list",
                members.join(", ")
            ),
            Self::ApiServerStuck(node) => write!(
                f,
                "the kube-apiserver on {node} did not come back with its new --etcd-servers, so no \
                 other is restarted. See the log of its static-pod-agent. To try again, turn \
                 staticPods.manageAPIServers off and on"
            ),
            Self::OldMemberUnhealthy(url) => write!(
                f,
                "the old member at {url} does not serve, or its data differs. Quorate leaves it \
                 alone until bootstrap.join.complete is set"
            ),
            Self::Founding => write!(f, "waiting for the founders to serve"),
            Self::Recovering => {
                write!(f, "starting the members on their data, to rebuild status from etcd")
            }
            Self::Problem { member: Some(member), problem } => write!(f, "{member}: {problem}"),
            Self::Problem { member: None, problem } => write!(f, "{problem}"),
            Self::BackingOff { failures, problem } => {
                write!(
                    f,
                    "new members failed to start (tries so far: {failures}). The next try is at status.backoff.until, or when the spec changes"
                )?;
                problem
                    .iter()
                    .try_for_each(|problem| write!(f, ". The last one ran into: {problem}"))
            }
            Self::Unsettled => write!(
                f,
                "waiting for the members to agree after an election or a change of members"
            ),
            Self::QuorumLost { missing, lost, needed } => {
                write!(f, "no quorum: {needed} voters must serve")?;
                if missing.is_empty() {
                    write!(f, ". All of them answer, so check the network between them")?;
                } else {
                    write!(
                        f,
                        ", and there is no answer from {}. Bring back their nodes, Pods or network",
                        missing.join(", ")
                    )?;
                }
                if !lost.is_empty() {
                    write!(
                        f,
                        ". The data of {} is gone: if the rest cannot form a quorum, keep their volumes and rebuild from one of them",
                        lost.join(", ")
                    )?;
                }
                write!(f, ". Quorate removes and deletes nothing meanwhile")
            }
            Self::SplitBrain(groups) => write!(
                f,
                "no group of members is clearly this cluster: {}. Quorate touches nothing: delete the EtcdMembers that are wrong, or that the right group no longer lists",
                groups.join(" ")
            ),
            Self::Inconsistent(detail) => write!(
                f,
                "{detail}, and no majority shows who is right. Quorate touches nothing: delete the EtcdMembers that are wrong, and any that will not come back"
            ),
            Self::MemberSilent { member, grace } => write!(
                f,
                "{member} does not serve. It is left alone for {grace} (healing.grace), then replaced"
            ),
            Self::Indispensable(member) => write!(
                f,
                "{member} cannot be spared: too few of the other voters are known to be healthy"
            ),
            Self::Joining { member, for_ } => write!(f, "{member} is joining: waiting for {for_}"),
            Self::Removing { member, cause } => {
                write!(f, "{member} is leaving: {}", because(*cause))
            }
            Self::Restarting { member, pauses_service: false } => {
                write!(f, "{member} is restarting")
            }
            Self::Restarting { member, pauses_service: true } => {
                write!(f, "{member} is restarting, and there is no quorum until it is back")
            }
            Self::RolloutHalted { member, problem } => write!(
                f,
                "{member} does not start with the new configuration, so no other member gets it. Mend or revert the spec: {problem}"
            ),
            Self::VersionBlocked { from, to, advice } => {
                write!(f, "the members cannot go from {from} to {to}: {advice}")
            }
            Self::Strangers(strangers) => {
                write!(f, "etcd lists members that Quorate did not make and will not remove:")?;
                for stranger in strangers {
                    write!(f, " {} {}", stranger.role.as_str(), stranger.id)?;
                    stranger.peer_urls.iter().try_for_each(|url| write!(f, " at {url}"))?;
                    write!(f, ";")?;
                }
                write!(f, " use `etcdctl member remove` if they are unwanted")
            }
            Self::NoSpace => write!(
                f,
                "the database has reached its quota and etcd refuses writes. Raise storage.size or etcd.quota, or \
                 compact and defragment, then run `etcdctl alarm disarm`"
            ),
            Self::Settling(what) => write!(f, "waiting for {what}"),
        }
    }
}
