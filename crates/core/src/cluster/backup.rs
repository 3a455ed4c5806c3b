//! The parts of the API for taking snapshots, and for beginning a cluster from one.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Period, Problem, Proof, RewindStatus, Version, is_default, names};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backup {
    /// Where snapshots and the log of changes go. A snapshot is also taken before each change of minor version.
    pub store: Store,
    /// When to take a snapshot, in UTC and as for a CronJob, such as "0 */6 * * *". Unset, it is "@every 24h".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub schedule: Option<String>,
    /// Which of this cluster's scheduled snapshots stay in the store. The newest always does, and so does any that was asked for.
    #[serde(default)]
    pub retention: Retention,
    /// The log of changes, from which any moment can be restored. It reaches back to the oldest scheduled snapshot.
    #[serde(default)]
    pub continuous: Continuous,
    /// Encrypts snapshots and the log with age.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
    /// Restores the newest backup on the side from time to time, to show that it can be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
}

impl Backup {
    pub fn recipients(&self) -> Vec<String> {
        self.encryption.iter().flat_map(|it| it.recipients.clone()).collect()
    }

    /// The Secret with the private key, where a request names none.
    pub fn identity(&self) -> Option<String> {
        self.encryption.as_ref()?.identity_secret_name.clone()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Continuous {
    /// Whether to keep the log.
    pub enabled: bool,
    /// How often the changes go to the store, from 1s to 1h.
    pub interval: Period,
}

impl Default for Continuous {
    fn default() -> Self {
        Self { enabled: true, interval: Period::seconds(5) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// Public keys, as `age-keygen` prints them. The private key of any one opens a file.
    #[schemars(length(min = 1, max = 16), inner(length(max = 2048)))]
    pub recipients: Vec<String>,
    /// A Secret with a private key in `identity`. Only healing.recoverWhenLost and verify need it here, since a request can name its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verify {
    /// When, in UTC and as for a CronJob.
    #[schemars(length(max = 128))]
    pub schedule: String,
}

/// A point in the log of changes. With neither field, it is the last one stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    /// A time, such as 2027-01-05T10:15:00Z. What changed after it is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<MicroTime>,
    /// A revision of etcd's, in place of a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub revision: Option<i64>,
}

impl Moment {
    pub fn is_last(&self) -> bool {
        *self == Self::default()
    }
}

/// The moments that a restore or a rewind can go to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restorable {
    /// The first.
    pub from: MicroTime,
    /// The last change that is stored. While `live`, this is rewritten at most once a minute.
    pub to: MicroTime,
    /// The revision at `from`.
    pub from_revision: i64,
    /// The revision at `to`.
    pub to_revision: i64,
    /// Whether the log keeps up with etcd, so that it truly ends within an interval of now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live: bool,
    /// The URL of the log's folder.
    pub log: String,
}

impl Restorable {
    /// The log's name in `store`, if that is where it is.
    pub fn folder_in(&self, store: &Store) -> Option<&str> {
        self.log.strip_prefix(&store.url_of(""))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Store {
    /// A folder: s3://bucket/path, gs://bucket/path, az://container/path, pvc://claim/path, or for static pods node://node/path.
    #[schemars(length(max = 512))]
    pub url: String,
    /// A Secret in the cluster's namespace with the credentials for s3, gs or az, and perhaps a ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub secret_name: Option<String>,
    /// A ServiceAccount in the cluster's namespace whose cloud identity is used in place of keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// The URL of a compatible server, in place of the provider's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub endpoint: Option<String>,
    /// The region of an s3 bucket. Unset, it is us-east-1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub region: Option<String>,
    /// Whether an s3 bucket's name goes before the server's, and not into the path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub virtual_host: bool,
}

/// A store's URL, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub kind: StoreKind,
    /// The bucket, the container, the claim or the node.
    pub name: &'a str,
    /// With no slash at either end.
    pub path: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    S3,
    Google,
    Azure,
    Claim,
    Node,
}

impl Store {
    /// None for a URL that admission refuses.
    pub fn location(&self) -> Option<Location<'_>> {
        let (scheme, rest) = self.url.split_once("://")?;
        let rest = rest.trim_end_matches('/');
        let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
        let kind = match scheme {
            "s3" => StoreKind::S3,
            "gs" => StoreKind::Google,
            "az" => StoreKind::Azure,
            "pvc" => StoreKind::Claim,
            "node" if !path.is_empty() => StoreKind::Node,
            _ => return None,
        };
        let is_plain = rest.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
        is_plain.then_some(Location { kind, name, path })
    }

    /// A folder on a node takes root there, and the controllers lend their identity to no one.
    pub fn is_usable(&self, may_be_root: bool) -> bool {
        let is_lent = self.service_account_name.as_deref().is_some_and(names::is_controller);
        !is_lent && self.location().is_some_and(|it| it.kind != StoreKind::Node || may_be_root)
    }

    pub fn is_same_folder(&self, other: &Self) -> bool {
        (self.location(), &self.endpoint) == (other.location(), &other.endpoint)
    }

    /// The node whose folder it is, if it is one.
    pub fn node(&self) -> Option<&str> {
        self.location().filter(|it| it.kind == StoreKind::Node).map(|it| it.name)
    }

    pub fn url_of(&self, file: &str) -> String {
        format!("{}/{file}", self.url.trim_end_matches('/'))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Retention {
    /// How many to keep at most.
    #[schemars(range(min = 1, max = 1000))]
    pub count: u16,
    /// How long to keep one. A time in which no snapshots were taken does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age: Option<Period>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { count: 30, age: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// An EtcdSnapshot in the cluster's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub snapshot: Option<String>,
    /// A store, in place of an EtcdSnapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<Store>,
    /// A file in that store: one of Quorate's, what `etcdctl snapshot save` made, or a copy of member/snap/db. It may be packed with zstd, gzip or zip. It may also be the folder of a log, if several clusters have one there. Unset, the last moment that Quorate stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub file: Option<String>,
    #[serde(flatten)]
    pub moment: Moment,
    /// A Secret with the age key in `identity`, for files that are encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

/// The snapshot that a founder starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seed {
    /// Its store.
    pub store: Store,
    /// Its file, or the folder of a log. Unset, the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The EtcdSnapshot that named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(flatten)]
    pub moment: Moment,
    /// A Secret with the age key in `identity`, for files that are encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub identity_secret_name: Option<String>,
}

/// A whole snapshot in a store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    /// Its store.
    pub store: Store,
    /// Its file, compressed with zstd.
    pub file: String,
    /// It has at least this revision.
    pub revision: i64,
    /// The size of the file in bytes.
    pub size: u64,
    /// The SHA-256 of the file.
    pub sha256: String,
    /// The release of etcd that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// When it was begun.
    pub taken_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupStatus {
    /// The newest snapshot of this life of the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<Stored>,
    /// What the log of changes covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restorable: Option<Restorable>,
    /// Why the log is not written, or cannot be seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_problem: Option<Problem>,
    /// What the next request to rewind must give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    /// The last rewind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewind: Option<RewindStatus>,
    /// The last verification.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<Proof>,
    /// The trial of status.awaitedSeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried: Option<Proof>,
    /// The next scheduled snapshot is for the first time in the schedule after this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduled_since: Option<MicroTime>,
    /// When the next scheduled snapshot will be late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub late_at: Option<Time>,
    /// The generation of the spec for whose change of minor version a snapshot is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_generation: Option<i64>,
    /// Why snapshots fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// Where the EtcdSnapshot in bootstrap.restore is, until the cluster is founded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    /// While volumes of an earlier life are there: what the store has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest_life: Option<NewestLife>,
    /// Why the snapshot to restore cannot be had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_problem: Option<Problem>,
    /// The URL of the snapshot that the cluster began from, and how far the log took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<String>,
}

/// The life of a cluster that wrote a store's newest backup. Both are unset if there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewestLife {
    /// Its incarnation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<String>,
    /// The time of that backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_cannot_lead_out_of_its_store() {
        let store = |url: &str| Store { url: url.to_owned(), ..Store::default() };
        let wanted = Location { kind: StoreKind::Claim, name: "claim", path: "a/b" };
        assert_eq!(store("pvc://claim/a/b/").location(), Some(wanted));
        for url in
            ["pvc://claim/../x", "pvc:///x", "node://n1", "node://n1//etc", "file:///x", "s3:"]
        {
            assert_eq!(store(url).location(), None, "{url}");
        }
    }
}
