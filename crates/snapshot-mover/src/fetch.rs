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
use quorate_workload::snapshot::SeedFile;

use crate::progress::Progress;
use crate::save;
use crate::store::Folder;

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

pub fn is_done(state: &Path) -> Result<bool> {
    Ok(state.join(SEED_FILE).try_exists()? || state.join(PERMIT_USED_FILE).try_exists()?)
}

/// Returns the snapshot's URL.
pub async fn run(
    seed: &Seed,
    folder: &Folder,
    state: &Path,
    progress: &Progress,
) -> Result<String> {
    let file = match &seed.file {
        Some(file) => file.clone(),
        None => catalog::newest(&folder.files().await?)?,
    };
    let url = seed.store.url_of(&file);
    let downloaded = download(folder, &file, state, progress).await;
    downloaded.with_context(|| format!("cannot restore {url}"))?;
    Ok(url)
}

async fn download(folder: &Folder, file: &str, state: &Path, progress: &Progress) -> Result<()> {
    folder.check_readable(file)?;
    let found = match folder.objects.get(&folder.path_of(file)?).await {
        Err(object_store::Error::NotFound { .. }) => return Err(anyhow!("there is no such file")),
        found => found?,
    };
    progress.fetched.total.store(found.meta.size, Relaxed);
    let mut pieces = found.into_stream();
    let mut seed = SeedFile::new(state);
    while let Some(bytes) = pieces.try_next().await? {
        seed.append(&bytes)?;
        progress.has_fetched(&bytes);
        progress.awaits("the store to send more");
    }
    progress.awaits_flush();
    seed.finish()
}

/// A member gives a snapshot without a quorum too.
pub async fn copy(url: &str, tls: &Path, state: &Path, progress: &Progress) -> Result<()> {
    progress.awaits("etcd");
    let mut snapshot = save::dial(url, tls).await?.snapshot().await?;
    let (mut seed, mut outcome) = (SeedFile::new(state), Ok(()));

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
    outcome.and_then(|()| seed.finish())
}
