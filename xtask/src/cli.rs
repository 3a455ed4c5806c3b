//! The command line.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};

use crate::cargo::cargo;
use crate::e2e::{self, Suite};
use crate::images::{self, Profile};
use crate::lab::{self, Lab, Node, Shape};
use crate::process::in_parallel;
use crate::stage::stage;
use crate::{bench, demo, dist, generate, install, interrupt, release, soak, test, tools};

/// Builds, checks and runs Quorate
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Start a lab, install Quorate, and run a kube-apiserver on an EtcdCluster (needs root)
    Demo {
        /// Use the release image, which takes much longer to build
        #[arg(long)]
        release: bool,
    },
    /// Run every check and test; the end-to-end tests need root
    Test {
        /// Test the release image
        #[arg(long)]
        release: bool,
        /// Also run the long tests, and each long suite in a lab of its own
        #[arg(long)]
        long: bool,
        /// Run nothing but this end-to-end suite, in a lab of its own
        #[arg(long, conflicts_with = "long")]
        suite: Option<Suite>,
    },
    /// Run end-to-end tests in the lab that is up, after `install`
    E2e {
        /// Run this suite, in place of shared and disruptive
        #[arg(long)]
        suite: Option<Suite>,
        /// Run only tests whose name contains this
        filter: Option<String>,
        /// More arguments for the test harness
        #[arg(last = true)]
        harness: Vec<String>,
    },
    /// Time Quorate beside the floor, and measure fleets (all but the stand-ins need root)
    Bench {
        #[command(flatten)]
        build: Build,
        #[command(flatten)]
        flags: bench::Flags,
    },
    /// Cause random faults under clients that check every answer (needs root)
    Soak {
        #[command(flatten)]
        build: Build,
        #[command(flatten)]
        flags: soak::Flags,
    },
    /// Run the simulator with these arguments
    #[command(disable_help_flag = true)]
    Sim(Forwarded),
    /// Manage a real Kubernetes cluster on this machine (needs root)
    #[command(subcommand)]
    Lab(LabVerb),
    /// Build the image and install Quorate in the lab that is up
    Install(Build),
    /// Write target/images/quorate.tar
    Images(Build),
    /// Write an archive with the image, the plugin, the manifests and the docs to target/dist
    Dist(Build),
    /// Build the last release from the git history, once, and print its folder
    LastRelease,
    /// Write crds/ and docs/api.md from the types, and the plain manifests from the chart
    Generate {
        /// Only compare, and fail on a difference
        #[arg(long)]
        check: bool,
    },
    /// Install the pinned tools and print their folders
    Tools,
    /// Run cargo with PROTOC set
    #[command(disable_help_flag = true)]
    Cargo(Forwarded),
    #[command(hide = true)]
    LabHub,
    #[command(hide = true)]
    LabProvisioner,
    #[command(hide = true)]
    LabBalancer,
    #[command(hide = true)]
    LabNode {
        name: String,
        #[arg(long)]
        in_cgroup: bool,
    },
}

#[derive(Subcommand)]
enum LabVerb {
    /// Start the lab
    Up(Shape),
    /// Stop the lab and remove its data
    Down,
    /// List the nodes
    Status,
    /// Run a command on the lab's network, with KUBECONFIG set
    Run(CommandLine),
    /// Run a command inside a node
    On {
        node: String,
        #[command(flatten)]
        command: CommandLine,
    },
    /// Import image archives on every node
    Load {
        #[arg(required = true)]
        archives: Vec<PathBuf>,
    },
    /// Cut the power of nodes
    Off(Nodes),
    /// Start nodes that are off
    Boot(Nodes),
    /// Drop all traffic to and from nodes
    Cut(Nodes),
    /// Connect nodes that are cut off
    Heal(Nodes),
}

#[derive(Args)]
struct Build {
    /// Use the dev profile, which builds faster
    #[arg(long)]
    debug: bool,
}

