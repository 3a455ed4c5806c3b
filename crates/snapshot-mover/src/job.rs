//! The job that a controller has given this Pod.

use std::cell::Cell;
use std::{env, path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use quorate_core::{Seed, names};
use quorate_etcd::Connection;
use quorate_workload::cipher::{IDENTITY, Identities};
use quorate_workload::mover::{
    Follow, IDENTITY_DIR, INTERRUPTED, JOB, Job, SCRATCH_DIR, SECRET_DIR, VOLUME_DIR, WORK_DIR,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use crate::fetch::{self, Fetcher};
use crate::follow::{Access, Board, Follower};
use crate::inquiry::printable;
use crate::progress::{self, PART_FACTOR, Progress, STALL, Stalled};
use crate::rewind::Rewind;
use crate::secrets::Secrets;
use crate::source::Holdings;
use crate::store::Folder;
use crate::{bucket, proof, save};

const PROXY_START: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("it was told to stop")]
struct Stopped;

pub fn exit_code(failure: &anyhow::Error) -> u8 {
    let may_pass = failure.chain().any(|cause| {
        cause.is::<Stopped>()
            || cause.is::<Stalled>()
            || cause.is::<quorate_etcd::Error>()
            || bucket::is_away(cause)
    });
    if may_pass { INTERRUPTED } else { 1 }
}

pub fn from_environment() -> Result<Job> {
    let job =
        env::var(JOB).with_context(|| format!("{JOB} is not set: controllers run this program"))?;
    serde_json::from_str(&job).with_context(|| format!("{JOB} is not a job"))
}

/// Returns its answer.
pub fn run(job: Job) -> Result<String> {
    let failure = match &job {
        Job::Follow(job) => format!("cannot write the log to {}", job.store.url),
        Job::Save(save) => format!("cannot save to {}", save.store.url),
        Job::Fetch { seed, .. } | Job::Rehearse { seed, .. } | Job::Rewind { seed, .. } => {
            match &seed.file {
                Some(file) => format!("cannot restore {}", seed.store.url_of(file)),
                None => format!("cannot restore from {}", seed.store.url),
            }
        }
        Job::Copy(url) => format!("cannot copy the data of {url}"),
        Job::NewestLife { store, .. } => format!("cannot list {}", store.url),
        Job::Delete { store, file } => format!("cannot delete {}", store.url_of(file)),
    };
    let work = move |progress: &Progress| {
        block_on(async {
            let stopped = stopped()?;
            if let Job::Follow(job) = &job {
                return follow(job, stopped, progress).await.map(|()| String::new());
            }
            tokio::select! {
                outcome = finish(&job, progress) => outcome,
                () = stopped => Err(Stopped.into()),
            }
        })
    };
    progress::watch(STALL, work).context(failure)
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start tokio")?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// PID 1 ignores a signal that it has no handler for.
fn stopped() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move { _ = terminate.recv().await })
}

fn secrets() -> Secrets {
    Secrets::new(Path::new(SECRET_DIR))
}

async fn follow(
    job: &Follow,
    stopped: impl Future<Output = ()>,
    progress: &Progress,
) -> Result<()> {
    let (board, turn) = (Board::new(secrets(), job.interval.0), Cell::new(0));
    let dial = || {
        let url = job
            .members
            .iter()
            .cycle()
            .nth(turn.replace(turn.get() + 1) % job.members.len().max(1))
            .cloned();
        async move { save::dial(&url.context("there is no member")?, Path::new(WORK_DIR)).await }
            .boxed_local()
    };
    let open = |silence| Folder::open(&job.store, &secrets(), Path::new(VOLUME_DIR), silence);
    let follower = Follower {
        job,
        access: Access { dial: &dial, open: &open },
        scratch: Path::new(SCRATCH_DIR),
        board: &board,
    };
    // A call to a hung volume blocks this thread, perhaps while a member is sending its snapshot.
    let beat = async {
        loop {
            progress.awaits("the store's volume");
            sleep(Duration::from_secs(1)).await;
        }
    };
    let reports = board.serve(names::LOG_PORT);
    tokio::select! {
        () = follower.run(stopped) => Ok(()),
        () = beat => Ok(()),
        failure = reports => failure.context("cannot report to snapshot-manager"),
    }
}

