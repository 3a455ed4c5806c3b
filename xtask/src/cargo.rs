//! The workspace, and cargo set up to build it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Run;

/// The root of the checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo in the checkout's root, with the `protoc` that etcd-client's build needs.
pub fn cargo() -> Result<Command> {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let protoc = protoc_bin_vendored::protoc_bin_path().context("no protoc for this platform")?;
    command.current_dir(root()).env("PROTOC", protoc);
    // `cargo run` describes xtask in these. Build scripts such as ring's watch them, so passing
    // them on would rebuild everything each time one switches between xtask and plain cargo.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    Ok(command)
}

/// Cargo's target folder, wherever the user has configured it.
pub fn target_folder() -> Result<PathBuf> {
    let metadata = cargo()?.args(["metadata", "--no-deps", "--format-version=1"]).read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let folder = metadata["target_directory"].as_str();
    Ok(folder.context("cargo names no target folder")?.into())
}
