//! What must hold after every step, judged by the model's truth and not by the planner's view.
//!
//! A fault can strike between a look and the step that it led to, and no controller can help that.
//! Such a step is excused, and counted. An eviction is not, since the budget is checked as it lands.

mod backups;
mod care;
mod decisions;
mod deletion;
mod recovery;
mod site;

use std::collections::{BTreeMap, BTreeSet};

use quorate_core::{Health, Medium, MemberId, Order, Phase, Role};
use quorate_launcher::{Decision, Start};
use quorate_planner::{Call, Request};

use crate::{
    Millis,
    etcd::{Log, Refusal, Seat},
    faults::Climate,
    kubelet::Disk,
    world::{Actor, World},
};

/// What some seed must bring about, so that the checks on it have run.
pub const OUTCOMES: [&str; 14] = [
    "a voter is moved",
    "a move fails",
    "probes are found blocked",
    "a dry run holds a rollout",
    "a snapshot is stored",
    "a snapshot is pruned",
    "a cluster is restored from a snapshot",
    "Pods recover from a survivor",
    "static pods recover from a survivor",
    "a cluster recovers from a snapshot",
    "a recovery is called off",
    "a deleted cluster is founded anew",
    "a CA is rotated",
    "a manifest is rolled back",
];

const OVERTAKEN: &str = "a fault came between the look and the step";

/// What the checks remember.
#[derive(Default)]
pub struct Witness {
    incarnation: Option<String>,
    /// The log of the cluster that was founded.
    pub log: Option<usize>,
    /// When something other than Quorate last took a member down.
    pub harmed_at: Millis,
    /// The place in the log of the last write that a client was told is safe.
    pub acknowledged: u64,
    /// With the ID in that data. A late MemberAdd can list the same URL again under another.
    pub had_data: BTreeMap<String, MemberId>,
    /// The members whose data has been given up.
    released: BTreeSet<String>,
    pub strangers: Vec<MemberId>,
    pub removed_by_hand: BTreeSet<String>,
    /// The members whose data was shown to be foreign, damaged or different.
    pub suspects: BTreeSet<String>,
    pub recovery: recovery::Recovery,
    care: care::Care,
    /// When the look began that led to the last order to an API server.
    directed_at: Millis,
    quorate_since: Option<Millis>,
    ever_voted: BTreeSet<MemberId>,
    /// The most voters that have served at once.
    strength: usize,
    seen_serving: BTreeMap<String, Millis>,
    orders: BTreeMap<(String, u64), Decided>,
}

impl Witness {
    /// The verdicts were in status. Those of the launcher will be found again.
    pub fn forget_status(&mut self) {
        self.suspects.clear();
        self.care = care::Care::default();
    }
}

#[derive(Clone, Copy)]
struct Decided {
    /// When the look began that led to the order.
    at: Millis,
    /// Whether service is meant to pause: in hibernation, or to restart one of at most two voters.
    pauses: bool,
    /// Whether the member stops so that a recovery can be tried. That may cost a quorum, but no data.
    is_for_trial: bool,
}

/// Whether the cluster serves, and whether it could with every process and link up.
#[derive(Clone, Copy, PartialEq)]
struct Footing {
    quorate: bool,
    recoverable: bool,
}

impl World {
    pub fn log(&self) -> Option<&Log> {
        Some(&self.etcd.logs[self.witness.log?])
    }

    pub fn seat_of(&self, name: &str) -> Option<&Seat> {
        // A node's URL passes from one member to the next.
        match self.site.ids.get(name) {
            Some(id) => self.log()?.seat(*id),
            None => self.log()?.seat_at(&self.peer_url(name)),
        }
    }

    /// Whether a member's disk holds the data of a voter of the cluster.
    pub fn votes(&self, name: &str) -> bool {
        let store = self.disks.get(name).and_then(|disk| disk.store);
        store.map(|store| &self.etcd.stores[store]).is_some_and(|store| {
            let seat = self.etcd.logs[store.log].seat(store.id);
            Some(store.log) == self.witness.log && seat.is_some_and(|it| it.role == Role::Voter)
        })
    }

    /// The voters that run, reach their peers and are not being stopped.
    fn standing(&self) -> usize {
        let alone = self.log().is_some_and(|log| log.voters().count() == 1);
        let stands = |name: &&String| {
            let pod = self.api.pods.get(*name).filter(|pod| !pod.terminating);
            let node =
                self.site.homes.get(*name).map(|home| home.node).or(pod.and_then(|pod| pod.node));
            node.is_some_and(|node| alone || self.nodes[node].reaches_peers()) && self.votes(name)
        };
        self.etcd.servers.keys().filter(stands).count()
    }

    fn is_quorate(&self) -> bool {
        self.log().is_some_and(|log| self.standing() >= log.quorum())
    }

