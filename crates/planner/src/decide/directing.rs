//! Keeping each kube-apiserver's list of members and its CA right, with as few restarts as will do.

use quorate_core::{Endpoint, kubeadm};

use crate::assess::{Member, Round, api_servers, hand_back, headcount, placement};
use crate::decision::{Awaited, Decision, Step, Wait};
use crate::observe::ApiServer;

pub(super) fn direct_api_server(round: &Round<'_>) -> Option<Decision> {
    if !api_servers::is_managed(round) || hand_back::has_all_members(round) {
        return None;
    }
    let going = headcount::least_needed(round, headcount::spare(round));
    let is_going = |voter: &Member<'_>| going.iter().any(|it| it.name == voter.name);
    let is_replaced = round.own_voters().filter(|it| !is_going(it)).count() >= round.target();
    let staying: Vec<_> = round
        .voters()
        .filter(|voter| !voter.is_leaving() && !is_going(voter))
        // Old members go in the end, and leaving them out now saves a restart then.
        .filter(|voter| !(voter.is_external() && is_replaced && round.target() > 0))
        .collect();
    let mut list: Vec<_> =
        staying.iter().filter_map(|voter| Some(voter.place.endpoint()?.client_url())).collect();
    list.sort();
    if !staying.iter().any(|voter| voter.is_healthy()) {
        return api_servers::in_flight(round).map(Decision::Wait);
    }
    let direct = |node: &str| Step::Direct {
        node: node.to_owned(),
        etcd_servers: list.clone(),
        ca_file: api_servers::ca_file_to_order(round, node),
    };

    let is_cut_off = |server: &ApiServer| {
        !round
            .voters()
            .any(|voter| voter.is_healthy() && api_servers::reaches(round, server, voter))
    };

    if let Some(order) = &round.ledger.api_server {
        // A stuck API server must not keep another from its repair.
        let is_stuck = api_servers::is_overdue(round, order);
        let waiting =
            api_servers::clients(round).find(|it| it.node != order.node && is_cut_off(it));
        if let Some(server) = waiting.filter(|_| is_stuck) {
            return Some(direct(&server.node).into());
        }
        // The agent takes only a list that is published, or in a release its own member.
        let is_published = |url: &String| {
            let mut voters = round.voters().filter(|voter| !voter.is_leaving());
            let is_home =
                |at: &Endpoint| round.config.hands_back() && kubeadm::local_url(at) == *url;
            voters.any(|it| {
                it.place.endpoint().is_some_and(|at| at.client_url() == *url || is_home(at))
            })
        };
        let is_stale = order.etcd_servers != list
            && (is_stuck || !order.etcd_servers.iter().all(is_published));
        return if is_stale {
            Some(direct(&order.node).into())
        } else {
            api_servers::in_flight(round).map(Into::into)
        };
    }

    let lacks_one =
        |server: &ApiServer| staying.iter().any(|it| !api_servers::reaches(round, server, *it));
    let has_extra = |server: &ApiServer| {
        let is_extra =
            |url: &String| !staying.iter().any(|it| api_servers::leads_to(round, server, url, *it));
        server.etcd_servers.iter().any(is_extra)
    };
    let is_calm = round.members().all(|it| it.is_left_behind() || round.is_steady(it));
    let wanted = headcount::wanted(round);
    let is_final = is_calm && going.is_empty() && (wanted == 0 || placement::room(round) == 0);
    let in_the_way = api_servers::dependant(round, &going).filter(|_| is_calm);
    let is_due = |server: &&ApiServer| {
        let ca_file = api_servers::ca_file_to_order(round, &server.node);
        let lacks_ca = ca_file.is_some() && ca_file != server.ca_file;
        let is_wrong = lacks_one(server) || (has_extra(server) && wanted == 0) || lacks_ca;
        (is_final && is_wrong) || in_the_way == Some(*server) || is_cut_off(server)
    };
    let server = api_servers::clients(round).filter(is_due).min_by_key(|it| !is_cut_off(it))?;
    // The unready API server may be `server` itself, which kubeadm has just restarted and waits for.
    Some(match api_servers::clients(round).find(|other| !other.ready && !is_cut_off(server)) {
        Some(other) => Wait::Settling(Awaited::ApiServerReady { node: other.node.clone() }).into(),
        None => direct(&server.node).into(),
    })
}
