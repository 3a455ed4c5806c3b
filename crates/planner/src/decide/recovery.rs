//! Rebuilding after a lost quorum: try the source, fence every member, found a new cluster of one,
//! and let it grow.
//!
//! The incarnation stays, and with it the certificates and the Service. The new cluster has another
//! ID, so etcd itself refuses the old members.

use std::time::Duration;

use quorate_core::{
    Phase, Place, PodState, Problem, ProblemReason, Recovery, Survivor, Trial, recovered_at,
};

use super::naming::new_names;
use super::{founding, rewinding, upkeep};
use crate::assess::{
    Member, Round, names_of, obstacles::problem_of, origin, outage::outage, placement, trial,
};
use crate::decision::{Decision, Found, Step, Wait};
use crate::observe::Answer;

/// A restore adds as many in ten seconds.
const RECENT_REVISIONS: i64 = 100_000;
/// A fenced member that has not stopped after this long will need a person.
const STOP: Duration = Duration::from_secs(45);

/// Decides everything from the request until the new cluster has served.
pub(super) fn rebuild(round: &Round<'_>) -> Option<Decision> {
    match round.ledger.rebuilding() {
        Some(recovery) => Some(go_on(round, recovery)),
        None => accept(round).or_else(|| begin(round)),
    }
}

fn begin(round: &Round<'_>) -> Option<Decision> {
    if let Some(trial) = round.ledger.trial.as_ref().filter(|trial| trial.seed.is_some()) {
        // The old cluster serves meanwhile, and must not fill up.
        let room = || {
            round
                .quorum()
                .and_then(|_| upkeep::compact(round))
                .filter(|it| matches!(it, Decision::Step(_)))
        };
        return room().or_else(|| Some(try_source(round, trial)));
    }
    if !trial::is_due(round) {
        // No other rule may run, since one would give the founder its permit.
        let wait = || outage(round).unwrap_or(Wait::Unsettled).into();
        return round.ledger.trial.is_some().then(wait);
    }
    Some(match &round.ledger.trial {
        Some(trial) => try_source(round, trial),
        None => fence(round, origin::survivors(round.seen, &round.ledger)),
    })
}

fn fence(round: &Round<'_>, survivors: Vec<Survivor>) -> Decision {
    let Some(harmless) = trial::harmless(round, &survivors) else {
        let why =
            "it has voters that Quorate cannot stop: mend those, or restore into a new EtcdCluster";
        return Wait::RecoveryBlocked(why.to_owned()).into();
    };
    let mut founder = round.config.clone();
    match origin::choose(round.seen, &round.ledger, &survivors) {
        Ok(origin) => origin.apply(&mut founder),
        Err(why) => return Wait::RecoveryBlocked(why).into(),
    }
    if let Some(why) = placement::no_home(round, &founder) {
        return Wait::RecoveryBlocked(format!("no member is fenced: {why}")).into();
    }
    if let Some(seed) = &round.ledger.awaited_seed {
        let tried = round.seen.cluster.backup().and_then(|it| it.tried.as_ref());
        match tried.filter(|it| it.request == Some(seed.digest())) {
            Some(tried) if tried.passed => {}
            Some(tried) => {
                return Wait::RecoveryBlocked(format!("no member is fenced: {}", tried.message))
                    .into();
            }
            None => {
                return Wait::Rebuilding("snapshot-manager to try the backup".to_owned()).into();
            }
        }
    }
    let has_its_image =
        |it: &Member<'_>| it.config().is_some_and(|it| it.image() == founder.image());
    match round.members().filter(has_its_image).find_map(|it| it.cannot_recover()) {
        Some(problem) => Wait::RecoveryBlocked(format!("no member is fenced: {problem}")).into(),
        None => Step::Fence { survivors, harmless, rewind: None }.into(),
    }
}

