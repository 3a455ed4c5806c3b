//! Nodes, and what the control plane does about Pods and claims.

use quorate_core::{Medium, Problem, ProblemReason};

use crate::{
    Millis,
    api::{Claim, Pod},
    world::{Actor, World},
};

/// The StorageClass that does not exist.
pub const MISSING_CLASS: &str = "missing";
/// How long after its last heartbeat a node's Pods become unready, and are deleted.
pub const NOT_READY: Millis = 10_000;
const TOLERATION: Millis = 60_000;

pub struct Node {
    pub name: String,
    pub state: NodeState,
    /// When it entered that state.
    pub since: Millis,
    pub cordoned: bool,
    /// Whether staticPods.nodeSelector matches it.
    pub selected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Up,
    /// It reaches nothing.
    Isolated,
    /// Only traffic between members is lost.
    PeersCut,
    /// Only the probes of cluster-membership are lost.
    ProbesCut,
    /// Its containers run on, but nothing starts, stops or reports them.
    KubeletDead,
    Off,
    /// Off for good.
    Dead,
    /// Dead, and its Node object is gone.
    Deleted,
}

impl Node {
    pub fn new(index: usize) -> Self {
        Self {
            name: format!("n{index}"),
            state: NodeState::Up,
            since: 0,
            cordoned: false,
            selected: true,
        }
    }

    pub fn has_power(&self) -> bool {
        !matches!(self.state, NodeState::Off | NodeState::Dead | NodeState::Deleted)
    }

    pub fn has_kubelet(&self) -> bool {
        self.has_power() && self.state != NodeState::KubeletDead
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, NodeState::Dead | NodeState::Deleted)
    }

    pub fn reaches_api(&self) -> bool {
        self.has_kubelet() && self.state != NodeState::Isolated
    }

    pub fn reaches_peers(&self) -> bool {
        matches!(self.state, NodeState::Up | NodeState::ProbesCut | NodeState::KubeletDead)
    }

    pub fn answers_probes(&self) -> bool {
        matches!(self.state, NodeState::Up | NodeState::PeersCut | NodeState::KubeletDead)
    }
}

impl World {
    pub fn set_node(&mut self, index: usize, state: NodeState) {
        note!(self, "n{index} is {state:?}");
        let node = &mut self.nodes[index];
        (node.state, node.since) = (state, self.now);
        let (has_power, linked) = (node.has_power(), node.reaches_peers());
        let here = self.sandboxes.iter().filter(|(_, sandbox)| sandbox.node == index);
        for name in here.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.etcd.set_linked(&name, linked);
            if !has_power {
                self.cut_power(&name);
            }
        }
        self.wake(Actor::Kubelet);
        self.wake(Actor::Runner);
        if !self.nodes[index].reaches_api() {
            self.after(NOT_READY, |world| world.wake(Actor::Runner));
        }
    }

    pub fn run_control_plane(&mut self) {
        for (name, pod) in self.api.pods.clone().iter() {
            // The garbage collector. It is taken to be slower than a member that is made again.
            let ledger = self.api.ledger();
            if !self.api.members.contains_key(name) && ledger.member(name).is_none() {
                self.oust(name);
            }
            match pod.node {
                None if pod.terminating => self.put_pod(name, None),
                None => self.schedule(name, pod),
                Some(node) => self.watch_node(name, pod, node),
            }
        }
        for (name, claim) in self.api.claims.clone().iter() {
            let mounts = |(owner, pod): (&String, &std::rc::Rc<Pod>)| {
                pod.node.is_some() && (owner == name || pod.mounted_survivor() == Some(name))
            };
            if claim.terminating && !self.api.pods.iter().any(mounts) {
                self.put_claim(name, None);
                self.disks.remove(name);
            }
        }
    }

    fn watch_node(&mut self, name: &str, pod: &Pod, index: usize) {
        let node = &self.nodes[index];
        if node.reaches_api() {
            return;
        }
        let (unready_at, deleted_at) = (node.since + NOT_READY, node.since + TOLERATION);
        if node.state == NodeState::Deleted {
            self.sandboxes.remove(name);
            self.put_pod(name, None);
        } else if self.now < unready_at {
            self.wake_at(Actor::Kubelet, unready_at);
        } else if pod.status.ready {
            self.edit_pod(name, |pod| pod.status.ready = false);
        } else if self.now < deleted_at {
            self.wake_at(Actor::Kubelet, deleted_at);
        } else {
            self.oust(name);
        }
    }

    /// Someone other than Quorate deletes a Pod.
    pub fn oust(&mut self, name: &str) {
        if self.api.pods.get(name).is_some_and(|pod| !pod.terminating) {
            self.witness.harmed_at = self.now;
            self.edit_pod(name, |pod| (pod.terminating, pod.ousted) = (true, true));
        }
    }

    fn schedule(&mut self, name: &str, pod: &Pod) {
        let claim = self.api.claims.get(name).cloned();
        let mounts = |claim: &Claim| claim.class != MISSING_CLASS && !claim.terminating;
        let source = pod.mounted_survivor().filter(|_| !self.is_static());
        let source = source.map(|survivor| self.api.claims.get(survivor));
        let possible = !self.full
            && source.is_none_or(|claim| claim.is_some_and(|claim| mounts(claim)))
            && pod.config.pod_template.node_selector.is_empty()
            && (pod.config.medium == Medium::Memory
                || self.is_static()
                || claim.as_deref().is_some_and(mounts));
        let home = self.site.homes.get(name).map(|home| home.node);
        let tied_to = home.or(claim.iter().chain(source.flatten()).find_map(|claim| claim.node));
        let destination = pod.first_start.as_ref().and_then(|start| start.destination.as_ref());
        let fits = |index: &usize| {
            let node = &self.nodes[*index];
            let is_meant = destination.is_none_or(|to| {
                to.zone.as_deref() == self.zone(*index) && !to.avoid_nodes.contains(&node.name)
            });
            let has_room = tied_to.is_some() || self.only_room.is_none_or(|only| only == *index);
            is_meant
                && has_room
                && possible
                && node.reaches_api()
                && !node.cordoned
                && tied_to.is_none_or(|it| it == *index)
        };
        let replaced = pod.first_start.as_ref().map_or(&[][..], |start| &start.replaces);
        let others = || {
            self.api
                .pods
                .iter()
                .filter(|(name, _)| !replaced.contains(name))
                .filter_map(|(_, pod)| pod.node)
        };
        let load = |index: &usize| {
            (
                others().filter(|node| node == index).count(),
                others().filter(|node| self.zone(*node) == self.zone(*index)).count(),
            )
        };
        let Some(node) = (0..self.nodes.len()).filter(fits).min_by_key(load) else {
            if pod.status.trouble.is_none() {
                note!(self, "{name} cannot be scheduled");
                let trouble = Problem::new(ProblemReason::Unschedulable, "no node fits");
                self.edit_pod(name, |pod| pod.status.trouble = Some(trouble));
            }
            return;
        };
        self.edit_pod(name, |pod| (pod.node, pod.status.trouble) = (Some(node), None));
        if claim.is_some_and(|claim| !claim.bound) {
            let node = self.local_volumes.then_some(node);
            self.edit_claim(name, |claim| (claim.bound, claim.node) = (true, node));
        }
    }
}
