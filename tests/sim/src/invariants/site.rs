//! Checks on static pods, API servers and the old members of a joined etcd.

use quorate_core::{Cause, Ledger, Phase};
use quorate_planner::Request;

use super::OVERTAKEN;
use crate::{
    Millis,
    scheduler::NOT_READY,
    site::{ApiServer, Setting},
    world::World,
};

impl World {
    /// Whether an API server gets through to a quorum, or will after an election.
    pub fn api_stands(&self) -> bool {
        let stands = |name: &String| {
            let node = self.site.homes.get(name).map(|home| &self.nodes[home.node]);
            self.votes(name) && node.is_some_and(|node| node.reaches_peers())
        };
        self.site.api_servers.iter().any(|it| self.gets_through(it, stands)) && self.is_quorate()
    }

    /// A Node and its mirror Pods show a fault late, so a look after it may still have missed it.
    pub(super) fn judge_api(&mut self, before: bool, look: Millis, what: impl FnOnce() -> String) {
        if !before || self.api_stands() || self.log().is_none_or(|log| log.voters().count() < 3) {
            return;
        }
        if self.is_overtaken(look) || self.witness.harmed_at + NOT_READY >= look {
            note!(self, "{} cost the API, excused: {OVERTAKEN}", what());
            self.count("excused", OVERTAKEN);
        } else {
            self.fail(format!("{} left no API server serving", what()));
        }
    }

    pub fn judge_api_restart(&mut self, before: bool, index: usize) {
        let mut servers = self.site.api_servers.iter().enumerate();
        // One that lists only old members that have left could be any etcd's, and is left alone.
        let is_ours = |server: &ApiServer| {
            let mut homes =
                self.api.ledger().members.iter().filter_map(|it| self.site.homes.get(&it.name));
            self.site.setting == Setting::Adoption || homes.any(|home| server.homes.contains(home))
        };
        if servers
            .any(|(other, it)| other != index && self.nodes[it.node].reaches_api() && is_ours(it))
        {
            self.judge_api(before, self.witness.directed_at, || {
                "an API server's restart".to_owned()
            });
        } else {
            self.count("excused", "the only API server needs a new list");
        }
    }

    /// The kubelet stops a static pod, because its manifest changed for this order.
    pub fn stop_static_pod(&mut self, name: &str, serial: u64) {
        let decided = self.witness.orders.get(&(name.to_owned(), serial)).copied();
        let look = decided.map_or(self.now, |it| it.at);
        let excuse = match decided.is_some_and(|it| it.pauses) {
            true => Some("the spec asks for a pause"),
            false => self.is_overtaken(look).then_some(OVERTAKEN),
        };
        let (before, had_api) = (self.footing(), self.api_stands());
        self.etcd.stop(name);
        self.judge(before, excuse, || format!("stopping {name}"));
        if !decided.is_some_and(|it| it.pauses) {
            self.judge_api(had_api, look, || format!("stopping {name}"));
        }
    }

    pub fn check_set_aside(&mut self, name: &str, may_be_pruned: bool) {
        let has_data = self.disks.get(name).is_some_and(|disk| disk.store.is_some());
        let is_fenced = self.witness.recovery.fenced.contains(name);
        if self.etcd.servers.contains_key(name) {
            self.fail(format!("the data of {name} was set aside while its etcd runs"));
        } else if !is_fenced && self.has_listed_data(name) {
            self.fail(format!("the data of {name} was set aside while etcd lists it"));
        } else if has_data && may_be_pruned {
            self.check_deletion(name);
        }
    }

    fn has_listed_data(&self, name: &str) -> bool {
        let store = self.disks.get(name).and_then(|disk| disk.store);
        let id = store.map(|store| self.etcd.stores[store].id);
        id.is_some_and(|id| self.log().is_some_and(|log| log.seat(id).is_some()))
    }

    /// `ledger` is about to be written.
    pub fn check_site(&mut self, look: Millis, ledger: &Ledger) {
        if ledger.api_server != self.api.ledger().api_server {
            self.witness.directed_at = look;
        }
        let is_touched = |name: &&String| {
            ledger
                .member(name)
                .is_some_and(|it| it.phase != Phase::Active && it.cause != Some(Cause::Unlisted))
        };
        if let Some(name) = self.site.old.iter().find(is_touched).filter(|_| !self.is_complete()) {
            self.fail(format!("the old member {name} was touched before the join was complete"));
        }
    }

    pub(super) fn check_call(&mut self, request: &Request) {
        let removes_old = self.old_seats().any(|(_, seat)| *request == Request::Remove(seat.id));
        if removes_old && !self.is_complete() {
            self.fail("an old member was removed before the join was complete".to_owned());
        }
    }

    /// Whether an old voter is down, which no Pod under the budget shows.
    pub(super) fn misses_old_member(&self) -> bool {
        self.old_seats().any(|(name, _)| self.etcd.serves(name) != self.witness.log)
    }

    /// Whether all that is left of a member is on a dead node.
    pub fn is_left_behind(&self, name: &str) -> bool {
        self.site.homes.get(name).is_some_and(|home| self.nodes[home.node].is_gone())
            && self.seat_of(name).is_none()
    }

    /// What a static member lacks in the end.
    pub fn lack_of_static_pod(&self, name: &str) -> Option<&'static str> {
        let (spec, ledger) = (&self.api.cluster.spec, self.api.ledger());
        let (home, pod) = (self.site.homes[name], &self.sandboxes[name].pod);
        let manages = spec.static_pods.as_ref().is_some_and(|it| it.manage_api_servers);
        let mut servers = self.site.api_servers.iter().filter(|server| {
            !self.nodes[server.node].is_gone() && self.gets_through(server, |it| self.votes(it))
        });
        let has_guard = self.api.pods.get(name).is_some_and(|guard| guard.status.ready);
        if !self.is_current(&pod.revision) {
            Some("a static pod runs an old configuration")
        } else if spec.bootstrap.adopt.is_some()
            && ledger.inherited_args.as_ref().is_none_or(Vec::is_empty)
        {
            Some("the user's own flags are lost")
        } else if !self.nodes[home.node].selected {
            Some("a member stays on a node that is not selected")
        } else if has_guard != spec.budget.enabled {
            Some("a guard is wrong")
        } else if manages && servers.any(|server| !server.homes.contains(&home)) {
            Some("an API server lacks a member")
        } else {
            None
        }
    }
}
