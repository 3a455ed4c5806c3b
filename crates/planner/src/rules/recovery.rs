//! Rebuilding after a lost quorum: fence every member, found a new cluster of one, and let it grow.
//!
//! The incarnation stays, and with it the certificates and the Service. The new cluster has another
//! ID, so etcd itself refuses the old members.

use std::time::Duration;

use quorate_core::{
    Health, LossKind, Phase, Place, PodState, Recovery, Role, quorum, recovered_at,
};

use super::{founding, new_names};
use crate::{
    Answer, Decision, Found, Step, Wait, agreement::Agreement, member::Member, origin, round::Round,
};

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
    let is_out = matches!(round.agreement, Agreement::Silence) && round.seen.blind.is_none();
    round.ledger.outage.as_ref().filter(|_| is_out && !round.ledger.hibernated)?;
    let is_asked = origin::request(round.seen, &round.ledger).is_some();
    if !(is_asked || (round.spec.healing.recover_when_lost && is_beyond_doubt(round))) {
        return None;
    }
    let survivors = origin::survivors(round.seen, &round.ledger);
    // A removal may have landed unseen.
    let leaving = round.voters().filter(|it| it.is_leaving()).count();
    let voters = round.ledger.voters().max(survivors.len()).saturating_sub(leaving).max(1);
    let strangers = round.ledger.strangers.iter().filter(|it| it.role == Role::Voter).count();
    let harmless = (quorum::of(voters) - 1).checked_sub(strangers);
    let blocked = |why: String| Some(Wait::RecoveryBlocked(why).into());
    let Some(harmless) = harmless.filter(|_| round.externals().next().is_none()) else {
        return blocked(
            "it has voters that Quorate cannot stop: mend those, or restore into a new EtcdCluster"
                .to_owned(),
        );
    };
    match origin::choose(round.seen, &round.ledger, &survivors) {
        Ok(_) => Some(Step::Fence { survivors, harmless }.into()),
        Err(why) => blocked(why),
    }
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
    round.ledger.cluster_id.is_some()
        && voters - gone.len() < quorum::of(voters)
        && (rest.len() <= 1 || rest.iter().all(|it| it.answer.is_some()))
}

fn go_on(round: &Round<'_>, recovery: &Recovery) -> Decision {
    if let Err(why) = origin::choose(round.seen, &round.ledger, &recovery.survivors) {
        return Wait::RecoveryBlocked(why).into();
    }
    if let Some(wait) = fencing(round, recovery) {
        return wait.into();
    }
    // That only moves the data aside, and frees the node for the founder.
    let on_nodes = round.members().filter(|it| it.is_static() && it.phase == Phase::Removed);
    let on_nodes: Vec<_> = on_nodes.map(|member| member.name.clone()).collect();
    if !on_nodes.is_empty() {
        return Step::Release(on_nodes).into();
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
    let has_stopped =
        |it: &Member<'_>| it.obeyed().is_some_and(|runtime| runtime.pod == PodState::Absent);
    let is_off = |it: &Member<'_>| it.node.as_ref().is_some_and(|node| off.contains(node));
    let origin = round.config.survivor.as_ref();
    let is_origin = |it: &Member<'_>| origin.is_some_and(|origin| origin.member == it.name);
    if let Some(member) =
        fenced().find(|it| is_origin(it) && !has_stopped(it) && !round.is_read_live(*it))
    {
        return Some(Wait::Rebuilding(format!(
            "{} to stop, so that its data can be read",
            member.name
        )));
    }
    let running: Vec<_> = fenced().filter(|it| !has_stopped(it) && !is_off(it)).collect();
    // Those that are read while they run cannot be waited for.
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
    let place = places.find(|place| entry.peer_urls.contains(&place.peer_url))?;
    let member = Found { name: new_names(round, 1).pop()?, id: entry.id, place };
    Some(Step::Accept { cluster_id: view.cluster_id, member }.into())
}
