//! Which nodes new static pods go on.

use quorate_core::{MemberConfig, Peer, Place, fingerprint};

use super::round::Round;
use crate::observe::{Node, is_loopback, peer_url};

/// The selected nodes that hold no member and whose address nobody else has, each with its place.
pub(crate) fn vacancies<'r>(round: &'r Round<'_>) -> impl Iterator<Item = (&'r Node, Place)> {
    let nodes = &round.seen.hosts.nodes;
    nodes.iter().filter(|node| node.selected).filter_map(move |node| {
        let address = node.address.as_deref().filter(|it| !is_loopback(it))?;
        let place = Place::on_node(&node.name, address, round.config.host.as_ref()?.ports);
        let mut taken = round.ledger.members.iter().map(|record| &record.place);
        let is_vacant = nodes.iter().filter(|other| other.address == node.address).count() == 1
            && !taken.any(|it| it.node() == place.node() || it.peer_url() == place.peer_url());
        is_vacant.then_some((node, place))
    })
}

/// The vacancies that a member could start on.
pub(super) fn open_nodes<'r>(round: &'r Round<'_>) -> impl Iterator<Item = (&'r Node, Place)> {
    vacancies(round).filter(|(node, place)| node.ready && !round.ledger.has_stranger_at(place))
}

/// The node whose disk has what the member is to start from.
fn source_node(config: &MemberConfig) -> Option<&str> {
    let with_seed = config.seed.as_ref().and_then(|seed| seed.store.node());
    with_seed.or(config.survivor.as_ref().and_then(|it| it.node.as_deref()))
}

fn suits(node: &Node, source: Option<&str>) -> bool {
    source.map_or(!node.cordoned, |name| name == node.name)
}

/// Why no node would take this founder, even with every old member gone.
pub(crate) fn no_home(round: &Round<'_>, founder: &MemberConfig) -> Option<String> {
    let (source, mut nodes) = (source_node(founder), round.seen.hosts.nodes.iter());
    let has_one = nodes.any(|node| node.selected && node.ready && suits(node, source));
    (founder.host.is_some() && !has_one).then(|| match source {
        Some(node) => format!(
            "the first member must start where its data is, on {node}, which is not ready or does not match staticPods.nodeSelector"
        ),
        None => "no node that matches staticPods.nodeSelector is ready and not cordoned".to_owned(),
    })
}

/// Where new members can go, best first: with an agent, spread over zones, and otherwise by chance, so that one
/// bad node does not get every try.
fn free_places(round: &Round<'_>) -> Vec<Place> {
    let with_seed = source_node(&round.config);
    let destination = round.ledger.moving().map(|moving| &moving.to);
    let mut free: Vec<_> = open_nodes(round)
        .filter(|(node, _)| suits(node, with_seed))
        .filter(|(node, _)| destination.is_none_or(|to| to.zone == node.zone))
        .collect();
    free.sort_by_key(|(node, _)| {
        fingerprint(&[&round.seen.random.to_le_bytes(), node.name.as_bytes()].concat())
    });
    let staying = round.voters().filter(|voter| voter.is_healthy() && !voter.is_node_retired());
    let mut zones: Vec<_> = staying.filter_map(|voter| Some(&voter.host()?.zone)).collect();
    let mut places = Vec::new();
    while let Some(best) = (0..free.len()).min_by_key(|index| {
        let (node, _) = free[*index];
        let is_agentless = round.seen.hosts.agentless.contains_key(&node.name);
        (is_agentless, zones.iter().filter(|zone| ***zone == node.zone).count())
    }) {
        let (node, place) = free.remove(best);
        zones.push(&node.zone);
        places.push(place);
    }
    places
}

/// How many new members there is room for. For Pods, that is the scheduler's to say.
pub(crate) fn room(round: &Round<'_>) -> usize {
    if round.config.host.is_some() { free_places(round).len() } else { usize::MAX }
}

/// The peer URL and the place of each new member. There must be [`room`] for them.
pub(crate) fn newcomers(round: &Round<'_>, names: &[String]) -> Vec<(Peer, Place)> {
    let mut places = free_places(round).into_iter();
    let newcomer = |name: &String| {
        let place = places.next().unwrap_or(Place::Pod);
        (Peer { name: name.clone(), url: peer_url(round.seen.cluster, name, &place) }, place)
    };
    names.iter().map(newcomer).collect()
}
