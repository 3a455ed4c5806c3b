//! `cargo xtask soak`: random faults for so many minutes, in a lab of its own.

use anyhow::Result;
use clap::Args;

use crate::e2e::{self, Suite};
use crate::images::Profile;
use crate::test;

/// The variables that the tests read.
pub const MINUTES: &str = "QUORATE_SOAK_MINUTES";
pub const SEED: &str = "QUORATE_SOAK_SEED";

#[derive(Args)]
pub(crate) struct Flags {
    /// No round begins after this
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    minutes: u16,
    /// Chooses the faults and the edits
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Soak the lab's own etcd, adopted, in place of a cluster of Pods
    #[arg(long)]
    static_pods: bool,
}

pub(crate) fn run(profile: Profile, flags: &Flags) -> Result<()> {
    let (suite, filter) =
        if flags.static_pods { (Suite::Soak, None) } else { (Suite::Disruptive, Some("soak::")) };
    let variables = [(MINUTES, flags.minutes.to_string()), (SEED, flags.seed.to_string())];
    test::check_no_lab()?;
    test::in_labs(profile, &[&[suite]], |lab, suites| {
        e2e::run_with(lab, suites, filter, &["--nocapture".to_owned()], &variables)
    })
}
