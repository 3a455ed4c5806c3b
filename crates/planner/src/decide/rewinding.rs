//! Taking the whole cluster back. Pods go through the trial of a recovery, so that nothing is fenced
//! until the new member runs. From the fence on it is a recovery.

use crate::assess::{Round, api_servers, origin, placement, rewind, trial};
use crate::decision::{Decision, Step, Wait};

/// For static pods, whose founder needs an old member's node.
pub(super) fn fence_without_trial(round: &Round<'_>) -> Option<Decision> {
    fence(round).filter(|it| round.config.host.is_some() && matches!(it, Decision::Step(_)))
}

/// It comes after the repairs, which a rewind that cannot begin must not hold up.
pub(super) fn say_what_blocks(round: &Round<'_>) -> Option<Decision> {
    fence(round).filter(|it| matches!(it, Decision::Wait(_)))
}

pub(super) fn fence(round: &Round<'_>) -> Option<Decision> {
    let (ticket, seed) = rewind::open(round)?;
    let survivors = origin::survivors(round.seen, &round.ledger);
    let mut founder = round.config.clone();
    founder.seed = Some(seed.clone());
    if let Some(why) = placement::no_home(round, &founder) {
        return Some(Wait::RecoveryBlocked(format!("no member is fenced: {why}")).into());
    }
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
                    rewind: Some(Box::new((ticket.clone(), seed.clone()))),
                }
                .into(),
            );
        }
    };
    Some(Wait::RecoveryBlocked(format!("{why}: remove requests.rewind")).into())
}
