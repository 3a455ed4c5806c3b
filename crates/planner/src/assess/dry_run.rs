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

/// Why the member must not be stopped for a restart yet.
pub(crate) fn hindrance(round: &Round<'_>, member: Member<'_>) -> Option<Wait> {
    let refusal = if member.is_static() {
        round.config.pod_template.flaw()?
    } else {
        let tried = member.runtime().and_then(|runtime| runtime.dry_run.as_ref());
        match tried.filter(|tried| tried.revision == round.revision) {
            Some(tried) => tried.refusal.as_ref()?.message.clone(),
            None => return Some(Wait::Settling(Awaited::DryRun(member.name.clone()))),
        }
    };
    let message = format!("it is not restarted, because its next Pod would be refused: {refusal}");
    let problem = Problem::new(ProblemReason::Rejected, message);
    Some(Wait::Problem { member: Some(member.name.clone()), problem })
}

pub(crate) fn has_failed(round: &Round<'_>, member: Member<'_>) -> bool {
    hindrance(round, member).is_some_and(|wait| wait.is_fault())
}
