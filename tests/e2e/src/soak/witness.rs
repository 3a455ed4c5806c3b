//! Follows status through a soak, and judges each stop and removal by what the soak knows to be down.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use quorate_core::{MemberRecord, Phase, quorum};

use super::subject::{Subject, Voter};
use crate::Background;
use crate::waiting::lock;

/// A step may rest on a look that was taken this long before it. A newer fault is bad luck.
const NOTICE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(super) struct Seen {
    /// Kept through an outage of the API.
    pub voters: Vec<Voter>,
    /// Since when each node has been down.
    down: BTreeMap<String, Timestamp>,
    judged: BTreeSet<(String, Timestamp)>,
    violations: Vec<String>,
}

pub(super) struct Witness {
    pub seen: Arc<Mutex<Seen>>,
    thread: Background,
}

impl Witness {
    pub fn start(subject: &Subject) -> Result<Self> {
        let seen = Arc::new(Mutex::new(Seen { voters: subject.voters()?, ..Seen::default() }));
        let (subject, shared) = (subject.clone(), Arc::clone(&seen));
        let thread = Background::repeat(Duration::from_millis(250), move || {
            let Some(status) = subject.get().ok().and_then(|it| it.status) else { return Ok(()) };
            lock(&shared).judge(&status.ledger.members);
            if let Some(voters) =
                subject.locate(&status.ledger.members).ok().filter(|it| !it.is_empty())
            {
                lock(&shared).voters = voters;
            }
            Ok(())
        });
        Ok(Self { seen, thread })
    }

    pub fn is_down(&self, node: &str) {
        lock(&self.seen).down.entry(node.to_owned()).or_insert_with(Timestamp::now);
    }

    pub fn all_may_be_up(&self) {
        lock(&self.seen).down.clear();
    }

    pub fn check(&self) -> Result<()> {
        let violations = &lock(&self.seen).violations;
        ensure!(violations.is_empty(), "a step cost the quorum: {violations:?}");
        Ok(())
    }

    /// Returns how many steps it has judged.
    pub fn finish(self) -> Result<usize> {
        self.check()?;
        self.thread.finish()?;
        Ok(lock(&self.seen).judged.len())
    }
}

impl Seen {
    fn judge(&mut self, records: &[MemberRecord]) {
        let voters: Vec<_> = records.iter().filter(|it| it.is_voter()).collect();
        for step in voters.iter().filter(|it| matches!(it.phase, Phase::Stopping | Phase::Removing))
        {
            if !self.judged.insert((step.name.clone(), step.since.0)) {
                continue;
            }
            let was_down = |it: &MemberRecord| {
                let since = it.node.as_ref().and_then(|node| self.down.get(node));
                since.is_some_and(|since| *since + NOTICE < step.since.0)
            };
            let is_up = |it: &MemberRecord| {
                !was_down(it) && it.phase != Phase::Stopping && it.name != step.name
            };
            let left = voters.iter().filter(|it| is_up(it)).count();
            let needed = quorum::of(voters.len() - usize::from(step.phase == Phase::Removing));
            if left < needed && !was_down(step) {
                self.violations.push(format!(
                    "{} went to {:?}, which left {left} of {needed}",
                    step.name, step.phase
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_stop_is_wrong_only_beside_a_fault_that_could_have_been_noticed() {
        let record = |node: &str, phase: &str| {
            let since = "1970-01-01T00:01:00.000000Z";
            from_value(json!({"name": node, "node": node, "role": "voter", "phase": phase, "since": since})).unwrap()
        };
        let records = [record("a", "Stopping"), record("b", "Active"), record("c", "Active")];
        for (node, second, violations) in [("b", 30, 1), ("b", 55, 0), ("a", 30, 0)] {
            let down = [(node.to_owned(), Timestamp::from_second(second).unwrap())].into();
            let mut seen = Seen { down, ..Seen::default() };
            seen.judge(&records);
            assert_eq!(seen.violations.len(), violations, "{node} at {second}");
        }
    }
}
