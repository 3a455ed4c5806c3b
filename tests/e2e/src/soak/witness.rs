//! Follows status through a soak, and judges each stop and removal by what the soak knows to be down.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use quorate_core::{MemberRecord, Phase, quorum};
use serde_json::Value;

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
    /// Since when each member has had no Pod that runs etcd, as after an eviction.
    idle: BTreeMap<String, Timestamp>,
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
            let records = &status.ledger.members;
            lock(&shared).judge(records);
            let Ok(pods) = subject.member_pods() else { return Ok(()) };
            let (voters, mut seen) = (subject.locate(records, &pods), lock(&shared));
            seen.note_idle(records, &pods, Timestamp::now());
            if !voters.is_empty() {
                seen.voters = voters;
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
    /// A static pod is not among `pods`, and no drain stops it.
    fn note_idle(&mut self, records: &[MemberRecord], pods: &[Value], now: Timestamp) {
        let runs = |name: &str| {
            let pod = pods.iter().find(|pod| pod["metadata"]["name"] == name);
            pod.is_some_and(|pod| {
                pod["status"]["containerStatuses"][0]["state"]["running"].is_object()
            })
        };
        let idle = records.iter().filter(|it| it.place.endpoint().is_none() && !runs(&it.name));
        let since = |name| self.idle.get(name).copied().unwrap_or(now);
        self.idle = idle.map(|it| (it.name.clone(), since(&it.name))).collect();
    }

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
            let was_idle = self.idle.get(&step.name).is_some_and(|since| *since < step.since.0);
            if left < needed && !was_down(step) && !was_idle {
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

    /// `a` is stopped at second 60.
    fn records() -> [MemberRecord; 3] {
        [("a", "Stopping"), ("b", "Active"), ("c", "Active")].map(|(node, phase)| {
            let since = "1970-01-01T00:01:00.000000Z";
            from_value(json!({"name": node, "node": node, "role": "voter", "phase": phase, "since": since})).unwrap()
        })
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_stop_costs_nothing_only_if_its_member_did_not_run_before_it() {
        let pod = |state: &str| json!({"metadata": {"name": "a"}, "status": {"containerStatuses": [{"state": {state: {}}}]}});
        for (looks, violations) in [
            ([(50, "waiting"), (61, "waiting")], 0),
            ([(50, "running"), (61, "terminated")], 1),
            ([(50, "waiting"), (59, "running")], 1),
        ] {
            let mut seen = Seen { down: [("b".to_owned(), at(30))].into(), ..Seen::default() };
            for (second, state) in looks {
                seen.note_idle(&records(), &[pod(state)], at(second));
            }
            seen.judge(&records());
            assert_eq!(seen.violations.len(), violations, "{looks:?}");
        }
    }

    #[test]
    fn a_stop_is_wrong_only_beside_a_fault_that_could_have_been_noticed() {
        for (node, second, violations) in [("b", 30, 1), ("b", 55, 0), ("a", 30, 0)] {
            let down = [(node.to_owned(), at(second))].into();
            let mut seen = Seen { down, ..Seen::default() };
            seen.judge(&records());
            assert_eq!(seen.violations.len(), violations, "{node} at {second}");
        }
    }
}
