//! Checks on recoveries and restores: who asked, what is kept, and that the old cluster stays down.

use std::collections::BTreeSet;

use quorate_core::{Cause, Ledger, Medium, MemberRecord, Phase, Role, condition};

use crate::{Millis, controllers::Sighting, etcd::Image, world::World};

/// What the checks remember of recoveries.
#[derive(Default)]
pub struct Recovery {
    /// Whether a person has asked for one, and status has shown no quorum since.
    pub is_wanted: bool,
    /// Whether that person has named the source.
    pub is_chosen: bool,
    /// Whether the last founder read a survivor's data.
    is_from_survivor: bool,
    /// The snapshot in `bootstrap.restore`.
    pub seed: Option<Image>,
    /// From the fencing of the old members until the new cluster has served.
    pub(super) fence: Option<Fence>,
    /// The members that were fenced. Their data must stay.
    pub(super) fenced: BTreeSet<String>,
    /// Whether `static-pod-agent recover` has made a cluster that status has yet to name.
    pub(super) is_unaccepted: bool,
    /// The logs that a founder has taken the place of.
    replaced: BTreeSet<usize>,
}

pub(super) struct Fence {
    /// When the look began that led to it.
    at: Millis,
    /// The newest revision of a sound survivor that answered that look.
    revision: Option<i64>,
}

impl World {
    /// `ledger` is about to be written.
    pub(super) fn check_fence(&mut self, sighting: &Sighting, ledger: &Ledger) {
        let before = self.api.ledger();
        let fences = ledger.rebuilding().filter(|_| before.rebuilding().is_none());
        let begins = fences.is_some() || (ledger.trial.is_some() && before.trial.is_none());
        let is_proven = self.api.cluster.spec.healing.recover_when_lost && !self.is_recoverable();
        if begins && !self.witness.recovery.is_wanted && !is_proven {
            self.fail("a recovery begins that nobody asked for, with no majority lost".to_owned());
        }
        if let Some(recovery) = fences {
            let sound =
                sighting.survey.look.iter().filter(|(name, _)| self.is_sound_survivor(name));
            let voters = sound.filter(|(_, answer)| answer.role == Role::Voter);
            let revision = voters.map(|(_, answer)| answer.revision).max();
            self.witness.recovery.fence = Some(Fence { at: sighting.began, revision });
            self.witness.recovery.fenced.extend(recovery.fenced.iter().cloned());
        }
        if condition::holds(&ledger.conditions, condition::AVAILABLE) == Some(true) {
            self.witness.recovery.is_wanted = false;
        }
    }

    /// Status names the cluster of this log, in place of any other.
    pub(super) fn check_succession(&mut self, log: usize) {
        let origin = self.etcd.logs[log].origin;
        let (old, recovery) = (self.log().map(|old| old.cluster_id), &mut self.witness.recovery);
        let (fence, is_chosen) = (recovery.fence.take(), std::mem::take(&mut recovery.is_chosen));
        // A cluster that is applied again asks for no restore, and may yet resume one.
        let is_plain = origin.is_none() && self.api.cluster.spec.bootstrap.restore.is_none();
        let fault = match (old, fence, origin) {
            (None, ..) if origin == recovery.seed || is_plain => {
                origin.inspect(|_| self.count("outcome", "a cluster is restored from a snapshot"));
                None
            }
            (None, ..) => Some("the cluster does not begin from the data that the spec asks for"),
            (Some(_), None, _) => Some("another cluster is taken for this one, with no recovery"),
            (Some(_), Some(_), None) => Some("a recovery has founded an empty cluster"),
            (Some(_), Some(fence), Some(image)) => {
                let is_free = !is_chosen && self.witness.harmed_at < fence.at;
                let outcome = match self.witness.recovery.is_from_survivor {
                    true if self.is_static() => "static pods recover from a survivor",
                    true => "Pods recover from a survivor",
                    false => "a cluster recovers from a snapshot",
                };
                self.count("outcome", outcome);
                (is_free && Some(image.revision) < fence.revision)
                    .then_some("a recovery passed over a survivor with newer data")
            }
        };
        fault.into_iter().for_each(|fault| self.fail(fault.to_owned()));
        (self.witness.log, self.witness.acknowledged, self.witness.strength) = (Some(log), 0, 0);
    }

