//! The file that says whose data a folder holds.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};

use crate::durable::{self, At};

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub incarnation: String,
    pub member: String,
    #[serde(rename = "peerURL")]
    pub peer_url: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    Nobody,
    Us,
    /// This member, under that other peer URL.
    Copy(String),
    Other(String),
}

impl Identity {
    pub(crate) fn write(&self, path: &Path) -> io::Result<()> {
        let mut stored = serde_json::to_value(self)?;
        stored["version"] = VERSION.into();
        durable::write(path, format!("{stored}\n").as_bytes(), 0o600)
    }

    /// None if there is no file, and then None again if it is garbled.
    pub(crate) fn read(path: &Path) -> io::Result<Option<Option<Self>>> {
        let Some(bytes) = fs::read(path).if_present(path)? else { return Ok(None) };
        let stored: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let version = stored["version"].as_u64();
        // A rollback of Quorate must not condemn what the later release wrote.
        if let Some(later) = version.filter(|version| *version > VERSION) {
            let cause = format!("format {later} is from a later Quorate: upgrade it again");
            return Err(io::Error::other(cause)).at(path);
        }
        Ok(Some(serde_json::from_value(stored).ok().filter(|_| version.is_some())))
    }

    pub(crate) fn compare(&self, path: &Path) -> io::Result<Found> {
        let Some(stored) = Self::read(path)? else { return Ok(Found::Nobody) };
        Ok(match stored {
            Some(found) if found == *self => Found::Us,
            Some(found) if found.incarnation == self.incarnation && found.member == self.member => {
                Found::Copy(found.peer_url)
            }
            Some(Self { incarnation, member, peer_url }) => {
                Found::Other(format!("member {member} ({peer_url}) of incarnation {incarnation}"))
            }
            None => Found::Other("an unknown member: its identity file is garbled".to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"incarnation":"i1","member":"m1","peerURL":"u1","version":1}"#;

    fn compare(stored: &str) -> io::Result<Found> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, stored)?;
        let us = Identity { incarnation: "i1".into(), member: "m1".into(), peer_url: "u1".into() };
        us.compare(file.path())
    }

    #[test]
    fn every_part_of_the_identity_must_match() {
        assert_eq!(compare(STORED).unwrap(), Found::Us);
        assert_eq!(compare(&STORED.replace("u1", "u2")).unwrap(), Found::Copy("u2".into()));
        for part in ["i1", "m1", "{", "version"] {
            assert!(matches!(compare(&STORED.replace(part, "x")), Ok(Found::Other(_))), "{part}");
        }
    }

    #[test]
    fn a_later_format_is_an_error_and_no_verdict() {
        let error = compare(r#"{"version":2}"#).unwrap_err();
        assert!(error.to_string().contains("later Quorate"), "{error}");
    }
}
