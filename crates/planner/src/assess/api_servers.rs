//! Which members each kube-apiserver depends on, and which CA it must have.

use std::time::Duration;

use quorate_core::{ApiServerOrder, RotationStage, names};

use super::member::Member;
use super::round::Round;
use crate::decision::{Awaited, Wait};
use crate::observe::{ApiServer, is_loopback};

/// Longer than an agent waits before it puts the old manifest back.
const RESTART: Duration = Duration::from_secs(300);

pub(crate) fn is_overdue(round: &Round<'_>, order: &ApiServerOrder) -> bool {
    round.since(&order.since) >= RESTART + order.time_to_load.map_or(Duration::ZERO, |time| time.0)
}

pub(crate) fn reaches(round: &Round<'_>, server: &ApiServer, member: Member<'_>) -> bool {
    server.etcd_servers.iter().any(|url| leads_to(round, server, url, member))
}

pub(crate) fn leads_to(
    round: &Round<'_>,
    server: &ApiServer,
    url: &str,
    member: Member<'_>,
) -> bool {
    round.seen.hosts.leads_to(server, url, &member.place)
}

/// The API servers that keep their data here. Another etcd's must never be sent here, so a member
/// counts only once it has answered as ours.
pub(crate) fn users<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r ApiServer> {
    let is_kubeadms = move |url: &String| {
        let ours = round.config.host.as_ref().filter(|host| host.kubeadm);
        names::host_and_port(url).is_some_and(|(host, port)| {
            is_loopback(host) && ours.is_some_and(|it| it.ports.client == port)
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
pub(crate) fn clients<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r ApiServer> {
    users(round).filter(|server| is_on_live_node(round, server))
}

/// An API server that would have no member left without those in `going`.
pub(crate) fn dependant<'r>(round: &'r Round<'_>, going: &[Member<'_>]) -> Option<&'r ApiServer> {
    let is_going = |member: &Member<'_>| going.iter().any(|it| it.name == member.name);
    let rest = || round.voters().filter(|it| it.is_healthy() && !it.is_leaving() && !is_going(it));
    rest().next()?;
    // An API server whose kubelet is silent may still run. If no other is ready, it may be the last.
    let has_ready_one = clients(round).any(|server| server.ready);
    let unreported = users(round).filter(|it| !has_ready_one && !is_on_live_node(round, it));
    clients(round).chain(unreported).find(|server| {
        going.iter().any(|member| reaches(round, server, *member))
            && !rest().any(|member| reaches(round, server, member))
    })
}

/// Why these members cannot be stopped as planned, as far as the API servers go.
pub(crate) fn hindrance(round: &Round<'_>, going: &[Member<'_>]) -> Option<Wait> {
    let depends = || {
        let members = going.iter().map(|member| member.name.clone()).collect();
        Some(Wait::ApiServerDepends { node: dependant(round, going)?.node.clone(), members })
    };
    // An API server that has the right list, and would not take a CA, holds up only the rotation.
    let is_harmless = round.ledger.api_server.as_ref().is_some_and(|order| {
        let is_listed =
            |it: &ApiServer| it.node == order.node && it.etcd_servers == order.etcd_servers;
        is_overdue(round, order) && clients(round).any(|it| it.ready && is_listed(it))
    });
    in_flight(round).filter(|_| !is_harmless).or_else(depends)
}

pub(crate) fn in_flight(round: &Round<'_>) -> Option<Wait> {
    let order = round.ledger.api_server.as_ref()?;
    let node = order.node.clone();
    Some(match is_overdue(round, order) {
        true => Wait::ApiServerStuck(node),
        false => Wait::Settling(Awaited::ApiServerRestart { node }),
    })
}

pub(crate) fn is_managed(round: &Round<'_>) -> bool {
    round.seen.cluster.static_pods().is_some_and(|it| it.manage_api_servers)
}

/// An API server that the next stage of a CA's rotation would lock out. It reads no client Secret.
pub(crate) fn untrusting<'r>(round: &'r Round<'_>) -> Option<&'r ApiServer> {
    let file = ca_file(round)?;
    users(round).find(|server| server.ca_file.as_ref() != Some(&file))
}

/// Whether the API that Quorate itself depends on keeps its data in this cluster.
pub(crate) fn holds_the_api(round: &Round<'_>) -> bool {
    users(round).next().is_some()
}

/// Whether the order in the ledger has been carried out, or no longer can be.
pub(super) fn is_order_over(round: &Round<'_>) -> bool {
    let Some(order) = &round.ledger.api_server else { return false };
    let Some(node) = round.seen.hosts.node(&order.node).filter(|_| is_managed(round)) else {
        return true;
    };
    let server = round.seen.hosts.api_servers.iter().find(|server| server.node == order.node);
    // A kubelet that talks to its own API server looks dead while that restarts.
    let is_gone = is_overdue(round, order) && (!node.ready || server.is_none());
    let ca_file = order
        .ca_file
        .as_ref()
        .filter(|_| order.ca_file == ca_file(round) || round.config.hands_back());
    let has_ca = |it: &ApiServer| ca_file.is_none() || it.ca_file.as_ref() == ca_file;
    is_gone
        || server.is_some_and(|it| it.ready && it.etcd_servers == order.etcd_servers && has_ca(it))
}

/// The --etcd-cafile that each API server must have before the servers' certificates change.
pub(crate) fn ca_file(round: &Round<'_>) -> Option<String> {
    let rotation = round.seen.cluster.rotation()?;
    (rotation.stage == RotationStage::Overlapping).then(|| names::ca_file(&rotation.fingerprint))
}

/// The same, once their agents have client certificates of the new CA to go with it.
pub(crate) fn ca_file_to_order(round: &Round<'_>, node: &str) -> Option<String> {
    let member = member_on(round, node)?;
    ca_file(round).filter(|_| !round.is_outdated(member) && member.is_certified())
}

pub(crate) fn member_on<'r>(round: &'r Round<'_>, node: &str) -> Option<Member<'r>> {
    round.voters().find(|voter| voter.host().is_some_and(|host| host.name == node))
}