    /// Whether a member has a voter's data, which is sound and can still be reached.
    fn has_sound_vote(&self, name: &str) -> bool {
        let is_sound = self.disks.get(name).is_some_and(|disk| !disk.damaged && !disk.foreign);
        if !is_sound || !self.votes(name) || self.witness.suspects.contains(name) {
            return false;
        }
        if let Some(home) = self.site.homes.get(name) {
            return !self.nodes[home.node].is_gone();
        }
        let (pod, claim) = (self.api.pods.get(name), self.api.claims.get(name));
        let mut nodes = [pod.and_then(|it| it.node), claim.and_then(|it| it.node)].into_iter();
        let is_kept = match self.api.cluster.spec.storage.medium {
            Medium::Memory => pod.is_some_and(|pod| !pod.terminating),
            Medium::Disk => claim.is_some_and(|claim| !claim.terminating),
        };
        is_kept && !nodes.any(|node| node.is_some_and(|node| self.nodes[node].is_gone()))
    }

    /// Whether a quorum of the voters have such data.
    pub fn is_recoverable(&self) -> bool {
        let count = self.disks.keys().filter(|name| self.has_sound_vote(name)).count();
        self.log().is_none_or(|log| count >= log.quorum())
    }

    fn footing(&self) -> Footing {
        Footing { quorate: self.is_quorate(), recoverable: self.is_recoverable() }
    }

    /// Runs after every event.
    pub fn watch_quorum(&mut self) {
        let Some(log) = self.witness.log.map(|log| &self.etcd.logs[log]) else { return };
        let standing = self.standing();
        let witness = &mut self.witness;
        witness.ever_voted.extend(log.voters().map(|seat| seat.id));
        witness.quorate_since =
            (standing >= log.quorum()).then(|| witness.quorate_since.unwrap_or(self.now));
        witness.strength = witness.strength.max(standing).min(self.api.cluster.spec.target());
        if self.weather.climate == Climate::BadConfig && standing + 1 < witness.strength {
            self.fail("a bad configuration took more than one member".to_owned());
        }
        self.watch_replaced();
    }

    /// Whether something happened after `look` that the look could not have shown.
    fn is_overtaken(&self, look: Millis) -> bool {
        let lingers = |name| self.api.pods.get(name).is_some_and(|pod| pod.ousted);
        self.witness.harmed_at >= look
            || self.witness.quorate_since.is_some_and(|since| since > look)
            || self.etcd.servers.keys().any(lingers)
    }

    fn judge(
        &mut self,
        before: Footing,
        excuse: Option<&'static str>,
        what: impl FnOnce() -> String,
    ) {
        let after = self.footing();
        let cost = match () {
            () if before.recoverable && !after.recoverable => "a majority of the data",
            () if before.quorate && !after.quorate => "the quorum",
            () => return,
        };
        if let Some(excuse) = excuse {
            note!(self, "{} cost {cost}, excused: {excuse}", what());
            self.count("excused", excuse);
        } else {
            self.fail(format!("{} cost {cost}", what()));
        }
    }

    /// Whether the budget exists, no voter that a person added is news to it, and every Pod that it
    /// takes for ready still serves.
    fn budget_sees_the_truth(&self) -> bool {
        let is_true = |(name, pod): (&String, &std::rc::Rc<crate::api::Pod>)| {
            let is_down = (self.seat_of(name).is_some()
                || self.witness.removed_by_hand.contains(name))
                && self.etcd.serves(name) != self.witness.log;
            !(pod.status.ready && !pod.terminating && is_down)
        };
        let Some(((budget, _), log)) = self.api.budget.zip(self.log()) else { return false };
        let surprised = budget.min_available < log.quorum()
            && log.voters().any(|seat| self.witness.strangers.contains(&seat.id));
        !surprised && !self.misses_old_member() && self.api.pods.iter().all(is_true)
    }

    /// member-pods stops a Pod.
    pub fn stop_pod(&mut self, name: &str, order: &Order, evicted: bool) {
        let decided = self.witness.orders.get(&(name.to_owned(), order.serial)).copied();
        let guarded = evicted && self.budget_sees_the_truth();
        let excuse = decided.and_then(|it| match it.pauses {
            true => Some("the spec asks for a pause"),
            false => (!guarded && self.is_overtaken(it.at)).then_some(OVERTAKEN),
        });
        let mut before = self.footing();
        before.quorate &= !decided.is_some_and(|it| it.is_for_trial);
        self.edit_pod(name, |pod| pod.terminating = true);
        self.judge(before, excuse, || format!("stopping {name}"));
    }

    /// A drain asks to evict a Pod.
    pub fn evict(&mut self, name: &str) {
        if self.api.pods.get(name).is_some_and(|pod| !pod.terminating && self.may_evict(pod)) {
            note!(self, "a drain evicts {name}");
            let excuse = (!self.budget_sees_the_truth()).then_some("the budget was off or misled");
            // A budget knows nothing of data: it lets an unready Pod go with its tmpfs.
            let before = Footing { recoverable: false, ..self.footing() };
            self.oust(name);
            self.judge(before, excuse, || format!("a drain's eviction of {name}"));
        }
    }

