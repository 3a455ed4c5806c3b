use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Role, Size, Spot, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    /// The serial of the order that this report follows.
    pub order_serial: u64,
    /// How far the member's Pod has come.
    pub pod: PodState,
    /// The UID of the Pod. For a static pod, a random name that the agent keeps outside the data folder.
    #[serde(rename = "podUID", default, skip_serializing_if = "Option::is_none")]
    pub pod_uid: Option<String>,
    /// The address of the Pod.
    #[serde(rename = "podIP", default, skip_serializing_if = "Option::is_none")]
    pub pod_ip: Option<String>,
    /// Whether the Pod is ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: bool,
    /// How often the Pod's etcd container has restarted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: u32,
    /// The revision of the configuration that the Pod runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The role in the Pod's label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The node that the member runs on, or last ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The zone of that node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Whether the Pod's node is cordoned, or has a taint that announces its end. Not set for a static pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cordoned: bool,
    /// Whether the Pod's node is not ready. Not set for a static pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_down: bool,
    /// For each zone, a node that would take its Pod and where it would share less with other voters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub better_spots: Vec<Spot>,
    /// What the API server says to a Pod with the next configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<DryRun>,
    /// The bytes that are free beside a static pod's data, rewritten when that has moved by a tenth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_bytes: Option<u64>,
    /// The volume claim that holds the data. Empty with Memory storage, and while there is none.
    #[serde(default)]
    pub pvc_name: String,
    /// The StorageClass of that claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    /// The size that the claim asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// The size that its volume has. An expansion that has not ended leaves this smaller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Size>,
    /// Whether all that is left of an expansion is done when the volume is next mounted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grows_on_restart: bool,
    /// Whether the API server refuses to expand the claim to the size in the order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cannot_grow: bool,
    /// Whether it runs from kubeadm's manifest, with no launcher. It then has no revision.
    #[serde(rename = "unguarded", default, skip_serializing_if = "is_default")]
    pub lacks_launcher: bool,
    /// The flags in kubeadm's manifest that are not Quorate's to set. Unset on a node that had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), inner(length(max = 1024)))]
    pub own_args: Option<Vec<String>>,
    /// What an adopted member's node lacks for kubeadm to take it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeadm_lacks: Option<String>,
    /// Whether it runs from the manifest that a release has left for kubeadm.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handed_back: bool,
    /// Whether a static pod's node no longer has the member's address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub address_gone: bool,
    /// Proof that the member cannot start on its data again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
    /// Why the order cannot be carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// Whether an order to delete the data or set it aside has been carried out. After a release: whether Quorate's files are gone from the node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PodState {
    /// There is no Pod.
    #[default]
    Absent,
    /// It has no node yet.
    Unscheduled,
    /// It has a node, but its etcd container is not running.
    Starting,
    /// Its etcd container runs: etcd, or the launcher while it waits for its permit.
    Running,
    /// It is being deleted.
    Terminating,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DryRun {
    /// The revision of the configuration that was tried.
    pub revision: String,
    /// Why the Pod would not be made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    /// The kind of proof.
    pub kind: LossKind,
    /// What was found, for people.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LossKind {
    /// The launcher found no data, and has no permit to start without.
    DataMissing,
    /// The launcher found the data damaged.
    DataCorrupt,
    /// The launcher found the data of another member or cluster.
    DataForeign,
    /// The launcher found that the Pod or the data is a copy, made for another namespace.
    DataCopied,
    /// The launcher of a recovery's first member found that no cluster can be made from the survivor's data.
    SourceUnusable,
    /// The volume claim or its volume was deleted.
    VolumeDeleted,
    /// The volume is tied to a Node that was deleted.
    NodeDeleted,
    /// The Pod whose tmpfs held the data is gone.
    MemoryLost,
}
