//! The makers' own releases, each checked against the checksum file published beside it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{
    CNI_PLUGINS, CONTAINERD_PROGRAMS, COREDNS_VERSION, ETCD_PROGRAMS, HELM_VERSION,
    KUBERNETES_PROGRAMS, KUBERNETES_VERSION, PROMETHEUS_PROGRAMS, architecture,
};
use crate::files;
use crate::process::{Run, require};

const CONTAINERD_VERSION: &str = "1.7.28";
const RUNC_VERSION: &str = "1.3.3";
const PROMETHEUS_VERSION: &str = "2.42.0";
const CNI_VERSION: &str = "1.7.1";

pub struct Artefact {
    /// The URL of the folder that holds `file` and `checksums`.
    base: String,
    file: String,
    checksums: String,
    content: Content,
}

enum Content {
    Program(&'static str),
    Archive { folder: String, programs: &'static [&'static str] },
}

fn github(repository: &str, version: &str) -> String {
    format!("https://github.com/{repository}/releases/download/v{version}")
}

fn archive(folder: &str, programs: &'static [&'static str]) -> Content {
    let folder = folder.to_owned();
    Content::Archive { folder, programs }
}

pub fn kubernetes() -> Result<Vec<Artefact>> {
    let arch = architecture()?;
    let artefacts = KUBERNETES_PROGRAMS.map(|program| Artefact {
        base: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/linux/{arch}"),
        file: program.to_owned(),
        checksums: format!("{program}.sha256"),
        content: Content::Program(program),
    });
    Ok(artefacts.into())
}

pub fn etcd(version: &str) -> Result<Vec<Artefact>> {
    let name = format!("etcd-v{version}-linux-{}", architecture()?);
    Ok(vec![Artefact {
        base: github("etcd-io/etcd", version),
        file: format!("{name}.tar.gz"),
        checksums: "SHA256SUMS".to_owned(),
        content: archive(&name, &ETCD_PROGRAMS),
    }])
}

pub fn coredns() -> Result<Vec<Artefact>> {
    let file = format!("coredns_{COREDNS_VERSION}_linux_{}.tgz", architecture()?);
    Ok(vec![Artefact {
        base: github("coredns/coredns", COREDNS_VERSION),
        checksums: format!("{file}.sha256"),
        file,
        content: archive(".", &["coredns"]),
    }])
}

pub fn helm() -> Result<Vec<Artefact>> {
    let platform = format!("linux-{}", architecture()?);
    let file = format!("helm-v{HELM_VERSION}-{platform}.tar.gz");
    Ok(vec![Artefact {
        base: "https://get.helm.sh".to_owned(),
        checksums: format!("{file}.sha256sum"),
        file,
        content: archive(&platform, &["helm"]),
    }])
}

pub fn prometheus() -> Result<Vec<Artefact>> {
    let name = format!("prometheus-{PROMETHEUS_VERSION}.linux-{}", architecture()?);
    Ok(vec![Artefact {
        base: github("prometheus/prometheus", PROMETHEUS_VERSION),
        file: format!("{name}.tar.gz"),
        checksums: "sha256sums.txt".to_owned(),
        content: archive(&name, &PROMETHEUS_PROGRAMS),
    }])
}

pub fn containers() -> Result<Vec<Artefact>> {
    let arch = architecture()?;
    let containerd = format!("containerd-{CONTAINERD_VERSION}-linux-{arch}.tar.gz");
    let plugins = format!("cni-plugins-linux-{arch}-v{CNI_VERSION}.tgz");
    Ok(vec![
        Artefact {
            base: github("containerd/containerd", CONTAINERD_VERSION),
            checksums: format!("{containerd}.sha256sum"),
            file: containerd,
            content: archive("bin", &CONTAINERD_PROGRAMS),
        },
        Artefact {
            base: github("opencontainers/runc", RUNC_VERSION),
            checksums: "runc.sha256sum".to_owned(),
            file: format!("runc.{arch}"),
            content: Content::Program("runc"),
        },
        Artefact {
            base: github("containernetworking/plugins", CNI_VERSION),
            checksums: format!("{plugins}.sha256"),
            file: plugins,
            content: archive(".", &CNI_PLUGINS),
        },
    ])
}

/// Puts the artefacts' programs into `bin` below `folder`.
pub fn install(artefacts: &[Artefact], folder: &Path) -> Result<()> {
    let bin = folder.join("bin");
    files::create_folder(&bin)?;
    for artefact in artefacts {
        let scratch = tempfile::tempdir_in(folder)?;
        let download = scratch.path().join("download");
        artefact.fetch(&download)?;
        match &artefact.content {
            Content::Program(program) => place(&download, &bin.join(program))?,
            Content::Archive { folder, programs } => {
                Command::new(require("tar", "tar")?)
                    .current_dir(scratch.path())
                    .args(["--no-same-owner", "-xzf"])
                    .arg(&download)
                    .read()?;
                let unpacked = scratch.path().join(folder);
                for program in *programs {
                    place(&unpacked.join(program), &bin.join(program))?;
                }
            }
        }
    }
    Ok(())
}

impl Artefact {
    fn fetch(&self, to: &Path) -> Result<()> {
        let (file, checksums) = (&self.file, &self.checksums);
        let published = self.curl(checksums)?.read()?;
        let expected = checksum_of(file, &published)
            .with_context(|| format!("{}/{checksums} has no checksum for {file}", self.base))?;
        self.curl(file)?.arg("--output").arg(to).read()?;
        let actual = files::sha256(to)?;
        ensure!(
            actual.eq_ignore_ascii_case(expected),
            "{}/{file} has SHA-256 {actual}, but its maker published {expected}",
            self.base
        );
        Ok(())
    }

    fn curl(&self, file: &str) -> Result<Command> {
        let mut curl = Command::new(require("curl", "curl")?);
        curl.args(["--fail", "--silent", "--show-error", "--location"])
            .args(["--proto-redir", "=https", "--noproxy", "127.0.0.1"])
            .args(["--retry", "3", "--connect-timeout", "20"])
            .args(["--max-time", "1800"])
            .arg(format!("{}/{file}", self.base));
        Ok(curl)
    }
}

/// Reads `sha256sum` output, signed or not, or a bare digest as Kubernetes publishes it.
fn checksum_of<'a>(file: &str, published: &'a str) -> Option<&'a str> {
    let is_digest = |word: &str| word.len() == 64 && word.bytes().all(|b| b.is_ascii_hexdigit());
    if is_digest(published.trim()) {
        return Some(published.trim());
    }
    published.lines().find_map(|line| {
        let (digest, name) = line.trim().split_once(' ')?;
        let name = name.trim_start_matches([' ', '*']).rsplit('/').next()?;
        (is_digest(digest) && name == file).then_some(digest)
    })
}

fn place(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("the release has no {}", from.display()))?;
    Ok(fs::set_permissions(to, fs::Permissions::from_mode(0o755))?)
}

#[cfg(test)]
mod tests;
