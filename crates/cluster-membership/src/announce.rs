//! Events and log lines for what a round changed.

use quorate_core::{
    EtcdCluster, Ledger,
    condition::{
        self, AVAILABLE, BACKUP_READY, CONSISTENT, Condition, DEGRADED, READY, SINGLE_CLUSTER,
    },
};
use quorate_planner::{Decision, Plan, Step, because, ledger};
use quorate_runtime::Events;

#[derive(Debug, PartialEq)]
struct Note {
    warning: bool,
    reason: String,
    message: String,
}

/// `announced` is the last step that was, so that one which etcd makes us repeat is told once.
pub(crate) fn changes(
    events: &Events,
    cluster: &EtcdCluster,
    plan: &Plan,
    announced: &mut Option<Step>,
) {
    match &plan.decision {
        Decision::Step(step) if announced.as_ref() != Some(step) => {
            events.normal(cluster, step.reason(), &step.to_string());
            *announced = Some(step.clone());
        }
        Decision::Settled => *announced = None,
        Decision::Step(_) | Decision::Wait(_) => {}
    }
    for message in departures(ledger(cluster), &plan.ledger) {
        events.normal(cluster, "MemberLeft", &message);
    }
    let rebuilt = plan
        .ledger
        .recovery
        .as_ref()
        .filter(|it| it.done && Some(*it) != ledger(cluster).recovery.as_ref());
    if let Some(message) = rebuilt.and_then(|recovery| recovery.message.as_ref()) {
        events.warning(cluster, "Rebuilt", message);
    }
    for note in
        transitions(&ledger(cluster).conditions, &plan.ledger.conditions, plan.ledger.voters())
    {
        if note.warning {
            events.warning(cluster, &note.reason, &note.message);
        } else {
            events.normal(cluster, &note.reason, &note.message);
        }
    }
}

/// A member's record goes within seconds, so this is what remains of why it left.
fn departures(before: &Ledger, after: &Ledger) -> Vec<String> {
    let was_in = |name| before.member(name).is_some_and(|record| !record.is_removed());
    let left = after.members.iter().filter(|record| record.is_removed() && was_in(&record.name));
    left.filter_map(|it| {
        Some(format!("{} is no longer a member: {:?} ({})", it.name, it.cause?, because(it.cause?)))
    })
    .collect()
}

fn transitions(before: &[Condition], after: &[Condition], voters: usize) -> Vec<Note> {
    let became = |type_: &str, status: &str| {
        let now = condition::find(after, type_).filter(|now| now.status == status)?;
        let was = condition::find(before, type_);
        was.is_none_or(|was| (&was.status, &was.reason) != (&now.status, &now.reason))
            .then_some(now)
    };
    let mut notes: Vec<Note> = Vec::new();
    let mut note = |warning, reason: &str, message: &str| {
        if !notes.iter().any(|note| note.reason == reason) {
            notes.push(Note { warning, reason: reason.to_owned(), message: message.to_owned() });
        }
    };
    let refused = became(READY, "False").filter(|ready| ready.reason == "EtcdRefused");
    for fault in [
        became(SINGLE_CLUSTER, "False"),
        became(CONSISTENT, "False"),
        became(DEGRADED, "True"),
        became(BACKUP_READY, "False"),
        refused,
    ]
    .into_iter()
    .flatten()
    {
        note(true, &fault.reason, &fault.message);
    }
    let asked_for = became(READY, "False").filter(|ready| ready.reason == "Paused");
    for news in [became(AVAILABLE, "True"), became(READY, "True"), asked_for].into_iter().flatten()
    {
        note(false, &news.reason, &news.message);
    }
    if became(READY, "True").is_some() && voters.is_multiple_of(2) {
        note(
            true,
            "EvenSize",
            &format!(
                "{voters} voters survive no more failures than {}: use an odd number",
                voters.saturating_sub(1)
            ),
        );
    }
    notes
}

#[cfg(test)]
mod tests {
    use quorate_core::condition::Finding;

    use super::*;

    fn conditions(findings: &[(&str, bool, &str, &str)]) -> Vec<Condition> {
        let condition = |(type_, holds, reason, message): &(&str, bool, &str, &str)| {
            Finding::new(*holds, reason, *message).into_condition(
                type_,
                &[],
                None,
                jiff::Timestamp::UNIX_EPOCH,
            )
        };
        findings.iter().map(condition).collect()
    }

    fn told(before: &[Condition], after: &[Condition], voters: usize) -> Vec<(bool, String)> {
        transitions(before, after, voters)
            .into_iter()
            .map(|note| (note.warning, note.reason))
            .collect()
    }

    #[test]
    fn a_fault_is_told_once_though_two_conditions_show_it() {
        let split = |message| {
            conditions(&[
                (SINGLE_CLUSTER, false, "SplitBrain", message),
                (DEGRADED, true, "SplitBrain", ""),
            ])
        };
        assert_eq!(told(&[], &split("a"), 3), [(true, "SplitBrain".to_owned())]);
        assert_eq!(told(&split("a"), &split("b"), 3), []);
    }

    #[test]
    fn an_even_size_draws_a_warning() {
        let ready = conditions(&[(READY, true, "Ready", "")]);
        assert_eq!(told(&[], &ready, 3), [(false, "Ready".to_owned())]);
        assert_eq!(
            told(&[], &ready, 4),
            [(false, "Ready".to_owned()), (true, "EvenSize".to_owned())]
        );
    }
}
