//! Handing a snapshot to a launcher, in whatever form people have kept it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::write::MultiGzDecoder;
use quorate_launcher::durable::{self, At};
use quorate_launcher::settings::SEED_FILE;

use crate::cipher::Identities;
use crate::pages;
use crate::snapshot::Checked;

/// A database begins with a page number of 0, so one byte tells it from each magic number.
const ZSTD: u8 = 0x28;
const GZIP: u8 = 0x1f;
const ZIP: u8 = b'P';
const AGE: u8 = b'a';
const DAMAGE: &str = "it is corrupt, or there is no room for it";

/// A snapshot or a copy of a member's database, while it arrives plain or packed. It appears only
/// if all of it is sound, and then always as a snapshot.
pub struct SeedFile {
    draft: PathBuf,
    sink: Option<Sink>,
    identities: Identities,
}

enum Sink {
    Plain(Checked<File>),
    Zstd(zstd::stream::write::Decoder<'static, Checked<File>>),
    Gzip(Box<MultiGzDecoder<Checked<File>>>),
    /// Its index is at its end, so it is stored first.
    Zip(File),
    /// age only reads, so it is stored first too.
    Age(File),
}

/// Tells that the work goes on.
struct Advancing<'a, W>(W, &'a mut dyn FnMut());

impl<W: Write> Write for Advancing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.1)();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SeedFile {
    /// `folder` is the launcher's scratch folder.
    pub fn new(folder: &Path, identities: &Identities) -> Self {
        Self {
            draft: folder.join(format!(".{SEED_FILE}")),
            sink: None,
            identities: identities.clone(),
        }
    }

    /// An earlier file of that name stays readable through its handle.
    fn create(&self) -> Result<File> {
        fs::remove_file(&self.draft).if_present(&self.draft)?;
        Ok(OpenOptions::new()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&self.draft)
            .at(&self.draft)?)
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let sink = match (self.sink.take(), bytes.first()) {
            (Some(sink), _) => sink,
            (None, None) => return Ok(()),
            (None, Some(&ZSTD)) => {
                Sink::Zstd(zstd::stream::write::Decoder::new(Checked::new(self.create()?))?)
            }
            (None, Some(&GZIP)) => {
                Sink::Gzip(Box::new(MultiGzDecoder::new(Checked::new(self.create()?))))
            }
            (None, Some(&ZIP)) => Sink::Zip(self.create()?),
            (None, Some(&AGE)) => Sink::Age(self.create()?),
            (None, Some(_)) => Sink::Plain(Checked::new(self.create()?)),
        };
        match self.sink.insert(sink) {
            Sink::Plain(sink) => sink.write_all(bytes),
            Sink::Zstd(sink) => sink.write_all(bytes),
            Sink::Gzip(sink) => sink.write_all(bytes),
            Sink::Zip(sink) | Sink::Age(sink) => sink.write_all(bytes),
        }
        .context(DAMAGE)
    }

    pub fn append_all(&mut self, mut from: impl Read, mut advanced: impl FnMut()) -> Result<()> {
        let mut piece = vec![0; 1 << 20];
        while let length @ 1.. = from.read(&mut piece).context("it is truncated or corrupt")? {
            self.append(&piece[..length])?;
            advanced();
        }
        Ok(())
    }

    /// Says whether all of it has arrived sound, and hands nothing over. Calls `advanced` now and then.
    pub fn check(&mut self, mut advanced: impl FnMut()) -> Result<File> {
        if let Some(Sink::Age(mut sealed)) = self.sink.take_if(|sink| matches!(sink, Sink::Age(_)))
        {
            sealed.rewind()?;
            self.append_all(self.identities.open(BufReader::new(sealed))?, &mut advanced)?;
        }
        let mut checked = match self.sink.take().context("it is truncated: it is empty")? {
            Sink::Plain(checked) => checked,
            Sink::Zstd(mut decoder) => decoder.flush().map(|()| decoder.into_inner())?,
            Sink::Gzip(decoder) => decoder.finish().context("it is truncated or corrupt")?,
            Sink::Zip(archive) => self.unzip(archive, &mut advanced)?,
            Sink::Age(_) => bail!("it is encrypted twice"),
        };
        if let Some(trailer) = checked.missing_trailer() {
            pages::check(checked.inner(), advanced)
                .context("it is truncated, or no snapshot: it has no checksum of etcd's, and is no sound database")?;
            checked.write_all(&trailer)?;
        }
        checked.finish()
    }

    pub fn finish(mut self, advanced: impl FnMut()) -> Result<()> {
        let file = self.check(advanced)?;
        self.hand_over(&file)
    }

    /// Hands over the database that `make` writes into an empty file.
    pub fn make(
        self,
        make: impl FnOnce(&File) -> Result<()>,
        mut advanced: impl FnMut(),
    ) -> Result<()> {
        let mut file = self.create()?;
        make(&file)?;
        pages::check(&file, &mut advanced).context("the database that was made is not sound")?;
        let mut hashing = Advancing(Checked::new(io::sink()), &mut advanced);
        file.rewind()?;
        io::copy(&mut BufReader::with_capacity(1 << 20, &file), &mut hashing)?;
        file.write_all(
            &hashing
                .0
                .missing_trailer()
                .context("the database that was made ends within a page")?,
        )?;
        self.hand_over(&file)
    }

    fn hand_over(&self, file: &File) -> Result<()> {
        file.sync_all()?;
        Ok(durable::rename(&self.draft, &self.draft.with_file_name(SEED_FILE))?)
    }

    fn unzip(&self, archive: File, advanced: &mut dyn FnMut()) -> Result<Checked<File>> {
        let mut archive =
            zip::ZipArchive::new(archive).context("it is truncated, or no zip archive")?;
        // macOS adds a file beside each, for its attributes.
        let is_file = |name: &&str| !name.ends_with('/') && !name.starts_with("__MACOSX/");
        let names: Vec<_> = archive.file_names().filter(is_file).map(str::to_owned).collect();
        let [name] = &names[..] else {
            bail!("it is a zip archive of {} files: pack the snapshot alone", names.len());
        };
        let mut unpacked = Advancing(Checked::new(self.create()?), advanced);
        io::copy(&mut archive.by_name(name)?, &mut unpacked).context(DAMAGE)?;
        Ok(unpacked.0)
    }
}

impl Drop for SeedFile {
    fn drop(&mut self) {
        // It is gone if all went well, and otherwise the next try replaces it.
        let _ = fs::remove_file(&self.draft);
    }
}
