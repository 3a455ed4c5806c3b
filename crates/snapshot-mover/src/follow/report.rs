//! What snapshot-manager is told of the log. It names no key and no value.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::Restorable;
use quorate_workload::mover::LogReport;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout};

use super::pen::Pen;
use crate::secrets::Secrets;

/// An election or a store's hiccup is over sooner.
const PASSING: Duration = Duration::from_secs(15);

/// Of several that fail, the first explains the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Resuming,
    Shipping,
    Watching,
    Copying,
    Leasing,
    Listing,
    Tidying,
}

pub struct Board {
    secrets: Secrets,
    interval: Duration,
    /// What can be restored, and the time up to which the store has every change.
    stored: RefCell<(Option<Restorable>, Timestamp)>,
    faults: RefCell<BTreeMap<Task, (Instant, String)>>,
    pub(super) snapshots: RefCell<Option<(Vec<String>, Instant)>>,
}

impl Board {
    pub fn new(secrets: Secrets, interval: Duration) -> Self {
        Self {
            secrets,
            interval,
            stored: RefCell::new((None, Timestamp::now())),
            faults: RefCell::default(),
            snapshots: RefCell::default(),
        }
    }

    pub(super) fn note<T>(&self, task: Task, outcome: Result<T>) -> Option<T> {
        let mut faults = self.faults.borrow_mut();
        match &outcome {
            // A new session has none of the old one's faults.
            Ok(_) if task == Task::Resuming => faults.clear(),
            Ok(_) => _ = faults.remove(&task),
            Err(error) => {
                // The first words stay, so that status does not change with each try.
                faults.entry(task).or_insert_with(|| {
                    let text = self.secrets.explain(error);
                    eprintln!("{text}");
                    (Instant::now(), text)
                });
            }
        }
        outcome.ok()
    }

    pub(super) fn is_failing(&self, task: Task) -> bool {
        self.faults.borrow().contains_key(&task)
    }

    pub(super) fn show(&self, pen: &Pen) {
        let stored = pen.stored.as_ref().filter(|last| last.is_based).zip(pen.bases.as_ref());
        let restorable = stored.map(|(last, (first, _))| Restorable {
            from: MicroTime(first.taken_at),
            to: MicroTime(last.until.max(first.taken_at)),
            from_revision: first.revision,
            to_revision: last.revision,
            live: false,
            log: last.log.clone(),
        });
        self.stored.replace((restorable, pen.stored_until));
    }

    pub fn report(&self) -> LogReport {
        let ((restorable, until), faults) = (self.stored.borrow().clone(), self.faults.borrow());
        let lag = Duration::try_from(Timestamp::now().duration_since(until)).unwrap_or_default();
        // Once etcd is out of reach, a recovery may want to know where exactly the log ends.
        let live = lag <= self.interval + PASSING && !faults.contains_key(&Task::Watching);
        let lasting = faults
            .values()
            .find(|(since, _)| since.elapsed() >= PASSING)
            .map(|(_, text)| text.clone());
        let stalled = (lag > self.interval + PASSING * 4)
            .then(|| format!("the log has no change after {until}"));
        LogReport {
            restorable: restorable.map(|it| Restorable { live, ..it }),
            lag_seconds: lag.as_secs_f64(),
            problem: lasting.or(stalled),
            snapshots: self
                .snapshots
                .borrow()
                .clone()
                .map(|(files, at)| (files, at.elapsed().as_secs())),
        }
    }

    /// Answers each connection with the report.
    pub async fn serve(&self, port: u16) -> Result<()> {
        let listener = match TcpListener::bind(("::", port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind(("0.0.0.0", port)).await?,
        };
        loop {
            let (mut asker, _) = listener.accept().await?;
            _ = timeout(
                Duration::from_secs(1),
                asker.write_all(&serde_json::to_vec(&self.report())?),
            )
            .await;
        }
    }
}
