//! A founder's first start, from a snapshot or from a survivor's data.

use std::{
    fs, io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::{
    Verdict, VerdictKind,
    data::DataFolder,
    durable::{self, At},
    program, replay,
    restorer::{Restorer, cannot_restore},
    settings::{ETCD_INITIAL_CLUSTER, ETCD_TOKEN, PERMIT_USED_FILE, SEED_FILE, Settings, required},
};

/// In the data folder, where the data is made.
pub(crate) const DRAFT: &str = "restoring";
/// In the draft, once that is complete.
const MADE_FILE: &str = "made";
const POLL: Duration = Duration::from_millis(100);
/// The Unix time of 2025, from which [`bump`] counts.
const EPOCH: Duration = Duration::from_secs(1_735_689_600);
const REVISIONS_A_SECOND: u64 = 10_000;
const PLAIN_BUMP: u64 = 1_000_000_000;

/// Makes the data and puts it nowhere. It needs no permit, and so shows that a source is good while
/// the old cluster can still come back.
pub fn prepare(settings: &Settings) -> io::Result<Option<Verdict>> {
    let folder = DataFolder::new(&settings.data_dir);
    let marker = settings.state_dir.join(PERMIT_USED_FILE);
    // An init container runs again after a reboot.
    if folder.survey()?.occupied || marker.try_exists().at(&marker)? {
        return Ok(None);
    }
    make_draft(settings)
}

/// The data comes into place whole, with its identity, or not at all.
pub fn run(settings: &Settings) -> io::Result<Option<Verdict>> {
    if let Some(verdict) = make_draft(settings)? {
        return Ok(Some(verdict));
    }
    let draft = settings.data_dir.join(DRAFT);
    durable::remove(&draft.join(MADE_FILE))?;
    let (made, own) = (DataFolder::new(&draft), DataFolder::new(&settings.data_dir));
    durable::rename(made.member(), own.member())?;
    fs::remove_dir_all(&draft).at(&draft).map(|()| None)
}

fn make_draft(settings: &Settings) -> io::Result<Option<Verdict>> {
    let (draft, scratch) = (settings.data_dir.join(DRAFT), settings.scratch_dir.join("replay"));
    // Each try to found a cluster has a token of its own, and may have another source.
    let mark = format!("{}\n", serde_json::json!({"version": 1, "token": required(ETCD_TOKEN)?}));
    let made = draft.join(MADE_FILE);
    if fs::read_to_string(&made).if_present(&made)?.as_ref() == Some(&mark) {
        return Ok(None);
    }
    let restorer = Restorer::find()?;
    fs::remove_dir_all(&scratch).if_present(&scratch)?;
    durable::create_folder(&scratch)?;
    let seed = match &settings.survivor {
        None => await_seed(&settings.scratch_dir)?,
        Some(survivor) => match replay::run(restorer, survivor, &scratch)? {
            Ok(database) => database,
            Err(fault) => return Ok(Some(Verdict::new(VerdictKind::SourceUnusable, &fault))),
        },
    };
    durable::create_folder(&settings.data_dir)?;
    restore(restorer, settings, &seed, &draft)?;
    // A restore also takes what this etcd cannot run, such as the snapshot of a later release.
    if settings.survivor.is_none() {
        program::run_privately(&draft, &scratch, &[])?;
    }
    DataFolder::new(&draft).stamp(&settings.identity)?;
    fs::remove_dir_all(&scratch).at(&scratch)?;
    durable::write(&made, mark.as_bytes(), 0o600).map(|()| None)
}

fn await_seed(folder: &Path) -> io::Result<PathBuf> {
    let seed = folder.join(SEED_FILE);
    while !seed.try_exists().at(&seed)? {
        thread::sleep(POLL);
    }
    Ok(seed)
}

/// The new revision follows the clock. With a fixed bump, a second restore of one snapshot would
/// give out the revisions of the first again.
fn bump(revision: u64, now: SystemTime) -> u64 {
    revision_at(now).checked_sub(revision).filter(|it| *it > 0).unwrap_or(PLAIN_BUMP)
}

/// The revision with which a cluster begins that is restored at this time.
pub fn revision_at(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH + EPOCH).unwrap_or_default().as_secs() * REVISIONS_A_SECOND
}

fn restore(restorer: Restorer, settings: &Settings, seed: &Path, data: &Path) -> io::Result<()> {
    let revision = restorer.revision(seed)?.map_err(cannot_restore)?;
    let flags = [
        format!("--name={}", settings.identity.member),
        format!("--initial-advertise-peer-urls={}", settings.identity.peer_url),
        format!("--initial-cluster={}", required(ETCD_INITIAL_CLUSTER)?),
        format!("--initial-cluster-token={}", required(ETCD_TOKEN)?),
        format!("--bump-revision={}", bump(revision, SystemTime::now())),
        "--mark-compacted".to_owned(),
        // Only a snapshot ends in a checksum.
        format!("--skip-hash-check={}", settings.survivor.is_some()),
    ];
    restorer.restore(seed, data, &flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_restore_of_the_same_snapshot_begins_beyond_what_the_earlier_one_reached() {
        let at = |seconds| UNIX_EPOCH + EPOCH + Duration::from_secs(seconds);
        let (first, second) = (50 + bump(50, at(1000)), 50 + bump(50, at(1060)));
        assert!(second > first + 60 * 5000);
        assert_eq!(first + bump(first, at(1060)), second);
        assert_eq!(bump(second, UNIX_EPOCH), PLAIN_BUMP);
    }
}
