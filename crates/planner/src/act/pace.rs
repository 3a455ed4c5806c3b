//! When the next round is due.

use std::time::Duration;

use quorate_core::Phase;

use crate::assess::Round;
use crate::decision::{Decision, Wait};

/// How often a settled cluster is probed.
const AT_REST: Duration = Duration::from_secs(5);
/// How often one of static pods is, whose Nodes are read in each round and not watched.
const AT_REST_ON_NODES: Duration = Duration::from_secs(2);
/// How often a cluster with a fault is probed, and one whose step takes long.
const ON_WATCH: Duration = Duration::from_secs(1);
const IN_FLIGHT: Duration = Duration::from_millis(50);

/// Fast while a step is young, and slower as it ages, so that a stuck cluster costs little.
pub(crate) fn look_again(round: &Round<'_>, decision: &Decision) -> Duration {
    let in_flight =
        round.members().filter(|member| member.phase != Phase::Active && !member.is_removed());
    let youngest = in_flight.map(|member| round.since(&member.since)).min();
    let paced = youngest.map_or(ON_WATCH, |age| (age / 40).clamp(IN_FLIGHT, ON_WATCH));
    match decision {
        Decision::Settled if round.config.host.is_some() => AT_REST_ON_NODES,
        Decision::Settled | Decision::Wait(Wait::Paused | Wait::Hibernated(_)) => AT_REST,
        Decision::Wait(Wait::Unsettled) => IN_FLIGHT,
        Decision::Wait(_) | Decision::Step(_) => paced,
    }
}
