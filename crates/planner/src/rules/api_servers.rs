//! Keeping each kube-apiserver's list of members and its CA right, with as few restarts as will do.

use std::time::Duration;

use super::{joining, stopping};
use crate::{ApiServer, Decision, Step, Wait, hosts, member::Member, round::Round, trust};

/// Longer than an agent waits before it puts the old manifest back.
const RESTART: Duration = Duration::from_secs(300);

fn reaches(round: &Round<'_>, server: &ApiServer, member: Member<'_>) -> bool {
    server.etcd_servers.iter().any(|url| leads_to(round, server, url, member))
}

fn leads_to(round: &Round<'_>, server: &ApiServer, url: &str, member: Member<'_>) -> bool {
    member.place.endpoint().is_some_and(|it| round.seen.hosts.leads_to(server, url, it))
}

/// Those that keep their data in this cluster. Another etcd's must never be sent here, so a member
/// counts only once it has answered as ours.
fn users<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r ApiServer> {
    let is_kubeadms = move |url: &String| {
        let ours = round.config.host.as_ref().filter(|host| host.kubeadm);
        quorate_core::names::host_and_port(url).is_some_and(|(host, port)| {
            hosts::is_loopback(host) && ours.is_some_and(|it| it.ports.client == port)
        })
    };
    round.seen.hosts.api_servers.iter().filter(move |server| {
        round.seen.hosts.node(&server.node).is_some()
            && (server.etcd_servers.iter().any(is_kubeadms)
                || round.members().any(|it| it.version.is_some() && reaches(round, server, it)))
    })
}

fn is_on_live_node(round: &Round<'_>, server: &ApiServer) -> bool {
    round.seen.hosts.node(&server.node).is_some_and(|node| node.ready)
}

/// The users that an agent can restart.
fn clients<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r ApiServer> {
    users(round).filter(|server| is_on_live_node(round, server))
}

/// An API server that would have no member left without these.
fn dependant<'r>(round: &'r Round<'_>, going: &[Member<'_>]) -> Option<&'r ApiServer> {
    let is_going = |member: &Member<'_>| going.iter().any(|it| it.name == member.name);
    let rest = || round.voters().filter(|it| it.is_healthy() && !it.is_leaving() && !is_going(it));
    rest().next()?;
    // One whose kubelet is silent may still run. If no other is ready, it may be the last.
    let has_ready_one = clients(round).any(|server| server.ready);
    let unreported = users(round).filter(|it| !has_ready_one && !is_on_live_node(round, it));
    clients(round).chain(unreported).find(|server| {
        going.iter().any(|member| reaches(round, server, *member))
            && !rest().any(|member| reaches(round, server, member))
    })
}

/// Why these members cannot be stopped as planned, as far as the API servers go.
pub(super) fn hindrance(round: &Round<'_>, going: &[Member<'_>]) -> Option<Wait> {
    let depends = || {
        let members = going.iter().map(|member| member.name.clone()).collect();
        Some(Wait::ApiServerDepends { node: dependant(round, going)?.node.clone(), members })
    };
    // One that serves with the right list, and would not take a CA, holds up only the rotation.
    let is_harmless = round.ledger.api_server.as_ref().is_some_and(|order| {
        let is_listed =
            |it: &ApiServer| it.node == order.node && it.etcd_servers == order.etcd_servers;
        round.since(&order.since) >= RESTART && clients(round).any(|it| it.ready && is_listed(it))
    });
    in_flight(round).filter(|_| !is_harmless).or_else(depends)
}

fn in_flight(round: &Round<'_>) -> Option<Wait> {
    let order = round.ledger.api_server.as_ref()?;
    let node = order.node.clone();
    Some(match round.since(&order.since) < RESTART {
        true => Wait::Settling(format!("the kube-apiserver on {node} to restart")),
        false => Wait::ApiServerStuck(node),
    })
}

pub(crate) fn is_managed(round: &Round<'_>) -> bool {
    round.seen.cluster.static_pods().is_some_and(|it| it.manage_api_servers)
}

/// An API server that the next stage of a CA's rotation would lock out. It reads no client Secret.
pub(crate) fn untrusting<'r>(round: &'r Round<'_>) -> Option<&'r ApiServer> {
    let file = trust::ca_file(round)?;
    users(round).find(|server| server.ca_file.as_ref() != Some(&file))
}

/// Whether the API that Quorate itself depends on keeps its data in this cluster.
pub(crate) fn holds_the_api(round: &Round<'_>) -> bool {
    users(round).next().is_some()
}