fn try_source(round: &Round<'_>, trial: &Trial) -> Decision {
    let source = trial.source.as_deref().unwrap_or_default();
    let failure = |problem: &Problem| {
        let other =
            trial.survivors.iter().find(|it| !it.is_unusable() && !source.contains(&it.member));
        let other = other.map(|it| {
            format!(
                ". To use the data of {} instead, name it in requests.recover.member",
                it.member
            )
        });
        let why = format!(
            "{source} has failed its trial, so no member is fenced: {problem}{}",
            other.unwrap_or_default()
        );
        Wait::RecoveryBlocked(why).into()
    };
    let Some(founder) = trial::founder(round) else {
        if let Err(why) = origin::choose(round.seen, &round.ledger, &trial.survivors) {
            return Wait::RecoveryBlocked(why).into();
        }
        let read = trial::config(round).and_then(|it| it.survivor).filter(|it| !it.live);
        return match (founding::found_again(round), read.and_then(|it| round.member(&it.member))) {
            (Decision::Wait(Wait::BackingOff { problem: Some(problem), .. }), _) => {
                failure(&problem)
            }
            (Decision::Step(_), Some(member)) if !has_stopped(&member) => {
                awaits_stop(member).into()
            }
            (decision, _) => decision,
        };
    };

    let Some(config) = trial::config(round) else {
        return Step::AbandonFounding { failed: false }.into();
    };
    // What the founder has copied from memory may be all that is left, whatever the spec says by now.
    let holds_copy = config.survivor.as_ref().is_some_and(|it| it.live)
        && founder.config().is_some_and(|has| has.survivor == config.survivor);
    let is_outdated = founder.revision != Some(config.revision())
        || founder.is_deleted()
        || round.is_on_wrong_class(founder);
    if is_outdated && (!holds_copy || founder.problem().is_some()) {
        return Step::AbandonFounding { failed: false }.into();
    }
    // Members that were stopped for the trial do not wait for a store to come back.
    let has_failed = founder.problem().is_some_and(|it| {
        it.reason == ProblemReason::RestoreFailed
            || it.reason == ProblemReason::Interrupted && !trial.stopped.is_empty()
    });
    // Where nothing is stopped, the kubelet may go on trying.
    let is_stuck = match has_failed {
        true => !trial.stopped.is_empty() || trial.seed.is_some(),
        false => founder.pod() != PodState::Running && round.has_stalled(founder),
    };
    if founder.loss().is_some() || is_stuck {
        return Step::AbandonFounding { failed: true }.into();
    }
    // The founder's last init container has made the data.
    if founder.obeyed().is_some_and(|runtime| runtime.pod == PodState::Running) {
        let rewind = trial.seed.as_ref().and_then(|_| rewinding::fence(round));
        return rewind.unwrap_or_else(|| fence(round, trial.survivors.clone()));
    }
    match founder.problem() {
        Some(problem) if has_failed => failure(problem),
        _ => problem_of(round, Phase::Founding)
            .unwrap_or_else(|| Wait::Rebuilding(format!("{} to try {source}", founder.name)))
            .into(),
    }
}

fn has_stopped(member: &Member<'_>) -> bool {
    member.obeyed().is_some_and(|runtime| runtime.pod == PodState::Absent)
}

fn awaits_stop(source: Member<'_>) -> Wait {
    Wait::Rebuilding(format!("{} to stop, so that its data can be read", source.name))
}

fn go_on(round: &Round<'_>, recovery: &Recovery) -> Decision {
    if let Err(why) = origin::choose(round.seen, &round.ledger, &recovery.survivors) {
        return Wait::RecoveryBlocked(why).into();
    }
    if let Some(wait) = fencing(round, recovery) {
        return wait.into();
    }
    // This frees the node for the founder.
    let on_nodes = round.members().filter(|it| it.is_static() && it.phase == Phase::Removed);
    let on_nodes = names_of(on_nodes);
    if !on_nodes.is_empty() {
        return Step::SetAside(on_nodes).into();
    }
    let is_busy = |it: Member<'_>| it.is_static() && it.is_removed() && !it.is_left_behind();
    match founding::found_again(round) {
        Decision::Wait(Wait::Founding) => {
            Wait::Rebuilding("the first member to serve".to_owned()).into()
        }
        Decision::Wait(Wait::NoNode(_)) if round.members().any(is_busy) => {
            Wait::Rebuilding("the old data to be set aside".to_owned()).into()
        }
        decision => decision,
    }
}

