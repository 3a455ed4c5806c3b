//! A member of which the node has no record: a new one, an adopted one, or one whose files are lost.

use quorate_core::{LossKind, MemberId};
use quorate_launcher::Identity;

use super::{Decision, Facts, Member, Step, in_use, lost, retire};
use crate::host::{is_plain_name, text};
use crate::manifest::{Found, Kind};
use crate::record::{Ownership, Record};

pub fn decide(facts: &Facts, member: &Member) -> Decision {
    let other = facts.disk.record.as_ref();
    let earlier = other.filter(|record| record.incarnation == facts.incarnation);
    let unfinished = earlier.is_some_and(|record| facts.ledger.member(&record.member).is_some());
    let misplaced = other.is_some_and(|record| record.kubeadm != facts.home.kubeadm);
    // Every other order is from before the recovery.
    if let Some(recovered) = earlier.filter(|record| record.is_recovered()) {
        return match recognise(facts, member).filter(|it| it.identity == recovered.identity) {
            Some(record) if member.should_run() => claim(record),
            _ if member.should_run() => in_use(format!(
                "`static-pod-agent recover` has made another etcd here: if that was a mistake, move away {}, {} and {}",
                text(&facts.home.manifest()),
                text(&facts.home.data.join("member")),
                text(&facts.home.record()),
            )),
            _ => Decision::Rest,
        };
    }
    if !member.should_run() {
        let record = recognise(facts, member).filter(|_| !unfinished && !misplaced);
        return record.map_or(Decision::Rest, claim);
    }
    if unfinished || facts.ledger.member(member.name).is_none() {
        return Decision::Wait;
    }
    if misplaced {
        return in_use(format!("{} belongs to an earlier cluster", text(&facts.home.root)));
    }
    match (recognise(facts, member), &member.order.first_start) {
        (Some(record), _) => claim(record),
        (None, Some(_)) => make_room(facts, member, earlier),
        (None, None) => missing(facts, member),
    }
}

fn claim(record: Record) -> Decision {
    Decision::Do(Step::Claim(Box::new(record)))
}

/// Whom the data, or else the manifest, names.
fn named<'a>(facts: &Facts<'a>) -> Option<&'a Identity> {
    let disk = facts.disk;
    let ours = disk.manifest.as_ref().and_then(Found::with_launcher).filter(|_| !disk.data.has_log);
    disk.data.identity.as_ref().or(ours.map(|ours| &ours.identity))
}

/// A record for what is on the node, if that is this member's.
fn recognise(facts: &Facts, member: &Member) -> Option<Record> {
    let (data, own) = (&facts.disk.data, member.identity(facts.incarnation));
    let kind = facts.disk.manifest.as_ref().map(|found| &found.kind);
    let wrote_log = data.member_id.is_some() && data.member_id.map(MemberId) == member.view.id;
    let adopted = member.order.first_start.is_none() && member.view.id.is_some();
    let identity = match (named(facts), kind) {
        (_, Some(Kind::Unfit(_))) => return None,
        (_, Some(Kind::Kubeadm(found))) if found.peer_url != own.peer_url => return None,
        (Some(named), _) if *named == own => own,
        // Only adoption takes over the data of another incarnation.
        (Some(named), _) if facts.home.kubeadm || named.incarnation == own.incarnation => {
            // What a wipe has left of it must go with the member, or no other could have the node.
            let is_remnant = adopted
                && !member.is_healthy()
                && !data.has_log
                && named.incarnation != own.incarnation
                && !matches!(kind, Some(Kind::Kubeadm(_)));
            ((wrote_log || is_remnant) && named.peer_url == own.peer_url).then(|| named.clone())?
        }
        // Without a log that can be read, kubeadm's manifest must vouch for the member.
        (None, Some(Kind::Kubeadm(found))) => {
            let vouched = data.member_id.is_none() && member.should_run();
            let name = found.name.clone().unwrap_or(own.member.clone());
            (adopted && (wrote_log || vouched)).then_some(Identity { member: name, ..own })?
        }
        (None, Some(Kind::WithLauncher(found))) if wrote_log => found.identity.clone(),
        (None, None) if wrote_log => own,
        _ => return None,
    };
    let record = take_over(facts, identity);
    let (incarnation, id) = (facts.incarnation.to_owned(), member.view.id);
    let stamped = adopted && data.identity.is_some();
    Some(Record { incarnation, member: member.name.to_owned(), id, stamped, ..record })
}

