//! As much of `systemctl` as kubeadm needs to stop and start the kubelet.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::lab::node::PROGRAMS;

/// While this file exists, the node's init keeps the kubelet stopped.
pub const STOP: &str = "/run/lab/kubelet.stop";
/// The init's answer.
pub const STOPPED: &str = "/run/lab/kubelet.stopped";

pub fn install() -> Result<()> {
    let script = format!(
        r#"#!/bin/sh
case "$1 $2" in
"stop kubelet")
    touch {STOP}
    for _ in $(seq 300); do [ -e {STOPPED} ] && exit 0; sleep 0.1; done
    exit 1 ;;
"start kubelet") rm -f {STOP} {STOPPED} ;;
"restart kubelet") "$0" stop kubelet && "$0" start kubelet ;;
"status kubelet" | "daemon-reload ") ;;
*) echo "a lab node cannot: systemctl $*" >&2; exit 1 ;;
esac
"#
    );
    let path = Path::new(PROGRAMS).join("systemctl");
    files::write(&path, script)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
