//! `cargo xtask crds`: keeps crds/ equal to the types in quorate-core.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, target_folder};
use crate::files;
use crate::process::Run;

/// Contents by file name.
type Files = BTreeMap<String, String>;

pub fn write() -> Result<()> {
    write_to(&root().join("crds"), &generate()?)
}

pub fn check() -> Result<()> {
    let drift = drift(&root().join("crds"), &generate()?)?;
    ensure!(
        drift.is_empty(),
        "crds/ does not match the types ({}): run `cargo xtask crds`",
        drift.join(", ")
    );
    Ok(())
}

fn generate() -> Result<Files> {
    // Selecting the whole workspace gives the features of the other builds, and so their artefacts.
    cargo()?.args(["build", "--workspace", "--example=crds"]).run()?;
    let output = Command::new(target_folder()?.join("debug/examples/crds")).read()?;
    serde_json::from_str(&output).context("the crds example printed no map of files")
}

fn write_to(folder: &Path, wanted: &Files) -> Result<()> {
    for name in extra(folder, wanted)? {
        files::remove(folder.join(name))?;
    }
    let mut wanted = wanted.iter();
    wanted.try_for_each(|(name, content)| files::write(folder.join(name), content))
}

fn drift(folder: &Path, wanted: &Files) -> Result<Vec<String>> {
    let mut drift = Vec::new();
    for (name, content) in wanted {
        match files::read(folder.join(name)) {
            Ok(actual) if actual == *content => {}
            Ok(_) => drift.push(format!("{name} is stale")),
            Err(_) => drift.push(format!("{name} is missing")),
        }
    }
    let extra = extra(folder, wanted)?;
    drift.extend(extra.iter().map(|name| format!("{name} is extra")));
    Ok(drift)
}

fn extra(folder: &Path, wanted: &Files) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if folder.exists() {
        for entry in fs::read_dir(folder)? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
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
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let wanted = Files::from(["a", "b", "c"].map(|name| (name.into(), "new".into())));
        for (name, content) in [("a", "new"), ("b", "old"), ("d", "old")] {
            files::write(folder.join(name), content).unwrap();
        }
        assert_eq!(drift(folder, &wanted).unwrap(), ["b is stale", "c is missing", "d is extra"]);

        write_to(folder, &wanted).unwrap();
        assert!(drift(folder, &wanted).unwrap().is_empty());
    }
}
