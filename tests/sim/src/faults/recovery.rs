//! A quorum that is lost for good, and what a person does about it.

use quorate_core::{RecoveryRequest, condition};

use crate::{Millis, kubelet::Disk, scheduler::NodeState, world::World};

/// How long a person waits for a member on a dead node to stop, before deleting that Node.
const PATIENCE: Millis = 60_000;

impl World {
    /// Takes the data or the nodes of a majority, and perhaps of all. A request soon follows.
    pub(super) fn destroy_majority(&mut self) -> Option<()> {
        let log = self.log().filter(|_| self.old_seats().next().is_none())?;
        let (voters, spare) = (log.voters().count(), log.voters().count() - log.quorum());
        for _ in 0..self.dice.within(spare as u64 + 1..voters as u64 + 1) {
            let running = self.etcd.servers.keys().filter(|name| self.votes(name));
            let running: Vec<_> = running.cloned().collect();
            let Some(name) = self.dice.pick(running) else { break };
            let node = self.sandboxes[&name].node;
            let may_die = self.nodes.iter().filter(|node| node.is_gone()).count() < 3
                && self.nodes[node].state == NodeState::Up;
            note!(self, "      of {name}");
            let disk = self.disks.get_mut(&name)?;
            match self.dice.within(0..4) {
                0 if may_die => self.set_node(node, NodeState::Dead),
                1 => disk.damaged = true,
                _ => *disk = Disk::default(),
            }
            self.etcd.stop(&name);
        }
        self.weather.rebuilds = true;
        let delay = self.dice.within(2500..8000);
        self.after(delay, |world| _ = world.request_recovery());
        Some(())
    }

    /// A majority is out of reach for a while, and a person asks for a recovery all the same.
    pub(super) fn request_hasty_recovery(&mut self) -> Option<()> {
        let quorum = self.log().filter(|_| self.keeps_api_when_lost())?.quorum();
        let state = self.dice.one_of([
            NodeState::Isolated,
            NodeState::PeersCut,
            NodeState::ProbesCut,
            NodeState::Off,
        ]);
        for _ in 0..quorum {
            self.upset_node(state);
        }
        let delay = self.dice.within(2500..6000);
        self.after(delay, |world| _ = world.request_recovery());
        Some(())
    }

    /// It may name any member, or a snapshot, and may be taken back.
    fn request_recovery(&mut self) -> Option<()> {
        let mut request = self.plain_request()?;
        match self.dice.within(0..8) {
            0 => request.member = self.dice.pick(self.api.members.keys()).cloned(),
            1 => request.file = self.last_snapshot().cloned(),
            _ => {}
        }
        if self.dice.percent(25) {
            let delay = self.dice.within(1..5000);
            self.after(delay, |world| _ = world.call_off_recovery());
        }
        self.ask_to_recover(request)
    }

    fn call_off_recovery(&mut self) -> Option<()> {
        self.edit_spec(|spec| spec.requests.recover = None)?;
        self.witness.recovery.is_wanted = false;
        if self.api.ledger().trial.is_some() {
            self.count("outcome", "a recovery is called off");
        }
        Some(())
    }

    /// Whether the API has another etcd, and all voters are Quorate's.
    fn keeps_api_when_lost(&self) -> bool {
        self.log().is_some()
            && self.site.api_servers.is_empty()
            && self.old_seats().next().is_none()
    }

    fn plain_request(&self) -> Option<RecoveryRequest> {
        let is_possible = self.has_api() && self.keeps_api_when_lost();
        let outage = self.api.ledger().outage.clone().filter(|_| is_possible)?;
        Some(RecoveryRequest { outage, ..RecoveryRequest::default() })
    }

    fn ask_to_recover(&mut self, request: RecoveryRequest) -> Option<()> {
        if self.api.cluster.spec.requests.recover.as_ref() != Some(&request) {
            note!(self, "a person asks for {request:?}");
        }
        self.witness.recovery.is_wanted = true;
        self.witness.recovery.is_chosen |= request.member.is_some() || request.file.is_some();
        self.edit_spec(|spec| spec.requests.recover = Some(request))
    }

    /// Whether a person sees a recovery through, once the faults have stopped.
    pub fn means_to_rebuild(&self) -> bool {
        let ledger = self.api.ledger();
        let has_begun = ledger.trial.is_some() || ledger.rebuilding().is_some();
        has_begun || (self.weather.rebuilds && self.is_lost() && self.keeps_api_when_lost())
    }

    /// Asks for a recovery, and gives it what status says that it lacks.
    pub fn see_recovery_through(&mut self) -> Option<()> {
        let plain = self.plain_request().filter(|_| self.means_to_rebuild())?;
        let asked = self.api.cluster.spec.requests.recover.clone();
        let asked = asked.filter(|request| request.outage == plain.outage);
        let ready = condition::find(&self.api.ledger().conditions, condition::READY)?;
        let (is_blocked, is_idle) =
            (ready.reason == "RecoveryBlocked", ready.reason == "QuorumLost");
        let is_slow = self.now >= self.witness.harmed_at + PATIENCE;
        if !is_blocked && !is_slow {
            return (is_idle && asked.is_none()).then(|| self.ask_to_recover(plain))?;
        }
        let dead = |node: &usize| self.nodes[*node].state == NodeState::Dead;
        let dead: Vec<_> = (0..self.nodes.len()).filter(dead).collect();
        let mut request = asked.unwrap_or(plain);
        let off = self.nodes.iter().filter(|node| node.is_gone());
        request.nodes_off = off.map(|node| node.name.clone()).collect();
        if is_slow {
            dead.into_iter().for_each(|node| self.set_node(node, NodeState::Deleted));
        }
        request.member = self.best_survivor().cloned();
        request.file = self.last_snapshot().filter(|_| request.member.is_none()).cloned();
        // Nothing but the data says which version it needs.
        let version = self.api.cluster.spec.version;
        if self.log()?.minor > version.minor || self.has_snapshot_beyond(version.minor) {
            self.edit_spec(|spec| spec.version = quorate_core::Version::new(6, 17));
        }
        self.ask_to_recover(request)
    }
}
