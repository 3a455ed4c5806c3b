//! cluster-membership's own round, in stages between which anything can happen.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    rc::Rc,
};

use quorate_cluster_membership::{
    Commit, Marks, Observer, Reading, Survey, claimed, is_orphan, subject,
};
use quorate_core::{EtcdCluster, EtcdMember, Problem, ProblemReason, labels};
use quorate_etcd::Error;
use quorate_planner::{
    Call, Decision, Hosts, Look, MemberWrite, Plan, Step, Volume, needs_volumes,
};

use super::{LATE_CALL, STALL};
use crate::{
    Millis,
    api::{Objects, is_current},
    cache::Object,
    etcd::Refusal,
    world::{Actor, World},
};

/// The planner asks to look every 50 ms. Looking less often while nothing changes is a schedule
/// that a slow machine could produce too, and makes a run a hundred times shorter.
const SHORTEST_REST: Millis = 700;
const LONGEST_REST: Millis = 15_000;

#[derive(Default)]
pub struct Process {
    observer: Observer,
    rest: Millis,
    stage: Stage,
}

/// What a round has read.
pub struct Sighting {
    pub began: Millis,
    pub seen: Objects,
    volumes: Vec<Volume>,
    hosts: Hosts,
    pub survey: Survey,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// With the answers so far, and the number of targets that have been probed.
    Probing(Sighting, Look, usize),
    Planned(Sighting, Box<Plan>),
    /// With the objects as the round has left them.
    Writing(Sighting, VecDeque<MemberWrite>, Option<Call>),
}

impl World {
    pub fn run_membership(&mut self, me: Actor) {
        while let Some(process) = &mut self.processes[me as usize] {
            let next = match mem::take(&mut process.stage) {
                Stage::Idle => self.begin_round(me),
                Stage::Probing(sighting, look, probed) => self.probe(me, sighting, look, probed),
                Stage::Planned(sighting, plan) => self.commit(me, sighting, *plan),
                Stage::Writing(sighting, writes, call) => self.write(me, sighting, writes, call),
            };
            let (Some(stage), Some(process)) = (next, &mut self.processes[me as usize]) else {
                return;
            };
            let is_decided = !matches!(stage, Stage::Probing(..));
            process.stage = stage;
            let stalls = is_decided && self.mishap(me, STALL);
            if stalls || self.dice.percent(4) {
                let delay = self.dice.within(1..if stalls { 10_000 } else { 300 });
                return self.hold(me, delay);
            }
        }
    }

    fn observer(&mut self, me: Actor) -> Option<&mut Observer> {
        Some(&mut self.processes[me as usize].as_mut()?.observer)
    }

    fn begin_round(&mut self, me: Actor) -> Option<Stage> {
        let (mut seen, now) = (self.read_cache(me), self.timestamp(self.now));
        self.free_orphans(me, &seen)?;
        let (cluster, observer) = (seen.cluster.clone(), self.observer(me)?);
        if cluster.is_ending() {
            return None;
        }
        if !observer.watches(&cluster) {
            *observer = Observer::new(&cluster, now);
        }
        if seen.own_members().count() < seen.members.len() {
            Rc::make_mut(&mut seen.members).retain(|_, member| cluster.owns(&member.metadata));
        }
        let (volumes, hosts) = (self.volumes(&cluster), self.census(&cluster));
        let sighting =
            Sighting { began: self.now, seen, volumes, hosts, survey: Survey::default() };
        Some(Stage::Probing(sighting, Look::new(), 0))
    }

    fn free_orphans(&mut self, me: Actor, seen: &Objects) -> Option<()> {
        let is_orphan_in =
            |view: &Objects, member| is_orphan(member, view.has_cluster().then_some(&view.cluster));
        for (name, member) in seen.members.iter() {
            if is_orphan_in(seen, member) && is_orphan_in(&self.api, member) {
                self.attempt(me, |world| {
                    is_current(&world.api.members, name, member)
                        .then(|| world.put_member(name, None))
                })?;
                self.wake(Actor::Kubelet);
            }
        }
        Some(())
    }

    /// The round asks the API server for these, and no cache.
    fn volumes(&self, cluster: &EtcdCluster) -> Vec<Volume> {
        let claims = self.api.claims.iter().filter(|_| needs_volumes(cluster));
        let volumes = claims.filter(|(_, claim)| !claim.terminating).map(|(name, claim)| Volume {
            made: None,
            name: name.clone(),
            incarnation: claim.incarnation.clone(),
            is_claim: true,
            set_aside: claim.set_aside,
        });
        volumes.collect()
    }

