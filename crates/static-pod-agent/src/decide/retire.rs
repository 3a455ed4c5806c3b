//! A member that is to stop, and then to leave the node.

use quorate_core::MemberId;
use quorate_launcher::VerdictKind;

use super::{Decision, Facts, Step};
use crate::archive::Worth;
use crate::lookup::Mirror;
use crate::manifest::{Found, Kind};
use crate::record::{Ownership, Record};

pub fn decide(facts: &Facts, record: &Record, release: bool) -> Decision {
    let data = &facts.disk.data;
    if has_founded_again(facts, record) {
        let record = Record { id: data.member_id.map(MemberId), ..record.clone() };
        return Decision::Do(Step::Note(Box::new(record)));
    }
    if facts.disk.manifest.as_ref().is_some_and(|found| is_own(facts, record, found)) {
        return match &facts.disk.manifest {
            // Whether it had a launcher must outlast the manifest.
            Some(found @ Found { kind: Kind::Kubeadm(_) | Kind::Unfit(_), .. })
                if !record.lacks_launcher() =>
            {
                let record = Record { manifest: Some(found.held()), ..record.clone() };
                Decision::Do(Step::Note(Box::new(record)))
            }
            _ => Decision::Do(Step::Stop),
        };
    }
    let succeeded = is_succeeded(facts, record);
    if let Some(shadow) = facts.shadow().filter(|_| !succeeded) {
        return Decision::Blocked(shadow);
    }
    if may_run(facts, record) {
        return Decision::Wait;
    }
    let has_data = data.has_log || data.has_database || data.identity.is_some();
    match release {
        false => Decision::Rest,
        true if has_data && !succeeded => {
            Decision::Do(Step::Archive(record.member.clone(), worth(facts, record)))
        }
        true => Decision::Do(Step::Forget),
    }
}

/// After a wipe, kubeadm's manifest founds a cluster, and on a joined node under another ID. That etcd is
/// still this member's: `kubeadm join` would have written the manifest anew.
fn has_founded_again(facts: &Facts, record: &Record) -> bool {
    let data = &facts.disk.data;
    record.lacks_launcher()
        && record.manifest == facts.disk.manifest.as_ref().map(Found::held)
        && record.ownership(data) == Ownership::Foreign
        && data.identity.is_none()
        && data.member_id.is_some()
        && !facts.data_is_listed()
}

fn worth(facts: &Facts, record: &Record) -> Worth {
    let listed = facts.ledger.member(&record.member);
    let cause = listed.and_then(|member| member.cause);
    // What has founded again may be someone's restore.
    let ids = listed.and_then(|member| member.id).zip(record.id);
    // The node may know more than the planner did, which could not hear from it.
    let verdict = facts.disk.verdict.as_ref();
    let is_suspect = verdict.is_some_and(|it| it.kind != VerdictKind::DataMissing)
        || record.ownership(&facts.disk.data) == Ownership::Foreign
        || ids.is_some_and(|(listed, own)| listed != own);
    match cause {
        Some(cause) if !cause.sets_data_aside() && !is_suspect => Worth::Expendable,
        _ => Worth::Kept,
    }
}

pub fn is_own(facts: &Facts, record: &Record, found: &Found) -> bool {
    match (&found.kind, record.ownership(&facts.disk.data)) {
        (Kind::WithLauncher(it), _)
            if it.token == record.token || it.identity == record.identity =>
        {
            true
        }
        (Kind::Garbled, _) if !record.kubeadm => record.manifest.is_some(),
        (_, Ownership::Stamped | Ownership::Unstamped) => true,
        (_, Ownership::Vacant) => record.manifest.as_ref() == Some(&found.held()),
        (_, Ownership::Foreign) => false,
    }
}

/// Whether another etcd has the member's place, as after `kubeadm reset` and `kubeadm join`. In
/// Quorate's own folders no other can, so there even foreign data is set aside.
fn is_succeeded(facts: &Facts, record: &Record) -> bool {
    let disk = facts.disk;
    disk.manifest.as_ref().is_some_and(|found| !is_own(facts, record, found))
        || record.kubeadm && record.ownership(&disk.data) == Ownership::Foreign
}

/// Whether the member's etcd runs, or the kubelet may yet start it once more.
pub fn may_run(facts: &Facts, record: &Record) -> bool {
    let disk = facts.disk;
    // Between two crashes kubeadm's etcd holds no lock, and without its data it would found a
    // cluster. The kubelet deletes the mirror Pod when it has given the Pod up.
    let is_kept = record.lacks_launcher() && !matches!(facts.lookups.mirror, Mirror::Absent);
    disk.launchers.values().any(Option::is_some)
        || !is_succeeded(facts, record) && (disk.data.in_use || is_kept)
}
