//! Go programs from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::files;
use crate::process::Run;

/// Keeps only the packages' `bin`: Go programs need nothing else from a conda environment.
pub fn install(packages: &[&str], version: &str, folder: &Path) -> Result<()> {
    let scratch = folder.join("conda");
    let environment = scratch.join("environment");
    files::create_folder(&scratch)?;
    Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(&environment)
        .args(packages.iter().map(|name| format!("{name}=={version}")))
        .env("CONDA_PKGS_DIRS", scratch.join("packages"))
        .read()?;
    fs::rename(environment.join("bin"), folder.join("bin"))?;
    files::remove(scratch)
}
