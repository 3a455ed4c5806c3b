//! The steps that the planner can take, and the calls to etcd that some of them make.

use quorate_core::{
    Cause, ClusterId, Destination, FirstStart, MemberId, PeerUrl, Place, Survivor, Version,
};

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
    /// Labels the cluster with the incarnation of an earlier namesake, whose data it then finds.
    Inherit(String),
    /// Names the incarnation of a cluster that is to be adopted or joined.
    Begin {
        incarnation: String,
    },
    /// Records voters that someone else made. It changes nothing about them.
    TakeIn {
        cluster_id: ClusterId,
        members: Vec<Found>,
    },
    /// Has one node's kube-apiserver restarted with this list, and perhaps a new CA.
    Direct {
        node: String,
        etcd_servers: Vec<String>,
        ca_file: Option<String>,
    },
    /// Takes in members that exist without a record.
    Recover(Vec<String>),
    /// Gives up every member of a cluster that has lost its quorum, to rebuild it.
    Fence {
        survivors: Vec<Survivor>,
        harmless: usize,
        /// For a rewind: its ticket, and what to rebuild from.
        rewind: Option<Box<(String, quorate_core::Seed)>>,
    },
    /// Gives up every member for the one that `static-pod-agent recover` has made.
    Accept {
        cluster_id: ClusterId,
        member: Found,
    },
    /// Leaves the etcd to kubeadm for good, and has Quorate's files removed from the nodes.
    HandBack,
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
    RemoveAbandonedLearner(MemberId),
    /// Clears the CORRUPT alarm of a member that is gone.
    Disarm(MemberId),
    /// Clears one member's NOSPACE alarm.
    DisarmNoSpace(MemberId),
    /// Drops the history before this revision.
    Compact(i64),
    /// Defragments a member while it runs.
    Defragment(String),
    /// Has etcd lay out its data for this older minor version.
    Downgrade(Version),
    CancelDowngrade,
    /// Has removed members' data deleted.
    Release(Vec<String>),
    /// Has removed members' data kept for inspection.
    SetAside(Vec<String>),
    /// Has a voter that is cut off end its clients' connections.
    HangUp(String),
    /// Begins to replace a crowded voter with one in a better place.
    Move {
        member: String,
        to: Destination,
    },
    CallOffMove,
    /// Makes the client Secret's name a user of etcd, with all rights.
    AdmitClient,
}

/// A voter of a running etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub name: String,
    pub id: MemberId,
    pub place: Place,
}

impl Step {
    /// Whether clients are left waiting, with so many voters and kube-apiserver static pods.
    pub fn pauses_service(&self, voters: usize, api_servers: usize) -> bool {
        match self {
            Self::Hibernate | Self::Fence { .. } | Self::Defragment(_) => true,
            Self::Stop(_, cause) => cause.is_passing() && voters <= 2,
            Self::Direct { .. } => api_servers == 1,
            _ => false,
        }
    }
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
    DisarmNoSpace(MemberId),
    Compact(i64),
    /// Of the member that it is sent to.
    Defragment,
    Downgrade(Version),
    CancelDowngrade,
    /// With the name of the user.
    Admit(String),
}
