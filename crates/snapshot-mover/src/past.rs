//! etcd's data as it was at one moment: a snapshot, and what the log adds to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use prost::Message;
use quorate_etcd::Entry;
use quorate_workload::pages::{self, KEYS};
use ring::digest::{SHA256, digest};

use crate::bolt;
use crate::database::{AUTH, Facts, LEASES, row_key};
use crate::log::record::{Lease, Record, Row};
use crate::progress::Progress;

/// For a lease that had ended before the follower could ask for its TTL. Without one its keys would never expire.
const UNKNOWN_TTL: i64 = 60;

pub struct Past {
    /// The URL of the snapshot or the log.
    pub source: String,
    pub revision: i64,
    /// When the log saw that revision.
    pub seen: Option<Timestamp>,
    pub checksum: String,
    /// What is not as it was at that moment.
    pub remark: Option<String>,
    base: File,
    /// The changes since, each with its row's key and its length before it.
    changes: zstd::Encoder<'static, BufWriter<File>>,
    /// The last row of each key that the log changes, or None if that deletes it.
    latest: HashMap<KeyHash, Option<RowId>>,
    leases: BTreeSet<i64>,
    ttls: HashMap<i64, i64>,
    auth: Vec<Row>,
}

type KeyHash = [u8; 16];
type RowId = [u8; 17];

/// Reads an [`Entry`] without a copy of its value.
#[derive(Message)]
struct Head {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(int64, tag = "6")]
    lease: i64,
}

fn hash(key: &[u8]) -> KeyHash {
    digest(&SHA256, key).as_ref().first_chunk().copied().unwrap_or_default()
}

