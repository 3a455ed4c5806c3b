//! One round, through all the layers.

use std::time::Duration;

use quorate_core::{Ledger, Phase};

use crate::act::{calls, orders, orders::MemberWrite, record};
use crate::assess::{Round, facts, trial};
use crate::decide;
use crate::decision::{Call, Decision, Step, Wait};
use crate::observe::Observed;
use crate::report::{conditions, summary};

/// How often a settled cluster is probed.
const AT_REST: Duration = Duration::from_secs(5);
/// How often one of static pods is, whose Nodes are read in each round and not watched.
const AT_REST_ON_NODES: Duration = Duration::from_secs(2);
/// How often a cluster with a fault is probed, and one whose step takes long.
const ON_WATCH: Duration = Duration::from_secs(1);
const IN_FLIGHT: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub decision: Decision,
    /// The status that records the decision.
    pub ledger: Ledger,
    /// What brings the EtcdMembers into line with the ledger.
    pub writes: Vec<MemberWrite>,
    pub call: Option<Call>,
    /// Whether the EtcdCluster needs [`quorate_core::labels::JOIN_FINALIZER`], before the call.
    pub holds_deletion: bool,
    /// When to look again if no object changes. etcd's own progress raises no event.
    pub look_again: Duration,
}

pub fn plan(seen: &Observed<'_>) -> Plan {
    let mut round = Round::new(seen);
    facts::record(&mut round);
    trial::record(&mut round);
    orders::stamp(&mut round);

    let decision = decide::decide(&round);
    let mut call = None;
    if let Decision::Step(step) = &decision {
        record::step(&mut round, step);
        call = calls::of(&round, step);
        orders::stamp(&mut round);
    }
    round.ledger.backoff.take_if(|_| decision == Decision::Settled);
    summary::write(&mut round);
    conditions::write(&mut round, &decision, call.as_ref());
    Plan {
        writes: orders::writes(&round),
        holds_deletion: decide::must_leave_first(&round),
        look_again: look_again(&round, &decision),
        ledger: round.ledger,
        decision,
        call,
    }
}

/// For a cluster that is so full that the Kubernetes API, which keeps its data there, takes no
/// write: no ledger, and no Lease. The call needs neither.
pub fn rescue(seen: &Observed<'_>) -> Option<(Step, Call)> {
    let mut round = Round::new(seen);
    facts::record(&mut round);
    let step = decide::rescue(&round)?;
    record::step(&mut round, &step);
    calls::of(&round, &step).map(|call| (step, call))
}

/// Fast while a step is young, and slower as it ages, so that a stuck cluster costs little.
fn look_again(round: &Round<'_>, decision: &Decision) -> Duration {
    let in_flight =
        round.members().filter(|member| member.phase != Phase::Active && !member.is_removed());
    let youngest = in_flight.map(|member| round.since(&member.since)).min();
    let paced = youngest.map_or(ON_WATCH, |age| (age / 40).clamp(IN_FLIGHT, ON_WATCH));
    match decision {
        Decision::Settled if round.config.host.is_some() => AT_REST_ON_NODES,
        Decision::Settled | Decision::Wait(Wait::Paused | Wait::Hibernated(_) | Wait::Released) => {
            AT_REST
        }
        Decision::Wait(Wait::Unsettled) => IN_FLIGHT,
        Decision::Wait(_) | Decision::Step(_) => paced,
    }
}
