//! A model of static-pod-agent: it keeps each member's manifest as ordered, and says what runs.

use std::rc::Rc;

use quorate_core::{
    Action, EtcdMember, Health, Interruption, Loss, LossKind, Order, PodState, Problem,
    ProblemReason, Role, Runtime,
};
use quorate_launcher::{Permit, VerdictKind};

use crate::{
    Millis,
    api::Pod,
    site::Record,
    world::{Actor, World},
};

const ME: Actor = Actor::Runner;
const TRIAL: Millis = 180_000;

impl World {
    pub fn run_agents(&mut self) {
        let seen = self.read_cache(ME);
        for (name, member) in seen.members.iter() {
            // An agent confirms each step on live objects.
            if self.is_up(ME) && crate::api::is_current(&self.api.members, name, member) {
                self.tend(name, member);
            }
        }
        if self.is_up(ME) {
            self.redirect_api_server();
        }
    }

    fn tend(&mut self, name: &str, member: &EtcdMember) -> Option<()> {
        let (order, view) = (member.order()?, member.view()?);
        self.site.homes.get(name).filter(|home| self.nodes[home.node].reaches_api())?;
        let mut runtime = Runtime {
            order_serial: order.serial,
            node: member.spec.node.clone(),
            role: view.role,
            ..Runtime::default()
        };
        let should_run = matches!(order.action, Action::Run | Action::Evict);
        self.claim_node(name, should_run && order.first_start.is_some());
        if should_run {
            runtime.loss = self.loss(name, order).map(|kind| Loss { kind, detail: String::new() });
        }
        match (self.api.cluster.spec.paused, should_run) {
            (true, _) => {}
            (false, true) if runtime.loss.is_some() => {}
            (false, true) => runtime.problem = self.keep_manifest(name, member),
            (false, false) => runtime.released = self.retire(name, order),
        }
        self.describe(name, member, &mut runtime);
        if member.runtime() != Some(&runtime) {
            self.attempt(ME, |world| world.report_runtime(name, member, runtime))?;
        }
        Some(())
    }

    fn claim_node(&mut self, name: &str, is_new: bool) {
        let manifest = self.sandboxes.get(name).map(|sandbox| sandbox.pod.clone());
        if !self.site.records.contains_key(name) && (is_new || manifest.is_some()) {
            let own_args = manifest.as_ref().map(|_| vec!["--snapshot-count=5".to_owned()]);
            let record = Record {
                token: self.unique().to_string(),
                manifest,
                own_args,
                ..Record::default()
            };
            self.site.records.insert(name.to_owned(), record);
        }
    }

    fn loss(&self, name: &str, order: &Order) -> Option<LossKind> {
        let Some(record) = self.site.records.get(name) else { return Some(LossKind::DataMissing) };
        let disk = self.disks.get(name).copied().unwrap_or_default();
        let may_start =
            permit(order, record) != Permit::Withheld && !self.witness.had_data.contains_key(name);
        match disk.store {
            None if !may_start => Some(LossKind::DataMissing),
            Some(_) if disk.foreign => Some(LossKind::DataForeign),
            _ => Some(match self.sandboxes.get(name)?.status.verdict.as_ref()?.kind {
                VerdictKind::DataMissing => LossKind::DataMissing,
                VerdictKind::DataCorrupt => LossKind::DataCorrupt,
                VerdictKind::DataForeign => LossKind::DataForeign,
                VerdictKind::DataCopied => LossKind::DataCopied,
                VerdictKind::SourceUnusable => LossKind::SourceUnusable,
            }),
        }
    }

