//! Streams one snapshot from etcd to a store, or from a store to a founder. It runs in a Pod that a
//! controller makes, talks to no API server, and answers in its termination message.

mod fetch;
mod save;
mod store;
#[cfg(test)]
mod tests;

use std::{env, fs, path::Path, process::ExitCode};

use anyhow::{Context, Result};
use quorate_runner::mover::{JOB, Job, SECRET_DIR, VOLUME_DIR, WORK_DIR};
use quorate_runner::pod::TERMINATION_LOG;
use tokio::signal::unix::{SignalKind, signal};

use crate::store::{Folder, Secrets};

pub fn main() -> ExitCode {
    let secrets = Secrets::new(Path::new(SECRET_DIR));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.context("cannot start tokio").and_then(|runtime| {
        let outcome = runtime.block_on(async {
            // PID 1 ignores a signal that it has no handler for.
            let mut terminate = signal(SignalKind::terminate())?;
            tokio::select! {
                outcome = run(&secrets) => outcome,
                _ = terminate.recv() => anyhow::bail!("it was told to stop"),
            }
        });
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    let code = if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let answer = outcome.unwrap_or_else(|error| secrets.explain(&error));
    eprintln!("{answer}");
    fs::write(TERMINATION_LOG, answer).map_or(ExitCode::FAILURE, |()| code)
}

async fn run(secrets: &Secrets) -> Result<String> {
    let job =
        env::var(JOB).with_context(|| format!("{JOB} is not set: controllers run this program"))?;
    let job: Job = serde_json::from_str(&job).with_context(|| format!("{JOB} is not a job"))?;
    let (volume, work) = (Path::new(VOLUME_DIR), Path::new(WORK_DIR));
    let open = |store| Folder::open(store, secrets, volume);
    match &job {
        Job::Save(save) => {
            let saved = save::run(save, &open(&save.store)?, work, secrets).await;
            let saved = saved.with_context(|| format!("cannot save to {}", save.store.url))?;
            Ok(serde_json::to_string(&saved)?)
        }
        // An init container runs again when its node has restarted.
        Job::Fetch(_) | Job::Copy(_) if fetch::is_done(work)? => Ok(String::new()),
        Job::Fetch(seed) => fetch::run(seed, &open(&seed.store)?, work).await,
        Job::Copy(url) => {
            let copied = fetch::copy(url, Path::new(SECRET_DIR), work).await;
            copied.map(|()| String::new()).with_context(|| format!("cannot copy the data of {url}"))
        }
    }
}
