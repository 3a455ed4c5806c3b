//! `cargo xtask bench`: what Quorate costs, in time and in memory.

use std::process::Command;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::cargo::cargo;
use crate::images::{self, Profile};
use crate::lab::{self, Lab, Shape};
use crate::process::Run;
use crate::stage::stage;
use crate::{install, tools};

/// Turns on the program that measures.
pub const FEATURE: &str = "--features=quorate-e2e/bench";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Group {
    /// Memory, CPU and writes with one cluster
    Rest,
    /// Creating, resizing, repairing and rolling, beside the floor
    Changes,
    /// Only 3 → 5, which is quick enough for many runs
    Growth,
    /// A CA rotation, beside the floor
    Rotation,
    /// Snapshots, a restore and a recovery
    Backups,
    /// Each operation at 100 MB, beside the floor
    Medium,
    /// The same at 1 GB
    Large,
    /// The log of changes: its lag, its cost, its memory and a restore
    Log,
    /// One EtcdUser, and 500
    Users,
    /// 20 real clusters
    Twenty,
    /// 100 clusters of stand-ins, with no lab
    StandIns,
    /// 1,000 of them
    Thousand,
}

impl Group {
    pub fn name(self) -> String {
        self.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
    }
}

#[derive(Args)]
pub struct Flags {
    /// How often to measure each
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// What to measure
    #[arg(value_enum, default_values_t = Group::value_variants().to_vec())]
    groups: Vec<Group>,
}

pub fn run(profile: Profile, flags: &Flags) -> Result<()> {
    let (bare, in_lab): (Vec<_>, Vec<_>) =
        flags.groups.iter().partition(|it| matches!(it, Group::StandIns | Group::Thousand));
    if !in_lab.is_empty() {
        lab::check_host()?;
    }
    stage("Build the measurements", || {
        cargo()?.args(["build", "--workspace", "--bins", "--locked", FEATURE, profile.flag()]).run()
    })?;
    let program = profile.folder()?.join("bench");
    let measure = |mut bench: Command, groups: &[&Group]| {
        let groups = groups.iter().map(|it| it.name());
        stage("Measure", || bench.arg(flags.runs.to_string()).args(groups).run())
    };
    if !in_lab.is_empty() {
        with_lab(profile, |lab| measure(lab.command(&program)?, &in_lab))?;
    }
    if bare.is_empty() { Ok(()) } else { measure(Command::new(&program), &bare) }
}

/// Uses the lab that is up, or starts one and removes it afterwards.
fn with_lab(profile: Profile, work: impl Fn(&Lab) -> Result<()>) -> Result<()> {
    stage("Get the tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    let work = |lab: &Lab| {
        stage("Install", || install::install_archive(lab, &archive)).and_then(|()| work(lab))
    };
    if let Ok(lab) = Lab::attach() {
        return work(&lab);
    }
    let outcome = work(&stage("Start the lab", || Lab::up(Shape::default()))?);
    outcome.and(stage("Remove the lab", Lab::down))
}
