use std::process::ExitCode;

use quorate_cluster_membership::ClusterMembership;

fn main() -> ExitCode {
    quorate_runtime::main("cluster-membership", env!("CARGO_PKG_DESCRIPTION"), |flags, setup| {
        Ok(ClusterMembership::new(flags, setup))
    })
}
