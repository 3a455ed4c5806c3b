//! File operations whose errors name the path.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process::{Run, wait_for};

pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes a file, creating its folder if need be.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    path.parent().map_or(Ok(()), create_folder)?;
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

pub fn create_folder(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Removes a file or a whole folder. One that is already gone is no error.
pub fn remove(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Takes an exclusive lock that lasts until the file is dropped or the process dies.
pub fn lock(path: &Path, limit: Duration) -> Result<File> {
    path.parent().map_or(Ok(()), create_folder)?;
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    let what = format!("another xtask to release {}", path.display());
    wait_for(&what, limit, || Ok(file.try_lock()?))?;
    Ok(file)
}

/// A file's SHA-256 in hex. xtask is built unoptimised, so coreutils is many times faster.
pub fn sha256(path: &Path) -> Result<String> {
    let output = Command::new("sha256sum").arg("--zero").arg(path).read()?;
    let digest = output.get(..64).context("sha256sum printed no digest")?;
    Ok(digest.to_owned())
}
