//! Reporting a node that has no static-pod-agent. A member there runs on, but follows no order.

use quorate_core::{Problem, ProblemReason};

use crate::assess::{Member, Round};
use crate::decision::{Decision, Wait};
use crate::observe::Hosts;

/// A missing agent explains more than the progress that it holds up.
pub(super) fn name_missing_agent(round: &Round<'_>, decision: Decision) -> Decision {
    // No step is safe while nothing shows which members the API servers depend on.
    if round.seen.hosts.is_partial {
        let message =
            format!("Quorate is installed without static pods: {}", Hosts::INSTALL_AGENTS);
        let problem = Problem::new(ProblemReason::NoAgent, message);
        return Wait::Problem { member: None, problem }.into();
    }
    let says_less = match &decision {
        Decision::Step(_) | Decision::Wait(Wait::Unsettled) => false,
        Decision::Wait(wait) => wait.is_progress(),
        Decision::Settled => true,
    };
    let lack = |member: Member<'_>| {
        let node = &member.host().filter(|_| !member.is_left_behind())?.name;
        let advice = round.seen.hosts.agentless.get(node)?;
        let message = format!("its node {node} has no static-pod-agent: {advice}");
        let problem = Problem::new(ProblemReason::NoAgent, message);
        Some(Wait::Problem { member: Some(member.name.clone()), problem })
    };
    round.members().find_map(lack).filter(|_| says_less).map_or(decision, Decision::Wait)
}
