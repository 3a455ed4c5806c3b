//! `cargo xtask dist`: one archive with all that installing Quorate takes.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo::{root, target_folder};
use crate::files;
use crate::images::{self, Profile};
use crate::process::{Run, require};

const SOURCES: [&str; 7] =
    ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "crds", "deploy", "docs"];
/// The agent is there for `render` and `recover`, which run on a node that has no API server.
const PROGRAMS: [&str; 3] = ["kubectl-quorate", "kubectl_complete-quorate", "static-pod-agent"];

/// Where [`build`] writes the archive. It unpacks to one folder of the same name.
pub fn archive() -> Result<PathBuf> {
    Ok(target_folder()?.join(format!("dist/{}.tar.gz", name())))
}

pub fn name() -> String {
    format!("quorate-{}-{OS}-{ARCH}", env!("CARGO_PKG_VERSION"))
}

pub fn build(profile: Profile) -> Result<PathBuf> {
    let (image, archive) = (images::build(profile)?, archive()?);
    let folder = archive.parent().context("an archive needs a folder")?;
    files::create_folder(folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    let top = scratch.path().join(name());
    files::create_folder(top.join("bin"))?;
    Command::new("cp").current_dir(root()).arg("-RL").args(SOURCES).arg(&top).read()?;
    fs::copy(image, top.join("image.tar"))?;
    for program in PROGRAMS {
        images::strip(profile, program, &top.join("bin"))?;
    }
    let staged = scratch.path().join("archive");
    Command::new(require("tar", "tar")?)
        .current_dir(scratch.path())
        .args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "-czf"])
        .arg(&staged)
        .arg(name())
        .read()?;
    fs::rename(staged, &archive)?;
    Ok(archive)
}
