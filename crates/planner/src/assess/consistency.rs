//! Whether the voters hold the same data.

use quorate_core::{Dispute, MemberId, condition, quorum};

use super::member::names_of;
use super::round::{Round, Verdict};
use crate::decision::Conflict;
use crate::observe::{Digest, comparable};

pub(super) fn judge(round: &Round<'_>) -> Verdict {
    match (compare_hashes(round), read_alarms(round)) {
        // An alarm is seen in every round and hashes are not, so it keeps the message steady.
        (Verdict::NoMajority(_), alarm @ Verdict::NoMajority(_)) => alarm,
        (by_hash @ (Verdict::Minority { .. } | Verdict::NoMajority(_)), _)
        | (by_hash, Verdict::Unknown) => by_hash,
        (_, alarm) => alarm,
    }
}

fn read_alarms(round: &Round<'_>) -> Verdict {
    let Some(agreed) = round.quorum() else { return Verdict::Unknown };
    let alarms = &agreed.group.view.corrupt;
    let accused = |id: Option<MemberId>| id.is_some_and(|id| alarms.contains(&id));
    let members =
        names_of(round.members().filter(|member| member.role.is_some() && accused(member.id)));
    let innocent = round.voters().filter(|it| it.is_dependable() && !accused(it.id)).count();
    if alarms.contains(&MemberId(0)) {
        Verdict::NoMajority(Conflict::Alarm(Vec::new()))
    } else if members.is_empty() {
        Verdict::Unknown
    } else if innocent >= quorum::of(round.ledger.voters()) {
        Verdict::Minority { members, alarm: true }
    } else {
        Verdict::NoMajority(Conflict::Alarm(members))
    }
}

fn compare_hashes(round: &Round<'_>) -> Verdict {
    let (Some(hashes), Some(_)) = (round.seen.hashes, round.quorum()) else {
        return Verdict::Unknown;
    };
    let healthy: Vec<_> = round.voters().filter(|voter| voter.is_dependable()).collect();
    // A minor release may change what the hash covers.
    let mixed = healthy
        .windows(2)
        .any(|pair| pair[0].version.map(|it| it.minor) != pair[1].version.map(|it| it.minor));
    let mut groups: Vec<(Digest, Vec<String>)> = Vec::new();
    for voter in &healthy {
        let Some(digest) = hashes.get(&voter.name) else { return Verdict::Incomplete };
        match groups.iter_mut().find(|(theirs, _)| theirs == digest) {
            Some((_, members)) => members.push(voter.name.clone()),
            None => groups.push((*digest, vec![voter.name.clone()])),
        }
    }
    let needed = quorum::of(round.ledger.voters());
    let was_equal = condition::holds(&round.ledger.conditions, condition::CONSISTENT) == Some(true);
    match groups.as_slice() {
        [(Digest::Hash { .. }, members)] if members.len() >= needed => return Verdict::Equal,
        // An equal part upholds a finding, but only a whole sweep makes one.
        [(Digest::Part(_), members)] if members.len() >= needed && was_equal => {
            return Verdict::Equal;
        }
        [] | [_] => return Verdict::Unknown,
        _ if mixed => return Verdict::Unknown,
        _ if !comparable(groups.iter().map(|(digest, _)| digest)) => return Verdict::Incomplete,
        _ => {}
    }
    if groups.iter().any(|(_, members)| members.len() >= needed) {
        let minorities = groups.iter().filter(|(_, members)| members.len() < needed);
        let members = minorities.flat_map(|(_, members)| members).cloned().collect();
        return Verdict::Minority { members, alarm: false };
    }
    let groups = groups.into_iter().map(|(_, members)| members).collect();
    Verdict::NoMajority(Conflict::Hashes(Dispute { groups }))
}

/// Why no member may be touched, if the data differs and nothing shows who is right.
pub(crate) fn conflict(round: &Round<'_>) -> Option<Conflict> {
    match &round.verdict {
        Verdict::NoMajority(conflict) => Some(conflict.clone()),
        // Hashes are not collected in every round, so the last comparison stands.
        Verdict::Unknown | Verdict::Incomplete => {
            round.ledger.dispute.clone().map(Conflict::Hashes)
        }
        Verdict::Equal | Verdict::Minority { .. } => None,
    }
}
