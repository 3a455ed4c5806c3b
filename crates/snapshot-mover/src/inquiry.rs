//! Questions that the plugin asks inside a follower's Pod.

use std::io::Write;

use anyhow::Result;
use quorate_workload::catalog::{self, Entry};
use quorate_workload::cipher::Identities;
use quorate_workload::mover::{Change, Contents, Follow};

use crate::log::chain::{Chain, Listing};
use crate::log::frame::Frame;
use crate::log::{names, record};
use crate::progress::Progress;
use crate::replay::Reader;
use crate::source::Holdings;
use crate::store::Folder;

/// Prints each change in the log to a key that `is_wanted`, from `since` on, as a line of JSON.
pub async fn history(
    job: &Follow,
    store: &Folder,
    identities: &Identities,
    since: jiff::Timestamp,
    is_wanted: impl Fn(&[u8]) -> bool,
    out: &mut impl Write,
) -> Result<()> {
    let folder = store.below(&catalog::log_folder(&job.prefix, &job.writer))?;
    let listing = Listing::of(&folder.files().await?);
    let reader = Reader { folder: &folder, identities, progress: &Progress::unwatched() };
    let mut last = (0, 0);
    for chain in listing.distinct_chains().iter().rev() {
        let Some((first, _)) = chain.links.iter().find(|(file, _)| file.until >= since) else {
            continue;
        };
        let print = |frame: &Frame| {
            for record in record::all(&frame.records(identities)?) {
                let record = record?;
                let (time, revision) = (names::at(record.seen), record.revision);
                if record.changes.is_empty() || time < since || (first.epoch, revision) <= last {
                    continue;
                }
                last = (first.epoch, revision);
                for change in record.changes.iter().filter(|change| is_wanted(&change.key)) {
                    let verb = match change.version {
                        0 => "delete",
                        1 => "create",
                        _ => "update",
                    };
                    let line = Change {
                        time,
                        revision,
                        change: verb.to_owned(),
                        key: printable(&change.key),
                    };
                    writeln!(out, "{}", serde_json::to_string(&line)?)?;
                }
            }
            Ok(true)
        };
        reader.each_frame(chain, first.first - 1, print).await?;
    }
    Ok(out.flush()?)
}

/// What the store has of this cluster's name.
pub async fn contents(job: &Follow, store: &Folder) -> Result<Contents> {
    let cluster = job.prefix.split('_').next().unwrap_or_default();
    let (holdings, (mut snapshots, _)) =
        (Holdings::read(store, cluster).await?, store.list().await?);
    snapshots.retain(|file, _| Entry::parse(file).is_some_and(|entry| entry.cluster() == cluster));
    let mut windows = Vec::new();
    for (name, listing) in
        holdings.logs.iter().filter(|(name, _)| name.split('_').next() == Some(cluster))
    {
        let found = listing.distinct_chains().iter().filter_map(Chain::window).collect::<Vec<_>>();
        windows.extend(found.iter().rev().map(|window| (store.url_of(name), window.to_string())));
    }
    Ok(Contents { snapshots, windows })
}

/// A key on one line.
pub fn printable(key: &[u8]) -> String {
    let part = |chunk: std::str::Utf8Chunk<'_>| {
        let valid = chunk.valid().chars().map(|it| {
            if it.is_control() { it.escape_default().to_string() } else { it.to_string() }
        });
        valid.collect::<String>() + &chunk.invalid().escape_ascii().to_string()
    };
    key.utf8_chunks().map(part).collect()
}
