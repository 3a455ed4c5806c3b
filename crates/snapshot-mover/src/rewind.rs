//! Putting the keys under one prefix back, by ordinary writes. It writes only what differs, so a run
//! that was cut short is simply made again.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use prost::Message;
use quorate_core::Rewound;
use quorate_etcd::{Connection, Cursor, Entry, Error};

use crate::past::Past;
use crate::progress::Progress;

/// Half of what etcd takes in one transaction by default.
const BATCH_KEYS: usize = 64;
const BATCH_BYTES: usize = 512 << 10;
/// What a row takes in etcd's database, besides its value.
const ROW_BYTES: usize = 64;

/// Hands over etcd's keys under `prefix` in order, as they are at `revision`, or with 0 at each read.
pub async fn each_present(
    member: &Connection,
    (prefix, revision): (&[u8], i64),
    mut take: impl AsyncFnMut(Entry) -> Result<()>,
    progress: &Progress,
) -> Result<()> {
    let (mut cursor, mut has_more) = (Cursor::under(prefix), true);
    while has_more {
        progress.awaits("etcd");
        let span = cursor.span();
        match member.page(&span, revision).await {
            Err(Error::TooLarge) if span.limit > 1 => cursor.take_one(),
            page => {
                let page = page?;
                has_more = cursor.pass(&page);
                for entry in page.entries {
                    take(entry).await?;
                }
            }
        }
    }
    Ok(())
}

struct Batches<'a> {
    /// None in a dry run.
    member: Option<&'a Connection>,
    past: &'a Past,
    list: &'a mut dyn FnMut(&str, &[u8]),
    entries: Vec<Entry>,
    outcome: Rewound,
}

impl Batches<'_> {
    async fn add(&mut self, entry: Entry, exists: bool) -> Result<()> {
        let (verb, count) = match (entry.is_deletion(), exists) {
            (true, _) => ("delete", &mut self.outcome.deleted),
            (false, true) => ("revert", &mut self.outcome.reverted),
            (false, false) => ("create", &mut self.outcome.created),
        };
        *count += 1;
        self.outcome.bytes += (entry.encoded_len() + ROW_BYTES) as u64;
        (self.list)(verb, &entry.key);
        let bytes: usize = self.entries.iter().chain([&entry]).map(Message::encoded_len).sum();
        if self.entries.len() == BATCH_KEYS || bytes > BATCH_BYTES {
            self.flush().await?;
        }
        self.entries.push(entry);
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        let entries = std::mem::take(&mut self.entries);
        let Some(member) = self.member.filter(|_| !entries.is_empty()) else { return Ok(()) };
        for lease in BTreeSet::from_iter(entries.iter().map(|it| it.lease).filter(|it| *it != 0)) {
            member.grant(lease, self.past.ttl(lease)).await?;
        }
        Ok(member.write(&entries).await?)
    }
}

pub struct Rewind<'a> {
    pub member: &'a Connection,
    pub prefix: &'a [u8],
    pub is_dry_run: bool,
    pub scratch: &'a Path,
    pub progress: &'a Progress,
}

impl Rewind<'_> {
    /// Tells `list` what it does to each key.
    pub async fn run(&self, past: &mut Past, list: &mut dyn FnMut(&str, &[u8])) -> Result<Rewound> {
        // The values may be more than memory holds.
        let (values, mut wanted, mut end) =
            (tempfile::tempfile_in(self.scratch)?, BTreeMap::new(), 0);
        let keep = |entry: Entry| {
            if entry.key.starts_with(self.prefix) {
                let bytes = entry.encode_to_vec();
                values.write_all_at(&bytes, end)?;
                wanted.insert(entry.key, (end, bytes.len()));
                end += bytes.len() as u64;
            }
            Ok(())
        };
        past.each_entry(keep, self.progress)?;
        let read = |(at, length): (u64, usize)| {
            let mut bytes = vec![0; length];
            values.read_exact_at(&mut bytes, at)?;
            anyhow::Ok(Entry::decode(&bytes[..])?)
        };

        let outcome = Rewound { source: past.describe(), ..Rewound::default() };
        let mut batches = Batches {
            member: Some(self.member).filter(|_| !self.is_dry_run),
            past,
            list,
            entries: Vec::new(),
            outcome,
        };
        self.member.linearizable_read().await?;
        let compare = async |now: Entry| match wanted.remove(&now.key).map(read).transpose()? {
            Some(then) if (&then.value, then.lease) == (&now.value, now.lease) => Ok(()),
            Some(then) => batches.add(then, true).await,
            None => batches.add(Entry { key: now.key, ..Entry::default() }, true).await,
        };
        each_present(self.member, (self.prefix, 0), compare, self.progress).await?;
        // In the order in which they were written, so a namespace comes before what is in it.
        for place in BTreeSet::from_iter(wanted.into_values()) {
            self.progress.awaits("etcd");
            batches.add(read(place)?, false).await?;
        }
        batches.flush().await?;
        Ok(batches.outcome)
    }
}