/// Holds on to a manifest of Quorate's that runs or still has its folders, so that nothing restarts.
fn take_over(facts: &Facts, identity: Identity) -> Record {
    let mut record = Record::new(facts.home, identity, facts.token);
    let Some(found) = &facts.disk.manifest else { return record };
    match &found.kind {
        Kind::WithLauncher(ours) if ours.identity == record.identity => {
            record.own_args = facts.home.kubeadm.then(|| ours.own_args.clone());
            let is_here = facts.disk.launchers.contains_key(&ours.token);
            if is_here {
                record.token.clone_from(&ours.token);
            }
            // Under a cluster of another name, its folders are elsewhere.
            if is_here || facts.disk.data.in_use {
                (record.manifest, record.taken_over) = (Some(found.held()), true);
            }
        }
        Kind::Kubeadm(kubeadm) => {
            (record.manifest, record.own_args) =
                (Some(found.held()), Some(kubeadm.own_args.clone()));
        }
        _ => {}
    }
    record
}

/// The ledger has one member a node, so an earlier one of this incarnation has left.
fn make_room(facts: &Facts, member: &Member, earlier: Option<&Record>) -> Decision {
    if let Some(blocked) = kubeadm_at_work(facts) {
        return blocked;
    }
    if !facts.data_is_listed() {
        if let Some(record) = earlier {
            return retire::decide(facts, record, true);
        }
        // An adopted etcd outlives its EtcdClusters, so the member may have left under an earlier one.
        let had_this_place = |named: &Identity| {
            facts.home.kubeadm
                && named.peer_url == member.object.spec.peer_url.0
                && !facts.disk.data.in_use
        };
        let has_left = |named: &&Identity| {
            (named.incarnation == facts.incarnation || had_this_place(named))
                && is_plain_name(&named.member)
                && facts.ledger.member(&named.member).is_none()
        };
        if let Some(identity) = named(facts).filter(has_left) {
            let incarnation = facts.incarnation.to_owned();
            return claim(Record { incarnation, ..take_over(facts, identity.clone()) });
        }
    }
    let record = Record::new(facts.home, member.identity(facts.incarnation), facts.token);
    obstacle(facts, member, &record).unwrap_or_else(|| claim(record))
}

/// What keeps a new member from starting here.
pub fn obstacle(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let (home, data) = (facts.home, &facts.disk.data);
    let is_taken = |found: &Found| match found.kind {
        Kind::Garbled => record.manifest.is_none(),
        _ => found.with_launcher().is_none_or(|ours| ours.identity != record.identity),
    };
    if facts.disk.manifest.as_ref().is_some_and(is_taken) {
        return Some(in_use(format!("{} runs another etcd", text(&home.manifest()))));
    }
    match record.ownership(data) {
        Ownership::Stamped => {}
        Ownership::Vacant if !data.has_database => {}
        _ => {
            let data = text(&home.data);
            return Some(in_use(format!("{data} holds another etcd's data: move it away")));
        }
    }
    port_clash(facts, member).or_else(|| kubeadm_at_work(facts))
}

pub fn port_clash(facts: &Facts, member: &Member) -> Option<Decision> {
    let ports = member.host.ports;
    let mut others = facts.disk.neighbours.iter().filter(|(_, it)| !it.defines(&facts.home.pod));
    others.find_map(|(name, manifest)| {
        let is_ours = |port: &u16| [ports.client, ports.peer, ports.metrics].contains(port);
        let port = manifest.etcd_ports().into_iter().find(is_ours)?;
        Some(in_use(format!("the etcd in the manifest {name} has port {port} on this node")))
    })
}

/// `kubeadm join` writes the API server's manifest first, adds its own member, and labels the Node last.
fn kubeadm_at_work(facts: &Facts) -> Option<Decision> {
    let mut neighbours = facts.disk.neighbours.values();
    if !facts.home.kubeadm || !neighbours.any(|manifest| manifest.defines("kube-apiserver")) {
        return None;
    }
    match facts.lookups.control_plane {
        Some(true) => None,
        Some(false) => Some(in_use("kubeadm join has not finished on this node".to_owned())),
        None => Some(Decision::Wait),
    }
}

/// A member that has run before, and of which the node shows nothing.
fn missing(facts: &Facts, member: &Member) -> Decision {
    let (home, data) = (facts.home, &facts.disk.data);
    let cannot_adopt =
        |why: &str| in_use(format!("cannot adopt {}: {why}", text(&home.manifest())));
    match facts.disk.manifest.as_ref().map(|found| &found.kind) {
        Some(Kind::Unfit(why)) => cannot_adopt(why),
        Some(Kind::Garbled) => cannot_adopt("it cannot be read"),
        Some(Kind::Kubeadm(found)) if found.peer_url != member.object.spec.peer_url.0 => {
            cannot_adopt("it has another peer URL")
        }
        // Nothing is lost while it serves. It runs from files that the agent does not know.
        _ if member.is_healthy() => in_use(format!("its data is not in {}", text(&home.data))),
        _ if !data.has_log => lost(LossKind::DataMissing, "the node has none of its data"),
        _ if member.view.id.is_some() && data.member_id.is_some() && data.identity.is_none() => {
            lost(LossKind::DataForeign, "the node has another member's data")
        }
        _ => in_use(format!("{} holds another etcd's data", text(&home.data))),
    }
}
