//! What the launcher is told through its environment.

use std::{env, ffi::OsString, io, path::PathBuf};

use crate::identity::Identity;

/// The life of the cluster that the member belongs to.
pub const INCARNATION: &str = "QUORATE_INCARNATION";
pub const POD_UID: &str = "QUORATE_POD_UID";
/// Where the Pod really is, from the downward API. Every other setting is the same in a copy of it.
pub const POD_NAME: &str = "QUORATE_POD_NAME";
pub const POD_NAMESPACE: &str = "QUORATE_POD_NAMESPACE";
/// The permit label at this container start: [`PENDING`], a Pod's UID, or empty.
pub const PERMIT: &str = "QUORATE_PERMIT";
/// If not empty, replaces [`ETCD_INITIAL_CLUSTER`]. A joiner's Pod is made before it is added, and
/// etcd refuses a list that has changed since.
pub const PEERS: &str = "QUORATE_PEERS";
/// A folder whose [`PERMIT_FILE`] and [`PEERS_FILE`] follow those two values as they change.
pub const POD_INFO_DIR: &str = "QUORATE_POD_INFO_DIR";
/// A folder that outlives the container and a reboot, and is not on the data's volume.
pub const STATE_DIR: &str = "QUORATE_STATE_DIR";
/// Where a first start keeps its copies of the database. Unset, that is the state folder.
pub const SCRATCH_DIR: &str = "QUORATE_SCRATCH_DIR";
/// Where a verdict is written.
pub const VERDICT_FILE: &str = "QUORATE_VERDICT_FILE";
/// Set in a static pod: the revision to announce, as [`crate::presence`] describes.
pub const REVISION: &str = "QUORATE_REVISION";
/// A flag that etcd gets at its first start in this Pod or revision only. So whatever it does, and
/// however that ends, it is not done again after a crash.
pub const FLAG_ONCE: &str = "QUORATE_FLAG_ONCE";
/// The minor version, such as 3.6, that the etcd of the image must be.
pub const MINOR: &str = "QUORATE_ETCD_MINOR";
/// If set, the first start restores [`SEED_FILE`] of the scratch folder, and waits for that to be there.
pub const SEEDED: &str = "QUORATE_SEEDED";
pub const SEED_FILE: &str = "seed.db";
/// If set, the first start copies the stopped member whose data folder this is.
pub const SURVIVOR: &str = "QUORATE_SURVIVOR";
/// In the state folder, once etcd has been started from it.
pub const PERMIT_USED_FILE: &str = "permit-used";

pub const ETCD_NAME: &str = "ETCD_NAME";
pub const ETCD_DATA_DIR: &str = "ETCD_DATA_DIR";
pub const ETCD_PEER_URL: &str = "ETCD_INITIAL_ADVERTISE_PEER_URLS";
pub const ETCD_INITIAL_CLUSTER: &str = "ETCD_INITIAL_CLUSTER";
pub const ETCD_STATE: &str = "ETCD_INITIAL_CLUSTER_STATE";
pub const ETCD_TOKEN: &str = "ETCD_INITIAL_CLUSTER_TOKEN";

/// The value of the permit while it is not decided.
pub const PENDING: &str = "pending";
pub const PERMIT_FILE: &str = "permit";
pub const PEERS_FILE: &str = "peers";
/// In the same folder. When its text changes, an etcd that is not ready is restarted.
pub const HANG_UP_FILE: &str = "hang-up";

pub(crate) struct Settings {
    pub identity: Identity,
    pub pod_uid: String,
    /// Whether the peer URL leads to another Pod than this one.
    pub is_copy: bool,
    pub permit: String,
    pub peers: String,
    pub data_dir: PathBuf,
    pub pod_info_dir: PathBuf,
    pub state_dir: PathBuf,
    pub scratch_dir: PathBuf,
    pub verdict_file: PathBuf,
    pub revision: Option<String>,
    pub flag_once: Option<String>,
    /// Whether a first start is into a cluster that runs.
    pub joins: bool,
    pub seeded: bool,
    pub survivor: Option<PathBuf>,
}

impl Settings {
    pub fn from_env() -> io::Result<Self> {
        let peer_url = required(ETCD_PEER_URL)?;
        let place = required(POD_NAME).ok().zip(required(POD_NAMESPACE).ok());
        Ok(Self {
            is_copy: place.is_some_and(|(pod, namespace)| {
                !peer_url.contains(&format!("://{pod}.{namespace}."))
            }),
            identity: Identity {
                incarnation: required(INCARNATION)?,
                member: required(ETCD_NAME)?,
                peer_url,
            },
            pod_uid: required(POD_UID)?,
            permit: env::var(PERMIT).unwrap_or_default(),
            peers: env::var(PEERS).unwrap_or_default(),
            data_dir: required(ETCD_DATA_DIR)?.into(),
            pod_info_dir: required(POD_INFO_DIR)?.into(),
            state_dir: required(STATE_DIR)?.into(),
            scratch_dir: required(SCRATCH_DIR).or_else(|_| required(STATE_DIR))?.into(),
            verdict_file: required(VERDICT_FILE)?.into(),
            revision: env::var(REVISION).ok(),
            survivor: env::var_os(SURVIVOR).map(PathBuf::from),
            joins: env::var(ETCD_STATE).is_ok_and(|state| state == "existing"),
            seeded: env::var_os(SEEDED).is_some(),
            flag_once: env::var(FLAG_ONCE).ok(),
        })
    }
}

/// The value of the last flag that starts with `prefix`.
pub(crate) fn flag<'a>(flags: &'a [OsString], prefix: &str) -> Option<&'a str> {
    flags.iter().rev().find_map(|flag| flag.to_str()?.strip_prefix(prefix))
}

pub(crate) fn required(name: &str) -> io::Result<String> {
    env::var(name)
        .ok()
        .filter(|value| !value.is_empty())
        .ok_or_else(|| io::Error::other(format!("the environment variable {name} is not set")))
}