    /// Probes some more targets, or plans once there are none.
    fn probe(
        &mut self,
        me: Actor,
        mut sighting: Sighting,
        mut look: Look,
        probed: usize,
    ) -> Option<Stage> {
        let Sighting { seen, volumes, hosts, survey, .. } = &mut sighting;
        let (cluster, now) = (&*seen.cluster, self.timestamp(self.now));
        let members: Vec<_> = seen.members.values().map(|member| &**member).collect();
        if self.can_probe() {
            let targets = Survey::targets(cluster, &members, hosts);
            let until = if self.dice.percent(20) { probed + 1 } else { targets.len() };
            for target in targets.iter().take(until).skip(probed) {
                if let Some(answer) = self.reached(target).and_then(|name| self.etcd.probe(name)) {
                    look.insert(target.name.to_owned(), answer);
                }
            }
            if until < targets.len() {
                return Some(Stage::Probing(sighting, look, until));
            }
            if survey.add(cluster, &targets, look) {
                return Some(Stage::Probing(sighting, Look::new(), 0));
            }
            survey.hashes =
                self.observer(me)?.audit.due(cluster, &survey.look, now).map(|revision| {
                    let serving = survey.look.iter().filter(|(_, answer)| answer.serves());
                    serving
                        .filter_map(|(it, _)| Some((it.clone(), self.etcd.hash(it, revision)?)))
                        .collect()
                });
        } else {
            let blind = Some(Problem::new(ProblemReason::SecretMissing, "not yet"));
            *survey = Survey { blind, ..Survey::default() };
        }
        let reading = Reading {
            cluster,
            members: &members,
            volumes,
            hosts,
            survey,
            arrived: &BTreeMap::new(),
            etcd_repository: None,
        };
        let random = self.dice.bits();
        let plan = self.observer(me)?.plan(&reading, now, random);
        self.count("work", "rounds planned");
        Some(Stage::Planned(sighting, Box::new(plan)))
    }

    /// Writes the ledger by compare-and-swap, or confirms that it still stands.
    fn commit(&mut self, me: Actor, mut sighting: Sighting, plan: Plan) -> Option<Stage> {
        let commit = Commit::of(&sighting.seen.cluster, &plan);
        if commit == Commit::Confirm && self.api.has_cluster() {
            self.cache_reply(me, Object::Cluster);
        }
        if commit != Commit::Skip && !Rc::ptr_eq(&sighting.seen.cluster, &self.api.cluster) {
            self.count("work", "rounds lost to a stale view");
            self.wake_at(me, self.now + SHORTEST_REST);
            return None;
        }
        self.check_report(&sighting, &plan);
        if let Decision::Step(step) = &plan.decision {
            self.count("step", kind(step));
            note!(self, "{me:?}: {step}");
        } else if commit == Commit::Write {
            note!(self, "{me:?}: {:?}", plan.decision);
        }
        if commit == Commit::Write {
            self.attempt(me, |world| {
                world.learn_places(&plan.ledger);
                world.check_site(sighting.began, &plan.ledger);
                world.check_ledger(&sighting, &plan.ledger);
                world.check_care(&sighting, &plan);
                if let Decision::Step(Step::HangUp(name)) = &plan.decision {
                    let (name, delay) = (name.clone(), world.dice.within(1..5000));
                    world.after(delay, move |world| world.etcd.hang_up(&name));
                }
                world.edit_status(|status| status.ledger = plan.ledger.clone());
                Some(())
            })?;
            self.take_reply(me, &mut sighting, Object::Cluster);
        }
        let now = self.timestamp(self.now);
        let process = self.processes[me as usize].as_mut()?;
        process.observer.note_commit(&sighting.survey, now);
        if plan.call.is_none() {
            process.observer.note_failure(None, now);
        }
        let is_quiet = self.now > self.written_at.max(self.witness.harmed_at) + SHORTEST_REST;
        process.rest =
            if is_quiet { process.rest * 2 } else { 0 }.clamp(SHORTEST_REST, LONGEST_REST);
        let rest = process.rest.max(plan.look_again.as_millis() as Millis);

        if let Some(marks) = Marks::due(&sighting.seen.cluster, &plan) {
            self.attempt(me, |world| {
                Rc::ptr_eq(&sighting.seen.cluster, &world.api.cluster)
                    .then(|| world.mark(&marks, sighting.began))
            })?;
            self.take_reply(me, &mut sighting, Object::Cluster);
        }
        self.wake_at(me, self.now + rest);
        let acts = !plan.writes.is_empty() || plan.call.is_some();
        acts.then(|| Stage::Writing(sighting, plan.writes.into(), plan.call))
    }

    fn mark(&mut self, marks: &Marks<'_>, look: Millis) {
        if self.api.cluster.is_held_by_join() && !marks.finalizers.contains(&labels::JOIN_FINALIZER)
        {
            self.check_has_left(look);
        }
        self.edit_cluster(|cluster| {
            let (meta, finalizers) = (&mut cluster.metadata, marks.finalizers.iter().copied());
            meta.labels =
                Some([(labels::INCARNATION.to_owned(), marks.incarnation.to_owned())].into());
            meta.finalizers = Some(finalizers.map(str::to_owned).collect());
        });
    }

