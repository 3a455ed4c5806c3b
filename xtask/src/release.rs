//! The last release, built from the git history, for the tests of an upgrade.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, target_folder};
use crate::install::{self, NAMESPACE};
use crate::lab::Lab;
use crate::process::{Run, require};
use crate::tools::{self, cache};
use crate::{files, images};

pub const COMMIT: &str = "7f4b35925d74ac8daad59120e9ca774ce8ed2224";

const IMAGE: &str = "image.tar";
const MANIFESTS: [&str; 2] = ["crds", "deploy/quorate.yaml"];

fn folder() -> Result<PathBuf> {
    Ok(tools::cache_folder()?.join("releases").join(COMMIT))
}

/// Returns the folder with its debug image and its manifests. Only the first call builds.
pub fn build() -> Result<PathBuf> {
    cache::entry(&folder()?, |staging| {
        let ours = target_folder()?;
        let scratch = tempfile::tempdir_in(&ours)?;
        let (source, target) = (scratch.path().join("source"), scratch.path().join("target"));
        export(root(), COMMIT, &source)?;
        copy_dependencies(&ours.join("debug"), &target.join("debug"))?;
        cargo()?
            .current_dir(&source)
            .envs([("CARGO_TARGET_DIR", &target), ("CARGO_BUILD_BUILD_DIR", &target)])
            .env("CARGO_INCREMENTAL", "0")
            .args(["xtask", "images", "--debug"])
            .run()?;
        fs::copy(target.join("images/quorate.tar"), staging.join(IMAGE))?;
        let mut copy = Command::new("cp");
        copy.current_dir(&source).args(["-R", "--parents"]).args(MANIFESTS).arg(staging).run()
    })
}

fn export(repository: &Path, commit: &str, into: &Path) -> Result<()> {
    let archive = tempfile::NamedTempFile::new()?;
    Command::new(require("git", "git")?)
        .current_dir(repository)
        .args(["archive", commit, "--output"])
        .arg(archive.path())
        .read()
        .with_context(|| {
            format!(
                "cannot take the release {commit} from the git history. Use a full clone, or run `git fetch --unshallow`"
            )
        })?;
    let unpacked = tar::Archive::new(archive.as_file()).unpack(into);
    unpacked.with_context(|| format!("cannot unpack the release in {}", into.display()))
}

/// Cargo gives a workspace's crates the same file names in every checkout, and judges them by their
/// times. In one target folder, each commit would be taken for the other. So the release gets a
/// folder of its own, with copies of everything but those crates. Links would be written through.
fn copy_dependencies(from: &Path, to: &Path) -> Result<()> {
    for part in [".fingerprint", "build", "deps"] {
        let Ok(entries) = fs::read_dir(from.join(part)) else { continue };
        let is_dependency = |name: &String| {
            let is_ours = ["quorate", "xtask"]
                .iter()
                .any(|ours| name.trim_start_matches("lib").starts_with(ours));
            // The rest of `deps` is programs and tests.
            !is_ours && (part != "deps" || name.starts_with("lib"))
        };
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let names: Vec<_> = names.filter(is_dependency).collect();
        if !names.is_empty() {
            files::create_folder(to.join(part))?;
            let mut copy = Command::new("cp");
            copy.current_dir(from.join(part)).args(["--archive", "--reflink=auto"]);
            copy.args(names).arg(to.join(part)).read()?;
        }
    }
    Ok(())
}

/// Installs it as its own docs say, in a lab that has no Quorate.
pub fn install(lab: &Lab) -> Result<()> {
    let namespace = lab.kubectl(&["get", "namespace", NAMESPACE, "--ignore-not-found"])?;
    ensure!(namespace.is_empty(), "this lab has Quorate already: start a new one");
    let folder = build()?;
    lab.load(&folder.join(IMAGE))?;
    let mut apply = lab.command("kubectl")?;
    apply.args(["apply", "--server-side"]);
    for manifest in MANIFESTS {
        apply.arg("--filename").arg(folder.join(manifest));
    }
    apply.read()?;
    lab.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
    let workloads = "deployments,daemonsets";
    lab.kubectl(&["rollout", "status", workloads, "--timeout=5m", "-n", NAMESPACE]).map(drop)
}

/// Upgrades from it to this checkout, with the image that was built last.
pub fn upgrade(lab: &Lab) -> Result<()> {
    install::install_archive(lab, &images::archive()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_without_the_release_is_told_how_to_get_it() {
        let folder = tempfile::tempdir().unwrap();
        Command::new("git").arg("init").arg(folder.path()).read().unwrap();
        let error = export(folder.path(), COMMIT, &folder.path().join("source")).unwrap_err();
        assert!(error.to_string().contains("git fetch --unshallow"), "{error:#}");
    }

    #[test]
    fn the_release_gets_copies_of_the_dependencies_and_none_of_our_crates() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let theirs = [".fingerprint/libc-1/lib", "build/ring-1/output", "deps/liblibc-1.rlib"];
        let ours = [
            ".fingerprint/quorate-core-1/lib",
            ".fingerprint/xtask-1/bin",
            "deps/libquorate_core-1.rlib",
            "deps/member_pods-1",
        ];
        for file in theirs.iter().chain(&ours) {
            files::write(from.path().join(file), "today's").unwrap();
        }
        copy_dependencies(from.path(), to.path()).unwrap();

        assert!(ours.iter().all(|file| !to.path().join(file).exists()));
        for file in theirs {
            let [original, copy] = [&from, &to].map(|folder| folder.path().join(file));
            let modified = |path: &Path| fs::metadata(path).unwrap().modified().unwrap();
            assert_eq!(modified(&copy), modified(&original), "cargo would build {file} again");
            fs::write(copy, "the release's").unwrap();
            assert_eq!(files::read(original).unwrap(), "today's");
        }
    }
}
