//! What is true of a member, as `status.runtime`. Pure.

use std::time::Duration;

use quorate_core::{
    Action, Health, Loss, LossKind, Medium, PodState, Problem, ProblemReason, Runtime,
};
use quorate_workload::pod::loss_kind;

use super::{ClaimFacts, ClaimPhase, Facts, Slot, Step};

/// A claim binds this soon to a volume that was made by hand, which needs no StorageClass.
const BINDING_TIME: Duration = Duration::from_secs(2);
const PROVISIONING_TIME: Duration = Duration::from_secs(60);

pub fn report(facts: &Facts) -> Runtime {
    let (pod, claim) = (facts.pod.ours(), facts.claim.ours());
    let last_node = facts.reported.and_then(|last| last.node.as_deref());
    let node = pod.and_then(|pod| pod.node).or(last_node);
    let last_zone = facts.reported.filter(|_| node == last_node).and_then(|l| l.zone.as_deref());
    let releasing = facts.order.action.releases();
    let loss = if releasing { None } else { loss(facts) };
    Runtime {
        order_serial: facts.order.serial,
        kubeadm_lacks: None,
        handed_back: false,
        address_gone: false,
        pod: pod.map_or(PodState::Absent, |pod| pod.state),
        pod_uid: pod.map(|pod| pod.uid.to_owned()),
        pod_ip: pod.and_then(|pod| pod.ip).map(str::to_owned),
        ready: pod.is_some_and(|pod| pod.ready && !pod.is_terminating()),
        restarts: pod.map_or(0, |pod| pod.restarts),
        revision: pod.and_then(|pod| pod.revision).map(str::to_owned),
        role: pod.and_then(|pod| pod.role),
        node: node.map(str::to_owned),
        zone: pod.and_then(|pod| pod.zone).or(last_zone).map(str::to_owned),
        cordoned: pod.is_some_and(|pod| pod.cordoned),
        node_down: pod.is_some_and(|pod| pod.node_down),
        better_spots: Vec::new(),
        dry_run: None,
        free_bytes: None,
        pvc_name: claim.map_or("", |claim| claim.name).to_owned(),
        storage_class_name: claim.and_then(|claim| claim.class).map(str::to_owned),
        size: claim.and_then(|claim| claim.size),
        capacity: claim.and_then(|claim| claim.capacity),
        grows_on_restart: claim.is_some_and(|claim| claim.resize_pending),
        cannot_grow: false,
        problem: if loss.is_none() { problem(facts) } else { None },
        loss,
        released: releasing && is_released(facts),
        lacks_launcher: false,
        own_args: None,
    }
}

/// Adds to a report that the API server refused the step that was due.
pub fn report_refusal(runtime: &mut Runtime, step: Step, problem: Problem) {
    runtime.cannot_grow = step == Step::ExpandClaim;
    runtime.problem.get_or_insert(problem);
}

/// A Pod on a dead node never finishes terminating and pins its claim, so neither is waited for.
fn is_released(facts: &Facts) -> bool {
    let deleting = facts.order.action == Action::DeleteData;
    facts.pod.ours().is_none_or(|pod| pod.is_terminating())
        && facts.claim.ours().is_none_or(|claim| claim.set_aside || deleting && claim.terminating)
}

fn loss(facts: &Facts) -> Option<Loss> {
    let storage = match facts.order.config.medium {
        Medium::Disk => lost_volume(facts),
        Medium::Memory => lost_memory(facts).map(|detail| (LossKind::MemoryLost, detail)),
    };
    let verdict = || {
        let verdict = facts.pod.ours()?.verdict.as_ref()?;
        Some((loss_kind(verdict), verdict.detail.as_str()))
    };
    storage.or_else(verdict).map(|(kind, detail)| Loss { kind, detail: detail.to_owned() })
}

fn lost_volume(facts: &Facts) -> Option<(LossKind, &'static str)> {
    let deleted = |detail| Some((LossKind::VolumeDeleted, detail));
    match &facts.claim {
        // A claim that lost its labels may still hold the data.
        Slot::Taken => None,
        Slot::Ours(claim) if claim.phase == ClaimPhase::Lost => deleted("its volume was deleted"),
        Slot::Ours(claim) if claim.stranded => {
            Some((LossKind::NodeDeleted, "its volume is tied to a Node that was deleted"))
        }
        // The claim is made again, and nothing was on it.
        _ if facts.is_unstarted() => None,
        Slot::Ours(claim) if !claim.terminating => None,
        Slot::Ours(_) | Slot::Absent => deleted("its volume claim was deleted"),
    }
}

