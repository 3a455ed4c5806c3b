//! Clients that read, write and swap shared keys, and a watcher of those keys. They record, and
//! [`super::history`] judges. Each round has new keys, which keeps a history short.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use etcd_client::{Compare, CompareOp, Txn, TxnOp, WatchOptions};

use super::Dice;
use super::history::{Call, Event, Step, Value, judge};
use super::subject::Subject;
use super::witness::{Seen, Witness};
use crate::etcd::{Credentials, Etcd};
use crate::waiting::lock;
use crate::{Background, until};

const PREFIX: &str = "/registers/";
const LANES: u64 = 3;
const KEYS: usize = 2;
/// How many calls go to one member before the next.
const STAY: usize = 10;
/// The same for the watch. It is below the deadline of a call.
const WATCH_STAY: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Log {
    round: usize,
    /// How many calls are under way, on the keys of this round and of the one before.
    open: [usize; 2],
    calls: Vec<Call>,
    events: Vec<Event>,
    /// The watch has delivered all up to here.
    revision: i64,
}

#[derive(Clone)]
struct Shared {
    credentials: Credentials,
    seen: Arc<Mutex<Seen>>,
    log: Arc<Mutex<Log>>,
    epoch: Instant,
}

pub(super) struct Registers {
    shared: Shared,
    threads: Vec<Background>,
    judged: usize,
    unanswered: usize,
}

impl Registers {
    pub fn start(subject: &Subject, witness: &Witness, seed: u64) -> Result<Self> {
        let shared = Shared {
            credentials: subject.credentials()?,
            seen: Arc::clone(&witness.seen),
            log: Arc::default(),
            epoch: Instant::now(),
        };
        let revision = shared.mark()?;
        lock(&shared.log).revision = revision;
        let mut threads = Vec::from_iter((1..=LANES).map(|lane| shared.clone().lane(lane, seed)));
        threads.push(shared.clone().watcher());
        Ok(Self { shared, threads, judged: 0, unanswered: 0 })
    }

    /// Moves the clients on to new keys, and judges the old ones.
    pub fn judge_round(&mut self) -> Result<()> {
        let log = &self.shared.log;
        let round = lock(log).round;
        lock(log).round += 1;
        until("", || (lock(log).open[round % 2] == 0).then_some(()).context("a call is open"))?;
        let end = self.shared.mark()?;
        until("", || (lock(log).revision >= end).then_some(()).context("the watch lags"))?;

        let (prefix, mut log) = (format!("{PREFIX}{round}/"), lock(log));
        let calls = Vec::from_iter(log.calls.extract_if(.., |it| it.key.starts_with(&prefix)));
        let events = Vec::from_iter(log.events.extract_if(.., |it| it.key.starts_with(&prefix)));
        drop(log);
        ensure!(!events.is_empty(), "no shared key was written");
        self.judged += calls.len();
        self.unanswered += calls.iter().filter(|it| it.answered.is_none()).count();
        judge(&calls, &events)
    }

    pub fn finish(self) -> Result<String> {
        self.threads.into_iter().try_for_each(Background::finish)?;
        Ok(format!("{} calls linearizable, {} of them unanswered", self.judged, self.unanswered))
    }
}

impl Shared {
    fn now(&self) -> i64 {
        self.epoch.elapsed().as_micros() as i64
    }

    fn dial(&self, turn: usize) -> Result<Etcd> {
        let voters = lock(&self.seen).voters.clone();
        voters[turn % voters.len()].dial(&self.credentials)
    }

    /// Writes a key that the watch delivers, and that is not judged.
    fn mark(&self) -> Result<i64> {
        let mut turn = 0;
        until("", || {
            turn += 1;
            self.dial(turn)?.put(&format!("{PREFIX}mark"), "0")
        })
    }

    fn lane(self, lane: u64, seed: u64) -> Background {
        let mut dice = Dice { seed: seed ^ (lane << 32), throws: 0 };
        let (mut connection, mut count, mut known) = (None, 0, [0; KEYS]);
        Background::repeat(Duration::from_millis(60), move || {
            count += 1;
            let kept = connection.take().filter(|_| count % STAY != 0);
            let mut etcd = kept.map_or_else(|| self.dial(dice.below(60)), Ok)?;
            let (index, to) = (dice.below(KEYS), count as Value * 10 + lane);
            let asked =
                dice.pick(&[Step::Read(0), Step::Write(to), Step::Swap { from: known[index], to }]);
            let round = {
                let mut log = lock(&self.log);
                let round = log.round;
                log.open[round % 2] += 1;
                round
            };
            let (key, sent) = (format!("{PREFIX}{round}/{index}"), self.now());
            let answer = ask(&mut etcd, &key, asked).ok();
            let (step, answered) = (answer.unwrap_or(asked), answer.map(|_| self.now()));
            if let Some(Step::Read(value) | Step::Write(value) | Step::Swap { to: value, .. }) =
                answer
            {
                known[index] = value;
            }
            connection = answer.map(|_| etcd);
            let mut log = lock(&self.log);
            log.calls.push(Call { key, step, sent, answered });
            log.open[round % 2] -= 1;
            Ok(())
        })
    }

    /// It goes on from its last event at each member in turn, as a client does that was cut off.
    fn watcher(self) -> Background {
        let mut turn = 0;
        Background::repeat(Duration::from_millis(50), move || {
            turn += 1;
            let next = lock(&self.log).revision + 1;
            let options = WatchOptions::new().with_prefix().with_start_revision(next);
            // A member may be down. If all stay so, the round fails for a watch that lags.
            let _ended = self.dial(turn)?.call(async |it| {
                let follow = async {
                    let mut stream = it.watch(PREFIX, Some(options)).await?;
                    while let Some(response) = stream.message().await? {
                        self.deliver(response.events());
                    }
                    Ok(())
                };
                tokio::time::timeout(WATCH_STAY, follow).await.unwrap_or(Ok(()))
            });
            Ok(())
        })
    }

    fn deliver(&self, events: &[etcd_client::Event]) {
        let mut log = lock(&self.log);
        for entry in events.iter().filter_map(etcd_client::Event::kv) {
            log.revision = log.revision.max(entry.mod_revision());
            log.events.push(Event {
                key: String::from_utf8_lossy(entry.key()).into_owned(),
                value: parse(entry.value()),
                revision: entry.mod_revision(),
                version: entry.version(),
                seen: self.now(),
            });
        }
    }
}

/// What is no number becomes a value that nobody writes.
fn parse(value: &[u8]) -> Value {
    String::from_utf8_lossy(value).parse().unwrap_or(Value::MAX)
}

/// Returns the step as etcd says that it happened.
fn ask(etcd: &mut Etcd, key: &str, step: Step) -> Result<Step> {
    Ok(match step {
        Step::Read(_) | Step::Differs(_) => {
            Step::Read(etcd.get(key)?.map_or(0, |it| parse(it.as_bytes())))
        }
        Step::Write(to) => etcd.put(key, &to.to_string()).map(|_| step)?,
        Step::Swap { from, to } => {
            let has_it = match from {
                0 => Compare::version(key, CompareOp::Equal, 0),
                _ => Compare::value(key, CompareOp::Equal, from.to_string()),
            };
            let swap = Txn::new().when([has_it]).and_then([TxnOp::put(key, to.to_string(), None)]);
            let is_swapped = etcd.call(async |it| it.txn(swap).await)?.succeeded();
            if is_swapped { step } else { Step::Differs(from) }
        }
    })
}
