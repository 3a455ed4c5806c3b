//! A job may take any time, and ends once it stands still. It is watched from another thread,
//! since a call to a hung volume never returns.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::{thread, time::Duration};

use anyhow::{Result, bail};
use quorate_core::Period;

pub const STALL: Duration = Duration::from_secs(120);
/// A store says nothing until it has a whole part of an upload, which on a slow line takes long.
pub const PART_FACTOR: u32 = 5;
/// Enough for 16 GiB at the pace of [`Period::for_database`].
const FLUSH_FACTOR: u32 = 15;

#[derive(Debug, thiserror::Error)]
#[error("no progress for {0} while waiting for {1}")]
pub struct Stalled(Period, &'static str);

enum Report<T> {
    /// What the job waits for now, and how many times the usual patience that deserves.
    Awaits(&'static str, u32),
    Done(Result<T>),
}

pub struct Progress {
    tell: Box<dyn Fn(&'static str, u32) + Send>,
    pub fetched: Arc<Fetched>,
}

/// In bytes.
#[derive(Default)]
pub struct Fetched {
    pub done: AtomicU64,
    pub total: AtomicU64,
}

impl Progress {
    /// The job has come a step further, and now waits for `what`.
    pub fn awaits(&self, what: &'static str) {
        (self.tell)(what, 1);
    }

    pub fn has_fetched(&self, bytes: &[u8]) {
        self.fetched.done.fetch_add(bytes.len() as u64, Ordering::Relaxed);
    }

    pub fn awaits_part(&self) {
        (self.tell)("the store to take a part of the upload", PART_FACTOR);
    }

    /// A disk, too, says nothing until it has the whole file.
    pub fn awaits_flush(&self) {
        (self.tell)("the disk", FLUSH_FACTOR);
    }
}

/// A job that is given up runs on until the process ends.
pub fn watch<T: Send + 'static>(
    patience: Duration,
    job: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, reports) = mpsc::channel();
    // Sending fails only once the job has been given up.
    let send = |sender: &Sender<Report<T>>, report| drop(sender.send(report));
    let steps = sender.clone();
    let tell = Box::new(move |what, factor| send(&steps, Report::Awaits(what, factor)));
    let progress = Progress { tell, fetched: Arc::default() };
    thread::Builder::new().spawn(move || send(&sender, Report::Done(job(&progress))))?;
    let (mut awaited, mut limit) = ("the store", patience);
    loop {
        match reports.recv_timeout(limit) {
            Ok(Report::Awaits(what, factor)) => (awaited, limit) = (what, patience * factor),
            Ok(Report::Done(outcome)) => return outcome,
            Err(RecvTimeoutError::Timeout) => {
                bail!(Stalled(Period(limit), awaited))
            }
            Err(RecvTimeoutError::Disconnected) => bail!("snapshot-mover panicked: see its log"),
        }
    }
}

impl Progress {
    /// For work whose every call has a deadline, or that reports its own delay.
    pub fn unwatched() -> Self {
        Self { tell: Box::new(|_, _| ()), fetched: Arc::default() }
    }
}
