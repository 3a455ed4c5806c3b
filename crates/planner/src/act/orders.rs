//! The members' orders, which follow from the ledger alone.

use quorate_core::{
    Action, Assignment, Cause, EtcdMemberSpec, EtcdView, Interruption, Ledger, Medium,
    MemberConfig, Order, Phase, Role, Size, labels,
};

use crate::assess::{Member, Round, dry_run, names_of, trial};
use crate::observe::ledger;

/// A change to one EtcdMember. Each but `Create` is a compare-and-swap on the object that was seen.
#[derive(Clone, Debug, PartialEq)]
pub enum MemberWrite {
    /// Make it, with its labels, owner and finalizer, and then give it this status.
    Create {
        name: String,
        spec: EtcdMemberSpec,
        role: Option<Role>,
        assignment: Box<Assignment>,
    },
    /// Set its role label. Unless it is being deleted, also its owner and finalizer.
    Claim {
        name: String,
        role: Option<Role>,
    },
    Assign {
        name: String,
        assignment: Box<Assignment>,
    },
    /// Remove its finalizer and delete it.
    Drop {
        name: String,
    },
}

/// Gives a new serial to each member whose order changes. It does so even where the order comes
/// out as it was before, since a slower writer may yet deliver the one in between.
pub(crate) fn stamp(round: &mut Round<'_>) {
    let before = ledger(round.seen.cluster);
    let delivered = round.seen.members.iter().filter_map(|member| Some(member.order()?.serial));
    let serial = delivered.fold(before.serial, u64::max) + 1;
    let changed = |member: &Member<'_>| {
        let decided = before.member(&member.name).is_none_or(|old| {
            old.hung_up_at != member.hung_up_at
                || (old.phase, old.cause, &old.first_start, &old.revision, before.hibernated)
                    != (
                        member.phase,
                        member.cause,
                        &member.first_start,
                        &member.revision,
                        round.ledger.hibernated,
                    )
        });
        let drifted = member.object.and_then(|object| object.order()).is_some_and(|has| {
            has.serial > member.serial
                || (has.serial == member.serial && *has != order(round, *member))
        });
        let is_stopped = |ledger: &Ledger| ledger.is_stopped_for_trial(&member.name);
        decided
            || is_stopped(before) != is_stopped(&round.ledger)
            || (drifted && !round.spec.paused)
    };
    for name in names_of(round.members().filter(changed)) {
        round.edit(&name, |record| record.serial = serial);
        round.ledger.serial = serial;
    }
}

fn order(round: &Round<'_>, member: Member<'_>) -> Order {
    let action = match member.phase {
        Phase::Releasing | Phase::Released if member.keeps_data() => Action::SetAside,
        Phase::Releasing | Phase::Released => Action::DeleteData,
        Phase::Removed if round.is_read_live(member) => Action::Run,
        Phase::Quarantined | Phase::Removed => Action::Stop,
        _ if round.ledger.hibernated || round.ledger.is_stopped_for_trial(&member.name) => {
            Action::Stop
        }
        // No budget lets one of two voters go. The pause is announced instead.
        Phase::Stopping if round.ledger.voters() <= 2 || member.skips_budget() => {
            if member.is_static() { Action::Run } else { Action::Stop }
        }
        Phase::Stopping => Action::Evict,
        _ => Action::Run,
    };
    let publish = match member.phase {
        _ if action != Action::Run => Some(false),
        Phase::Recovering => None,
        _ if has_fenced_claims(round) => Some(false),
        Phase::Active | Phase::Restarting => Some(member.loss().is_none() || member.is_healthy()),
        Phase::Defragmenting => Some(round.ledger.voters() <= 2 || member.is_static()),
        _ => Some(false),
    };
    let config = config(round, member);
    Order {
        serial: member.serial,
        action,
        publish,
        interruption: Interruption::of(member.phase, action, &config),
        hang_up: member.hung_up_at.clone(),
        first_start: member.first_start.clone(),
        config,
    }
}

