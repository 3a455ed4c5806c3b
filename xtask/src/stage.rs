//! Progress and timing.

use std::time::Instant;

use anyhow::{Context, Result};

pub fn stage<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {name}");
    let started = Instant::now();
    let result = work();
    let outcome = if result.is_ok() { "done" } else { "FAILED" };
    let seconds = started.elapsed().as_secs_f64();
    eprintln!("<== {name}: {outcome} in {seconds:.1} s");
    result.with_context(|| name.to_owned())
}
