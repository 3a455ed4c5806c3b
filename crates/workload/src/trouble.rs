//! Why a Pod does not run, in words that stay the same from one try to the next.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use quorate_core::{Problem, ProblemReason, names::ETCD_CONTAINER};
use quorate_launcher::{DATA_EXIT_CODE, LAST_WORDS};
use serde_json::Value;

use crate::mover;
use crate::pod::{
    PREPARE_CONTAINER, condition, containers, is_running, last_exit, node, since, verdict,
};

/// A joiner that cannot reach its peers gives up after 30 s, in each of its two runs.
const SHORT_RUN: Duration = Duration::from_secs(90);
/// Attaching a volume may fail for a while in an ordinary start.
const SETUP_TIME: Duration = Duration::from_secs(15);
/// The exit codes for SIGKILL, for SIGTERM, and for a container that a reboot took.
const ENDED_BY_NODE: [i32; 3] = [137, 143, 255];
/// The kubelet's back-off spreads these over 150 s, which outlasts a store's restart.
const RESTORE_TRIES: i32 = 6;
const MAX_CAUSE_CHARS: usize = 800;

/// `warning` is from an Event about a Pod that [`is_stuck_in_setup`].
pub fn trouble(pod: &Pod, warning: Option<&str>, now: Timestamp) -> Option<Problem> {
    rejection(pod)
        .or_else(|| unschedulable(pod))
        .or_else(|| containers(pod).find_map(|one| refused(one).or_else(|| crashing(one, now))))
        .or_else(|| warning.map(|warning| not_set_up("the Pod", warning)))
}

/// Volumes that do not mount and a network that does not come up show only in Events.
pub fn is_stuck_in_setup(pod: &Pod, now: Timestamp) -> bool {
    let sandbox = condition(pod, "PodReadyToStartContainers").filter(|one| one.status == "False");
    node(pod).is_some()
        && sandbox.is_some_and(|one| since(one.last_transition_time.as_ref(), now) >= SETUP_TIME)
}

/// Why the kubelet failed the Pod before any container ran, as for a sysctl that it does not allow.
pub fn rejection(pod: &Pod) -> Option<Problem> {
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed"))?;
    let cause = status.message.as_ref().or(status.reason.as_ref())?;
    let has_run = |one| is_running(one) || last_exit(one).is_some_and(|it| it.started_at.is_some());
    let message = format!("the kubelet rejects the Pod: {}", shorten(cause));
    (!containers(pod).any(has_run)).then(|| Problem::new(ProblemReason::StartFailed, message))
}

fn unschedulable(pod: &Pod) -> Option<Problem> {
    let scheduled = condition(pod, "PodScheduled")
        .filter(|one| one.status == "False" && one.reason.as_deref() == Some("Unschedulable"))?;
    let message = scheduled.message.as_deref().unwrap_or_default();
    // The scheduler says these in any start, until the claim is bound and it has seen that.
    let awaits_claim = message.contains("unbound immediate PersistentVolumeClaims")
        || message.contains("persistentvolumeclaim") && message.contains("not found");
    let cause = shorten(message.split(" preemption:").next().unwrap_or(message));
    (!awaits_claim)
        .then(|| Problem::new(ProblemReason::Unschedulable, format!("no node fits: {cause}")))
}

fn refused(container: &ContainerStatus) -> Option<Problem> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.as_deref()?;
    let cause = waiting.message.as_deref().unwrap_or(reason);
    match reason {
        "ErrImagePull"
        | "ImagePullBackOff"
        | "InvalidImageName"
        | "ErrImageNeverPull"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => {
            let message =
                format!("the image {} does not pull: {}", container.image, shorten(cause));
            Some(Problem::new(ProblemReason::ImagePullFailed, message))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            Some(not_set_up(&format!("the container {}", container.name), cause))
        }
        _ => None,
    }
}

fn not_set_up(what: &str, cause: &str) -> Problem {
    let reason = match cause.contains("secret \"") && cause.contains("not found") {
        true => ProblemReason::SecretMissing,
        false => ProblemReason::StartFailed,
    };
    Problem::new(reason, format!("{what} cannot be set up: {}", shorten(cause)))
}

