//! What a decision is made on. The objects must have been read after the order.

use std::time::Duration;

use quorate_core::{EtcdView, Order, PodState, Problem, Role, Runtime, Size};
use quorate_launcher::{Permit, Verdict};

#[derive(Clone, Debug)]
pub struct Facts<'a> {
    pub paused: bool,
    pub order: &'a Order,
    /// The member's `status.etcd`.
    pub etcd: Option<&'a EtcdView>,
    /// The role in the EtcdMember's own label, which outlives its status.
    pub labelled_role: Option<Role>,
    /// Whether the member's certificates are issued.
    pub certified: bool,
    /// The previous report.
    pub reported: Option<&'a Runtime>,
    pub service: Slot<ServiceFacts>,
    pub claim: Slot<ClaimFacts<'a>>,
    pub pod: Slot<PodFacts<'a>>,
}

/// What has the member's name, among the objects of one kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot<T> {
    Absent,
    /// An object that is not this member's. It is never used, changed or deleted.
    Taken,
    Ours(T),
}

impl<T> Slot<T> {
    pub fn ours(&self) -> Option<&T> {
        match self {
            Self::Ours(object) => Some(object),
            Self::Absent | Self::Taken => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn is_taken(&self) -> bool {
        matches!(self, Self::Taken)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ServiceFacts {
    /// Whether its labels, owner, selector or ports need putting back.
    pub drifted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClaimFacts<'a> {
    pub name: &'a str,
    pub phase: ClaimPhase,
    /// The size that it asks for, if that could be read.
    pub size: Option<Size>,
    /// The size that its volume has, once it is bound.
    pub capacity: Option<Size>,
    /// Whether the volume has grown, and its file system has yet to.
    pub resize_pending: bool,
    pub class: Option<&'a str>,
    pub terminating: bool,
    pub set_aside: bool,
    /// Whether it is labelled as left behind by a deleted cluster.
    pub released: bool,
    /// Whether the Node that it was last used on is deleted, and its volume is tied to that Node alone.
    pub stranded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimPhase {
    Pending {
        age: Duration,
        /// Whether it names a StorageClass that is known not to exist.
        class_unknown: bool,
    },
    Bound,
    /// Its PersistentVolume is gone.
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodFacts<'a> {
    pub uid: &'a str,
    pub state: PodState,
    /// Whether its phase is Failed or Succeeded, after which the kubelet never starts it again.
    pub finished: bool,
    /// How old it is, if the kubelet failed it without starting a container.
    pub rejected: Option<Duration>,
    pub ready: bool,
    pub restarts: u32,
    pub ip: Option<&'a str>,
    pub node: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub cordoned: bool,
    pub node_down: bool,
    pub revision: Option<&'a str>,
    pub role: Option<Role>,
    pub permit: Permit,
    /// Whether it would start with other peers than the order's first start lists.
    pub peers_outdated: bool,
    /// Whether its owner, the labels that identify it or its last order to hang up need putting in place.
    pub drifted: bool,
    /// What the launcher last ended with, unless the container runs again.
    pub verdict: Option<Verdict>,
    /// Why it does not run, as its own status tells.
    pub trouble: Option<Problem>,
    /// Whether all its containers run, so that the trouble may be over.
    pub retrying: bool,
}

impl<'a> ClaimFacts<'a> {
    /// A claim with nothing wrong.
    pub fn bound(name: &'a str, size: Size) -> Self {
        Self {
            name,
            phase: ClaimPhase::Bound,
            size: Some(size),
            capacity: Some(size),
            resize_pending: false,
            class: None,
            terminating: false,
            set_aside: false,
            released: false,
            stranded: false,
        }
    }
}

impl<'a> PodFacts<'a> {
    /// A Pod with no role, no permit and nothing wrong.
    pub fn new(uid: &'a str, state: PodState) -> Self {
        Self {
            uid,
            state,
            finished: false,
            rejected: None,
            ready: false,
            restarts: 0,
            ip: None,
            node: None,
            zone: None,
            cordoned: false,
            node_down: false,
            revision: None,
            role: None,
            permit: Permit::Withheld,
            peers_outdated: false,
            drifted: false,
            verdict: None,
            trouble: None,
            retrying: state == PodState::Running,
        }
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.state == PodState::Terminating
    }
}

impl Facts<'_> {
    /// Whether no Pod has been given the permit yet, so that there cannot be any data.
    pub(super) fn is_unstarted(&self) -> bool {
        self.order.first_start.as_ref().is_some_and(|first| first.permit.is_none())
    }

    /// The Pod that the order names as the one to start without data.
    pub(super) fn permitted_pod(&self) -> Option<&str> {
        self.order.first_start.as_ref()?.permit.as_deref()
    }
}
