//! What goes wrong, and when. Each run draws a few kinds of fault, so that rare pairs meet often.

mod network;
mod recovery;
mod spec;
mod upkeep;

use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{PeerUrl, Role, labels};
use quorate_planner::Request;
pub use spec::mend;

use crate::{
    Millis,
    dice::Dice,
    kubelet::Disk,
    scheduler::NodeState,
    site::Setting,
    world::{Actor, World},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Climate {
    /// Only faults that pass by themselves. Nobody may be replaced.
    Brief,
    /// Only edits of the configuration. At most one member may be down.
    BadConfig,
    Wild,
}

pub struct Weather {
    pub climate: Climate,
    /// The chance of each mishap at each write, in thousandths.
    pub mishaps: u64,
    /// The chance in percent, at each read of a cache, that a list has just replaced what it held.
    pub relists: u64,
    /// Whether a person rebuilds a cluster whose quorum is lost for good.
    pub rebuilds: bool,
    faults: Vec<&'static Fault>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It hits a controller and no member.
    Control,
    Config,
    /// It takes members down for a while.
    Brief,
    /// A person asks for a change.
    Request,
    Harm,
    /// It needs static pods or a join.
    Site,
}

pub struct Fault {
    pub name: &'static str,
    kind: Kind,
    /// `None` if there is nothing for it to hit.
    strike: fn(&mut World) -> Option<()>,
}

const fn fault(name: &'static str, kind: Kind, strike: fn(&mut World) -> Option<()>) -> Fault {
    Fault { name, kind, strike }
}

pub const FAULTS: &[Fault] = &[
    fault("controller down", Kind::Control, World::stop_controller),
    fault("every controller down", Kind::Control, World::stop_all_controllers),
    fault("frozen cache", Kind::Control, World::freeze_cache),
    fault("two leaders", Kind::Control, World::start_second_leader),
    fault("every probe blocked", Kind::Control, World::block_probes),
    fault("good configuration", Kind::Config, World::edit_config),
    fault("bad configuration", Kind::Config, World::break_config),
    fault("new version", Kind::Config, World::upgrade),
    fault("older version", Kind::Config, World::downgrade),
    fault("restart requested", Kind::Config, |world| world.request(|it| &mut it.restart)),
    fault("new StorageClass", Kind::Config, World::edit_class),
    fault("larger volumes", Kind::Config, |it| {
        it.on_claims().and_then(|()| it.edit_spec(|spec| spec.storage.size.0 *= 2))
    }),
    fault("Pod deleted", Kind::Brief, |world| world.victim().map(|name| world.oust(&name))),
    fault("etcd crashes", Kind::Brief, |world| world.victim().map(|name| world.kill(&name))),
    fault("node reboots", Kind::Brief, |world| world.upset_node(NodeState::Off)),
    fault("node isolated", Kind::Brief, |world| world.upset_node(NodeState::Isolated)),
    fault("peers cut", Kind::Brief, |world| world.upset_node(NodeState::PeersCut)),
    fault("probes cut", Kind::Brief, |world| world.upset_node(NodeState::ProbesCut)),
    fault("node flaps", Kind::Brief, World::flap),
    fault("power cut everywhere", Kind::Brief, World::cut_all_power),
    fault("drain", Kind::Brief, World::drain),
    fault("no room to schedule", Kind::Control, World::fill_nodes),
    fault("room on one node only", Kind::Request, World::fill_all_but_one),
    fault("replicas edited", Kind::Request, World::scale),
    fault("defragment requested", Kind::Request, |world| world.request(|it| &mut it.defragment)),
    fault("rotation requested", Kind::Request, |world| world.request(|it| &mut it.rotate_ca)),
    fault("leader move requested", Kind::Request, World::request_move),
    fault("database fragments", Kind::Request, World::fragment),
    fault("database fills", Kind::Request, World::fill_database),
    fault("links taken for broken", Kind::Request, World::doubt_links),
    fault("hibernation", Kind::Request, World::hibernate),
    fault("pause", Kind::Request, World::pause),
    fault("EtcdMember deleted", Kind::Request, |it| {
        it.victim().map(|name| it.delete_member(&name))
    }),
    fault("disk wiped", Kind::Harm, |world| world.spoil_disk(|disk| *disk = Disk::default())),
    fault("disk corrupt", Kind::Harm, |world| {
        world.spoil_disk(|disk| (disk.damaged, disk.is_subtle) = (true, false))
    }),
    fault("disk that etcd refuses", Kind::Harm, |world| {
        world.spoil_disk(|disk| (disk.is_subtle, disk.damaged) = (!disk.damaged, true))
    }),
    fault("disk foreign", Kind::Harm, |world| world.spoil_disk(|disk| disk.foreign = true)),
    fault("claim deleted", Kind::Harm, World::delete_claim),
    fault("node dies", Kind::Harm, World::kill_node),
    fault("zone away", Kind::Harm, World::lose_zone),
    fault("kubelet dies", Kind::Harm, World::kill_kubelet),
    fault("stranger", Kind::Harm, World::add_stranger),
    fault("member removed by hand", Kind::Harm, World::remove_by_hand),
    fault("divergence", Kind::Harm, World::diverge),
    fault("--force-new-cluster", Kind::Harm, World::secede),
    fault("restore without status", Kind::Harm, World::restore),
    fault("EtcdCluster deleted", Kind::Harm, World::delete_cluster),
    fault("majority destroyed", Kind::Harm, World::destroy_majority),
    fault("recovery in a passing outage", Kind::Harm, World::request_hasty_recovery),
    fault("node selected", Kind::Site, |world| world.relabel_node(true)),
    fault("node deselected", Kind::Site, |world| world.relabel_node(false)),
    fault("node rebuilt", Kind::Site, World::rebuild_node),
    fault("join completed", Kind::Site, World::complete_join),
];

impl Weather {
    pub fn choose(dice: &mut Dice, setting: Setting) -> Self {
        let climate = match dice.within(0..10) {
            0 => Climate::Brief,
            1 => Climate::BadConfig,
            _ => Climate::Wild,
        };
        let fits = |fault: &&Fault| match climate {
            Climate::Brief => matches!(fault.kind, Kind::Control | Kind::Brief),
            Climate::BadConfig => matches!(fault.kind, Kind::Control | Kind::Config),
            Climate::Wild => fault.kind != Kind::Site,
        };
        let kinds = dice.within(2..7);
        let mut faults: Vec<_> =
            (0..kinds).filter_map(|_| dice.pick(FAULTS.iter().filter(fits))).collect();
        // Most races need a change in flight.
        let change = match climate {
            Climate::Brief => "",
            Climate::BadConfig => "bad configuration",
            Climate::Wild => dice.one_of(["replicas edited", "good configuration", ""]),
        };
        faults.extend(FAULTS.iter().find(|fault| fault.name == change));
        if climate == Climate::Wild && setting != Setting::Pods {
            faults.extend(FAULTS.iter().filter(|it| it.kind == Kind::Site && dice.percent(40)));
        }
        if climate == Climate::Wild && setting == Setting::Adoption && dice.percent(30) {
            faults.extend(FAULTS.iter().find(|fault| fault.name == "majority destroyed"));
        }
        let (mishaps, relists) = (dice.one_of([0, 5, 20, 50]), dice.one_of([0, 0, 10, 100]));
        Self { climate, mishaps, relists, rebuilds: dice.percent(50), faults }
    }

    pub fn is_brief(&self) -> bool {
        self.climate == Climate::Brief
    }
}

impl World {
    pub fn storm(&mut self) {
        let lull = if self.dice.percent(15) { 0 } else { 4000 };
        self.run_until(lull);
        for _ in 0..self.dice.within(2..9) {
            let longest = self.dice.one_of([300, 2000, 5000, 12_000]);
            let next = self.now + self.dice.within(1..longest);
            self.run_until(next);
            if self.violation.is_some() {
                return;
            }
            self.write_as_client();
            if self.dice.percent(30) {
                self.ask_for_snapshot();
            }
            let Some(fault) = self.dice.pick(self.weather.faults.iter().copied()) else { continue };
            note!(self, "FAULT {}", fault.name);
            if (fault.strike)(self).is_some() {
                self.count("fault", fault.name);
                if matches!(fault.kind, Kind::Brief | Kind::Harm) {
                    self.witness.harmed_at = self.now;
                }
                self.wake(Actor::Kubelet);
                self.wake_at(Actor::Leader, self.now + 2000);
                self.watch_quorum();
            }
        }
        let longest = if self.weather.is_brief() { 5000 } else { self.dice.one_of([5000, 70_000]) };
        let end = self.now + self.dice.within(1..longest);
        self.run_until(end);
    }

    pub fn victim(&mut self) -> Option<String> {
        let name = match self.is_static() {
            true => self
                .dice
                .pick(self.api.members.keys().filter(|it| self.sandboxes.contains_key(*it))),
            false => self.dice.pick(self.api.pods.keys()),
        }?
        .clone();
        note!(self, "      of {name}");
        Some(name)
    }

    /// How long a fault lasts: in a wild run, sometimes past the grace.
    fn duration(&mut self) -> Millis {
        let is_long = !self.weather.is_brief() && self.dice.percent(30);
        self.dice.within(500..if is_long { 80_000 } else { 15_000 })
    }

    fn kill(&mut self, name: &str) {
        self.etcd.stop(name);
    }

    fn stop_controller(&mut self) -> Option<()> {
        let (actor, downtime) = (self.dice.one_of(Actor::CONTROLLERS), self.duration());
        note!(self, "      {actor:?} for {downtime} ms");
        self.crash(actor, downtime);
        Some(())
    }

    fn stop_all_controllers(&mut self) -> Option<()> {
        let downtime = self.duration();
        Actor::CONTROLLERS.into_iter().for_each(|actor| self.crash(actor, downtime));
        Some(())
    }

    fn freeze_cache(&mut self) -> Option<()> {
        let actor = self.dice.one_of([
            Actor::Leader,
            Actor::Runner,
            Actor::Publisher,
            Actor::Budgeter,
            Actor::Signer,
        ]);
        let (kind, until) = (self.dice.within(0..3) as usize, self.now + self.duration());
        note!(self, "      kind {kind} of {actor:?} until {until} ms");
        self.caches[actor as usize].frozen_until[kind] = until;
        Some(())
    }

    fn start_second_leader(&mut self) -> Option<()> {
        self.processes[Actor::Usurper as usize].get_or_insert_default();
        self.crash(Actor::Usurper, 1);
        let duration = self.duration();
        self.after(duration, |world| world.processes[Actor::Usurper as usize] = None);
        Some(())
    }

    pub fn delete_member(&mut self, name: &str) {
        let now = Time(self.timestamp(self.now));
        if self.api.members.get(name).is_some_and(|it| it.metadata.deletion_timestamp.is_none()) {
            note!(self, "the EtcdMember {name} is deleted");
            self.edit_member(name, |member| member.metadata.deletion_timestamp = Some(now));
        }
    }

    fn busy_node(&mut self) -> Option<usize> {
        let placed = self.sandboxes.keys().filter_map(|name| Some(self.site.homes.get(name)?.node));
        let nodes = self.api.pods.values().filter_map(|pod| pod.node).chain(placed);
        self.dice.pick(nodes.filter(|node| self.nodes[*node].state == NodeState::Up))
    }

    fn upset_node(&mut self, state: NodeState) -> Option<()> {
        self.busy_node().map(|node| self.upset(node, state))
    }

    pub fn upset(&mut self, node: usize, state: NodeState) {
        let duration = self.duration();
        self.set_node(node, state);
        self.after(duration, move |world| world.set_node(node, NodeState::Up));
    }

    fn cut_all_power(&mut self) -> Option<()> {
        self.on_disk()?;
        for node in 0..self.nodes.len() {
            if self.nodes[node].state == NodeState::Up {
                self.upset(node, NodeState::Off);
            }
        }
        Some(())
    }

    fn kill_node(&mut self) -> Option<()> {
        let node = self.busy_node()?;
        (self.nodes.iter().filter(|node| node.is_gone()).count() < 3).then_some(())?;
        self.set_node(node, NodeState::Dead);
        if self.dice.percent(50) {
            let delay = self.duration();
            self.after(delay, move |world| world.set_node(node, NodeState::Deleted));
        }
        Some(())
    }

    /// It stays dead unless the cluster cannot heal without it.
    fn kill_kubelet(&mut self) -> Option<()> {
        let node = self.busy_node()?;
        self.nodes.iter().all(|node| node.state != NodeState::KubeletDead).then_some(())?;
        self.set_node(node, NodeState::KubeletDead);
        Some(())
    }

    /// One node or all of them, with evictions that keep coming while they are cordoned.
    fn drain(&mut self) -> Option<()> {
        let (node, duration) = (self.busy_node()?, self.duration());
        let nodes = if self.dice.percent(40) { 0..self.nodes.len() } else { node..node + 1 };
        self.nodes[nodes.clone()].iter_mut().for_each(|node| node.cordoned = true);
        self.wake(Actor::Runner);
        for _ in 0..20 {
            let delay = self.dice.within(0..duration);
            self.after(delay, |world| {
                for (name, pod) in world.api.pods.clone().iter() {
                    if pod.node.is_some_and(|node| world.nodes[node].cordoned) {
                        world.evict(name);
                    }
                }
            });
        }
        self.after(duration, move |world| {
            world.nodes[nodes].iter_mut().for_each(|node| node.cordoned = false);
            world.wake(Actor::Runner);
            world.wake(Actor::Kubelet);
        });
        Some(())
    }

    fn fill_nodes(&mut self) -> Option<()> {
        let duration = self.duration();
        self.full = true;
        self.after(duration, |world| {
            world.full = false;
            world.wake(Actor::Kubelet);
        });
        Some(())
    }

    fn fill_all_but_one(&mut self) -> Option<()> {
        let duration = self.duration() + 20_000;
        self.only_room = Some(self.busy_node()?);
        self.after(duration, |world| {
            world.only_room = None;
            world.wake(Actor::Kubelet);
        });
        Some(())
    }

    fn spoil_disk(&mut self, spoil: fn(&mut Disk)) -> Option<()> {
        let name = self.victim()?;
        spoil(self.disks.get_mut(&name).filter(|disk| disk.store.is_some())?);
        self.kill(&name);
        Some(())
    }

    fn delete_claim(&mut self) -> Option<()> {
        let name = self.victim().filter(|name| self.api.claims.contains_key(name))?;
        self.edit_claim(&name, |claim| claim.terminating = true);
        if self.dice.percent(50) {
            self.oust(&name);
        }
        Some(())
    }

    /// A member that serves the cluster, while it has at least this many voters.
    pub fn serving_member(&mut self, voters: usize) -> Option<String> {
        self.log().filter(|log| log.voters().count() >= voters)?;
        let names = self.etcd.servers.keys().filter(|it| self.etcd.serves(it) == self.witness.log);
        self.dice.pick(names).cloned()
    }

    fn is_ours(&self, name: &str) -> bool {
        self.site.setting == Setting::Pods || self.api.members.contains_key(name)
    }

    fn add_stranger(&mut self) -> Option<()> {
        let role = self.dice.one_of([Role::Learner, Role::Voter]);
        (self.site.setting == Setting::Pods || self.api.ledger().founded).then_some(())?;
        let via = self.serving_member(if role == Role::Voter { 3 } else { 1 })?;
        let url = PeerUrl(format!("https://stranger-{}:2380", self.unique()));
        let id = self.etcd.add(&via, &url, role).ok()?;
        note!(self, "      a {role:?}");
        self.witness.strangers.push(id);
        Some(())
    }

    fn remove_by_hand(&mut self) -> Option<()> {
        let (via, name) = (self.serving_member(3)?, self.victim()?);
        let id = self.seat_of(&name)?.id;
        self.etcd.call(&via, &Request::Remove(id)).ok()?;
        self.witness.removed_by_hand.insert(name);
        Some(())
    }

    fn diverge(&mut self) -> Option<()> {
        self.etcd.stores.iter().all(|store| store.flaw == 0).then_some(())?;
        let name = self.serving_member(2).filter(|it| self.is_ours(it))?;
        note!(self, "      of {name}");
        let store = &mut self.etcd.stores[self.etcd.servers[&name].store];
        store.flaw = 0xbad0_0000;
        if self.dice.percent(40) {
            self.etcd.logs[store.log].corrupt.push(store.id);
        }
        Some(())
    }

    fn secede(&mut self) -> Option<()> {
        let name = self.serving_member(3).filter(|it| self.is_ours(it))?;
        note!(self, "      on {name}");
        self.etcd.secede(self.etcd.servers[&name].store);
        Some(())
    }

    /// The objects come back from a backup with new UIDs and no status, onto the same volumes.
    fn restore(&mut self) -> Option<()> {
        self.log().filter(|_| self.may_lose_status())?;
        labels::get(&self.api.cluster.metadata, labels::INCARNATION)?;
        let joins = self.api.cluster.spec.bootstrap.join.is_some();
        let has_voter = || self.api.members.keys().any(|it| self.etcd.serves(it).is_some());
        (self.site.setting == Setting::Pods
            || has_voter()
            || (joins && !self.api.members.is_empty()))
        .then_some(())?;
        let uid = self.unique().to_string();
        self.edit_cluster(|cluster| (cluster.metadata.uid, cluster.status) = (Some(uid), None));
        let loses_pods = self.on_disk().is_some() && self.dice.percent(60);
        let loses_members = loses_pods && self.dice.percent(30) && !self.is_static() && !joins;
        note!(self, "      loses Pods: {loses_pods}, members: {loses_members}");
        self.witness.forget_status();
        for (name, member) in self.api.members.clone().iter() {
            let mut member = Rc::unwrap_or_clone(member.clone());
            (member.metadata.uid, member.status) = (Some(self.unique().to_string()), None);
            // The garbage collector deletes what names an owner that is gone.
            member.metadata.deletion_timestamp =
                self.dice.percent(30).then(|| Time(self.timestamp(self.now)));
            self.put_member(name, (!loses_members).then_some(member));
        }
        for name in self.api.pods.clone().keys().filter(|_| loses_pods) {
            self.oust(name);
        }
        Some(())
    }
}
