//! `cargo xtask test`: every check, cheapest first.

use std::env;

use anyhow::{Result, ensure};

use crate::cargo::cargo;
use crate::e2e::{self, Suite};
use crate::images::{self, Profile};
use crate::lab::{self, Lab};
use crate::process::Run;
use crate::stage::stage;
use crate::{bench, dist, generate, install, tools};

pub fn run(profile: Profile, long: bool) -> Result<()> {
    check_no_lab()?;
    without_root()?;
    if lab::is_root() {
        let mut groups = vec![&Suite::PODS[..], &[Suite::StaticPods]];
        if long {
            groups.extend(Suite::LONG.chunks(1));
        }
        let skip = [format!("--skip=::{}", e2e::LONG_TEST)];
        return end_to_end(profile, &groups, if long { &[] } else { &skip });
    }
    let notice = format!("LEFT OUT the end-to-end tests: {}", lab::NEEDS_ROOT);
    ensure!(
        !env::var("CI").is_ok_and(|value| value == "true"),
        "{notice}. With CI=true nothing may be left out"
    );
    eprintln!("{notice}");
    Ok(())
}

pub fn only(profile: Profile, suite: Suite) -> Result<()> {
    check_no_lab()?;
    end_to_end(profile, &[&[suite]], &[])
}

/// Said now, not after minutes of building. That lab may hold someone's work.
pub fn check_no_lab() -> Result<()> {
    ensure!(
        Lab::attach().is_err(),
        "a lab is up: test in it with `cargo xtask e2e`, or remove it with `cargo xtask lab down`"
    );
    Ok(())
}

fn without_root() -> Result<()> {
    stage("Format", || cargo()?.args(["fmt", "--all", "--check"]).run())?;
    stage("Clippy", || {
        // --all-targets skips targets with `test = false`, and overrides any that are named.
        clippy(&["--all-targets".to_owned()])?;
        clippy(&Suite::TARGETS.map(Suite::flag))
    })?;
    stage("Generated files", generate::check)?;
    stage("etcd binaries", || {
        let mut versions = tools::ETCD_VERSIONS.into_iter();
        versions.try_for_each(|version| tools::etcd(version).map(drop))
    })?;
    stage("Unit tests and simulator", || cargo()?.args(["test", "--workspace", "--locked"]).run())
}

fn clippy(targets: &[String]) -> Result<()> {
    cargo()?
        .args(["clippy", "--workspace", "--locked", bench::FEATURE])
        .args(targets)
        .args(["--", "-D", "warnings"])
        .run()
}

fn end_to_end(profile: Profile, groups: &[&[Suite]], harness: &[String]) -> Result<()> {
    in_labs(profile, groups, |lab, suites| e2e::run(lab, suites, None, harness))
}

/// Builds, and gives each group of suites a new lab.
pub fn in_labs(
    profile: Profile,
    groups: &[&[Suite]],
    run: impl Fn(&Lab, &[Suite]) -> Result<()>,
) -> Result<()> {
    lab::check_host()?;
    stage("Tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    if groups.concat().contains(&Suite::Chart) {
        stage("Build the archive", || dist::build(profile))?;
    }
    stage("Build the end-to-end tests", || e2e::build(&groups.concat()))?;
    groups.iter().try_for_each(|suites| {
        let shape = suites.first().map(|suite| suite.shape()).unwrap_or_default();
        let lab = stage("Start the lab", || Lab::up(shape))?;
        let install = || match suites {
            [Suite::Chart | Suite::Upgrade] => Ok(()),
            [Suite::Platforms | Suite::Ipv6 | Suite::Release] => stage("Install the chart", || {
                lab.load(&archive)?;
                install::chart(&lab, &[])
            }),
            _ => stage("Install", || install::install_archive(&lab, &archive)),
        };
        let outcome = install()
            .and_then(|()| run(&lab, suites))
            .inspect_err(|_| install::print_diagnostics(&lab));
        let removed = stage("Remove the lab", Lab::down);
        outcome.and(removed)
    })
}
