//! `cargo xtask e2e`: the end-to-end tests, on the network of a lab that is up.

use anyhow::{Result, ensure};

use crate::cargo::cargo;
use crate::lab::{Lab, Network, Shape};
use crate::process::Run;
use crate::stage::stage;
use crate::{release, tools};

/// Begins the name of a variant that `cargo xtask test` runs only with `--long`.
pub const LONG_TEST: &str = "long_";

/// A set of tests in tests/e2e.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// Tests that keep to their own namespace, three at a time
    Shared,
    /// Tests that stop nodes or controllers, one at a time
    Disruptive,
    /// Three control planes are adopted, and then suffer one fault after another
    StaticPods,
    /// Long: rollouts, rotations, defragments and drains of a cluster of Pods, one at a time
    Changes,
    /// Long: snapshots, restores and recoveries, with an S3 server
    Backups,
    /// Long: what people and their tools do on an ordinary day, to clusters with default settings
    Everyday,
    /// Long: faults whose cause must be found, members that are kept apart, and what status says
    Evidence,
    /// Long: Helm and Kustomize install the archive of `cargo xtask dist` in an empty lab
    Chart,
    /// Long: meshes, quotas, policies, proxies and stores as other people have them
    Platforms,
    /// Long: API servers and applications share a cluster as its users
    Tenants,
    /// Long: Pods and static pods where there is no IPv4
    Ipv6,
    /// Long: nodes with two networks are adopted, and given back to kubeadm
    Release,
    /// Long: the last release makes clusters in an empty lab, and is upgraded under writes
    Upgrade,
    /// Long: one control plane grows to three members, and nodes come and go
    Grow,
    /// Long: a cluster grows out of a rendered first member
    Render,
    /// Long: kubeadm joins, upgrades and resets a node of an adopted cluster
    Kubeadm,
    /// Long: the only API server does not come back with its new list
    Rollback,
    /// Long: an adopted cluster changes its version and its CA, and is defragmented
    Upkeep,
    /// Long: two of three control planes are wiped, and the third is recovered with no API
    Recover,
    /// Long: two minutes of random faults on an adopted cluster
    Soak,
}

impl Suite {
    /// The suites that leave their lab as they found it, and so share one.
    pub const PODS: [Self; 2] = [Self::Shared, Self::Disruptive];
    /// The suites that have a target of their own.
    pub const TARGETS: [Self; 11] = [
        Self::Tenants,
        Self::Platforms,
        Self::Shared,
        Self::Chart,
        Self::Disruptive,
        Self::Changes,
        Self::Backups,
        Self::Everyday,
        Self::Evidence,
        Self::Upgrade,
        Self::StaticPods,
    ];
    /// The suites that `cargo xtask test --long` adds.
    pub const LONG: [Self; 17] = [
        Self::Tenants,
        Self::Platforms,
        Self::Ipv6,
        Self::Release,
        Self::Chart,
        Self::Changes,
        Self::Backups,
        Self::Everyday,
        Self::Evidence,
        Self::Upgrade,
        Self::Grow,
        Self::Render,
        Self::Kubeadm,
        Self::Rollback,
        Self::Upkeep,
        Self::Recover,
        Self::Soak,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Disruptive => "disruptive",
            Self::StaticPods => "static-pods",
            Self::Changes => "changes",
            Self::Backups => "backups",
            Self::Everyday => "everyday",
            Self::Evidence => "evidence",
            Self::Chart => "chart",
            Self::Platforms => "platforms",
            Self::Tenants => "tenants",
            Self::Ipv6 => "ipv6",
            Self::Release => "release",
            Self::Upgrade => "upgrade",
            Self::Upkeep => "upkeep",
            Self::Recover => "recover",
            Self::Soak => "soak",
            Self::Grow => "grow",
            Self::Render => "render",
            Self::Kubeadm => "kubeadm",
            Self::Rollback => "rollback",
        }
    }

    /// The lab that it is written for.
    pub(crate) fn shape(self) -> Shape {
        let usual = Shape::default();
        match self {
            Self::Shared
            | Self::Disruptive
            | Self::Changes
            | Self::Backups
            | Self::Everyday
            | Self::Evidence
            | Self::Chart
            | Self::Upgrade
            | Self::Platforms
            | Self::Tenants
            | Self::Grow => usual,
            Self::Ipv6 => Shape { nodes: 3, network: Network::Ipv6, ..usual },
            Self::Release => Shape { nodes: 3, control_planes: 2, network: Network::Two, ..usual },
            Self::StaticPods | Self::Kubeadm | Self::Upkeep | Self::Recover | Self::Soak => {
                Shape { control_planes: 3, ..usual }
            }
            Self::Render => Shape { nodes: 3, rendered: true, ..usual },
            Self::Rollback => Shape { nodes: 3, ..usual },
        }
    }

    /// Its module, if it is one of the suites in the target `static-pods`.
    fn module(self) -> Option<String> {
        let is_static = self == Self::StaticPods || !Self::TARGETS.contains(&self);
        is_static.then(|| format!("{}::", self.name().replace('-', "_")))
    }

    fn threads(self) -> u8 {
        if self == Self::Shared { 3 } else { 1 }
    }

    /// The cargo flag that selects its target.
    pub(crate) fn flag(self) -> String {
        format!("--test={}", self.module().map_or(self, |_| Self::StaticPods).name())
    }

    fn check_lab(self, lab: &Lab) -> Result<()> {
        let Shape { nodes, control_planes, rendered, network } = self.shape();
        ensure!(
            self.module().is_none() || lab.shape() == self.shape(),
            "{} needs `cargo xtask lab up --nodes {nodes} --control-planes {control_planes} --network {}{}`",
            self.name(),
            network.name(),
            if rendered { " --rendered" } else { "" }
        );
        Ok(())
    }
}

