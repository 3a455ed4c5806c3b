//! The API server's objects, and a controller's cache of them.
//!
//! Every write makes a new `Rc`, so the pointer serves as the resourceVersion.

use std::{collections::BTreeMap, rc::Rc};

use quorate_core::{
    Action, EtcdCluster, EtcdClusterStatus, EtcdMember, FirstStart, Ledger, MemberConfig, Order,
    Problem, Role, Size,
};
use quorate_launcher::{Permit, Verdict};
use quorate_pdb_manager::Budget;

use crate::{
    Millis,
    dice::Dice,
    world::{Actor, World},
};

pub type Table<T> = Rc<BTreeMap<String, Rc<T>>>;

#[derive(Clone)]
pub struct Objects {
    pub cluster: Rc<EtcdCluster>,
    pub members: Table<EtcdMember>,
    pub pods: Table<Pod>,
    pub claims: Table<Claim>,
    /// With the time from which the disruption controller has observed it.
    pub budget: Option<(Budget, Millis)>,
}

#[derive(Clone)]
pub struct Pod {
    pub uid: String,
    /// The UID of its EtcdMember.
    pub owner: Option<String>,
    pub config: Rc<MemberConfig>,
    pub revision: String,
    pub first_start: Option<Rc<FirstStart>>,
    /// Whether it makes its data from a snapshot or a survivor.
    pub has_source: bool,
    pub role: Option<Role>,
    pub permit: Permit,
    pub serving: bool,
    pub node: Option<usize>,
    pub terminating: bool,
    /// Whether someone other than Quorate deleted it.
    pub ousted: bool,
    pub status: PodStatus,
}

#[derive(Clone, Default, PartialEq)]
pub struct PodStatus {
    pub ip: Option<String>,
    pub running: bool,
    pub ready: bool,
    pub restarts: u32,
    pub verdict: Option<Verdict>,
    pub trouble: Option<Problem>,
}

#[derive(Clone)]
pub struct Claim {
    pub class: String,
    pub size: Size,
    pub created: Millis,
    pub bound: bool,
    /// The node that its volume is tied to.
    pub node: Option<usize>,
    pub terminating: bool,
    pub set_aside: bool,
}

pub fn put<T>(table: &mut Table<T>, name: &str, object: Option<Rc<T>>) {
    match object {
        Some(object) => Rc::make_mut(table).insert(name.to_owned(), object),
        None => Rc::make_mut(table).remove(name),
    };
}

fn edit<T: Clone>(table: &mut Table<T>, name: &str, change: impl FnOnce(&mut T)) {
    if let Some(object) = Rc::make_mut(table).get_mut(name) {
        change(Rc::make_mut(object));
    }
}

/// Whether a compare-and-swap on `seen` would land.
pub fn is_current<T>(table: &Table<T>, name: &str, seen: &Rc<T>) -> bool {
    table.get(name).is_some_and(|live| Rc::ptr_eq(live, seen))
}

impl Pod {
    /// From a manifest that Quorate did not write. It has no revision.
    pub fn foreign(config: MemberConfig) -> Self {
        let order = Order {
            serial: 0,
            action: Action::Run,
            publish: None,
            interruption: None,
            first_start: None,
            config,
        };
        Self { revision: String::new(), ..Self::new(0, None, &order, None, Permit::Withheld) }
    }

    pub fn is_foreign(&self) -> bool {
        self.revision.is_empty()
    }
}

impl Objects {
    pub fn ledger(&self) -> &Ledger {
        quorate_planner::ledger(&self.cluster)
    }
}

impl World {
    fn wrote(&mut self, watchers: &[Actor]) {
        self.written_at = self.now;
        watchers.iter().for_each(|watcher| self.wake(*watcher));
    }

    pub fn edit_cluster(&mut self, change: impl FnOnce(&mut EtcdCluster)) {
        change(Rc::make_mut(&mut self.api.cluster));
        use Actor::*;
        self.wrote(&[Leader, Usurper, Runner, Publisher, Budgeter, Signer]);
        if self.api.cluster.spec.backup.is_some() {
            self.wake(Snapshots);
        }
    }

