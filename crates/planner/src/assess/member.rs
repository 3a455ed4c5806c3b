//! One member: its record in the ledger, and what the other controllers report of it.

use std::ops::Deref;

use quorate_core::{
    Cause, EtcdCluster, EtcdMember, Health, Loss, LossKind, MemberConfig, MemberRecord, PeerUrl,
    Phase, Place, PodState, Problem, ProblemReason, Runtime,
};

use crate::observe::{Answer, Hosts, Listed, Node, Observed, ledger, peer_url};

#[derive(Clone, Copy)]
pub(crate) struct Member<'r> {
    pub record: &'r MemberRecord,
    pub object: Option<&'r EtcdMember>,
    /// What it said in this round's look.
    pub answer: Option<&'r Answer>,
    cluster: &'r EtcdCluster,
    hosts: &'r Hosts,
}

impl Deref for Member<'_> {
    type Target = MemberRecord;

    fn deref(&self) -> &MemberRecord {
        self.record
    }
}

impl<'r> Member<'r> {
    pub fn new(record: &'r MemberRecord, seen: &Observed<'r>) -> Self {
        let named = |object: &&EtcdMember| object.metadata.name.as_ref() == Some(&record.name);
        let object = seen.members.iter().copied().find(named);
        let answer = seen.look.get(&record.name);
        Self { record, object, answer, cluster: seen.cluster, hosts: seen.hosts }
    }

    pub fn peer_url(&self) -> PeerUrl {
        peer_url(self.cluster, &self.name, &self.place)
    }

    /// Whether `entry` is this member. The URL finds it once, and from then on only its ID does.
    pub fn is(&self, entry: &Listed) -> bool {
        // kubeadm may add a member at a node's URL too. We add none before it has certificates,
        // but a founder is in the list that its fellows start with.
        let may_be_ours = || {
            self.place == Place::Pod
                || !self.is_blank()
                || self.is_certified()
                || self.is_cofounder()
        };
        let by_url = || entry.peer_urls.contains(&self.peer_url()) && may_be_ours();
        self.id.map_or_else(by_url, |id| id == entry.id)
    }

    fn is_cofounder(&self) -> bool {
        self.first_start
            .as_ref()
            .is_some_and(|start| start.token.is_some() && start.peers.len() > 1)
    }

    pub fn is_certified(&self) -> bool {
        self.object.is_some_and(|object| object.certificate().is_some())
    }

