//! The calls that the planner has cluster-membership make to etcd.

use quorate_core::{MemberId, PeerUrl, Version};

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
}
