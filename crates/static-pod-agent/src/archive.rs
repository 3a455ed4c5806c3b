//! The data of members that have left. Each archive is a data folder that etcd and etcdutl open.
//!
//! Only one that is marked as expendable is ever deleted. Any other may hold the last copy of a write.

use std::io::{self, ErrorKind};
use std::{fs, path::PathBuf};

use quorate_launcher::DataFolder;
use quorate_launcher::durable::{self, At};

use crate::host::{self, Home};

const DIGITS: usize = 6;
const MARK: &str = "expendable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worth {
    /// The member left a healthy cluster, which has all that it had.
    Expendable,
    /// It is fenced or suspect, or nothing says why it left.
    Kept,
}

/// One rename, so the data is in one place or the other.
pub fn set_aside(home: &Home, member: &str, worth: Worth) -> io::Result<()> {
    // A number, because a clock that was set back would make the newest look oldest.
    let number = list(home)?.last().map_or(1, |(number, _)| number + 1);
    let mut outcome = Ok(());
    for folder in home.archives() {
        let archive = folder.join(format!("{number:0DIGITS$}-{member}"));
        durable::create_folder(&folder)?;
        durable::create_folder(&archive)?;
        outcome = durable::rename(DataFolder::new(&home.data).member(), &archive.join("member"));
        if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::CrossesDevices) {
            if outcome.is_ok() && worth == Worth::Expendable {
                // A full disk may refuse the mark, and must not keep the member from leaving.
                durable::write(&archive.join(MARK), b"{\"version\":1}\n", 0o600).unwrap_or_else(
                    |error| tracing::warn!("the archive will not be pruned: {error}"),
                );
            }
            break;
        }
        fs::remove_dir(&archive).at(&archive)?;
    }
    outcome
}

/// Deletes all but the newest `keep` of the expendable archives.
pub fn prune(home: &Home, keep: usize) -> io::Result<()> {
    let paths = list(home)?.into_iter().map(|(_, path)| path);
    let expendable: Vec<_> = paths.filter(|path| path.join(MARK).exists()).collect();
    for path in expendable.iter().rev().skip(keep).rev() {
        // The mark goes last, so that a crash leaves no half of an archive for good.
        let data = path.join("member");
        fs::remove_dir_all(&data).at(&data)?;
        fs::remove_dir_all(path).at(path)?;
    }
    Ok(())
}

/// The newest archive of a member's data.
pub fn find<'a>(archives: &'a [(u32, PathBuf)], member: &str) -> Option<&'a PathBuf> {
    let is_its =
        |(number, path): &&(u32, PathBuf)| path.ends_with(format!("{number:0DIGITS$}-{member}"));
    archives.iter().rfind(is_its).map(|(_, path)| path)
}

/// Oldest first. An archive that a crash left empty does not count, and is used for the next try.
pub fn list(home: &Home) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut archives = Vec::new();
    for folder in home.archives() {
        for name in host::entries(&folder)? {
            let digits = name.split_once('-').map(|(digits, _)| digits);
            let number = digits.filter(|it| it.len() == DIGITS).and_then(|it| it.parse().ok());
            let path = folder.join(name);
            if let Some(number) = number.filter(|_| path.join("member").is_dir()) {
                archives.push((number, path));
            }
        }
    }
    archives.sort();
    Ok(archives)
}
