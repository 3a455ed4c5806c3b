//! member-pods: decide on the cache, confirm on live objects, take one step, and go round again.

use std::{rc::Rc, time::Duration};

use quorate_core::{
    Action, DryRun, EtcdMember, MemberConfig, Order, PodState, Problem, ProblemReason, Role,
    Runtime, Size, labels,
};
use quorate_launcher::Permit;
use quorate_member_pods::{
    ClaimFacts, ClaimPhase, Facts, PodFacts, ServiceFacts, Slot, Step, VolumeFate, awaits_volumes,
    decide, decide_volume, may_have_served, report, report_refusal,
};

use super::STALL;
use crate::{
    api::{Claim, Objects, Pod, PodStatus, is_current},
    cache::Object,
    scheduler::{MISSING_CLASS, NodeState},
    world::{Actor, World},
};

const ME: Actor = Actor::Runner;
const MAX_STEPS: usize = 10;

/// A step that has been decided, and whose write is still on its way.
pub struct HeldStep {
    name: String,
    seen: Objects,
    step: Step,
}

enum Reply {
    Done,
    Refused(Problem),
}

impl World {
    pub fn run_member_pods(&mut self) {
        if let Some(HeldStep { name, seen, step }) = self.held_step.take()
            && self.attempt(ME, |world| world.take_step(&name, &seen, step)).is_none()
        {
            return;
        }
        let seen = self.read_cache(ME);
        if awaits_volumes(&seen.cluster) {
            self.let_go_of_volumes();
        }
        for name in seen.members.keys() {
            if self.is_up(ME) && !self.is_static() {
                self.follow_order(name, seen.clone());
            }
        }
    }

    fn let_go_of_volumes(&mut self) -> Option<()> {
        let cluster = Some(self.api.cluster.clone()).filter(|live| awaits_volumes(live))?;
        let (when_deleted, has_served) =
            (cluster.spec.storage.when_deleted, may_have_served(&cluster));
        let claims = self.api.claims.clone();
        for (name, claim) in
            claims.iter().filter(|(_, it)| it.incarnation.as_deref() == cluster.incarnation())
        {
            let fate = decide_volume(when_deleted, claim.set_aside, has_served);
            self.attempt(ME, |world| {
                note!(world, "member-pods: {fate:?} the volume of {name}");
                world.check_volume_fate(name, fate);
                world.edit_claim(name, |claim| {
                    claim.terminating |= fate == VolumeFate::Delete;
                    claim.set_aside |= fate == VolumeFate::SetAside;
                });
                Some(())
            })?;
        }
        self.remove_finalizer(ME, &cluster, labels::VOLUMES_FINALIZER)
    }

    fn follow_order(&mut self, name: &str, mut seen: Objects) -> Option<()> {
        let mut live = false;
        for _ in 0..MAX_STEPS {
            let member = seen.members.get(name)?.clone();
            let facts = self.member_facts(name, &member, &seen)?;
            let (step, mut runtime) = (decide(&facts), report(&facts));
            runtime.better_spots = self.better_spots(&seen.cluster, name).unwrap_or_default();
            runtime.dry_run = member
                .next_config()
                .map(|next| DryRun { revision: next.revision(), refusal: admission(next) });
            if !live && (step.is_some_and(Step::needs_live_view) || needs_proof(&runtime, &member))
            {
                (seen, live) = (self.read_live(ME, name), true);
                continue;
            }
            if let Some(step) = step {
                let stalls = self.mishap(ME, STALL);
                if stalls || self.dice.percent(10) {
                    self.held_step = Some(HeldStep { name: name.to_owned(), seen, step });
                    let delay = self.dice.within(1..if stalls { 4000 } else { 50 });
                    self.hold(ME, delay);
                    return None;
                }
                match self.attempt(ME, |world| world.take_step(name, &seen, step))? {
                    Reply::Done => {
                        let object = match step {
                            Step::CreateClaim
                            | Step::ExpandClaim
                            | Step::DeleteClaim
                            | Step::SetClaimAside => Object::Claim(name),
                            _ => Object::Pod(name),
                        };
                        seen.copy(object, &self.api);
                        self.cache_reply(ME, object);
                        continue;
                    }
                    Reply::Refused(problem) => {
                        report_refusal(&mut runtime, step, problem);
                        self.wake_at(ME, self.now + 2000);
                    }
                }
            }
            if member.runtime() != Some(&runtime) {
                if let Some(loss) = &runtime.loss {
                    note!(self, "member-pods: {name} has {:?}", loss.kind);
                }
                self.report_member(ME, &member, |all| all.runtime = Some(runtime))?;
            }
            return Some(());
        }
        self.fail(format!("member-pods does not settle on {name}"));
        None
    }

