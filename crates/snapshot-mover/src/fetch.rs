//! From a store or a running survivor to the launcher of a founder.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;

use quorate_core::{Seed, names};
use quorate_launcher::progress::{Answering, Report, Stage, serve};
use quorate_launcher::settings::{PERMIT_USED_FILE, SEED_FILE};
use quorate_workload::catalog;
use quorate_workload::cipher::Identities;
use quorate_workload::seed::SeedFile;

use crate::past::Past;
use crate::progress::Progress;
use crate::replay::Reader;
use crate::store::{Folder, Vanished};
use crate::{save, source};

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

/// Brings what a [`Seed`] names out of its store.
pub struct Fetcher<'a> {
    pub seed: &'a Seed,
    /// The cluster that is to be restored.
    pub cluster: &'a str,
    pub folder: &'a Folder,
    pub identities: &'a Identities,
    pub scratch: &'a Path,
    pub progress: &'a Progress,
}

impl Fetcher<'_> {
    /// Hands it to a launcher, and says what it was.
    pub async fn deliver(&self) -> Result<String> {
        let name = source::choose(self.seed, self.cluster, self.folder).await?;
        if catalog::is_log(&name) {
            return self.hand_over(self.replay(&name).await?);
        }
        self.snapshot(&name, |seed| seed.finish(|| self.progress.awaits_flush())).await?;
        Ok(self.folder.url_of(&name))
    }

    pub async fn past(&self) -> Result<Past> {
        let name = source::choose(self.seed, self.cluster, self.folder).await?;
        if catalog::is_log(&name) {
            return self.replay(&name).await;
        }
        let url = self.folder.url_of(&name);
        self.snapshot(&name, |mut seed| {
            Past::of_snapshot(
                url,
                seed.check(|| self.progress.awaits_flush())?,
                self.scratch,
                self.progress,
            )
        })
        .await
    }

    pub fn hand_over(&self, mut past: Past) -> Result<String> {
        let seed = SeedFile::new(self.scratch, self.identities);
        seed.make(|file| past.write(file, self.progress), || self.progress.awaits_flush())?;
        Ok(past.describe())
    }

    async fn replay(&self, log: &str) -> Result<Past> {
        let Self { identities, progress, .. } = self;
        let reader = Reader { folder: &self.folder.below(log)?, identities, progress };
        reader
            .read(&self.seed.moment, self.scratch)
            .await
            .with_context(|| format!("cannot restore {}", reader.folder.url))
    }

    async fn snapshot<T>(
        &self,
        file: &str,
        finish: impl FnOnce(SeedFile) -> Result<T>,
    ) -> Result<T> {
        let failure = || format!("cannot restore {}", self.folder.url_of(file));
        let arrived = download(self.folder, file, self.identities, self.scratch, self.progress)
            .await
            .with_context(failure)?;
        let damage = match arrived.and_then(finish) {
            Ok(outcome) => return Ok(outcome),
            Err(damage) => damage,
        };
        // Older data is restored only on request.
        let damage = match self.newest_sound(file).await {
            Some(sound) => anyhow!(
                "{damage:#}. The newest sound one is {sound}: to go back to it, give that as `file`"
            ),
            None => damage,
        };
        Err(damage.context(failure()))
    }

    async fn newest_sound(&self, damaged: &str) -> Option<String> {
        let Self { folder, identities, scratch, progress, .. } = self;
        for file in
            catalog::before(&folder.files().await.ok()?, damaged).into_iter().take(ALTERNATIVES)
        {
            let arrived = download(folder, &file, identities, scratch, progress).await.ok()?;
            if arrived.and_then(|mut seed| seed.check(|| progress.awaits_flush())).is_ok() {
                return Some(file);
            }
        }
        None
    }
}

/// The outer error is the store's, and the inner one the file's.
pub async fn download(
    folder: &Folder,
    file: &str,
    identities: &Identities,
    scratch: &Path,
    progress: &Progress,
) -> Result<Result<SeedFile>> {
    let found = match folder.get(file).await {
        Err(error) if error.is::<Vanished>() => return Ok(Err(error)),
        found => found?,
    };
    progress.fetched.total.fetch_add(found.meta.size, Relaxed);
    let (meta, mut pieces) = (found.meta.clone(), found.into_stream());
    let (mut begun_at, mut done) = (0, 0);
    let mut seed = SeedFile::new(scratch, identities);
    loop {
        let bytes = match pieces.try_next().await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => break,
            // A request is tried again only a few times in all, and a large file outlasts more breaks.
            Err(_) if begun_at < done && done < meta.size => {
                (begun_at, pieces) = (done, folder.get_rest(&meta, done).await?.into_stream());
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        done += bytes.len() as u64;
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
    let (mut seed, mut outcome) = (SeedFile::new(scratch, &Identities::none("")), Ok(()));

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
