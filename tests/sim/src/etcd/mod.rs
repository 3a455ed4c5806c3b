//! A model of etcd: logs, data folders, processes and elections.
//!
//! Raft itself is taken as correct. An entry commits at once if the leader reaches a quorum.

mod membership;
mod restore;
mod upkeep;

use std::collections::BTreeMap;

pub use membership::Refusal;
use quorate_core::{ClusterId, MemberId, PeerUrl, Role, Version, fingerprint, names, quorum};
use quorate_planner::{Answer, Digest, Listed};
pub use restore::Image;

use crate::Millis;

const ELECTION: Millis = 700;
/// The size of a database without history.
pub const SMALL: u64 = 1 << 20;

#[derive(Default)]
pub struct Etcd {
    pub now: Millis,
    pub logs: Vec<Log>,
    pub stores: Vec<Store>,
    /// The running processes, by member name.
    pub servers: BTreeMap<String, Server>,
    /// Whether MemberAdd needs links to all voters, as in older patches, and not just to a quorum.
    pub adds_strictly: bool,
    /// Only a join needs them, and they slow every probe.
    pub lists_client_urls: bool,
    added: u64,
}

/// One committed history. Two of them can have the same cluster ID.
#[derive(Clone)]
pub struct Log {
    pub cluster_id: ClusterId,
    pub seats: Vec<Seat>,
    pub leader: Option<MemberId>,
    pub length: u64,
    pub corrupt: Vec<MemberId>,
    pub no_space: Vec<MemberId>,
    /// The bytes that hold data, and whether most of that is history.
    pub in_use: u64,
    pub has_history: bool,
    /// The minor version that the data is laid out for. An older etcd does not start on it.
    pub minor: u16,
    /// The target of a downgrade, and since when it is enabled.
    downgrade: Option<(Version, Millis)>,
    /// Whether it has ever had a leader.
    pub served: bool,
    /// Whether the client Secret has been given a user.
    admitted: bool,
    /// What it was restored from.
    pub origin: Option<Image>,
    /// The name in etcd of a founder that `static-pod-agent recover` made.
    pub founder_name: Option<String>,
    /// How far its revisions are ahead of its places.
    bump: i64,
    term: u64,
    electable_since: Option<Millis>,
}

/// An entry of the member list.
#[derive(Clone)]
pub struct Seat {
    pub id: MemberId,
    pub url: PeerUrl,
    pub role: Role,
    /// How much of the log the leader knows it to have. 0 until it has started.
    matched: u64,
}

/// What etcd keeps in a data folder.
#[derive(Clone, Copy)]
pub struct Store {
    pub log: usize,
    pub id: MemberId,
    pub applied: u64,
    /// Not 0 if its keyspace differs from what the log says.
    pub flaw: u32,
    /// Of its database, in bytes.
    pub size: u64,
}

pub struct Server {
    pub store: usize,
    pub version: Version,
    /// Since when it can reach its peers.
    linked_since: Option<Millis>,
    /// How long it takes to catch up once it can.
    lag: Millis,
    pub started: Millis,
    /// Whether it takes links that work for broken, as it will until it restarts.
    pub doubts_links: bool,
}

impl Log {
    pub fn voters(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter(|seat| seat.role == Role::Voter)
    }

    pub fn seat(&self, id: MemberId) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.id == id)
    }

    pub fn seat_at(&self, url: &PeerUrl) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.url == *url)
    }

    pub fn quorum(&self) -> usize {
        quorum::of(self.voters().count())
    }
}

impl Etcd {
    /// A founder's first start. Founders with the same token and peers share a log.
    pub fn found(&mut self, token: &str, peers: &[PeerUrl], own: &PeerUrl) -> Option<usize> {
        let id = |url: &PeerUrl| MemberId(fingerprint([token, &url.0].concat().as_bytes()));
        let cluster_id = ClusterId(peers.iter().fold(0, |sum, url| sum ^ id(url).0).rotate_left(9));
        let known = self.logs.iter().position(|log| log.cluster_id == cluster_id);
        let log = known.unwrap_or_else(|| {
            let seat = |url| Seat { id: id(url), url: url.clone(), role: Role::Voter, matched: 0 };
            self.logs.push(Log {
                cluster_id,
                seats: peers.iter().map(seat).collect(),
                leader: None,
                length: 1,
                corrupt: Vec::new(),
                no_space: Vec::new(),
                in_use: SMALL,
                has_history: false,
                minor: 5,
                downgrade: None,
                served: false,
                admitted: false,
                origin: None,
                founder_name: None,
                bump: 0,
                term: 1,
                electable_since: None,
            });
            self.logs.len() - 1
        });
        peers
            .contains(own)
            .then(|| self.new_store(Store { log, id: id(own), applied: 1, flaw: 0, size: SMALL }))
    }

