//! The end of a release to kubeadm. The members go back in an ordinary rollout, while each API server
//! still lists them all. Only then does each API server go back to its own member.

use quorate_core::{kubeadm, names};

use crate::assess::obstacles::unsteady_member;
use crate::assess::{Round, api_servers, hand_back};
use crate::decision::{Awaited, Decision, Step, Wait};
use crate::observe::ApiServer;

pub(super) fn finish(round: &Round<'_>) -> Option<Decision> {
    round.config.hands_back().then_some(())?;
    if !hand_back::has_all_members(round) {
        let absent =
            round.members().find(|it| it.is_left_behind()).and_then(|it| it.record.place.node());
        let absent = absent.map(|node| {
            Wait::ReleaseBlocked(format!("{node} is down, and has a former member's files: bring it back, or delete that Node"))
        });
        return hand_back::hindrance(round).or(absent).map(Decision::Wait);
    }
    if let Some(wait) = api_servers::in_flight(round).or_else(|| unsteady_member(round)) {
        return Some(wait.into());
    }
    let servers = || api_servers::users(round).filter(|_| api_servers::is_managed(round));
    // One that is restarting has no mirror Pod for a while.
    let has_server =
        |node: &str| round.seen.hosts.api_servers.iter().any(|it| it.node == node && it.ready);
    let unready =
        round.voters().filter_map(|voter| voter.record.place.node()).find(|node| !has_server(node));
    if let Some(node) = unready.filter(|_| api_servers::is_managed(round)) {
        return Some(Wait::Settling(Awaited::ApiServerReady { node: node.to_owned() }).into());
    }
    Some(servers().find_map(|server| direct_home(round, server)).unwrap_or(Step::HandBack).into())
}

fn direct_home(round: &Round<'_>, server: &ApiServer) -> Option<Step> {
    let member = api_servers::member_on(round, &server.node)?;
    let etcd_servers = vec![kubeadm::local_url(member.place.endpoint()?)];
    let has_our_ca = server.ca_file.as_deref().is_some_and(names::is_ca_file);
    (has_our_ca || server.etcd_servers != etcd_servers).then(|| Step::Direct {
        node: server.node.clone(),
        etcd_servers,
        ca_file: has_our_ca.then(|| kubeadm::CA_FILE.to_owned()),
    })
}

/// The only decision that is left afterwards, whatever becomes of etcd.
pub(super) fn stand_by(round: &Round<'_>) -> Option<Decision> {
    round.ledger.released.then_some(())?;
    let untidy = round
        .members()
        .find(|it| it.follows_orders() && it.runtime().is_none_or(|it| !it.released));
    let node = untidy.and_then(|member| member.record.place.node());
    Some(
        node.map_or(Wait::Released, |node| {
            Wait::Settling(Awaited::Tidying { node: node.to_owned() })
        })
        .into(),
    )
}
