//! cluster-membership: one round of the planner, in stages between which anything can happen.

use std::{collections::VecDeque, mem, rc::Rc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use quorate_core::{EtcdMember, Problem, ProblemReason, Role, labels};
use quorate_planner::{
    self as planner, Audit, Call, Decision, Hashes, Hosts, Look, MemberWrite, Observed, Plan,
    Refusal, Step, Volume,
};

use super::{LATE_CALL, STALL};
use crate::{
    Millis,
    api::{Objects, is_current, put},
    world::{Actor, World},
};

/// The planner asks to look every 50 ms. Looking less often while nothing changes is a schedule
/// that a slow machine could produce too, and makes a run a hundred times shorter.
const SHORTEST_REST: Millis = 700;
const LONGEST_REST: Millis = 15_000;

pub struct Process {
    /// Of the EtcdCluster that the rest is about.
    uid: Option<String>,
    watching_since: Millis,
    audit: Audit,
    progress: planner::Progress,
    refusal: Option<Refusal>,
    rest: Millis,
    stage: Stage,
}

/// What a round has read.
pub struct Sighting {
    pub began: Millis,
    pub seen: Objects,
    hosts: Hosts,
    pub look: Look,
    first_look: Option<Look>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// With the number of targets that have been probed.
    Probing(Sighting, usize),
    Planned(Sighting, Box<Plan>, Option<Hashes>),
    Writing(Sighting, VecDeque<MemberWrite>, Option<Call>),
}

impl Process {
    pub fn new(now: Millis) -> Self {
        Self {
            uid: None,
            watching_since: now,
            audit: Audit::default(),
            progress: Default::default(),
            refusal: None,
            rest: 0,
            stage: Stage::Idle,
        }
    }
}

impl World {
    pub fn run_membership(&mut self, me: Actor) {
        while let Some(process) = &mut self.processes[me as usize] {
            let next = match mem::take(&mut process.stage) {
                Stage::Idle => {
                    let (began, seen) = (self.now, self.read_cache(me));
                    let uid = &seen.cluster.metadata.uid;
                    let memory = &mut self.processes[me as usize];
                    if memory.as_ref().is_some_and(|process| process.uid != *uid) {
                        *memory = Some(Process { uid: uid.clone(), ..Process::new(began) });
                    }
                    let sighting = Sighting {
                        began,
                        seen,
                        hosts: self.census(),
                        look: Look::new(),
                        first_look: None,
                    };
                    Some(Stage::Probing(sighting, 0))
                }
                Stage::Probing(sighting, probed) => self.probe(me, sighting, probed),
                Stage::Planned(sighting, plan, hashes) => self.commit(me, sighting, *plan, hashes),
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

    /// Probes one more target, or plans once there is none.
    fn probe(&mut self, me: Actor, mut sighting: Sighting, probed: usize) -> Option<Stage> {
        let cluster = &*sighting.seen.cluster;
        let members: Vec<_> = sighting.seen.members.values().map(|member| &**member).collect();
        let has_certificate = self.has_certificates;
        let mut targets = planner::targets(cluster, &members);
        targets.extend(planner::seeds(cluster, &sighting.hosts));
        targets.retain(|_| has_certificate);
        let until = if self.dice.percent(20) { probed + 1 } else { targets.len() };
        for target in targets.iter().take(until).skip(probed) {
            if let Some(answer) = self.reached(target).and_then(|name| self.etcd.probe(name)) {
                sighting.look.insert(target.name.to_owned(), answer);
            }
        }
        if until < targets.len() {
            return Some(Stage::Probing(sighting, until));
        }
        if sighting.first_look.is_none()
            && planner::needs_second_look(cluster, &targets, &sighting.look)
        {
            sighting.first_look = Some(mem::take(&mut sighting.look));
            return Some(Stage::Probing(sighting, 0));
        }

        let (now, look, random) = (self.timestamp(self.now), &sighting.look, self.dice.bits());
        let process = self.processes[me as usize].as_ref()?;
        let hashes: Option<Hashes> = process.audit.due(cluster, look, now).map(|revision| {
            let serving = look.iter().filter(|(_, answer)| answer.serves());
            serving
                .filter_map(|(it, _)| Some((it.clone(), self.etcd.hash(it, revision)?)))
                .collect()
        });
        let claims = self.api.claims.iter().filter(|_| planner::needs_volumes(cluster));
        let volumes = claims.filter(|(_, claim)| !claim.terminating).map(|(name, claim)| Volume {
            name: name.clone(),
            incarnation: self.api.cluster.incarnation().map(str::to_owned),
            is_claim: true,
            set_aside: claim.set_aside,
        });
        let blind =
            (!has_certificate).then(|| Problem::new(ProblemReason::SecretMissing, "not yet"));
        let volumes: Vec<_> = volumes.collect();
        let process = self.processes[me as usize].as_mut()?;
        process.progress.note((cluster, &members), look, &Default::default(), now);
        let process = self.processes[me as usize].as_ref()?;
        let plan = planner::plan(&Observed {
            cluster,
            members: &members,
            volumes: &volumes,
            hosts: &sighting.hosts,
            look,
            first_look: sighting.first_look.as_ref(),
            hashes: hashes.as_ref(),
            blind: blind.as_ref(),
            refusal: process.refusal.as_ref(),
            etcd_repository: None,
            now,
            progress: &process.progress,
            watching_since: self.timestamp(process.watching_since),
            random,
        });
        self.count("work", "rounds planned");
        Some(Stage::Planned(sighting, Box::new(plan), hashes))
    }

    /// Writes the ledger by compare-and-swap, or confirms that it still stands.
    fn commit(
        &mut self,
        me: Actor,
        sighting: Sighting,
        plan: Plan,
        hashes: Option<Hashes>,
    ) -> Option<Stage> {
        let changed = plan.ledger != *sighting.seen.ledger();
        let acts = !plan.writes.is_empty() || plan.call.is_some();
        if (changed || acts) && !Rc::ptr_eq(&sighting.seen.cluster, &self.api.cluster) {
            self.count("work", "rounds lost to a stale view");
            self.wake_at(me, self.now + SHORTEST_REST);
            return None;
        }
        self.check_report(&sighting, &plan);
        if let Decision::Step(step) = &plan.decision {
            self.count("step", kind(step));
            note!(self, "{me:?}: {step}");
        } else if changed {
            note!(self, "{me:?}: {:?}", plan.decision);
        }
        if changed {
            self.attempt(me, |world| {
                world.learn_places(&plan.ledger);
                world.check_site(sighting.began, &plan.ledger);
                world.check_ledger(&sighting, &plan.ledger);
                world.edit_status(|status| status.ledger = plan.ledger);
                Some(())
            })?;
            self.caches[me as usize].seen.cluster = self.api.cluster.clone();
        }
        let now = self.timestamp(self.now);
        let process = self.processes[me as usize].as_mut()?;
        process.audit.note(&sighting.look, hashes.as_ref(), now);
        process.refusal.take_if(|_| plan.call.is_none());
        let is_quiet = self.now > self.written_at.max(self.witness.harmed_at) + SHORTEST_REST;
        process.rest =
            if is_quiet { process.rest * 2 } else { 0 }.clamp(SHORTEST_REST, LONGEST_REST);
        let rest = process.rest.max(plan.look_again.as_millis() as Millis);

        let cluster = &self.api.cluster;
        if let Some(incarnation) = cluster.incarnation().map(str::to_owned)
            && labels::get(&cluster.metadata, labels::INCARNATION).is_none()
        {
            let label = [(labels::INCARNATION.to_owned(), incarnation)].into();
            self.attempt(me, |world| {
                (changed || Rc::ptr_eq(&sighting.seen.cluster, &world.api.cluster))
                    .then(|| world.edit_cluster(|cluster| cluster.metadata.labels = Some(label)))
            })?;
        }
        self.wake_at(me, self.now + rest);
        acts.then(|| Stage::Writing(sighting, plan.writes.into(), plan.call))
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
        let Some(chosen) = writes.get(next as usize).map(|write| subject(write).clone()) else {
            self.wake_at(me, self.now + SHORTEST_REST);
            let (call, began) = (call?, sighting.began);
            if (0..5).any(|_| self.mishap(me, LATE_CALL)) {
                let delay = self.dice.within(1..30_000);
                self.after(delay, move |world| _ = world.land(&call, began));
            } else if let Some(reply) = self.attempt(me, |world| Some(world.land(&call, began))) {
                let now = self.timestamp(self.now);
                let refusal = &mut self.processes[me as usize].as_mut()?.refusal;
                let earlier = refusal.take();
                *refusal = reply.err().map(|why| {
                    let blames_links = why == crate::etcd::Refusal::Unhealthy;
                    Refusal::new(earlier, &call, format!("{why:?}"), blames_links, now)
                });
            }
            return self.is_up(me).then_some(Stage::Writing(sighting, writes, None));
        };
        let write = writes.remove(writes.iter().position(|it| *subject(it) == chosen)?)?;
        if let MemberWrite::Create { name, assignment, .. } = &write {
            let (name, assignment) = (name.clone(), assignment.clone());
            writes.push_front(MemberWrite::Assign { name, assignment });
        }
        if self.attempt(me, |world| world.write_member(&sighting.seen, write)).is_some() {
            for view in [&mut sighting.seen, &mut self.caches[me as usize].seen] {
                put(&mut view.members, &chosen, self.api.members.get(&chosen).cloned());
            }
        } else {
            writes.retain(|write| *subject(write) != chosen);
        }
        self.is_up(me).then_some(Stage::Writing(sighting, writes, call))
    }

    fn write_member(&mut self, seen: &Objects, write: MemberWrite) -> Option<()> {
        let name = subject(&write).clone();
        match seen.members.get(&name) {
            Some(member) if is_current(&self.api.members, &name, member) => {}
            None if !self.api.members.contains_key(&name) => {}
            _ => return None,
        }
        let owner = seen.cluster.metadata.uid.clone()?;
        match write {
            MemberWrite::Create { spec, role, .. } => {
                let mut member = EtcdMember::new(&name, spec);
                member.metadata.uid = Some(self.unique().to_string());
                claim(&mut member, owner, role);
                self.put_member(&name, Some(member));
            }
            MemberWrite::Claim { role, .. } => self.edit_member(&name, |it| claim(it, owner, role)),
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

fn subject(write: &MemberWrite) -> &String {
    let (MemberWrite::Create { name, .. }
    | MemberWrite::Claim { name, .. }
    | MemberWrite::Assign { name, .. }
    | MemberWrite::Drop { name }) = write;
    name
}

fn claim(member: &mut EtcdMember, owner: String, role: Option<Role>) {
    let meta = &mut member.metadata;
    meta.labels = role.map(|role| [(labels::ROLE.to_owned(), role.as_str().to_owned())].into());
    if meta.deletion_timestamp.is_none() {
        meta.owner_references = Some(vec![OwnerReference { uid: owner, ..Default::default() }]);
        meta.finalizers = Some(vec![labels::MEMBERSHIP_FINALIZER.to_owned()]);
    }
}

/// Lists the kinds of step. A new kind does not compile until it is here, and then must occur.
macro_rules! steps {
    ($($kind:ident)*) => {
        pub const STEPS: [&str; [$(stringify!($kind)),*].len()] = [$(stringify!($kind)),*];

        fn kind(step: &Step) -> &'static str {
            match step {
                $(Step::$kind { .. } => stringify!($kind),)*
                Step::Inherit(_) => panic!("the cluster has had no earlier life"),
                Step::Accept { .. } => panic!("nobody has run `static-pod-agent recover`"),
            }
        }
    };
}

steps! {
    Found AbandonFounding Recover Hibernate Resume Prepare Permit AddLearner Promote AbandonJoin
<<<<<<< Updated upstream
    Unpublish MoveLeader Stop Restart Keep Quarantine Remove RemoveAbandonedLearner Disarm Release
    Begin TakeIn Direct DisarmNoSpace Compact Defragment Downgrade CancelDowngrade
=======
    Unpublish MoveLeader Stop Restart Keep Quarantine Remove RemoveGhost Disarm Release
    Begin TakeIn Direct DisarmNoSpace Compact Defragment Downgrade CancelDowngrade Fence
>>>>>>> Stashed changes
}
