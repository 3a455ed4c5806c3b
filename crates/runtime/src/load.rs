//! How busy the API server is with this process's calls.
//!
//! Each call in flight has a connection of its own, so a fleet that woke at once would open thousands.
//! It is reconciles that wait for room, never calls: a decision must not age between its look and its write.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use tokio::sync::Notify;

/// With this many calls in flight, no reconcile starts.
const BUSY: usize = 16;
/// A slower call stops counting, so that one tenant's stuck webhook holds up the others only briefly.
/// It must outlast [`BUSY`] new Services, whose addresses the API server picks one at a time.
const STUCK: Duration = Duration::from_secs(5);

// A controller runs on one thread.
thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });
static ENDED: Notify = Notify::const_new();

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        CALLS.set(CALLS.get().saturating_sub(1));
        ENDED.notify_waiters();
    }
}

pub(crate) async fn counted<T>(call: impl Future<Output = T>) -> T {
    let mut call = pin!(call);
    CALLS.set(CALLS.get() + 1);
    let counted = Counted;
    let early = tokio::time::timeout(STUCK, &mut call).await;
    drop(counted);
    match early {
        Ok(reply) => reply,
        Err(_) => call.await,
    }
}

/// Returns once another reconcile may start.
pub(crate) async fn room() {
    while CALLS.get() >= BUSY {
        ENDED.notified().await;
    }
}
