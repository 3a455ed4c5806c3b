//! The script's lines, on the model.

use std::collections::BTreeMap;

use quorate_core::{MemberId, PeerUrl, Role, Version};
use quorate_planner::{Listed, Request};
use quorate_sim::etcd::{Etcd, Image};

use crate::{Call, Data, FOUNDERS, Name, Reply, Source, Via, View};

pub struct Model {
    etcd: Etcd,
    version: Version,
    stores: BTreeMap<Name, usize>,
    ids: BTreeMap<Name, MemberId>,
    /// Each with the data as it was right after it.
    keys: BTreeMap<&'static str, Image>,
    snapshot: Option<Image>,
}

fn url(name: Name) -> PeerUrl {
    PeerUrl(name.to_owned())
}

impl Model {
    pub fn new(version: Version) -> Self {
        let (stores, ids, keys) = Default::default();
        let mut model = Self { etcd: Etcd::default(), version, stores, ids, keys, snapshot: None };
        for name in FOUNDERS {
            let store = model.etcd.found("token", &FOUNDERS.map(url), &url(name)).unwrap();
            model.ids.insert(name, model.etcd.stores[store].id);
            model.stores.insert(name, store);
            model.start(name);
        }
        model.pass(10);
        model
    }

    pub fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds * 10 {
            self.etcd.advance(self.etcd.now + 100);
        }
    }

    pub fn start(&mut self, name: Name) {
        self.etcd.start(name, self.stores[name], self.version, 0);
    }

    pub fn kill(&mut self, name: Name) {
        self.etcd.stop(name);
    }

    pub fn force_new_cluster(&mut self, name: Name) {
        self.etcd.secede(self.stores[name]);
    }

    pub fn join(&mut self, name: Name, peers: &[Name]) {
        let peers: Vec<_> = peers.iter().copied().map(url).collect();
        if let Some(store) = self.etcd.join(&peers, &url(name)) {
            self.stores.insert(name, store);
            self.start(name);
        }
    }

    pub fn write(&mut self) {
        self.etcd.put("a").unwrap();
    }

    fn image(&self, name: Name) -> Image {
        self.etcd.image(&self.etcd.stores[self.stores[name]])
    }

    pub fn put(&mut self, name: Name, key: &'static str) {
        self.etcd.put(name).unwrap();
        self.keys.insert(key, self.image(name));
    }

    pub fn take_snapshot(&mut self, name: Name) {
        self.snapshot = Some(self.image(name));
    }

    pub fn rebuild(&mut self, name: Name, source: Source) {
        let image = match source {
            Source::Survivor(survivor) => self.image(survivor),
            Source::Snapshot => self.snapshot.unwrap(),
        };
        let store = self.etcd.restore(image, name, &url(name)).unwrap();
        self.ids.insert(name, self.etcd.stores[store].id);
        self.stores.insert(name, store);
        self.start(name);
    }

    /// Of a member that has just been rebuilt.
    pub fn data(&self, name: Name) -> Data {
        let log = &self.etcd.logs[self.etcd.store_of(name).unwrap().log];
        let origin = log.origin.unwrap();
        let kept = self.keys.iter().filter(|(_, written)| {
            written.cluster_id == origin.cluster_id && written.revision <= origin.revision
        });
        Data {
            keys: kept.map(|(key, _)| (*key).to_owned()).collect(),
            has_founders_cluster_id: log.cluster_id == self.etcd.logs[0].cluster_id,
            is_ahead: self.keys.values().all(|it| it.revision < self.image(name).revision),
        }
    }

    pub fn ask(&mut self, via: Via, call: Call) -> Reply {
        let with_lead = |leads: bool| {
            let mut answers = FOUNDERS.iter().filter_map(|it| Some((*it, self.etcd.probe(it)?)));
            answers.find(|(_, it)| (it.leader == Some(it.id)) == leads).unwrap().0
        };
        let via = match via {
            Via::Member(name) => name,
            Via::Leader => with_lead(true),
            Via::Follower => with_lead(false),
        };
        let id = |name| self.ids.get(name).copied().unwrap_or(MemberId(1));
        let (name, role) = match call {
            Call::AddLearner(name) => (name, Role::Learner),
            Call::AddVoter(name) => (name, Role::Voter),
            Call::Promote(name) => return self.etcd.call(via, &Request::Promote(id(name))),
            Call::Remove(name) => return self.etcd.call(via, &Request::Remove(id(name))),
            Call::MoveLeader(name) => return self.etcd.call(via, &Request::MoveLeader(id(name))),
        };
        self.ids.insert(name, self.etcd.add(via, &url(name), role)?);
        Ok(())
    }

    pub fn listed(&self) -> Vec<Name> {
        self.view()["a"].iter().flat_map(BTreeMap::keys).copied().collect()
    }

    pub fn view(&self) -> View {
        let named = |entry: &Listed| {
            (*self.ids.iter().find(|(_, id)| **id == entry.id).unwrap().0, entry.role)
        };
        let list = |name| Some(self.etcd.probe(name)?.list?.iter().map(named).collect());
        let running = self.stores.keys().filter(|name| self.etcd.servers.contains_key(**name));
        running.map(|name| (*name, list(name))).collect()
    }
}
