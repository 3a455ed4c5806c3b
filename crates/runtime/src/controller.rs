//! Runs reconciles with kube-runtime's `Controller`: one at a time for each key, each under a
//! deadline, and as many keys at once as [`load`] has room for.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{FutureExt, StreamExt, stream};
use kube::ResourceExt;
use kube::core::{ObjectMeta, PartialObjectMeta, PartialObjectMetaExt};
use kube_runtime::controller::{Action, Controller, Error};
use kube_runtime::reflector::{self, ObjectRef};
use kube_runtime::watcher::Event;
use tokio::sync::Mutex;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use crate::metrics::Metrics;
use crate::{ApiError, Cache, Key, Object, load};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const FIRST_RETRY_WHEN_STALE: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// A view that is stale this many times in a row is not merely behind.
const QUIET_CONFLICTS: u32 = 7;
/// Monotonic clocks stand still while a machine sleeps, so a long wait is checked now and then.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A reconcile that takes longer is dropped, and counts as failed.
const DEADLINE: Duration = Duration::from_secs(60);

/// A controller.
pub trait Reconciler: 'static {
    /// What it reconciles.
    type Kind: Object;

    /// Kept in memory between the reconciles of one key. It is dropped when a reconcile finds no
    /// object and is done, so it may pass to a namesake that replaces the object at once.
    type State: Default;

    /// The cache that [`crate::Setup::reconciled`] gave.
    fn reconciled(&self) -> &Cache<Self::Kind>;

    /// Runs after every change to the key's objects. `object` is None if the cache does not have
    /// it, since volumes and snapshots outlive their cluster. While it is malformed, this is not called.
    ///
    /// An error is retried with back-off, quietly if it is an [`ApiError`] from a stale view.
    fn reconcile(
        &self,
        key: &Key,
        object: Option<Arc<Self::Kind>>,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Next>>;
}

/// When to reconcile again if nothing changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Done,
    After(Duration),
}

/// Asks for reconciles. Nobody listens once the process is shutting down.
#[derive(Clone)]
pub struct Trigger {
    one: UnboundedSender<Key>,
    all: UnboundedSender<()>,
}

pub(crate) struct Wakes {
    pub one: UnboundedReceiver<Key>,
    pub all: UnboundedReceiver<()>,
}

impl Trigger {
    pub(crate) fn new() -> (Self, Wakes) {
        let (one, all) = (unbounded(), unbounded());
        (Self { one: one.0, all: all.0 }, Wakes { one: one.1, all: all.1 })
    }

    pub fn wake(&self, key: Key) {
        let _ = self.one.unbounded_send(key);
    }

    pub fn wake_all(&self) {
        let _ = self.all.unbounded_send(());
    }
}

/// A `Controller` reconciles only what its store has, and a key must be reconciled without its
/// object too. So that store has a bare name for each key that has an object or work to do.
///
/// The reconciles are part of this future, so dropping it stops all of them.
pub(crate) async fn run<R: Reconciler>(
    reconciler: R,
    metrics: Metrics,
    (trigger, wakes): (Trigger, Wakes),
) -> Infallible {
    let (slots, turn) = Default::default();
    let worker = Rc::new(Worker { reconciler, metrics, slots, turn });
    let (names, mut writer) = reflector::store::<PartialObjectMeta<R::Kind>>();
    writer.apply_watcher_event(&Event::InitDone);
    let reconcile = |name: Arc<PartialObjectMeta<R::Kind>>, _| {
        let key = Key::new(&name.namespace().unwrap_or_default(), &name.name_any());
        spawn_local(worker.clone().reconcile(key))
    };
    let outcomes = Controller::for_stream(stream::pending(), names)
        .reconcile_on(wakes.one.map(|key| ObjectRef::new(&key.name).within(&key.namespace)))
        .reconcile_all_on(wakes.all)
        .run(reconcile, |_, _, _| Action::requeue(LAST_RETRY), Arc::new(()));
    let keep_names = outcomes.for_each(|outcome| {
        let bare = |namespace, name| {
            ObjectMeta { namespace, name: Some(name), ..ObjectMeta::default() }
                .into_response_partial()
        };
        match outcome {
            Err(Error::ObjectNotFound(name)) => {
                trigger.wake(Key::new(name.namespace.as_deref().unwrap_or_default(), &name.name));
                writer.apply_watcher_event(&Event::Apply(bare(name.namespace, name.name)));
            }
            Ok((name, _)) => {
                let key = Key::new(name.namespace.as_deref().unwrap_or_default(), &name.name);
                if !worker.slots.borrow().contains_key(&key) {
                    writer.apply_watcher_event(&Event::Delete(bare(name.namespace, name.name)));
                }
            }
            Err(error) => tracing::error!("{error}"),
        }
        std::future::ready(())
    });
    LocalSet::new().run_until(keep_names).await;
    std::future::pending().await
}

#[derive(Default)]
struct Slot<S> {
    state: S,
    failures: u32,
}

struct Worker<R: Reconciler> {
    reconciler: R,
    metrics: Metrics,
    slots: RefCell<HashMap<Key, Slot<R::State>>>,
    /// Keys wait for room in the order in which they came.
    turn: Mutex<()>,
}

impl<R: Reconciler> Worker<R> {
    async fn reconcile(self: Rc<Self>, key: Key) -> Action {
        let turn = self.turn.lock().await;
        load::room().await;
        drop(turn);
        let mut slot = std::mem::take(self.slots.borrow_mut().entry(key.clone()).or_default());
        let entry = self.reconciler.reconciled().entry(&key.namespace, &key.name);
        let result = match entry.as_ref().map(|entry| entry.0.as_ref()).transpose() {
            Ok(object) => self.attempt(&key, object.cloned().map(Arc::new), &mut slot.state).await,
            Err(_malformed) => Ok(Next::Done),
        };
        let wait = self.wait(&key, &mut slot.failures, result);
        match entry.is_some() || wait.is_some() {
            true => self.slots.borrow_mut().insert(key, slot),
            false => self.slots.borrow_mut().remove(&key),
        };
        wait.map_or(Action::await_change(), Action::requeue)
    }

    async fn attempt(
        &self,
        key: &Key,
        object: Option<Arc<R::Kind>>,
        state: &mut R::State,
    ) -> Result<Next> {
        let started = Instant::now();
        let work = self.reconciler.reconcile(key, object, state);
        let work = work.instrument(tracing::error_span!("reconcile", cluster = %key));
        let result = match timeout(DEADLINE, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => {
                *state = R::State::default();
                Err(anyhow!("it panicked"))
            }
            Err(_) => Err(anyhow!("it did not end within {DEADLINE:?}")),
        };
        self.metrics.reconciles.inc();
        self.metrics.duration.observe(started.elapsed().as_secs_f64());
        result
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
