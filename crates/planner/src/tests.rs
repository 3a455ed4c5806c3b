//! Each test tells a story to the planner, and says what it must decide.

mod adopting;
mod agreeing;
mod backing_up;
mod directing;
mod downgrading;
mod draining;
mod evidence;
mod forecasts;
mod founding;
mod handing_back;
mod inheriting;
mod joining;
mod outlasting;
mod placing;
mod recovering;
mod relinking;
mod repairing;
mod rewinding;
mod room;
mod rotating;
mod space;
mod spreading;
mod stopping;
mod story;
mod truth;

use quorate_core::{Action, Cause, LossKind, Phase, PodState, ProblemReason, Role, condition::*};
use story::{Story, awaits, check, in_memory, joiner_awaits, voters, waits};

use crate::{Awaited, Decision, JoinAwaits, Step};

const GRACE: i64 = 300;

fn remove(name: &str, cause: Cause) -> Step {
    Step::Remove(name.to_owned(), cause)
}

fn unpublish(name: &str, cause: Cause) -> Step {
    Step::Unpublish(vec![(name.to_owned(), cause)])
}

fn stop(name: &str, cause: Cause) -> Step {
    Step::Stop(name.to_owned(), cause)
}

fn move_leader(from: &str, to: &str) -> Step {
    Step::MoveLeader { from: from.to_owned(), to: to.to_owned() }
}

/// After the Service has dropped those that were unpublished.
fn drained(story: Story) -> Story {
    story.round().after(2)
}

/// The members that these steps restart, in order.
fn restarted(steps: &[Step]) -> Vec<&str> {
    steps
        .iter()
        .filter_map(|it| if let Step::Restart(name) = it { Some(&**name) } else { None })
        .collect()
}

fn keep(name: &str) -> Step {
    Step::Keep(name.to_owned())
}

fn release(name: &str) -> Step {
    Step::Release(vec![name.to_owned()])
}

fn set_aside(name: &str) -> Step {
    Step::SetAside(vec![name.to_owned()])
}

fn quarantine(name: &str) -> Step {
    Step::Quarantine(vec![name.to_owned()])
}

#[test]
fn a_settled_cluster_causes_no_write_until_its_database_has_moved_by_a_tenth() {
    let story = voters(3).after(3600).database(1090);
    let plan = story.plan();
    assert_eq!((plan.decision, plan.writes, plan.call), (Decision::Settled, vec![], None));
    assert_eq!(&plan.ledger, story.ledger());
    assert_eq!(story.database(1100).round().record("a").db_size, Some(1100));
}

#[test]
fn a_pause_reports_a_loss_and_does_nothing_about_it() {
    let story = voters(3).spec(|spec| spec.paused = true).lost("b", LossKind::DataMissing);
    waits(&story, "Paused");
    assert_eq!(story.round().says(DEGRADED), Some(true));
}

#[test]
fn an_order_that_a_slower_writer_delivered_is_overtaken() {
    let story = voters(3).stale_order("b", Action::Stop, 99).round();
    assert_eq!((story.order("b").action, story.order("b").serial), (Action::Run, 100));
}
