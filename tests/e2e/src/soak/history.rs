//! Judges what clients and a watcher were told about the keys that they share.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

/// A history that takes longer fails too, since nothing is then known of it.
const PATIENCE: Duration = Duration::from_secs(120);

/// No value is written twice. A key that does not exist has 0.
pub(super) type Value = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Read(Value),
    Write(Value),
    Swap {
        from: Value,
        to: Value,
    },
    /// A swap that was refused, because the key did not have this value.
    Differs(Value),
}

/// Its times are in microseconds, on the clock of [`Event::seen`].
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub key: String,
    pub step: Step,
    pub sent: i64,
    /// A write with no answer may have happened, or may yet.
    pub answered: Option<i64>,
}

#[derive(Clone, Debug)]
pub(super) struct Event {
    pub key: String,
    pub value: Value,
    pub revision: i64,
    pub version: i64,
    pub seen: i64,
}

impl Step {
    fn written(self) -> Option<Value> {
        match self {
            Self::Write(to) | Self::Swap { to, .. } => Some(to),
            Self::Read(_) | Self::Differs(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
struct Register;

impl Model for Register {
    type State = Value;
    type Op = Step;
    type Metadata = ();

    fn init() -> Value {
        0
    }

    fn step(&now: &Value, step: &Step) -> (bool, Value) {
        let fits = match *step {
            Step::Read(value) | Step::Swap { from: value, .. } => value == now,
            Step::Differs(value) => value != now,
            Step::Write(_) => true,
        };
        (fits, step.written().unwrap_or(now))
    }
}

/// `events` must reach past the last answer in `calls`, and begin before the first call.
pub(super) fn judge(calls: &[Call], events: &[Event]) -> Result<()> {
    let delivered = in_order(events)?;
    let mut histories = BTreeMap::<_, Vec<Operation<Register>>>::new();
    let mut explained = 0;
    for call in calls {
        let written = call.step.written();
        let event = written.and_then(|value| delivered.get(&(call.key.as_str(), value)));
        explained += usize::from(event.is_some());
        // The watch settles a write with no answer. Left open, each would double the search.
        let Some(return_time) = call.answered.or(event.map(|it| it.seen)) else { continue };
        ensure!(written.is_none() || event.is_some(), "the watch missed {call:?}");
        let (call_time, op) = (call.sent, call.step);
        let operation = Operation { client_id: None, call_time, return_time, op, metadata: None };
        histories.entry(&call.key).or_default().push(operation);
    }
    ensure!(explained == events.len(), "the watch has a write that nobody made, or one twice");
    for (key, history) in histories {
        match check_operations_timeout(&history, PATIENCE) {
            CheckResult::Ok => {}
            CheckResult::Unknown => bail!("the history of {key} was not judged in {PATIENCE:?}"),
            CheckResult::Illegal => {
                let steps = history.iter().map(|it| (it.call_time, it.return_time, it.op));
                bail!("the history of {key} is not linearizable: {:?}", Vec::from_iter(steps))
            }
        }
    }
    Ok(())
}

/// Each event, by its key and value.
fn in_order(events: &[Event]) -> Result<HashMap<(&str, Value), &Event>> {
    let (mut revision, mut versions) = (0, HashMap::new());
    for event in events {
        ensure!(event.revision > revision, "the watch went from revision {revision} to {event:?}");
        let version = versions.insert(&event.key, event.version).unwrap_or(0);
        ensure!(event.version == version + 1, "the watch went from version {version} to {event:?}");
        revision = event.revision;
    }
    Ok(events.iter().map(|it| ((it.key.as_str(), it.value), it)).collect())
}

#[cfg(test)]
mod tests {
    use super::Step::{Differs, Read, Swap, Write};
    use super::*;

    /// One call after the other, each with whether it was answered.
    fn calls(steps: &[(Step, bool)]) -> Vec<Call> {
        let call = |(&(step, is_answered), turn): (_, i64)| Call {
            key: "a".to_owned(),
            step,
            sent: 10 * turn,
            answered: bool::then_some(is_answered, 10 * turn + 5),
        };
        steps.iter().zip(0..).map(call).collect()
    }

    fn events(values: &[Value]) -> Vec<Event> {
        let event = |(&value, version)| Event {
            key: "a".to_owned(),
            value,
            revision: 100 + version,
            version,
            seen: 1000,
        };
        values.iter().zip(1..).map(event).collect()
    }

    #[track_caller]
    fn fails(calls: &[Call], events: &[Event], words: &str) {
        let error = judge(calls, events).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    #[test]
    fn a_write_with_no_answer_may_happen_late_or_never() {
        let steps = [
            (Write(1), true),
            (Write(2), false),
            (Write(3), false),
            (Read(1), true),
            (Differs(1), true),
            (Swap { from: 2, to: 4 }, true),
            (Read(4), true),
        ];
        judge(&calls(&steps), &events(&[1, 2, 4])).unwrap();
    }

    #[test]
    fn a_stale_read_fails() {
        let steps = [(Write(1), true), (Write(2), true), (Read(1), true)];
        fails(&calls(&steps), &events(&[1, 2]), "not linearizable");
    }

    #[test]
    fn a_lost_write_fails_whether_or_not_the_watch_had_it() {
        let steps = [(Write(1), true), (Read(0), true)];
        fails(&calls(&steps), &events(&[1]), "not linearizable");
        fails(&calls(&steps), &[], "the watch missed");
    }

    #[test]
    fn a_swap_that_wins_or_loses_wrongly_fails() {
        let twice = [(Swap { from: 0, to: 1 }, true), (Swap { from: 0, to: 2 }, true)];
        fails(&calls(&twice), &events(&[1, 2]), "not linearizable");
        fails(&calls(&[(Write(1), true), (Differs(1), true)]), &events(&[1]), "not linearizable");
    }

    #[test]
    fn a_watch_that_skips_repeats_reorders_or_invents_fails() {
        let calls = calls(&[(Write(1), false), (Write(2), false), (Write(3), false)]);
        let all = events(&[1, 2, 3, 4]);
        let only = |picked: &[usize]| Vec::from_iter(picked.iter().map(|&at| all[at].clone()));
        judge(&calls, &only(&[0, 1, 2])).unwrap();
        fails(&calls, &only(&[0, 2]), "from version 1");
        fails(&calls, &only(&[0, 1, 1, 2]), "from revision 102");
        fails(&calls, &only(&[0, 1, 2, 1]), "from revision 103");
        fails(&calls, &all, "nobody made");
    }
}
