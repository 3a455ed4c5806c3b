//! What snapshot-mover is told and answers, and the container that it runs in.
//!
//! It runs in the cluster's own namespace with the cluster's own Secrets, so no controller holds a
//! store's credentials, and none lends its identity to a tenant.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Container, EnvVar, HostPathVolumeSource, PersistentVolumeClaimVolumeSource, Pod,
    SecretVolumeSource, Volume,
};
use quorate_core::{
    ClusterId, Period, Restorable, Seed, Store, StoreKind, Stored, fingerprint, labels,
};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};

use crate::catalog::Pruning;
use crate::pod::{container, literal, mount};

/// The variable that holds a [`Job`].
pub const JOB: &str = "QUORATE_JOB";
/// The names of its container.
pub const SAVE: &str = "save-snapshot";
pub const FETCH: &str = "fetch-snapshot";
pub const DELETE: &str = "delete-snapshot";
pub const LIST: &str = "list-snapshots";
pub const FOLLOW: &str = "write-log";
pub const REHEARSE: &str = "try-backup";
pub const REWIND: &str = "rewind";
/// The folders in it: the store's Secret, a claim or a node's folder, and what the job is about.
pub const SECRET_DIR: &str = "/store/secret";
pub const VOLUME_DIR: &str = "/store/volume";
pub const WORK_DIR: &str = "/work";
/// The Secret with the age key.
pub const IDENTITY_DIR: &str = "/identity";
/// Where a save keeps its copy of the database, and where a fetch leaves it.
pub const SCRATCH_DIR: &str = "/scratch";
/// Its exit code if it lost etcd or the store, or was told to stop.
pub const INTERRUPTED: u8 = 75;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Job {
    /// Its work folder has the client certificate. It answers with [`Saved`].
    Save(Save),
    /// Its work folder is the launcher's. `cluster` is the one that is to be restored. It answers with the snapshot's URL.
    Fetch { seed: Seed, cluster: String },
    /// The same, from the member at this URL. Its Secret is a client certificate, and it answers nothing.
    Copy(String),
    /// It answers nothing. A file that is gone already counts as deleted.
    Delete { store: Store, file: String },
    /// It answers with the [`quorate_core::NewestLife`] of the file that a `Fetch` would take.
    NewestLife { store: Store, cluster: String },
    /// These three have the client certificate in their work folder. This one never ends, and gives a [`LogReport`] on request.
    Follow(Follow),
    /// It fetches for a launcher in its own Pod, and compares with `members` if there are any. It answers with what it has found.
    Rehearse { seed: Seed, cluster: String, members: Vec<String> },
    /// It lists each key in its log, and answers with [`quorate_core::Rewound`].
    Rewind { seed: Seed, cluster: String, members: Vec<String>, prefix: String, dry_run: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Save {
    /// The member's client URL.
    pub member: String,
    /// The cluster that the member must belong to, if the names of the files depend on that.
    pub cluster_id: Option<ClusterId>,
    pub store: Store,
    /// How the names of this cluster's files begin. See [`crate::catalog::prefix`].
    pub prefix: String,
    /// See [`crate::catalog::Series`].
    pub writer: String,
    /// The highest revision in that writer's files. Data below it has been rolled back, and its
    /// files are those of [`crate::catalog::successor`].
    pub reached: i64,
    /// Only a scheduled snapshot has this.
    pub pruning: Option<Pruning>,
    pub recipients: Vec<String>,
}

/// Most of its fields are as in [`Save`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follow {
    /// Client URLs, which are tried in turn.
    pub members: Vec<String>,
    pub cluster_id: Option<ClusterId>,
    pub store: Store,
    pub prefix: String,
    pub writer: String,
    pub interval: Period,
    pub recipients: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogReport {
    pub restorable: Option<Restorable>,
    /// The store has every change that is older than this.
    pub lag_seconds: f64,
    pub problem: Option<String>,
    /// This life's snapshots in the store, and how many seconds ago that was so.
    pub snapshots: Option<(Vec<String>, u64)>,
}

/// A line of what `snapshot-mover history` prints.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub time: Timestamp,
    pub revision: i64,
    pub change: String,
    pub key: String,
}

/// What `snapshot-mover list` prints.
#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    /// With their sizes.
    pub snapshots: BTreeMap<String, u64>,
    /// Each log's folder, with a stretch that can be restored.
    pub windows: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub stored: Stored,
    /// After pruning, the first file of its series that is left, or why the old ones could not be removed.
    pub oldest: Result<Option<String>, String>,
}

impl Job {
    pub fn store(&self) -> Option<&Store> {
        match self {
            Self::Save(Save { store, .. })
            | Self::Follow(Follow { store, .. })
            | Self::Delete { store, .. }
            | Self::NewestLife { store, .. } => Some(store),
            _ => self.seed().map(|seed| &seed.store),
        }
    }

