//! What a frame holds: protobuf messages, each with its length before it.

use anyhow::Result;
use prost::Message;
use quorate_core::fingerprint;
use quorate_etcd::Entry;

/// The changes of one revision, or else something that has no revision of its own.
#[derive(Message)]
#[prost(skip_debug)]
pub struct Record {
    /// It had happened by this revision and this Unix time in milliseconds.
    #[prost(int64, tag = "1")]
    pub revision: i64,
    #[prost(int64, tag = "2")]
    pub seen: i64,
    /// For changes: the last time at which they are known not to have happened.
    #[prost(int64, tag = "3")]
    pub since: i64,
    #[prost(message, repeated, tag = "4")]
    pub changes: Vec<Entry>,
    #[prost(message, repeated, tag = "5")]
    pub granted: Vec<Lease>,
    #[prost(int64, repeated, tag = "6")]
    pub revoked: Vec<i64>,
    /// Whether `granted` has all the leases that there are.
    #[prost(bool, tag = "7")]
    pub has_all_leases: bool,
    /// If there are any, these replace all rows of etcd's buckets for auth.
    #[prost(message, repeated, tag = "8")]
    pub auth: Vec<Row>,
    /// Users or roles have changed. The next record with `auth` has how, once the database has been copied.
    #[prost(bool, tag = "9")]
    pub awaits_auth: bool,
}

/// As in etcd's database.
#[derive(Clone, Copy, Message)]
pub struct Lease {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(int64, tag = "2")]
    pub ttl: i64,
}

#[derive(Clone, Message)]
#[prost(skip_debug)]
pub struct Row {
    #[prost(bytes, tag = "1")]
    pub bucket: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "3")]
    pub value: Vec<u8>,
}

pub fn all(mut bytes: &[u8]) -> impl Iterator<Item = Result<Record>> {
    std::iter::from_fn(move || {
        (!bytes.is_empty()).then(|| Ok(Record::decode_length_delimited(&mut bytes)?))
    })
}

/// Tells one history from another. A header is not encrypted, so of a value only its length goes in.
pub fn digest(changes: &[Entry]) -> u64 {
    let of = |it: &Entry| {
        [fingerprint(&it.key), it.create_revision as u64, it.version as u64, it.value.len() as u64]
    };
    fingerprint(&Vec::from_iter(changes.iter().flat_map(of).flat_map(u64::to_be_bytes)))
}
