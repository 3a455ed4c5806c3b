//! The command line. Each verb's own flags are beside its code.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::Timestamp;
use quorate_core::{Period, names};

use crate::{
    adopt, etcdctl, exit, history, plan, recover, release, report, requests, rewind, snapshots,
    status,
};

/// Watch and operate etcd clusters that Quorate runs
#[derive(Parser)]
#[command(name = "kubectl-quorate", bin_name = "kubectl quorate", version, after_help = exit::HELP)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Flags of every command")]
pub struct Global {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = name)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true)]
    pub user: Option<String>,
    /// How long to wait for one answer of the API server [default: 20s]
    #[arg(long, global = true, value_parser = duration, value_name = "DURATION")]
    pub request_timeout: Option<Duration>,
    /// Print the result for a program
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show a cluster's health, its members and what happens next
    Status(status::Flags),
    /// Show the steps that a manifest would cause, and apply nothing
    Plan(plan::Flags),
    /// Restart the members, one at a time
    Restart(Subject),
    /// Replace a member with a new one, and delete its data
    Replace(requests::Replace),
    /// Move leadership to another voter
    MoveLeader(requests::MoveLeader),
    /// Defragment the members, one at a time
    Defrag(Subject),
    /// Begin to replace the CA, and wait until the new one is trusted
    RotateCa(Subject),
    /// Stop Quorate from changing or healing a cluster
    Pause(Subject),
    /// End a pause
    Resume(Subject),
    /// Take a snapshot into the cluster's store
    Snapshot(snapshots::Take),
    /// List snapshots, and for one cluster what its store really holds
    Snapshots {
        /// Only this cluster's
        #[arg(value_parser = cluster)]
        cluster: Option<String>,
    },
    /// Delete a snapshot together with its file in the store
    DeleteSnapshot(snapshots::Delete),
    /// Make a new cluster from a snapshot, or from a moment in a log
    Restore(snapshots::Restore),
    /// Show when a key, or the keys under a prefix, changed
    History(history::Flags),
    /// Take a live cluster, or the keys under one prefix, back to a moment
    Rewind(rewind::Rewind),
    /// Restore the newest backup on the side, and say whether it is whole
    Verify(rewind::Verify),
    /// Rebuild a cluster that has lost its quorum. Writes may be lost
    Recover(recover::Flags),
    /// Check kubeadm's etcd, show what would change, and take it over
    Adopt(adopt::Flags),
    /// Check an adopted etcd, show what would change, and give it back to kubeadm
    Release(release::Flags),
    /// List a cluster's EtcdUsers, with their grants, expiry and number of keys
    Users {
        /// The EtcdCluster [default: the only one]
        #[arg(value_parser = cluster)]
        cluster: Option<String>,
    },
    /// Run etcdctl in a member, with all rights or as an EtcdUser
    Etcdctl(etcdctl::Flags),
    /// Write an archive for a bug report, with no secret in it
    Report(report::Flags),
    /// Print a completion script for the command kubectl-quorate
    Completion { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Subject {
    /// The EtcdCluster
    #[arg(value_parser = cluster)]
    pub cluster: String,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
pub struct Waiting {
    /// Return once the request is made
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait. The work goes on afterwards
    #[arg(long, default_value = "30m", value_parser = duration, value_name = "DURATION")]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

/// Names go into URLs and selectors.
pub fn name(text: &str) -> Result<String, &'static str> {
    let is_name = text.len() <= 253 && text.split('.').all(names::is_label);
    is_name.then(|| text.to_owned()).ok_or("a name has only lower-case letters, digits, - and .")
}

/// A name, or KIND/NAME as `kubectl get -o name` prints it.
fn name_of(kind: &str, short: &[&str], text: &str) -> Result<String, String> {
    let (given, rest) = text.split_once('/').unwrap_or((kind, text));
    let given = given.to_lowercase();
    let given = given.strip_suffix(".etcd.quorate.dev").unwrap_or(&given);
    match given.strip_suffix('s').unwrap_or(given) == kind || short.contains(&given) {
        true => Ok(name(rest)?),
        false => Err(format!("give NAME or {kind}/NAME, and the namespace with -n")),
    }
}

pub fn cluster(text: &str) -> Result<String, String> {
    name_of("etcdcluster", &["etcd", "etcdc"], text)
}

pub fn member(text: &str) -> Result<String, String> {
    name_of("etcdmember", &["etcdm", "pod", "node"], text)
}

pub fn snapshot(text: &str) -> Result<String, String> {
    name_of("etcdsnapshot", &["etcds"], text)
}

pub fn user(text: &str) -> Result<(Option<String>, String), &'static str> {
    match text.split_once('/') {
        Some(("etcduser.etcd.quorate.dev", user)) => Ok((None, name(user)?)),
        Some((namespace, user)) => Ok((Some(name(namespace)?), name(user)?)),
        None => Ok((None, name(text)?)),
    }
}

/// A time without a zone could be the user's or UTC, and an hour's error would go unnoticed.
pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let ago = || {
        Timestamp::now()
            .checked_sub(
                duration(text.trim_start_matches('-').trim_end_matches("ago").trim()).ok()?,
            )
            .ok()
    };
    text.parse().ok().or_else(ago).ok_or("give a time with its zone, such as 2027-01-05T10:15:00Z or 2027-01-05T11:15:00+01:00, or how long ago, such as 10m")
}

fn duration(text: &str) -> Result<Duration, String> {
    text.parse::<Period>().map(|period| period.0).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn a_time_has_a_zone_or_is_how_long_ago() {
        for text in ["2027-01-05T10:15:00Z", " 2027-01-05 11:15:00+01:00", "2027-01-05t10:15z"] {
            assert_eq!(time(text).unwrap().as_second(), 1_799_144_100, "{text}");
        }
        for text in ["10m", "-10m", "10m ago"] {
            let (before, found, after) = (Timestamp::now(), time(text).unwrap(), Timestamp::now());
            assert!((before..=after).contains(&(found + Duration::from_secs(600))), "{text}");
        }
        for text in ["2027-01-05 10:15", "10:15", "yesterday"] {
            assert!(time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn flags_go_before_or_after_the_verb_and_a_name_is_no_path() {
        Cli::command().debug_assert();
        let parse = |line: &str| Cli::try_parse_from(line.split(' '));
        for line in ["q -n a status demo", "q status demo -n a", "q etcdctl -na demo -- get -n b"] {
            assert_eq!(parse(line).unwrap().global.namespace.unwrap(), "a");
        }
        for text in ["demo", "etcd/demo", "EtcdCluster/demo", "etcdclusters.etcd.quorate.dev/demo"]
        {
            assert_eq!(cluster(text).unwrap(), "demo");
        }
        for line in
            ["q status ../secrets", "q status pod/demo", "q status -n a/b", "q snapshots a,b=c"]
        {
            assert_eq!(parse(line).err().unwrap().exit_code(), 2, "{line}");
        }
    }
}
