//! `cargo xtask bench`: what Quorate costs in the lab, in time and in memory.

use anyhow::Result;

use crate::e2e::{self, Suite};
use crate::images::{self, Profile};
use crate::lab::{self, Lab, Shape};
use crate::stage::stage;
use crate::{install, tools};

/// Uses the lab that is up, or starts one and removes it afterwards.
pub fn run(profile: Profile, runs: u8, groups: Vec<String>) -> Result<()> {
    lab::check_host()?;
    stage("Get the tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    stage("Build the measurements", || e2e::build(&[Suite::Bench]))?;
    let arguments = [vec![runs.to_string()], groups].concat();
    let measure = |lab: &Lab| {
        stage("Install", || install::install_archive(lab, &archive))?;
        e2e::run(lab, &[Suite::Bench], None, &arguments)
    };
    if let Ok(lab) = Lab::attach() {
        return measure(&lab);
    }
    let outcome = measure(&stage("Start the lab", || Lab::up(Shape::default()))?);
    outcome.and(stage("Remove the lab", Lab::down))
}
