//! A founder's first start, from a snapshot.

use std::{fs, io, path::Path, process::Command, thread, time::Duration};

use crate::{
    data::DataFolder,
    durable::{self, At},
    settings::{ETCD_INITIAL_CLUSTER, ETCD_TOKEN, SEED_FILE, Settings, required},
};

const POLL: Duration = Duration::from_millis(100);
/// More than a week at a thousand writes a second, so no client has seen the revisions that follow.
const BUMP: u64 = 1_000_000_000;

/// The data comes into place whole, with its identity, or not at all.
pub fn run(settings: &Settings) -> io::Result<()> {
    let seed = settings.state_dir.join(SEED_FILE);
    while !seed.try_exists().at(&seed)? {
        thread::sleep(POLL);
    }
    durable::create_folder(&settings.data_dir)?;
    let draft = settings.data_dir.join("restoring");
    fs::remove_dir_all(&draft).if_present(&draft)?;
    etcdutl(settings, &seed, &draft)?;
    let made = DataFolder::new(&draft);
    made.stamp(&settings.identity)?;
    durable::rename(made.member(), DataFolder::new(&settings.data_dir).member())?;
    fs::remove_dir_all(&draft).at(&draft)
}

fn etcdutl(settings: &Settings, seed: &Path, data: &Path) -> io::Result<()> {
    let flags = [
        format!("--name={}", settings.identity.member),
        format!("--initial-advertise-peer-urls={}", settings.identity.peer_url),
        format!("--initial-cluster={}", required(ETCD_INITIAL_CLUSTER)?),
        format!("--initial-cluster-token={}", required(ETCD_TOKEN)?),
        format!("--bump-revision={BUMP}"),
        "--mark-compacted".to_owned(),
    ];
    for program in ["etcdutl", "/usr/local/bin/etcdutl"] {
        let mut command = Command::new(program);
        command.args(["snapshot", "restore", "--data-dir"]).args([data, seed]).args(&flags);
        let Some(output) = command.output().if_present(Path::new(program))? else { continue };
        let log = String::from_utf8_lossy(&output.stderr);
        let cause = log.lines().rfind(|it| it.starts_with("Error") || it.starts_with("panic"));
        let cause = cause.map_or_else(|| output.status.to_string(), str::to_owned);
        let failure = || io::Error::other(format!("cannot restore the snapshot: {cause}"));
        return output.status.success().then_some(()).ok_or_else(failure);
    }
    Err(io::Error::other("cannot restore the snapshot: the image has no etcdutl"))
}
