//! Pinned programs for the lab and the tests, installed on first use outside the checkout.
//!
//! Each comes from a package manager if the machine has it, and else from its maker's release.

pub(crate) mod cache;
mod conda;
mod debian;
mod go;
mod release;

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::process::{Run, find, require};
pub use cache::cache_folder;

pub const KUBERNETES_VERSION: &str = "1.34.3";
pub const ETCD_3_5: &str = "3.5.36";
pub const ETCD_3_6: &str = "3.6.17";
pub const ETCD_3_7: &str = "3.7.4";
pub const ETCD_VERSIONS: [&str; 3] = [ETCD_3_5, ETCD_3_6, ETCD_3_7];
pub const DEFAULT_ETCD_VERSION: &str = ETCD_3_6;
const MINIO_VERSION: &str = "2025.01.20.14.49.07";
const AZURITE_VERSION: &str = "3.37.0";
const FAKE_GCS_VERSION: &str = "1.56.1";
const HELM_VERSION: &str = "4.2.0";
const COREDNS_VERSION: &str = "1.8.4";

const ETCD_PROGRAMS: [&str; 3] = ["etcd", "etcdctl", "etcdutl"];
const KUBERNETES_PROGRAMS: [&str; 7] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubeadm",
    "kubectl",
    "kubelet",
];
const CONTAINERD_PROGRAMS: [&str; 3] = ["containerd", "containerd-shim-runc-v2", "ctr"];
const PROMETHEUS_PROGRAMS: [&str; 2] = ["prometheus", "promtool"];
const CNI_PLUGINS: [&str; 3] = ["host-local", "loopback", "ptp"];

/// The programs of one etcd version.
#[derive(Clone, Debug)]
pub struct Etcd {
    pub etcd: PathBuf,
    pub etcdctl: PathBuf,
    pub etcdutl: PathBuf,
}

/// Installs one of [`ETCD_VERSIONS`] if need be. It needs neither root nor a lab, and is safe to
/// call from many threads and processes at once.
pub fn etcd(version: &str) -> Result<Etcd> {
    ensure!(
        ETCD_VERSIONS.contains(&version),
        "etcd {version} is not pinned: use one of {}",
        ETCD_VERSIONS.join(", ")
    );
    let bin = install(&format!("etcd-{version}"), &ETCD_PROGRAMS, |folder| {
        if find("go").is_some() {
            go::build_etcd(version, folder)
        } else {
            release::install(&release::etcd(version)?, folder)
        }
    })?;
    let [etcd, etcdctl, etcdutl] = ETCD_PROGRAMS.map(|program| bin.join(program));
    Ok(Etcd { etcd, etcdctl, etcdutl })
}

/// The S3 server of the long suites.
pub fn minio() -> Result<PathBuf> {
    let bin = install(&format!("minio-{MINIO_VERSION}"), &["minio"], |folder| {
        ensure!(find("micromamba").is_some(), "it comes from conda-forge: install micromamba");
        conda::install(&["minio-server"], MINIO_VERSION, folder)
    })?;
    Ok(bin.join("minio"))
}

/// Microsoft's emulator of Azure's blob storage.
pub fn azurite() -> Result<PathBuf> {
    let bin = install(&format!("azurite-{AZURITE_VERSION}"), &["azurite-blob"], |folder| {
        let mut npm = Command::new(require("npm", "npm")?);
        npm.args([
            "install",
            "--global",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--prefix",
        ]);
        npm.arg(folder).arg(format!("azurite@{AZURITE_VERSION}")).read().map(drop)
    })?;
    Ok(bin.join("azurite-blob"))
}

/// An emulator of Google Cloud Storage.
pub fn fake_gcs() -> Result<PathBuf> {
    let bin = install(&format!("fake-gcs-{FAKE_GCS_VERSION}"), &["fake-gcs-server"], |folder| {
        let mut go = Command::new(require("go", "golang")?);
        go.env("GOBIN", folder.join("bin")).env("CGO_ENABLED", "0").args(["install", "-trimpath"]);
        go.arg(format!("github.com/fsouza/fake-gcs-server@v{FAKE_GCS_VERSION}")).read().map(drop)
    })?;
    Ok(bin.join("fake-gcs-server"))
}

