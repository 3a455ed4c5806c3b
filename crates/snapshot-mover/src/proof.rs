//! Comparing a backup with the etcd that it came from.

use anyhow::{Result, bail};
use prost::Message;
use quorate_etcd::{Connection, Entry, Error};
use ring::digest::{SHA256, digest};

use crate::past::Past;
use crate::progress::Progress;
use crate::rewind::each_present;

/// How many keys there are, and a hash of all that a client can read of them, in any order.
#[derive(Default, PartialEq)]
struct Sum(u64, u128);

impl Sum {
    fn add(&mut self, entry: &Entry) -> Result<()> {
        let hash = digest(&SHA256, &entry.encode_to_vec());
        *self = Self(
            self.0 + 1,
            self.1.wrapping_add(u128::from_be_bytes(hash.as_ref()[..16].try_into()?)),
        );
        Ok(())
    }
}

/// Returns what it has been checked against. HashKV would stop etcd's writes, so this reads in pages.
pub async fn compare(past: &mut Past, member: &Connection, progress: &Progress) -> Result<String> {
    let (mut stored, mut source) = (Sum::default(), Sum::default());
    past.each_entry(|entry| stored.add(&entry), progress)?;
    member.linearizable_read().await?;
    match each_present(member, (&[], past.revision), async |entry| source.add(&entry), progress)
        .await
    {
        Ok(()) if stored == source => {
            Ok(format!("its {} keys have the hash that etcd's have at that revision", stored.0))
        }
        Ok(()) => bail!(
            "{} has {} keys, whose hash differs from that of etcd's {} at that revision",
            past.describe(),
            stored.0,
            source.0
        ),
        Err(error) if error.downcast_ref() == Some(&Error::Compacted) => Ok(format!(
            "its {} keys match the checksums that were taken as they were read. etcd has compacted that revision",
            stored.0
        )),
        Err(error) => Err(error),
    }
}
