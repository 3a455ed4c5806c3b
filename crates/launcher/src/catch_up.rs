//! A joiner's first run, which no client sees.
//!
//! A starting etcd proposes its own name, and serves once it has applied that entry. A joiner's
//! snapshot often contains the entry, so it waits 7 s in vain before it proposes again. A restart
//! after the snapshot is quicker. No probe reaches this run, so it cannot be promoted and then killed.

use std::{io, path::Path, process::Command};

use crate::{
    durable,
    program::{self, READY},
};

const SOCKET: &str = "client:1";
/// The snapshot is in place and in the log. etcd goes on to index it, which the next run does anyway,
/// and the leader keeps the later entries only for so long.
const CAUGHT_UP: &str = "restoring mvcc store";

/// `etcd` is the member's own command. However this run ends, the next start is as after a crash.
pub fn run(mut etcd: Command, state_dir: &Path) -> io::Result<()> {
    // A variable beside its flag is fatal, and of two flags the last counts.
    etcd.current_dir(state_dir).env_remove("ETCD_LISTEN_CLIENT_URLS");
    etcd.arg(format!("--listen-client-urls=unix://{SOCKET}"));
    etcd.args(["--log-level=info", "--log-outputs=stderr", "--enable-log-rotation=false"]);
    // If etcd fails, its own log has said why.
    let _ = program::run_until(&mut etcd, |line| {
        eprintln!("{line}");
        line.contains(CAUGHT_UP) || line.contains(READY)
    })?;
    durable::remove(&state_dir.join(SOCKET))
}
