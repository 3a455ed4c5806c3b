//! A bounded piece of the keyspace.

use etcd_client::{GetResponse, KeyValue};

/// The first `limit` keys from `from` on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub from: Vec<u8>,
    /// The first key that is left out. Unset, none is.
    pub end: Option<Vec<u8>>,
    pub limit: usize,
}

/// All that a client can learn of a [`Span`]. It has no `Debug`, since values may be secret.
#[derive(PartialEq, Eq)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// Whether the limit cut it short.
    pub more: bool,
    /// How many keys it would have with no limit.
    pub count: i64,
}

/// etcd's KeyValue, with the encoding that its database has.
#[derive(Clone, PartialEq, Eq, prost::Message)]
#[prost(skip_debug)]
pub struct Entry {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(int64, tag = "2")]
    pub create_revision: i64,
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    #[prost(int64, tag = "4")]
    pub version: i64,
    #[prost(bytes, tag = "5")]
    pub value: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

impl Entry {
    /// A deletion has only its key, and its revision as `mod_revision`.
    pub fn is_deletion(&self) -> bool {
        self.version == 0
    }
}

impl Page {
    pub fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.key.len() + entry.value.len()).sum()
    }
}

impl From<GetResponse> for Page {
    fn from(mut reply: GetResponse) -> Self {
        let entries = reply.take_kvs().into_iter().map(Entry::from).collect();
        Self { entries, more: reply.more(), count: reply.count() }
    }
}

impl From<KeyValue> for Entry {
    fn from(it: KeyValue) -> Self {
        let (create_revision, mod_revision) = (it.create_revision(), it.mod_revision());
        let (version, lease) = (it.version(), it.lease());
        let (key, value) = it.into_key_value();
        Self { key, value, create_revision, mod_revision, version, lease }
    }
}
