//! The images that every node starts with.
//!
//! They are imported once, and containerd's store is cached. Nodes get hard links to it, which
//! is safe because containerd never changes a blob or an unpacked layer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::Lab;
use crate::archive::Image;
use crate::files;
use crate::process::{Run, require};
use crate::tools::{self, ETCD_VERSIONS, KUBERNETES_VERSION, cache};

pub const PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10.1";
pub const ETCD_REPOSITORY: &str = "gcr.io/etcd-development";

/// Raise it when the images change in a way that the tools' versions do not show.
const REVISION: u32 = 1;
const STORE: &str = "/var/lib/containerd";
/// The files in a store that containerd writes in place.
const DATABASES: [&str; 2] = [
    "io.containerd.metadata.v1.bolt/meta.db",
    "io.containerd.snapshotter.v1.overlayfs/metadata.db",
];
const PAUSE_SOURCE: &str = "#include <signal.h>\n#include <unistd.h>\n\
    int main(void) { signal(SIGCHLD, SIG_IGN); for (;;) pause(); }\n";

/// Fills the store of every node. The nodes must be off.
pub fn seed(lab: &Lab) -> Result<()> {
    let name = format!("{REVISION}-{KUBERNETES_VERSION}-{}", ETCD_VERSIONS.join("-"));
    let entry = tools::cache_folder()?.join("node-images").join(name);
    let cached = cache::entry(&entry, |staging| import(lab, &staging.join("store")))?;
    for node in lab.nodes() {
        clone(&cached.join("store"), &node.host_path(STORE))?;
    }
    Ok(())
}

fn import(lab: &Lab, into: &Path) -> Result<()> {
    eprintln!("    packing the nodes' images");
    let scratch = tempfile::tempdir_in(&lab.folder)?;
    let archive = scratch.path().join("image.tar");
    let node = lab.first_node();
    node.boot()?;
    for image in images(scratch.path())? {
        image.write(&archive)?;
        node.load(&archive)?;
    }
    node.off()?;
    clone(&node.host_path(STORE), into)
}

fn images(scratch: &Path) -> Result<Vec<Image>> {
    let mut images = vec![
        Image {
            name: PAUSE_IMAGE.to_owned(),
            programs: vec![compile_pause(scratch)?],
            config: json!({"Entrypoint": ["/usr/local/bin/pause"], "User": "65535:65535"}),
        },
        kubernetes_image("kube-apiserver")?,
    ];
    for version in ETCD_VERSIONS {
        let programs = tools::etcd(version)?;
        images.push(Image {
            name: format!("{ETCD_REPOSITORY}/etcd:v{version}"),
            programs: vec![programs.etcd, programs.etcdctl, programs.etcdutl],
            config: json!({"Cmd": ["/usr/local/bin/etcd"]}),
        });
    }
    Ok(images)
}

pub fn kubernetes_image(program: &str) -> Result<Image> {
    Ok(Image {
        name: format!("registry.k8s.io/{program}:v{KUBERNETES_VERSION}"),
        programs: vec![tools::kubernetes()?.join(program)],
        config: json!({}),
    })
}

fn compile_pause(folder: &Path) -> Result<PathBuf> {
    let pause = folder.join("pause");
    Command::new(require("cc", "gcc")?)
        .args(["-O", "-x", "c", "-", "-o"])
        .arg(&pause)
        .read_with_input(PAUSE_SOURCE)?;
    Ok(pause)
}

fn clone(from: &Path, to: &Path) -> Result<()> {
    let copy = |mode: &str| {
        files::remove(to)?;
        files::create_folder(to)?;
        Command::new("cp").arg(mode).args([from, to]).read()
    };
    // Links cannot cross file systems.
    copy("-alT").or_else(|_| copy("-aT"))?;
    for database in DATABASES {
        files::remove(to.join(database))?;
        fs::copy(from.join(database), to.join(database))?;
    }
    Ok(())
}
