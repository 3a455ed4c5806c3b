//! What is true of a member, as `status.runtime`. Pure.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::condition::is_pod_ready;
use quorate_core::{
    CertificateRequest, PodState, Problem, ProblemReason, Role, Runtime, names::ETCD_CONTAINER,
};
use quorate_workload::{
    pod::{containers, last_exit, named},
    trouble::trouble,
};

use super::{Decision, Facts, Member, retire};
use crate::lookup::Mirror;
use crate::manifest::{Kind, REVISION_ANNOTATION, TOKEN_ANNOTATION, is_portable};
use crate::record::Record;

pub fn report(facts: &Facts, member: &Member, decision: &Decision) -> Runtime {
    let record = facts.record_of(member);
    let mut runtime = Runtime {
        order_serial: member.order.serial,
        node: member.object.spec.node.clone(),
        role: member.view.role,
        loss: if let Decision::Lost(loss) = decision { Some(loss.clone()) } else { None },
        problem: if let Decision::Blocked(it) = decision { Some(it.clone()) } else { None },
        released: member.is_releasing() && record.is_none() && *decision == Decision::Rest,
        ..Runtime::default()
    };
    let Some(record) = record else { return runtime };
    let last = member.object.runtime().filter(|last| last.pod_uid.as_ref() == Some(&record.token));
    runtime.pod = state(facts, member, record);
    runtime.pod_uid = Some(record.token.clone());
    runtime.own_args = record.own_args.clone();
    runtime.own_args.iter_mut().for_each(|flags| flags.retain(|flag| is_portable(flag)));
    if runtime.pod == PodState::Absent {
        return runtime;
    }
    let running = runtime.pod == PodState::Running;
    runtime.pod_ip = Some(member.address.to_owned());
    let reported = last.and_then(|last| last.free_bytes);
    let still_holds = |was: &u64| facts.disk.free.is_some_and(|is| is.abs_diff(*was) < was / 10);
    runtime.free_bytes = reported.filter(still_holds).or(facts.disk.free);

    runtime.lacks_launcher = match facts.disk.manifest.as_ref().map(|found| &found.kind) {
        Some(Kind::Kubeadm(_) | Kind::Unfit(_)) => true,
        Some(Kind::WithLauncher(_)) => false,
        Some(Kind::Garbled) | None => record.lacks_launcher(),
    };
    // The manifest of a release cannot start without data either. It counts once the launcher has ended.
    let handed_back = record.handed_back.clone().filter(|_| runtime.lacks_launcher);
    runtime.lacks_launcher &= handed_back.is_none();
    let handed_back = handed_back.filter(|_| facts.disk.running().is_none());
    runtime.handed_back = handed_back.is_some();
    runtime.kubeadm_lacks = facts.disk.kubeadm_lacks.clone();
    let mirror = mirror(facts, record);
    let serves = member.is_healthy() || mirror.is_some_and(is_pod_ready);
    runtime.ready = running && serves && member.view.role == Some(Role::Voter);
    // While nothing runs, it is what ran last, which may have exited too soon to be seen running.
    let has_exited = mirror.is_some_and(|pod| containers(pod).any(|it| last_exit(it).is_some()));
    let exited = record.manifest.as_ref().filter(|_| has_exited).and_then(|it| it.revision.clone());
    let announced = facts.disk.running().filter(|it| !it.is_empty()).map(str::to_owned);
    let revision =
        announced.or(handed_back).or(exited).or(last.and_then(|last| last.revision.clone()));
    runtime.revision = revision.filter(|_| !runtime.lacks_launcher);

    let restarts =
        mirror.and_then(|pod| named(pod, &[ETCD_CONTAINER])?.restart_count.try_into().ok());
    runtime.restarts = restarts.or(last.map(|last| last.restarts)).unwrap_or(0);
    if member.should_run() && runtime.loss.is_none() {
        let last = last.and_then(|last| last.problem.as_ref());
        let found = mirror.and_then(|pod| trouble(pod, None, facts.now));
        let found = found.filter(|_| !(running && member.is_healthy()));
        let lack =
            facts.disk.cannot_restore.as_ref().filter(|_| !runtime.lacks_launcher).map(|lack| {
                let message = format!("a lost quorum could not be rebuilt, because {lack}");
                Problem::new(ProblemReason::CannotRecover, message)
            });
        runtime.problem =
            runtime.problem.or(facts.shadow()).or(steady(found, last, running)).or(lack);
    }
    runtime
}

/// An answer lets the planner add the member to etcd, so there is no request while kubeadm may.
pub fn request(facts: &Facts, member: &Member, runtime: &Runtime) -> Option<CertificateRequest> {
    let in_use = runtime.problem.as_ref().is_some_and(|it| it.reason == ProblemReason::NodeInUse);
    facts.record_of(member).filter(|_| !(in_use && member.order.first_start.is_some()))?;
    facts.disk.tls.request.clone()
}

fn state(facts: &Facts, member: &Member, record: &Record) -> PodState {
    let disk = facts.disk;
    let has_manifest = disk.manifest.as_ref().is_some_and(|it| retire::is_own(facts, record, it));
    if !member.should_run() && !has_manifest {
        return if retire::may_run(facts, record) {
            PodState::Terminating
        } else {
            PodState::Absent
        };
    }
    match disk.running() {
        Some(_) => PodState::Running,
        None if !has_manifest => PodState::Absent,
        None if disk.data.in_use => PodState::Running,
        None => PodState::Starting,
    }
}

/// The mirror Pod, unless it is of an earlier manifest.
fn mirror<'a>(facts: &Facts<'a>, record: &Record) -> Option<&'a Pod> {
    let Mirror::Found(pod) = &facts.lookups.mirror else { return None };
    let revision = record.manifest.as_ref()?.revision.as_ref();
    let marks = [REVISION_ANNOTATION, TOKEN_ANNOTATION].map(|key| pod.annotations().get(key));
    (marks == [revision, revision.and(Some(&record.token))]).then_some(pod)
}

fn steady(found: Option<Problem>, last: Option<&Problem>, running: bool) -> Option<Problem> {
    let found = found?;
    let last = last.filter(|last| last.reason == found.reason).cloned();
    match found.reason {
        // The kubelet alternates between the cause and a note that it is backing off.
        ProblemReason::ImagePullFailed => last.or(Some(found)),
        // A new try neither raises the problem nor clears it, until the member answers.
        _ if running => last,
        _ => Some(found),
    }
}