    fn take_reply(&mut self, me: Actor, sighting: &mut Sighting, object: Object<'_>) {
        sighting.seen.copy(object, &self.api);
        self.cache_reply(me, object);
    }

    fn write(
        &mut self,
        me: Actor,
        mut sighting: Sighting,
        mut writes: VecDeque<MemberWrite>,
        call: Option<Call>,
    ) -> Option<Stage> {
        // The call and the writes to each member run side by side, and fail by themselves.
        let next = self.dice.within(0..(writes.len() + usize::from(call.is_some())).max(1) as u64);
        let Some(chosen) = writes.get(next as usize).map(|write| subject(write).to_owned()) else {
            self.wake_at(me, self.now + SHORTEST_REST);
            let (call, began) = (call?, sighting.began);
            let reply = if (0..5).any(|_| self.mishap(me, LATE_CALL)) {
                let (delay, call) = (self.dice.within(1..30_000), call.clone());
                self.after(delay, move |world| _ = world.land(&call, began));
                None
            } else {
                self.attempt(me, |world| Some(world.land(&call, began)))
            };
            let error = match reply {
                Some(Ok(())) => None,
                Some(Err(Refusal::Unhealthy)) => Some(Error::Unhealthy),
                Some(Err(refusal)) => Some(Error::Other(format!("{refusal:?}"))),
                None => Some(Error::Timeout),
            };
            let (now, failure) = (self.timestamp(self.now), error.as_ref().map(|it| (&call, it)));
            if self.is_up(me) {
                self.observer(me)?.note_failure(failure, now);
            }
            return self.is_up(me).then_some(Stage::Writing(sighting, writes, None));
        };
        let write = writes.remove(writes.iter().position(|it| subject(it) == chosen)?)?;
        if let MemberWrite::Create { name, assignment, .. } = &write {
            let (name, assignment) = (name.clone(), assignment.clone());
            writes.push_front(MemberWrite::Assign { name, assignment });
        }
        if self.attempt(me, |world| world.write_member(&sighting.seen, write)).is_some() {
            self.take_reply(me, &mut sighting, Object::Member(&chosen));
        } else {
            writes.retain(|write| subject(write) != chosen);
        }
        self.is_up(me).then_some(Stage::Writing(sighting, writes, call))
    }

    fn write_member(&mut self, seen: &Objects, write: MemberWrite) -> Option<()> {
        let name = subject(&write).to_owned();
        match seen.members.get(&name) {
            Some(member) if is_current(&self.api.members, &name, member) => {}
            None if !self.api.members.contains_key(&name) => {}
            _ => return None,
        }
        let owner = &seen.cluster.metadata.uid;
        if !self.api.has_cluster() || *owner != self.api.cluster.metadata.uid {
            self.collect_members();
        }
        match write {
            MemberWrite::Create { spec, role, .. } => {
                let mut member = EtcdMember::new(&name, spec);
                member.metadata.uid = Some(self.unique().to_string());
                self.put_member(&name, Some(claimed(&seen.cluster, member, role)));
            }
            MemberWrite::Claim { role, .. } => self.edit_member(&name, |member| {
                *member = claimed(&seen.cluster, member.clone(), role);
            }),
            MemberWrite::Assign { assignment, .. } => {
                self.check_order(&name, assignment.order.as_ref());
                self.edit_member(&name, |member| {
                    member.status.get_or_insert_default().assignment = *assignment;
                });
            }
            MemberWrite::Drop { .. } => {
                let uid = &seen.members.get(&name)?.metadata.uid;
                self.put_member(&name, None);
                if self.api.pods.get(&name).is_some_and(|pod| pod.owner == *uid) {
                    self.oust(&name);
                }
            }
        }
        Some(())
    }
}

/// Lists the kinds of step. A new kind does not compile until it is here, and then must occur.
macro_rules! steps {
    ($($kind:ident)*) => {
        pub const STEPS: [&str; [$(stringify!($kind)),*].len()] = [$(stringify!($kind)),*];

        fn kind(step: &Step) -> &'static str {
            match step {
                $(Step::$kind { .. } => stringify!($kind),)*
            }
        }
    };
}

steps! {
    Found AbandonFounding Recover Hibernate Resume Prepare Permit AddLearner Promote AbandonJoin
    Unpublish MoveLeader Stop Restart Keep Quarantine Remove RemoveAbandonedLearner Disarm Release
    Begin TakeIn Direct DisarmNoSpace Compact Defragment Downgrade CancelDowngrade Fence Inherit Accept
    SetAside HangUp Move CallOffMove AdmitClient HandBack
}
