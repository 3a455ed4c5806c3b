//! Taking the whole cluster back. snapshot-manager has tried the source and saved the present, and from
//! the fence on it is a recovery.

use quorate_core::RewindStage;

use crate::assess::{Round, api_servers, origin, trial};
use crate::decision::{Decision, Step, Wait};

pub(super) fn fence(round: &Round<'_>) -> Option<Decision> {
    let (request, status) = round.seen.cluster.rewind()?;
    let is_due = status.stage == RewindStage::Rewinding
        && request.prefix.is_none()
        && !request.dry_run
        && round.ledger.rewound.as_ref() != Some(&status.ticket);
    let seed =
        status.seed.clone().filter(|seed| is_due && round.seen.cluster.may_use(&seed.store))?;
    let survivors = origin::survivors(round.seen, &round.ledger);
    let why = match trial::harmless(round, &survivors) {
        _ if api_servers::holds_the_api(round) => {
            "the Kubernetes API runs on it, and could not rebuild it once it has stopped"
        }
        None => "it has voters that Quorate cannot stop",
        Some(harmless) => {
            return Some(
                Step::Fence {
                    survivors,
                    harmless,
                    rewind: Some(Box::new((status.ticket.clone(), seed))),
                }
                .into(),
            );
        }
    };
    Some(Wait::RecoveryBlocked(format!("{why}: remove requests.rewind")).into())
}
