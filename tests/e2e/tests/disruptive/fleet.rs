//! Many clusters at once, with stand-in members.

use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::fleet::Fleet;
use quorate_e2e::until;
use xtask::cargo::target_folder;

const CLUSTERS: usize = 20;

/// The controllers start with room for fewer files than there are members.
#[test]
fn long_a_fleet_falls_quiet_and_one_is_repaired_while_the_rest_are_unreachable() -> Result<()> {
    Fleet::run(&target_folder()?.join("debug"), 2 * CLUSTERS, |fleet| {
        fleet.found(CLUSTERS)?;
        until("a whole round of probes with no write", || {
            let before = fleet.plane.requests()?.writes;
            std::thread::sleep(Duration::from_secs(6));
            ensure!(fleet.plane.requests()?.writes == before, "the controllers write");
            (0..CLUSTERS).try_for_each(|number| fleet.is_ready(number))
        })?;
        fleet.silence(1..CLUSTERS)?;
        fleet.repair(0)?;
        until("it to be ready", || fleet.is_ready(0))
    })
}