    pub fn edit_status(&mut self, change: impl FnOnce(&mut EtcdClusterStatus)) {
        self.edit_cluster(|cluster| change(cluster.status.get_or_insert_default()));
    }

    pub fn put_member(&mut self, name: &str, member: Option<EtcdMember>) {
        put(&mut self.api.members, name, member.map(Rc::new));
        self.edit_member(name, |_| {});
    }

    pub fn edit_member(&mut self, name: &str, change: impl FnOnce(&mut EtcdMember)) {
        use Actor::*;
        edit(&mut self.api.members, name, change);
        self.wrote(&[Leader, Usurper, Runner, Publisher, Signer]);
        if self.is_static() {
            self.wake(Budgeter);
        }
    }

    pub fn put_pod(&mut self, name: &str, pod: Option<Pod>) {
        put(&mut self.api.pods, name, pod.map(Rc::new));
        self.edit_pod(name, |_| {});
    }

    pub fn edit_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        edit(&mut self.api.pods, name, change);
        self.wrote(&[Actor::Runner, Actor::Publisher, Actor::Budgeter, Actor::Kubelet]);
    }

    pub fn put_claim(&mut self, name: &str, claim: Option<Claim>) {
        put(&mut self.api.claims, name, claim.map(Rc::new));
        self.edit_claim(name, |_| {});
    }

    pub fn edit_claim(&mut self, name: &str, change: impl FnOnce(&mut Claim)) {
        edit(&mut self.api.claims, name, change);
        self.wrote(&[Actor::Runner, Actor::Kubelet]);
    }

    pub fn put_budget(&mut self, budget: Option<Budget>) {
        self.api.budget = budget.map(|budget| (budget, self.now + self.dice.within(1..100)));
        self.wrote(&[Actor::Budgeter, Actor::Runner]);
    }

    /// Whether the Eviction API lets this Pod go.
    pub fn may_evict(&self, pod: &Pod) -> bool {
        let Some((budget, observed_at)) = self.api.budget else { return true };
        let selects = |pod: &Pod| match pod.role {
            Some(Role::Voter) => true,
            Some(Role::Learner) => budget.covers_learners,
            None => false,
        };
        let counts = |pod: &&Rc<Pod>| selects(pod) && pod.status.ready && !pod.terminating;
        let healthy = self.api.pods.values().filter(counts).count();
        let needed = budget.min_available + usize::from(pod.status.ready);
        !selects(pod) || pod.node.is_none() || (self.now >= observed_at && healthy >= needed)
    }
}

/// Each kind has its own watch, so each lags by itself. None ever goes back in time.
pub struct Cache {
    pub seen: Objects,
    /// For the cluster, members, Pods and claims.
    pub frozen_until: [Millis; 4],
}

impl Cache {
    pub fn new(live: &Objects) -> Self {
        Self { seen: live.clone(), frozen_until: [0; 4] }
    }

    /// Returns when to try again, if it is still behind.
    pub fn refresh(&mut self, live: &Objects, now: Millis, dice: &mut Dice) -> Option<Millis> {
        fn follow<T>(seen: &mut Rc<T>, live: &Rc<T>, until: Millis, now: Millis) -> Option<Millis> {
            if now >= until {
                *seen = live.clone();
            }
            (!Rc::ptr_eq(seen, live)).then_some(until)
        }
        if dice.percent(15) {
            let until = &mut self.frozen_until[dice.within(0..4) as usize];
            *until = (*until).max(now + dice.within(1..100));
        }
        let (seen, until) = (&mut self.seen, self.frozen_until);
        let behind = [
            follow(&mut seen.cluster, &live.cluster, until[0], now),
            follow(&mut seen.members, &live.members, until[1], now),
            follow(&mut seen.pods, &live.pods, until[2], now),
            follow(&mut seen.claims, &live.claims, until[3], now),
        ];
        behind.into_iter().flatten().min()
    }
}
