//! File operations that survive a power cut, and errors that name their file.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

const DRAFT_SUFFIX: &str = ".quorate-draft";

pub trait At<T> {
    /// Puts `path` in the error's message.
    fn at(self, path: &Path) -> io::Result<T>;
    /// Only "not found" means that a file is absent. Any other error proves nothing.
    fn if_present(self, path: &Path) -> io::Result<Option<T>>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> io::Result<T> {
        self.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    fn if_present(self, path: &Path) -> io::Result<Option<T>> {
        match self {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some).at(path),
        }
    }
}

/// After a crash, `path` is either as it was or complete.
pub fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    rename(&draft(path, content, mode)?, path)
}

/// [`write`], but it fails if `path` exists, even if someone makes it at the same moment.
pub fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let draft = draft(path, content, mode)?;
    let linked = fs::hard_link(&draft, path).at(path);
    remove(&draft).and(linked)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).at(to)?;
    if from.parent() != to.parent() {
        sync_parent(from)?;
    }
    sync_parent(to)
}

/// A file that is gone already counts as removed.
pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).if_present(path)?.map_or(Ok(()), |()| sync_parent(path))
}

/// Removes what a crash in the middle of a write has left in a folder.
pub fn clear_drafts(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten() {
        let entry = entry.at(folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') && name.ends_with(DRAFT_SUFFIX) {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

/// Its name starts with a dot, because the kubelet takes any other file for a manifest.
fn draft(path: &Path, content: &[u8], mode: u32) -> io::Result<PathBuf> {
    let name = path.file_name().unwrap_or_default().display();
    let draft = path.with_file_name(format!(".{name}{DRAFT_SUFFIX}"));
    // An old draft may be a second name of the file itself.
    fs::remove_file(&draft).if_present(&draft)?;
    let mut file =
        OpenOptions::new().write(true).create_new(true).mode(mode).open(&draft).at(&draft)?;
    file.write_all(content).and_then(|()| file.sync_all()).at(&draft)?;
    Ok(draft)
}

/// Makes one folder, with the permissions that etcd asks for.
pub fn create_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error).at(path),
        _ => sync_parent(path),
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    File::open(parent).and_then(|folder| folder.sync_all()).at(parent)
}
