//! Why the planner takes no step though the spec is not met.

use std::collections::BTreeMap;

use quorate_core::{Cause, Dispute, Period, Problem, Size, Stranger, Version};

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Paused,
    /// `replicas: 0`, with the claims that hold the data. `None` if it was never founded.
    Hibernated(Option<Vec<String>>),
    /// The etcd is kubeadm's again.
    Released,
    /// Why it cannot be.
    ReleaseBlocked(String),
    /// The members of earlier namesakes by incarnation, and why none is simply resumed.
    OldVolumes {
        cluster: String,
        lives: BTreeMap<Option<String>, Vec<String>>,
        doubt: &'static str,
    },
    /// The cluster has an incarnation label, but no status, members or volumes.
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
    /// The kube-apiserver on this node does not have the new CA, in the file of this name.
    ApiServerUntrusting {
        node: String,
        file: String,
    },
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
    /// No probe gets an answer, but so many Pods are ready that a quorum most likely serves.
    Unreachable {
        ready: usize,
        cause: Silence,
    },
    QuorumLost {
        /// Each voter that does not answer, with the cause.
        missing: Vec<String>,
        /// Whether each of those fails in its own Pod, so that no node needs to come back.
        all_crash: bool,
        lost: Vec<String>,
        needed: usize,
        outage: Option<String>,
    },
    /// A recovery is under way, and waits for this.
    Rebuilding(String),
    /// Why a recovery cannot begin or go on.
    RecoveryBlocked(String),
    /// Each group, described.
    SplitBrain(Vec<String>),
    Inconsistent(Conflict),
    MemberSilent {
        member: String,
        complaint: String,
        grace: Period,
        /// What its database adds to that.
        to_catch_up: Period,
    },
    /// The other voters could not be counted on for a quorum without this member.
    Indispensable(String),
    Joining {
        member: String,
        awaits: JoinAwaits,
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
        complaint: String,
    },
    /// A founder or a joiner is getting its data.
    Transferring {
        member: String,
        transfer: Transfer,
        reason: &'static str,
    },
    VersionBlocked {
        from: Version,
        to: Version,
        advice: String,
    },
    /// `spec.image` does not hold `spec.version`.
    ImageDiffers {
        image: String,
        holds: Version,
        wanted: Version,
    },
    /// etcd is to lay out its data for this older minor version.
    Downgrading(Version),
    /// A snapshot must be stored before the members go to this version.
    SnapshotFirst(Version),
    Strangers(Vec<Stranger>),
    Defragmenting {
        member: String,
        pauses_service: bool,
    },
    NoRoomToDefragment {
        member: String,
        needed: Size,
    },
    /// The data does not fit into the spec's quota. The members keep theirs, or none joins.
    QuotaTooSmall {
        wanted: Size,
        stored: Size,
        kept: Option<Size>,
    },
    /// An expansion has not ended within the grace.
    VolumeTooSmall {
        member: String,
        has: Size,
        wanted: Size,
        needs_restart: bool,
    },
    /// A static pod's node has less than this free.
    NoRoomToJoin {
        member: String,
        needed: Size,
    },
    /// The alarm stays. The last two say what would help, and the spec does not allow.
    NoSpace {
        has_volumes: bool,
        could_compact: bool,
        could_defragment: bool,
    },
    /// Nothing is wrong, but another controller or a kubelet has yet to do its part.
    Settling(Awaited),
}

/// What a [`Wait::Settling`] waits for.
#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    CertSigner,
    ControllerCertificate,
    /// The snapshot that `bootstrap.restore` names.
    Snapshot,
    /// The etcd to adopt or join.
    RunningEtcd,
    KubeadmFlags,
    SteadyMember(String),
    /// A member that has failed lately must serve for a while.
    Probation(String),
    DryRun(String),
    ClientAccess,
    /// user-manager is to put right the users that came back with older data.
    Users,
    MemberCertificates(String),
    VolumeGrowth {
        member: String,
        size: Size,
    },
    ApiServerRestart {
        node: String,
    },
    ApiServerReady {
        node: String,
    },
    /// An agent is to remove Quorate's files after a release.
    Tidying {
        node: String,
    },
    ClientSecret,
    ClientService,
    Budget,
    RotationStart,
    RotationStage,
    OverlapEnd,
    /// A rotation waits for `bootstrap.join.complete`.
    JoinComplete,
}

/// What a joiner waits for, in the order of a join.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinAwaits {
    CertificatesAndVolume,
    BrokenVoters,
    Relink,
    Start,
    CatchUp,
    HealthyVoters,
    Budget,
}

/// Why a probe got no answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Silence {
    Timeout,
    Refused,
    Tls(String),
}

/// How far a new member has come with its data, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub stage: TransferStage,
    pub done: u64,
    pub total: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransferStage {
    /// From the leader.
    Receiving,
    /// From a store, or from a survivor that runs.
    Fetching,
    Restoring,
}

/// Why the voters' data cannot be trusted, where no majority shows who is right.
#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    Hashes(Dispute),
    /// The members that a CORRUPT alarm names. It may name none.
    Alarm(Vec<String>),
}

impl Wait {
    /// Whether it ends by itself when all is well, as opposed to needing a person or a repair.
    pub fn is_progress(&self) -> bool {
        matches!(
            self,
            Self::Founding
                | Self::Recovering
                | Self::Rebuilding(_)
                | Self::Unsettled
                | Self::Joining { .. }
                | Self::Transferring { .. }
                | Self::Removing { .. }
                | Self::Restarting { .. }
                | Self::Downgrading(_)
                | Self::SnapshotFirst(_)
                | Self::Defragmenting { .. }
                | Self::Settling(_)
        )
    }

    /// Whether something is wrong, as opposed to under way or asked for.
    pub fn is_fault(&self) -> bool {
        !self.is_progress() && !matches!(self, Self::Paused | Self::Hibernated(_) | Self::Released)
    }
}
