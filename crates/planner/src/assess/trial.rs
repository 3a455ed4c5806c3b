//! The first stage of a recovery, which can be called off.
//!
//! The founder is made while the old members still belong to the cluster, and builds its data
//! without a permit. Only a survivor whose volume it reads is stopped for that. Once its Pod runs,
//! the source is known to be good, and the old members are fenced.

use quorate_core::{
    Health, LossKind, Medium, MemberConfig, Phase, PodState, ProblemReason, Role, Seed, Survivor,
    Trial, quorum,
};

use super::agreement::Agreement;
use super::member::{Member, names_of};
use super::origin::Origin;
use super::round::Round;
use super::transitions::Event;
use super::{health, origin, rewind, transitions};
use crate::observe::ledger;

/// Brings the trial into line with the request and with what was seen.
pub(crate) fn record(round: &mut Round<'_>) {
    let sees_nothing = round.seen.blind.is_some() && round.ledger.outage.is_some();
    if round.spec.paused || sees_nothing || matches!(round.agreement, Agreement::Unsettled) {
        return;
    }
    note_unusable_source(round);
    note_unusable_log(round);
    round.ledger.awaited_seed = awaited_seed(round);
    let trial = of_rewind(round).or_else(|| next(round));
    let source = |trial: &Option<Trial>| trial.as_ref().and_then(|it| it.source.clone());
    if source(&trial) != source(&round.ledger.trial) {
        round.ledger.backoff = None;
    }
    if let Some(name) = founder(round).filter(|_| trial.is_none()).map(|it| it.name.clone()) {
        transitions::apply(round, &name, Event::CallOffTrial);
    }
    round.ledger.trial = trial;
    let stopped = stopped(round);
    round.ledger.trial.iter_mut().for_each(|trial| trial.stopped.clone_from(&stopped));
}

/// Static pods have no trial, but a key that does not fit must show before they are stopped.
fn awaited_seed(round: &Round<'_>) -> Option<Seed> {
    round.config.host.as_ref().filter(|_| is_due(round))?;
    let survivors = origin::survivors(round.seen, &round.ledger);
    let Origin::Snapshot(seed) = origin::choose(round.seen, &round.ledger, &survivors).ok()? else {
        return None;
    };
    let may_be_encrypted = round.spec.backup.as_ref().is_some_and(|it| it.encryption.is_some())
        || seed.identity_secret_name.is_some()
        || seed.file.as_ref().is_some_and(|file| file.ends_with(".age") || file.ends_with(".log"));
    may_be_encrypted.then_some(*seed)
}

/// The member that is trying the source.
pub(crate) fn founder<'r>(round: &'r Round<'_>) -> Option<Member<'r>> {
    round.ledger.trial.as_ref()?;
    // In the round in which the quorum returns, its list has already shown the founder missing.
    let before = |name| ledger(round.seen.cluster).member(name).map(|record| record.phase);
    let is_founder = |it: &Member<'r>| {
        it.phase == Phase::Founding
            || (it.phase == Phase::Removed && before(&it.record.name) == Some(Phase::Founding))
    };
    round.members().find(is_founder)
}

/// What that member is to run.
pub(crate) fn config(round: &Round<'_>) -> Option<MemberConfig> {
    let mut config = round.config.clone();
    source(round)?.apply(&mut config);
    Some(config)
}

fn source<'r>(round: &'r Round<'_>) -> Option<Origin<'r>> {
    origin::choose(round.seen, &round.ledger, &round.ledger.trial.as_ref()?.survivors).ok()
}

/// Whether a recovery is called for, and the old members have yet to be fenced.
pub(crate) fn is_due(round: &Round<'_>) -> bool {
    let is_out = matches!(round.agreement, Agreement::Silence)
        && round.seen.blind.is_none()
        && health::ready_majority(round).is_none();
    // A member that the trial has stopped no longer shows the proof that the policy acted on.
    let is_proven = || current(round).is_some_and(|it| !it.requested) || is_beyond_doubt(round);
    is_out
        && round.ledger.outage.is_some()
        && !round.ledger.hibernated
        && round.ledger.rebuilding().is_none()
        && (origin::request(round.seen, &round.ledger).is_some()
            || (round.spec.healing.recover_when_lost && is_proven()))
}