fn lost_memory(facts: &Facts) -> Option<&'static str> {
    let gone = match &facts.pod {
        Slot::Absent => true,
        Slot::Taken => false,
        Slot::Ours(pod) => {
            let replaced = facts.permitted_pod().is_some_and(|uid| uid != pod.uid);
            replaced || pod.finished || pod.is_terminating()
        }
    };
    (gone && !facts.is_unstarted()).then_some("the Pod whose memory held its data has ended")
}

fn problem(facts: &Facts) -> Option<Problem> {
    if facts.order.action != Action::Run {
        return None;
    }
    name_taken(facts)
        .or_else(|| storage_problem(facts, facts.claim.ours()?))
        .or_else(|| pod_problem(facts))
        .or_else(|| earlier_failure(facts))
}

/// A Pod that failed to start is made again from the same order, so its problem stands until one runs.
fn earlier_failure(facts: &Facts) -> Option<Problem> {
    let last = facts.reported.filter(|last| last.order_serial == facts.order.serial)?;
    let runs = facts.pod.ours().is_some_and(|pod| pod.state == PodState::Running);
    last.problem.clone().filter(|it| it.reason.is_crash() && !runs)
}

fn name_taken(facts: &Facts) -> Option<Problem> {
    let set_aside = facts.claim.ours().is_some_and(|claim| claim.set_aside);
    let on_disk = facts.order.config.medium == Medium::Disk;
    let (_, holder) = [
        (facts.service.is_taken(), "a Service that is not this member's"),
        (facts.pod.is_taken(), "a Pod that is not this member's"),
        (on_disk && facts.claim.is_taken(), "a volume claim that is not this member's"),
        (on_disk && set_aside, "a volume claim that was set aside"),
    ]
    .into_iter()
    .find(|(taken, _)| *taken)?;
    let message = format!("{holder} has its name: delete that, or delete the EtcdMember");
    Some(Problem::new(ProblemReason::NameTaken, message))
}

fn storage_problem(facts: &Facts, claim: &ClaimFacts) -> Option<Problem> {
    let ClaimPhase::Pending { age, class_unknown } = claim.phase else { return None };
    // Many classes provision only once the scheduler has found a node.
    let awaited = facts.pod.ours().is_some_and(|pod| pod.trouble.is_none());
    let message = match claim.class {
        _ if age < BINDING_TIME => return None,
        None => "there is no default StorageClass: set spec.storage.storageClassName".to_owned(),
        Some(class) if class_unknown => {
            format!("the StorageClass {class:?} does not exist: set spec.storage.storageClassName")
        }
        Some(class) if awaited && age >= PROVISIONING_TIME => format!(
            "the StorageClass {class:?} has provisioned no volume: see kubectl describe pvc {}",
            claim.name
        ),
        Some(_) => return None,
    };
    Some(Problem::new(ProblemReason::StorageUnavailable, message))
}

fn pod_problem(facts: &Facts) -> Option<Problem> {
    let pod = facts.pod.ours().filter(|pod| !pod.is_terminating())?;
    let trouble = pod.trouble.as_ref()?;
    let same_pod = facts.reported.filter(|last| last.pod_uid.as_deref() == Some(pod.uid));
    let last = same_pod.and_then(|last| last.problem.as_ref());
    let last = last.filter(|last| last.reason == trouble.reason);
    match trouble.reason {
        // The kubelet alternates between the cause and a note that it is backing off.
        ProblemReason::ImagePullFailed => Some(last.unwrap_or(trouble).clone()),
        // A new try neither raises the problem nor clears it, until the member answers.
        reason if reason.is_crash() && pod.retrying => {
            last.filter(|_| facts.etcd.is_none_or(|etcd| etcd.health == Health::Silent)).cloned()
        }
        _ => Some(trouble.clone()),
    }
}
