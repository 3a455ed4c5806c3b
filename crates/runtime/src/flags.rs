//! The command line that all controllers have in common.

use std::net::SocketAddr;

use clap::{ArgAction, Args, Command, ValueEnum};
use tracing::level_filters::LevelFilter;

/// For a controller that has no flags of its own.
#[derive(Args, Debug)]
pub struct NoFlags {}

// clap names a group after each struct, and a controller's own may be called Flags too.
#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Flags {
    /// How logs are written to standard error
    #[arg(long, env = "QUORATE_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,
    /// The least severe level that is logged: error, warn, info, debug or trace
    #[arg(long, env = "QUORATE_LOG_LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    /// Where /metrics, /healthz and /readyz are served. [::] is every address, also on a machine with no IPv6
    #[arg(long, env = "QUORATE_LISTEN", default_value = "[::]:8080")]
    pub listen: SocketAddr,
    /// The only namespaces whose clusters are run, separated by commas [default: all]
    #[arg(long, env = "QUORATE_WATCH_NAMESPACES", value_delimiter = ',', value_parser = namespace)]
    pub watch_namespaces: Vec<String>,
    /// Work only while holding the controller's Lease
    #[arg(long, env = "QUORATE_LEADER_ELECTION", default_value_t = true, action = ArgAction::Set)]
    pub leader_election: bool,
    /// The namespace of that Lease
    #[arg(long, env = "QUORATE_LEASE_NAMESPACE", default_value = "quorate-system")]
    pub lease_namespace: String,
    /// Seconds until a silent leader is replaced. It stops work after two thirds of them
    #[arg(long, env = "QUORATE_LEASE_SECONDS", default_value_t = 15)]
    #[arg(value_parser = clap::value_parser!(u16).range(3..))]
    pub lease_seconds: u16,
    /// This process's name in the Lease and in Events. No two running processes may share one
    /// [default: a random name]
    #[arg(long, env = "POD_NAME")]
    pub identity: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_name = quorate_core::names::is_label(text);
    is_name.then(|| text.to_owned()).ok_or("expected the name of a namespace")
}

pub(crate) fn command<Own: Args>(name: &'static str, about: &'static str) -> Command {
    Flags::augment_args(Own::augment_args(Command::new(name)))
        .about(about)
        .long_about(None)
        .version(env!("CARGO_PKG_VERSION"))
}

/// An agent shares its node's network, and has no Lease.
pub(crate) fn on_node(command: Command, listen: &'static str) -> Command {
    let unused = ["leader_election", "lease_namespace", "lease_seconds", "watch_namespaces"];
    let command = command.mut_arg("listen", |flag| flag.default_value(listen));
    unused.into_iter().fold(command, |command, id| command.mut_arg(id, |flag| flag.hide(true)))
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    #[derive(Args)]
    #[group(id = "Flags")]
    struct Own {
        #[arg(long)]
        image: String,
    }

    #[test]
    fn a_controllers_own_flags_sit_beside_the_common_ones() {
        let line = ["x", "--image=i", "--leader-election=false", "--log-format=json"];
        let matches = command::<Own>("x", "").try_get_matches_from(line).unwrap();
        let flags = Flags::from_arg_matches(&matches).unwrap();
        assert_eq!((flags.leader_election, flags.log_format), (false, LogFormat::Json));
        assert_eq!(Own::from_arg_matches(&matches).unwrap().image, "i");
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let error = command::<NoFlags>("x", "").try_get_matches_from(["x", "--lease-seconds=0"]);
        assert!(error.unwrap_err().to_string().contains("--lease-seconds"));
    }
}
