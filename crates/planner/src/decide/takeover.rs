//! Taking in the members of a running etcd: kubeadm's to adopt, or old ones to join and outlast.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, Endpoint, Phase, Place, ProblemReason, Role, condition, names};

use super::naming::{new_incarnation, new_names};
use super::repair;
use crate::assess::{Round, health, obstacles::problem_of, placement};
use crate::decision::{Awaited, Decision, Found, Step, Wait};
use crate::observe::{Answer, Listed, is_loopback, seeds};

/// Decides everything until the running etcd has been found. Such a cluster is never founded.
pub(super) fn find_cluster(round: &Round<'_>) -> Decision {
    if round.ledger.incarnation.is_none() {
        return Step::Begin { incarnation: new_incarnation(round) }.into();
    }
    if let Some(problem) = problem_of(round, Phase::Founding) {
        return problem.into();
    }
    match round.seen.blind {
        Some(problem) if problem.reason == ProblemReason::SecretMissing => {
            return Wait::Settling(Awaited::ControllerCertificate).into();
        }
        Some(problem) => return Wait::Problem { member: None, problem: problem.clone() }.into(),
        None => {}
    }
    let seeds = seeds(round.seen.cluster, round.seen.hosts);
    let asked = seeds.iter().map(|seed| names::url(seed.address, seed.port)).collect::<Vec<_>>();
    let nothing = |why: &str| Wait::NothingToTakeOver { asked: asked.clone(), why: why.to_owned() };
    let mut serving = round.seen.look.values().filter(|answer| answer.serves());
    let Some(view) = serving.next() else {
        return nothing("no etcd there serves a client of the CA in tls.caSecretName").into();
    };
    if serving.any(|other| (other.cluster_id, &other.list) != (view.cluster_id, &view.list)) {
        return nothing("they are not one cluster").into();
    }
    let voters = || view.list.iter().flatten().filter(|entry| entry.role == Role::Voter);
    let members = recognize(round, view, voters());
    match round.spec.bootstrap.join {
        Some(_) if members.len() < voters().count() => {
            nothing("each of its voters must advertise an https client URL that is not loopback")
                .into()
        }
        None if members.is_empty() => nothing(
            "no voter's peer URL is the address of a selected node with staticPods.ports.peer",
        )
        .into(),
        _ => Step::TakeIn { cluster_id: view.cluster_id, members }.into(),
    }
}

/// After a restore without status, none of our members may serve though the joined etcd does.
pub(super) fn find_again(round: &Round<'_>) -> Option<Decision> {
    let join = round.spec.bootstrap.join.as_ref().filter(|_| round.ledger.cluster_id.is_none())?;
    let look = round.seen.look;
    let view = join.endpoints.iter().filter_map(|url| look.get(url)).find(|it| it.serves())?;
    let is_ours = |entry: &Listed| round.members().any(|member| member.is(entry));
    let list = || view.list.iter().flatten();
    let has_none_voted = round.members().all(|it| !it.is_voter() && it.loss().is_some());
    // Once the join is over, another etcd may have come to that address.
    let is_same = look.values().all(|answer| answer.cluster_id == view.cluster_id)
        && (!join.complete || has_none_voted || list().any(is_ours));
    let old = list().filter(|entry| entry.role == Role::Voter && !is_ours(entry));
    let members = recognize(round, view, old);
    (is_same && !members.is_empty())
        .then(|| Step::TakeIn { cluster_id: view.cluster_id, members }.into())
}

/// A voter that kubeadm adds on a selected node is adopted too, and one that is added to a joined
/// etcd is one more old member.
pub(super) fn take_in_strangers(round: &Round<'_>) -> Option<Decision> {
    let quorum = round.quorum()?;
    let is_seed = |url: &str| {
        let mut seeds = round.spec.bootstrap.join.iter().flat_map(|join| &join.endpoints);
        seeds.any(|seed| seed.trim_end_matches('/') == url)
    };
    // A restore may have lost the records of old members that were still to be removed.
    let has_old_ones = quorum.group.view.client_urls.iter().any(|(id, url)| {
        is_seed(url) && round.ledger.strangers.iter().any(|stranger| stranger.id == *id)
    });
    let is_open = round.spec.bootstrap.adopt.is_some()
        || round.spec.bootstrap.join.as_ref().is_some_and(|join| !join.complete || has_old_ones);
    is_open.then_some(())?;
    let is_stranger = |entry: &&Listed| round.ledger.strangers.iter().any(|it| it.id == entry.id);
    let voters = quorum.list.iter().filter(|entry| entry.role == Role::Voter).filter(is_stranger);
    let members = recognize(round, quorum.group.view, voters);
    (!members.is_empty()).then(|| Step::TakeIn { cluster_id: quorum.cluster_id(), members }.into())
}

