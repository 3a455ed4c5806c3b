//! `cargo xtask install`: Quorate in the lab, from the manifests that users apply.

use std::path::Path;

use anyhow::Result;

use crate::cargo::root;
use crate::images::{self, Profile};
use crate::lab::Lab;
use crate::process::Run;
use crate::{files, interrupt, tools};

/// Where the controllers run.
pub const NAMESPACE: &str = "quorate-system";
const WORKLOADS: &str = "deployments,daemonsets";

/// Builds the image, and returns when every controller runs it.
pub fn install(lab: &Lab, profile: Profile) -> Result<()> {
    install_archive(lab, &images::build(profile)?)
}

/// Installs an image that [`images::build`] made.
pub fn install_archive(lab: &Lab, archive: &Path) -> Result<()> {
    let (record, digest) = (lab.folder().join("image.sha256"), files::sha256(archive)?);
    let is_new = files::read(&record).ok().as_ref() != Some(&digest);
    let existing = workloads(lab)?;
    if is_new {
        files::remove(&record)?;
        lab.load(archive)?;
    }
    // A test that failed half-way may have left a controller scaled down.
    lab.command("kubectl")?
        .args(["apply", "--server-side", "--force-conflicts", "--filename"])
        .arg(root().join("crds"))
        .arg("--filename")
        .arg(root().join("deploy/quorate.yaml"))
        .arg("--filename")
        .arg(root().join("deploy/static-pods.yaml"))
        .read()?;
    // The image's name stays the same, so nothing else would replace the old Pods.
    if is_new && !existing.is_empty() {
        lab.kubectl(&["rollout", "restart", WORKLOADS, "-n", NAMESPACE])?;
    }
    files::write(record, digest)?;

    lab.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
    for name in workloads(lab)? {
        eprintln!("    waiting for {name}");
        lab.kubectl(&["rollout", "status", &name, "--timeout=5m", "-n", NAMESPACE])?;
    }
    Ok(())
}

/// Installs or upgrades the chart with static pods on, and these flags of Helm's. The image must be loaded.
pub fn chart(lab: &Lab, flags: &[&str]) -> Result<()> {
    let mut helm = lab.command(tools::helm()?)?;
    helm.args(["upgrade", "--install", "quorate"]).arg(root().join("deploy/chart"));
    helm.args([
        "--namespace",
        NAMESPACE,
        "--create-namespace",
        "--wait",
        "--set=staticPods.enabled=true",
    ]);
    helm.args(flags).read().map(drop)
}

fn workloads(lab: &Lab) -> Result<Vec<String>> {
    let names = lab.kubectl(&["get", WORKLOADS, "-oname", "-n", NAMESPACE])?;
    Ok(names.lines().map(str::to_owned).collect())
}

/// Prints the Pods and the end of each controller's log, as far as the lab still answers.
pub fn print_diagnostics(lab: &Lab) {
    let kubectl = |arguments: &[&str]| {
        let arguments = [arguments, &["--request-timeout=10s"]].concat();
        lab.kubectl(&arguments)
    };
    let show = |title: &str, arguments: &[&str]| {
        let text = kubectl(arguments).unwrap_or_else(|error| format!("{error:#}"));
        eprintln!("--- {title}\n{text}");
    };
    if interrupt::requested() {
        return;
    }
    show("Pods", &["get", "pods", "--all-namespaces", "-owide"]);
    let pods = kubectl(&["get", "pods", "-oname", "-n", NAMESPACE]).unwrap_or_default();
    for pod in pods.lines() {
        show(pod, &["logs", pod, "--tail=60", "-n", NAMESPACE]);
    }
}