    fn keep_manifest(&mut self, name: &str, member: &EtcdMember) -> Option<Problem> {
        let (order, view, _) = (member.order()?, member.view()?, member.certificate()?);
        let is_running = self.sandboxes.get(name).is_some_and(|sandbox| sandbox.status.running);
        let record = self.site.records.get_mut(name)?;
        let permit = permit(order, record);
        let next = Rc::new(Pod::new(0, None, order, None, permit));
        // The permit and the peers are files, which a running launcher reads too.
        let running = self.sandboxes.get_mut(name).map(|sandbox| &mut sandbox.pod);
        let mut changed = false;
        for pod in record.manifest.iter_mut().chain(running) {
            if (pod.permit, &pod.first_start) != (permit, &next.first_start) {
                let pod = Rc::make_mut(pod);
                (pod.permit, pod.first_start, changed) = (permit, next.first_start.clone(), true);
            }
        }
        let is_restarting = order.interruption == Some(Interruption::Restart);
        let has_failed = record.failed.as_ref().is_some_and(|(revision, serial)| {
            *revision == next.revision && !(is_restarting && *serial != order.serial)
        });
        let is_due = match &record.manifest {
            None => true,
            Some(held) if held.is_foreign() => is_restarting,
            Some(held) => held.revision != next.revision && (is_restarting || !is_running),
        };
        if is_due && has_failed {
            return Some(Problem::new(ProblemReason::StartFailed, "it was rolled back"));
        }
        if is_due {
            let is_vital = self.api.ledger().voters() <= 2 && view.role == Some(Role::Voter);
            let previous = record.trial.take().map(|trial| trial.0).or(record.manifest.take());
            let previous = previous
                .filter(|it| is_vital && it.config.version.minor == order.config.version.minor);
            record.trial = previous.map(|previous| (previous, self.now + TRIAL));
            record.swap = Some((self.now + self.dice.within(1..2500), order.serial));
            (record.manifest, record.written_for, record.failed) = (Some(next), order.serial, None);
            note!(self, "agent: writes the manifest of {name}");
        }
        if is_due || changed {
            self.wake(Actor::Kubelet);
        }
        None
    }

    /// Returns whether the member is released.
    fn retire(&mut self, name: &str, order: &Order) -> bool {
        let releases = order.action != Action::Stop;
        let Some(record) = self.site.records.get_mut(name) else { return releases };
        if record.manifest.take().is_some() {
            (record.trial, record.swap) =
                (None, Some((self.now + self.dice.within(1..2500), order.serial)));
            self.wake(Actor::Kubelet);
            return false;
        }
        if !releases || record.swap.is_some() {
            return false;
        }
        note!(self, "agent: sets the data of {name} aside");
        self.check_set_aside(name);
        self.site.records.remove(name);
        self.disks.remove(name);
        true
    }

    fn describe(&self, name: &str, member: &EtcdMember, runtime: &mut Runtime) -> Option<()> {
        let (record, view) = (self.site.records.get(name)?, member.view()?);
        let sandbox = self.sandboxes.get(name);
        let running = sandbox.is_some_and(|sandbox| sandbox.status.running);
        runtime.pod_uid = Some(record.token.clone());
        runtime.pod = match &record.manifest {
            None if sandbox.is_some() => PodState::Terminating,
            None => PodState::Absent,
            Some(_) if running => PodState::Running,
            Some(_) => PodState::Starting,
        };
        let manifest = record.manifest.as_ref()?;
        let works = running && view.health == Health::Healthy;
        runtime.ready = works && view.role == Some(Role::Voter);
        runtime.lacks_launcher = manifest.is_foreign();
        runtime.free_bytes = Some(1 << 40);
        runtime.own_args = record.own_args.clone();
        runtime.revision =
            record.ran.clone().filter(|it| !runtime.lacks_launcher && !it.is_empty());
        let current = sandbox.filter(|it| it.pod.revision == manifest.revision && !works);
        let trouble =
            current.and_then(|it| it.status.trouble.clone()).filter(|_| runtime.loss.is_none());
        runtime.problem = runtime.problem.take().or(trouble);
        Some(())
    }
}

fn permit(order: &Order, record: &Record) -> Permit {
    match order.first_start.as_ref().map(|start| start.permit.as_ref()) {
        Some(None) => Permit::Pending,
        Some(Some(token)) if *token == record.token => Permit::Granted,
        _ => Permit::Withheld,
    }
}
