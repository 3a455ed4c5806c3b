//! Encryption with age. Whoever writes has only public keys.

use std::io::{self, Read, Write};
use std::sync::{Arc, mpsc};

use age::stream::StreamWriter;
use age::{DecryptError, Decryptor, Encryptor, Identity, IdentityFile, Recipient, pq, x25519};
use anyhow::{Context, Result, anyhow, bail, ensure};

/// The key of a Secret that holds private keys.
pub const IDENTITY: &str = "identity";

/// With none, nothing is encrypted.
#[derive(Clone, Default)]
pub struct Recipients(Arc<[Box<dyn Recipient + Send + Sync>]>);

impl Recipients {
    pub fn parse(keys: &[String]) -> Result<Self> {
        let parse = |(index, key): (usize, &String)| {
            #[expect(deprecated, reason = "it is the kind that age-keygen makes by default")]
            let classic = key.trim().parse::<x25519::Recipient>().map(|it| Box::new(it) as _);
            let found = classic
                .or_else(|_| key.trim().parse::<pq::Recipient>().map(|it| Box::new(it) as _));
            found.map_err(|_| anyhow!("backup.encryption.recipients[{index}] is no public key of age's: it may be mistyped"))
        };
        keys.iter().enumerate().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sealer(&self) -> Result<Sealer> {
        let (sender, sealed) = mpsc::channel();
        let writer = match self.is_empty() {
            true => None,
            false => Some(
                Encryptor::with_recipients(self.0.iter().map(|it| &**it as _))?
                    .wrap_output(Outbox(sender))?,
            ),
        };
        Ok(Sealer { writer, sealed })
    }

    pub fn seal(&self, whole: Vec<u8>) -> Result<Vec<u8>> {
        let mut sealer = self.sealer()?;
        let mut sealed = sealer.pass(whole)?;
        sealed.extend(sealer.finish()?);
        Ok(sealed)
    }
}

/// Encrypts one file, piece by piece.
pub struct Sealer {
    writer: Option<StreamWriter<Outbox>>,
    sealed: mpsc::Receiver<Vec<u8>>,
}

/// age keeps its writer until the end.
struct Outbox(mpsc::Sender<Vec<u8>>);

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sealer {
    /// Returns what is ready of the file.
    pub fn pass(&mut self, piece: Vec<u8>) -> io::Result<Vec<u8>> {
        let Some(writer) = &mut self.writer else { return Ok(piece) };
        writer.write_all(&piece)?;
        Ok(Vec::from_iter(self.sealed.try_iter()).concat())
    }

    /// Returns the rest.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.writer.map(StreamWriter::finish).transpose()?;
        Ok(Vec::from_iter(self.sealed.try_iter()).concat())
    }
}

#[derive(Clone)]
pub struct Identities {
    keys: Arc<[Box<dyn Identity + Send + Sync>]>,
    /// Where they came from, or what to do about there being none.
    source: String,
}

impl Identities {
    pub fn none(advice: &str) -> Self {
        Self { keys: Arc::new([]), source: advice.to_owned() }
    }

    /// `text` is a file of `age-keygen`'s, or several of them one after the other.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let file = IdentityFile::from_buffer(Vec::from_iter(lines).join("\n").as_bytes());
        let keys = file
            .with_context(|| format!("{source} is no private key of age's"))?
            .into_identities()?;
        ensure!(!keys.is_empty(), "{source} has no private key");
        Ok(Self { keys: keys.into(), source: source.to_owned() })
    }

    pub fn open<R: Read>(&self, sealed: R) -> Result<impl Read + use<R>> {
        ensure!(!self.keys.is_empty(), "it is encrypted: {}", self.source);
        match Decryptor::new(sealed)
            .and_then(|it| it.decrypt(self.keys.iter().map(|it| &**it as _)))
        {
            Err(DecryptError::NoMatchingKeys) => {
                bail!("it is encrypted for other keys than those in {}", self.source)
            }
            opened => opened.context("it is truncated or corrupt"),
        }
    }
}
