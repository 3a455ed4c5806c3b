//! Folders that are either complete or absent.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::files;

/// `$QUORATE_CACHE`, or `quorate` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    let variable = |name| {
        let value = env::var_os(name).filter(|value| !value.is_empty());
        value.map(PathBuf::from)
    };
    let folder = variable("QUORATE_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("quorate")))
        .or_else(|| Some(env::home_dir()?.join(".cache/quorate")))
        .context("there is no home folder: set QUORATE_CACHE to a folder for the tools")?;
    Ok(std::path::absolute(folder)?)
}

/// Makes `folder` unless it exists. `fill` works in a staging folder that is renamed at the end,
/// so an interrupted attempt is never taken for a finished one.
pub fn entry(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !folder.exists() {
        let lock = folder.with_added_extension("lock");
        let _lock = files::lock(&lock, Duration::from_secs(3600))?;
        if !folder.exists() {
            let staging = folder.with_added_extension("partial");
            files::remove(&staging)?;
            files::create_folder(&staging)?;
            fill(&staging)?;
            fs::rename(&staging, folder)?;
        }
    }
    Ok(folder.to_owned())
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn starts_afresh_after_an_interrupted_install_and_then_never_again() {
        let cache = tempfile::tempdir().unwrap();
        let tool = cache.path().join("tool-1.2");
        let interrupted = entry(&tool, |staging| {
            files::write(staging.join("half"), "")?;
            bail!("interrupted")
        });
        assert!(interrupted.is_err());
        assert!(!tool.exists());

        entry(&tool, |staging| files::write(staging.join("whole"), "")).unwrap();
        assert!(tool.join("whole").exists());
        assert!(!tool.join("half").exists());

        entry(&tool, |_| bail!("installed twice")).unwrap();
    }
}
