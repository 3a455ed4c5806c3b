//! Checking a snapshot by the SHA-256 with which etcd ends it, and handing it to a launcher.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use quorate_launcher::durable::{self, At};
use quorate_launcher::settings::SEED_FILE;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN as LENGTH};

/// A database begins with a page number of 0, so one byte tells it from zstd's magic number.
const ZSTD: u8 = 0x28;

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

/// A launcher's snapshot, while it arrives plain or compressed. It appears only if all of it is sound.
pub struct SeedFile {
    draft: PathBuf,
    sink: Option<Sink>,
}

enum Sink {
    Plain(Checked<File>),
    Packed(zstd::stream::write::Decoder<'static, Checked<File>>),
}

impl SeedFile {
    /// `state` is the launcher's folder.
    pub fn new(state: &Path) -> Self {
        Self { draft: state.join(format!(".{SEED_FILE}")), sink: None }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(first) = bytes.first() else { return Ok(()) };
        let sink = match self.sink.take() {
            Some(sink) => sink,
            None => {
                let file = OpenOptions::new()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(0o600)
                    .open(&self.draft);
                let checked = Checked::new(file.at(&self.draft)?);
                match *first {
                    ZSTD => Sink::Packed(zstd::stream::write::Decoder::new(checked)?),
                    _ => Sink::Plain(checked),
                }
            }
        };
        match self.sink.insert(sink) {
            Sink::Plain(sink) => sink.write_all(bytes),
            Sink::Packed(sink) => sink.write_all(bytes),
        }
        .context("it is corrupt, or there is no room for it")
    }

    pub fn finish(mut self) -> Result<()> {
        let checked = match self.sink.take().context("it is truncated: it is empty")? {
            Sink::Plain(checked) => checked,
            Sink::Packed(mut decoder) => decoder.flush().map(|()| decoder.into_inner())?,
        };
        checked.finish()?.sync_all()?;
        Ok(durable::rename(&self.draft, &self.draft.with_file_name(SEED_FILE))?)
    }
}

impl Drop for SeedFile {
    fn drop(&mut self) {
        // It is gone if all went well, and otherwise the next try overwrites it.
        let _ = fs::remove_file(&self.draft);
    }
}
