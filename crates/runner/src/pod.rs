//! Reading a Pod, and writing text into one.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_launcher::Verdict;

/// The kubelet expands `$(NAME)`, and turns `$$` into `$` wherever it stands.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|name| !name.is_empty())
}

pub fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

/// Init containers come first.
pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| {
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
    })
}

pub fn is_running(container: &ContainerStatus) -> bool {
    container.state.as_ref().is_some_and(|state| state.running.is_some())
}

pub fn last_exit(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.iter().chain(&container.last_state).find_map(|state| state.terminated.as_ref())
}

pub fn verdict(exit: &ContainerStateTerminated) -> Option<Verdict> {
    Verdict::from_termination(exit.exit_code, exit.message.as_deref()?)
}

/// Zero for a time that is missing or ahead.
pub fn since(then: Option<&Time>, now: Timestamp) -> Duration {
    then.and_then(|then| now.duration_since(then.0).try_into().ok()).unwrap_or_default()
}
