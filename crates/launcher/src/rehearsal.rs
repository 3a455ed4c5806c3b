//! Tries a recovery's source in a static pod of its own. With no API server, nobody sees how that Pod
//! ends, so the outcome is a file.

use std::{fs, io, path::Path};

use serde_json::{Value, json};

use crate::{
    durable::{self, At},
    restore,
    settings::Settings,
};

/// In the state folder.
pub const OUTCOME_FILE: &str = "outcome";

pub(crate) fn run(settings: &Settings) -> io::Result<()> {
    let fault = match restore::prepare(settings) {
        Ok(verdict) => verdict.map(|verdict| verdict.detail),
        Err(error) => Some(error.to_string()),
    };
    // The fault may be that the disk is full.
    let _ = fs::remove_dir_all(&settings.data_dir);
    let content = format!("{}\n", json!({"version": 1, "fault": fault}));
    durable::write(&settings.state_dir.join(OUTCOME_FILE), content.as_bytes(), 0o600)
}

/// `None` until it has ended. The inner error says why no cluster came of the source.
pub fn outcome(state_dir: &Path) -> io::Result<Option<Result<(), String>>> {
    let path = state_dir.join(OUTCOME_FILE);
    let Some(bytes) = fs::read(&path).if_present(&path)? else { return Ok(None) };
    let stored: Value = serde_json::from_slice(&bytes)?;
    Ok(Some(stored["fault"].as_str().map_or(Ok(()), |fault| Err(fault.to_owned()))))
}