impl Past {
    pub fn of_snapshot(
        source: String,
        base: File,
        scratch: &Path,
        progress: &Progress,
    ) -> Result<Self> {
        let Facts { revision, auth, checksum } = Facts::read(&base, || progress.awaits_flush())?;
        let mut ttls = HashMap::new();
        let take = |row: pages::Row<'_>| {
            let Lease { id, ttl } = Lease::decode(row.value)?;
            ttls.insert(id, ttl);
            Ok(())
        };
        pages::walk(&base, |bucket| bucket == LEASES, take, || ())?;
        let changes = zstd::Encoder::new(BufWriter::new(tempfile::tempfile_in(scratch)?), 1)?;
        let (leases, latest) = (ttls.keys().copied().collect(), HashMap::new());
        Ok(Self {
            source,
            revision,
            seen: None,
            remark: None,
            checksum,
            base,
            changes,
            latest,
            leases,
            ttls,
            auth,
        })
    }

    pub fn apply(&mut self, record: Record) -> Result<()> {
        for (change, index) in record.changes.iter().zip(0..) {
            let row = RowId::try_from(&row_key(record.revision, index)[..])?;
            self.latest.insert(hash(&change.key), (!change.is_deletion()).then_some(row));
            if !change.is_deletion() {
                let bytes = change.encode_to_vec();
                self.changes.write_all(
                    &[&row[..], &u32::try_from(bytes.len())?.to_be_bytes(), &bytes].concat(),
                )?;
            }
            (self.revision, self.seen) =
                (record.revision, Some(crate::log::names::at(record.seen)));
        }
        if record.has_all_leases {
            self.leases.clear();
        }
        self.learn(&record);
        self.leases.extend(record.granted.iter().map(|lease| lease.id));
        record.revoked.iter().for_each(|id| _ = self.leases.remove(id));
        if !record.auth.is_empty() {
            self.auth = record.auth;
        }
        Ok(())
    }

    /// A lease's TTL is logged a moment after its first key.
    pub fn learn(&mut self, later: &Record) {
        self.ttls.extend(later.granted.iter().map(|lease| (lease.id, lease.ttl)));
    }

    pub fn knows(&self, lease: i64) -> bool {
        self.ttls.contains_key(&lease)
    }

    pub fn ttl(&self, lease: i64) -> i64 {
        self.ttls.get(&lease).copied().unwrap_or(UNKNOWN_TTL)
    }

    /// Hands over each key that exists, in the order of its last change: its row's key, and the encoded [`Entry`].
    pub fn each_key(
        &mut self,
        mut take: impl FnMut(&[u8], &[u8]) -> Result<()>,
        progress: &Progress,
    ) -> Result<()> {
        let (is_keys, advanced) = (|bucket: &[u8]| bucket == KEYS, || progress.awaits_flush());
        let mut in_base = HashMap::new();
        let note = |row: pages::Row<'_>| {
            // A restore that raises the revision leaves a row with no key.
            let key = Some(Head::decode(row.value)?.key).filter(|key| !key.is_empty());
            in_base.extend(key.map(|key| (hash(&key), RowId::try_from(row.key).ok())));
            Ok(())
        };
        pages::walk(&self.base, is_keys, note, advanced)?;
        in_base.retain(|key, _| !self.latest.contains_key(key));
        let mut live: Vec<_> =
            in_base.into_values().chain(self.latest.values().copied()).flatten().collect();
        live.sort_unstable();
        let mut offer = |row: &[u8], value: &[u8]| {
            if live.binary_search_by(|it| it[..].cmp(row)).is_ok() {
                self.leases.extend(Some(Head::decode(value)?.lease).filter(|lease| *lease != 0));
                take(row, value)?;
            }
            Ok(())
        };
        pages::walk(&self.base, is_keys, |row| offer(row.key, row.value), advanced)?;

        self.changes.do_finish()?;
        self.changes.get_mut().rewind()?;
        let mut changes = BufReader::new(zstd::Decoder::new(self.changes.get_ref().get_ref())?);
        let (mut row, mut length, mut value) = (RowId::default(), [0; 4], Vec::new());
        for count in 0_u64.. {
            if changes.fill_buf()?.is_empty() {
                break;
            }
            changes.read_exact(&mut row).and_then(|()| changes.read_exact(&mut length))?;
            value.resize(u32::from_be_bytes(length) as usize, 0);
            changes.read_exact(&mut value)?;
            offer(&row, &value)?;
            if count.is_multiple_of(1024) {
                advanced();
            }
        }
        Ok(())
    }

    pub fn each_entry(
        &mut self,
        mut take: impl FnMut(Entry) -> Result<()>,
        progress: &Progress,
    ) -> Result<()> {
        self.each_key(|_, value| take(Entry::decode(value)?), progress)
    }

    /// Writes it as a database with no history.
    pub fn write(&mut self, file: &File, progress: &Progress) -> Result<()> {
        let mut writer = bolt::Writer::new(file)?;
        self.each_key(|row, value| Ok(writer.put(row, value)?), progress)?;
        writer.end_bucket(KEYS)?;

        let mut rest = self.auth.clone();
        let lease = |id: &i64| Row {
            bucket: LEASES.into(),
            key: id.to_be_bytes().into(),
            value: Lease { id: *id, ttl: self.ttl(*id) }.encode_to_vec(),
        };
        rest.extend(self.leases.iter().map(lease));
        let is_kept = |bucket: &[u8]| ![KEYS, LEASES].contains(&bucket) && !AUTH.contains(&bucket);
        let keep = |row: pages::Row<'_>| {
            rest.push(Row {
                bucket: row.bucket.into(),
                key: row.key.into(),
                value: row.value.into(),
            });
            Ok(())
        };
        let names = pages::walk(&self.base, is_kept, keep, || ())?;
        for name in names.iter().filter(|name| *name != KEYS) {
            let rows: BTreeMap<_, _> = rest
                .iter()
                .filter(|row| row.bucket == *name)
                .map(|row| (&row.key, &row.value))
                .collect();
            rows.into_iter().try_for_each(|(key, value)| writer.put(key, value))?;
            writer.end_bucket(name)?;
        }
        Ok(writer.finish()?)
    }

    /// Says which moment it is.
    pub fn describe(&self) -> String {
        let seen = self.seen.map(|seen| format!(" of {seen}")).unwrap_or_default();
        let remark = self.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
        format!("{} at revision {}{seen}{remark}", self.source, self.revision)
    }
}
