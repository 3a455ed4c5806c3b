//! Data that is there without a record: an earlier life's, or what a backup tool has put back.

use std::collections::BTreeMap;

use quorate_core::{Medium, names};

use crate::{Decision, Step, Wait, hosts, needs_volumes, round::Round};

/// For a cluster with no incarnation. While data exists under its name, it never starts empty.
pub(super) fn earlier_life(round: &Round<'_>) -> Option<Decision> {
    if let Some(decision) = hosts::remains::earlier_life(round) {
        return Some(decision);
    }
    let remains = || round.seen.volumes.iter().filter(|volume| !volume.set_aside);
    let mut lives = BTreeMap::<_, Vec<_>>::new();
    for volume in remains() {
        let members = lives.entry(volume.incarnation.clone()).or_default();
        if !members.contains(&volume.name) {
            members.push(volume.name.clone());
        }
    }
    let has_claims = round.config.medium == Medium::Disk && round.config.host.is_none();
    let doubt = match lives.keys().next()? {
        _ if lives.len() > 1 => "there are several",
        _ if round.spec.bootstrap.restore.is_some() => "bootstrap.restore asks for other data",
        _ if !has_claims && remains().any(|it| it.is_claim) => "this spec uses no volume claims",
        None => "it has lost its label",
        Some(incarnation) => return Some(Step::Inherit(incarnation.clone()).into()),
    };
    let cluster = round.seen.cluster.metadata.name.clone().unwrap_or_default();
    Some(Wait::OldVolumes { cluster, lives, doubt }.into())
}

/// The members of this life that have an EtcdMember, a volume or a place in etcd, but no record.
pub(super) fn unrecorded(round: &Round<'_>) -> Vec<String> {
    let cluster = round.seen.cluster;
    let Some(incarnation) = cluster.incarnation() else { return Vec::new() };
    let objects = round.seen.members.iter().filter_map(|member| member.metadata.name.as_deref());
    let volumes = round.seen.volumes.iter().filter(|volume| {
        needs_volumes(cluster)
            && !volume.set_aside
            && volume.incarnation.as_deref() == Some(incarnation)
    });
    // Its claim is restored last, or never. As a stranger it would never be healed.
    let listed = round.ledger.strangers.iter().flat_map(|it| &it.peer_urls).filter_map(|url| {
        names::member_at(url, cluster.metadata.name.as_ref()?, cluster.metadata.namespace.as_ref()?)
    });
    let listed = listed.filter(|name| !round.ledger.retired.iter().any(|it| it == name));
    let names = objects.chain(volumes.map(|volume| volume.name.as_str())).chain(listed);
    let names = names.chain(hosts::remains::unrecorded(round));
    let mut names: Vec<_> =
        names.filter(|name| round.ledger.member(name).is_none()).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}