fn recognize<'a>(
    round: &Round<'_>,
    view: &Answer,
    voters: impl Iterator<Item = &'a Listed>,
) -> Vec<Found> {
    if round.spec.bootstrap.join.is_some() {
        let found = voters.filter_map(|entry| external(view, entry));
        return found.filter(|found| round.ledger.member(&found.name).is_none()).collect();
    }
    let on_node = |entry: &Listed| {
        let mut places = placement::vacancies(round).map(|(_, place)| place);
        Some((entry.id, places.find(|place| entry.is_at(place))?))
    };
    let places: Vec<_> = voters.filter_map(on_node).collect();
    let named = new_names(round, places.len()).into_iter().zip(places);
    named.map(|(name, (id, place))| Found { name, id, place }).collect()
}

fn external(view: &Answer, entry: &Listed) -> Option<Found> {
    let urls = view.client_urls.iter().filter(|(id, _)| *id == entry.id);
    let mut addresses = urls.filter_map(|(_, url)| names::host_and_port(url));
    let (host, client_port) = addresses.find(|(host, _)| !is_loopback(host))?;
    let peer_url = entry.peer_urls.first()?.clone();
    let name = names::external_member(&peer_url);
    let place = Place::External(Endpoint { host: host.to_owned(), client_port, peer_url });
    Some(Found { name, id: entry.id, place })
}

/// Whether the old members of a joined etcd could lose their quorum with our Pods, so that a deletion
/// must wait for ours to leave. Static pods run on after a deletion.
pub(crate) fn must_leave_first(round: &Round<'_>) -> bool {
    if round.config.host.is_some() {
        return false;
    }
    let deleted = round.seen.cluster.metadata.deletion_timestamp.as_ref();
    // After status was lost, the old members have no record until etcd has listed them again.
    let is_unknown = !round.ledger.is_complete() || !round.ledger.strangers.is_empty();
    if is_unknown && round.externals().next().is_none() && round.seen.cluster.is_held_by_join() {
        return deleted
            .is_none_or(|at| round.witnessed(&MicroTime(at.0)) < round.spec.healing.grace.0);
    }
    let Some(deleted) = deleted else {
        return round.externals().next().is_some();
    };
    // While no old member serves, ours cannot leave. That may pass, but must not hang a deletion.
    let outage = condition::find(&round.ledger.conditions, condition::AVAILABLE)
        .filter(|it| it.status != "True")
        .map(|it| it.last_transition_time.0);
    let silences = round.externals().filter_map(|old| Some(old.silent_since.as_ref()?.0));
    let since = silences.chain(outage).fold(deleted.0, Ord::max);
    let may_yet_leave = round.externals().any(|old| old.is_healthy())
        || health::unreached_majority(round).is_some()
        || round.witnessed(&MicroTime(since)) < round.spec.healing.grace.0;
    // The data of those that have left is released only while all the old ones are well.
    let is_calm = round.externals().all(|old| old.is_healthy());
    round.externals().next().is_some()
        && round.members().any(|it| !it.is_external() && (is_calm || !it.is_removed()))
        && may_yet_leave
}

/// A planned stop would wait for the old members to be well, and only their owner can mend them.
pub(super) fn leave_ailing_etcd(round: &Round<'_>) -> Option<Decision> {
    if round.target() > 0 || round.externals().all(|old| old.is_healthy()) {
        return None;
    }
    let next = round.own_voters().min_by_key(|it| (it.is_healthy(), it.leader))?;
    round.config.host.is_none().then(|| repair::remove(round, next, Cause::ScaleIn))
}
