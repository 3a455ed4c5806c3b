//! A member that is to run.

use std::net::SocketAddr;

use jiff::SignedDuration;
use quorate_core::{
    Health, IssuedCertificates, LossKind, MemberRecord, Problem, ProblemReason, Role, quorum,
};
use quorate_launcher::fence::Voters;
use quorate_launcher::settings::PENDING;
use quorate_workload::etcd::initial_cluster;
use quorate_workload::pod::loss_kind;

use super::{Decision, Facts, Member, Step, claim, in_use, lost};
use crate::host::text;
use crate::manifest::{Blueprint, Found, Kind};
use crate::record::{Held, Ownership, Record};
use crate::trial::{Restart, Trial};
use crate::{archive, tls};

/// kubeadm and editors write in place, so a file that does not parse may just be unfinished.
const WRITING_TIME: SignedDuration = SignedDuration::from_secs(5);

pub fn decide(facts: &Facts, member: &Member, record: &Record) -> Decision {
    if let Some(found @ Found { kind: Kind::Unfit(why), .. }) = &facts.disk.manifest
        && !record.has_handed_back(&found.text)
    {
        return in_use(format!("{} was rewritten, and {why}", text(&facts.home.manifest())));
    }
    let is_new = member.order.first_start.is_some() && !record.stamped;
    let has_begun =
        record.ownership(&facts.disk.data) == Ownership::Stamped && facts.disk.data.has_log;
    if is_new
        && !has_begun
        && let Some(obstacle) = claim::obstacle(facts, member, record)
    {
        return obstacle;
    }
    if let Some(loss) = loss(facts, member, record) {
        return permit(facts, record, "", None).unwrap_or(loss);
    }
    note(facts, member, record)
        .or_else(|| stamp(facts, member, record))
        .or_else(|| certify(facts, member))
        .or_else(|| first_start(facts, member, record))
        .or_else(|| voters(facts, member, record))
        .or_else(|| hang_up(facts, member, record))
        .unwrap_or_else(|| manifest(facts, member, record))
}

fn loss(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let data = &facts.disk.data;
    let first_start = member.order.first_start.as_ref();
    let may_start =
        first_start.is_some_and(|it| it.permit.as_ref().is_none_or(|it| *it == record.token));
    let missing = |detail| Some(lost(LossKind::DataMissing, detail));
    match record.ownership(data) {
        // A recovery can use what is left, so it must be kept.
        Ownership::Stamped if record.stamped && !data.has_log && data.has_database => {
            Some(lost(LossKind::DataCorrupt, "its write-ahead log is gone, but not its database"))
        }
        _ if !data.has_log && (record.stamped || !may_start) => {
            missing("its write-ahead log is gone")
        }
        // kubeadm's first node founds its cluster again, under the same IDs.
        Ownership::Unstamped if record.stamped => missing("its data was wiped or replaced"),
        Ownership::Foreign if data.has_log => {
            Some(lost(LossKind::DataForeign, "the node has another member's data"))
        }
        _ => {
            // A verdict says nothing of an etcd that runs without the launcher.
            let verdict = facts.disk.verdict.as_ref().filter(|_| !data.in_use)?;
            Some(lost(loss_kind(verdict), &verdict.detail))
        }
    }
}

/// Brings the record up to what has happened.
fn note(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let (disk, mut noted) = (facts.disk, record.clone());
    noted.id = record.id.or(member.view.id);
    noted.stamped |= disk.data.has_log && record.ownership(&disk.data) == Ownership::Stamped;
    if let Some(found) = &disk.manifest {
        let held = record.manifest.as_ref().map(|held| &held.text);
        let rolled_back = disk.trial.as_ref().is_some_and(|trial| {
            trial.has_failed() && trial.previous == found.text && Some(&trial.next) == held
        });
        match &found.kind {
            // It has the spec's flags too, which must not pass for the node's own.
            _ if record.has_handed_back(&found.text) => {}
            Kind::Kubeadm(kubeadm) => {
                (noted.manifest, noted.own_args) =
                    (Some(found.held()), Some(kubeadm.own_args.clone()));
                noted.handed_back = None;
            }
            // The agent was killed right after it wrote this, or kubeadm undid its upgrade.
            Kind::WithLauncher(ours) if record.lacks_launcher() && ours.token == record.token => {
                (noted.manifest, noted.taken_over) = (Some(found.held()), true);
                (noted.replaced_for, noted.handed_back) = (Some(member.order.serial), None);
            }
            Kind::WithLauncher(_) if rolled_back => noted.manifest = Some(found.held()),
            _ => {}
        }
    }
    (noted != *record).then(|| Decision::Do(Step::Note(Box::new(noted))))
}

