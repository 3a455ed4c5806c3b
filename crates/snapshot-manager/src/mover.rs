//! What became of a Pod of snapshot-mover.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use quorate_core::{Problem, ProblemReason};
use quorate_workload::mover::{DELETE, FETCH, LIST, REHEARSE, REWIND, SAVE};
use quorate_workload::pod::{PREPARE_CONTAINER, containers, is_running, last_exit, named, since};
use quorate_workload::trouble::{is_interruption, is_stuck_in_setup, last_words, trouble};

/// How long its node may take to start one. Once it runs, it ends itself if it makes no progress.
const START_SECONDS: u64 = 1800;
/// How long a claim may be unbound in an ordinary start.
const BINDING_SECONDS: u64 = 60;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// With why it does not run yet, if that is known.
    Working(Option<Problem>),
    /// With its answer.
    Succeeded(String),
    Failed(String),
}

/// The mover's container, and the one that has the last word, which in a rehearsal is the launcher's.
fn speakers(pod: &Pod) -> [Option<&ContainerStatus>; 2] {
    let mover = named(pod, &[SAVE, FETCH, DELETE, LIST, REHEARSE, REWIND]);
    match mover.and_then(last_exit) {
        Some(exit) if exit.exit_code == 0 && runs(pod, PREPARE_CONTAINER) => {
            [mover, named(pod, &[PREPARE_CONTAINER])]
        }
        _ => [mover; 2],
    }
}

/// Whether a Pod that has failed was cut short. One that outgrew its memory or its disk would do so again.
pub fn was_interrupted(pod: &Pod) -> bool {
    let ([_, own], status) = (speakers(pod), pod.status.as_ref());
    let is_cut_short = match own.and_then(last_exit) {
        Some(exit) => is_interruption(exit),
        None => {
            let mut exits = containers(pod).filter_map(last_exit);
            status.is_some_and(|it| it.phase.as_deref() == Some("Failed"))
                && exits.all(|exit| exit.exit_code == 0 || is_interruption(exit))
        }
    };
    is_cut_short && status.is_none_or(|it| it.reason.as_deref() != Some("Evicted"))
}

pub fn state(pod: &Pod, now: Timestamp) -> State {
    let (status, [mover, own]) = (pod.status.as_ref(), speakers(pod));
    match own.and_then(last_exit) {
        Some(exit) if exit.exit_code == 0 => State::Succeeded(
            mover.and_then(|it| last_exit(it)?.message.clone()).unwrap_or_default(),
        ),
        // The kubelet says in the Pod's own status why it has evicted it.
        Some(exit) => State::Failed(
            status.and_then(|it| it.message.clone()).unwrap_or_else(|| last_words(exit)),
        ),
        None if status.and_then(|it| it.phase.as_deref()) == Some("Failed") => {
            let of_another = containers(pod).find_map(|other| {
                let exit = last_exit(other).filter(|exit| exit.exit_code != 0)?;
                Some(format!(
                    "the container {} of its Pod failed: {}",
                    other.name,
                    last_words(exit)
                ))
            });
            let cause = status.and_then(|it| it.message.clone()).or(of_another);
            State::Failed(
                cause.unwrap_or_else(|| "its Pod failed: see that Pod's Events".to_owned()),
            )
        }
        None if waited(pod, now) > START_SECONDS && !own.is_some_and(is_running) => {
            let cause = "its Pod does not start: see that Pod's Events".to_owned();
            State::Failed(hindrance(pod, now).map_or(cause, |problem| problem.message))
        }
        None => State::Working(hindrance(pod, now)),
    }
}

/// How long the Pod has waited for its next container. Those that have ended may have taken any time.
fn waited(pod: &Pod, now: Timestamp) -> u64 {
    let start = pod.status.as_ref().and_then(|it| it.start_time.as_ref());
    let ends = containers(pod).filter_map(last_exit).filter(|exit| exit.exit_code == 0);
    let last_end = ends.filter_map(|exit| exit.finished_at.as_ref()).max();
    since(last_end.or(start).or(pod.metadata.creation_timestamp.as_ref()), now).as_secs()
}

/// Why it does not run, if that is known.
pub fn hindrance(pod: &Pod, now: Timestamp) -> Option<Problem> {
    let is_stuck = waited(pod, now) > BINDING_SECONDS && is_stuck_in_setup(pod, now);
    trouble(pod, is_stuck.then_some("see its Events"), now)
        .or_else(|| lacks_claim(pod, waited(pod, now)))
}

pub fn runs(pod: &Pod, container: &str) -> bool {
    pod.spec.iter().flat_map(|spec| &spec.containers).any(|it| it.name == container)
}

/// For a member's Pod that passes by itself, so [`trouble`] leaves it out.
fn lacks_claim(pod: &Pod, waited: u64) -> Option<Problem> {
    let message = quorate_workload::pod::condition(pod, "PodScheduled")
        .filter(|it| it.status == "False")?
        .message
        .as_ref()?;
    let cause = message.split(" preemption:").next()?;
    (cause.contains("not found") || waited > BINDING_SECONDS)
        .then(|| Problem::new(ProblemReason::StorageUnavailable, cause))
}
