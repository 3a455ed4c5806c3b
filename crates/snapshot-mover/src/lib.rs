//! Streams one snapshot from etcd to a store, or from a store to a founder. It runs in a Pod that a
//! controller makes, talks to no API server, and answers in its termination message.

mod bucket;
mod fetch;
mod http;
mod progress;
mod save;
mod secrets;
mod store;
#[cfg(test)]
mod tests;

use std::{env, fs, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use quorate_core::Seed;
use quorate_workload::catalog;
use quorate_workload::mover::{JOB, Job, SCRATCH_DIR, SECRET_DIR, VOLUME_DIR, WORK_DIR};
use quorate_workload::pod::TERMINATION_LOG;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use crate::progress::{PART_FACTOR, Progress, STALL};
use crate::secrets::Secrets;
use crate::store::Folder;

const PROXY_START: Duration = Duration::from_secs(15);

pub fn main() -> ExitCode {
    let secrets = || Secrets::new(Path::new(SECRET_DIR));
    let outcome = job().and_then(|job| {
        let failure = failure(&job);
        let work = move |progress: &Progress| unless_stopped(run(&job, &secrets(), progress));
        progress::watch(STALL, work).context(failure)
    });
    let code = if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let answer = outcome.unwrap_or_else(|error| secrets().explain(&error));
    eprintln!("{answer}");
    fs::write(TERMINATION_LOG, answer).map_or(ExitCode::FAILURE, |()| code)
}

fn job() -> Result<Job> {
    let job =
        env::var(JOB).with_context(|| format!("{JOB} is not set: controllers run this program"))?;
    serde_json::from_str(&job).with_context(|| format!("{JOB} is not a job"))
}

fn failure(job: &Job) -> String {
    match job {
        Job::Save(save) => format!("cannot save to {}", save.store.url),
        Job::Fetch { seed: Seed { store, file: Some(file), .. }, .. } => {
            format!("cannot restore {}", store.url_of(file))
        }
        Job::Fetch { seed, .. } => format!("cannot restore from {}", seed.store.url),
        Job::Copy(url) => format!("cannot copy the data of {url}"),
        Job::NewestLife { store, .. } => format!("cannot list {}", store.url),
        Job::Delete { store, file } => format!("cannot delete {}", store.url_of(file)),
    }
}

fn unless_stopped<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start tokio")?;
    let outcome = runtime.block_on(async {
        // PID 1 ignores a signal that it has no handler for.
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            outcome = work => outcome,
            _ = terminate.recv() => anyhow::bail!("it was told to stop"),
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run(job: &Job, secrets: &Secrets, progress: &Progress) -> Result<String> {
    let [volume, work, scratch] = [VOLUME_DIR, WORK_DIR, SCRATCH_DIR].map(Path::new);
    // A download whose connection falls silent is resumed on another before the job is given up.
    let silence = if matches!(job, Job::Save(_)) { STALL * PART_FACTOR } else { STALL / 3 };
    let _answering =
        matches!(job, Job::Fetch { .. } | Job::Copy(_)).then(|| fetch::report(progress));
    let open = |store| Folder::open(store, secrets, volume, silence);
    match job {
        Job::Save(save) => {
            let folder = open(&save.store)?;
            let reach = async || {
                let member = save::dial(&save.member, work).await?;
                member.status().await?;
                Ok(member)
            };
            let member = first_contact(reach)
                .await
                .with_context(|| format!("reading from {}", save.member))?;

            let saved = save::run(save, &member, (&folder, secrets), scratch, progress).await?;
            Ok(serde_json::to_string(&saved)?)
        }
        // An init container runs again when its node has restarted.
        Job::Fetch { .. } | Job::Copy(_) if fetch::is_done(work, scratch)? => Ok(String::new()),
        Job::Fetch { seed, cluster } => {
            fetch::run((seed, cluster), &open(&seed.store)?, scratch, progress).await
        }
        Job::Copy(url) => {
            fetch::copy(url, Path::new(SECRET_DIR), scratch, progress).await.map(|()| String::new())
        }
        Job::Delete { store, file } => {
            let folder = open(store)?;
            first_contact(async || folder.delete(file).await).await.map(|()| String::new())
        }
        Job::NewestLife { store, cluster } => {
            let folder = open(store)?;
            let files = first_contact(async || folder.files().await).await?;
            Ok(serde_json::to_string(&catalog::newest_life(&files, cluster)?)?)
        }
    }
}

/// A mesh's proxy starts beside this program, and until it listens every connection is refused. The
/// next Pod would run the same race.
async fn first_contact<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt().await {
            Err(_) if start.elapsed() < PROXY_START => sleep(Duration::from_secs(1)).await,
            outcome => return outcome,
        }
    }
}
