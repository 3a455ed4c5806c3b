//! Clients that go to each member in turn, published or not, and check every answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::subject::{Subject, Voter};
use super::witness::{Seen, Witness};
use crate::etcd::{Credentials, Etcd};
use crate::waiting::lock;
use crate::writer::same_hashes;
use crate::{Background, until};

const PREFIX: &str = "/soak/";
const LANES: usize = 3;
/// How many requests go to one member before the next.
const STAY: usize = 10;
/// An election can fail a sweep of all voters, but not so many in a row.
const SWEEPS: usize = 5;

#[derive(Default)]
struct Log {
    /// The key and the revision of each acknowledged write.
    written: Vec<(String, i64)>,
    /// The highest revision that any client has been told of.
    revision: i64,
    reads: usize,
    failures: usize,
    violations: Vec<String>,
}

pub(super) struct Clients {
    credentials: Credentials,
    seen: Arc<Mutex<Seen>>,
    log: Arc<Mutex<Log>>,
    lanes: Vec<Background>,
}

impl Clients {
    pub fn start(subject: &Subject, witness: &Witness) -> Result<Self> {
        let (credentials, log) = (subject.credentials()?, Arc::<Mutex<Log>>::default());
        let lane = |lane: usize| {
            let (credentials, log, seen) =
                (credentials.clone(), Arc::clone(&log), Arc::clone(&witness.seen));
            let (mut connection, mut count, mut turn) = (None, 0, lane);
            Background::repeat(Duration::from_millis(150), move || {
                count += 1;
                let (voter, mut etcd) = match connection.take().filter(|_| count % STAY != 0) {
                    Some(kept) => kept,
                    None => {
                        turn += 1;
                        let voters = lock(&seen).voters.clone();
                        let voter = voters[turn % voters.len()].clone();
                        let etcd = voter.dial(&credentials)?;
                        (voter, etcd)
                    }
                };
                // It reads first, since a member that has fallen behind would fail the write.
                match read(&mut etcd, &voter, &log)
                    .and_then(|()| write(&mut etcd, format!("{PREFIX}{lane}/{count}"), &log))
                {
                    Ok(()) => connection = Some((voter, etcd)),
                    Err(_) => lock(&log).failures += 1,
                }
                Ok(())
            })
        };
        let lanes = (0..LANES).map(lane).collect();
        Ok(Self { credentials, seen: Arc::clone(&witness.seen), log, lanes })
    }

    /// Fails when it is finished if there was a time in which no voter served.
    pub fn expect_quorum(&self) -> Background {
        let (credentials, seen, mut failed) = (self.credentials.clone(), Arc::clone(&self.seen), 0);
        Background::repeat(Duration::from_millis(500), move || {
            let voters = lock(&seen).voters.clone();
            let serves = voters
                .iter()
                .any(|it| it.dial(&credentials).and_then(|mut it| it.get("any")).is_ok());
            failed = if serves { 0 } else { failed + 1 };
            ensure!(failed < SWEEPS, "none of {voters:?} served, with no fault to explain it");
            Ok(())
        })
    }

    /// Checks that no answer was wrong, and that each voter has every write and the same hash.
    pub fn verify(&self, voters: &[Voter]) -> Result<()> {
        let before = lock(&self.log).written.len();
        until("", || {
            (lock(&self.log).written.len() > before).then_some(()).context("no write succeeds")
        })?;
        let (written, violations) = {
            let log = lock(&self.log);
            (log.written.clone(), log.violations.clone())
        };
        ensure!(violations.is_empty(), "{violations:?}");
        for voter in voters {
            let keys = until("", || voter.dial(&self.credentials)?.get_all(PREFIX))?;
            for (key, revision) in &written {
                let found = keys.get(key).map(|(_, revision)| revision);
                ensure!(
                    found == Some(revision),
                    "{key} had revision {revision}, but {found:?} on {voter:?}"
                );
            }
        }
        let revision = written.iter().map(|(_, revision)| *revision).max().unwrap_or(0);
        same_hashes(voters, |voter| voter.dial(&self.credentials), revision)
    }

    pub fn finish(self) -> Result<String> {
        self.lanes.into_iter().try_for_each(Background::finish)?;
        let Log { written, reads, failures, violations, .. } = &*lock(&self.log);
        ensure!(violations.is_empty(), "{violations:?}");
        Ok(format!(
            "{} writes and {reads} reads answered, {failures} requests failed",
            written.len()
        ))
    }
}

fn read(etcd: &mut Etcd, voter: &Voter, log: &Mutex<Log>) -> Result<()> {
    let (last, known) = {
        let log = lock(log);
        (log.written.last().cloned(), log.revision)
    };
    let Some((key, written)) = last else { return Ok(()) };
    let answer = etcd.call(async |it| it.get(key.as_str(), None).await)?;
    let (now, found) = (
        answer.header().context("no header")?.revision(),
        answer.kvs().first().map(|it| it.mod_revision()),
    );
    let mut log = lock(log);
    if now < known || found != Some(written) {
        log.violations.push(format!("after revision {known}, {voter:?} answered at {now}, with {found:?} for {key} of {written}"));
    }
    (log.revision, log.reads) = (log.revision.max(now), log.reads + 1);
    Ok(())
}

fn write(etcd: &mut Etcd, key: String, log: &Mutex<Log>) -> Result<()> {
    let known = lock(log).revision;
    let revision = etcd.put(&key, "")?;
    let mut log = lock(log);
    if revision <= known {
        log.violations.push(format!("after revision {known}, {key} got {revision}"));
    }
    log.revision = log.revision.max(revision);
    log.written.push((key, revision));
    Ok(())
}
