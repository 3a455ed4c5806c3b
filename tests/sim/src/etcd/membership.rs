//! etcd's membership calls, and when it refuses them. `tests/real_etcd` holds these to the truth.

use quorate_core::{MemberId, PeerUrl, Role, fingerprint, quorum};
use quorate_planner::Request;

use super::{Etcd, SMALL, Seat};
use crate::Millis;

/// How long a link must have been up before etcd counts on it.
const HEALTH_INTERVAL: Millis = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The member that was asked is down, a learner, or has no leader.
    Unavailable,
    Unhealthy,
    NotEnoughStarted,
    PeerUrlExists,
    TooManyLearners,
    NotFound,
    NotLearner,
    LearnerNotReady,
    NotLeader,
    BadTransferee,
    BadDowngrade,
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(otherwise)
}

impl Etcd {
    pub fn call(&mut self, via: &str, request: &Request) -> Result<(), Refusal> {
        let (log, asked) = self.asked(via)?;
        match *request {
            Request::AddLearner(ref url) => return self.add(via, url, Role::Learner).map(drop),
            Request::Promote(id) => self.promote(log, id)?,
            Request::Remove(id) => self.remove(log, asked, id)?,
            Request::MoveLeader(id) => self.move_leader(log, asked, id)?,
            Request::Disarm(id) => self.logs[log].corrupt.retain(|accused| *accused != id),
            Request::DisarmNoSpace(id) => self.logs[log].no_space.retain(|full| *full != id),
            Request::Compact(_) => {
                (self.logs[log].in_use, self.logs[log].has_history) = (SMALL, false)
            }
            Request::Defragment => self.defragment(self.servers[via].store),
            Request::Downgrade(to) => self.enable_downgrade(log, to)?,
            Request::Admit(_) => self.logs[log].admitted = true,
            Request::CancelDowngrade => self.logs[log].downgrade = None,
        }
        self.commit(log);
        Ok(())
    }

    pub fn add(&mut self, via: &str, url: &PeerUrl, role: Role) -> Result<MemberId, Refusal> {
        let (index, asked) = self.asked(via)?;
        let log = &self.logs[index];
        let voters = log.voters().count();
        if role == Role::Voter && voters > 1 {
            require(
                self.started(index, None) >= quorum::of(voters + 1),
                Refusal::NotEnoughStarted,
            )?;
        }
        let needed = if self.adds_strictly { voters } else { quorum::of(voters + 1).min(voters) };
        require(self.well_linked(index, asked) >= needed, Refusal::Unhealthy)?;
        require(voters == 1 || !self.servers[via].doubts_links, Refusal::Unhealthy)?;
        require(log.seat_at(url).is_none(), Refusal::PeerUrlExists)?;
        let room = log.seats.len() - voters < self.servers[via].version.max_learners();
        require(role == Role::Voter || room, Refusal::TooManyLearners)?;

        self.added += 1;
        let id = MemberId(fingerprint(&self.added.to_le_bytes()));
        self.logs[index].seats.push(Seat { id, url: url.clone(), role, matched: 0 });
        self.commit(index);
        Ok(id)
    }

    fn asked(&self, via: &str) -> Result<(usize, MemberId), Refusal> {
        self.serves(via).zip(self.store_of(via).map(|store| store.id)).ok_or(Refusal::Unavailable)
    }

    /// The voters that have ever started.
    fn started(&self, log: usize, but: Option<MemberId>) -> usize {
        self.logs[log].voters().filter(|seat| seat.matched > 0 && Some(seat.id) != but).count()
    }

    /// The voters to which `from` has had a link for long enough, and itself.
    fn well_linked(&self, log: usize, from: MemberId) -> usize {
        let is_old = |id| self.link(log, id).is_some_and(|it| self.now >= it + HEALTH_INTERVAL);
        let voters = self.logs[log].voters();
        voters.filter(|seat| seat.id == from || (is_old(from) && is_old(seat.id))).count()
    }

    /// etcd looks at how much of the log a learner has, and not at whether it is alive.
    fn promote(&mut self, index: usize, id: MemberId) -> Result<(), Refusal> {
        let log = &self.logs[index];
        let seat = log.seat(id).ok_or(Refusal::NotFound)?;
        require(seat.role == Role::Learner, Refusal::NotLearner)?;
        let started = self.started(index, None) + 1;
        require(started >= quorum::of(log.voters().count() + 1), Refusal::NotEnoughStarted)?;
        require(seat.matched * 10 >= log.length * 9, Refusal::LearnerNotReady)?;
        let seats = self.logs[index].seats.iter_mut();
        seats.filter(|seat| seat.id == id).for_each(|seat| seat.role = Role::Voter);
        Ok(())
    }

    fn remove(&mut self, index: usize, asked: MemberId, id: MemberId) -> Result<(), Refusal> {
        let log = &self.logs[index];
        if log.seat(id).ok_or(Refusal::NotFound)?.role == Role::Voter {
            let needed = quorum::of(log.voters().count() - 1);
            require(self.started(index, Some(id)) >= needed, Refusal::NotEnoughStarted)?;
            let is_down = id != asked && self.link(index, id).is_none();
            require(is_down || self.well_linked(index, asked) > needed, Refusal::Unhealthy)?;
        }
        self.logs[index].seats.retain(|seat| seat.id != id);
        Ok(())
    }

    fn move_leader(&mut self, index: usize, asked: MemberId, to: MemberId) -> Result<(), Refusal> {
        let log = &self.logs[index];
        require(log.leader == Some(asked), Refusal::NotLeader)?;
        require(log.voters().any(|seat| seat.id == to), Refusal::BadTransferee)?;
        require(self.link(index, to).is_some(), Refusal::Unavailable)?;
        let log = &mut self.logs[index];
        (log.leader, log.term) = (Some(to), log.term + 1);
        Ok(())
    }
}