/// Whether the order in the ledger has been carried out, or no longer can be.
pub(crate) fn is_order_over(round: &Round<'_>) -> bool {
    let Some(order) = &round.ledger.api_server else { return false };
    let Some(node) = round.seen.hosts.node(&order.node).filter(|_| is_managed(round)) else {
        return true;
    };
    let server = round.seen.hosts.api_servers.iter().find(|server| server.node == order.node);
    // A kubelet that talks to its own API server looks dead while that restarts.
    let is_gone = round.since(&order.since) >= RESTART && (!node.ready || server.is_none());
    let ca_file = order.ca_file.as_ref().filter(|_| order.ca_file == trust::ca_file(round));
    let has_ca = |it: &ApiServer| ca_file.is_none() || it.ca_file.as_ref() == ca_file;
    is_gone
        || server.is_some_and(|it| it.ready && it.etcd_servers == order.etcd_servers && has_ca(it))
}

pub(super) fn direct(round: &Round<'_>) -> Option<Decision> {
    if !is_managed(round) {
        return None;
    }
    let going = stopping::least_needed(round, stopping::spare(round));
    let is_replaced = round.own_voters().count() >= round.target();
    let staying: Vec<_> = round
        .voters()
        .filter(|voter| !voter.is_leaving() && !going.iter().any(|it| it.name == voter.name))
        // Old members go in the end, and leaving them out now saves a restart then.
        .filter(|voter| !(voter.is_external() && is_replaced && round.target() > 0))
        .collect();
    let mut list: Vec<_> =
        staying.iter().filter_map(|voter| Some(voter.place.endpoint()?.client_url())).collect();
    list.sort();
    if !staying.iter().any(|voter| voter.is_healthy()) {
        return in_flight(round).map(Decision::Wait);
    }
    let direct = |node: &str| Step::Direct {
        node: node.to_owned(),
        etcd_servers: list.clone(),
        ca_file: trust::ca_file_to_order(round, node),
    };

    let is_cut_off = |server: &ApiServer| {
        !round.voters().any(|voter| voter.is_healthy() && reaches(round, server, voter))
    };

    if let Some(order) = &round.ledger.api_server {
        // One that is stuck must not keep another from its repair.
        let is_stuck = round.since(&order.since) >= RESTART;
        let waiting = clients(round).find(|it| it.node != order.node && is_cut_off(it));
        if let Some(server) = waiting.filter(|_| is_stuck) {
            return Some(direct(&server.node).into());
        }
        // The agent takes only a list that is published.
        let is_published = |url: &String| {
            let mut voters = round.voters().filter(|voter| !voter.is_leaving());
            voters.any(|it| it.place.endpoint().is_some_and(|at| at.client_url() == *url))
        };
        let is_stale = order.etcd_servers != list
            && (is_stuck || !order.etcd_servers.iter().all(is_published));
        return if is_stale {
            Some(direct(&order.node).into())
        } else {
            in_flight(round).map(Into::into)
        };
    }

    let lacks_one = |server: &ApiServer| staying.iter().any(|it| !reaches(round, server, *it));
    let has_extra = |server: &ApiServer| {
        let is_extra = |url: &String| !staying.iter().any(|it| leads_to(round, server, url, *it));
        server.etcd_servers.iter().any(is_extra)
    };
    let is_calm = round.members().all(|it| it.is_left_behind() || round.is_steady(it));
    let wanted = joining::wanted(round);
    let is_final = is_calm && going.is_empty() && (wanted == 0 || hosts::room(round) == 0);
    let in_the_way = dependant(round, &going).filter(|_| is_calm);
    let is_due = |server: &&ApiServer| {
        let ca_file = trust::ca_file_to_order(round, &server.node);
        let lacks_ca = ca_file.is_some() && ca_file != server.ca_file;
        let is_wrong = lacks_one(server) || (has_extra(server) && wanted == 0) || lacks_ca;
        (is_final && is_wrong) || in_the_way == Some(*server) || is_cut_off(server)
    };
    let server = clients(round).filter(is_due).min_by_key(|it| !is_cut_off(it))?;
    // That may be this very one, which kubeadm has just restarted and is waiting for.
    Some(match clients(round).find(|other| !other.ready && !is_cut_off(server)) {
        Some(other) => {
            Wait::Settling(format!("the kube-apiserver on {} to be ready", other.node)).into()
        }
        None => direct(&server.node).into(),
    })
}
