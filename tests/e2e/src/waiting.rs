//! Waiting for a condition, and watching that one holds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::runtime::{Builder, Runtime};

/// Ends a wait that is lost. It is no measure of speed, so it allows for a busy machine.
const DEADLINE: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(300);

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.expect("the tests cannot start threads")
});

/// Blocks on one call to a server, for at most `limit`.
pub(crate) fn within<T, E: Into<anyhow::Error>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let outcome = RUNTIME.block_on(async { tokio::time::timeout(limit, call).await });
    outcome.with_context(|| format!("no answer in {limit:?}"))?.map_err(Into::into)
}

/// Repeats `attempt` until it succeeds. At the deadline, fails with its last error. It prints how
/// long it took, unless `what` is empty.
pub fn until<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    until_every(PAUSE, what, attempt)
}

/// For a wait that may have the kubelet's longest crash back-off in it, which is 5 min.
pub fn patiently<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    repeat(3 * PAUSE, 3 * DEADLINE, what, attempt)
}

pub fn until_every<T>(
    pause: Duration,
    what: &str,
    attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    repeat(pause, DEADLINE, what, attempt)
}

fn repeat<T>(
    pause: Duration,
    deadline: Duration,
    what: &str,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => {
                if !what.is_empty() {
                    eprintln!("{:6.1} s for {what}", started.elapsed().as_secs_f64());
                }
                return Ok(value);
            }
            Err(error) if started.elapsed() > deadline => {
                return Err(error.context(format!("waited {deadline:?} for {what}")));
            }
            Err(_) => thread::sleep(pause),
        }
    }
}

/// Repeats a write to the API only while it meets a connection that a power cut has left dead.
///
/// kube-apiserver keeps a connection to each member for each resource, and does not probe the idle
/// ones. The node resets each when it is next used, which may be minutes and stories later.
pub fn past_dead_connections<T>(mut write: impl FnMut() -> Result<T>) -> Result<T> {
    until("", || match write() {
        Err(error) if format!("{error:#}").contains(":2379: read: connection reset") => Err(error),
        outcome => Ok(outcome),
    })?
}

/// Repeats `check` for `seconds`, and fails as soon as it does.
pub fn throughout(seconds: u64, what: &str, mut check: impl FnMut() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        let is_last = started.elapsed().as_secs() >= seconds;
        check().with_context(|| format!("{what}, after {:.0?}", started.elapsed()))?;
        if is_last {
            return Ok(());
        }
        thread::sleep(2 * PAUSE);
    }
}

/// A step that repeats beside the test, until it fails or is finished or dropped.
pub struct Background {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Background {
    pub fn repeat(pause: Duration, mut step: impl FnMut() -> Result<()> + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let thread = thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                step()?;
                thread::sleep(pause);
            }
            Ok(())
        });
        Self { stop, thread: Some(thread) }
    }

    /// Stops, and returns the failure if there was one.
    pub fn finish(mut self) -> Result<()> {
        self.stop.store(true, Ordering::Relaxed);
        let outcome = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.map_err(|_| anyhow!("a background step panicked"))?
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_repeated_after_a_members_reset_and_after_no_other_error() {
        let reset = "read tcp 10.77.0.11:59268->10.77.0.12:2379: read: connection reset by peer";
        let mut answers = [Err(anyhow!(reset)), Err(anyhow!("forbidden")), Ok(())].into_iter();
        let outcome = past_dead_connections(|| answers.next().unwrap());
        assert_eq!(outcome.unwrap_err().to_string(), "forbidden");
    }
}
