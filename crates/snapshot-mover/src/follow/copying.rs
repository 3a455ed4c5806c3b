//! Copying the database: for a base, and for users and roles, since no call gives a password's hash.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::{Follower, RETRY, Session, Task};
use crate::database::Facts;
use crate::log::names::{self, Base};
use crate::log::record::Record;
use crate::progress::Progress;
use crate::save;

/// A base is due once the log since the last is as large as the database, or as this.
const LEAST_LOG: u64 = 32 << 20;
/// Copies take at most one part in so many of the time.
const REST_FACTOR: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

impl Session<'_> {
    pub(super) async fn copy_when_due(&self) -> Infallible {
        let mut pause = RETRY;
        loop {
            let (is_base, is_due) = {
                let mut pen = self.pen.borrow_mut();
                let logged = pen.next.marks.auth;
                pen.new_auth.take_if(|(mark, ..)| Some(*mark) == logged);
                let is_base =
                    pen.wants_base || pen.next.marks.since_base > pen.in_use.max(LEAST_LOG);
                // While the store takes nothing, a copy would be for nothing.
                (
                    is_base,
                    (is_base || pen.new_auth.is_some())
                        && !self.follower.board.is_failing(Task::Shipping),
                )
            };
            if !is_due {
                _ = timeout(self.interval(), self.wakes.copying.notified()).await;
                continue;
            }
            let outcome = self.copy(is_base).await.context("cannot take a snapshot for the log");
            let rest = self.note(Task::Copying, outcome).map(|took| took * REST_FACTOR);
            pause = if rest.is_some() { RETRY } else { (pause * 2).min(LONGEST_PAUSE) };
            sleep(rest.unwrap_or(pause)).await;
        }
    }

    /// Returns how long etcd took.
    async fn copy(&self, is_base: bool) -> Result<Duration> {
        let (follower, progress) = (self.follower, Progress::unwatched());
        let before = {
            let mut pen = self.pen.borrow_mut();
            if is_base {
                pen.seal(&self.recipients)?;
            }
            (pen.sealed.clone(), pen.next.clone(), pen.new_auth)
        };
        let (position, next, noted) = before;
        // On the watch's connection, the copy would use up its window.
        let (member, began) = ((follower.access.dial)().await?, Instant::now());
        let status = Follower::look(&member, Some(next.cluster_id)).await?;
        save::ensure_room(follower.scratch, status.db_size)?;
        let folder = follower.folder_for_bases()?;
        if is_base {
            folder.ensure_room_beside(status.db_size)?;
        }
        let mut snapshot = member.snapshot().await?;
        // etcd has fixed what it will send by the time of the first piece.
        let mut taken_at = None;
        let pieces = async |piece: &mut Vec<u8>| {
            let has_more = snapshot.read(|bytes| piece.extend_from_slice(bytes)).await?;
            taken_at.get_or_insert_with(names::now);
            Ok(has_more)
        };
        let copy = save::spool(follower.scratch, pieces, &progress).await?;
        let (took, taken_at) = (began.elapsed(), taken_at.unwrap_or_else(names::now));
        let (copy, facts) =
            spawn_blocking(move || Facts::read(&copy, || ()).map(|facts| (copy, facts)))
                .await?
                .context("a member's database is damaged")?;

        let (mark, Facts { revision, auth, checksum }) = (facts.auth_mark(), facts);
        {
            let mut pen = self.pen.borrow_mut();
            if pen.next.marks.auth.replace(mark) != Some(mark) || noted.is_some() {
                let first_seen = pen.new_auth.filter(|(seen, ..)| *seen == mark);
                let (revision, seen) =
                    first_seen.map_or((revision, taken_at), |(_, revision, at)| (revision, at));
                pen.write(&Record {
                    revision,
                    seen: seen.as_millisecond(),
                    auth,
                    ..Record::default()
                });
            }
            pen.new_auth.take_if(|now| Some(*now) == noted);
        }
        if is_base {
            let is_encrypted = !self.recipients.is_empty();
            let base =
                Base { epoch: next.epoch, position, revision, taken_at, checksum, is_encrypted };

            save::upload(&folder, &base.to_string(), copy, &self.recipients, &progress).await?;
            let mut pen = self.pen.borrow_mut();
            pen.next.marks.since_base -= next.marks.since_base;
            pen.wants_base = false;
            pen.has_stored_base(base);
            self.wakes.shipping.notify_one();
        }
        Ok(took)
    }
}
