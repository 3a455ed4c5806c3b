//! What etcd's member list holds besides our members, and how a joiner must be told of it.

use quorate_core::{MemberRecord, Peer, Place, Role, Stranger};

use super::agreement::Quorum;
use super::round::Round;
use crate::observe::{Listed, peer_url};

/// Whether `entry` comes of a MemberAdd of ours that landed after its member was given up.
pub(crate) fn is_abandoned_learner(round: &Round<'_>, entry: &Listed) -> bool {
    if entry.role != Role::Learner || round.members().any(|it| it.role.is_some() && it.is(entry)) {
        return false;
    }
    let mut ours =
        round.ledger.members.iter().map(|record| &record.name).chain(&round.ledger.retired);
    ours.any(|name| entry.peer_urls.contains(&peer_url(round.seen.cluster, name, &Place::Pod)))
}

pub(super) fn strangers(round: &Round<'_>, quorum: &Quorum<'_>) -> Vec<Stranger> {
    let is_ours = |entry: &Listed| {
        round.members().any(|member| member.role.is_some() && member.is(entry))
            || is_abandoned_learner(round, entry)
    };
    let strangers = quorum.list.iter().filter(|entry| !is_ours(entry));
    strangers
        .map(|it| Stranger { id: it.id, peer_urls: it.peer_urls.clone(), role: it.role })
        .collect()
}

/// The live member list, as a joiner's `--initial-cluster` must give it.
pub(crate) fn listed_peers(round: &Round<'_>) -> Option<Vec<Peer>> {
    let mut peers = Vec::new();
    for entry in round.quorum()?.list {
        let member = round.members().find(|member| member.role.is_some() && member.is(entry));
        let name = member.map_or_else(|| format!("stranger-{}", entry.id), |it| it.name.clone());
        peers.extend(
            entry.peer_urls.iter().map(|url| Peer { name: name.clone(), url: url.clone() }),
        );
    }
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    Some(peers)
}

/// Gives the live list to each joiner that has its permit and has not answered yet.
pub(crate) fn update_peers(round: &mut Round<'_>) {
    let is_starting = |record: &MemberRecord| {
        let start = record.first_start.as_ref().filter(|_| record.role.is_some());
        start.is_some_and(|start| start.token.is_none() && start.permit.is_some())
    };
    let wanted = round.ledger.members.iter().any(is_starting);
    let Some(peers) = wanted.then(|| listed_peers(round)).flatten() else { return };
    let starting = round.ledger.members.iter_mut().filter(|record| is_starting(record));
    for start in starting.filter_map(|record| record.first_start.as_mut()) {
        start.peers.clone_from(&peers);
    }
}
