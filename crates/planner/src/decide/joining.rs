//! Bringing members in: prepare, add as a learner, permit the first start, promote.
//!
//! A joiner's Pod is made first and waits in the launcher, so that its start overlaps the wait that
//! etcd forces between changes. etcd refuses a joiner whose peers are not exactly the live list, so
//! they are set with its permit and follow the list until it first answers.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Cause, FirstStart, Phase, PodState, ProblemReason, Role, Version, quorum};

use super::naming::new_names;
use super::room;
use crate::assess::obstacles::{awaits_flags, backing_off, problem_of};
use crate::assess::{Member, Round, headcount, listing, names_of, placement};
use crate::decision::{Decision, JoinAwaits, Step, Wait};

/// A starting etcd opens its peer port, asks every listed member for its version, and only then
/// answers. So two that start together wait 7 s for each other, unless one has this head start.
const HEAD_START: Duration = Duration::from_millis(1500);
/// How long a joiner keeps its turn while its Pod has yet to run.
const SLOW_POD: Duration = Duration::from_secs(10);

/// How long a node that reports a problem may keep a joiner, while another node is free or nobody needs it.
const NODE_PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn prepare_members(round: &Round<'_>) -> Option<Decision> {
    let wanted = headcount::wanted(round);
    // The budget counts a joiner as a voter, and might then never let a leaving member be evicted.
    let awaits_eviction = round.voters().any(|it| it.is_leaving() && it.is_stepping_down());
    if wanted == 0 || awaits_eviction || round.joiners().next().is_some() {
        return None;
    }
    if let Some(wait) = backing_off(round).or_else(|| awaits_flags(round)) {
        return Some(wait.into());
    }
    let room = placement::room(round);
    if room == 0 {
        // The node of a member that is on its way out will be free in a moment.
        let frees_one = |it: Member<'_>| {
            let is_held =
                it.phase == Phase::Removed && !round.voters().all(|voter| voter.is_healthy());
            (it.is_leaving() || it.is_removed())
                && !is_held
                && it.host().is_some_and(|it| it.selected && it.ready)
        };
        return (!round.members().any(frees_one)).then(|| Wait::NoNode(wanted).into());
    }
    // An etcd that runs with someone else's flags takes only one learner.
    let versions = round.voters().map(|voter| {
        let is_ours = !voter.is_external() && voter.revision.is_some() && !voter.lacks_launcher();
        voter.version.filter(|_| is_ours).map_or(1, Version::max_learners)
    });
    let slots = versions.fold(round.config.version.max_learners(), usize::min);
    let taken =
        round.ledger.strangers.iter().filter(|stranger| stranger.role == Role::Learner).count();
    if slots <= taken {
        return Some(Wait::Strangers(round.ledger.strangers.clone()).into());
    }

    let members = new_names(round, wanted.min(slots - taken).min(room));
    let mut peers = listing::listed_peers(round)?;
    peers.extend(placement::newcomers(round, &members).into_iter().map(|(peer, _)| peer));
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    let going =
        round.members().filter(|member| member.is_removed() || headcount::is_going(round, *member));
    let mut replaces = names_of(going);
    let staying = round.own_voters().filter(|voter| !headcount::is_going(round, *voter));
    if staying.count() == round.target() {
        replaces.extend(names_of(headcount::least_needed(round, 1)));
    }
    let destination = round.ledger.moving().map(|moving| moving.to.clone());
    let first_start = FirstStart { token: None, peers, permit: None, replaces, destination };
    Some(Step::Prepare { members, first_start }.into())
}

