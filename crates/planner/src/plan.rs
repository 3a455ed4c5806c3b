//! One round, through all the layers.

use std::time::Duration;

use quorate_core::Ledger;

use crate::act::{calls, orders, orders::MemberWrite, pace, record};
use crate::assess::{Round, facts, trial};
use crate::decide;
use crate::decision::{Call, Decision, Step};
use crate::observe::Observed;
use crate::report::{conditions, summary};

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
    summary::write(&mut round);
    conditions::write(&mut round, &decision, call.as_ref());
    Plan {
        writes: orders::writes(&round),
        holds_deletion: decide::must_leave_first(&round),
        look_again: pace::look_again(&round, &decision),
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
