//! What a round decides between its reads and its writes. No I/O, so the simulator runs it too.

use std::collections::BTreeMap;

use jiff::Timestamp;
use quorate_core::{EtcdCluster, EtcdMember, Problem};
use quorate_etcd::Error;
use quorate_planner::{
    Arrived, Audit, Call, Hashes, Hosts, Look, Observed, Plan, Progress, Refusal, Silence,
    Silences, Target, Volume, ledger, needs_second_look, seeds, targets,
};

/// What etcd has said in one round.
#[derive(Default)]
pub struct Survey {
    pub look: Look,
    pub first_look: Option<Look>,
    pub silences: Silences,
    pub hashes: Option<Hashes>,
    /// Why no member could be probed.
    pub blind: Option<Problem>,
}

impl Survey {
    /// Whom to probe.
    pub fn targets<'a>(
        cluster: &'a EtcdCluster,
        members: &[&'a EtcdMember],
        hosts: &'a Hosts,
    ) -> Vec<Target<'a>> {
        [targets(cluster, members), seeds(cluster, hosts)].concat()
    }

    /// Takes in the answers of all targets. Returns whether they must be probed once more.
    pub fn add(&mut self, cluster: &EtcdCluster, targets: &[Target<'_>], look: Look) -> bool {
        let looks_again = self.first_look.is_none() && needs_second_look(cluster, targets, &look);
        match looks_again {
            true => self.first_look = Some(look),
            false => self.look = look,
        }
        looks_again
    }
}

/// All that one round has read.
pub struct Reading<'a> {
    pub cluster: &'a EtcdCluster,
    pub members: &'a [&'a EtcdMember],
    pub volumes: &'a [Volume],
    pub hosts: &'a Hosts,
    pub survey: &'a Survey,
    /// How much data each launcher has whose etcd does not answer yet.
    pub arrived: &'a BTreeMap<String, Arrived>,
    pub etcd_repository: Option<&'a str>,
}

/// What earlier rounds tell the planner about one EtcdCluster. Losing it costs only time.
#[derive(Default)]
pub struct Observer {
    uid: Option<String>,
    watching_since: Timestamp,
    pub audit: Audit,
    progress: Progress,
    silences: Silences,
    refusal: Option<Refusal>,
}

impl Observer {
    pub fn new(cluster: &EtcdCluster, now: Timestamp) -> Self {
        Self { uid: cluster.metadata.uid.clone(), watching_since: now, ..Self::default() }
    }

    /// False for a namesake of the EtcdCluster that it began with.
    pub fn watches(&self, cluster: &EtcdCluster) -> bool {
        self.uid == cluster.metadata.uid
    }

    pub fn plan(&mut self, reading: &Reading<'_>, now: Timestamp, random: u64) -> Plan {
        let Reading { cluster, members, volumes, hosts, survey, arrived, etcd_repository } =
            *reading;
        self.progress.note((cluster, members), &survey.look, arrived, now);
        // A short probe may end before the handshake has failed again.
        let mut before = std::mem::replace(&mut self.silences, survey.silences.clone());
        for (name, silence) in
            self.silences.iter_mut().filter(|(_, silence)| **silence == Silence::Timeout)
        {
            if let Some(tls @ Silence::Tls(_)) = before.remove(name) {
                *silence = tls;
            }
        }
        quorate_planner::plan(&Observed {
            cluster,
            members,
            volumes,
            hosts,
            look: &survey.look,
            first_look: survey.first_look.as_ref(),
            silences: &self.silences,
            hashes: survey.hashes.as_ref(),
            blind: survey.blind.as_ref(),
            refusal: self.refusal.as_ref(),
            progress: &self.progress,
            etcd_repository,
            now,
            watching_since: self.watching_since,
            random,
        })
    }

    /// A comparison of hashes counts only once the plan that it led to has been committed.
    pub fn note_commit(&mut self, survey: &Survey, now: Timestamp) {
        self.audit.note(&survey.look, survey.hashes.as_ref(), now);
    }

    /// Takes in how the round's call failed. `None` if it succeeded, or if there was none.
    pub fn note_failure(&mut self, failure: Option<(&Call, &Error)>, now: Timestamp) {
        let earlier = self.refusal.take();
        self.refusal = failure.map(|(call, error)| {
            Refusal::new(earlier, call, error.to_string(), *error == Error::Unhealthy, now)
        });
    }
}

/// How a round makes sure, before any effect, that nobody has decided anything since its read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Write the ledger by compare-and-swap.
    Write,
    /// Ask the API server whether the EtcdCluster is still as it was read.
    Confirm,
    /// The plan has no effect.
    Skip,
}

impl Commit {
    pub fn of(cluster: &EtcdCluster, plan: &Plan) -> Self {
        if plan.ledger != *ledger(cluster) {
            Self::Write
        } else if plan.call.is_some() || !plan.writes.is_empty() {
            Self::Confirm
        } else {
            Self::Skip
        }
    }
}
