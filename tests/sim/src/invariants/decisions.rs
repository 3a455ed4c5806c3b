//! Checks on what cluster-membership decides and reports, as it is about to be written.

use quorate_core::{Cause, Ledger, LossKind, MemberRecord, Phase, Role, condition};
use quorate_planner::{Decision, MemberWrite, Plan, Wait};

use super::Decided;
use crate::{Millis, controllers::Sighting, etcd::Log, faults::Climate, world::World};

impl World {
    /// Status claims no more than the look showed, and a pause is kept.
    pub fn check_report(&mut self, sighting: &Sighting, plan: &Plan) {
        let (spec, before) = (&sighting.seen.cluster.spec, sighting.seen.ledger());
        let says = |ledger: &Ledger, type_| condition::holds(&ledger.conditions, type_);
        let claims = |type_| says(&plan.ledger, type_) == Some(true);
        let serving = sighting.survey.look.values().filter(|answer| answer.serves()).count();
        let old = sighting
            .survey
            .look
            .iter()
            .filter(|(name, it)| it.serves() && self.site.old.contains(name));
        let alleges =
            |type_| says(&plan.ledger, type_) == Some(false) && says(before, type_) != Some(false);
        let has_served =
            |name| sighting.survey.look.get(name).is_some_and(|answer| answer.serves());
        let served = || self.etcd.logs.iter().filter(|log| log.served);
        let has_twin =
            |log: &Log| served().filter(|it| it.cluster_id == log.cluster_id).count() > 1;
        let has_rival = served().filter(|log| log.origin.is_none()).count() > 1
            || served().any(has_twin)
            || self.witness.recovery.is_unaccepted;
        let has_flaw = self.etcd.stores.iter().any(|store| store.flaw != 0);
        let gives_order = |write: &MemberWrite| match write {
            MemberWrite::Assign { name, assignment } => {
                sighting.seen.members.get(name).and_then(|it| it.order())
                    != assignment.order.as_ref()
            }
            _ => true,
        };
        let keeps_still = plan.decision == Decision::Wait(Wait::Paused)
            && plan.call.is_none()
            && !plan.writes.iter().any(gives_order);

        let fault = if claims(condition::READY)
            && serving - old.count() != sighting.seen.cluster.wanted_voters()
        {
            "it is Ready with too many or too few that serve"
        } else if claims(condition::AVAILABLE) && serving == 0 {
            "it is Available while nobody serves"
        } else if alleges(condition::SINGLE_CLUSTER) && !has_rival {
            "a false alarm of a split brain"
        } else if alleges(condition::CONSISTENT) && !has_flaw && !has_rival {
            "a false alarm of different data"
        } else if plan.call.as_ref().is_some_and(|call| !has_served(&call.via)) {
            "a call goes to a member that has not just served"
        } else if spec.paused && !keeps_still {
            "something is changed in a pause"
        } else {
            return;
        };
        self.fail(fault.to_owned());
    }

