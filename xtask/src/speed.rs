//! `cargo xtask speed`: how long founding, resizing and healing take in the lab.

use anyhow::Result;

use crate::e2e::{self, Suite};
use crate::images::{self, Profile};
use crate::lab::{self, Lab, Shape};
use crate::stage::stage;
use crate::{install, tools};

/// Uses the lab that is up, or starts one and removes it afterwards.
pub fn run(profile: Profile, runs: u8) -> Result<()> {
    lab::check_host()?;
    stage("Get the tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    stage("Build the measurements", || e2e::build(&[Suite::Speed]))?;
    let measure = |lab: &Lab| {
        stage("Install", || install::install_archive(lab, &archive))?;
        e2e::run(lab, &[Suite::Speed], None, &[runs.to_string()])
    };
    if let Ok(lab) = Lab::attach() {
        return measure(&lab);
    }
    let outcome = measure(&stage("Start the lab", || Lab::up(Shape::default()))?);
    outcome.and(stage("Remove the lab", Lab::down))
}
