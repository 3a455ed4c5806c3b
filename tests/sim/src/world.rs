//! One run: its state, its clock, and who acts next.

use std::{collections::BTreeMap, rc::Rc};

use jiff::Timestamp;
use quorate_core::{EtcdCluster, EtcdClusterSpec, Healing, Medium, Period, Version, names};

use crate::{
    Millis, Tally,
    api::Objects,
    cache::Cache,
    controllers::{Backups, Certificates, HeldStep, Process},
    dice::Dice,
    etcd::Etcd,
    faults::Weather,
    invariants::Witness,
    kubelet::{Disk, Sandbox},
    scheduler::Node,
    site::{Setting, Site},
};

pub const NAMESPACE: &str = "sim";
/// How soon a controller tries again while there is no API.
const RETRY: Millis = 2000;
const NODES: usize = 6;
/// Ten times what the longest run that ends needs.
const MAX_EVENTS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// cluster-membership.
    Leader,
    /// A second cluster-membership, which also believes that it holds the lease.
    Usurper,
    /// member-pods, or every static-pod-agent.
    Runner,
    Publisher,
    Budgeter,
    Signer,
    Snapshots,
    /// Every kubelet, the scheduler and the garbage collectors.
    Kubelet,
}

impl Actor {
    pub const CONTROLLERS: [Self; 7] = [
        Self::Leader,
        Self::Usurper,
        Self::Runner,
        Self::Publisher,
        Self::Budgeter,
        Self::Signer,
        Self::Snapshots,
    ];
}

/// When an actor next runs.
#[derive(Clone, Copy, Default)]
pub struct Alarm {
    pub due: Option<Millis>,
    /// Until then it is down, or waits for a reply, and no event wakes it.
    pub busy_until: Millis,
}

type Event = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub now: Millis,
    pub dice: Dice,
    pub weather: Weather,
    pub api: Objects,
    pub written_at: Millis,
    pub certificates: Certificates,
    pub has_service: bool,
    pub backups: Backups,
    pub etcd: Etcd,
    pub nodes: Vec<Node>,
    pub site: Site,
    pub local_volumes: bool,
    pub volumes_grow: bool,
    /// Whether the scheduler finds no room.
    pub full: bool,
    /// The one node on which it does.
    pub only_room: Option<usize>,
    /// How many zones the nodes are dealt to. With 0 they have no label.
    pub zones: usize,
    /// Whether a policy keeps cluster-membership from every member.
    pub probes_blocked: bool,
    /// Whether the faults have stopped.
    pub is_calm: bool,
    /// By member name, as are the sandboxes.
    pub disks: BTreeMap<String, Disk>,
    pub sandboxes: BTreeMap<String, Sandbox>,
    /// By [`Actor`], as are the caches and the two processes of cluster-membership.
    pub alarms: [Alarm; 8],
    pub caches: [Cache; 7],
    pub processes: [Option<Process>; 2],
    pub held_step: Option<HeldStep>,
    pub events: BTreeMap<(Millis, u64), Event>,
    pub witness: Witness,
    pub tally: Tally,
    pub trace: Option<Vec<String>>,
    pub violation: Option<String>,
    serial: u64,
    handled: u64,
}

pub struct Run {
    pub violation: Option<String>,
    pub tally: Tally,
    /// Empty unless it was asked for.
    pub trace: Vec<String>,
}

pub fn run(seed: u64, traced: bool) -> Run {
    let mut world = World::new(seed, traced);
    world.storm();
    world.calm();
    Run { violation: world.violation, tally: world.tally, trace: world.trace.unwrap_or_default() }
}

impl World {
    fn new(seed: u64, traced: bool) -> Self {
        let mut dice = Dice::new(seed);
        let weather = Weather::choose(&mut dice, Setting::of(seed));
        let version = dice.one_of([Version::new(5, 36), Version::new(6, 17)]);
        let mut spec = EtcdClusterSpec::new(dice.one_of([1, 2, 3, 3, 3, 3, 3, 4, 5, 5]), version);
        if !weather.is_brief() && dice.percent(20) {
            spec.storage.medium = Medium::Memory;
        }
        spec.budget.enabled = dice.percent(90);
        // Small enough that the quota grows with it.
        spec.storage.size = quorate_core::Size::mebibytes(1024);
        spec.tls.ca_overlap = Period::seconds(5);
        spec.healing = Healing {
            grace: Period::seconds(if weather.is_brief() { 300 } else { 20 }),
            join_deadline: Period::seconds(if weather.is_brief() { 600 } else { 40 }),
            consistency_interval: Period::seconds(20),
            recover_when_lost: dice.percent(15),
        };
        spec.placement.leader_zone = dice.percent(10).then(|| "b".to_owned());
        let setting = Setting::of(seed);
        setting.shape(&mut spec);
        let namespace = spec.static_pods.as_ref().map_or(NAMESPACE, |_| names::SYSTEM_NAMESPACE);
        let mut cluster = EtcdCluster::new("c", spec);
        cluster.metadata.namespace = Some(namespace.to_owned());
        (cluster.metadata.uid, cluster.metadata.generation) = (Some("0".to_owned()), Some(1));
        let api = Objects {
            cluster: Rc::new(cluster),
            members: Rc::default(),
            pods: Rc::default(),
            claims: Rc::default(),
            budget: None,
        };
        let mut world = Self {
            now: 0,
            weather,
            written_at: 0,
            certificates: Certificates::default(),
            has_service: false,
            backups: Backups::default(),
            etcd: Etcd::default(),
            nodes: (0..NODES).map(Node::new).collect(),
            site: Site { setting, ..Site::default() },
            local_volumes: dice.percent(60),
            volumes_grow: dice.percent(50),
            full: false,
            only_room: None,
            zones: dice.one_of([0, 2, 3, 3]),
            probes_blocked: false,
            is_calm: false,
            disks: BTreeMap::new(),
            sandboxes: BTreeMap::new(),
            alarms: Default::default(),
            caches: std::array::from_fn(|_| Cache::new(&api)),
            processes: [Some(Process::default()), None],
            held_step: None,
            events: BTreeMap::new(),
            witness: Witness::default(),
            tally: Tally::new(),
            trace: traced.then(Vec::new),
            violation: None,
            serial: 0,
            handled: 0,
            dice,
            api,
        };
        world.etcd.adds_strictly = world.dice.percent(30);
        let EtcdClusterSpec { replicas, storage, budget, .. } = &world.api.cluster.spec;
        let (climate, medium) = (world.weather.climate, storage.medium);
        note!(world, "{climate:?}: {replicas} of {version} on {medium:?}, {budget:?}");
        world.build_site();
        world.set_up_backups();
        world.wake(Actor::Leader);
        world
    }