    pub fn seed(&self) -> Option<&Seed> {
        match self {
            Self::Fetch { seed, .. } | Self::Rehearse { seed, .. } | Self::Rewind { seed, .. } => {
                Some(seed)
            }
            _ => None,
        }
    }

    /// Its Pod needs this volume too. Without the Secret the mover says what is missing.
    pub fn identity_volume(&self) -> Option<Volume> {
        let (secret_name, optional) =
            (Some(self.seed()?.identity_secret_name.clone()?), Some(true));
        let secret = Some(SecretVolumeSource { secret_name, optional, ..Default::default() });
        Some(Volume { name: "age-identity".to_owned(), secret, ..Volume::default() })
    }

    /// Its Pod needs these volumes. `source` is a [`store_volume`], or the Secret for a copy.
    pub fn container(
        &self,
        image: &str,
        source: Option<&Volume>,
        [work, scratch]: [&str; 2],
        env: &[EnvVar],
    ) -> Container {
        let name = match self {
            Self::Save(_) => SAVE,
            Self::Fetch { .. } | Self::Copy(_) => FETCH,
            Self::Delete { .. } => DELETE,
            Self::NewestLife { .. } => LIST,
            Self::Follow(_) => FOLLOW,
            Self::Rehearse { .. } => REHEARSE,
            Self::Rewind { .. } => REWIND,
        };
        let of_store = source.into_iter().map(|volume| match volume.secret {
            Some(_) => mount(&volume.name, SECRET_DIR, false),
            None => mount(&volume.name, VOLUME_DIR, [SAVE, DELETE, FOLLOW].contains(&name)),
        });
        let own = [mount(work, WORK_DIR, false), mount(scratch, SCRATCH_DIR, true)];
        // It has only string keys, the one thing that could make this fail.
        let job = literal(&serde_json::to_string(self).unwrap_or_default());
        let job = EnvVar { name: JOB.to_owned(), value: Some(job), value_from: None };
        Container {
            command: Some(vec!["/usr/local/bin/snapshot-mover".to_owned()]),
            env: Some(env.iter().cloned().chain([job]).collect()),
            volume_mounts: Some(
                of_store
                    .chain(own)
                    .chain(self.identity_volume().map(|it| mount(&it.name, IDENTITY_DIR, false)))
                    .collect(),
            ),
            ..container(name, image)
        }
    }
}

/// The value of [`labels::STORE_CLAIM`].
pub fn claim_label(store: &Store) -> Option<String> {
    let claim = store.location().filter(|it| it.kind == StoreKind::Claim)?;
    Some(format!("{:016x}", fingerprint(claim.name.as_bytes())))
}

/// Gives a Pod the labels, the place and the account with which it reaches `store`.
pub fn admit_to(store: &Store, pod: &mut Pod) {
    let own = pod.metadata.labels.get_or_insert_default();
    own.insert(labels::USES_STORE.to_owned(), "true".to_owned());
    if let Some(digest) = claim_label(store) {
        // Most claims attach to one node at a time, and the Pod that writes the log holds this one.
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {labels::STORE_CLAIM: digest}}});
        own.insert(labels::STORE_CLAIM.to_owned(), digest);
        let affinity = pod
            .spec
            .get_or_insert_default()
            .affinity
            .get_or_insert_default()
            .pod_affinity
            .get_or_insert_default();
        let preferred =
            affinity.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
        return preferred.extend(from_value(json!({"weight": 100, "podAffinityTerm": term})).ok());
    }
    let Some(account) = &store.service_account_name else { return };
    if store.location().is_some_and(|it| it.kind == StoreKind::Azure) {
        // Azure's webhook leaves a Pod without this alone.
        own.insert("azure.workload.identity/use".to_owned(), "true".to_owned());
    }
    pod.spec.get_or_insert_default().service_account_name = Some(account.clone());
}

/// Call it only for a store that [`quorate_core::EtcdCluster::may_use`].
pub fn store_volume(store: &Store) -> Option<Volume> {
    let location = store.location()?;
    let mut volume = Volume { name: "store".to_owned(), ..Volume::default() };
    match location.kind {
        StoreKind::Claim => {
            let claim_name = location.name.to_owned();
            volume.persistent_volume_claim =
                Some(PersistentVolumeClaimVolumeSource { claim_name, read_only: None });
        }
        StoreKind::Node => {
            let (path, type_) =
                (format!("/{}", location.path), Some("DirectoryOrCreate".to_owned()));
            volume.host_path = Some(HostPathVolumeSource { path, type_ });
        }
        // Without it the mover says what is missing, and a member that is restored still boots.
        StoreKind::S3 | StoreKind::Google | StoreKind::Azure => {
            let (secret_name, optional) = (Some(store.secret_name.clone()?), Some(true));
            volume.secret =
                Some(SecretVolumeSource { secret_name, optional, ..Default::default() });
        }
    }
    Some(volume)
}
