//! What the lab needs from the host, checked before anything is made.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Shape, cgroup};
use crate::cargo;
use crate::process::{Run, require};

pub const NEEDS_ROOT: &str = "the lab needs root, to make namespaces and cgroups: \
    run `sudo -E env \"PATH=$PATH\" cargo xtask ...`";
const MAX_NODES: u8 = 32;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn check_host() -> Result<()> {
    ensure!(is_root(), NEEDS_ROOT);
    for program in ["unshare", "nsenter", "setsid"] {
        require(program, "util-linux")?;
    }
    require("curl", "curl")?;
    Command::new("unshare")
        .args(["--fork", "--pid", "--mount", "--net", "--cgroup", "true"])
        .read()
        .context("cannot make namespaces: use a virtual machine or a privileged container")?;
    cgroup::check_controllers()
}

/// kube-proxy would only log this, and Services would silently not work.
pub fn check_nftables(tools: &str) -> Result<()> {
    let rules = "add table ip probe\n\
        add chain ip probe out { type nat hook output priority 0; }\n\
        add rule ip probe out ct state new dnat to numgen random mod 1 map { 0 : 127.0.0.1 }\n";
    Command::new(require("unshare", "util-linux")?)
        .env("PATH", tools)
        .args(["--net", "nft", "--file", "-"])
        .read_with_input(rules)
        .context("the lab needs the kernel's nf_tables, nft_nat, nft_ct and nft_numgen modules")?;
    Ok(())
}

pub fn check_shape(shape: Shape) -> Result<()> {
    ensure!((1..=MAX_NODES).contains(&shape.nodes), "--nodes must be from 1 to {MAX_NODES}");
    ensure!(
        (1..=shape.nodes).contains(&shape.control_planes),
        "--control-planes must be from 1 to the number of nodes"
    );
    ensure!(!shape.rendered || shape.control_planes == 1, "--rendered needs one control plane");
    Ok(())
}

/// Checks the lab's folder or the cache. `variable` is the one that moves it.
pub fn check_folder(folder: &Path, variable: &str) -> Result<()> {
    let resolved = folder.ancestors().find_map(|path| path.canonicalize().ok());
    let resolved = resolved.unwrap_or_default();
    // Nodes mount their own over the last three.
    for place in [cargo::root(), "/etc".as_ref(), "/run".as_ref(), "/var".as_ref()] {
        ensure!(
            !folder.starts_with(place) && !resolved.starts_with(place),
            "{} is inside {}: set {variable} to a folder elsewhere",
            folder.display(),
            place.display()
        );
    }
    ensure!(
        folder.to_str().is_some_and(|it| !it.contains([':', ','])),
        "{} cannot be part of a PATH or a mount option: set {variable} to a plainer name",
        folder.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_shapes_without_room_for_a_control_plane() {
        let check = |nodes, control_planes| {
            let shape = Shape { nodes, control_planes, ..Shape::default() };
            check_shape(shape).is_ok()
        };
        assert!(check(1, 1) && check(4, 3));
        assert!(!check(0, 0) && !check(3, 0) && !check(2, 3) && !check(250, 1));
    }

    #[test]
    fn rejects_folders_in_the_checkout_or_hidden_from_nodes() {
        let check = |folder: &Path| check_folder(folder, "QUORATE_LAB").is_ok();
        assert!(check(Path::new("/srv/quorate-lab")));
        assert!(!check(&cargo::root().join("target/lab")));
        assert!(!check(Path::new("/var/tmp/lab")));
        assert!(!check(Path::new("/srv/a,b")));
    }
}