pub(super) fn abandon_join(round: &Round<'_>) -> Option<Decision> {
    let abandon = |member: Member<'_>, failed| {
        Some(Step::AbandonJoin { member: member.name.clone(), failed }.into())
    };
    for joiner in round.joiners() {
        if joiner.is_deleted()
            || (joiner.is_for_move() && round.ledger.moving().is_none())
            || has_lost_its_node(round, joiner)
            || round.is_outdated(joiner)
            || round.is_on_wrong_class(joiner)
        {
            return abandon(joiner, false);
        }
        let overdue = joiner.phase == Phase::Joining && round.has_stalled(joiner);
        let cannot_start = joiner.pod() != PodState::Running && joiner.problem().is_some();
        let has_choice =
            || joiner.is_static() && joiner.phase == Phase::Preparing && placement::room(round) > 0;
        let is_misplaced = (cannot_start || room::is_short(round, joiner))
            && round.witnessed(&joiner.since) >= NODE_PATIENCE
            && (joiner.is_for_move() || has_choice());
        // A joiner in memory that landed on a cordoned node would only be replaced in its turn.
        let is_misplaced =
            is_misplaced || (round.is_threatened(joiner) && joiner.role != Some(Role::Voter));
        // The scheduler may have chosen a dead node before Kubernetes knew.
        let is_hopeless = joiner.start_problem() == Some(ProblemReason::DataRefused)
            || (joiner.is_node_down() && !joiner.is_healthy());
        if joiner.loss().is_some()
            || is_hopeless
            || is_misplaced
            || (overdue && !has_caught_up(round, joiner))
        {
            return abandon(joiner, true);
        }
    }
    let spare =
        round.joiners().min_by_key(|joiner| (joiner.is_healthy(), joiner.role.is_some()))?;
    abandon(spare, false).filter(|_| round.joiners().count() > headcount::wanted(round))
}

/// Whether its node is retired, is dead before it was listed, or has got a member from kubeadm.
fn has_lost_its_node(round: &Round<'_>, joiner: Member<'_>) -> bool {
    joiner.is_node_retired()
        || (joiner.role.is_none() && joiner.host().is_some_and(|node| !node.ready))
        || round.ledger.has_stranger_at(&joiner.place)
}

fn has_caught_up(round: &Round<'_>, learner: Member<'_>) -> bool {
    learner.is_healthy()
        && round.seen.look.get(&learner.name).is_some_and(|answer| answer.caught_up)
}

/// Each member is granted to one Pod, once. A Pod that has a node will not be swapped for another.
pub(super) fn permit_first_start(round: &Round<'_>) -> Option<Decision> {
    let is_one_starting = round.joiners().any(|it| has_head_start(round, it));
    let grant = |member: Member<'_>| {
        let start = member.first_start.as_ref().filter(|start| start.permit.is_none())?;
        let runtime = member.obeyed().filter(|runtime| runtime.loss.is_none())?;
        let may_start = match member.phase {
            Phase::Joining => {
                round.quorum().is_some() && !list_is_about_to_change(round) && !is_one_starting
            }
            Phase::Founding | Phase::Active | Phase::Restarting => start.token.is_some(),
            _ => false,
        };
        let has_node = matches!(runtime.pod, PodState::Starting | PodState::Running);
        Some((member.name.clone(), runtime.pod_uid.clone()?)).filter(|_| may_start && has_node)
    };
    let founders = round.members().filter(|member| !member.is_joining()).filter_map(grant);
    let joiners = round.joiners().filter_map(|joiner| Some((joiner.pod(), grant(joiner)?)));
    let joiner = joiners.min_by_key(|(pod, _)| *pod != PodState::Running).map(|(_, it)| it);
    let pods: Vec<_> = founders.chain(joiner).collect();
    (!pods.is_empty()).then(|| Step::Permit(pods).into())
}

/// It counts from when the Pod runs, since one that is slow to would use it up.
fn has_head_start(round: &Round<'_>, joiner: Member<'_>) -> bool {
    let began = round.seen.progress.began(&joiner.name).map(MicroTime);
    let is_fresh = match began {
        None if joiner.pod() == PodState::Starting => round.since(&joiner.since) < SLOW_POD,
        _ => round.since(began.as_ref().unwrap_or(&joiner.since)) < HEAD_START,
    };
    joiner.first_start.is_some() && !joiner.is_blank() && is_fresh
}

/// A start that races a change of the list fails, and the kubelet is slow to try again.
fn list_is_about_to_change(round: &Round<'_>) -> bool {
    let adding = round.joiners().any(|joiner| joiner.phase == Phase::Preparing)
        && round.voters().all(|voter| voter.is_healthy());
    let giving_up = round.members().any(|it| it.role == Some(Role::Learner) && it.is_leaving());
    adding || giving_up
}

