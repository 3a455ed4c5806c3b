//! A founder's first start, from a snapshot or from a survivor's data.

use std::{
    ffi::OsStr,
    fs, io,
    path::Path,
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::{
    data::DataFolder,
    durable::{self, At},
    program, replay,
    settings::{ETCD_INITIAL_CLUSTER, ETCD_TOKEN, SEED_FILE, Settings, required},
};

const POLL: Duration = Duration::from_millis(100);
/// The Unix time of 2025, from which [`bump`] counts.
const EPOCH: Duration = Duration::from_secs(1_735_689_600);
const REVISIONS_A_SECOND: u64 = 10_000;
const PLAIN_BUMP: u64 = 1_000_000_000;

/// The data comes into place whole, with its identity, or not at all.
pub fn run(settings: &Settings) -> io::Result<()> {
    let scratch = settings.state_dir.join("replay");
    let seed = match &settings.survivor {
        Some(survivor) => replay::run(survivor, &scratch)?,
        None => settings.state_dir.join(SEED_FILE),
    };
    while !seed.try_exists().at(&seed)? {
        thread::sleep(POLL);
    }
    durable::create_folder(&settings.data_dir)?;
    let draft = settings.data_dir.join("restoring");
    fs::remove_dir_all(&draft).if_present(&draft)?;
    restore(settings, &seed, &draft)?;
    let made = DataFolder::new(&draft);
    made.stamp(&settings.identity)?;
    fs::remove_dir_all(&scratch).if_present(&scratch)?;
    durable::rename(made.member(), DataFolder::new(&settings.data_dir).member())?;
    fs::remove_dir_all(&draft).at(&draft)
}

/// The new revision follows the clock. With a fixed bump, a second restore of one snapshot would
/// give out the revisions of the first again.
fn bump(revision: u64, now: SystemTime) -> u64 {
    let seconds = now.duration_since(UNIX_EPOCH + EPOCH).unwrap_or_default().as_secs();
    (seconds * REVISIONS_A_SECOND).checked_sub(revision).filter(|it| *it > 0).unwrap_or(PLAIN_BUMP)
}

fn restore(settings: &Settings, seed: &Path, data: &Path) -> io::Result<()> {
    let status: serde_json::Value =
        serde_json::from_slice(&etcdutl(seed, &["status", "--write-out=json"])?)?;
    let revision = status["revision"].as_u64().unwrap_or(0);
    let flags = [
        "restore".to_owned(),
        format!("--data-dir={}", data.display()),
        format!("--name={}", settings.identity.member),
        format!("--initial-advertise-peer-urls={}", settings.identity.peer_url),
        format!("--initial-cluster={}", required(ETCD_INITIAL_CLUSTER)?),
        format!("--initial-cluster-token={}", required(ETCD_TOKEN)?),
        format!("--bump-revision={}", bump(revision, SystemTime::now())),
        "--mark-compacted".to_owned(),
        // Only a snapshot ends in a checksum.
        format!("--skip-hash-check={}", settings.survivor.is_some()),
    ];
    etcdutl(seed, &flags).map(drop)
}

fn etcdutl(seed: &Path, arguments: &[impl AsRef<OsStr>]) -> io::Result<Vec<u8>> {
    let output = program::bare("etcdutl")?.arg("snapshot").args(arguments).arg(seed).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let cause = log.lines().rfind(|it| it.starts_with("Error") || it.starts_with("panic"));
    let cause = cause.map_or_else(|| output.status.to_string(), str::to_owned);
    let failure = || io::Error::other(format!("cannot restore the snapshot: {cause}"));
    output.status.success().then_some(output.stdout).ok_or_else(failure)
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
