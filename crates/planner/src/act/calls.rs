//! The call to etcd that follows a step once its ledger is written, and the voter that gets it.

use std::cmp::Reverse;

use quorate_core::{Phase, names};

use crate::assess::Round;
use crate::decision::{Call, Request, Step};

pub(crate) fn of(round: &Round<'_>, step: &Step) -> Option<Call> {
    let id = |name: &str| round.member(name).filter(|member| member.role.is_some())?.id;
    let (request, subject) = match step {
        Step::AddLearner(name) => (Request::AddLearner(round.member(name)?.peer_url()), None),
        Step::Promote(name) => (Request::Promote(id(name)?), None),
        Step::Remove(name, _) | Step::AbandonJoin { member: name, .. } => {
            (Request::Remove(id(name)?), Some(name))
        }
        Step::RemoveAbandonedLearner(id) => (Request::Remove(*id), None),
        Step::Disarm(id) => (Request::Disarm(*id), None),
        Step::DisarmNoSpace(id) => (Request::DisarmNoSpace(*id), None),
        Step::Compact(revision) => (Request::Compact(*revision), None),
        Step::Downgrade(to) => (Request::Downgrade(*to), None),
        Step::CancelDowngrade => (Request::CancelDowngrade, None),
        Step::AdmitClient => {
            let cluster = round.seen.cluster.metadata.name.as_ref()?;
            (Request::Admit(names::client_service(cluster)), None)
        }
        Step::Defragment(name) => {
            return Some(Call { via: name.clone(), request: Request::Defragment });
        }
        Step::MoveLeader { from, to } => {
            return Some(Call { via: from.clone(), request: Request::MoveLeader(id(to)?) });
        }
        _ => return None,
    };
    let candidates =
        round.voters().filter(|voter| voter.is_healthy() && Some(&voter.name) != subject);
    let refusal = round.seen.refusal.filter(|refusal| refusal.request == request);
    let via = candidates.max_by_key(|voter| {
        let refused = refusal.and_then(|refusal| refusal.recency(&voter.name));
        // etcd 3.5 never answers this call.
        let version = voter.version.filter(|_| request == Request::CancelDowngrade);
        (voter.phase != Phase::Stopping, Reverse(refused), version, voter.leader)
    })?;
    Some(Call { via: via.name.clone(), request })
}
