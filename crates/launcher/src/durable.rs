//! File operations that survive a power cut, and errors that name their file.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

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
    let draft = path.with_extension("draft");
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(mode);
    let mut file = options.open(&draft).at(&draft)?;
    file.write_all(content).and_then(|()| file.sync_all()).at(&draft)?;
    fs::rename(&draft, path).at(path)?;
    sync_parent(path)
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
