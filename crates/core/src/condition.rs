//! The conditions of an EtcdCluster, and the readiness of Pods and Nodes.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// The spec is fully met.
pub const READY: &str = "Ready";
/// A quorum serves linearizable reads.
pub const AVAILABLE: &str = "Available";
/// Quorate is changing the cluster.
pub const PROGRESSING: &str = "Progressing";
/// Something is broken, whether or not the cluster still serves.
pub const DEGRADED: &str = "Degraded";
/// The members agree on one cluster ID, one member list and one leader.
pub const SINGLE_CLUSTER: &str = "SingleCluster";
/// The voters' keyspaces have equal hashes.
pub const CONSISTENT: &str = "Consistent";
/// Snapshots are stored, and on time.
pub const BACKUP_READY: &str = "BackupReady";

const MAX_MESSAGE_BYTES: usize = 4096;

pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether a condition holds, or `None` when it is absent or `Unknown`.
pub fn holds(conditions: &[Condition], type_: &str) -> Option<bool> {
    match find(conditions, type_)?.status.as_str() {
        "True" => Some(true),
        "False" => Some(false),
        _ => None,
    }
}

/// What is known about one condition now.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub holds: Option<bool>,
    pub reason: String,
    pub message: String,
}

impl Finding {
    pub fn new(holds: impl Into<Option<bool>>, reason: &str, message: impl Into<String>) -> Self {
        let message = crate::problem::bounded(message.into(), MAX_MESSAGE_BYTES);
        Self { holds: holds.into(), reason: reason.to_owned(), message }
    }

    /// Keeps the transition time of the condition in `before` unless its status has changed.
    pub fn into_condition(
        self,
        type_: &str,
        before: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Condition {
        let status = match self.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        // The API keeps whole seconds. A finer time would never equal what is read back.
        let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: self.reason,
            message: self.message,
            observed_generation: generation,
            last_transition_time: find(before, type_)
                .filter(|old| old.status == status)
                .map_or(Time(now), |old| old.last_transition_time.clone()),
        }
    }
}

pub fn is_pod_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    conditions.any(|it| it.type_ == READY && it.status == "True")
}

pub fn is_node_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|it| it.conditions.iter().flatten());
    conditions.any(|it| it.type_ == READY && it.status == "True")
}
