//! An etcd that accepts every call, and whose learners catch up at once.

use std::collections::BTreeMap;

use quorate_core::{
    ClusterId, EtcdCluster, EtcdMember, Health, MemberId, PeerUrl, Role, Version, fingerprint,
    names, quorum,
};

use crate::decision::Request;
use crate::observe::{Answer, Hosts, Listed, Look, Target, ledger, peer_url, seeds, targets};

pub(super) struct Etcd {
    id: ClusterId,
    list: Vec<Listed>,
    leader: Option<MemberId>,
    /// The servers that run, by peer URL.
    servers: BTreeMap<String, Server>,
    downgrade: Option<Version>,
}

struct Server {
    version: Option<Version>,
    size: u64,
    in_use: u64,
}

impl Etcd {
    pub fn new(cluster: &EtcdCluster, running: &[(PeerUrl, Version)]) -> Self {
        let ledger = ledger(cluster);
        let mut etcd = Self {
            id: ledger.cluster_id.unwrap_or(ClusterId(1)),
            list: Vec::new(),
            leader: ledger.members.iter().find(|it| it.leader).and_then(|it| it.id),
            servers: BTreeMap::new(),
            downgrade: ledger.downgrade,
        };
        for record in &ledger.members {
            let url = peer_url(cluster, &record.name, &record.place);
            if record.health != Health::Silent {
                let [size, in_use] =
                    [record.db_size, record.db_size_in_use].map(Option::unwrap_or_default);
                etcd.servers
                    .insert(url.0.clone(), Server { version: record.version, size, in_use });
            }
            if let Some((id, role)) = record.id.zip(record.role) {
                etcd.list.push(Listed { id, peer_urls: vec![url], role });
            }
        }
        for it in &ledger.strangers {
            etcd.list.push(Listed { id: it.id, peer_urls: it.peer_urls.clone(), role: it.role });
        }
        for (url, version) in running {
            etcd.add(url, Role::Voter);
            etcd.start(url, *version);
        }
        etcd
    }

    fn entry(&self, url: &PeerUrl) -> Option<&Listed> {
        self.list.iter().find(|entry| entry.peer_urls.contains(url))
    }

    pub fn add(&mut self, url: &PeerUrl, role: Role) {
        if self.entry(url).is_none() {
            let id = MemberId(fingerprint(url.0.as_bytes()) ^ self.id.0);
            self.list.push(Listed { id, peer_urls: vec![url.clone()], role });
        }
    }

    /// Another cluster takes the place of this one.
    pub fn rebuild(&mut self) {
        self.id.0 = self.id.0.wrapping_add(1);
        self.list.clear();
    }

    pub fn start(&mut self, url: &PeerUrl, version: Version) {
        self.servers.insert(url.0.clone(), Server { version: Some(version), size: 0, in_use: 0 });
        if self.servers.values().all(|it| it.version.map(Version::series) == self.downgrade) {
            self.downgrade = None;
        }
    }

    pub fn stop(&mut self, url: &PeerUrl) {
        self.servers.remove(&url.0);
    }

    pub fn runs(&self, url: &PeerUrl) -> bool {
        self.servers.contains_key(&url.0)
    }

    pub fn serve(&mut self, request: Request) {
        match request {
            Request::AddLearner(url) => self.add(&url, Role::Learner),
            Request::Promote(id) => {
                self.list.iter_mut().filter(|it| it.id == id).for_each(|it| it.role = Role::Voter);
            }
            Request::Remove(id) => self.list.retain(|entry| entry.id != id),
            Request::MoveLeader(id) => self.leader = Some(id),
            Request::Downgrade(to) => self.downgrade = Some(to),
            Request::CancelDowngrade => self.downgrade = None,
            Request::Defragment
            | Request::Admit(_)
            | Request::Disarm(_)
            | Request::DisarmNoSpace(_)
            | Request::Compact(_) => {}
        }
    }

    pub fn look(&mut self, cluster: &EtcdCluster, members: &[&EtcdMember], hosts: &Hosts) -> Look {
        let voters = || self.list.iter().filter(|entry| entry.role == Role::Voter);
        let up: Vec<_> = voters()
            .filter(|it| it.peer_urls.iter().any(|url| self.runs(url)))
            .map(|it| it.id)
            .collect();
        let is_quorate = up.len() >= quorum::of(voters().count());
        let stays = self.leader.filter(|leader| up.contains(leader));
        self.leader = stays.or(up.first().copied()).filter(|_| is_quorate);

        let peer_url = |target: &Target<'_>| {
            let placed = ledger(cluster).member(target.name).and_then(|it| it.place.peer_url());
            let member = members.iter().find(|it| it.metadata.name.as_deref() == Some(target.name));
            let known = placed.or(member.map(|it| &it.spec.peer_url));
            let on_node = || Some(names::url(target.address, cluster.static_pods()?.ports.peer));
            known.cloned().or_else(|| on_node().map(PeerUrl))
        };
        let all = [targets(cluster, members), seeds(cluster, hosts)].concat();
        all.iter()
            .filter_map(|it| Some((it.name.to_owned(), self.answer(&peer_url(it)?, it.port)?)))
            .collect()
    }

    fn answer(&self, url: &PeerUrl, client_port: u16) -> Option<Answer> {
        let (entry, server) = (self.entry(url)?, self.servers.get(&url.0)?);
        let client_url = |it: &Listed| {
            Some((
                it.id,
                names::url(names::host_and_port(&it.peer_urls.first()?.0)?.0, client_port),
            ))
        };
        Some(Answer {
            cluster_id: self.id,
            id: entry.id,
            leader: self.leader,
            term: 1,
            role: entry.role,
            version: server.version,
            storage_version: self.downgrade.or(server.version.map(Version::series)),
            downgrade: self.downgrade,
            db_size: server.size,
            db_size_in_use: server.in_use,
            revision: 1,
            corrupt: Vec::new(),
            no_space: Vec::new(),
            has_history: false,
            list: (self.leader.is_some() && entry.role == Role::Voter).then(|| self.list.clone()),
            client_urls: self.list.iter().filter_map(client_url).collect(),
            lone_name: None,
            caught_up: true,
            admits_client: Some(true),
        })
    }
}