fn waiting(round: &Round<'_>, joiner: Member<'_>, awaits: JoinAwaits) -> Decision {
    problem_of(round, joiner.phase)
        .filter(|_| !joiner.is_for_move())
        .unwrap_or_else(|| Wait::Joining { member: joiner.name.clone(), awaits })
        .into()
}

pub(super) fn add_learner(round: &Round<'_>) -> Option<Decision> {
    let joiner = round.joiners().find(|joiner| joiner.phase == Phase::Preparing)?;
    // A static pod's launcher runs only once its agent has found the node clean.
    let has_node = !joiner.is_static() || joiner.pod() == PodState::Running;
    if !joiner.is_certified()
        || !has_node
        || joiner.obeyed().is_none_or(|runtime| runtime.loss.is_some())
    {
        return Some(waiting(round, joiner, JoinAwaits::CertificatesAndVolume));
    }
    // etcd wants the healthy voters to be a quorum even with one more. Older patches want them all.
    let healthy = round.voters().filter(Member::is_healthy).count();
    let too_few = healthy < round.voters().count().min(quorum::of(round.ledger.voters() + 1));
    let unsettled =
        too_few || round.members().any(|it| it.role.is_some() && headcount::is_going(round, it));
    if unsettled
        || round.quorum()?.list.iter().any(|entry| listing::is_abandoned_learner(round, entry))
    {
        return Some(waiting(round, joiner, JoinAwaits::BrokenVoters));
    }
    if round.voters().any(|voter| voter.cause == Some(Cause::Relink)) {
        return Some(waiting(round, joiner, JoinAwaits::Relink));
    }
    Some(Step::AddLearner(joiner.name.clone()).into())
}

pub(super) fn promote_learner(round: &Round<'_>) -> Option<Decision> {
    let learners = round.joiners().filter(|joiner| joiner.phase == Phase::Joining);
    let learner = learners.max_by_key(|learner| has_caught_up(round, *learner))?;
    if !has_caught_up(round, learner) {
        let awaits = if learner.is_healthy() { JoinAwaits::CatchUp } else { JoinAwaits::Start };
        return Some(waiting(round, learner, awaits));
    }
    // A promotion may raise the quorum, which must not then hang on a voter that is being stopped.
    let voters = round.ledger.voters();
    let dependable = round.voters().filter(Member::is_dependable).count();
    if dependable + 1 < quorum::of(voters + 1) && quorum::of(voters + 1) > quorum::of(voters) {
        return Some(waiting(round, learner, JoinAwaits::HealthyVoters));
    }
    if awaits_budget(round, learner) {
        return Some(waiting(round, learner, JoinAwaits::Budget));
    }
    Some(Step::Promote(learner.name.clone()).into())
}

/// A promotion that raises the quorum must not get ahead of the budget, unless it is a repair.
fn awaits_budget(round: &Round<'_>, learner: Member<'_>) -> bool {
    let voters = round.ledger.voters();
    let needed = quorum::of(voters + 1);
    let is_hurt = |member: Member<'_>| {
        use Cause::{DataLost, DataSuspect, Diverged, Silent, Unlisted};
        let by_fault =
            matches!(member.cause, Some(DataLost | DataSuspect | Silent | Diverged | Unlisted));
        (by_fault && !member.is_left_behind())
            || (member.is_voter() && (!member.is_healthy() || member.loss().is_some()))
    };
    // The budget cannot count old members.
    let is_counted = round.spec.budget.enabled && round.externals().next().is_none();
    if !is_counted || needed == quorum::of(voters) || round.members().any(is_hurt) {
        return false;
    }
    let budget = round.seen.cluster.budget();
    let covered =
        budget.and_then(|budget| budget.min_available).is_some_and(|least| least >= needed);
    let labelled = learner.runtime().is_some_and(|runtime| runtime.role.is_some());
    !(covered && labelled) && budget.is_none_or(|budget| budget.problem.is_none())
}
