//! Reading a Pod, and the parts that all of ours are made of.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerStateTerminated, ContainerStatus, Pod, PodCondition,
    PodSecurityContext, SeccompProfile, SecurityContext, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{LossKind, names::USER};
use quorate_launcher::{Verdict, VerdictKind};

pub const TERMINATION_LOG: &str = "/dev/termination-log";
/// The init container in which a founder makes its data from a snapshot or a survivor.
pub const PREPARE_CONTAINER: &str = "prepare-data";

pub fn unprivileged() -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        fs_group_change_policy: Some("OnRootMismatch".to_owned()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".to_owned(),
            localhost_profile: None,
        }),
        ..PodSecurityContext::default()
    }
}

pub fn container(name: &str, image: &str) -> Container {
    Container {
        name: name.to_owned(),
        image: Some(image.to_owned()),
        // A member must be able to start while its registry is down.
        image_pull_policy: Some("IfNotPresent".to_owned()),
        termination_message_path: Some(TERMINATION_LOG.to_owned()),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

pub fn mount(name: &str, path: &str, writable: bool) -> VolumeMount {
    VolumeMount {
        name: name.to_owned(),
        mount_path: path.to_owned(),
        read_only: (!writable).then_some(true),
        ..VolumeMount::default()
    }
}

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

/// A webhook may add containers anywhere, so none is known by its place.
pub fn named<'a>(pod: &'a Pod, names: &[&str]) -> Option<&'a ContainerStatus> {
    containers(pod).find(|container| names.contains(&container.name.as_str()))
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

pub fn loss_kind(verdict: &Verdict) -> LossKind {
    match verdict.kind {
        VerdictKind::DataMissing => LossKind::DataMissing,
        VerdictKind::DataCorrupt => LossKind::DataCorrupt,
        VerdictKind::DataForeign => LossKind::DataForeign,
        VerdictKind::DataCopied => LossKind::DataCopied,
        VerdictKind::SourceUnusable => LossKind::SourceUnusable,
    }
}
