//! Tests of the lab's own etcd. Each story goes on from the state that the last one left.

mod cluster;
mod diagnostics;
mod node;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

pub use cluster::{MAIN, StaticCluster};
pub use node::{ETCD_MANIFEST, Host};
pub use writer::ApiWriter;

use crate::{Scenario, scenario};

/// A [`scenario`] that is not tried once an earlier one has failed, and left the lab in doubt.
pub fn story(name: &str, test: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    static IN_DOUBT: AtomicBool = AtomicBool::new(false);
    ensure!(!IN_DOUBT.swap(true, Ordering::Relaxed), "not tried, since an earlier story failed");
    scenario(name, |s| test(s).inspect_err(|error| diagnostics::print(s, error)))?;
    IN_DOUBT.store(false, Ordering::Relaxed);
    Ok(())
}
