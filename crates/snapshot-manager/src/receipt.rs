//! A copy of `status.stored` in an annotation. A backup tool restores an EtcdSnapshot without its
//! status, and it must not be taken again, with today's data under the old name. No I/O.

use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdSnapshot, Stored};
use quorate_workload::catalog::Entry;
use serde_json::{Value, json};

const ANNOTATION: &str = "quorate.dev/stored";
const VERSION: u32 = 1;

/// The patch that gives `snapshot` its receipt, if it lacks that.
pub fn patch(snapshot: &EtcdSnapshot, stored: &Stored) -> Option<Value> {
    let text =
        json!({"version": VERSION, "name": snapshot.name_any(), "stored": stored}).to_string();
    (read(snapshot).as_ref() != Some(stored))
        .then(|| json!({"metadata": {"annotations": {ANNOTATION: text}}}))
}

/// A manifest that was copied under another name asks for a new snapshot.
pub fn read(snapshot: &EtcdSnapshot) -> Option<Stored> {
    let mut receipt: Value = serde_json::from_str(snapshot.annotations().get(ANNOTATION)?).ok()?;
    let is_its_own = receipt["version"] == VERSION && receipt["name"] == snapshot.name_any();
    serde_json::from_value(receipt.get_mut("stored").filter(|_| is_its_own)?.take()).ok()
}

/// Whoever makes an EtcdSnapshot can write a receipt, so it may lead only to this cluster's files.
pub fn is_credible(stored: &Stored, cluster: &EtcdCluster) -> bool {
    let name = format!("{}_", cluster.name_any());
    cluster.spec.backup.as_ref().is_some_and(|backup| backup.store == stored.store)
        && cluster.may_use(&stored.store)
        && !stored.file.contains('/')
        && Entry::parse(&stored.file).is_some_and(|entry| entry.prefix.starts_with(&name))
}

/// Whether it has been stored, whatever its status says.
pub fn is_taken(snapshot: &EtcdSnapshot) -> bool {
    snapshot.stored().is_some() || read(snapshot).is_some()
}