    /// `ledger` is about to be written.
    pub fn check_ledger(&mut self, sighting: &Sighting, ledger: &Ledger) {
        let live = self.api.ledger();
        let is_forgotten =
            |it: &MemberRecord| !it.is_removed() && ledger.member(&it.name).is_none();
        if ledger.serial < live.serial || live.members.iter().any(is_forgotten) {
            self.fail("a decision made on a stale view undid a later one".to_owned());
        }
        self.check_incarnation(ledger);
        self.check_fence(sighting, ledger);
        if let Some(id) = ledger.cluster_id {
            let log = self.etcd.logs.iter().position(|log| log.cluster_id == id && log.served);
            match log {
                None => self.fail(format!("the cluster was founded as {id}, which it is not")),
                Some(_) if self.log().is_some_and(|ours| ours.cluster_id == id) => {
                    self.witness.recovery.is_unaccepted = false;
                }
                Some(_) if self.witness.recovery.is_unaccepted => {}
                Some(log) => self.check_succession(log),
            }
            self.follow_survivor(sighting, ledger);
            self.watch_quorum();
        }
        for (name, _) in sighting.survey.look.iter().filter(|(_, answer)| answer.serves()) {
            self.witness.seen_serving.insert(name.clone(), sighting.began);
        }
        for record in &ledger.members {
            let old = sighting.seen.ledger().member(&record.name);
            let same = old.filter(|old| (old.phase, old.cause) == (record.phase, record.cause));
            if same.is_none() {
                note!(
                    self,
                    "    {} is {:?} {:?} {:x?}",
                    record.name,
                    record.phase,
                    record.cause,
                    record.id
                );
                if let Some(fault) = self.fault_in_move(sighting, ledger, old, record) {
                    self.fail(format!("{} {fault}", record.name));
                }
            }
            // A divergence strikes when it is found. Its member is stopped whatever else is under way.
            if same.is_none() && record.phase == Phase::Quarantined && self.is_static() {
                self.witness.harmed_at = self.now;
            }
            if record.phase == Phase::Released {
                self.witness.released.insert(record.name.clone());
            }
            let runtime = sighting.seen.members.get(&record.name).and_then(|it| it.runtime());
            let loss = runtime.and_then(|runtime| runtime.loss.as_ref()).map(|loss| loss.kind);
            let is_suspect = matches!(loss, Some(LossKind::DataCorrupt | LossKind::DataForeign))
                && !old.is_some_and(|old| matches!(old.phase, Phase::Releasing | Phase::Released));
            if is_suspect || record.phase == Phase::Quarantined {
                self.witness.suspects.insert(record.name.clone());
            }
            if old.is_none_or(|old| old.serial != record.serial) {
                let few = self.log().is_none_or(|log| log.voters().count() <= 2);
                let restarts = few && record.cause.is_some_and(Cause::is_passing);
                let pauses = ledger.hibernated
                    || !ledger.founded
                    || restarts
                    || record.cause == Some(Cause::Fenced);
                let earlier =
                    same.and_then(|it| self.witness.orders.get(&(it.name.clone(), it.serial)));
                let decided = Decided {
                    at: earlier.map_or(sighting.began, |it| it.at),
                    pauses,
                    is_for_trial: ledger.is_stopped_for_trial(&record.name),
                };
                self.witness.orders.insert((record.name.clone(), record.serial), decided);
            }
        }
    }

    /// A member that a person restarted with --force-new-cluster may be taken for the cluster, but
    /// only once nobody else is left who could be.
    fn follow_survivor(&mut self, sighting: &Sighting, ledger: &Ledger) -> Option<()> {
        let survivor = ledger.members.iter().find(|it| it.leader && ledger.voters() == 1)?;
        sighting.survey.look.get(&survivor.name)?.list.as_ref().filter(|list| list.len() == 1)?;
        let log = self.etcd.stores[self.disks.get(&survivor.name)?.store?].log;
        self.witness.log.filter(|ours| *ours != log)?;
        let is_wanted = |record: &&MemberRecord| {
            let object = sighting.seen.members.get(&record.name);
            let is_given_up = object.is_some_and(|it| {
                it.metadata.deletion_timestamp.is_some()
                    || it.runtime().is_some_and(|runtime| runtime.loss.is_some())
            });
            self.votes(&record.name) && record.cause.is_none() && !is_given_up
        };
        if let Some(record) = sighting.seen.ledger().members.iter().find(is_wanted) {
            self.fail(format!("{} was dropped for a member that seceded", record.name));
        }
        note!(self, "the cluster goes on from {}", survivor.name);
        (self.witness.log, self.witness.acknowledged) = (Some(log), 0);
        Some(())
    }