/// Why the old cluster could still take a write, or its data cannot be read yet.
fn fencing(round: &Round<'_>, recovery: &Recovery) -> Option<Wait> {
    let fenced = || recovery.fenced.iter().filter_map(|name| round.member(name));
    if let Some(member) = fenced().find(|it| round.is_published(*it)) {
        return Some(Wait::Rebuilding(format!("{} to leave the client Service", member.name)));
    }
    let off = origin::request(round.seen, &round.ledger).map_or(&[][..], |it| &it.nodes_off);
    let is_off = |it: &Member<'_>| it.node.as_ref().is_some_and(|node| off.contains(node));
    let origin = round.config.survivor.as_ref();
    let is_origin = |it: &Member<'_>| origin.is_some_and(|origin| origin.member == it.name);
    if let Some(member) =
        fenced().find(|it| is_origin(it) && !has_stopped(it) && !round.is_read_live(*it))
    {
        return Some(awaits_stop(member));
    }
    let running: Vec<_> = fenced().filter(|it| !has_stopped(it) && !is_off(it)).collect();
    // Survivors that are copied while they run cannot be waited for.
    let others: Vec<_> = running.iter().filter(|it| !round.is_read_live(**it)).collect();
    (running.len() > recovery.harmless && !others.is_empty()).then(|| {
        let on = |it: &&Member<'_>| format!("{} on {}", it.name, it.node.as_deref().unwrap_or("no node"));
        let what = format!(
            "{} to stop. If a node is down, see that it stays off or is wiped, and name it in requests.recover.nodesOff",
            others.iter().map(on).collect::<Vec<_>>().join(", ")
        );
        match round.since(&recovery.since) < STOP {
            true => Wait::Rebuilding(what),
            false => Wait::RecoveryBlocked(format!("it still waits for {what}")),
        }
    })
}

/// Takes in the cluster that `static-pod-agent recover` has made, unless the old one serves too.
fn accept(round: &Round<'_>) -> Option<Decision> {
    let (old, incarnation) = (round.ledger.cluster_id?, round.ledger.incarnation.as_ref()?);
    let ports = round.config.host.as_ref()?.ports;
    let mut serving = round.seen.look.values().filter(|answer| answer.serves());
    let view: &Answer =
        serving.next().filter(|it| it.cluster_id != old && round.quorum().is_none())?;
    serving.all(|other| other.cluster_id == view.cluster_id).then_some(())?;
    // The member of an earlier recovery may come back from a dead node.
    let made = recovered_at(view.lone_name.as_ref()?, incarnation)?;
    let last = round.ledger.recovery.as_ref().map(|recovery| recovery.since.0.as_second());
    last.is_none_or(|last| last < made).then_some(())?;

    // Only the API's own etcd is recovered by hand. Unless this object was just written to that
    // very etcd, it is a stray, however long ago it was made.
    let written: i64 = round.seen.cluster.metadata.resource_version.as_ref()?.parse().ok()?;
    (0..RECENT_REVISIONS).contains(&view.revision.checked_sub(written)?).then_some(())?;

    let entry = view.list.as_ref()?.first()?;
    let nodes = round.seen.hosts.nodes.iter();
    let mut places =
        nodes.filter_map(|it| Some(Place::on_node(&it.name, it.address.as_ref()?, ports)));
    let place = places.find(|place| entry.is_at(place))?;
    let member = Found { name: new_names(round, 1).pop()?, id: entry.id, place };
    Some(Step::Accept { cluster_id: view.cluster_id, member }.into())
}