    /// The Node of a static pod, unless that is deleted.
    pub fn host(&self) -> Option<&'r Node> {
        self.hosts.node(self.record.place.node()?)
    }

    /// Nothing carries out the orders of a joined etcd's old member, or of a static pod whose Node is deleted.
    pub fn follows_orders(&self) -> bool {
        self.place == Place::Pod || self.host().is_some()
    }

    /// Whether its Node is deleted, or has moved from the address that the member is known by. A Node
    /// need not list all of its addresses, so that takes its agent's word too.
    fn is_node_gone(&self) -> bool {
        let pinned = self.place.endpoint().map(|endpoint| &endpoint.host);
        let has_moved = |node: &Node| {
            node.address.is_some()
                && node.address.as_ref() != pinned
                && self.runtime().is_some_and(|it| it.address_gone)
        };
        self.is_static() && self.host().is_none_or(has_moved)
    }

    pub fn is_node_retired(&self) -> bool {
        self.is_node_gone() || self.host().is_some_and(|node| !node.selected)
    }

    /// Whether all that is left of it is files on a dead node. Its record waits for the node's return.
    pub fn is_left_behind(&self) -> bool {
        self.phase == Phase::Releasing && self.host().is_some_and(|node| !node.ready)
    }

    pub fn is_cordoned(&self) -> bool {
        self.host().is_some_and(|node| node.cordoned)
            || self.runtime().is_some_and(|runtime| runtime.cordoned)
    }

    pub fn is_node_down(&self) -> bool {
        match self.is_static() {
            true => self.host().is_none_or(|node| !node.ready),
            false => self.runtime().is_some_and(|runtime| runtime.node_down),
        }
    }

    /// Whether it has yet to start, and was made only to improve the spread. Nothing is broken if it cannot.
    pub fn is_for_move(&self) -> bool {
        self.first_start.as_ref().is_some_and(|start| start.destination.is_some())
    }

    /// Whether its data outlives its removal. A static pod's is only ever moved aside.
    pub fn keeps_data(&self) -> bool {
        self.is_static() || self.cause.is_some_and(Cause::sets_data_aside)
    }

    /// Whether its stop is a repair that the budget would never allow. No drain gets past that either.
    pub fn skips_budget(&self) -> bool {
        let is_spent =
            self.cluster.min_available() >= Some(ledger(self.cluster).own_voters().count());
        (self.cause == Some(Cause::Relink) && is_spent)
            || (self.cluster.has_lapsed_ca() && !self.is_healthy())
    }

    pub fn lacks_launcher(&self) -> bool {
        self.runtime().is_some_and(|runtime| runtime.lacks_launcher)
    }

    pub fn is_handed_back(&self) -> bool {
        self.runtime().is_some_and(|runtime| runtime.handed_back)
    }

    /// Whether a planned stop has had its turn from the budget. A Pod is then gone, but a static pod
    /// runs on, because the API server that would order its return may depend on it.
    pub fn has_yielded(&self) -> bool {
        if self.place == Place::Pod {
            let pod = self.obeyed().map(|runtime| runtime.pod);
            return pod == Some(PodState::Absent)
                || (pod == Some(PodState::Terminating) && self.is_leaving());
        }
        let has_guard_pod =
            self.is_static() && self.cluster.spec.budget.enabled && !self.skips_budget();
        let budget = self.cluster.budget();
        !(has_guard_pod && self.is_healthy() && ledger(self.cluster).voters() > 2)
            || budget.is_some_and(|budget| budget.yielded.get(&self.name) == Some(&self.serial))
    }

    pub fn is_healthy(&self) -> bool {
        self.health == Health::Healthy
    }

    /// A member with an order to stop may be gone at any moment, however well it answers now.
    pub fn is_dependable(&self) -> bool {
        self.is_healthy() && self.phase != Phase::Stopping
    }

    pub fn runtime(&self) -> Option<&'r Runtime> {
        self.object?.runtime()
    }

    /// The report of member-pods or the agent, if that follows the current order.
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
        // What would fail in a recovery is not why a member is down, or has yet to serve.
        let is_beside =
            |it: &Problem| it.reason == ProblemReason::CannotRecover && !self.is_healthy();
        self.runtime()?.problem.as_ref().filter(|problem| !is_beside(problem))
    }

    /// Why no founder could be made with the image that it runs.
    pub fn cannot_recover(&self) -> Option<&'r Problem> {
        self.runtime()?.problem.as_ref().filter(|it| it.reason == ProblemReason::CannotRecover)
    }

    /// Why its own Pod does not run, if another configuration could mend that.
    pub fn start_problem(&self) -> Option<ProblemReason> {
        let reason = self.problem()?.reason;
        // A refusal, such as to expand its volume, says nothing against a Pod that runs.
        let is_aside = match reason {
            ProblemReason::EvictionRefused | ProblemReason::ManifestShadowed => true,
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

    /// Whether it is being stopped in order to start again.
    pub fn is_about_to_restart(&self) -> bool {
        self.phase == Phase::Stopping && self.cause.is_some_and(Cause::is_passing)
    }

    /// Proof, or a person's word, that the member must be removed.
    pub fn removal_cause(&self) -> Option<Cause> {
        match self.loss().map(|loss| loss.kind) {
            Some(LossKind::DataCorrupt | LossKind::DataForeign | LossKind::DataCopied) => {
                Some(Cause::DataSuspect)
            }
            Some(_) => Some(Cause::DataLost),
            None if self.is_node_gone() => Some(Cause::NodeRetired),
            None => self.is_deleted().then_some(Cause::Deleted),
        }
    }
}

pub(crate) fn names_of<'r>(members: impl IntoIterator<Item = Member<'r>>) -> Vec<String> {
    members.into_iter().map(|member| member.name.clone()).collect()
}