/// Only data that serves as part of the cluster is known to be the member's whole history.
fn stamp(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let is_due = record.ownership(&facts.disk.data) == Ownership::Unstamped && member.is_healthy();
    is_due.then(|| Decision::Do(Step::Stamp(record.identity.clone())))
}

fn certify(facts: &Facts, member: &Member) -> Option<Decision> {
    let tls = &facts.disk.tls;
    let Some(request) = &tls.request else { return Some(Decision::Do(Step::MakeKeys)) };
    let issued = member.object.certificate()?.issued.clone()?;
    let issued = IssuedCertificates { api_server: None, ..issued };
    (tls.installed.as_ref() != Some(&issued) && tls::answers(&issued, request))
        .then_some(Decision::Do(Step::Install(issued)))
}

fn first_start(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let first_start = member.order.first_start.as_ref();
    let value = first_start.map_or("", |first| first.permit.as_deref().unwrap_or(PENDING));
    permit(facts, record, value, first_start.map(initial_cluster))
}

/// The peers outlast the permit, so a launcher that has just read the permit still finds them.
fn permit(facts: &Facts, record: &Record, permit: &str, peers: Option<String>) -> Option<Decision> {
    let disk = facts.disk;
    let peers = peers.or(disk.peers.clone()).unwrap_or_default();
    (disk.permit.as_deref() != Some(permit) || disk.peers.as_ref() != Some(&peers)).then(|| {
        Decision::Do(Step::Permit { token: record.token.clone(), permit: permit.to_owned(), peers })
    })
}

/// Only a member that serves in the ledger's cluster is known to be of it.
fn voters(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let serves = |it: &&MemberRecord| it.is_voter() && it.health == Health::Healthy;
    facts.ledger.member(member.name).filter(serves)?;
    let others = facts.ledger.members.iter().filter(|it| it.name != member.name);
    let address = |other: &MemberRecord| {
        let endpoint = other.place.endpoint().filter(|_| other.is_voter() && other.is_static())?;
        Some(SocketAddr::new(endpoint.host.parse().ok()?, endpoint.client_port))
    };
    let others = others.filter_map(address).collect();
    let readiness = SocketAddr::from(([127, 0, 0, 1], member.host.ports.metrics));
    let text = Voters::new(facts.ledger.cluster_id?.0, others, readiness).to_json();
    (facts.disk.voters.as_ref() != Some(&text))
        .then(|| Decision::Do(Step::Voters { token: record.token.clone(), text }))
}

fn hang_up(facts: &Facts, member: &Member, record: &Record) -> Option<Decision> {
    let text = member.order.hang_up.as_ref()?.0.to_string();
    (facts.disk.hang_up.as_ref() != Some(&text))
        .then(|| Decision::Do(Step::HangUp { token: record.token.clone(), text }))
}

fn manifest(facts: &Facts, member: &Member, record: &Record) -> Decision {
    let found = facts.disk.manifest.as_ref();
    let is_unfinished = |found: &Found| {
        found.kind == Kind::Garbled && facts.now.duration_since(found.modified).abs() < WRITING_TIME
    };
    if found.is_some_and(is_unfinished) {
        return Decision::Wait;
    }
    let Some(held) = &record.manifest else { return first_manifest(facts, member, record) };
    let next = restart(facts, member, record, held);
    // The agent may have been killed between writing the new manifest and noting that.
    let is_written =
        |next: &Record| next.manifest.as_ref().map(|it| &it.text) == found.map(|it| &it.text);
    match next {
        Decision::Do(Step::Write(next, _)) if is_written(&next) => Decision::Do(Step::Note(next)),
        _ if found.is_none_or(|found| found.text != held.text) => {
            Decision::Do(Step::PutBack(held.text.clone()))
        }
        next => next,
    }
}

fn first_manifest(facts: &Facts, member: &Member, record: &Record) -> Decision {
    let disk = facts.disk;
    if disk.data.in_use && disk.running().is_none() {
        return in_use(format!("its etcd runs, but not from {}", text(&facts.home.manifest())));
    }
    claim::port_clash(facts, member).unwrap_or_else(|| write(facts, member, record))
}