    pub fn note_recovery_by_hand(&mut self, log: usize) {
        let witness = &mut self.witness;
        witness.recovery.replaced.extend(witness.log.replace(log));
        witness.recovery.fenced.extend(self.api.members.keys().cloned());
        (witness.recovery.is_unaccepted, witness.acknowledged, witness.strength) = (true, 0, 0);
        witness.harmed_at = self.now;
    }

    /// A founder starts on data that it has restored.
    pub fn check_restore(&mut self, name: &str, is_from_survivor: bool) {
        // A founder that was given up while its node was away is never published, and is soon stopped.
        if self
            .api
            .ledger()
            .member(name)
            .is_some_and(|it| it.cause == Some(Cause::FoundingAbandoned))
            && self.is_static()
        {
            return;
        }
        self.witness.recovery.is_from_survivor = is_from_survivor;
        let Some(old) = self.witness.log else { return };
        if self.witness.recovery.fence.is_none() {
            self.fail(format!("{name} starts a new cluster before the old members are fenced"));
        }
        self.witness.recovery.replaced.insert(old);
    }

    /// A lone voter in memory must run on until its copy serves. No client is sent to it.
    pub(super) fn watch_replaced(&mut self) {
        let is_back =
            |log: &usize| self.etcd.has_quorum(*log) && self.etcd.logs[*log].voters().count() > 1;
        if self.witness.recovery.replaced.iter().any(is_back) {
            self.fail("the old members have a quorum beside the rebuilt cluster".to_owned());
        }
    }

    fn is_sound_survivor(&self, name: &str) -> bool {
        let in_memory = self.api.cluster.spec.storage.medium == Medium::Memory;
        self.has_sound_vote(name) && (!in_memory || self.etcd.probe(name).is_some())
    }

    /// The voter with the newest data that a founder could read.
    pub fn best_survivor(&self) -> Option<&String> {
        let revision = |name: &&String| Some(self.etcd.stores[self.disks[*name].store?].applied);
        // Its promotion may have landed unseen.
        let is_learner =
            |name| self.api.ledger().member(name).is_some_and(|it| it.role == Some(Role::Learner));
        self.disks
            .keys()
            .filter(|name| self.is_sound_survivor(name) && !is_learner(name))
            .max_by_key(revision)
    }

    /// Whether only status knows that the old members of a recovery must not start again.
    pub fn is_fenced_by_status(&self) -> bool {
        let ledger = self.api.ledger();
        let is_fenced =
            |it: &MemberRecord| it.cause == Some(Cause::Fenced) && it.phase != Phase::Released;
        ledger.rebuilding().is_some() || ledger.members.iter().any(is_fenced)
    }

    /// Whether no quorum can return by itself.
    pub fn is_lost(&self) -> bool {
        let has_quorum = self.witness.log.is_some_and(|log| self.etcd.has_quorum(log));
        // Nothing tells the static pods of a deleted cluster that never served from ones that lost their data.
        let resumes_nothing =
            self.log().is_none() && self.api.ledger().founded && !self.site.outlived.is_empty();
        resumes_nothing
            || self.witness.recovery.fence.is_some()
            || (!has_quorum && !self.is_recoverable())
    }

    /// Whether there is something to rebuild from, and Quorate can stop enough of the old voters.
    pub fn could_be_rebuilt(&self) -> bool {
        let ledger = self.api.ledger();
        let has_source = self.best_survivor().is_some() || self.last_snapshot().is_some();
        let has_others = self.old_seats().next().is_some()
            || ledger.members.iter().any(|member| member.is_external() && member.is_voter())
            || ledger.strangers.iter().any(|stranger| stranger.role == Role::Voter);
        // Whoever used --force-new-cluster must stop what came of it.
        let has_rival = self.etcd.servers.keys().any(|name| {
            self.etcd.serves(name).is_some_and(|log| {
                self.etcd.logs[log].origin.is_none() && Some(log) != self.witness.log
            })
        });
        has_source && !has_others && !has_rival && self.has_api()
    }
}
