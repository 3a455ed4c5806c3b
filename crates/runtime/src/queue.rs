//! Runs reconciles: one at a time for each key, and as many keys at once as [`load`] has room for.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use quorate_core::EtcdCluster;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

use crate::index::Index;
use crate::metrics::Metrics;
use crate::{ApiError, Key, load};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const FIRST_RETRY_WHEN_STALE: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// A view that is stale this many times in a row is not merely behind.
const QUIET_CONFLICTS: u32 = 7;
/// Monotonic clocks stand still while a machine sleeps, so a long wait is checked now and then.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// A controller.
pub trait Reconciler {
    /// Kept in memory between the reconciles of one key. It is dropped when a reconcile finds no
    /// cluster and is done, so it may pass to a namesake that replaces the cluster at once.
    type State: Default;

    /// A reconcile that takes longer is dropped, and counts as failed.
    const DEADLINE: Duration = Duration::from_secs(60);

    /// Runs after every change to the key's objects. `cluster` is None if the cache has no such
    /// EtcdCluster. While it is malformed, this is not called.
    ///
    /// An error is retried with back-off, quietly if it is an [`ApiError`] from a stale view.
    fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Next>>;
}

/// When to reconcile again if nothing changes. It replaces what earlier reconciles asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Done,
    After(Duration),
}

pub(crate) enum Wake {
    One(Key),
    All,
}

/// Asks for reconciles.
#[derive(Clone)]
pub struct Trigger(UnboundedSender<Wake>);

impl Trigger {
    pub(crate) fn new() -> (Self, UnboundedReceiver<Wake>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn wake(&self, key: Key) {
        self.send(Wake::One(key));
    }

    pub fn wake_all(&self) {
        self.send(Wake::All);
    }

    fn send(&self, wake: Wake) {
        // The queue is gone only when the process is shutting down.
        let _ = self.0.send(wake);
    }
}

#[derive(Default)]
struct Slot<S> {
    state: S,
    running: bool,
    due: Option<Instant>,
    failures: u32,
}

pub(crate) struct Queue<'a, R> {
    pub reconciler: &'a R,
    pub clusters: &'a RefCell<Index<EtcdCluster>>,
    pub metrics: &'a Metrics,
}

impl<R: Reconciler> Queue<'_, R> {
    /// The reconciles are part of this future, so dropping it stops all of them.
    pub async fn run(&self, mut wakes: UnboundedReceiver<Wake>) -> Infallible {
        let mut slots: HashMap<Key, Slot<R::State>> = HashMap::new();
        // The slots that are due at some time and do not run, soonest first.
        let mut agenda: BTreeSet<(Instant, Key)> = BTreeSet::new();
        let mut running = FuturesUnordered::new();
        loop {
            let alarm = agenda.first().map(|(due, _)| *due);
            let turn = async {
                // A timer takes a millisecond even if it is overdue.
                if let Some(alarm) = alarm.filter(|alarm| *alarm > Instant::now()) {
                    sleep_until(alarm).await;
                }
                load::room().await;
            };
            // Those that run come before the next, so that it sees their calls.
            tokio::select! {
                biased;
                Some(first) = wakes.recv() => {
                    let now = Instant::now();
                    let rest = std::iter::from_fn(|| wakes.try_recv().ok());
                    for key in std::iter::once(first).chain(rest).flat_map(|wake| self.keys(wake)) {
                        let slot = slots.entry(key.clone()).or_default();
                        // One that is overdue keeps its place.
                        if slot.due.is_some_and(|due| due <= now) {
                            continue;
                        }
                        if let Some(due) = slot.due.replace(now) {
                            agenda.remove(&(due, key.clone()));
                        }
                        agenda.extend((!slot.running).then_some((now, key)));
                    }
                }
                Some((key, state, result)) = running.next() => {
                    let mut slot = slots.remove(&key).unwrap_or_default();
                    (slot.state, slot.running) = (state, false);
                    let wait = self.wait(&key, &mut slot.failures, result);
                    // If it is due already, it was woken while it ran.
                    slot.due = slot.due.or(wait.map(|wait| Instant::now() + wait));
                    agenda.extend(slot.due.map(|due| (due, key.clone())));
                    if slot.due.is_some() || self.clusters.borrow().has(&key) {
                        slots.insert(key, slot);
                    }
                }
                () = turn, if alarm.is_some() => {
                    if let Some((_, key)) = agenda.pop_first()
                        && let Some(slot) = slots.get_mut(&key)
                    {
                        (slot.due, slot.running) = (None, true);
                        running.push(self.reconcile(key, std::mem::take(&mut slot.state)));
                    }
                    // Lets replies in, and the Lease be renewed, while many are due.
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    fn keys(&self, wake: Wake) -> Vec<Key> {
        match wake {
            Wake::One(key) => vec![key],
            Wake::All => self.clusters.borrow().keys(),
        }
    }

    async fn reconcile(&self, key: Key, mut state: R::State) -> (Key, R::State, Result<Next>) {
        if self.clusters.borrow().has_malformed(&key) {
            return (key, state, Ok(Next::Done));
        }
        let cluster = self.clusters.borrow().get(&key.namespace, &key.name);
        let started = Instant::now();
        let work = self.reconciler.reconcile(&key, cluster, &mut state);
        let work = work.instrument(tracing::error_span!("reconcile", cluster = %key));
        let outcome = timeout(R::DEADLINE, AssertUnwindSafe(work).catch_unwind()).await;
        let result = match outcome {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => {
                state = R::State::default();
                Err(anyhow!("it panicked"))
            }
            Err(_) => Err(anyhow!("it did not end within {:?}", R::DEADLINE)),
        };
        self.metrics.reconciles.inc();
        self.metrics.duration.observe(started.elapsed().as_secs_f64());
        (key, state, result)
    }

    /// Accounts for a result, and returns how long the key rests.
    fn wait(&self, key: &Key, failures: &mut u32, result: Result<Next>) -> Option<Duration> {
        let error = match result {
            Ok(next) => {
                *failures = 0;
                return match next {
                    Next::Done => None,
                    Next::After(wait) => Some(wait.min(LONGEST_WAIT)),
                };
            }
            Err(error) => error,
        };
        let stale = error.chain().filter_map(|cause| cause.downcast_ref()).any(ApiError::is_stale);
        let first = if stale && *failures < QUIET_CONFLICTS {
            self.metrics.conflicts.inc();
            tracing::debug!(cluster = %key, "the view was stale: {error:#}");
            FIRST_RETRY_WHEN_STALE
        } else {
            self.metrics.errors.inc();
            tracing::warn!(cluster = %key, "reconcile failed: {error:#}");
            FIRST_RETRY
        };
        let wait = first.saturating_mul(2u32.saturating_pow(*failures)).min(LAST_RETRY);
        *failures = failures.saturating_add(1);
        Some(wait)
    }
}
