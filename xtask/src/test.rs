//! `cargo xtask test`: every check, cheapest first.

use std::env;

use anyhow::{Result, ensure};

use crate::cargo::cargo;
use crate::e2e::{self, Suite};
use crate::images::{self, Profile};
use crate::lab::{self, Lab, Shape};
use crate::process::Run;
use crate::stage::stage;
use crate::{crds, install, tools};

pub fn run(profile: Profile) -> Result<()> {
    // Said now, not after minutes of building. That lab may hold someone's work.
    ensure!(
        Lab::attach().is_err(),
        "a lab is up: test in it with `cargo xtask e2e`, or remove it with `cargo xtask lab down`"
    );
    without_root()?;
    if lab::is_root() {
        return end_to_end(profile);
    }
    let notice = format!("LEFT OUT the end-to-end tests: {}", lab::NEEDS_ROOT);
    ensure!(
        !env::var("CI").is_ok_and(|value| value == "true"),
        "{notice}. With CI=true nothing may be left out"
    );
    eprintln!("{notice}");
    Ok(())
}

fn without_root() -> Result<()> {
    stage("Format", || cargo()?.args(["fmt", "--all", "--check"]).run())?;
    stage("Clippy", || {
        // --all-targets skips targets with `test = false`, and overrides any that are named.
        clippy(&["--all-targets".to_owned()])?;
        clippy(&[Suite::Shared, Suite::Disruptive, Suite::Speed].map(Suite::flag))
    })?;
    stage("CRD drift", crds::check)?;
    stage("etcd binaries", || {
        let mut versions = tools::ETCD_VERSIONS.into_iter();
        versions.try_for_each(|version| tools::etcd(version).map(drop))
    })?;
    stage("Unit tests and simulator", || cargo()?.args(["test", "--workspace", "--locked"]).run())
}

fn clippy(targets: &[String]) -> Result<()> {
    cargo()?
        .args(["clippy", "--workspace", "--locked"])
        .args(targets)
        .args(["--", "-D", "warnings"])
        .run()
}

fn end_to_end(profile: Profile) -> Result<()> {
    lab::check_host()?;
    stage("Tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    stage("Build the end-to-end tests", || e2e::build(&Suite::ALL))?;
    let lab = stage("Start the lab", || Lab::up(Shape::default()))?;
    let outcome = stage("Install", || install::install_archive(&lab, &archive))
        .and_then(|()| e2e::run(&lab, &Suite::ALL, &[]))
        .inspect_err(|_| install::print_diagnostics(&lab));
    let removed = stage("Remove the lab", Lab::down);
    outcome.and(removed)
}
