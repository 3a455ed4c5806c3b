use std::process::ExitCode;

use quorate_cluster_membership::ClusterMembership;
use quorate_runtime::NoFlags;

fn main() -> ExitCode {
    quorate_runtime::main(
        "cluster-membership",
        env!("CARGO_PKG_DESCRIPTION"),
        |_: NoFlags, setup| Ok(ClusterMembership::new(setup)),
    )
}
