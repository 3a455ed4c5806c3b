//! One member: its record in the ledger, and what the other controllers report of it.

use std::ops::Deref;

use quorate_core::{
    Cause, EtcdCluster, EtcdMember, Health, Loss, LossKind, MemberConfig, MemberRecord, PeerUrl,
    Phase, PodState, Problem, ProblemReason, Runtime, names,
};

use crate::{Listed, Observed};

#[derive(Clone, Copy)]
pub(crate) struct Member<'r> {
    pub record: &'r MemberRecord,
    pub object: Option<&'r EtcdMember>,
    cluster: &'r EtcdCluster,
}

impl Deref for Member<'_> {
    type Target = MemberRecord;

    fn deref(&self) -> &MemberRecord {
        self.record
    }
}

pub(crate) fn peer_url(cluster: &EtcdCluster, name: &str) -> PeerUrl {
    names::peer_url(name, cluster.metadata.namespace.as_deref().unwrap_or_default())
}

impl<'r> Member<'r> {
    pub fn new(record: &'r MemberRecord, seen: &Observed<'r>) -> Self {
        let named = |object: &&EtcdMember| object.metadata.name.as_ref() == Some(&record.name);
        Self { record, object: seen.members.iter().copied().find(named), cluster: seen.cluster }
    }

    pub fn peer_url(&self) -> PeerUrl {
        peer_url(self.cluster, &self.name)
    }

    /// Whether `entry` is this member. The URL finds it once, and from then on only its ID does.
    pub fn is(&self, entry: &Listed) -> bool {
        self.id.map_or_else(|| entry.peer_urls.contains(&self.peer_url()), |id| id == entry.id)
    }

    pub fn is_healthy(&self) -> bool {
        self.health == Health::Healthy
    }

    /// One that has an order to stop may be gone at any moment, however well it answers now.
    pub fn is_dependable(&self) -> bool {
        self.is_healthy() && self.phase != Phase::Stopping
    }

    pub fn runtime(&self) -> Option<&'r Runtime> {
        self.object?.runtime()
    }

    /// What its runner reports, if that follows the current order.
    pub fn obeyed(&self) -> Option<&'r Runtime> {
        self.runtime().filter(|runtime| runtime.order_serial == self.serial)
    }

    pub fn pod(&self) -> PodState {
        self.runtime().map_or(PodState::Absent, |runtime| runtime.pod)
    }

    pub fn config(&self) -> Option<&'r MemberConfig> {
        Some(&self.object?.order()?.config)
    }

    pub fn loss(&self) -> Option<&'r Loss> {
        self.runtime()?.loss.as_ref()
    }

    pub fn problem(&self) -> Option<&'r Problem> {
        self.runtime()?.problem.as_ref()
    }

    /// Why its own Pod does not run, if another configuration could mend that.
    pub fn start_problem(&self) -> Option<ProblemReason> {
        let reason = self.problem()?.reason;
        // A refusal, such as to expand its volume, says nothing against a Pod that runs.
        let is_aside = match reason {
            ProblemReason::EvictionRefused => true,
            ProblemReason::Rejected if self.runtime()?.cannot_grow => true,
            ProblemReason::Rejected | ProblemReason::NameTaken => self.pod() == PodState::Running,
            _ => false,
        };
        (self.health == Health::Silent && !is_aside).then_some(reason)
    }

    pub fn is_owned(&self) -> bool {
        let owners = self.object.and_then(|object| object.metadata.owner_references.as_ref());
        owners
            .into_iter()
            .flatten()
            .any(|owner| Some(&owner.uid) == self.cluster.metadata.uid.as_ref())
    }

    pub fn is_terminating(&self) -> bool {
        self.object.is_some_and(|object| object.metadata.deletion_timestamp.is_some())
    }

    /// Whether a person asked for its replacement. After a restore the garbage collector deletes
    /// members too, because they name an owner that is gone.
    pub fn is_deleted(&self) -> bool {
        self.is_terminating() && self.is_owned()
    }

    /// Whether it has never been allowed to start, and so has no data.
    pub fn is_blank(&self) -> bool {
        self.first_start.as_ref().is_some_and(|start| start.permit.is_none())
    }

    /// Whether its removal has been decided and is not done yet.
    pub fn is_leaving(&self) -> bool {
        !self.is_removed() && self.cause.is_some_and(|cause| cause != Cause::Rollout)
    }

    /// Whether it is in a planned stop, up to the moment that its Pod is gone.
    pub fn is_stepping_down(&self) -> bool {
        matches!(self.phase, Phase::Unpublishing | Phase::Draining | Phase::Stopping)
    }

    /// Proof, or a person's word, that it must go.
    pub fn doom(&self) -> Option<Cause> {
        match self.loss().map(|loss| loss.kind) {
            Some(LossKind::DataCorrupt | LossKind::DataForeign) => Some(Cause::DataSuspect),
            Some(_) => Some(Cause::DataLost),
            None => self.is_deleted().then_some(Cause::Deleted),
        }
    }
}
