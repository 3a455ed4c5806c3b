//! Keeps a static pod that a recovery has replaced from serving again. Its node may return with no
//! API server to tell it so, beside another old member, and the two would form the old quorum.
//!
//! Only an answer counts. Silence holds nothing up, so a cluster comes back from a power cut.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs, io,
    net::{SocketAddr, TcpStream},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    durable::{self, At},
    probe, program,
    settings::{self, Settings},
};

/// In the state folder: the [`Voters`], kept by the agent.
pub const VOTERS_FILE: &str = "voters.json";
/// In the state folder, once a recovered cluster has been seen. That one may be down at the next start.
const FENCED_FILE: &str = "fenced";
const VERSION: u32 = 1;
/// Every recovery raises the revision beyond this. An etcd that was founded anew on a wiped node is below.
const RECOVERED_REVISION: u64 = 1_000_000_000;
const CONNECT: Duration = Duration::from_millis(500);
/// While the nodes boot or come back, each is asked every second.
const BOOT: Duration = Duration::from_secs(180);

/// The cluster as its member last knew it. Whatever else serves at one of these addresses came later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Voters {
    version: u32,
    cluster_id: u64,
    /// Where the other voters take clients.
    others: BTreeSet<SocketAddr>,
    /// Where this member says whether it has a quorum.
    readiness: SocketAddr,
}

impl Voters {
    pub fn new(cluster_id: u64, others: BTreeSet<SocketAddr>, readiness: SocketAddr) -> Self {
        Self { version: VERSION, cluster_id, others, readiness }
    }

    pub fn to_json(&self) -> String {
        format!("{}\n", json!(self))
    }

    /// A file that cannot be used proves nothing, and so must not keep etcd from starting.
    fn read(state: &Path) -> Option<Self> {
        let voters: Self = serde_json::from_slice(&fs::read(state.join(VOTERS_FILE)).ok()?).ok()?;
        (voters.version == VERSION).then_some(voters)
    }
}

/// Fails if this member is fenced. Beside a static pod's etcd, a thread keeps watch.
pub(crate) fn check(settings: &Settings, flags: &[OsString]) -> io::Result<()> {
    let state = &settings.state_dir;
    ask_all(state, flags, &mut BTreeSet::new())?;
    if settings.revision.is_some() {
        let (state, flags) = (state.clone(), flags.to_vec());
        thread::spawn(move || watch(&state, &flags));
    }
    Ok(())
}

/// Stops the launcher, and with it etcd, if a recovered cluster shows itself.
fn watch(state: &Path, flags: &[OsString]) -> io::Result<()> {
    let (mut doubted, mut was_ready, mut ours) = (Instant::now(), false, BTreeSet::new());
    loop {
        // It can have been replaced only while it had no quorum. A member that has kept one does
        // not ask again, so that no stray restore on another node can stop a sound cluster.
        let is_ready =
            Voters::read(state).is_none_or(|it| probe::ready(&it.readiness.to_string()).is_ok());
        if !(is_ready && was_ready) {
            (doubted, ours) = (Instant::now(), BTreeSet::new());
        }
        was_ready = is_ready;
        if let Err(fenced) = ask_all(state, flags, &mut ours) {
            eprintln!("launcher: {fenced}");
            kill_process(getpid(), Signal::TERM)?;
        }
        thread::sleep(Duration::from_secs(if doubted.elapsed() < BOOT { 1 } else { 10 }));
    }
}

/// Asks each voter that is not yet among `ours`, who have answered for this cluster. An error means fenced.
fn ask_all(state: &Path, flags: &[OsString], ours: &mut BTreeSet<SocketAddr>) -> io::Result<()> {
    let marker = state.join(FENCED_FILE);
    let fenced = |by: &str| {
        io::Error::other(format!(
            "a recovery has replaced this member's cluster with the one at {by}, so it does not \
             serve. The agent sets its data aside once it reaches the API. If that recovery was a \
             mistake, stop its etcd and delete {}",
            marker.display()
        ))
    };
    if let Some(text) = fs::read(&marker).if_present(&marker)? {
        let mark: Value = serde_json::from_slice(&text).unwrap_or_default();
        return Err(fenced(mark["by"].as_str().unwrap_or("another node")));
    }
    let Some(voters) = Voters::read(state) else { return Ok(()) };
    let answers: Vec<_> = thread::scope(|scope| {
        let ask = |at: &SocketAddr| {
            let at = *at;
            scope.spawn(move || Some((at, status(at, flags)?)))
        };
        let asked: Vec<_> = voters.others.difference(ours).map(ask).collect();
        asked.into_iter().filter_map(|it| it.join().ok()?).collect()
    });
    for (at, (cluster_id, revision)) in answers {
        if cluster_id == voters.cluster_id {
            ours.insert(at);
        } else if revision >= RECOVERED_REVISION {
            let mark = format!("{}\n", json!({"version": VERSION, "by": at}));
            durable::write(&marker, mark.as_bytes(), 0o600)
                .unwrap_or_else(|error| eprintln!("launcher: {error}"));
            return Err(fenced(&at.to_string()));
        }
    }
    Ok(())
}

/// The cluster ID and the revision at an address, asked with the member's own certificate. So only
/// an etcd of the same CA is believed.
fn status(at: SocketAddr, flags: &[OsString]) -> Option<(u64, u64)> {
    TcpStream::connect_timeout(&at, CONNECT).ok()?;
    let given = |(etcds, etcdctls): (&str, &str)| {
        let value = settings::flag(flags, etcds)?;
        Some(format!("{etcdctls}{value}"))
    };
    let names = [
        ("--trusted-ca-file=", "--cacert="),
        ("--cert-file=", "--cert="),
        ("--key-file=", "--key="),
    ];
    let tls: Vec<_> = names.into_iter().filter_map(given).collect();
    let scheme = if tls.is_empty() { "http" } else { "https" };
    let mut etcdctl = program::bare("etcdctl").ok()?;
    etcdctl.args(tls).arg(format!("--endpoints={scheme}://{at}"));
    etcdctl.args(["--dial-timeout=2s", "--command-timeout=2s", "endpoint", "status", "-wjson"]);
    let printed: Value = serde_json::from_slice(&etcdctl.output().ok()?.stdout).ok()?;
    let header = &printed[0]["Status"]["header"];
    Some((header["cluster_id"].as_u64()?, header["revision"].as_u64()?))
}
