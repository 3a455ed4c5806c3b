//! A store's Secret, and keeping it out of what is reported.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quorate_core::Store;

/// The files of a store's Secret.
pub struct Secrets(PathBuf);

impl Secrets {
    pub fn new(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    /// An editor or `echo` leaves a line's end that is no part of a key.
    pub fn find(&self, key: &str) -> Option<String> {
        let text = fs::read_to_string(self.0.join(key)).ok()?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn get(&self, store: &Store, key: &str) -> Result<String> {
        let name = store.secret_name.as_deref().unwrap_or_default();
        self.find(key).with_context(|| format!("the Secret {name} does not exist, or has no {key}"))
    }

    /// One line for status. A server's refusal may quote what it was sent.
    pub fn explain(&self, error: &anyhow::Error) -> String {
        let mut text = String::new();
        for cause in error.chain().map(ToString::to_string) {
            if !text.contains(&cause) {
                text += &format!("{}{cause}", if text.is_empty() { "" } else { ": " });
            }
        }
        let keys = fs::read_dir(&self.0).into_iter().flatten().flatten();
        for value in keys.filter_map(|key| self.find(key.file_name().to_str()?)) {
            text = text.replace(&value, "[secret]");
        }
        // The address and the timing of a request say less than the answer that follows them.
        if let Some((start, request)) = text.split_once("Error performing ")
            && let Some((_, answer)) = request.split_once(" - ")
        {
            text = format!("{start}{answer}");
        }
        let tag = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        if let (Some((start, _)), Some(code), Some(message)) =
            (text.split_once("<?xml"), tag("Code"), tag("Message"))
        {
            text = format!("{start}{code}: {message}");
        }
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1000).collect()
    }
}
