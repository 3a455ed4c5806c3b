//! How many nodes and zones can fail, and which move would make that more.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Crowd, Destination, Rebalance, Spot, Tolerance, quorum};

use super::member::Member;
use super::round::Round;
use super::{api_servers, placement};

/// A voter whose node is not known counts as alone on one.
pub(crate) fn tolerance(round: &Round<'_>) -> Option<Tolerance> {
    round.quorum()?;
    let healthy = || round.voters().filter(Member::is_healthy).map(|voter| voter.record);
    let spare = quorum::spare(round.ledger.voters(), healthy().count());
    let nodes = healthy().map(|voter| voter.node.as_ref().unwrap_or(&voter.name)).collect();
    let zones: Option<_> = healthy().map(|voter| voter.zone.as_ref()).collect();
    Some(Tolerance { nodes: losses(nodes, spare), zones: zones.map(|zones| losses(zones, spare)) })
}

/// How many of the fullest homes hold no more than `spare` voters together.
fn losses(homes: Vec<&String>, mut spare: usize) -> usize {
    let mut counts = BTreeMap::<_, usize>::new();
    homes.into_iter().for_each(|home| *counts.entry(home).or_default() += 1);
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_by_key(|count| Reverse(*count));
    counts.into_iter().map_while(|count| spare.checked_sub(count).map(|rest| spare = rest)).count()
}

/// For each zone that has a better place, the voter that gains most there. The best move is first.
pub(crate) fn moves(round: &Round<'_>) -> Vec<(String, Destination)> {
    // kubeadm expects its etcd on the control planes, and a move must not strand an API server.
    let is_tied = round.spec.bootstrap.adopt.is_some()
        || (api_servers::holds_the_api(round) && !api_servers::is_managed(round));
    if is_tied || round.externals().next().is_some() {
        return Vec::new();
    }
    let free = placement::open_nodes(round)
        .filter(|(node, _)| !node.cordoned && !round.seen.hosts.agentless.contains_key(&node.name));
    let free: Vec<_> =
        free.map(|(node, _)| Spot { node: node.name.clone(), zone: node.zone.clone() }).collect();
    let mut moves = Vec::new();
    for voter in round.own_voters() {
        let offered = voter.runtime().map_or(&[][..], |runtime| &runtime.better_spots);
        let spots = if voter.is_static() { &free } else { offered };
        let crowd = (!spots.is_empty()).then(|| Crowd::around(&round.ledger, &voter.name));
        let Some(crowd) = crowd.flatten() else { continue };
        moves.extend(spots.iter().filter_map(|spot| {
            let gain = crowd.gain(&spot.node, spot.zone.as_deref())?;
            Some(((Reverse(gain), voter.leader), voter.name.clone(), crowd.destination(spot)))
        }));
    }
    moves.sort_by_key(|(rank, ..)| *rank);
    let mut best = Vec::<(String, Destination)>::new();
    for (_, member, to) in moves {
        if best.iter().all(|(_, other)| other.zone != to.zone) {
            best.push((member, to));
        }
    }
    best
}

/// What [`quorate_core::Ledger::rebalance`] is now.
pub(super) fn rebalance(round: &Round<'_>) -> Option<Rebalance> {
    let before = round.ledger.rebalance.clone();
    if let Some(moving) = round.ledger.moving() {
        return before
            .filter(|_| round.member(&moving.member).is_some_and(|member| !member.is_removed()));
    }
    let new = Rebalance { since: MicroTime(round.now), failures: 0, problem: None, moving: None };
    (!moves(round).is_empty()).then(|| before.unwrap_or(new))
}