    /// A call of cluster-membership reaches etcd.
    pub fn land(&mut self, call: &Call, look: Millis) -> Result<(), Refusal> {
        let (mut before, excuse) = (self.footing(), self.is_overtaken(look).then_some(OVERTAKEN));
        // A voter that is down must go before its replacement can come, even where the rest run on
        // volumes that are being deleted.
        let is_repair = self.api.ledger().members.iter().any(|it| {
            let is_down = it.phase == Phase::Removing && it.health != Health::Healthy;
            is_down && it.id.map(Request::Remove).as_ref() == Some(&call.request)
        });
        before.recoverable &= !(is_repair && self.api.claims.values().any(|it| it.terminating));
        // Only member-pods can say that a claim is being deleted, and it may be down.
        before.recoverable &= !self.api.claims.iter().any(|(name, claim)| {
            let runtime = self.api.members.get(name).and_then(|member| member.runtime());
            claim.terminating
                && self.seat_of(name).is_some()
                && runtime.is_some_and(|it| it.loss.is_none())
        });
        self.check_call(&call.request);
        let had_api = self.api_stands();
        let reply = self.etcd.call(&call.via, &call.request);
        note!(self, "etcd {}: {:x?} => {reply:?}", call.via, call.request);
        if let (Request::Promote(id), Ok(()), None) = (&call.request, reply, excuse) {
            let serving = self.etcd.servers.keys().filter(|name| self.etcd.serves(name).is_some());
            if !serving.filter_map(|name| self.etcd.store_of(name)).any(|store| store.id == *id) {
                self.fail(format!("the learner {id} was promoted while it was down"));
            }
        }
        if matches!(call.request, Request::Remove(id) if self.witness.strangers.contains(&id)) {
            self.fail("a stranger was removed".to_owned());
        }
        self.judge(before, excuse, || format!("{:x?}", call.request));
        self.judge_api(had_api, look, || format!("{:x?}", call.request));
        if reply.is_ok() {
            self.wake(Actor::Kubelet);
        }
        reply
    }

    pub fn check_first_start(&mut self, name: &str) {
        if self.witness.had_data.contains_key(name) {
            self.fail(format!("{name} starts empty under its old identity"));
        }
    }

    /// A member starts on its own data, whatever its labels say and whoever is down.
    pub fn check_launch(&mut self, name: &str, disk: Disk, decision: &Decision) {
        let is_sound = disk.store.is_some() && (!disk.damaged || disk.is_subtle) && !disk.foreign;
        if is_sound != (*decision == Decision::Start(Start::Resume)) {
            self.fail(format!("the launcher of {name} says {decision:?}"));
        }
    }

    pub fn check_order(&mut self, name: &str, new: Option<&Order>) {
        let Some(old) = self.api.members.get(name).and_then(|it| it.order()) else { return };
        if new.is_none_or(|new| new.serial <= old.serial && new != old) {
            self.fail(format!("an order of {name} gave way to one that is no newer"));
        }
    }

    pub fn check_published(&mut self, name: &str) {
        let store = self.disks.get(name).and_then(|disk| disk.store);
        let id = self.seat_of(name).map(|seat| seat.id).or(store.map(|it| self.etcd.stores[it].id));
        if self.witness.log.is_none() || id.is_some_and(|id| !self.witness.ever_voted.contains(&id))
        {
            self.fail(format!("{name} was published and has never been a voter"));
        }
        let fenced = &self.witness.recovery.fenced;
        let could_return = |old: &&String| {
            self.api.claims.get(*old).is_some_and(|claim| !claim.set_aside && !claim.terminating)
                && self.witness.had_data.contains_key(*old)
        };
        if let Some(old) = fenced.iter().find(could_return).filter(|_| !fenced.contains(name)) {
            self.fail(format!("{name} was published while only status fences the data of {old}"));
        }
    }

    pub fn check_deletion(&mut self, name: &str) {
        if self.witness.had_data.get(name).and_then(|id| self.log()?.seat(*id)).is_some() {
            self.fail(format!("the data of {name} was deleted while etcd lists it"));
        }
        let has_data = self.disks.get(name).is_some_and(|disk| disk.store.is_some());
        if has_data && self.witness.suspects.contains(name) {
            self.fail(format!("the suspect data of {name} was deleted"));
        }
        if has_data && self.witness.recovery.fenced.contains(name) {
            self.fail(format!("the data of {name} was deleted though a recovery fenced it"));
        }
    }

    /// A client writes through the client Service.
    pub fn write_as_client(&mut self) {
        let published = self.api.own_pods().filter(|(_, pod)| pod.serving && pod.status.ready);
        let endpoints = self.api.cluster.status.iter().flat_map(|status| &status.endpoints);
        let is_static = self.is_static();
        let by_address = endpoints.flat_map(|it| &it.members).filter(|_| is_static);
        let Some(via) = self.dice.pick(published.map(|(name, _)| name).chain(by_address)) else {
            return;
        };
        match self.etcd.put(via) {
            Some((log, place)) if Some(log) == self.witness.log => {
                self.witness.acknowledged = place
            }
            // A member that a person restarted with --force-new-cluster, until it is noticed.
            Some((log, _))
                if Some(self.etcd.logs[log].cluster_id) == self.log().map(|it| it.cluster_id) => {}
            Some(_) => self.fail(format!("{via} took a write as part of another cluster")),
            None => {}
        }
    }
}
