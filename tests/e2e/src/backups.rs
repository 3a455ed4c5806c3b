//! Asking for snapshots and recoveries, and checking a cluster that came of one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use etcd_client::GetOptions;
use quorate_core::Restorable;
use quorate_core::condition::AVAILABLE;
use quorate_core::{API_VERSION, EtcdSnapshot, Stored};
use serde_json::{Value, json};

use xtask::process::Run;
use xtask::tools;

use crate::api::{CLAIMS, MEMBERS, SNAPSHOTS, text};
use crate::etcd::Etcd;
use crate::{Cluster, Member, Scenario, until};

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

/// A `spec.backup` for a test of snapshots alone.
pub fn without_log(store: &Value) -> Value {
    json!({"store": store, "continuous": {"enabled": false}})
}

impl Cluster {
    /// Waits until status says that the log keeps up.
    pub fn logs(&self) -> Result<Restorable> {
        until(&format!("the log of {} to be live", self.name), || self.live_log())
    }

    pub fn live_log(&self) -> Result<Restorable> {
        let backup = self.get()?.backup().cloned().unwrap_or_default();
        backup.restorable.filter(|it| it.live).with_context(|| format!("{:?}", backup.log_problem))
    }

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

    /// Has the default release's etcdctl write a snapshot.
    pub fn save_with_etcdctl(&self, file: &Path) -> Result<()> {
        let (keys, credentials) = (tempfile::tempdir()?, self.client_credentials()?);
        let (certificate, key) = credentials.identity.context("no certificate")?;
        let mut etcdctl = Command::new(tools::etcd(tools::DEFAULT_ETCD_VERSION)?.etcdctl);
        for (flag, pem) in [("cacert", credentials.ca), ("cert", certificate), ("key", key)] {
            std::fs::write(keys.path().join(flag), pem)?;
            etcdctl.arg(format!("--{flag}")).arg(keys.path().join(flag));
        }
        etcdctl.arg(format!("--endpoints=https://{}:2379", self.client_host()));
        etcdctl.args(["snapshot", "save"]).arg(file).read().map(drop)
    }

    /// Wipes these members, and waits until status names the outage.
    pub fn lose(&self, members: &[Member]) -> Result<String> {
        // Otherwise the first would be replaced before the last is lost.
        members.iter().try_for_each(|member| member.stop().and_then(|()| member.wipe()))?;
        self.edit(json!({"paused": false}))?;
        until("the loss to be proven", || {
            members.iter().try_for_each(|member| {
                text(&self.api.get(MEMBERS, &member.name)?, "/status/runtime/loss/kind").map(drop)
            })
        })?;
        self.complains(AVAILABLE, "is gone")?;
        self.ledger()?.outage.context("status names no outage")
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
    /// Writes a mebibyte to each key, which zstd can shrink by a third.
    pub fn fill(&mut self, keys: std::ops::Range<usize>) -> Result<()> {
        let mut state = 1_u64;
        let mut letter = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            char::from(b'A' + (state >> 59) as u8)
        };
        // Its window is 512 KiB, so the compressor does not see that they repeat.
        let value: String = (0..1 << 20).map(|_| letter()).collect();
        keys.into_iter()
            .try_for_each(|key| until("", || self.put(&format!("ballast/{key}"), &value)).map(drop))
    }

    /// Checks that a client which had come as far as `revision` must list again, and sees none twice.
    pub fn has_moved_past(&mut self, revision: i64) -> Result<()> {
        let old = GetOptions::new().with_revision(revision);
        let error = self.call(async |it| it.get("key", Some(old)).await).err();
        ensure!(format!("{error:?}").contains("compacted"), "revision {revision} gave {error:?}");
        ensure!(self.put("later", "")? > revision + 10_000, "its revision is not bumped");
        Ok(())
    }
}