    /// What is wrong with a member's move to a new phase or cause.
    fn fault_in_move(
        &self,
        sighting: &Sighting,
        ledger: &Ledger,
        old: Option<&MemberRecord>,
        new: &MemberRecord,
    ) -> Option<&'static str> {
        let (log, spec) = (self.log()?, &sighting.seen.cluster.spec);
        if new.phase == Phase::Founding {
            let recovers = ledger.trial.is_some() || ledger.rebuilding().is_some();
            return (!recovers).then_some("founds the cluster a second time");
        }
        // A founder that is given up holds only a copy, and a fenced member keeps its data.
        let store = self.disks.get(&new.name).and_then(|disk| disk.store);
        let home = store.map(|store| &self.etcd.logs[self.etcd.stores[store].log]);
        let is_copy = home.is_some_and(|it| it.origin.is_some() && it.cluster_id != log.cluster_id);
        let was_fenced = self.witness.recovery.fence.is_some()
            || self.witness.recovery.fenced.contains(&new.name)
            || old.is_some_and(|old| old.cause == Some(Cause::Fenced));
        if is_copy || (new.cause == Some(Cause::Fenced) && was_fenced) {
            return None;
        }
        let has_data = self.disks.get(&new.name).is_some_and(|disk| disk.store.is_some())
            && !self.api.claims.get(&new.name).is_some_and(|claim| claim.set_aside)
            && !self.witness.released.contains(&new.name);
        let serving = || sighting.survey.look.values().filter(|answer| answer.serves());
        let list = serving().filter_map(|answer| answer.list.as_ref()).max_by_key(|it| it.len());
        let voters = || list.into_iter().flatten().filter(|entry| entry.role == Role::Voter);
        let is_stranger = |id| self.witness.strangers.contains(id);
        let goes = new.cause.is_some_and(|cause| !cause.is_passing());
        let grace = spec.healing.grace.0.as_millis() as Millis;
        let served_at = self.witness.seen_serving.get(&new.name);
        // Once etcd refuses writes, a member may be defragmented where it stands.
        let makes_room =
            new.phase == Phase::Defragmenting && serving().any(|it| !it.no_space.is_empty());
        let is_planned = matches!(new.phase, Phase::Stopping | Phase::Defragmenting)
            && voters().count() > 2
            && !makes_room;
        let answer = sighting.survey.look.get(&new.name).filter(|answer| answer.serves());
        let deletes = new.phase == Phase::Releasing && has_data && !new.cause?.sets_data_aside();
        let is_new_cause = old.is_none_or(|old| old.cause != new.cause);

        let begins_roll = new.cause == Some(Cause::Rollout)
            && answer.is_some()
            && old.is_some_and(|old| old.phase == Phase::Active);
        let claim = self.api.claims.get(&new.name);
        let has_bad_flag = self.sandboxes.get(&new.name).is_some_and(|sandbox| {
            let config = &sandbox.pod.config;
            config.image.is_none()
                && config.etcd.extra_args.iter().any(|flag| flag == "--bad")
                && self.is_current(&sandbox.pod.revision)
        });
        let is_harmless = matches!(new.phase, Phase::Draining | Phase::Released)
            || (new.cause == Some(Cause::DataSuspect)
                && old.is_some_and(|it| it.phase == new.phase));

        if goes && has_data && !is_harmless && serving().next().is_none() {
            Some("is removed or released without a quorum")
        } else if goes
            && has_data
            && self.weather.is_brief()
            && !matches!(new.cause, Some(Cause::HandedOver | Cause::Crowded))
            && old.is_some_and(|it| it.is_voter())
        {
            Some("is replaced for a brief fault")
        } else if new.cause == Some(Cause::Silent)
            && is_new_cause
            && served_at.is_some_and(|at| self.now < at + grace)
        {
            Some("is replaced before its grace is over")
        } else if new.cause == Some(Cause::Silent)
            && self.weather.climate == Climate::BadConfig
            && has_bad_flag
        {
            Some("is replaced for a bad flag")
        } else if new.phase == Phase::Quarantined && self.is_sound(&new.name, log) {
            Some("is quarantined and agrees with the majority")
        } else if is_planned && answer.is_some_and(|it| it.leader == Some(it.id)) {
            Some("is stopped while it leads")
        } else if is_planned && answer.is_some() && old.is_none_or(|old| old.phase == Phase::Active)
        {
            Some("is stopped while it is published")
        } else if begins_roll && claim.is_some_and(|claim| claim.size < spec.storage.size) {
            Some("is restarted with a quota that its volume has no room for")
        } else if deletes
            && !voters().all(|it| is_stranger(&it.id) || serving().any(|one| one.id == it.id))
        {
            Some("loses its data while a voter does not serve")
        } else if deletes
            && new.place.endpoint().is_none()
            && new.cause == Some(Cause::Silent)
            && voters().count() < spec.target()
        {
            Some("loses its data for silence before its replacement votes")
        } else {
            None
        }
    }

    /// Whether a member is part of the cluster, and no divergence has ever been injected.
    fn is_sound(&self, name: &str, log: &Log) -> bool {
        let store = self.etcd.store_of(name);
        store.is_some_and(|it| Some(it.log) == self.witness.log && !log.corrupt.contains(&it.id))
            && self.etcd.stores.iter().all(|store| store.flaw == 0)
    }
}