fn current<'r>(round: &'r Round<'_>) -> Option<&'r Trial> {
    round.ledger.trial.as_ref().filter(|it| Some(&it.outage) == round.ledger.outage.as_ref())
}

/// Whether no quorum can return, and there is no choice to make among the rest.
fn is_beyond_doubt(round: &Round<'_>) -> bool {
    // A Pod on a node that is cut off may serve on, whatever has become of its claim or its object.
    let is_gone = |it: &Member<'_>| {
        let has_ended = |kind| match kind {
            LossKind::DataMissing | LossKind::DataCorrupt | LossKind::DataForeign => true,
            _ => !matches!(it.pod(), PodState::Running | PodState::Terminating),
        };
        it.health == Health::Silent && it.loss().is_some_and(|loss| has_ended(loss.kind))
    };
    let (gone, rest): (Vec<_>, Vec<_>) = round.voters().partition(is_gone);
    // A learner's promotion may have landed unseen.
    let unseen =
        round.members().filter(|it| it.role == Some(Role::Learner) && !is_gone(it)).count();
    let voters = round.ledger.voters() + unseen;

    // So may a removal, and then the rest may be a quorum that has yet to elect, or is out of sight.
    let unlisted = gone.iter().filter(|it| it.is_leaving()).count();
    round.ledger.cluster_id.is_some()
        && voters - gone.len() < quorum::of(voters - unlisted)
        && (rest.len() <= 1 || rest.iter().all(|it| it.answer.is_some()))
}

/// How many old members may run on without making a quorum. None if those of others could make one.
pub(crate) fn harmless(round: &Round<'_>, survivors: &[Survivor]) -> Option<usize> {
    // A removal may have landed unseen.
    let leaving = round.voters().filter(|it| it.is_leaving()).count();
    let voters = round.ledger.voters().max(survivors.len()).saturating_sub(leaving).max(1);
    let strangers = round.ledger.strangers.iter().filter(|it| it.role == Role::Voter).count();
    (quorum::of(voters) - 1).checked_sub(strangers).filter(|_| round.externals().next().is_none())
}

fn next(round: &Round<'_>) -> Option<Trial> {
    // A static founder needs the node of an old member, so it cannot start beside them.
    if !is_due(round) || round.config.host.is_some() {
        return None;
    }
    let (before, survivors) = (current(round), survivors(round));
    harmless(round, &survivors)?;
    let has_no_room = founder(round).and_then(|it| it.problem()).is_some_and(|problem| {
        matches!(problem.reason, ProblemReason::Unschedulable | ProblemReason::Rejected)
    });
    Some(Trial {
        outage: round.ledger.outage.clone()?,
        seed: None,
        requested: origin::request(round.seen, &round.ledger).is_some(),
        source: origin::choose(round.seen, &round.ledger, &survivors).ok().map(|it| it.name()),
        survivors,
        stopped: Vec::new(),
        crowded: has_no_room || before.is_some_and(|it| it.crowded),
    })
}

fn of_rewind(round: &Round<'_>) -> Option<Trial> {
    let (ticket, seed) = rewind::open(round).filter(|_| rewind::can_be_tried(round))?;
    harmless(round, &[])?;
    // The old members' Pods free their nodes and their share of a quota, but not their claims.
    let has_no_room = founder(round).and_then(|it| it.problem()).is_some_and(|problem| {
        let is_about_claims =
            ["volume", "storage"].iter().any(|word| problem.message.to_lowercase().contains(word));
        matches!(problem.reason, ProblemReason::Unschedulable | ProblemReason::Rejected)
            && !is_about_claims
    });
    Some(Trial {
        outage: ticket.clone(),
        seed: Some(seed.clone()),
        requested: true,
        source: Some(Origin::Snapshot(seed.clone().into()).name()),
        survivors: Vec::new(),
        stopped: Vec::new(),
        crowded: has_no_room
            || round.ledger.trial.as_ref().is_some_and(|it| it.crowded && it.outage == *ticket),
    })
}

