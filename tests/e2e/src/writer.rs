//! The recording writer: a client that remembers every write that etcd acknowledged.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::etcd::{Credentials, Etcd};
use crate::waiting::lock;
use crate::{Background, Cluster, Member, until};

/// How many connections write at once.
const LANES: usize = 2;
/// The same where an outage is looked for, and how long each then pauses.
const MANY_LANES: usize = 4;
const SHORT_PAUSE: Duration = Duration::from_millis(40);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Record {
    /// The key and the revision of each acknowledged write.
    acknowledged: Vec<(String, i64)>,
    /// When each connection's last write was acknowledged.
    latest: Vec<Option<Instant>>,
    /// The error of each write that was not acknowledged. It may still have happened.
    pub failures: Vec<String>,
    /// The longest time between two acknowledgements on one connection.
    pub longest_gap: Duration,
    /// The longest time in which no connection had one.
    pub longest_silence: Duration,
}

impl Record {
    fn acknowledge(&mut self, lane: usize, key: String, revision: i64) {
        if let Some(before) = self.latest.iter().flatten().max() {
            self.longest_silence = self.longest_silence.max(before.elapsed());
        }
        if let Some(before) = self.latest[lane].replace(Instant::now()) {
            self.longest_gap = self.longest_gap.max(before.elapsed());
        }
        self.acknowledged.push((key, revision));
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (acknowledged, failed) = (self.acknowledged.len(), self.failures.len());
        let (gap, silence) = (self.longest_gap, self.longest_silence);
        write!(
            f,
            "{acknowledged} writes acknowledged, {failed} failed, longest gap {gap:.2?} on one connection and {silence:.2?} over all"
        )
    }
}

/// Writes new keys through the client Service, and connects afresh after each failure.
pub struct Writer {
    cluster: Cluster,
    prefix: String,
    credentials: Arc<Mutex<Credentials>>,
    record: Arc<Mutex<Record>>,
    lanes: Vec<Background>,
}

impl Writer {
    /// Returns once every connection has written. Failures count from then on.
    pub fn start(cluster: &Cluster) -> Result<Self> {
        Self::start_with(cluster, &cluster.client_credentials()?, PAUSE)
    }

    pub fn start_with(
        cluster: &Cluster,
        credentials: &Credentials,
        pause: Duration,
    ) -> Result<Self> {
        let credentials = Arc::new(Mutex::new(credentials.clone()));
        Self::spawn(cluster, credentials, LANES, pause)
    }

    /// Several connections with short pauses, for [`Self::saw_no_outage`].
    pub fn busy(cluster: &Cluster) -> Result<Self> {
        let credentials = Arc::new(Mutex::new(cluster.client_credentials()?));
        Self::spawn(cluster, credentials, MANY_LANES, SHORT_PAUSE)
    }

    fn spawn(
        cluster: &Cluster,
        credentials: Arc<Mutex<Credentials>>,
        lanes: usize,
        pause: Duration,
    ) -> Result<Self> {
        let prefix = format!("/writer/{:08x}/", RandomState::new().hash_one(0) as u32);
        let record =
            Arc::new(Mutex::new(Record { latest: vec![None; lanes], ..Record::default() }));
        let lane = |lane| {
            let (host, credentials) = (cluster.client_host(), Arc::clone(&credentials));
            let (prefix, record) = (prefix.clone(), Arc::clone(&record));
            let (mut connection, mut count) = (None, 0);
            Background::repeat(pause, move || {
                count += 1;
                let key = format!("{prefix}{lane}/{count}");
                let dial = || Etcd::dial(&host, &host, &lock(&credentials).clone());
                let mut etcd = connection.take().map_or_else(dial, Ok)?;
                match etcd.put(&key, &value_of(&key)) {
                    Ok(revision) => {
                        lock(&record).acknowledge(lane, key, revision);
                        connection = Some(etcd);
                    }
                    Err(error) => lock(&record).failures.push(format!("{error:#}")),
                }
                Ok(())
            })
        };
        let lanes = (0..lanes).map(lane).collect();
        let writer = Self { cluster: cluster.clone(), prefix, credentials, record, lanes };
        writer.progresses()?;
        lock(&writer.record).failures.clear();
        Ok(writer)
    }