    fn member_facts<'a>(
        &'a self,
        name: &'a str,
        member: &'a EtcdMember,
        seen: &'a Objects,
    ) -> Option<Facts<'a>> {
        let is_followed = seen.cluster.owns(&member.metadata) && !seen.cluster.is_ending();
        let order = member.order().filter(|_| is_followed)?;
        let claim = |claim: &'a Rc<Claim>| ClaimFacts {
            phase: match claim.bound {
                true => ClaimPhase::Bound,
                false => ClaimPhase::Pending {
                    age: Duration::from_millis(self.now - claim.created),
                    class_unknown: claim.class == MISSING_CLASS,
                },
            },
            class: Some(&claim.class),
            terminating: claim.terminating,
            set_aside: claim.set_aside,
            stranded: claim.node.is_some_and(|node| self.nodes[node].state == NodeState::Deleted),
            ..ClaimFacts::bound(name, claim.size)
        };
        let pod = |pod: &'a Rc<Pod>| PodFacts {
            uid: &pod.uid,
            state: match pod.node {
                _ if pod.terminating => PodState::Terminating,
                None => PodState::Unscheduled,
                Some(_) if pod.status.running => PodState::Running,
                Some(_) => PodState::Starting,
            },
            finished: false,
            rejected: None,
            ready: pod.status.ready,
            restarts: pod.status.restarts,
            ip: pod.status.ip.as_deref(),
            node: pod.node.map(|node| self.nodes[node].name.as_str()),
            zone: pod.node.and_then(|node| self.zone(node)),
            node_down: pod.node.is_some_and(|node| !self.looks_ready(node)),
            cordoned: pod.node.is_some_and(|node| self.nodes[node].cordoned),
            revision: Some(&pod.revision),
            role: pod.role,
            permit: pod.permit,
            peers_outdated: order.first_start.as_ref().is_some_and(|wanted| {
                pod.first_start.as_ref().is_none_or(|has| has.peers != wanted.peers)
            }),
            drifted: pod.owner != member.metadata.uid,
            verdict: pod.status.verdict.clone(),
            trouble: pod.status.trouble.clone(),
            retrying: pod.status.running,
        };
        Some(Facts {
            paused: seen.cluster.spec.paused,
            order,
            etcd: member.view(),
            labelled_role: Role::of(&member.metadata),
            certified: member.certificate().is_some(),
            reported: member.runtime(),
            service: Slot::Ours(ServiceFacts::default()),
            claim: seen.claims.get(name).map(claim).map_or(Slot::Absent, Slot::Ours),
            pod: seen.pods.get(name).map(pod).map_or(Slot::Absent, Slot::Ours),
        })
    }

    /// `None` if the API server refuses it for a stale view.
    fn take_step(&mut self, name: &str, seen: &Objects, step: Step) -> Option<Reply> {
        let member = seen.members.get(name)?;
        let (order, owner) = (member.order()?, member.metadata.uid.clone());
        let pod_is_current =
            seen.pods.get(name).is_some_and(|pod| is_current(&self.api.pods, name, pod));
        match step {
            Step::CreateClaim if !self.api.claims.contains_key(name) => {
                let class = order.config.storage_class_name.as_deref().unwrap_or("standard");
                self.put_claim(name, Some(Claim::new(member, class, order.config.size, self.now)));
            }
            Step::ExpandClaim if !self.volumes_grow => {
                return refused(ProblemReason::Rejected, "the volume cannot grow");
            }
            Step::ExpandClaim => {
                self.edit_claim(name, |it| it.size = it.size.max(order.config.size))
            }
            Step::SetClaimAside => self.edit_claim(name, |claim| claim.set_aside = true),
            Step::DeleteClaim if is_current(&self.api.claims, name, seen.claims.get(name)?) => {
                self.check_deletion(name);
                self.edit_claim(name, |claim| claim.terminating = true);
            }
            Step::CreatePod(_) if admission(&order.config).is_some() => {
                return admission(&order.config).map(Reply::Refused);
            }
            Step::CreatePod(labels) if !self.api.pods.contains_key(name) => {
                let pod = Pod::new(self.unique(), Some(member), order, labels.role, labels.permit);
                self.put_pod(name, Some(pod));
            }
            Step::LabelPod(labels) if pod_is_current => self.edit_pod(name, |pod| {
                (pod.role, pod.permit, pod.owner) = (labels.role, labels.permit, owner);
                if labels.permit != Permit::Withheld && order.first_start.is_some() {
                    pod.first_start = order.first_start.clone().map(Rc::new);
                }
            }),
            Step::EvictPod | Step::DeletePod => {
                let uid = &seen.pods.get(name)?.uid;
                let pod = self.api.pods.get(name).filter(|live| live.uid == *uid)?;
                match step {
                    Step::EvictPod if !self.may_evict(pod) => {
                        return refused(ProblemReason::EvictionRefused, "the budget");
                    }
                    Step::DeletePod if order.action == Action::Evict && !pod_is_current => {
                        return None;
                    }
                    _ => self.stop_pod(name, order, step == Step::EvictPod),
                }
            }
            _ => return None,
        }
        note!(self, "member-pods: {name} {step:?}");
        Some(Reply::Done)
    }
}