/// The policy has nobody to ask, and the store may have gone with the same nodes.
fn note_unusable_log(round: &mut Round<'_>) {
    let has_seed = |it: &Member<'_>| it.config().is_some_and(|config| config.seed.is_some());
    let is_failing = |it: Member<'_>| it.problem().is_some() || round.has_stalled(it);
    let tried = round.seen.cluster.backup().and_then(|it| it.tried.as_ref());
    let has_failed = founder(round).filter(has_seed).is_some_and(is_failing)
        || tried.is_some_and(|it| !it.passed && round.ledger.awaited_seed.is_some());
    if has_failed
        && round.ledger.outage.is_some()
        && origin::request(round.seen, &round.ledger).is_none()
    {
        round.ledger.log_passed_over.clone_from(&round.ledger.outage);
    }
}

/// A member that is stopped shows neither its revision nor its damage, so both are remembered.
fn survivors(round: &Round<'_>) -> Vec<Survivor> {
    let found = origin::survivors(round.seen, &round.ledger);
    let Some(trial) = current(round) else { return found };
    let mut known = trial.survivors.clone();
    known.retain(|old| old.live || found.iter().any(|new| new.member == old.member));
    for new in found {
        let is_news = new.revision.is_some() || new.flaw.is_some();
        match known.iter_mut().find(|old| old.member == new.member) {
            Some(old) if is_news && !old.is_unusable() => *old = new,
            None if is_news || trial.source.is_none() => known.push(new),
            _ => {}
        }
    }
    origin::rank(&mut known);
    known
}

/// After a failure they all run again, so that the old cluster can come back until the next try.
fn stopped(round: &Round<'_>) -> Vec<String> {
    let is_resting = round.ledger.backoff.as_ref().is_some_and(|it| it.until.0 > round.now);
    let Some(source) = source(round).filter(|_| !is_resting) else { return Vec::new() };
    let is_read = |it: &Member<'_>| matches!(source, Origin::Survivor(read) if !read.live && read.member == it.name);
    let is_crowded = round.ledger.trial.as_ref().is_some_and(|trial| trial.crowded);
    let loses_nothing = |it: &Member<'_>| match (round.config.medium, it.loss()) {
        (Medium::Disk, loss) => loss.is_none_or(|loss| loss.kind != LossKind::VolumeDeleted),
        (Medium::Memory, loss) => loss.is_some(),
    };
    let old = round.members().filter(|it| it.phase != Phase::Founding && !it.is_removed());
    names_of(old.filter(|it| is_read(it) || (is_crowded && loses_nothing(it))))
}

/// A founder's verdict goes with the founder, and must keep that source from being chosen again.
fn note_unusable_source(round: &mut Round<'_>) {
    let verdict = round.members().filter(|it| it.phase == Phase::Founding).find_map(|founder| {
        let loss = founder.loss().filter(|loss| loss.kind == LossKind::SourceUnusable)?;
        Some((&founder.config()?.survivor.as_ref()?.member, loss))
    });
    let Some((source, loss)) = verdict.map(|(name, loss)| (name.clone(), loss.clone())) else {
        return;
    };
    let tried = round.ledger.trial.iter_mut().flat_map(|it| &mut it.survivors);
    let fenced = round.ledger.recovery.iter_mut().filter(|it| !it.done);
    for survivor in tried.chain(fenced.flat_map(|it| &mut it.survivors)) {
        if survivor.member == source {
            survivor.flaw = Some(loss.clone());
        }
    }
}
