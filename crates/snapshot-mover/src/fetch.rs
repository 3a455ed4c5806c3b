//! From a store to the launcher of a founder.

use std::fs::{self, File, OpenOptions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use quorate_core::Seed;
use quorate_launcher::durable::{self, At};
use quorate_launcher::settings::{PERMIT_USED_FILE, SEED_FILE};

use crate::catalog;
use crate::store::Folder;
use crate::trailer::Checked;

/// A database begins with a page number of 0, so one byte tells it from zstd's magic number.
const ZSTD: u8 = 0x28;

pub fn is_done(state: &Path) -> Result<bool> {
    Ok(state.join(SEED_FILE).try_exists()? || state.join(PERMIT_USED_FILE).try_exists()?)
}

/// The launcher's file appears only if all of it is sound. Returns the snapshot's URL.
pub async fn run(seed: &Seed, folder: &Folder, state: &Path) -> Result<String> {
    let newest = async { catalog::newest(&folder.files().await?) };
    let file = match &seed.file {
        Some(file) => file.clone(),
        None => newest.await.with_context(|| format!("cannot restore from {}", seed.store.url))?,
    };
    let (url, draft) = (seed.store.url_of(&file), state.join(format!(".{SEED_FILE}")));
    let copied = copy(folder, &file, &draft).await;
    if copied.is_err() {
        fs::remove_file(&draft).if_present(&draft)?;
    }
    copied.with_context(|| format!("cannot restore {url}"))?;
    durable::rename(&draft, &state.join(SEED_FILE))?;
    Ok(url)
}

async fn copy(folder: &Folder, file: &str, draft: &Path) -> Result<()> {
    let mut pieces = match folder.objects.get(&folder.path_of(file)?).await {
        Err(object_store::Error::NotFound { .. }) => return Err(anyhow!("there is no such file")),
        found => found?.into_stream(),
    };
    let output = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(draft);
    let mut checked = Checked::new(BufWriter::with_capacity(1 << 20, output.at(draft)?));
    let first = pieces.try_next().await?.unwrap_or_default();
    {
        let mut sink: Box<dyn Write> = match first.first() {
            Some(&ZSTD) => Box::new(zstd::stream::write::Decoder::new(&mut checked)?),
            _ => Box::new(&mut checked),
        };
        let mut piece = Some(first);
        while let Some(bytes) = piece {
            sink.write_all(&bytes).context("it is corrupt, or there is no room for it")?;
            piece = pieces.try_next().await?;
        }
        sink.flush()?;
    }
    let output: File = checked.finish()?.into_inner()?;
    Ok(output.sync_all()?)
}
