//! The examples in the docs, to run as they stand.

use anyhow::{Context, Result};
use xtask::cargo::root;
use xtask::process::Run;

use crate::Scenario;

/// The fenced blocks of a language on a page, in order.
pub fn blocks(page: &str, language: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(root().join(page)).with_context(|| page.to_owned())?;
    let starts =
        text.split(&format!("```{language}\n")).map(str::to_owned).skip(1).collect::<Vec<_>>();
    Ok(starts.iter().filter_map(|rest| rest.split("```").next()).map(str::to_owned).collect())
}

/// The first shell block of a page that has these words.
pub fn block(page: &str, words: &str) -> Result<String> {
    let found = blocks(page, "sh")?.into_iter().find(|it| it.contains(words));
    found.with_context(|| format!("no block of {page} has {words:?}"))
}

/// The first YAML block of a page that has these words.
pub fn object(page: &str, words: &str) -> Result<serde_json::Value> {
    let found = blocks(page, "yaml")?.into_iter().find(|it| it.contains(words));
    Ok(serde_saphyr::from_str(
        &found.with_context(|| format!("no block of {page} has {words:?}"))?,
    )?)
}

pub fn runbook(words: &str) -> Result<String> {
    block("docs/disaster-recovery.md", words)
}

impl Scenario {
    /// Runs a block of the [`runbook`] in this namespace, and returns what it printed.
    pub fn follow_runbook(&self, words: &str) -> Result<String> {
        self.plugin()?.shell(&runbook(words)?)?.read()
    }
}
