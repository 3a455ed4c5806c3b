//! `cargo xtask images`: Quorate's container image, made without a container engine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::archive::Image;
use crate::cargo::{cargo, target_folder};
use crate::elf;
use crate::process::{Run, require};

/// The name that deploy/quorate.yaml uses. No registry can be at a name under `.invalid`.
pub const IMAGE: &str = concat!("quorate.invalid/quorate:", env!("CARGO_PKG_VERSION"));

const PROGRAMS: [&str; 9] = [
    "cluster-membership",
    "member-pods",
    "static-pod-agent",
    "cert-signer",
    "endpoint-publisher",
    "pdb-manager",
    "user-manager",
    "snapshot-manager",
    "snapshot-mover",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    /// The flag of `cargo build`.
    pub(crate) fn flag(self) -> &'static str {
        match self {
            // Examples turn on the features of dev-dependencies, so the tests' build is reused.
            Self::Debug => "--examples",
            Self::Release => "--release",
        }
    }

    /// Where cargo leaves the programs.
    pub(crate) fn folder(self) -> Result<PathBuf> {
        Ok(target_folder()?.join(if self == Self::Debug { "debug" } else { "release" }))
    }
}

/// Where [`build`] writes the image.
pub(crate) fn archive() -> Result<PathBuf> {
    Ok(target_folder()?.join("images/quorate.tar"))
}

/// Builds the programs and returns the path of the archive.
pub fn build(profile: Profile) -> Result<PathBuf> {
    let target = target_folder()?;
    cargo()?.args(["build", "--workspace", "--bins", "--locked", profile.flag()]).run()?;

    let stripped = tempfile::tempdir_in(&target)?;
    let mut programs = vec![static_launcher(&target)?];
    for name in PROGRAMS {
        programs.push(strip(profile, name, stripped.path())?);
    }
    let archive = archive()?;
    let image = Image { name: IMAGE.to_owned(), programs, config: json!({"User": "65532:65532"}) };
    image.write(&archive)?;
    Ok(archive)
}

/// Copies a program that is built into `folder`, without its symbols.
pub(crate) fn strip(profile: Profile, name: &str, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(name);
    Command::new(require("strip", "binutils")?)
        .arg("-o")
        .args([&copy, &profile.folder()?.join(name)])
        .read()?;
    Ok(copy)
}

/// The launcher runs inside etcd's image, which has no libc. It has a target folder of its own,
/// so that it and the dynamic build do not replace each other.
fn static_launcher(target: &Path) -> Result<PathBuf> {
    let folder = target.join("static");
    cargo()?
        .args(["rustc", "--package=quorate-launcher", "--bin=launcher"])
        .args(["--release", "--locked", "--target-dir"])
        .arg(&folder)
        .args(["--", "-C", "target-feature=+crt-static"])
        .run()
        .context(
            "cannot build the launcher, which needs a static libc (libc6-dev, glibc-static)",
        )?;
    let launcher = folder.join("release/launcher");
    ensure!(
        elf::interpreter(&launcher)?.is_none(),
        "{} is not static: check RUSTFLAGS and cargo's configuration",
        launcher.display()
    );
    Ok(launcher)
}
