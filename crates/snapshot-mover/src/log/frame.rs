//! A frame: a header that anyone can read, the records, and a checksum. So a follower that has only
//! public keys can go on from a file, and merge files by joining them.

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use jiff::Timestamp;
use quorate_core::ClusterId;
use quorate_workload::cipher::{Identities, Recipients};
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use serde::{Deserialize, Serialize};

use super::names::{Position, Segment};

const MAGIC: &[u8] = b"QLOG";
const VERSION: u32 = 1;
const LEVEL: i32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    /// The name of its folder.
    pub log: String,
    pub cluster_id: ClusterId,
    pub epoch: u32,
    #[serde(flatten)]
    pub position: Position,
    /// The run and the checksum of the frame before.
    pub parent: Option<(String, String)>,
    /// With it, the log has every change up to this revision and this time.
    pub revision: i64,
    pub until: Timestamp,
    /// Whether a base that leads to it was stored by then.
    pub is_based: bool,
    /// A digest of the recipients, if it is encrypted.
    pub recipients: Option<String>,
    pub marks: Marks,
}

/// What the next follower needs, to tell whether etcd has changed since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Marks {
    /// A digest of the changes at the frame's revision, unless the log began there.
    pub changes: Option<u64>,
    /// A digest of the leases' IDs.
    pub leases: u64,
    /// Whether auth is on, and its revision.
    pub auth: Option<(bool, u64)>,
    /// What a restore has to read since the last base, in bytes.
    pub since_base: u64,
}

pub struct Frame {
    pub header: Header,
    pub bytes: Bytes,
    payload: Bytes,
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Header {
    /// What stands before an epoch's first frame.
    pub fn origin(
        log: &str,
        cluster_id: ClusterId,
        epoch: u32,
        revision: i64,
        until: Timestamp,
    ) -> Self {
        Self {
            version: VERSION,
            log: log.to_owned(),
            cluster_id,
            epoch,
            position: Position { run: String::new(), sequence: 0 },
            parent: None,
            revision,
            until,
            is_based: false,
            recipients: None,
            marks: Marks::default(),
        }
    }

    /// The name of a file that has this frame alone.
    pub fn segment(&self) -> Segment {
        Segment {
            epoch: self.epoch,
            first: self.position.sequence,
            last: self.position.clone(),
            parent: self.parent.as_ref().map(|(run, _)| run.clone()),
            revision: self.revision,
            until: self.until,
            is_based: self.is_based,
        }
    }
}

impl Frame {
    pub fn seal(header: Header, records: &[u8], recipients: &Recipients) -> Result<Self> {
        let payload = recipients.seal(zstd::bulk::compress(records, LEVEL)?)?;
        let text = serde_json::to_vec(&header)?;
        let lengths =
            [u32::try_from(text.len())?, u32::try_from(payload.len())?].map(u32::to_be_bytes);
        let mut bytes = [MAGIC, &lengths.concat(), &text, &payload].concat();
        let end = bytes.len();
        bytes.reserve_exact(SHA256_OUTPUT_LEN);
        bytes.extend_from_slice(digest(&SHA256, &bytes).as_ref());
        let bytes = Bytes::from(bytes);
        Ok(Self { header, payload: bytes.slice(end - payload.len()..end), bytes })
    }

    pub fn checksum(&self) -> String {
        hex(&self.bytes[self.bytes.len() - SHA256_OUTPUT_LEN..])
    }

    /// The frames of a file, if they are whole and are those that its name and its folder say.
    pub fn all(mut file: Bytes, log: &str, name: &Segment) -> Result<Vec<Self>> {
        let mut frames = Vec::<Self>::new();
        while !file.is_empty() {
            let frame = Self::take(&mut file)?;
            ensure!(frame.header.log == log, "it belongs to another log, {}", frame.header.log);
            ensure!(
                frames.last().is_none_or(|before| frame.follows(before)),
                "its frames do not follow each other"
            );
            frames.push(frame);
        }
        let (first, last) =
            frames.first().zip(frames.last()).context("it is truncated: it is empty")?;
        let found = first.header.segment().through(&last.header.segment());
        ensure!(found == *name, "it is truncated or misnamed: it has the frames of {found}");
        Ok(frames)
    }

    pub fn follows(&self, before: &Self) -> bool {
        self.header.parent.as_ref().is_some_and(|(_, checksum)| *checksum == before.checksum())
    }

    fn take(file: &mut Bytes) -> Result<Self> {
        const CUT: &str = "it is truncated or corrupt";
        let mut rest = file.strip_prefix(MAGIC).context("it is corrupt, or no file of a log")?;
        let (text, payload) =
            (rest.try_get_u32().context(CUT)? as usize, rest.try_get_u32().context(CUT)? as usize);
        let start = file.len() - rest.len();
        let end = start + text + payload;
        ensure!(end + SHA256_OUTPUT_LEN <= file.len(), CUT);
        let bytes = file.split_to(end + SHA256_OUTPUT_LEN);
        ensure!(
            digest(&SHA256, &bytes[..end]).as_ref() == &bytes[end..],
            "it is corrupt: its checksum does not match"
        );
        let header: Header = serde_json::from_slice(&bytes[start..start + text])
            .context("its header cannot be read")?;
        ensure!(header.version == VERSION, "it has version {}, of a later Quorate", header.version);
        Ok(Self { header, payload: bytes.slice(start + text..end), bytes })
    }

    pub fn records(&self, identities: &Identities) -> Result<Vec<u8>> {
        Ok(match self.header.recipients {
            Some(_) => zstd::decode_all(identities.open(&self.payload[..])?)?,
            None => zstd::decode_all(&self.payload[..])?,
        })
    }
}
