//! Making the lab, and removing every trace of it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr};

use anyhow::{Result, ensure};
use serde_json::json;

use super::machine::Machine;
use super::{Lab, NEEDS_ROOT, Node, PATIENCE, SETTINGS, Shape};
use super::{cgroup, image_store, kubeadm, network, preflight, provisioner};
use crate::process::{Run, in_parallel, wait_for};
use crate::{cargo, files, interrupt, tools};

impl Lab {
    /// Starts a new lab, after clearing away one that crashed. A failure leaves nothing behind.
    pub fn up(shape: Shape) -> Result<Self> {
        let folder = Self::location()?;
        preflight::check_shape(shape)?;
        preflight::check_folder(&tools::cache_folder()?, "QUORATE_CACHE")?;
        preflight::check_folder(&folder, "QUORATE_LAB")?;
        preflight::check_host()?;
        let tools = env::join_paths(tools::install_all()?)?;
        let tools = tools.to_string_lossy().into_owned();
        preflight::check_nftables(&tools)?;

        let _lock = lock(&folder)?;
        ensure!(Self::attach().is_err(), "a lab is already up: `cargo xtask lab down` removes it");
        remove(&folder)?;
        let lab = Self { folder, shape, tools };
        if let Err(error) = lab.start() {
            if !interrupt::requested() {
                lab.print_logs();
            }
            if let Err(error) = interrupt::shield(|| remove(&lab.folder)) {
                eprintln!("cannot remove the lab: {error:#}");
            }
            return Err(error);
        }
        Ok(lab)
    }

    /// Removes the lab, in whatever state it is. Having none is no error.
    pub fn down() -> Result<()> {
        ensure!(preflight::is_root(), NEEDS_ROOT);
        let folder = Self::location()?;
        interrupt::shield(|| {
            let _lock = lock(&folder)?;
            remove(&folder)
        })
    }

    fn start(&self) -> Result<()> {
        self.save()?;
        fs::set_permissions(&self.folder, fs::Permissions::from_mode(0o700))?;
        fs::copy(xtask_program()?, self.folder.join("xtask"))?;
        self.hub().start(self, &[], &["lab-hub"])?;
        network::create_switch(self)?;
        image_store::seed(self)?;
        in_parallel(&self.nodes(), Node::boot)?;
        kubeadm::configure(self)?;
        self.wait_until_ready()?;

        // The API server belongs to this group when it asks a kubelet for logs.
        let admins = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "kubeadm:cluster-admins"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "Group", "name": "kubeadm:cluster-admins"}],
        });
        let class = provisioner::storage_class();
        self.apply("default", &format!("{admins}\n{class}"))?;
        wait_for("the default ServiceAccount", PATIENCE, || {
            self.kubectl(&["get", "serviceaccount", "default"])
        })?;
        files::write(self.folder.join("up"), "")
    }

    /// A failed lab is removed with its logs, so show what they end with.
    fn print_logs(&self) {
        let node = self.first_node();
        let daemons = ["containerd", "kubelet", "kube-controller-manager"];
        let logs = daemons.map(|name| node.host_path(format!("/var/log/{name}.log")));
        for path in logs.into_iter().chain([node.folder().join("init.log")]) {
            if let Ok(log) = files::read(&path) {
                let ending = crate::process::tail(&log, 10);
                eprintln!("--- {}\n{ending}", path.display());
            }
        }
    }
}

/// Beside the folder, so that it outlives the folder's removal.
fn lock(folder: &Path) -> Result<File> {
    files::lock(&folder.with_added_extension("lock"), PATIENCE)
}

/// Goes by what is on disk and not by the settings, which a crash may have cut short.
fn remove(folder: &Path) -> Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    let settings = folder.join(SETTINGS);
    ensure!(
        entries.is_empty() || settings.exists(),
        "{} holds something that is not a lab: set QUORATE_LAB to another folder",
        folder.display()
    );
    entries.retain(|entry| *entry != settings);
    for entry in &entries {
        Machine::at(entry.clone()).kill()?;
    }
    // The settings go last, so that a folder that is half removed is still known as a lab.
    for entry in &entries {
        if entry.is_dir() {
            cgroup::remove(entry)?;
        }
        files::remove(entry)?;
    }
    files::remove(folder)
}

/// The program to copy into the lab. A test that links this library is not it.
fn xtask_program() -> Result<PathBuf> {
    let name = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    if name.file_name() == Some(OsStr::new("xtask")) {
        // This path holds even if a build has replaced the file.
        return Ok("/proc/self/exe".into());
    }
    cargo::cargo()?.args(["build", "--package=xtask"]).run()?;
    Ok(cargo::target_folder()?.join("debug/xtask"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_removes_a_folder_that_is_not_a_lab() {
        let folder = tempfile::tempdir().unwrap();
        files::write(folder.path().join("thesis.tex"), "").unwrap();
        assert!(remove(folder.path()).is_err());
        assert!(folder.path().join("thesis.tex").exists());
    }

    #[test]
    fn removes_a_lab_that_crashed_while_writing_its_state() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("lab");
        for file in [SETTINGS, "n1/pid", "n1/cgroups"] {
            files::write(folder.join(file), "").unwrap();
        }
        remove(&folder).unwrap();
        assert!(!folder.exists());
    }
}
