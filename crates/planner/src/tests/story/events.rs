//! What can happen to a cluster between two rounds.

use super::*;

impl Story {
    pub fn after(mut self, seconds: i64) -> Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    /// Its launcher says how much data it has.
    pub fn has_received(self, name: &str, bytes: u64) -> Self {
        self.reports(name, Arrived { bytes, transfer: None })
    }

    pub fn reports(mut self, name: &str, arrived: Arrived) -> Self {
        let look = self.look();
        let members: Vec<_> = self.members.values().collect();
        self.progress.note(
            (&self.cluster, &members),
            &look,
            &[(name.into(), arrived)].into(),
            self.now,
        );
        self
    }

    /// A round's first look, at which no launcher answers.
    pub fn noted(self) -> Self {
        self.has_received("", 0)
    }

    pub fn controller_restarts(mut self) -> Self {
        self.watching_since = self.now;
        self
    }

    pub fn spec(mut self, change: impl FnOnce(&mut EtcdClusterSpec)) -> Self {
        change(&mut self.cluster.spec);
        self
    }

    pub fn scaled(self, replicas: i32) -> Self {
        self.spec(|spec| spec.replicas = replicas)
    }

    pub fn flag(self, flag: &str) -> Self {
        self.spec(|spec| spec.etcd.extra_args = vec![flag.into()])
    }

    /// The members run what the first release made of this spec.
    pub fn of_the_first_edition(mut self) -> Self {
        let has = self.members.values().next().unwrap().order().unwrap().config.clone();
        let config = quorate_core::MemberConfig { edition: 0, ..has };
        for record in &mut self.cluster.status.as_mut().unwrap().ledger.members {
            record.revision = record.revision.as_ref().map(|_| config.revision());
        }
        for status in self.members.values_mut().filter_map(|member| member.status.as_mut()) {
            status.assignment.order.as_mut().unwrap().config = config.clone();
            status.runtime.as_mut().unwrap().revision = Some(config.revision());
        }
        self
    }

    pub fn labelled(mut self) -> Self {
        self.cluster.metadata.labels = Some([(labels::INCARNATION.into(), "life".into())].into());
        self
    }

    /// The objects come back from a backup, without what cluster-membership wrote in status.
    pub fn restored(mut self) -> Self {
        self.cluster.status.get_or_insert_default().ledger = Ledger::default();
        for member in self.members.values_mut() {
            member.metadata.labels = None;
            member.status.get_or_insert_default().assignment = Assignment::default();
        }
        self
    }

    pub fn labelled_voter(mut self, name: &str) -> Self {
        self.object(name).metadata.labels = Some([(labels::ROLE.into(), "voter".into())].into());
        self
    }

    pub fn stale_order(mut self, name: &str, action: Action, serial: u64) -> Self {
        let order = Order { action, serial, ..self.order(name).clone() };
        self.object(name).status.get_or_insert_default().assignment.order = Some(order);
        self
    }

    pub fn runtime(mut self, name: &str, change: impl FnOnce(&mut Runtime)) -> Self {
        change(self.object(name).status.get_or_insert_default().runtime.get_or_insert_default());
        self
    }

    pub fn problem(self, name: &str, reason: ProblemReason) -> Self {
        self.runtime(name, |runtime| runtime.problem = Some(Problem::new(reason, "")))
    }

    pub fn deleted(mut self, name: &str) -> Self {
        self.object(name).metadata.deletion_timestamp = Some(Time(self.now));
        self
    }

    pub fn listed(mut self, name: &str, role: Role) -> Self {
        let peer_urls = vec![names::peer_url(name, "ns")];
        self.list.push(Listed { id: id(name), peer_urls, role });
        self
    }

    pub fn unlisted(mut self, name: &str) -> Self {
        self.list.retain(|entry| entry.id != id(name));
        self
    }

