//! Says how much data has arrived, while a first start takes its time and no etcd answers.
//!
//! It uses etcd's client port, which the controllers can reach already, and gives it up before etcd starts.

use std::{
    env,
    ffi::OsString,
    fmt, fs,
    io::{self, Write},
    net::TcpListener,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use crate::{
    restore::DRAFT,
    settings::{self, SEED_FILE, Settings},
};

const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Receiving,
    Fetching,
    Restoring,
}

/// In bytes. cluster-membership reads what this prints.
pub struct Report {
    /// All that has been written, which only tells whether the work moves.
    pub bytes: u64,
    pub stage: Stage,
    pub done: u64,
    /// 0 if that is not known.
    pub total: u64,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {:?} {} {}", self.bytes, self.stage, self.done, self.total)
    }
}

/// The ports are free again once this has been dropped.
pub struct Answering(Option<(Sender<()>, JoinHandle<()>)>);

impl Drop for Answering {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

/// Answers each connection with a report. That only informs, so a port that is taken stops nothing.
pub fn serve<'a>(
    addresses: impl IntoIterator<Item = &'a str>,
    report: impl Fn() -> Report + Send + 'static,
) -> Answering {
    let listen = |address: &str| {
        // To etcd, 0.0.0.0 is every address of both families.
        let both = address
            .strip_prefix("0.0.0.0:")
            .and_then(|port| TcpListener::bind(format!("[::]:{port}")).ok());
        let listener = both.map_or_else(|| TcpListener::bind(address), Ok)?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    let complain = |error: &io::Error| eprintln!("cannot report progress: {error}");
    let listeners: Vec<_> = addresses
        .into_iter()
        .filter_map(|address| listen(address).inspect_err(complain).ok())
        .collect();
    let (alive, dropped) = mpsc::channel();
    let thread = thread::spawn(move || {
        while dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            for (mut asker, _) in
                listeners.iter().flat_map(|listener| (0..16).map_while(|_| listener.accept().ok()))
            {
                // An asker that has hung up wanted etcd.
                let _ = asker.write_all(report().to_string().as_bytes());
            }
        }
    });
    Answering(Some((alive, thread)))
}

/// For a joiner, or a founder that restores.
pub(crate) fn of_first_start(settings: &Settings, flags: &[OsString]) -> Answering {
    let flag = settings::flag(flags, "--listen-client-urls=");
    let urls = flag.map(str::to_owned).or_else(|| env::var("ETCD_LISTEN_CLIENT_URLS").ok());
    let addresses = urls
        .iter()
        .flat_map(|urls| urls.split(','))
        .filter_map(|url| Some(url.split_once("://")?.1));
    let (data, scratch) = (settings.data_dir.clone(), settings.scratch_dir.clone());
    let source = settings
        .survivor
        .as_ref()
        .map_or(scratch.join(SEED_FILE), |survivor| survivor.join("member/snap/db"));
    let (stage, target) = match settings.joins {
        true => (Stage::Receiving, data.join("member/snap")),
        false => (Stage::Restoring, data.join(DRAFT).join("member/snap")),
    };
    serve(addresses, move || Report {
        bytes: bytes_in(&data) + bytes_in(&scratch),
        stage,
        done: bytes_in(&target),
        total: fs::metadata(&source).map_or(0, |found| found.len()),
    })
}

/// Files come and go meanwhile, and one that cannot be read counts for nothing.
pub fn bytes_in(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => bytes_in(&entry.path()),
        Ok(found) => found.blocks() * 512,
        Err(_) => 0,
    };
    entries.map(size).sum()
}