/// Whether the end of a container that reads a backup says nothing about that backup.
pub fn is_interruption(exit: &ContainerStateTerminated) -> bool {
    (exit.exit_code == i32::from(mover::INTERRUPTED) || ENDED_BY_NODE.contains(&exit.exit_code))
        && exit.reason.as_deref() != Some("OOMKilled")
}

fn crashing(container: &ContainerStatus, now: Timestamp) -> Option<Problem> {
    // "Unknown" is how a container ends with its node.
    let exit = last_exit(container).filter(|exit| exit.reason.as_deref() != Some("Unknown"))?;
    let state = container.state.as_ref()?;
    let failing = if is_running(container) {
        since(state.running.as_ref()?.started_at.as_ref(), now) < SHORT_RUN
    } else {
        let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref());
        let ran = exit.finished_at.as_ref().map(|end| since(exit.started_at.as_ref(), end.0));
        let failed_early = exit.exit_code != 0 && ran.is_some_and(|ran| ran < SHORT_RUN);
        matches!(waiting, Some("CrashLoopBackOff" | "RunContainerError"))
            || failed_early && container.restart_count > 0
    };
    // Damage must show twice in a row. An earlier restart may have had any cause.
    let blames_data = |exit: &ContainerStateTerminated| {
        container.name == ETCD_CONTAINER && exit.exit_code == i32::from(DATA_EXIT_CODE)
    };
    let earlier = container.last_state.as_ref().and_then(|last| last.terminated.as_ref());
    let is_once = blames_data(exit) && !earlier.is_some_and(blames_data);
    // A restore begins again after a reboot, even if it had ended well.
    let restores = container.name == mover::FETCH || container.name == PREPARE_CONTAINER;
    let ended = container.restart_count + i32::from(!is_running(container));
    let is_excused = restores && (exit.exit_code == 0 || ended <= 1 && is_interruption(exit));
    (failing && !is_once && !is_excused && !container.ready && verdict(exit).is_none()).then(|| {
        let (name, code) = (&container.name, exit.exit_code);
        if restores {
            let reason = match is_interruption(exit) && ended < RESTORE_TRIES {
                true => ProblemReason::Interrupted,
                false => ProblemReason::RestoreFailed,
            };
            return Problem::new(reason, last_words(exit));
        }
        if blames_data(exit) {
            return Problem::new(
                ProblemReason::DataRefused,
                format!("etcd keeps failing on its data: {}", last_words(exit)),
            );
        }
        let message = format!("{name} keeps exiting with code {code}: {}", last_words(exit));
        Problem::new(ProblemReason::StartFailed, message)
    })
}

/// The line of a log's tail that names the cause, without its timestamp.
pub fn last_words(exit: &ContainerStateTerminated) -> String {
    if exit.reason.as_deref() == Some("OOMKilled") {
        return "it ran out of memory".to_owned();
    }
    // The log of a process that was killed ends anywhere.
    let killed = exit.exit_code > 128;
    let log = exit.message.as_deref().filter(|_| !killed).unwrap_or_default();
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let announced = || {
        let starts =
            ["flag provided but", "invalid value", "invalid boolean", "panic:", "launcher:"];
        let mut lines = lines().filter(|line| !line.contains("waiting for the permit"));
        lines
            .rfind(|line| starts.iter().any(|start| line.starts_with(start)))
            .map(|line| line.trim_start_matches(LAST_WORDS))
    };
    let logged = || {
        let entries = lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let entry = entries.into_iter().find(|entry| entry["level"] != "info")?;
        let parts = [&entry["msg"], &entry["error"]].into_iter().filter_map(Value::as_str);
        Some(parts.collect::<Vec<_>>().join(": "))
    };
    let plain = || lines().next_back().filter(|line| !line.starts_with('{'));
    let words = announced().map(str::to_owned).or_else(logged).or(plain().map(str::to_owned));
    shorten(words.as_deref().or(exit.reason.as_deref()).unwrap_or("see its log"))
}

fn shorten(cause: &str) -> String {
    cause.trim().chars().take(MAX_CAUSE_CHARS).collect()
}
