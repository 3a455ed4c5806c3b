use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Access, Backup, Bootstrap, ClientService, ContainerSettings, EtcdClusterStatus, Maintenance,
    NetworkPolicy, ObjectMetadata, Period, Placement, PodTemplate, Requests, Size, StaticPods,
    Version, is_default,
};

/// The cluster that is wanted. `replicas` and `version` are enough.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.quorate.dev",
    version = "v1alpha1",
    kind = "EtcdCluster",
    doc = "An etcd cluster that Quorate runs, heals and resizes.",
    namespaced,
    status = "EtcdClusterStatus",
    derive = "PartialEq",
    shortname = "etcd",
    shortname = "etcdc",
    category = "quorate",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Healthy", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Voters", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.version"),
    printcolumn(
        name = "Backups",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"BackupReady\")].reason"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct EtcdClusterSpec {
    /// The number of voters, from 0 to 9. An even number survives no more failures than the odd number below it. 0 stops the cluster and keeps its data.
    pub replicas: i32,
    /// The etcd release, such as 3.6.17 or v3.6.17: 3.5.19 or later, 3.6 or 3.7.
    pub version: Version,
    /// An image to use in place of gcr.io/etcd-development/etcd. It must hold `version`, with etcd on its PATH. While the two differ, the members stay as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Where each member keeps its data.
    #[serde(default)]
    pub storage: Storage,
    /// Settings for each member's Pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_template: PodTemplate,
    /// Settings for the container that takes a snapshot to or from a store. A proxy goes into its env, as HTTPS_PROXY. A change restarts no member that serves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mover: ContainerSettings,
    /// Labels and annotations for the claims, Services and Secrets that Quorate makes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub object_metadata: ObjectMetadata,
    /// The client Service, for clients outside the Kubernetes cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: ClientService,
    /// Who may have an EtcdUser.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
    /// For a namespace that denies all traffic by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network_policy: NetworkPolicy,
    /// Settings for etcd itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd: EtcdSettings,
    /// Certificates. The peer and client ports always use mutual TLS.
    #[serde(default)]
    pub tls: Tls,
    /// When present, the members are static pods on the selected nodes. It is honoured only in quorate-system, and cannot be added or removed later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub static_pods: Option<StaticPods>,
    /// How the cluster begins. Empty, it is a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bootstrap: Bootstrap,
    /// Snapshots and the log of changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// The PodDisruptionBudget that keeps drains from costing quorum.
    #[serde(default)]
    pub budget: Budget,
    /// How long Quorate waits before it acts on a fault that it cannot prove.
    #[serde(default)]
    pub healing: Healing,
    /// How the voters are kept apart, and where the leader is.
    #[serde(default)]
    pub placement: Placement,
    /// How the database is kept within its quota.
    #[serde(default)]
    pub maintenance: Maintenance,
    /// Things to do once. Each is done when its text changes, so use a time or a ticket's number. Removing one does nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests: Requests,
    /// Observe, report and renew certificates, but change nothing else. Even a deleted Pod is not made again.
    #[serde(default)]
    pub paused: bool,
}

impl EtcdClusterSpec {
    /// A spec with every optional field at its default.
    pub fn new(replicas: i32, version: Version) -> Self {
        Self {
            replicas,
            version,
            image: None,
            storage: Storage::default(),
            pod_template: PodTemplate::default(),
            mover: ContainerSettings::default(),
            object_metadata: ObjectMetadata::default(),
            service: ClientService::default(),
            access: Access::default(),
            network_policy: NetworkPolicy::default(),
            etcd: EtcdSettings::default(),
            tls: Tls::default(),
            static_pods: None,
            bootstrap: Bootstrap::default(),
            backup: None,
            budget: Budget::default(),
            healing: Healing::default(),
            placement: Placement::default(),
            maintenance: Maintenance::default(),
            requests: Requests::default(),
            paused: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", from = "WrittenStorage")]
pub struct Storage {
    pub size: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    pub medium: Medium,
    pub when_deleted: WhenDeleted,
}

// The size has no default in the schema, where that could not depend on the medium.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct WrittenStorage {
    /// The size of each member's volume, at least 512Mi. It can grow but not shrink. Unset, it is 8Gi on Disk and 1Gi in Memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<Size>,
    /// The StorageClass of each member's volume. Unset, the default class is used. A change replaces the members one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    storage_class_name: Option<String>,
    /// Disk gives each member a volume claim. Memory gives it a tmpfs, which is lost with its Pod or when its node restarts. It cannot be changed.
    medium: Medium,
    /// What becomes of the volumes and the CA when the EtcdCluster is deleted.
    when_deleted: WhenDeleted,
}

impl Default for WrittenStorage {
    fn default() -> Self {
        Self {
            size: None,
            storage_class_name: None,
            medium: Medium::Disk,
            when_deleted: WhenDeleted::Retain,
        }
    }
}

impl From<WrittenStorage> for Storage {
    fn from(written: WrittenStorage) -> Self {
        let WrittenStorage { size, storage_class_name, medium, when_deleted } = written;
        Self {
            size: size.unwrap_or(medium.default_size()),
            storage_class_name,
            medium,
            when_deleted,
        }
    }
}

impl Default for Storage {
    fn default() -> Self {
        WrittenStorage::default().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Medium {
    Disk,
    Memory,
}

impl Medium {
    /// A disk has room for etcd's usual quota of 2Gi. A tmpfs is reserved in its node's memory.
    pub fn default_size(self) -> Size {
        Size::mebibytes(match self {
            Self::Disk => 8192,
            Self::Memory => 1024,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenDeleted {
    Retain,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EtcdSettings {
    /// The database size at which etcd refuses writes. Unset, it is 30% of storage.size, at most 2Gi, and small enough to leave room for the log and for a defragment's second copy. Static pods then have etcd's own default. A quota that the data does not fit into is not rolled out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Size>,
    /// Lets etcd drop old revisions by itself. Leave it unset under kube-apiserver, which compacts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_compaction: Option<AutoCompaction>,
    /// More flags for etcd, each as --name or --name=value. Flags for identity, addresses, certificates and membership are Quorate's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 1024)))]
    pub extra_args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoCompaction {
    /// Periodic keeps the history of a length of time. Revision keeps a number of revisions.
    pub mode: CompactionMode,
    /// How much history to keep: a time such as 1h for Periodic, a number such as 10000 for Revision.
    #[serde(deserialize_with = "crate::text_or_number")]
    #[schemars(length(max = 32))]
    pub retention: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CompactionMode {
    Periodic,
    Revision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Tls {
    /// A Secret in the cluster's namespace whose tls.crt and tls.key are the CA to sign with. Unset, Quorate makes one CA for clients and one for peers. A change of this name, or of the CA in the Secret, begins a rotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub ca_secret_name: Option<String>,
    /// More DNS names and IP addresses for the members' server certificates.
    #[serde(rename = "extraSANs", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253)))]
    pub extra_sans: Vec<String>,
    /// How long a CA that Quorate makes is valid. It is rotated after two thirds of its life.
    pub ca_lifetime: Period,
    /// How long clients have, in a rotation that was asked for, to load the client Secret again before the old CA is dropped. It ends sooner if the old CA would expire. A rotation that comes with a CA's age keeps the old one until it nearly expires, unless this is lowered meanwhile.
    pub ca_overlap: Period,
    /// How long a member's or a client's certificate is valid. It is renewed after two thirds of that, or 100 s before its end if that is sooner.
    pub certificate_lifetime: Period,
    /// Serve metrics over TLS, with a certificate of their own, in place of plain HTTP.
    pub metrics: bool,
}

impl Default for Tls {
    fn default() -> Self {
        const YEAR: u64 = 365 * 24 * 3600;
        Self {
            ca_secret_name: None,
            extra_sans: Vec::new(),
            ca_lifetime: Period::seconds(10 * YEAR),
            ca_overlap: Period::seconds(90 * 24 * 3600),
            certificate_lifetime: Period::seconds(YEAR),
            metrics: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// Turn this off to use a budget of your own: a Pod under two budgets cannot be evicted.
    pub enabled: bool,
}

impl Default for Budget {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Healing {
    /// How long a voter may be silent before it is replaced. While its Pod runs, it gets 5 min more for each Gi of its database. Proof that its data is lost acts at once.
    pub grace: Period,
    /// How long a new member or a restore may go without progress before it is removed and tried afresh. While its Pod runs, it gets 5 min more for each Gi of data.
    pub join_deadline: Period,
    /// How often the voters' data is compared. It is also compared whenever a voter joins or returns. Over 16Mi, this is the rest between two sweeps, and a sweep reads up to 80Mi in this time.
    pub consistency_interval: Period,
    /// Rebuild unasked once the data of too many voters is proven gone for a quorum ever to return. Writes may be lost.
    #[serde(skip_serializing_if = "is_default")]
    pub recover_when_lost: bool,
}

impl Default for Healing {
    fn default() -> Self {
        Self {
            grace: Period::seconds(300),
            join_deadline: Period::seconds(600),
            consistency_interval: Period::seconds(300),
            recover_when_lost: false,
        }
    }
}
