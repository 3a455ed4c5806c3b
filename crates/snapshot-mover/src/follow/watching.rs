//! Taking etcd's changes, and a look each second that gives them a time even while none is taken.

use std::time::Duration;

use anyhow::{Context, Result};
use quorate_etcd::{Connection, Entry, Error, Status, Watch};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{Follower, RETRY, Session, Task};
use crate::log::{names, record};

const LOOK: Duration = Duration::from_secs(1);
/// etcd sends a past revision at once, unless a compaction has left nothing of it.
const RECALL: Duration = Duration::from_secs(20);

/// Within an epoch, times must be in the order of the revisions. Two nodes' clocks may differ by this much.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// Why the log cannot go on from its last revision.
type Gap = String;

impl Session<'_> {
    pub(super) async fn watch(&self) -> Gap {
        loop {
            match self.watch_one_member().await.context("cannot follow etcd") {
                Ok(Some(gap)) => return gap,
                Ok(None) => {}
                Err(error) => {
                    self.note::<()>(Task::Watching, Err(error));
                    sleep(RETRY.min(self.interval()) / 4).await;
                }
            }
        }
    }

    /// Ends when another member answers at its address, since an open watch would hold up the first one's stop.
    async fn watch_one_member(&self) -> Result<Option<Gap>> {
        let member = (self.follower.access.dial)().await?;
        let (mut watch, mut watched) = (None::<Watch>, None);
        let mut looks = interval(LOOK.min(self.interval()));
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let next = async {
                match &mut watch {
                    Some(watch) => watch.next().await,
                    None => std::future::pending().await,
                }
            };
            let changes = tokio::select! {
                biased;
                _ = looks.tick() => {
                    let status = match self.look(&member).await? {
                        Ok(status) => status,
                        Err(gap) => return Ok(Some(gap)),
                    };
                    // Otherwise slow looks would leave the watch no turn.
                    looks.reset();
                    if *watched.get_or_insert(status.id) != status.id {
                        return Ok(None);
                    }
                    if watch.is_some() || self.pen.borrow().is_full() {
                        continue;
                    }
                    self.member.replace(member.clone());
                    match self.attach(&member, watch.insert(member.watch(self.first_wanted()))).await {
                        Ok(Ok(changes)) => Ok(changes),
                        Ok(Err(gap)) => return Ok(Some(gap)),
                        Err(error) => Err(error),
                    }
                }
                changes = next => changes,
            };
            let changes = match changes {
                Err(Error::Compacted) => {
                    return Ok(Some(format!(
                        "etcd has compacted past revision {}",
                        self.pen.borrow().next.revision
                    )));
                }
                Err(Error::TooLarge) => {
                    return Ok(Some(
                        "one revision has changed more keys than memory holds".to_owned(),
                    ));
                }
                changes => changes?,
            };
            let mut pen = self.pen.borrow_mut();
            if let Err(gap) = pen.take(changes, names::now()) {
                return Ok(Some(gap.to_string()));
            }
            if !pen.new_leases.is_empty() {
                self.wakes.leasing.notify_one();
            }
            if pen.has_large_frame() {
                pen.seal(&self.recipients)?;
                self.wakes.shipping.notify_one();
            }
            // etcd keeps the rest, as it does for a client that is away.
            watch.take_if(|_| pen.is_full());
        }
    }

    async fn look(&self, member: &Connection) -> Result<Result<Status, Gap>> {
        let began = names::now();
        let status = Follower::look(member, self.follower.job.cluster_id).await?;
        let mut pen = self.pen.borrow_mut();
        if status.cluster_id != pen.next.cluster_id {
            return Ok(Err("etcd has been rebuilt".to_owned()));
        } else if status.revision < pen.next.revision {
            return Ok(Err(format!(
                "etcd has gone back from revision {} to {}",
                pen.next.revision, status.revision
            )));
        }
        if began + CLOCK_STEP < pen.next.until {
            return Ok(Err(format!("the clock has gone back from {}", pen.next.until)));
        }
        pen.has_looked(began, names::now(), status.revision);
        (pen.database, pen.in_use) = (status.db_size, status.db_size_in_use);
        drop(pen);
        self.note(Task::Watching, Ok(()));
        Ok(Ok(status))
    }

    /// The log's last revision is read again, to see that etcd has the same.
    fn first_wanted(&self) -> i64 {
        let next = &self.pen.borrow().next;
        next.revision + i64::from(next.marks.changes.is_none())
    }

    /// Returns the new changes that came with that revision.
    async fn attach(
        &self,
        member: &Connection,
        watch: &mut Watch,
    ) -> Result<Result<Vec<Entry>, Gap>, Error> {
        let (revision, Some(digest)) =
            ({ self.pen.borrow().next.revision }, { self.pen.borrow().next.marks.changes })
        else {
            return Ok(Ok(Vec::new()));
        };
        let Ok(changes) = timeout(RECALL, watch.next()).await else {
            // A member that has stopped says nothing either.
            member.linearizable_read().await?;
            return Ok(Err(format!("etcd no longer has revision {revision}")));
        };
        let mut known = changes?;
        let new = known.split_off(known.partition_point(|change| change.mod_revision <= revision));
        Ok(match record::digest(&known) == digest {
            true => Ok(new),
            false => Err(format!("etcd has other changes at revision {revision} than the log")),
        })
    }
}
