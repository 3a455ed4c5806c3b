//! Checks that Quorate goes by the evidence: whom it counts on, what it tries first, and whom it moves.

use std::collections::{BTreeMap, BTreeSet};

use quorate_core::{Cause, Health, Phase, condition};
use quorate_planner::{Decision, Plan, Step};

use crate::{Millis, controllers::Sighting, world::World};

const PROBATION: Millis = 15_000;

#[derive(Default)]
pub(super) struct Care {
    /// When the look began at which each voter was last seen to fail.
    failed_at: BTreeMap<String, Millis>,
    /// The members that a move has made, while the world was as in `circumstances`.
    moved: BTreeSet<String>,
    circumstances: (Millis, Option<i64>, usize),
}

impl World {
    /// The plan's ledger is about to be written.
    pub fn check_care(&mut self, sighting: &Sighting, plan: &Plan) {
        let (before, after) = (sighting.seen.ledger(), &plan.ledger);
        for old in before
            .members
            .iter()
            .filter(|old| old.phase == Phase::Active && old.health == Health::Healthy)
        {
            let fails = after.member(&old.name).is_some_and(|new| new.health == Health::Silent);
            if fails && !before.hibernated && sighting.survey.blind.is_none() {
                self.witness.care.failed_at.insert(old.name.clone(), sighting.began);
            }
        }
        self.check_doubt(sighting, plan);
        let spec = &sighting.seen.cluster.spec;
        let ready = condition::find(&after.conditions, condition::READY);
        if ready.is_some_and(|ready| ready.message.contains("would be refused")) {
            self.count("outcome", "a dry run holds a rollout");
        }
        let Decision::Step(step) = &plan.decision else { return };
        if let Step::Unpublish(members) = step
            && members[0].1 != Cause::Relink
        {
            let is_shaky = |name| {
                self.witness.care.failed_at.get(name).is_some_and(|at| self.now < at + PROBATION)
            };
            if let Some(shaky) = after.own_voters().find(|voter| is_shaky(&voter.name)) {
                self.fail(format!(
                    "a planned stop counts on {}, which has just failed",
                    shaky.name
                ));
            }
            if members[0].1 == Cause::Rollout && spec.pod_template.flaw().is_some() {
                self.fail("a member is stopped for a Pod that would be refused".to_owned());
            }
        }
        self.check_move(plan, step);
    }

    fn check_doubt(&mut self, sighting: &Sighting, plan: &Plan) {
        let (before, after) = (sighting.seen.ledger(), &plan.ledger);
        let available = condition::find(&after.conditions, condition::AVAILABLE)
            .map(|found| found.reason.as_str());
        if available == Some("Unreachable") {
            self.count("outcome", "probes are found blocked");
        }
        let is_ready = |name: &String| {
            let runtime = sighting.seen.members.get(name).and_then(|member| member.runtime());
            runtime.is_some_and(|runtime| runtime.ready && !runtime.node_down)
                && self.etcd.serves(name).is_some()
        };
        let all_serve = before.voters() > 0
            && before.own_voters().filter(|voter| is_ready(&voter.name)).count() == before.voters()
            && sighting.began > self.nodes.iter().map(|node| node.since).max().unwrap_or(0)
            && self.nodes.iter().all(|node| node.reaches_api());
        let recovers = after.trial.is_some()
            || (after.rebuilding().is_some() && before.rebuilding().is_none());
        let is_unseen = sighting.survey.look.is_empty() && sighting.survey.blind.is_none();
        if all_serve
            && is_unseen
            && !sighting.seen.cluster.spec.paused
            && (available == Some("QuorumLost") || recovers)
        {
            self.fail("the quorum is given up while every voter is ready and serves".to_owned());
        }
    }

    fn check_move(&mut self, plan: &Plan, step: &Step) {
        let changed_at =
            self.nodes.iter().map(|node| node.since).fold(self.witness.harmed_at, Millis::max);
        let circumstances = (changed_at, self.api.cluster.metadata.generation, self.nodes.len());
        let has_failed =
            plan.ledger.rebalance.as_ref().is_some_and(|rebalance| rebalance.failures > 0);
        let is_still = self.is_calm && self.events.is_empty() && !has_failed;
        let care = &mut self.witness.care;
        if std::mem::replace(&mut care.circumstances, circumstances) != circumstances || !is_still {
            care.moved.clear();
        }
        match step {
            Step::Move { member, .. } if care.moved.contains(member) => {
                self.fail(format!("{member} is moved a second time"))
            }
            Step::Prepare { members, first_start }
                if first_start.destination.is_some() && is_still =>
            {
                care.moved.extend(members.iter().cloned());
            }
            Step::Remove(_, Cause::Crowded) => self.count("outcome", "a voter is moved"),
            Step::AbandonJoin { failed: true, .. } if has_failed => {
                self.count("outcome", "a move fails")
            }
            _ => {}
        }
    }
}
