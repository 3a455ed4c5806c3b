//! Deletes the log segments that etcd has finished with.
//!
//! etcd does so itself, but only every 30 s, in which large writes can fill any volume.

use std::{
    ffi::OsString,
    fs::{self, OpenOptions},
    io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::{data::files, durable::At, settings, supervisor::Life};

/// A segment takes 64 MB, which no volume gets much faster than in this time.
const POLL: Duration = Duration::from_millis(200);

/// Returns once etcd has ended.
pub(crate) fn run(member: &Path, flags: &[OsString], life: &Life) -> io::Result<()> {
    // 0 asks etcd to keep them all.
    let Some(kept @ 1..) =
        settings::flag(flags, "--max-wals=").and_then(|kept| kept.parse::<usize>().ok())
    else {
        return Ok(());
    };
    let log = member.join("wal");
    let at_start = files(&log, "wal")?.pop();
    while life.lasts(POLL) {
        let segments = files(&log, "wal")?;
        // A starting etcd reads the whole log. One that has begun a segment is past that.
        if segments.len() > kept && segments.last() != at_start.as_ref() {
            let snapshots = files(&member.join("snap"), "snap")?;
            let snapshot = snapshots.last().and_then(|path| index(path)).unwrap_or(0);
            for segment in spent(&segments, snapshot, kept) {
                if !remove_if_released(segment)? {
                    break;
                }
            }
        }
    }
    Ok(())
}

/// The raft index in the name of a snapshot, or at which a segment begins.
fn index(path: &Path) -> Option<u64> {
    u64::from_str_radix(path.file_stem()?.to_str()?.split_once('-')?.1, 16).ok()
}

/// The oldest segments, which end before the snapshot that etcd would start from.
fn spent(segments: &[PathBuf], snapshot: u64, kept: usize) -> impl Iterator<Item = &PathBuf> {
    let pairs = segments.windows(2).take(segments.len().saturating_sub(kept));
    pairs
        .take_while(move |pair| index(&pair[1]).is_some_and(|next| next < snapshot))
        .map(|pair| &pair[0])
}

/// etcd locks a segment for as long as it needs it, in one of two ways that do not see each other.
fn remove_if_released(segment: &Path) -> io::Result<bool> {
    let Some(file) = OpenOptions::new().write(true).open(segment).if_present(segment)? else {
        return Ok(true);
    };
    if fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_err()
        || file.try_lock().is_err()
    {
        return Ok(false);
    }
    fs::remove_file(segment).if_present(segment)?;
    file.set_len(0).at(segment)?;
    // etcd's own purge may have just opened it, and would end etcd if it got the lock and found no file.
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(10));
        drop(file);
    });
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_segments_before_the_snapshot_are_spent_and_the_newest_stay() {
        let name = |(number, first)| PathBuf::from(format!("{number:016x}-{first:016x}.wal"));
        let segments: Vec<_> = [0, 100, 200, 300, 400].into_iter().enumerate().map(name).collect();
        let count = |snapshot, kept| spent(&segments, snapshot, kept).count();
        assert_eq!([count(0, 2), count(100, 2), count(250, 2), count(999, 2)], [0, 0, 2, 3]);
        assert_eq!(count(999, 5), 0);
    }
}