    /// Someone removes it and adds a voter with the same peer URL.
    pub fn renumbered(mut self, name: &str) -> Self {
        self.list.iter_mut().filter(|it| it.id == id(name)).for_each(|it| it.id.0 += 1);
        self
    }

    pub fn up(mut self, name: &str) -> Self {
        let answer = Answer {
            cluster_id: self.cluster_id,
            id: self.id_at(name),
            leader: None,
            term: 1,
            role: Role::Voter,
            version: Some(self.cluster.spec.version),
            storage_version: None,
            downgrade: None,
            db_size: 1000,
            db_size_in_use: 1000,
            revision: 1,
            corrupt: Vec::new(),
            no_space: Vec::new(),
            has_history: false,
            list: None,
            client_urls: Vec::new(),
            lone_name: None,
            caught_up: true,
            admits_client: Some(true),
        };
        self.servers.insert(name.into(), answer);
        self.ready(name, true)
    }

    pub fn down(mut self, name: &str) -> Self {
        self.servers.remove(name);
        self.ready(name, false)
    }

    fn ready(self, name: &str, ready: bool) -> Self {
        match self.members.contains_key(&self.named(name)) {
            true => self.runtime(name, |runtime| runtime.ready = ready),
            false => self,
        }
    }

    /// It answers probes, and hears nothing from its peers.
    pub fn cut_off(self, name: &str) -> Self {
        self.answer(name, |it| it.list = Some(Vec::new())).ready(name, false)
    }

    /// It runs and votes, but no probe reaches it.
    pub fn unreachable(mut self, name: &str) -> Self {
        self.unreachable.push(name.into());
        self
    }

    pub fn reachable(mut self) -> Self {
        self.unreachable.clear();
        self
    }

    pub fn crashing(self, name: &str, reason: ProblemReason) -> Self {
        self.down(name).problem(name, reason).runtime(name, |it| it.pod = PodState::Starting)
    }

    pub fn pod_gone(self, name: &str) -> Self {
        self.down(name).runtime(name, |it| (it.pod, it.revision) = (PodState::Absent, None))
    }

    /// A member whose claim is deleted runs on. Any other loss takes it down.
    pub fn lost(self, name: &str, kind: LossKind) -> Self {
        let story = self.runtime(name, |it| it.loss = Some(Loss { kind, detail: String::new() }));
        if kind == LossKind::VolumeDeleted { story } else { story.down(name) }
    }

    pub fn answer(mut self, name: &str, change: impl FnOnce(&mut Answer)) -> Self {
        change(self.servers.get_mut(name).unwrap());
        self
    }

    /// It is restarted with --force-new-cluster.
    pub fn seceded(self, name: &str) -> Self {
        let list = self.list.iter().filter(|entry| entry.id == id(name)).cloned().collect();
        self.answer(name, |it| (it.leader, it.list) = (Some(it.id), Some(list)))
    }

    pub fn answers(mut self, change: impl FnMut(&mut Answer)) -> Self {
        self.servers.values_mut().for_each(change);
        self
    }

    pub fn database(self, size: u64) -> Self {
        self.answers(|it| it.db_size = size)
    }

    /// What snapshot-manager reports.
    pub fn backup(mut self, change: impl FnOnce(&mut BackupStatus)) -> Self {
        change(self.cluster.status.get_or_insert_default().backup.get_or_insert_default());
        self
    }

    /// What cert-signer reports.
    pub fn tls(mut self, change: impl FnOnce(&mut TlsStatus)) -> Self {
        change(self.cluster.status.get_or_insert_default().tls.get_or_insert_default());
        self
    }

    pub fn alarm(mut self, name: &str) -> Self {
        self.servers.values_mut().for_each(|server| server.corrupt = vec![id(name)]);
        self
    }

    pub fn hashes(mut self, hashes: &[(&str, u32)]) -> Self {
        let digest = |hash| Digest::Hash { hash, compact_revision: 0 };
        self.hashes = Some(hashes.iter().map(|(it, hash)| ((*it).into(), digest(*hash))).collect());
        self
    }
}
