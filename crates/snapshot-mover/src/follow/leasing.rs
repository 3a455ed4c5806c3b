//! Asking etcd for what no watch shows: its leases, and whether its users or roles have changed.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use quorate_core::fingerprint;
use quorate_etcd::Connection;
use tokio::time::{Instant, timeout_at};

use super::{Session, Task};
use crate::log::names;
use crate::log::record::{Lease, Record};

const CALLS_AT_ONCE: usize = 8;
/// A long list of leases takes at most one part in so many of etcd's time.
const REST_FACTOR: u32 = 20;

fn digest(leases: &BTreeSet<i64>) -> u64 {
    leases.iter().fold(0, |all, id| all ^ fingerprint(&id.to_be_bytes()))
}

async fn with_ttls(member: &Connection, ids: BTreeSet<i64>) -> Result<Vec<Lease>> {
    let ask = async |id| anyhow::Ok(member.granted_ttl(id).await?.map(|ttl| Lease { id, ttl }));
    let found: Vec<_> = stream::iter(ids).map(ask).buffered(CALLS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

impl Session<'_> {
    /// A header has only a digest of the leases. Those of a new epoch will be in its base.
    pub(super) async fn take_stock_of_leases(&self) -> Result<()> {
        let (member, next) = (self.member(), self.pen.borrow().next.clone());
        let ids = BTreeSet::from_iter(member.leases().await?);
        if next.parent.is_some() && digest(&ids) != next.marks.leases {
            let granted = with_ttls(&member, ids).await?;
            return self
                .log_leases(&member, Record { granted, has_all_leases: true, ..Record::default() })
                .await;
        }
        let mut pen = self.pen.borrow_mut();
        (pen.next.marks.leases, pen.leases) = (digest(&ids), ids);
        Ok(())
    }

    pub(super) async fn track_leases(&self) -> Infallible {
        let (mut due, mut quiet_index) = (Instant::now(), None);
        loop {
            // A short lease may be gone by the next poll.
            let is_poll = Instant::now() >= due
                || timeout_at(due, self.wakes.leasing.notified()).await.is_err();
            let (member, mut rest) = (self.member(), self.interval());
            let outcome = match is_poll {
                true => self
                    .poll(&member, &mut quiet_index)
                    .await
                    .map(|took| rest = rest.max(took * REST_FACTOR)),
                false => {
                    let ids = std::mem::take(&mut self.pen.borrow_mut().new_leases);
                    self.log_changed_leases(&member, ids, Vec::new()).await
                }
            };
            self.note(Task::Leasing, outcome.context("cannot read etcd's leases and users"));
            if is_poll {
                due = Instant::now() + rest;
            }
        }
    }

    /// `quiet_index` is where etcd's log stands if nothing but the last poll has been added to it.
    /// Returns how long the list took.
    async fn poll(&self, member: &Connection, quiet_index: &mut Option<u64>) -> Result<Duration> {
        let index = member.status().await?.applied_index;
        if *quiet_index == Some(index) {
            return Ok(Duration::ZERO);
        }
        let mark = member.auth_mark().await.map(|mark| (mark.enabled, mark.revision))?;
        let (revision, began) = (member.status().await?.revision, Instant::now());
        {
            let mut pen = self.pen.borrow_mut();
            if pen.next.marks.auth != Some(mark)
                && pen.new_auth.is_none_or(|(noted, ..)| noted != mark)
            {
                let seen = names::now();
                pen.new_auth = Some((mark, revision, seen));
                if !pen.is_full() {
                    pen.write(&Record {
                        revision,
                        seen: seen.as_millisecond(),
                        awaits_auth: true,
                        ..Record::default()
                    });
                }
                self.wakes.copying.notify_one();
            }
        }
        let ids = BTreeSet::from_iter(member.leases().await?);
        let (took, revoked) =
            (began.elapsed(), self.pen.borrow().leases.difference(&ids).copied().collect());
        self.log_changed_leases(member, ids, revoked).await?;
        *quiet_index = Some(index + 1);
        Ok(took.min(Duration::from_secs(1)))
    }

    async fn log_changed_leases(
        &self,
        member: &Connection,
        mut ids: BTreeSet<i64>,
        revoked: Vec<i64>,
    ) -> Result<()> {
        ids.retain(|id| !self.pen.borrow().leases.contains(id));
        let granted = with_ttls(member, ids).await?;
        if granted.is_empty() && revoked.is_empty() {
            return Ok(());
        }
        self.log_leases(member, Record { granted, revoked, ..Record::default() }).await
    }

    async fn log_leases(&self, member: &Connection, record: Record) -> Result<()> {
        let (revision, seen) = (member.status().await?.revision, names::now().as_millisecond());
        let mut pen = self.pen.borrow_mut();
        // They are found again once the store is back, and memory stays bounded.
        if pen.is_full() {
            return Ok(());
        }
        pen.leases.extend(record.granted.iter().map(|lease| lease.id));
        record.revoked.iter().for_each(|id| _ = pen.leases.remove(id));
        pen.next.marks.leases = digest(&pen.leases);
        pen.write(&Record { revision, seen, ..record });
        Ok(())
    }
}
