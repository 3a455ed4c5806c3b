//! From a store or a running survivor to the launcher of a founder.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use quorate_core::{Seed, names};
use quorate_launcher::progress::{Answering, Report, Stage, serve};
use quorate_launcher::settings::{PERMIT_USED_FILE, SEED_FILE};
use quorate_workload::catalog;
use quorate_workload::seed::SeedFile;

use crate::progress::Progress;
use crate::save;
use crate::store::Folder;

/// How many older files are read, to offer one in place of a damaged one.
const ALTERNATIVES: usize = 5;

/// Tells cluster-membership how many bytes have come, on the port that etcd will have.
pub fn report(progress: &Progress) -> Answering {
    let fetched = progress.fetched.clone();
    let report = move || Report {
        bytes: 0,
        stage: Stage::Fetching,
        done: fetched.done.load(Relaxed),
        total: fetched.total.load(Relaxed),
    };
    serve([format!("0.0.0.0:{}", names::CLIENT_PORT).as_str()], report)
}

pub fn is_done(state: &Path, scratch: &Path) -> Result<bool> {
    Ok(scratch.join(SEED_FILE).try_exists()? || state.join(PERMIT_USED_FILE).try_exists()?)
}

/// Returns the snapshot's URL.
pub async fn run(
    (seed, cluster): (&Seed, &str),
    folder: &Folder,
    scratch: &Path,
    progress: &Progress,
) -> Result<String> {
    let file = match &seed.file {
        Some(file) => file.clone(),
        None => catalog::newest(&folder.files().await?, cluster)?,
    };
    let url = seed.store.url_of(&file);
    let failure = || format!("cannot restore {url}");
    let arrived = download(folder, &file, scratch, progress).await.with_context(failure)?;
    let Err(damage) = arrived.and_then(|seed| seed.finish(|| progress.awaits_flush())) else {
        return Ok(url);
    };
    // Older data is restored only on request.
    let damage = match newest_sound(folder, &file, scratch, progress).await {
        Some(sound) => anyhow!(
            "{damage:#}. The newest sound one is {sound}: to go back to it, give that as `file`"
        ),
        None => damage,
    };
    Err(damage.context(failure()))
}

async fn newest_sound(
    folder: &Folder,
    damaged: &str,
    scratch: &Path,
    progress: &Progress,
) -> Option<String> {
    for file in catalog::before(&folder.files().await.ok()?, damaged).into_iter().take(ALTERNATIVES)
    {
        let arrived = download(folder, &file, scratch, progress).await.ok()?;
        if arrived.and_then(|mut seed| seed.check(|| progress.awaits_flush())).is_ok() {
            return Some(file);
        }
    }
    None
}

/// The outer error is the store's, and the inner one the file's.
async fn download(
    folder: &Folder,
    file: &str,
    scratch: &Path,
    progress: &Progress,
) -> Result<Result<SeedFile>> {
    folder.check_readable(file)?;
    let found = match folder.objects.get(&folder.path_of(file)?).await {
        Err(object_store::Error::NotFound { .. }) => {
            return Ok(Err(anyhow!("there is no such file")));
        }
        found => found?,
    };
    progress.fetched.total.fetch_add(found.meta.size, Relaxed);
    let mut pieces = found.into_stream();
    let mut seed = SeedFile::new(scratch);
    while let Some(bytes) = pieces.try_next().await? {
        if let Err(damage) = seed.append(&bytes) {
            return Ok(Err(damage));
        }
        progress.has_fetched(&bytes);
        progress.awaits("the store to send more");
    }
    progress.awaits_flush();
    Ok(Ok(seed))
}

/// A member gives a snapshot without a quorum too.
pub async fn copy(url: &str, tls: &Path, scratch: &Path, progress: &Progress) -> Result<()> {
    progress.awaits("etcd");
    let mut snapshot = save::dial(url, tls).await?.snapshot().await?;
    let (mut seed, mut outcome) = (SeedFile::new(scratch), Ok(()));

    while outcome.is_ok()
        && snapshot
            .read(|bytes| {
                progress.has_fetched(bytes);
                outcome = seed.append(bytes)
            })
            .await?
    {
        progress.awaits("etcd");
    }
    progress.awaits_flush();
    outcome.and_then(|()| seed.finish(|| progress.awaits_flush()))
}