/// Builds on the host's network: the lab's cannot download a crate or a tool.
pub fn build(suites: &[Suite]) -> Result<()> {
    if suites.contains(&Suite::Backups) {
        tools::minio()?;
    }
    if suites.contains(&Suite::Platforms) {
        tools::minio()?;
        tools::azurite()?;
        tools::fake_gcs()?;
    }
    tools::helm()?;
    tools::prometheus()?;
    // The tests run the plugin. Examples turn on the features that their own build has.
    cargo()?.args(["build", "--workspace", "--locked", "--bins", "--examples"]).run()?;
    // After that build, whose dependencies it reuses.
    if suites.contains(&Suite::Upgrade) {
        release::build()?;
    }
    cargo()?
        .args(["test", "--workspace", "--locked", "--no-run"])
        .args(suites.iter().map(|suite| suite.flag()))
        .run()
}

/// Runs suites that are built. `arguments` go to the test harness.
pub fn run(lab: &Lab, suites: &[Suite], filter: Option<&str>, arguments: &[String]) -> Result<()> {
    run_with(lab, suites, filter, arguments, &[])
}

pub fn run_with(
    lab: &Lab,
    suites: &[Suite],
    filter: Option<&str>,
    arguments: &[String],
    variables: &[(&str, String)],
) -> Result<()> {
    let cargo = cargo()?;
    suites.iter().try_for_each(|suite| {
        suite.check_lab(lab)?;
        let mut command = lab.command(cargo.get_program())?;
        for (name, value) in cargo.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .envs(variables.iter().cloned())
            .args(["test", "--workspace", "--locked", "--offline"])
            .arg("--manifest-path")
            .arg(crate::cargo::root().join("Cargo.toml"))
            .args([&suite.flag(), "--"])
            .args(arguments);
        // The harness runs what matches any filter, so the two must make one.
        let filter = suite.module().unwrap_or_default() + filter.unwrap_or_default();
        command.args((!filter.is_empty()).then_some(filter));
        if !arguments.iter().any(|it| it.starts_with("--test-threads")) {
            command.arg(format!("--test-threads={}", suite.threads()));
        }
        stage(&format!("End-to-end: {}", suite.name()), || command.run())
    })
}
