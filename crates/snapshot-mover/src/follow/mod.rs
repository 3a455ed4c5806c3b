//! Follows etcd, and writes each interval's changes to the store.
//!
//! Its tasks share one [`Pen`] on one thread, so none waits for another: a store that hangs stops
//! no look at etcd, and a copy of the database stops no change from being stored.

mod copying;
mod leasing;
mod pen;
mod report;
mod shipping;
mod tidying;
mod watching;

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::ClusterId;
use quorate_etcd::{Connection, Status};
use quorate_workload::catalog;
use quorate_workload::cipher::Recipients;
use quorate_workload::mover::Follow;
use tokio::time::{sleep, timeout};

use self::pen::Pen;
pub use self::report::Board;
use self::report::Task;
use crate::log::chain::Listing;
use crate::log::frame::{Frame, Header};
use crate::log::names;
use crate::progress::{PART_FACTOR, STALL};
use crate::store::Folder;

const RETRY: Duration = Duration::from_secs(1);
/// A small file that gets no answer for so long is sent again.
const SILENCE: Duration = Duration::from_secs(30);
/// Less than the kubelet's grace.
const LAST_FLUSH: Duration = Duration::from_secs(10);

/// Both are called again after a failure, and so find certificates and keys that have changed.
pub struct Access<'a> {
    pub dial: &'a dyn Fn() -> futures::future::LocalBoxFuture<'static, Result<Connection>>,
    /// Opens the store's own folder, with the silence that ends a request.
    pub open: &'a dyn Fn(Duration) -> Result<Folder>,
}

pub struct Follower<'a> {
    pub job: &'a Follow,
    pub access: Access<'a>,
    pub scratch: &'a Path,
    pub board: &'a Board,
}

/// One unbroken stretch of the log.
struct Session<'a> {
    follower: &'a Follower<'a>,
    pen: RefCell<Pen>,
    /// The member that is being watched.
    member: RefCell<Connection>,
    recipients: Recipients,
    wakes: Wakes,
}

/// Where a follower found a gap.
struct Break {
    why: String,
    /// The epoch and the revision.
    after: (u32, i64),
}

#[derive(Default)]
struct Wakes {
    leasing: tokio::sync::Notify,
    copying: tokio::sync::Notify,
    shipping: tokio::sync::Notify,
}

impl Follower<'_> {
    /// Runs until `stop`, and then stores what it has.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let (mut stop, mut gap) = (std::pin::pin!(stop), None);
        loop {
            let session = tokio::select! {
                session = self.resume(gap.as_ref()) => session,
                () = &mut stop => return,
            };
            let Some(session) = self.board.note(Task::Resuming, session) else {
                sleep(RETRY).await;
                continue;
            };
            let work = async {
                let why = tokio::select! {
                    why = session.watch() => why,
                    never = session.track_leases() => match never {},
                    never = session.copy_when_due() => match never {},
                    () = session.tidy_until_overtaken() => return None,
                    never = session.list_snapshots() => match never {},
                };
                session.flushed().await;
                let last = &session.pen.borrow().next;
                Some(Break { why, after: (last.epoch, last.revision) })
            };
            let stopped = async {
                (&mut stop).await;
                _ = timeout(LAST_FLUSH, session.flushed()).await;
            };
            tokio::select! {
                found = work => gap = found,
                never = session.ship() => match never {},
                () = stopped => return,
            }
        }
    }

    fn log(&self) -> String {
        catalog::log_folder(&self.job.prefix, &self.job.writer)
    }

    fn folder(&self, silence: Duration) -> Result<Folder> {
        let folder = (self.access.open)(silence)?.below(&self.log())?;
        folder.make_private()?;
        Ok(folder)
    }

    fn folder_for_bases(&self) -> Result<Folder> {
        self.folder(STALL * PART_FACTOR)
    }

    /// What the member has after this call is all that was committed before it.
    async fn look(member: &Connection, cluster: Option<ClusterId>) -> Result<Status> {
        member.linearizable_read().await?;
        let status = member.status().await?;
        ensure!(
            cluster.is_none_or(|id| id == status.cluster_id),
            "another cluster answers than the one that is to be followed"
        );
        Ok(status)
    }

    /// Goes on from the last frame in the store, or after a `gap` begins a new epoch.
    async fn resume(&self, gap: Option<&Break>) -> Result<Session<'_>> {
        let (recipients, folder) =
            (Recipients::parse(&self.job.recipients)?, self.folder(SILENCE)?);
        folder.clear_drafts(|_| true)?;
        let listing = Listing::of(
            &folder.files().await.with_context(|| format!("cannot list {}", folder.url))?,
        );
        let head = listing.head();
        // What another follower has stored is no gap, and a new epoch would hide that one's work.
        let is_bridged = |gap: &Break| head.is_some_and(|it| (it.epoch, it.revision) > gap.after);
        if gap.is_some_and(is_bridged) {
            eprintln!("another follower has gone further, and this one goes on from there");
            sleep(self.job.interval.0.min(RETRY)).await;
        }
        let gap = gap.filter(|gap| !is_bridged(gap)).map(|gap| &gap.why);
        let last = match head.filter(|_| gap.is_none()) {
            Some(head) => Frame::all(folder.read(&head.to_string()).await?, &self.log(), head)
                .inspect_err(|damage| eprintln!("the log begins anew: {head}: {damage:#}"))
                .ok()
                .and_then(|mut frames| frames.pop()),
            None => None,
        };
        let (member, now) = ((self.access.dial)().await?, names::now());
        let status =
            Self::look(&member, self.job.cluster_id).await.context("cannot follow etcd")?;
        gap.inspect(|gap| eprintln!("the log begins anew: {gap}"));
        let mut pen = match last.zip(head) {
            Some((last, head)) => Pen::after(&last, &listing.chain(head), self.job),
            None => {
                // After a gap, a base with no frames yet is another follower's, which found the same.
                let is_taken = u32::from(gap.is_none());
                let of_bases = listing.bases.iter().map(|it| it.epoch + is_taken);
                let epoch = of_bases.fold(head.map_or(1, |it| it.epoch + 1), u32::max);
                Pen::new(
                    Header::origin(&self.log(), status.cluster_id, epoch, status.revision, now),
                    self.job,
                )
            }
        };
        (pen.database, pen.in_use) = (status.db_size, status.db_size_in_use);
        let (pen, member) = (RefCell::new(pen), RefCell::new(member));
        let session = Session { follower: self, pen, member, recipients, wakes: Wakes::default() };
        session.take_stock_of_leases().await.context("cannot list etcd's leases")?;
        Ok(session)
    }
}

impl Session<'_> {
    fn interval(&self) -> Duration {
        self.follower.job.interval.0
    }

    fn member(&self) -> Connection {
        self.member.borrow().clone()
    }

    fn note<T>(&self, task: Task, outcome: Result<T>) -> Option<T> {
        self.follower.board.show(&self.pen.borrow());
        self.follower.board.note(task, outcome)
    }
}