    pub fn timestamp(&self, time: Millis) -> Timestamp {
        const EPOCH: i64 = 1_800_000_000_000;
        Timestamp::from_millisecond(EPOCH + time.cast_signed()).unwrap_or_default()
    }

    /// A number that has not been given out before.
    pub fn unique(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn count(&mut self, kind: &'static str, name: &'static str) {
        *self.tally.entry((kind, name)).or_default() += 1;
    }

    pub fn fail(&mut self, violation: String) {
        note!(self, "VIOLATION: {violation}");
        self.violation.get_or_insert(violation);
    }

    pub fn after(&mut self, delay: Millis, event: impl FnOnce(&mut Self) + 'static) {
        let key = (self.now + delay, self.unique());
        self.events.insert(key, Box::new(event));
    }

    /// Delivers a watch event.
    pub fn wake(&mut self, actor: Actor) {
        let slowest = if matches!(actor, Actor::Leader | Actor::Kubelet) { 400 } else { 100 };
        let time = self.now + self.dice.within(1..slowest);
        self.wake_at(actor, time);
    }

    pub fn wake_at(&mut self, actor: Actor, time: Millis) {
        let alarm = &mut self.alarms[actor as usize];
        alarm.due = Some(alarm.due.map_or(time, |due| due.min(time)).max(alarm.busy_until));
    }

    /// Has an actor do nothing for a while, and then go on.
    pub fn hold(&mut self, actor: Actor, delay: Millis) {
        let until = self.now + delay;
        self.alarms[actor as usize] = Alarm { due: Some(until), busy_until: until };
    }

    /// Runs everything that is due by `end`, unless an invariant breaks.
    pub fn run_until(&mut self, end: Millis) {
        while self.violation.is_none() {
            let actors = Actor::CONTROLLERS.into_iter().chain([Actor::Kubelet]);
            let alarms = actors.filter_map(|it| Some((self.alarms[it as usize].due?, Some(it))));
            let event = self.events.keys().next().map(|(time, _)| (*time, None));
            let next = alarms.chain(event).min_by_key(|(time, _)| *time);
            let next = next.filter(|(time, _)| *time <= end);
            self.now = next.map_or(end, |(time, _)| time).max(self.now);
            self.etcd.advance(self.now);
            match next {
                None => return,
                Some((_, Some(actor))) => self.act(actor),
                Some((_, None)) => self.events.pop_first().into_iter().for_each(|it| it.1(self)),
            }
            self.watch_quorum();
            self.handled += 1;
            if self.handled == MAX_EVENTS {
                self.fail("the controllers spin".to_owned());
            }
        }
    }

    fn act(&mut self, actor: Actor) {
        self.alarms[actor as usize].due = None;
        match actor {
            Actor::Kubelet if !self.has_api() => {
                self.run_manifests();
                self.wake_at(actor, self.now + RETRY / 2);
            }
            _ if !self.has_api() => {
                self.wake_at(actor, self.now + RETRY);
                self.wake_at(Actor::Kubelet, self.now + RETRY / 2);
            }
            Actor::Leader | Actor::Usurper => self.run_membership(actor),
            Actor::Runner if self.is_static() && !self.api.cluster.is_ending() => self.run_agents(),
            Actor::Runner => self.run_member_pods(),
            Actor::Publisher => self.run_publisher(),
            Actor::Budgeter => self.run_pdb_manager(),
            Actor::Signer => self.run_signer(),
            Actor::Snapshots => self.run_snapshot_manager(),
            Actor::Kubelet => {
                self.run_control_plane();
                self.run_manifests();
                self.run_kubelets();
            }
        }
    }
}
