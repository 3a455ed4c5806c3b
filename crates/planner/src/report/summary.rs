//! The counts and lists in status that sum up the members.

use quorate_core::{Operation, OperationKind, Pending, Phase, labels};

use crate::assess::agreement::Agreement;
use crate::assess::{Member, Round, names_of, spread};

pub(crate) fn write(round: &mut Round<'_>) {
    let names = |keep: fn(&Member<'_>) -> bool| names_of(round.members().filter(keep));
    let pending = Pending {
        joining: names(|member| member.is_joining() || member.phase == Phase::Founding),
        leaving: names(|member| member.is_leaving() || member.is_removed()),
    };
    let operation =
        round.members().filter_map(operation).min_by_key(|it| it.kind == OperationKind::Join);
    let without_launcher = names(|member| member.lacks_launcher() && !member.is_removed());
    let healthy = round.voters().filter(|voter| voter.is_healthy()).count();
    let name = round.seen.cluster.metadata.name.as_deref().unwrap_or_default();

    let version = round.voters().filter_map(|voter| voter.version).min();
    let tolerance = match round.agreement {
        Agreement::Unsettled => round.ledger.tolerance,
        _ => spread::tolerance(round),
    };
    let ledger = &mut round.ledger;
    (ledger.version, ledger.tolerance) = (version, tolerance);
    ledger.selector = ledger
        .incarnation
        .as_ref()
        .map(|it| format!("{}={name},{}={it}", labels::CLUSTER, labels::INCARNATION));
    ledger.without_launcher = without_launcher;
    ledger.replicas = if ledger.hibernated { 0 } else { ledger.voters() };
    (ledger.ready_replicas, ledger.pending, ledger.operation) = (healthy, pending, operation);
}

fn operation(member: Member<'_>) -> Option<Operation> {
    let kind = member.operation()?;
    Some(Operation { kind, member: member.name.clone(), phase: member.phase })
}