fn restart(facts: &Facts, member: &Member, record: &Record, held: &Held) -> Decision {
    let (order, revision) = (member.order, member.order.config.revision());
    let is_ordered = match &held.revision {
        Some(_) if can_hand_back(facts, member, record) => true,
        // The same revision may run from the folders of an earlier cluster.
        Some(running) if record.taken_over => {
            member.is_restarting() && (*running != revision || facts.disk.running().is_none())
        }
        // After a restore every order has the spec's configuration, whatever its member runs.
        Some(running) => {
            *running != revision && (member.is_restarting() || facts.disk.running().is_none())
        }
        None if hands_back(member) && record.handed_back.as_ref() == Some(&revision) => false,
        None => member.is_restarting() && record.replaced_for != Some(order.serial),
    };
    let failed = facts.disk.trial.as_ref().filter(|trial| {
        let restart =
            trial.restart.as_ref().filter(|it| it.state == facts.home.state(&record.token));
        let is_new_order = member.is_restarting() && trial.order != order.serial.to_string();
        trial.has_failed() && restart.is_some_and(|it| it.revision == revision) && !is_new_order
    });
    if failed.is_some() && (held.revision.as_ref() != Some(&revision) || hands_back(member)) {
        let message = "it did not become ready with the new configuration, so the old one is back";
        return Decision::Blocked(Problem::new(ProblemReason::StartFailed, message));
    }
    if !is_ordered {
        return Decision::Rest;
    }
    if is_indispensable(facts, member) {
        return Decision::Wait;
    }
    match held.etcd {
        Some(newer) if record.lacks_launcher() && newer > order.config.version => {
            let message =
                format!("kubeadm's manifest runs the newer etcd {newer}: raise spec.version");
            Decision::Blocked(Problem::new(ProblemReason::Rejected, message))
        }
        _ => write(facts, member, record),
    }
}

/// Only a planned restart leaves the launcher, and never a first start.
fn hands_back(member: &Member) -> bool {
    member.host.hand_back && member.is_restarting() && member.order.first_start.is_none()
}

/// Only the end of a launcher shows that the kubelet has swapped the Pod. A member without one gets it first.
fn can_hand_back(facts: &Facts, member: &Member, record: &Record) -> bool {
    hands_back(member) && !record.lacks_launcher() && facts.disk.running().is_some()
}

/// An order can reach an agent long after it was given, when another voter has failed.
fn is_indispensable(facts: &Facts, member: &Member) -> bool {
    let (ledger, voters) = (facts.ledger, facts.ledger.voters());
    let others = ledger.members.iter().filter(|it| it.is_voter() && it.name != member.name);
    let healthy = others.filter(|other| other.health == Health::Healthy).count();
    member.is_healthy() && voters > 2 && healthy < quorum::of(voters)
}

fn write(facts: &Facts, member: &Member, record: &Record) -> Decision {
    let Member { order, address, host, .. } = *member;
    let first_start = order.first_start.as_ref();
    if facts.disk.tls.installed.is_none() || first_start.is_none() && !record.stamped {
        return Decision::Wait;
    }
    let (home, config) = (facts.home, &order.config);
    let wanted = config.survivor.as_ref().filter(|_| first_start.is_some());
    let survivor =
        wanted.and_then(|it| archive::find(&facts.disk.archives, &it.member)).map(|it| &**it);
    if let Some(wanted) = wanted.filter(|_| survivor.is_none()) {
        let message = format!("this node has no archive of the data of {}", wanted.member);
        return Decision::Blocked(Problem::new(ProblemReason::RestoreFailed, message));
    }
    let adopted = facts.disk.adopted.as_ref();
    let blueprint =
        Blueprint { home, record, address, config, host, first_start, survivor, adopted };
    let hands_back = can_hand_back(facts, member, record);
    let next = if hands_back {
        blueprint.for_kubeadm(member.object.spec.node.as_deref().unwrap_or_default())
    } else {
        blueprint.manifest()
    };
    // With one or two voters, the API that would bring a better order may hang on this member.
    let is_vital = facts.ledger.voters() <= 2 && member.view.role == Some(Role::Voter);
    let previous = record.manifest.as_ref().filter(|held| {
        is_vital && record.stamped && held.etcd.is_none_or(|old| old.minor == config.version.minor)
    });
    let trial = previous.map(|previous| {
        let url = format!("http://127.0.0.1:{}/readyz", host.ports.metrics);
        // A manifest that is still on trial is no way back.
        let open = facts.disk.trial.as_ref().filter(|it| it.is_open() && it.next == previous.text);
        let previous = open.map_or(&previous.text, |open| &open.previous);
        let change = [previous, &next.text].map(String::clone);
        let (state, data) = (home.state(&record.token), home.data.clone());
        Box::new(Trial {
            restart: Some(Restart { state, data, revision: config.revision(), hands_back }),
            ..Trial::new(home.manifest_name(), order.serial.to_string(), change, url, facts.now)
        })
    });
    let replaced_for =
        (record.lacks_launcher() || hands_back).then_some(order.serial).or(record.replaced_for);
    let handed_back = hands_back.then(|| config.revision());
    let record = Record {
        manifest: Some(next),
        taken_over: false,
        replaced_for,
        handed_back,
        ..record.clone()
    };
    Decision::Do(Step::Write(Box::new(record), trial))
}
