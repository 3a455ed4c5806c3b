//! How a node's agent knows what really runs. The launcher locks a file that names its revision,
//! and etcd inherits the lock, so the kernel drops it at the moment that both have ended.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

use serde_json::{Value, json};

use crate::durable::At;

const FILE: &str = "running";
const VERSION: u64 = 1;

/// Waits until an earlier holder has ended.
pub fn announce(state_dir: &Path, revision: &str) -> io::Result<File> {
    let path = state_dir.join(FILE);
    let content = json!({"version": VERSION, "revision": revision}).to_string();
    let announce = || {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).open(&path)?;
        file.lock()?;
        // In place, because the lock belongs to the file and not to its name.
        file.write_all_at(content.as_bytes(), 0)?;
        file.set_len(content.len() as u64)?;
        Ok(file)
    };
    announce().at(&path)
}

/// The revision that runs now. It is empty for the moment in which a launcher is writing it.
pub fn running(state_dir: &Path) -> io::Result<Option<String>> {
    let path = state_dir.join(FILE);
    if !is_locked(&path)? {
        return Ok(None);
    }
    let stored: Value = serde_json::from_slice(&fs::read(&path).at(&path)?).unwrap_or_default();
    Ok(Some(stored["revision"].as_str().unwrap_or_default().to_owned()))
}

/// The launcher and etcd both wait out the shared lock that this takes for a moment.
pub(crate) fn is_locked(path: &Path) -> io::Result<bool> {
    let Some(file) = File::open(path).if_present(path)? else { return Ok(false) };
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_runs_only_while_its_file_is_held() {
        let folder = tempfile::tempdir().unwrap();
        for revision in ["a long one", "short"] {
            assert_eq!(running(folder.path()).unwrap(), None);
            let _held = announce(folder.path(), revision).unwrap();
            assert_eq!(running(folder.path()).unwrap().as_deref(), Some(revision));
        }
    }
}
