//! Whether a member that is stopped for a restart would get its next Pod.

use quorate_core::{Medium, Place, Problem, ProblemReason};

use super::member::Member;
use super::round::Round;
use super::space;
use crate::decision::{Awaited, Wait};

/// Whether member-pods should try the member's next Pod.
pub(crate) fn is_wanted(round: &Round<'_>, member: Member<'_>) -> bool {
    let defragments = || !space::is_online(round) && space::need(round, member).is_some();
    member.place == Place::Pod
        && member.is_voter()
        && round.config.medium == Medium::Disk
        && !round.spec.paused
        && (round.is_outdated(member) || defragments())
}

/// Whether its next Pod would be let in, once that is known.
pub(crate) fn outcome(round: &Round<'_>, member: Member<'_>) -> Option<Result<(), String>> {
    let refusal = if member.is_static() {
        round.config.pod_template.flaw()
    } else {
        let tried =
            member.runtime()?.dry_run.as_ref().filter(|tried| tried.revision == round.revision)?;
        tried.refusal.as_ref().map(|refusal| refusal.message.clone())
    };
    Some(refusal.map_or(Ok(()), Err))
}

/// Why the member must not be stopped for a restart yet.
pub(crate) fn hindrance(round: &Round<'_>, member: Member<'_>) -> Option<Wait> {
    let Some(outcome) = outcome(round, member) else {
        return Some(Wait::Settling(Awaited::DryRun(member.name.clone())));
    };
    let message =
        format!("it is not restarted, because its next Pod would be refused: {}", outcome.err()?);
    let problem = Problem::new(ProblemReason::Rejected, message);
    Some(Wait::Problem { member: Some(member.name.clone()), problem })
}