fn admission(config: &MemberConfig) -> Option<Problem> {
    config.pod_template.flaw().map(|flaw| Problem::new(ProblemReason::Rejected, flaw))
}

fn refused(reason: ProblemReason, message: &str) -> Option<Reply> {
    Some(Reply::Refused(Problem::new(reason, message)))
}

/// Whether the report is news that a lagging cache could make up.
fn needs_proof(runtime: &Runtime, member: &EtcdMember) -> bool {
    let last = member.runtime();
    let grave = runtime.pod == PodState::Absent
        || runtime.loss.is_some()
        || runtime.released
        || last.is_some_and(|it| it.pod_uid != runtime.pod_uid || it.pvc_name != runtime.pvc_name);
    grave && last != Some(runtime)
}

fn incarnation(member: &EtcdMember) -> Option<&str> {
    labels::get(&member.metadata, labels::INCARNATION)
}

impl Claim {
    fn new(member: &EtcdMember, class: &str, size: Size, created: crate::Millis) -> Self {
        let class = class.to_owned();
        Self {
            incarnation: incarnation(member).map(str::to_owned),
            class,
            size,
            created,
            bound: false,
            node: None,
            terminating: false,
            set_aside: false,
        }
    }
}

impl Pod {
    pub fn new(
        uid: u64,
        owner: Option<&EtcdMember>,
        order: &Order,
        role: Option<Role>,
        permit: Permit,
    ) -> Self {
        Self {
            uid: uid.to_string(),
            owner: owner.and_then(|member| member.metadata.uid.clone()),
            incarnation: owner.and_then(incarnation).map(Rc::from),
            config: Rc::new(order.config.clone()),
            revision: order.config.revision(),
            first_start: order.first_start.clone().map(Rc::new),
            has_source: (order.config.seed.is_some() || order.config.survivor.is_some())
                && order.first_start.is_some()
                && permit != Permit::Withheld,
            role,
            permit,
            serving: false,
            node: None,
            terminating: false,
            ousted: false,
            status: PodStatus::default(),
        }
    }
}
