//! Tries the source before anything is stopped. etcd's programs are only in its image, so the
//! kubelet runs the launcher there once, on a copy.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_launcher::durable::{self, At};
use quorate_launcher::{DataFolder, rehearsal, settings};
use quorate_workload::pod::literal;
use serde_json::{Value, json};

use crate::host::{self, Home, text};
use crate::manifest::{set_named, set_survivor};

/// Dropping it removes its Pod and its files.
pub struct Rehearsal<'a> {
    home: &'a Home,
    /// Named by the token, so that the Pod of a run that was cut short cannot answer for this one.
    folder: PathBuf,
}

impl<'a> Rehearsal<'a> {
    pub fn new(home: &'a Home, token: &str) -> Result<Self> {
        let rehearsal = Self { home, folder: home.rehearsals().join(token) };
        rehearsal.clear();
        host::create_folders(&rehearsal.folder, 0o700)?;
        Ok(rehearsal)
    }

    pub fn take_seed(&self, state: &Path) -> Result<()> {
        let to = self.folder.join(settings::SEED_FILE);
        Ok(fs::hard_link(state.join(settings::SEED_FILE), &to).at(&to)?)
    }

    /// Copies the data of an etcd that may run, which without a quorum writes next to nothing. The
    /// log comes last, so that it reaches at least as far as the database.
    pub fn copy_data(&self) -> Result<PathBuf> {
        let copy = self.folder.join("source");
        for part in ["snap", "wal"] {
            let [from, to] =
                [&self.home.data, &copy].map(|it| DataFolder::new(it).member().join(part));
            host::create_folders(&to, 0o700)?;
            for name in host::entries(&from)?.iter().filter(|it| !it.ends_with(".tmp")) {
                fs::copy(from.join(name), to.join(name)).if_present(&to.join(name))?;
            }
        }
        Ok(copy)
    }

    /// Starts it, with the image and the environment of the founder's manifest.
    pub fn start(&self, founder: &str, survivor: Option<&Path>) -> Result<()> {
        let founder: Value = serde_json::from_str(founder)?;
        let mut container = founder["spec"]["containers"][0].clone();
        let own = [
            (settings::STATE_DIR, self.folder.clone()),
            (settings::ETCD_DATA_DIR, self.folder.join("data")),
        ];
        for (name, path) in own {
            let variable = json!({"name": name, "value": literal(&text(&path))});
            set_named(&mut container["env"], name, Some(variable));
        }
        let folders = [("launcher", self.home.host.programs()), ("work", self.folder.clone())];
        let mounts = folders.iter().map(|(name, path)| {
            json!({"name": name, "mountPath": text(path), "readOnly": *name == "launcher"})
        });
        let volumes = folders.iter().map(
            |(name, path)| json!({"name": name, "hostPath": {"path": text(path), "type": "Directory"}}),
        );
        // It has no requests, for which the kubelet would evict other Pods.
        let container = json!({
            "name": "rehearsal",
            "image": container["image"],
            "imagePullPolicy": "IfNotPresent",
            "command": [container["command"][0], "rehearse"],
            "env": container["env"],
            "securityContext": container["securityContext"],
            "volumeMounts": Vec::from_iter(mounts),
        });
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.pod(), "namespace": MIRROR_NAMESPACE},
            "spec": founder["spec"],
        });
        pod["spec"]["containers"] = json!([container]);
        pod["spec"]["volumes"] = volumes.collect();
        pod["spec"]["restartPolicy"] = json!("Never");
        set_survivor(&mut pod, survivor);
        Ok(durable::write(&self.manifest(), format!("{pod:#}\n").as_bytes(), 0o600)?)
    }

    /// An error if it has failed.
    pub fn has_passed(&self) -> Result<bool> {
        let outcome = rehearsal::outcome(&self.folder)?.transpose();
        Ok(outcome.map_err(|fault| anyhow!(fault))?.is_some())
    }

    pub fn pod(&self) -> String {
        format!("rehearsal-{}", self.home.cluster)
    }

    fn manifest(&self) -> PathBuf {
        self.home.host.manifest_dir.join(format!("{}.yaml", self.pod()))
    }

    /// What cannot be removed takes only room, and must not hold up a recovery.
    fn clear(&self) {
        let folder = self.home.rehearsals();
        let removed = durable::remove(&self.manifest())
            .and_then(|()| fs::remove_dir_all(&folder).if_present(&folder));
        if let Err(error) = removed {
            eprintln!("Cannot clear away the trial: {error}");
        }
    }
}

impl Drop for Rehearsal<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}
