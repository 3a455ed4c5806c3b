//! Checking a snapshot by the SHA-256 with which etcd ends it.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN as LENGTH};

/// Any page of a database is a multiple of this.
const SECTOR: u64 = 512;

/// Passes a snapshot on, and checks it at its end.
pub struct Checked<W> {
    inner: W,
    hash: Context,
    /// The last bytes so far, which may turn out to be the trailer.
    tail: Vec<u8>,
    size: u64,
}

impl<W> Checked<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hash: Context::new(&SHA256), tail: Vec::new(), size: 0 }
    }

    pub fn inner(&mut self) -> &mut W {
        &mut self.inner
    }

    /// The checksum that it lacks, if it ends as a database does and not as a snapshot.
    pub fn missing_trailer(&self) -> Option<Vec<u8>> {
        let mut hash = self.hash.clone();
        hash.update(&self.tail);
        self.size.is_multiple_of(SECTOR).then(|| hash.finish().as_ref().to_vec())
    }

    pub fn finish(self) -> Result<W> {
        // A database is a whole number of pages.
        ensure!(
            self.size > SECTOR && self.size % SECTOR == LENGTH as u64,
            "it is truncated, or no snapshot: its {} bytes do not end in etcd's checksum",
            self.size
        );
        ensure!(
            self.hash.finish().as_ref() == self.tail,
            "it is corrupt: etcd's checksum does not match"
        );
        Ok(self.inner)
    }
}

impl<W: Write> Write for Checked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_all(bytes)?;
        self.size += bytes.len() as u64;
        let (body, end) = bytes.split_at(bytes.len().saturating_sub(LENGTH));
        let settled = (self.tail.len() + end.len()).saturating_sub(LENGTH);
        self.hash.update(self.tail.drain(..settled).as_slice());
        self.hash.update(body);
        self.tail.extend_from_slice(end);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