    /// Waits until every connection has had another write acknowledged.
    pub fn progresses(&self) -> Result<()> {
        let asked = Some(Instant::now());
        until("writes to succeed", || {
            let record = lock(&self.record);
            let last_failure = record.failures.last();
            ensure!(record.latest.iter().all(|it| *it > asked), "{record}: {last_failure:?}");
            Ok(())
        })
    }

    /// Fails if any write has failed.
    pub fn is_undisturbed(&self) -> Result<()> {
        let record = lock(&self.record);
        ensure!(record.failures.is_empty(), "{record}: {:?}", record.failures.first());
        Ok(())
    }

    /// The record since the last such call, with no judgement.
    pub fn lap(&self) -> Result<Record> {
        self.progresses()?;
        let mut record = lock(&self.record);
        let part = record.clone();
        record.failures.clear();
        (record.longest_gap, record.longest_silence) = Default::default();
        Ok(part)
    }

    /// Takes what the client Secret holds now, for the connections that it makes from here on.
    pub fn reload(&self) -> Result<()> {
        let credentials = self.cluster.client_credentials()?;
        *lock(&self.credentials) = credentials;
        Ok(())
    }

    /// Checks that, since the last such call, no more writes have failed than can have been in flight
    /// at so many stops of members and moves of leadership. Returns that part of the record.
    pub fn saw_no_outage(&self, what: &str, disruptions: usize) -> Result<Record> {
        let part = self.lap()?;
        eprintln!("{what}: {part} {:?}", part.failures);
        ensure!(part.failures.len() <= disruptions * self.lanes.len(), "{what} caused an outage");
        let refused = part.failures.iter().any(|failure| failure.contains("tcp connect error"));
        ensure!(!refused, "{what} left the Service leading to a member that had stopped");
        Ok(part)
    }

    /// Stops, and checks that every voter has every acknowledged write and the same hash.
    pub fn verify(self) -> Result<Record> {
        self.progresses()?;
        self.lanes.into_iter().try_for_each(Background::finish)?;
        let record = lock(&self.record).clone();
        eprintln!("{record}");
        let voters = self.cluster.voters()?;
        ensure!(!voters.is_empty(), "it has no voters");
        for voter in &voters {
            let keys =
                until(&format!("the keys of {voter:?}"), || voter.dial()?.get_all(&self.prefix))?;
            for (key, revision) in &record.acknowledged {
                let found = keys.get(key);
                ensure!(
                    found == Some(&(value_of(key), *revision)),
                    "{key} was acknowledged at revision {revision}, but {voter:?} has {found:?}"
                );
            }
        }
        let revision = record.acknowledged.iter().map(|(_, revision)| *revision).max();
        same_hashes(&voters, Member::dial, revision.unwrap_or(0))?;
        Ok(record)
    }
}

pub(crate) fn same_hashes<V: fmt::Debug>(
    voters: &[V],
    dial: impl Fn(&V) -> Result<Etcd>,
    revision: i64,
) -> Result<()> {
    let hashes: Vec<_> = until("", || {
        let ask = |voter| dial(voter)?.call(async |it| it.hash_kv(revision).await);
        let answers = voters.iter().map(ask).collect::<Result<Vec<_>>>()?;
        // Hashes compare only from one compaction on, and kube-apiserver compacts.
        let from = answers[0].compact_version();
        ensure!(answers.iter().all(|it| it.compact_version() == from), "it is compacting");
        Ok(answers.iter().map(|it| it.hash()).collect())
    })?;
    ensure!(hashes.iter().all(|it| *it == hashes[0]), "{voters:?} have the hashes {hashes:?}");
    Ok(())
}

fn value_of(key: &str) -> String {
    key.chars().rev().collect()
}
