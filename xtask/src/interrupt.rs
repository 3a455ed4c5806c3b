//! Turns Ctrl-C into an error, so that clean-up runs on the ordinary failure path.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// From now on a signal fails the next wait or command instead of ending the process.
pub fn catch() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    Ok(())
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    ensure!(SHIELDED.get() || !requested(), "interrupted");
    Ok(())
}

/// Runs clean-up that must finish although an interrupt is pending.
pub fn shield<T>(clean_up: impl FnOnce() -> T) -> T {
    let before = SHIELDED.replace(true);
    let result = clean_up();
    SHIELDED.set(before);
    result
}