/// Only the ledger says that a member is fenced, until its claim is labelled as set aside. If status
/// were lost before that, the old cluster would start again and lack what the new one had been given.
fn has_fenced_claims(round: &Round<'_>) -> bool {
    let has_claims = round.config.medium == Medium::Disk && round.config.host.is_none();
    let is_unlabelled =
        |member: Member<'_>| member.cause == Some(Cause::Fenced) && member.phase != Phase::Released;
    has_claims && round.members().any(is_unlabelled)
}

/// A member keeps the configuration that it has until it is cleared for another.
fn config(round: &Round<'_>, member: Member<'_>) -> MemberConfig {
    let config = match member.config() {
        None if member.phase == Phase::Founding => {
            trial::config(round).unwrap_or_else(|| round.config.clone())
        }
        None => round.config.clone(),
        Some(has) if !round.is_cleared(member) => grown(has, round.config.size),
        Some(has) => MemberConfig {
            storage_class_name: has.storage_class_name.clone(),
            ..round.config.clone()
        },
    };
    MemberConfig { restart_reason: member.restart_reason.clone(), ..config }
}

/// A volume grows ahead of the restart that raises the quota, which stays as it is until then.
fn grown(has: &MemberConfig, size: Size) -> MemberConfig {
    let mut config = has.clone();
    if has.medium == Medium::Disk && has.host.is_none() && has.size < size {
        (config.size, config.etcd.quota) = (size, Some(has.quota()));
    }
    config
}

pub(crate) fn writes(round: &Round<'_>) -> Vec<MemberWrite> {
    let ours = round.members().filter(|member| !member.is_external());
    ours.flat_map(|member| writes_for(round, member)).flatten().collect()
}

fn writes_for(round: &Round<'_>, member: Member<'_>) -> [Option<MemberWrite>; 2] {
    let (name, role) = (|| member.name.clone(), member.role);
    let paused = round.spec.paused;
    let Some(object) = member.object else {
        let create = (!paused && member.phase != Phase::Released).then(|| MemberWrite::Create {
            name: name(),
            spec: EtcdMemberSpec {
                cluster: round.seen.cluster.metadata.name.clone().unwrap_or_default(),
                peer_url: member.peer_url(),
                node: member.place.node().map(str::to_owned),
                address: member.place.endpoint().map(|endpoint| endpoint.host.clone()),
                replicas: 1,
            },
            role,
            assignment: Box::new(assignment(member, Some(order(round, member)), None)),
        });
        return [create, None];
    };
    // The garbage collector took it for an orphan. It is made again under its real owner.
    let orphaned = member.is_terminating() && !member.is_owned();
    if !paused && (member.phase == Phase::Released || orphaned) {
        return [Some(MemberWrite::Drop { name: name() }), None];
    }

    let is_due = !paused && object.order().is_none_or(|has| has.serial < member.serial);
    let next_config = dry_run::is_wanted(round, member).then_some(&round.config);
    let assign = (is_due
        || object.view() != Some(&view(member))
        || object.next_config() != next_config)
        .then(|| {
            let order = if is_due { Some(order(round, member)) } else { object.order().cloned() };
            MemberWrite::Assign {
                name: name(),
                assignment: Box::new(assignment(member, order, next_config)),
            }
        });
    let held =
        member.is_owned() && labels::has_finalizer(&object.metadata, labels::MEMBERSHIP_FINALIZER);
    let claimed = Role::of(&object.metadata) == role && (held || member.is_terminating());
    [assign, (!paused && !claimed).then(|| MemberWrite::Claim { name: name(), role })]
}

fn view(member: Member<'_>) -> EtcdView {
    EtcdView { id: member.id, role: member.role, health: member.health, phase: member.phase }
}

fn assignment(member: Member<'_>, order: Option<Order>, next: Option<&MemberConfig>) -> Assignment {
    let selector = format!("{}={}", labels::MEMBER, member.name);
    Assignment {
        replicas: Some(1),
        selector: Some(selector),
        etcd: Some(view(member)),
        order,
        next_config: next.cloned().map(Box::new),
    }
}