pub fn helm() -> Result<PathBuf> {
    let bin = install(&format!("helm-{HELM_VERSION}"), &["helm"], |folder| {
        if find("micromamba").is_some() {
            conda::install(&["kubernetes-helm"], HELM_VERSION, folder)
        } else {
            release::install(&release::helm()?, folder)
        }
    })?;
    Ok(bin.join("helm"))
}

/// The folder of prometheus and promtool.
pub fn prometheus() -> Result<PathBuf> {
    install("prometheus", &PROMETHEUS_PROGRAMS, |folder| {
        if debian::is_host() {
            debian::install(&["prometheus"], &PROMETHEUS_PROGRAMS, folder)
        } else {
            release::install(&release::prometheus()?, folder)
        }
    })
}

/// Installs every tool of the lab. Returns the folders that hold the lab's programs, in PATH order.
pub fn install_all() -> Result<Vec<PathBuf>> {
    let mut folders = vec![kubernetes()?, coredns()?, containers()?, networking()?];
    for version in ETCD_VERSIONS {
        let programs = etcd(version)?;
        if version == DEFAULT_ETCD_VERSION {
            folders.extend(programs.etcd.parent().map(Path::to_owned));
        }
    }
    Ok(folders)
}

/// The folder of kubectl, kubeadm, the kubelet and the control plane.
pub fn kubernetes() -> Result<PathBuf> {
    let name = format!("kubernetes-{KUBERNETES_VERSION}");
    install(&name, &KUBERNETES_PROGRAMS, |folder| {
        if find("micromamba").is_some() {
            let packages = ["kubernetes-server", "kubernetes-node", "kubernetes-client"];
            conda::install(&packages, KUBERNETES_VERSION, folder)
        } else {
            release::install(&release::kubernetes()?, folder)
        }
    })
}

fn coredns() -> Result<PathBuf> {
    let name = format!("coredns-{COREDNS_VERSION}");
    install(&name, &["coredns"], |folder| {
        if find("micromamba").is_some() {
            conda::install(&["coredns"], COREDNS_VERSION, folder)
        } else {
            release::install(&release::coredns()?, folder)
        }
    })
}

/// The folder of containerd, runc and the CNI plugins.
fn containers() -> Result<PathBuf> {
    let programs = [&CONTAINERD_PROGRAMS[..], &CNI_PLUGINS, &["runc"]].concat();
    install("containers", &programs, |folder| {
        if debian::is_host() {
            let packages = ["containerd", "runc", "containernetworking-plugins"];
            debian::install(&packages, &programs, folder)
        } else {
            release::install(&release::containers()?, folder)
        }
    })
}

fn networking() -> Result<PathBuf> {
    let (programs, packages) = (["ip", "nft"], ["iproute2", "nftables"]);
    install("networking", &programs, |folder| {
        if find("apt-get").is_some() {
            return debian::install(&packages, &programs, folder);
        }
        // Their makers publish source only.
        for (program, package) in programs.into_iter().zip(packages) {
            symlink(require(program, package)?, folder.join("bin").join(program))?;
        }
        Ok(())
    })
}

/// Has `fill` put `programs` into `bin` below the folder that it is given, once. Returns `bin`.
fn install(
    name: &str,
    programs: &[&str],
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = cache::entry(&cache_folder()?.join("tools").join(name), |folder| {
        eprintln!("    installing {name}");
        files::create_folder(folder.join("bin"))?;
        fill(folder)?;
        for program in programs {
            let path = folder.join("bin").join(program);
            ensure!(path.is_file(), "its package has no `{program}`");
        }
        Ok(())
    });
    Ok(folder.with_context(|| format!("cannot install {name}"))?.join("bin"))
}

/// This machine's architecture, as Go and container images name it.
pub(crate) fn architecture() -> Result<&'static str> {
    match env::consts::ARCH {
        "x86_64" => Ok("amd64"),
        "aarch64" => Ok("arm64"),
        other => bail!("the tools exist for x86_64 and aarch64, not for {other}"),
    }
}
