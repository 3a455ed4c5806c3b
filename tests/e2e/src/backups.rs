//! Asking for snapshots, and checking a cluster that began from one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use etcd_client::GetOptions;
use quorate_core::{API_VERSION, EtcdSnapshot, Stored};
use serde_json::{Value, json};

use crate::api::{CLAIMS, SNAPSHOTS, text};
use crate::etcd::Etcd;
use crate::{Cluster, Scenario, until};

const CLAIM: &str = "backups";

impl Scenario {
    /// Makes a volume claim, and returns the store that is on it.
    pub fn store_on_claim(&self) -> Result<Value> {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        self.api.create(CLAIMS, &json!({"metadata": {"name": CLAIM}, "spec": spec}))?;
        Ok(json!({"url": format!("pvc://{CLAIM}/etcd")}))
    }

    /// The host's path of that store, once it has been used.
    pub fn store_folder(&self) -> Result<PathBuf> {
        let volume = text(&self.api.get(CLAIMS, CLAIM)?, "/spec/volumeName")?;
        Ok(self.lab.volume_folder(&volume)?.join("etcd"))
    }
}

impl Cluster {
    pub fn ask_for_snapshot(&self, name: &str) -> Result<()> {
        let snapshot = json!({
            "apiVersion": API_VERSION,
            "kind": "EtcdSnapshot",
            "metadata": {"name": name},
            "spec": {"cluster": self.name},
        });
        self.api.create(SNAPSHOTS, &snapshot).map(drop)
    }

    pub fn stored(&self, name: &str) -> Result<Stored> {
        until(&format!("the snapshot {name} to be stored"), || {
            let snapshot: EtcdSnapshot = serde_json::from_value(self.api.get(SNAPSHOTS, name)?)?;
            snapshot.stored().cloned().with_context(|| format!("{:?}", snapshot.status))
        })
    }

    pub fn snapshot(&self, name: &str) -> Result<Stored> {
        self.ask_for_snapshot(name)?;
        self.stored(name)
    }

    /// Waits until a condition is false, with these words in its message.
    pub fn complains(&self, type_: &str, words: &str) -> Result<()> {
        until(&format!("{type_} to say {words:?}"), || {
            let conditions = self.ledger()?.conditions;
            let found =
                quorate_core::condition::find(&conditions, type_).context("no such condition")?;
            ensure!(found.status == "False" && found.message.contains(words), "{found:?}");
            Ok(())
        })
    }
}

impl Etcd {
    /// Checks that a client which had come as far as `revision` must list again, and sees none twice.
    pub fn has_moved_past(&mut self, revision: i64) -> Result<()> {
        let old = GetOptions::new().with_revision(revision);
        let error = self.call(async |it| it.get("key", Some(old)).await).err();
        ensure!(format!("{error:?}").contains("compacted"), "revision {revision} gave {error:?}");
        ensure!(self.put("later", "")? > revision + 1_000_000, "its revision is not bumped");
        Ok(())
    }
}