    /// A joiner's first start. It fails unless a peer shows exactly the list that it was given.
    pub fn join(&mut self, peers: &[PeerUrl], own: &PeerUrl) -> Option<usize> {
        let (log, seat) = self.logs.iter().enumerate().find_map(|(index, log)| {
            let same = log.seats.len() == peers.len()
                && peers.iter().all(|url| log.seat_at(url).is_some());
            let answers = log.voters().any(|seat| self.link(index, seat.id).is_some());
            Some((index, log.seat_at(own).filter(|_| same && answers && log.downgrade.is_none())?))
        })?;
        Some(self.new_store(Store { log, id: seat.id, applied: 0, flaw: 0, size: SMALL }))
    }

    fn new_store(&mut self, store: Store) -> usize {
        self.stores.push(store);
        self.stores.len() - 1
    }

    pub fn start(&mut self, name: &str, store: usize, version: Version, lag: Millis) {
        let server = Server {
            store,
            version,
            linked_since: Some(self.now),
            lag,
            started: self.now,
            doubts_links: false,
        };
        self.servers.insert(name.to_owned(), server);
    }

    pub fn stop(&mut self, name: &str) {
        self.servers.remove(name);
        self.advance(self.now);
    }

    /// The launcher restarts an etcd that is not ready, which then answers nothing until it has a leader.
    pub fn hang_up(&mut self, name: &str) {
        let is_ready = self.serves(name).is_some();
        if let Some(server) = self.servers.get_mut(name).filter(|_| !is_ready) {
            (server.lag, server.started, server.doubts_links) = (0, self.now, false);
        }
    }

    pub fn set_linked(&mut self, name: &str, linked: bool) {
        if let Some(server) = self.servers.get_mut(name) {
            server.linked_since = linked.then(|| server.linked_since.unwrap_or(self.now));
        }
        self.advance(self.now);
    }

    /// Restarts a member with --force-new-cluster: it keeps both IDs and drops every peer.
    pub fn secede(&mut self, store: usize) {
        let Store { log, id, applied, .. } = self.stores[store];
        let mut own = Log { leader: None, length: applied, origin: None, ..self.logs[log].clone() };
        own.seats.retain(|seat| seat.id == id);
        self.logs.push(own);
        self.stores[store].log = self.logs.len() - 1;
        self.advance(self.now);
    }

    pub fn store_of(&self, name: &str) -> Option<&Store> {
        Some(&self.stores[self.servers.get(name)?.store])
    }

    fn server(&self, log: usize, id: MemberId) -> Option<&Server> {
        self.servers.values().find(|server| {
            let store = &self.stores[server.store];
            store.id == id && store.log == log
        })
    }

    /// Since when a member runs and can reach its peers.
    fn link(&self, log: usize, id: MemberId) -> Option<Millis> {
        self.server(log, id)?.linked_since
    }

    /// Whether a member takes part in its log. A lone voter needs no network for that.
    fn takes_part(&self, log: usize, seat: &Seat) -> bool {
        self.server(log, seat.id).is_some_and(|server| {
            server.linked_since.is_some()
                || (seat.role == Role::Voter && self.logs[log].voters().count() == 1)
        })
    }

    /// How many voters run and reach each other.
    pub fn present(&self, log: usize) -> usize {
        self.logs[log].voters().filter(|seat| self.takes_part(log, seat)).count()
    }

    /// Whether the log has a leader, or will have one after an election.
    pub fn has_quorum(&self, log: usize) -> bool {
        self.present(log) >= self.logs[log].quorum()
    }

    /// Lets time pass: elections end, members catch up, and removed members exit.
    pub fn advance(&mut self, now: Millis) {
        self.now = now;
        for log in 0..self.logs.len() {
            self.elect(log);
            self.replicate(log);
            self.settle_version(log);
        }
        let is_told = |(_, server): &(&String, &Server)| {
            let Store { log, id, .. } = self.stores[server.store];
            self.logs[log].seat(id).is_none()
                && server.linked_since.is_some()
                && self.present(log) > 0
        };
        if let Some(name) = self.servers.iter().find(is_told).map(|(name, _)| name.clone()) {
            self.stop(&name);
        }
    }

    fn elect(&mut self, index: usize) {
        let log = &self.logs[index];
        let quorate = self.has_quorum(index);
        let leader = log.leader.and_then(|id| log.seat(id));
        if quorate && leader.is_some_and(|seat| self.takes_part(index, seat)) {
            return;
        }
        let since = quorate.then(|| log.electable_since.unwrap_or(self.now));
        let candidates = log.voters().filter(|seat| self.takes_part(index, seat));
        let winner = candidates
            .max_by_key(|seat| (seat.matched, seat.id.0.rotate_left(log.term as u32 * 7)))
            .filter(|_| since.is_some_and(|since| self.now >= since + ELECTION))
            .map(|seat| seat.id);
        let log = &mut self.logs[index];
        (log.leader, log.electable_since) = (winner, since.filter(|_| winner.is_none()));
        if winner.is_some() {
            (log.term, log.served) = (log.term + 1, true);
        }
    }

