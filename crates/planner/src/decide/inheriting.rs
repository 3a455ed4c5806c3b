//! Data that is there without a record: an earlier life's, or what a backup tool has put back.

use std::collections::{BTreeMap, BTreeSet};

use quorate_core::{Medium, Problem, ProblemReason, names};

use crate::assess::Round;
use crate::decision::{Decision, Step, Wait};
use crate::observe::{Remains, needs_volumes};

/// For a cluster with no incarnation. While data exists under its name, it never starts empty.
pub(super) fn earlier_life(round: &Round<'_>) -> Option<Decision> {
    if let Some(decision) = earlier_static_pods(round) {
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
        _ if asks_for_other_data(round) => "bootstrap.restore asks for other data",
        _ if !has_claims && remains().any(|it| it.is_claim) => "this spec uses no volume claims",
        None => "it has lost its label",
        Some(incarnation) => match store_doubts(round, incarnation) {
            Some(doubt) => doubt,
            None => return Some(Step::Inherit(incarnation.clone()).into()),
        },
    };
    let cluster = round.seen.cluster.metadata.name.clone().unwrap_or_default();
    Some(Wait::OldVolumes { cluster, lives, doubt }.into())
}

fn asks_for_other_data(round: &Round<'_>) -> bool {
    round.spec.bootstrap.restore.is_some() && !round.seen.cluster.restores_its_own_newest()
}

/// The same manifest may have run elsewhere since these volumes were left.
fn store_doubts(round: &Round<'_>, incarnation: &str) -> Option<&'static str> {
    round.spec.bootstrap.restore.as_ref()?;
    let Some(newest) = round.seen.cluster.backup().and_then(|it| it.newest_life.as_ref()) else {
        return Some(
            "the store, which may have newer data, is yet to be listed (see status.backup)",
        );
    };
    let until =
        newest.until.as_ref().filter(|_| newest.incarnation.as_deref() != Some(incarnation))?;
    // A life that was restored from that backup may have none of its own yet.
    let began = round.seen.volumes.iter().filter(|it| !it.set_aside).filter_map(|it| it.made).min();
    began
        .is_none_or(|began| began < until.0)
        .then_some("the store has a later backup, of another life")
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
    // A listed member's claim is restored last, or never. As a stranger it would never be healed.
    let listed = round.ledger.strangers.iter().flat_map(|it| &it.peer_urls).filter_map(|url| {
        names::member_at(url, cluster.metadata.name.as_ref()?, cluster.metadata.namespace.as_ref()?)
    });
    let listed = listed.filter(|name| !round.ledger.retired.iter().any(|it| it == name));
    let names = objects.chain(volumes.map(|volume| volume.name.as_str())).chain(listed);
    let names = names.chain(unrecorded_static_pods(round));
    let mut names: Vec<_> =
        names.filter(|name| round.ledger.member(name).is_none()).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

/// For a cluster with no incarnation. While an earlier one's static pods run, it never starts empty.
fn earlier_static_pods(round: &Round<'_>) -> Option<Decision> {
    let hosts = round.seen.hosts;
    hosts.remains.first()?;
    let lives: BTreeSet<_> = hosts.resumable().map(|it| &it.incarnation).collect();
    let way = match lives.first() {
        _ if hosts.remains.iter().any(|it| it.is_adopted) => "give it bootstrap.adopt",
        None => "select those nodes",
        _ if asks_for_other_data(round) => "leave out bootstrap.restore",
        _ if lives.len() > 1 => "give it the label quorate.dev/incarnation of the right one",
        Some(life) => return Some(Step::Inherit((*life).clone()).into()),
    };
    let found = hosts.remains.iter().map(|it| format!("{} ({})", it.node, it.incarnation));
    let message = format!(
        "an earlier cluster of this name has static pods on {}. To resume it, {way}. To begin \
         without it, move its manifest and its data away on those nodes",
        found.collect::<Vec<_>>().join(", ")
    );
    let problem = Problem::new(ProblemReason::NodeInUse, message);
    Some(Wait::Problem { member: None, problem }.into())
}

/// The members of this life on nodes for which there is neither a record nor an EtcdMember.
fn unrecorded_static_pods<'r>(round: &'r Round<'_>) -> impl Iterator<Item = &'r str> {
    let is_known = |it: &Remains| {
        let node = Some(&it.node);
        round.ledger.retired.contains(&it.member)
            || round.ledger.members.iter().any(|record| record.node.as_ref() == node)
            || round.seen.members.iter().any(|member| member.spec.node.as_ref() == node)
    };
    let is_ours = |it: &Remains| round.seen.cluster.incarnation() == Some(it.incarnation.as_str());
    let remains = round.seen.hosts.resumable();
    // What was read may be from a round that still needed it.
    let is_due = Remains::selector(round.seen.cluster).is_some();
    remains.filter(move |it| is_due && is_ours(it) && !is_known(it)).map(|it| it.member.as_str())
}
