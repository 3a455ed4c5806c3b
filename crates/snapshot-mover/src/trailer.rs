//! The SHA-256 with which etcd ends a snapshot.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN as LENGTH};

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

    pub fn finish(self) -> Result<W> {
        // A database is a whole number of pages.
        ensure!(
            self.size > 512 && self.size % 512 == LENGTH as u64,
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
        self.tail.extend_from_slice(bytes);
        let body = self.tail.len().saturating_sub(LENGTH);
        self.hash.update(&self.tail[..body]);
        self.tail.drain(..body);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