#[derive(Args)]
struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(Args)]
struct CommandLine {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

#[derive(Args)]
struct Nodes {
    /// Names such as n2
    #[arg(required = true)]
    nodes: Vec<String>,
}

impl Nodes {
    fn find(&self) -> Result<Vec<Node>> {
        let lab = Lab::attach()?;
        self.nodes.iter().map(|name| lab.node(name)).collect()
    }
}

pub fn main() -> ExitCode {
    let Err(error) = run(Verb::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::from(if interrupt::requested() { 130 } else { 1 })
}

fn run(verb: Verb) -> Result<()> {
    // The others have nothing to undo, so a signal may simply end them.
    if matches!(
        verb,
        Verb::Demo { .. }
            | Verb::Test { .. }
            | Verb::Bench { .. }
            | Verb::Soak { .. }
            | Verb::Lab(LabVerb::Up(_) | LabVerb::Down)
    ) {
        interrupt::catch()?;
    }
    match verb {
        Verb::Demo { release } => demo::run(profile(!release)),
        Verb::Test { release, suite: Some(suite), .. } => test::only(profile(!release), suite),
        Verb::Test { release, long, suite: None } => {
            stage("All checks", || test::run(profile(!release), long))
        }
        Verb::E2e { suite, filter, harness } => {
            let lab = Lab::attach()?;
            let suites = suite.map_or(Suite::PODS.to_vec(), |suite| vec![suite]);
            e2e::build(&suites)?;
            e2e::run(&lab, &suites, filter.as_deref(), &harness)
        }
        Verb::Bench { build, flags } => bench::run(profile(build.debug), &flags),
        Verb::Soak { build, flags } => soak::run(profile(build.debug), &flags),
        Verb::Sim(forwarded) => replace_with(
            cargo()?
                .args(["run", "--package=quorate-sim", "--bin=sim", "--"])
                .args(forwarded.arguments),
        ),
        Verb::Lab(verb) => run_lab(verb),
        Verb::Install(build) => {
            let lab = Lab::attach()?;
            stage("Install", || install::install(&lab, profile(build.debug)))
                .inspect_err(|_| install::print_diagnostics(&lab))
        }
        Verb::Images(build) => {
            let archive = images::build(profile(build.debug))?;
            println!("{} holds {}", archive.display(), images::IMAGE);
            Ok(())
        }
        Verb::Dist(build) => {
            println!("{}", dist::build(profile(build.debug))?.display());
            Ok(())
        }
        Verb::LastRelease => {
            println!("{}", release::build()?.display());
            Ok(())
        }
        Verb::Generate { check: true } => generate::check(),
        Verb::Generate { check: false } => generate::write(),
        Verb::Tools => {
            for folder in tools::install_all()? {
                println!("{}", folder.display());
            }
            Ok(())
        }
        Verb::Cargo(forwarded) => replace_with(cargo()?.args(forwarded.arguments)),
        Verb::LabHub => lab::hub::run(),
        Verb::LabBalancer => lab::balancer::run(),
        Verb::LabProvisioner => lab::provisioner::run(),
        Verb::LabNode { name, in_cgroup } => lab::node_init::run(&name, in_cgroup),
    }
}

fn run_lab(verb: LabVerb) -> Result<()> {
    match verb {
        LabVerb::Up(shape) => {
            print!("{}", stage("Start the lab", || Lab::up(shape))?.status()?);
            println!("Try: cargo xtask lab run kubectl get nodes");
            Ok(())
        }
        LabVerb::Down => Lab::down(),
        LabVerb::Status => {
            print!("{}", Lab::attach()?.status()?);
            Ok(())
        }
        LabVerb::Run(line) => {
            let (program, arguments) = line.command.split_first().context("no command")?;
            replace_with(Lab::attach()?.command(program)?.args(arguments))
        }
        LabVerb::On { node, command } => {
            let (program, arguments) = command.command.split_first().context("no command")?;
            let node = Lab::attach()?.node(&node)?;
            replace_with(node.command(program)?.args(arguments))
        }
        LabVerb::Load { archives } => {
            let lab = Lab::attach()?;
            archives.iter().try_for_each(|archive| lab.load(archive))
        }
        LabVerb::Off(nodes) => Node::off_together(&nodes.find()?),
        LabVerb::Boot(nodes) => in_parallel(&nodes.find()?, Node::boot),
        LabVerb::Cut(nodes) => nodes.find()?.iter().try_for_each(Node::cut),
        LabVerb::Heal(nodes) => nodes.find()?.iter().try_for_each(Node::heal),
    }
}

fn profile(debug: bool) -> Profile {
    if debug { Profile::Debug } else { Profile::Release }
}

/// Becomes `command`, so that its signals and exit status are the caller's.
fn replace_with(command: &mut Command) -> Result<()> {
    let error = command.exec();
    Err(error).with_context(|| format!("cannot start {}", command.get_program().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwards_flags_and_separators_untouched() {
        let forwarded = ["clippy", "--help", "--", "-D", "warnings"];
        let Verb::Cargo(cargo) = Verb::parse_from([&["xtask", "cargo"], &forwarded[..]].concat())
        else {
            panic!("not the cargo verb");
        };
        assert_eq!(cargo.arguments, forwarded);
    }
}
