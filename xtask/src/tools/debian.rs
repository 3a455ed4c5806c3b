//! Debian packages, unpacked and never installed, so that the host gains no service.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::files;
use crate::process::{Run, find};

const PROGRAM_FOLDERS: [&str; 5] = ["usr/bin", "usr/sbin", "bin", "sbin", "usr/lib/cni"];

/// Derivatives lay out and version the container packages differently.
pub fn is_host() -> bool {
    let release = files::read("/etc/os-release").unwrap_or_default();
    find("apt-get").is_some() && release.lines().any(|line| line == "ID=debian")
}

pub fn install(packages: &[&str], programs: &[&str], folder: &Path) -> Result<()> {
    let scratch = folder.join("apt");
    if download(packages, &scratch, &[]).is_err() {
        // The host's package lists are missing or stale. Fetch lists of our own.
        files::remove(&scratch)?;
        files::create_folder(scratch.join("lists/partial"))?;
        let options = [
            format!("-oDir::State::Lists={}/lists", scratch.display()),
            format!("-oDir::Cache={}", scratch.display()),
        ];
        // One unreachable source fails the update although the others may be enough.
        let updated = Command::new("apt-get").args(&options).arg("update").read();
        download(packages, &scratch, &options).map_err(|error| match updated {
            Ok(_) => error,
            Err(cause) => cause.context(error),
        })?;
    }
    for entry in fs::read_dir(&scratch)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            Command::new("dpkg-deb").arg("--extract").args([path, folder.join("root")]).read()?;
        }
    }
    files::remove(scratch)?;
    programs.iter().try_for_each(|name| expose(name, folder))
}

/// Downloads `packages`, and those of their dependencies that the host lacks.
fn download(packages: &[&str], into: &Path, options: &[String]) -> Result<()> {
    let plan = Command::new("apt-get")
        .args(options)
        .args(["install", "--simulate", "--no-install-recommends"])
        .args(packages)
        .read()?;
    let mut wanted: Vec<_> = plan
        .lines()
        .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next())
        .chain(packages.iter().copied())
        .collect();
    wanted.sort_unstable();
    wanted.dedup();
    files::create_folder(into)?;
    Command::new("apt-get").current_dir(into).args(options).arg("download").args(wanted).read()?;
    Ok(())
}

/// Puts a program into `bin`, behind a script if it needs a library that was unpacked with it.
fn expose(program: &str, folder: &Path) -> Result<()> {
    let unpacked = PROGRAM_FOLDERS
        .iter()
        .map(|parent| format!("root/{parent}/{program}"))
        .find(|path| fs::symlink_metadata(folder.join(path)).is_ok_and(|file| file.is_file()))
        .with_context(|| format!("the Debian packages have no `{program}`"))?;
    let exposed = folder.join("bin").join(program);
    let libraries = Command::new("ldd").arg(folder.join(&unpacked)).read();
    if !libraries.is_ok_and(|list| list.contains("not found")) {
        return Ok(fs::rename(folder.join(unpacked), exposed)?);
    }
    let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let script = format!(
        "#!/bin/sh\ntop=${{0%/*}}/..\n\
         LD_LIBRARY_PATH=\"$top/root/usr/{libraries}:$top/root/{libraries}\" \
         exec \"$top/{unpacked}\" \"$@\"\n"
    );
    files::write(&exposed, script)?;
    Ok(fs::set_permissions(exposed, fs::Permissions::from_mode(0o755))?)
}
