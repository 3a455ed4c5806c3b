//! Decides the next step for an etcd cluster. It has no client, clock or source of randomness.
//!
//! A round goes like this, and each part may be cut short by a crash:
//!
//! 1. Read the EtcdCluster, and only then probe the [`targets`] and the [`seeds`]. If [`needs_second_look`], probe
//!    again. If [`Audit::due`], collect hashes.
//! 2. Call [`plan`].
//! 3. Write [`Plan::ledger`] by compare-and-swap on the EtcdCluster that was read.
//! 4. Carry out [`Plan::writes`], then [`Plan::call`]. If that fails, keep a [`Refusal`].

mod agreement;
mod audit;
mod facts;
pub mod forecast;
mod hosts;
mod member;
mod observed;
mod orders;
mod origin;
mod progress;
mod refusal;
mod report;
mod round;
mod rules;
mod step;
mod trial;
mod trust;
mod upgrade;
mod wait;

#[cfg(test)]
mod tests;

use std::time::Duration;

pub use audit::{Audit, Digest, Hashes};
pub use hosts::{ApiServer, Hosts, Node, Remains};
pub use observed::*;
pub use orders::MemberWrite;
pub use progress::Progress;
use quorate_core::Ledger;
pub use refusal::Refusal;
pub use step::{Call, Found, Request, Step};
pub use wait::Wait;

use crate::round::Round;

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Step(Step),
    Wait(Wait),
    /// The spec is fully met.
    Settled,
}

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

    let decision = hosts::name_missing_agent(&round, rules::decide(&round));
    let mut call = None;
    if let Decision::Step(step) = &decision {
        call = step.take(&mut round);
        orders::stamp(&mut round);
    }
    report::write(&mut round, &decision, call.as_ref());
    Plan {
        writes: orders::writes(&round),
        holds_deletion: rules::must_leave_first(&round),
        look_again: round.pace(&decision),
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
    let step = rules::rescue(&round)?;
    step.take(&mut round).map(|call| (step, call))
}
