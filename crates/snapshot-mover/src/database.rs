//! What etcd keeps in which bucket of its database.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use quorate_workload::pages::{self, KEYS, STATE};

use crate::log::frame::hex;
use crate::log::record::Row;

pub const LEASES: &[u8] = b"lease";
pub const AUTH: [&[u8]; 3] = [b"auth", b"authRoles", b"authUsers"];

/// What only a snapshot itself can tell.
pub struct Facts {
    pub revision: i64,
    pub auth: Vec<Row>,
    /// The start of etcd's checksum.
    pub checksum: String,
}

/// The key of a row in the bucket of keys. A deletion has a `t` more.
pub fn row_key(revision: i64, index: u64) -> Vec<u8> {
    [&revision.to_be_bytes()[..], b"_", &index.to_be_bytes()].concat()
}

fn revision_in(row_key: &[u8]) -> Result<i64> {
    Ok(i64::from_be_bytes(*row_key.first_chunk().context("a revision in it is garbled")?))
}

impl Facts {
    /// Checks every page on the way.
    pub fn read(snapshot: &File, advanced: impl FnMut()) -> Result<Self> {
        let mut start = [0; 8];
        snapshot.read_exact_at(&mut start, snapshot.metadata()?.len().saturating_sub(32))?;
        let mut facts = Self { revision: 1, auth: Vec::new(), checksum: hex(&start) };
        let take = |pages::Row { bucket, key, value }: pages::Row<'_>| {
            match bucket {
                KEYS => facts.revision = facts.revision.max(revision_in(key)?),
                // A compaction may have taken the last revision's rows.
                STATE if key.ends_with(b"CompactRev") => {
                    facts.revision = facts.revision.max(revision_in(value)?)
                }
                _ if AUTH.contains(&bucket) => facts.auth.push(Row {
                    bucket: bucket.into(),
                    key: key.into(),
                    value: value.into(),
                }),
                _ => {}
            }
            Ok(())
        };
        pages::walk(snapshot, |_| true, take, advanced)?;
        Ok(facts)
    }

    /// Whether auth is on, and its revision.
    pub fn auth_mark(&self) -> (bool, u64) {
        let find =
            |key: &[u8]| self.auth.iter().find(|row| row.bucket == AUTH[0] && row.key == key);
        let revision = find(b"authRevision").and_then(|row| row.value.first_chunk());
        (
            find(b"authEnabled").is_some_and(|row| row.value == [1]),
            revision.map_or(0, |it| u64::from_be_bytes(*it)),
        )
    }
}
