//! What became of a Pod of snapshot-mover.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use quorate_core::{Problem, ProblemReason};
use quorate_workload::mover::{DELETE, FETCH, LIST, SAVE};
use quorate_workload::pod::{containers, is_running, last_exit, named, since};
use quorate_workload::trouble::{last_words, trouble};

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

pub fn state(pod: &Pod, now: Timestamp) -> State {
    let status = pod.status.as_ref();
    let start = status.and_then(|it| it.start_time.as_ref());
    let waited = since(start.or(pod.metadata.creation_timestamp.as_ref()), now).as_secs();
    let own = named(pod, &[SAVE, FETCH, DELETE, LIST]);
    let hindrance = || trouble(pod, None, now).or_else(|| lacks_claim(pod, waited));
    match own.and_then(last_exit) {
        Some(exit) if exit.exit_code == 0 => {
            State::Succeeded(exit.message.clone().unwrap_or_default())
        }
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
        None if waited > START_SECONDS && !own.is_some_and(is_running) => {
            let cause = "its Pod does not start: see that Pod's Events".to_owned();
            State::Failed(hindrance().map_or(cause, |problem| problem.message))
        }
        None => State::Working(hindrance()),
    }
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
