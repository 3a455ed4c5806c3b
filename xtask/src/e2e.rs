//! `cargo xtask e2e`: the end-to-end tests, on the network of a lab that is up.

use anyhow::Result;

use crate::cargo::cargo;
use crate::lab::Lab;
use crate::process::Run;
use crate::stage::stage;

/// A test target of tests/e2e.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// Tests that keep to their own namespace, three at a time
    Shared,
    /// Tests that stop nodes or controllers, one at a time
    Disruptive,
    /// Measurements, which `cargo xtask speed` runs
    #[value(skip)]
    Speed,
}

impl Suite {
    /// The suites that `cargo xtask test` runs.
    pub const ALL: [Self; 2] = [Self::Shared, Self::Disruptive];

    fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Disruptive => "disruptive",
            Self::Speed => "speed",
        }
    }

    fn threads(self) -> Option<u8> {
        match self {
            Self::Shared => Some(3),
            Self::Disruptive => Some(1),
            Self::Speed => None,
        }
    }

    /// The cargo flag that selects it.
    pub(crate) fn flag(self) -> String {
        format!("--test={}", self.name())
    }
}

/// Builds on the host's network: the lab's cannot download a crate.
pub fn build(suites: &[Suite]) -> Result<()> {
    cargo()?
        .args(["test", "--workspace", "--locked", "--no-run"])
        .args(suites.iter().map(|suite| suite.flag()))
        .run()
}

/// Runs suites that are built. `arguments` go to the test harness.
pub fn run(lab: &Lab, suites: &[Suite], arguments: &[String]) -> Result<()> {
    let cargo = cargo()?;
    suites.iter().try_for_each(|suite| {
        let mut command = lab.command(cargo.get_program())?;
        for (name, value) in cargo.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .args(["test", "--workspace", "--locked", "--offline"])
            .arg("--manifest-path")
            .arg(crate::cargo::root().join("Cargo.toml"))
            .args([&suite.flag(), "--"])
            .args(arguments);
        if let Some(threads) = suite.threads()
            && !arguments.iter().any(|it| it.starts_with("--test-threads"))
        {
            command.arg(format!("--test-threads={threads}"));
        }
        stage(&format!("End-to-end: {}", suite.name()), || command.run())
    })
}