    fn replicate(&mut self, index: usize) {
        let Some(leader) = self.logs[index].leader else { return };
        let Some(source) = self.server(index, leader) else { return };
        let (Store { flaw, size, .. }, leader_linked) =
            (self.stores[source.store], source.linked_since.is_some());
        let log = &mut self.logs[index];
        for server in self.servers.values() {
            let store = &mut self.stores[server.store];
            let seat = log.seats.iter_mut().find(|seat| seat.id == store.id && store.log == index);
            let Some(seat) = seat else { continue };
            let lag = if seat.role == Role::Learner { server.lag } else { 0 };
            let follows = server.linked_since.is_some_and(|since| self.now >= since + lag);
            if seat.id == leader || (follows && leader_linked) {
                // A joiner gets a snapshot of the leader's keyspace, right or wrong.
                if store.applied == 0 {
                    (store.flaw, store.size) = (flaw, size);
                }
                (store.applied, seat.matched) = (log.length, log.length);
            }
        }
    }

    /// The log of a member that knows its leader.
    fn led(&self, name: &str) -> Option<usize> {
        let store = self.store_of(name)?;
        let log = &self.logs[store.log];
        let leader = log.seat(log.leader?)?;
        let linked = |id| self.link(store.log, id).is_some();
        log.seat(store.id)?;
        (leader.id == store.id || (linked(store.id) && linked(leader.id))).then_some(store.log)
    }

    /// The log of a member that serves linearizable reads.
    pub fn serves(&self, name: &str) -> Option<usize> {
        let log = self.led(name)?;
        let seat = self.logs[log].seat(self.store_of(name)?.id)?;
        (seat.role == Role::Voter).then_some(log)
    }

    fn commit(&mut self, log: usize) {
        self.logs[log].length += 1;
        self.advance(self.now);
    }

    /// A client's write. Returns the log and the place in it.
    pub fn put(&mut self, via: &str) -> Option<(usize, u64)> {
        let log = self.serves(via)?;
        self.commit(log);
        Some((log, self.logs[log].length))
    }

    /// What a probe learns. A member that has not met a leader since it started answers nothing.
    pub fn probe(&self, name: &str) -> Option<Answer> {
        let (server, store) = (self.servers.get(name)?, self.store_of(name)?);
        let log = &self.logs[store.log];
        let led = self.led(name).is_some();
        // Whether it had met one is left to its lag, which is as good as a coin.
        if store.applied == 0 || (!led && (!log.served || server.lag.is_multiple_of(2))) {
            return None;
        }
        let listed =
            |it: &Seat| Listed { id: it.id, peer_urls: vec![it.url.clone()], role: it.role };
        // A member advertises its client URL when it first starts.
        let client_url = |it: &Seat| {
            let (host, port) = names::host_and_port(&it.url.0).filter(|_| it.matched > 0)?;
            Some((it.id, names::url(host, port - 1)))
        };
        let advertised = log.seats.iter().filter(|_| self.lists_client_urls);
        let says_more = server.version.minor >= 6;
        Some(Answer {
            cluster_id: log.cluster_id,
            id: store.id,
            leader: log.leader.filter(|_| led),
            term: log.term,
            role: log.seat(store.id).map_or(Role::Voter, |seat| seat.role),
            version: Some(server.version),
            storage_version: says_more.then(|| Version::new(log.minor, 0)),
            downgrade: log.downgrade.map(|(to, _)| to).filter(|_| says_more),
            db_size: store.size.max(log.in_use),
            db_size_in_use: log.in_use,
            revision: self.revision(store),
            corrupt: log.corrupt.clone(),
            no_space: log.no_space.clone(),
            has_history: log.has_history,
            list: self.serves(name).map(|_| log.seats.iter().map(listed).collect()),
            client_urls: advertised.filter_map(client_url).collect(),
            lone_name: log.founder_name.clone().filter(|_| log.seats.len() == 1),
            caught_up: led && store.applied == log.length,
            // Half of the snapshots have users of their own.
            admits_client: Some(log.admitted || log.cluster_id.0.is_multiple_of(2)),
        })
    }

    /// HashKV, after a linearizable read.
    pub fn hash(&self, name: &str, revision: i64) -> Option<Digest> {
        self.serves(name)?;
        let store = self.store_of(name)?;
        Some(match self.revision(store) < revision {
            true => Digest::Behind,
            false => Digest::Hash { hash: revision as u32 ^ store.flaw, compact_revision: 0 },
        })
    }
}
