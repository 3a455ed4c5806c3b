//! How a controller tells the others why it cannot do its job.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: usize = 1024;

/// A fault that a controller cannot mend by itself. It surfaces in the cluster's conditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The kind of fault.
    pub reason: ProblemReason,
    /// The cause, for people.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProblemReason {
    /// The volume claim has no StorageClass, or was not provisioned.
    StorageUnavailable,
    /// The scheduler found no node for the Pod.
    Unschedulable,
    /// An image does not pull.
    ImagePullFailed,
    /// etcd or the launcher keeps exiting, or the container cannot be made.
    StartFailed,
    /// etcd keeps failing on its own files as it starts.
    DataRefused,
    /// A disruption budget refuses the eviction that a planned stop needs.
    EvictionRefused,
    /// The API server refused an object, for a quota or a policy, say.
    Rejected,
    /// An object that Quorate did not make has a name that it needs.
    NameTaken,
    /// The node holds another etcd's files, or kubeadm is at work on it.
    NodeInUse,
    /// Another file in the kubelet's manifest folder defines the same Pod.
    ManifestShadowed,
    /// No static-pod-agent is installed on a member's node.
    NoAgent,
    /// A static pod's image has no program that restores a snapshot, which every recovery needs.
    CannotRecover,
    /// A Secret that the cluster needs does not exist.
    SecretMissing,
    /// The CA Secret cannot be used.
    InvalidCA,
    /// A snapshot could not be taken or stored.
    SnapshotFailed,
    /// The log of changes does not reach the store.
    LogFailed,
    /// The Pod that writes the log does not answer snapshot-manager.
    LogUnreachable,
    /// backup.schedule is not a schedule.
    InvalidSchedule,
    /// The snapshot to restore is missing or damaged.
    RestoreFailed,
    /// A Pod that reads a backup lost etcd, the store or its node, and tries again.
    Interrupted,
    /// user-manager cannot read or change etcd's users.
    UsersFailed,
}

impl ProblemReason {
    /// Whether the member's own container fails, and not something around it.
    pub fn is_crash(self) -> bool {
        matches!(self, Self::StartFailed | Self::DataRefused)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::StorageUnavailable => "StorageUnavailable",
            Self::Unschedulable => "Unschedulable",
            Self::ImagePullFailed => "ImagePullFailed",
            Self::StartFailed => "StartFailed",
            Self::DataRefused => "DataRefused",
            Self::EvictionRefused => "EvictionRefused",
            Self::Rejected => "Rejected",
            Self::NameTaken => "NameTaken",
            Self::NodeInUse => "NodeInUse",
            Self::ManifestShadowed => "ManifestShadowed",
            Self::NoAgent => "NoAgent",
            Self::CannotRecover => "CannotRecover",
            Self::SecretMissing => "SecretMissing",
            Self::InvalidCA => "InvalidCA",
            Self::SnapshotFailed => "SnapshotFailed",
            Self::LogFailed => "LogFailed",
            Self::LogUnreachable => "LogUnreachable",
            Self::InvalidSchedule => "InvalidSchedule",
            Self::RestoreFailed => "RestoreFailed",
            Self::Interrupted => "Interrupted",
            Self::UsersFailed => "UsersFailed",
        }
    }
}

impl Problem {
    pub fn new(reason: ProblemReason, message: impl Into<String>) -> Self {
        Self { reason, message: bounded(message.into(), MAX_MESSAGE_BYTES) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Cuts out the middle. An error quotes its subject first, and gives the rule that it breaks last.
pub(crate) fn bounded(text: String, bytes: usize) -> String {
    const GAP: &str = " [...] ";
    if text.len() <= bytes {
        return text;
    }
    let half = (bytes - GAP.len()) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    [&text[..head], GAP, &text[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::condition::Finding;

    #[test]
    fn a_message_that_quotes_a_huge_value_keeps_both_its_ends() {
        let error =
            format!("Invalid value: {:?}: must be no more than 63 bytes", "é".repeat(250_000));
        let problem = Problem::new(ProblemReason::Rejected, &error);
        for message in [problem.message, Finding::new(false, "Rejected", error).message] {
            assert!(message.len() <= 4096);
            assert!(message.starts_with("Invalid value") && message.ends_with("63 bytes"));
        }
    }
}
