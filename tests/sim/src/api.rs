//! The API server's objects.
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
    world::{Actor, World},
};

pub type Table<T> = Rc<BTreeMap<String, Rc<T>>>;

#[derive(Clone)]
pub struct Objects {
    /// Once it is gone, this is the manifest that a person will apply again.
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
    pub incarnation: Option<Rc<str>>,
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
    pub incarnation: Option<String>,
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
        Some(object) if is_current(table, name, &object) => None,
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
            hang_up: None,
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

    pub fn has_cluster(&self) -> bool {
        let meta = &self.cluster.metadata;
        meta.deletion_timestamp.is_none() || meta.finalizers.iter().any(|all| !all.is_empty())
    }

    /// The EtcdMembers of the cluster's incarnation.
    pub fn own_members(&self) -> impl Iterator<Item = (&String, &Rc<EtcdMember>)> {
        self.members.iter().filter(|(_, member)| self.cluster.owns(&member.metadata))
    }

    /// The Pods of the cluster's incarnation.
    pub fn own_pods(&self) -> impl Iterator<Item = (&String, &Rc<Pod>)> {
        self.pods.iter().filter(|(_, pod)| pod.incarnation.as_deref() == self.cluster.incarnation())
    }
}

impl World {
    fn wrote(&mut self, watchers: &[Actor]) {
        self.written_at = self.now;
        watchers.iter().for_each(|watcher| self.wake(*watcher));
    }

    pub fn edit_cluster(&mut self, change: impl FnOnce(&mut EtcdCluster)) {
        let cluster = Rc::make_mut(&mut self.api.cluster);
        change(cluster);
        // By this the planner knows the etcd that the API runs on.
        if let Some(log) = self.witness.log.filter(|_| !self.site.api_servers.is_empty()) {
            cluster.metadata.resource_version = Some(self.etcd.newest_revision(log).to_string());
        }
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
        let healthy = self.api.own_pods().map(|(_, pod)| pod).filter(counts).count();
        let needed = budget.min_available + usize::from(pod.status.ready);
        !selects(pod) || pod.node.is_none() || (self.now >= observed_at && healthy >= needed)
    }
}