fn identities(seed: &Seed) -> Result<Identities> {
    let Some(name) = &seed.identity_secret_name else {
        return Ok(Identities::none("name a Secret with its private key as identitySecretName"));
    };
    match Secrets::new(Path::new(IDENTITY_DIR)).find(IDENTITY) {
        Some(text) => Identities::parse(&text, &format!("the Secret {name}")),
        None => {
            Ok(Identities::none(&format!("the Secret {name} does not exist, or has no {IDENTITY}")))
        }
    }
}

/// The first of `members` that answers.
async fn reach(members: &[String]) -> Result<Connection> {
    let urls = std::cell::RefCell::new(members.iter().cycle());
    first_contact(async || {
        let url = urls.borrow_mut().next().context("there is no member")?;
        let member = save::dial(url, Path::new(WORK_DIR)).await?;
        member.status().await.with_context(|| format!("reading from {url}"))?;
        Ok(member)
    })
    .await
}

async fn finish(job: &Job, progress: &Progress) -> Result<String> {
    let ([volume, work, scratch], secrets) =
        ([VOLUME_DIR, WORK_DIR, SCRATCH_DIR].map(Path::new), &secrets());
    // A download whose connection falls silent is resumed on another before the job is given up.
    let silence = if matches!(job, Job::Save(_)) { STALL * PART_FACTOR } else { STALL / 3 };
    let is_for_founder = matches!(job, Job::Fetch { .. } | Job::Copy(_));
    let _answering = is_for_founder.then(|| fetch::report(progress));
    let open = |store| Folder::open(store, secrets, volume, silence);
    match job {
        // An init container runs again when its node has restarted.
        _ if is_for_founder && fetch::is_done(work, scratch)? => Ok(String::new()),
        Job::Save(save) => {
            let (folder, member) =
                (open(&save.store)?, reach(std::slice::from_ref(&save.member)).await?);
            Ok(serde_json::to_string(
                &save::run(save, &member, (&folder, secrets), scratch, progress).await?,
            )?)
        }
        Job::Fetch { seed, cluster }
        | Job::Rehearse { seed, cluster, .. }
        | Job::Rewind { seed, cluster, .. } => {
            let (folder, identities) = (&open(&seed.store)?, &identities(seed)?);
            restore(job, &Fetcher { seed, cluster, folder, identities, scratch, progress }).await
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
            let holdings = first_contact(async || Holdings::read(&folder, cluster).await).await?;
            Ok(serde_json::to_string(&holdings.newest_life(cluster)?)?)
        }
        Job::Follow(_) => bail!("the log has no end"),
    }
}

async fn restore(job: &Job, fetcher: &Fetcher<'_>) -> Result<String> {
    let Fetcher { scratch, progress, .. } = fetcher;
    match job {
        Job::Rehearse { members, .. } if !members.is_empty() => {
            let (member, mut past) = (reach(members).await?, fetcher.past().await?);
            let proof = proof::compare(&mut past, &member, progress).await?;
            Ok(format!("{} restores, and {proof}", fetcher.hand_over(past)?))
        }
        Job::Rewind { members, prefix, dry_run, .. } => {
            let (member, mut past) = (&reach(members).await?, fetcher.past().await?);
            let rewind = Rewind {
                member,
                prefix: prefix.as_bytes(),
                is_dry_run: *dry_run,
                scratch,
                progress,
            };
            let mut list = |verb: &str, key: &[u8]| {
                if *dry_run {
                    println!("{verb} {}", printable(key))
                }
            };
            Ok(serde_json::to_string(&rewind.run(&mut past, &mut list).await?)?)
        }
        _ => fetcher.deliver().await,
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
