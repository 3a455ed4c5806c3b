//! The agent's own files: JSON with a version.

use std::{io, path::Path};

use quorate_launcher::durable::At;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::host;

const VERSION: u64 = 1;

/// A file that cannot be understood is an error. Taking it for a missing one would be a guess.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let Some(text) = host::read(path)? else { return Ok(None) };
    let stored: Value = serde_json::from_str(&text).unwrap_or_default();
    let cause = match (stored["version"].as_u64(), serde_json::from_value(stored)) {
        (Some(VERSION), Ok(value)) => return Ok(Some(value)),
        (Some(later), _) if later > VERSION => {
            format!("format {later} is from a later Quorate: upgrade it again")
        }
        _ => "it is garbled: delete it, and the agent makes it again".to_owned(),
    };
    Err(io::Error::other(cause)).at(path)
}

pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut stored = serde_json::to_value(value)?;
    stored["version"] = VERSION.into();
    host::keep(path, &format!("{stored:#}\n"), 0o600)
}
