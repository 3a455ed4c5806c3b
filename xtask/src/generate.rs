//! `cargo xtask generate`: keeps the files that follow from others equal to their sources.
//!
//! The types in quorate-core give crds/ and docs/api.md. The chart gives the plain manifests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, target_folder};
use crate::process::Run;
use crate::{chart, files};

/// Contents by path.
type Files = BTreeMap<String, String>;

/// Nothing else may be in it: users apply the whole folder.
const CRDS: &str = "crds";

pub fn write() -> Result<()> {
    write_to(root(), &generate()?)
}

pub fn check() -> Result<()> {
    let drift = drift(root(), &generate()?)?;
    ensure!(drift.is_empty(), "{}: run `cargo xtask generate`", drift.join(", "));
    Ok(())
}

fn generate() -> Result<Files> {
    // Selecting the whole workspace gives the features of the other builds, and so their artefacts.
    cargo()?.args(["build", "--workspace", "--example=generate"]).run()?;
    let output = Command::new(target_folder()?.join("debug/examples/generate")).read()?;
    let mut wanted: Files = serde_json::from_str(&output).context("it printed no map of files")?;
    wanted.extend(chart::plain_manifests()?);
    Ok(wanted)
}

fn write_to(top: &Path, wanted: &Files) -> Result<()> {
    for name in extra(top, wanted)? {
        files::remove(top.join(name))?;
    }
    wanted.iter().try_for_each(|(name, content)| files::write(top.join(name), content))
}

fn drift(top: &Path, wanted: &Files) -> Result<Vec<String>> {
    let mut drift = Vec::new();
    for (name, content) in wanted {
        match files::read(top.join(name)) {
            Ok(actual) if actual == *content => {}
            Ok(_) => drift.push(format!("{name} is stale")),
            Err(_) => drift.push(format!("{name} is missing")),
        }
    }
    let extra = extra(top, wanted)?;
    drift.extend(extra.iter().map(|name| format!("{name} is extra")));
    Ok(drift)
}

fn extra(top: &Path, wanted: &Files) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if top.join(CRDS).exists() {
        for entry in fs::read_dir(top.join(CRDS))? {
            names.push(format!("{CRDS}/{}", entry?.file_name().display()));
        }
    }
    names.retain(|name| !wanted.contains_key(name));
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_kind_of_drift_and_writing_ends_it() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path();
        let wanted = Files::from(["a", "b", "crds/c"].map(|name| (name.into(), "new".into())));
        for (name, content) in [("a", "new"), ("b", "old"), ("crds/d", "old"), ("e", "old")] {
            files::write(top.join(name), content).unwrap();
        }
        let found = drift(top, &wanted).unwrap();
        assert_eq!(found, ["b is stale", "crds/c is missing", "crds/d is extra"]);

        write_to(top, &wanted).unwrap();
        assert!(drift(top, &wanted).unwrap().is_empty());
    }
}
