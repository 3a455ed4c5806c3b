//! Reading a log up to a moment.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use quorate_core::Moment;
use quorate_workload::cipher::Identities;

use crate::fetch::download;
use crate::log::chain::{Chain, Listing};
use crate::log::frame::Frame;
use crate::log::names::{self, Segment};
use crate::log::record::{self, Record};
use crate::past::Past;
use crate::progress::Progress;
use crate::store::{Folder, Vanished};

/// In milliseconds. A change whose time is known less well than this cannot be put before or after a moment.
const BLIND: i64 = 5000;
/// A lease reaches the log this much later than the changes around it, at most.
const LOOKAHEAD: i64 = 60_000;
const READS_AT_ONCE: usize = 4;
/// The follower merges files while they are read.
const LISTINGS: usize = 4;

pub struct Reader<'a> {
    pub folder: &'a Folder,
    pub identities: &'a Identities,
    pub progress: &'a Progress,
}

impl Reader<'_> {
    pub async fn read(&self, moment: &Moment, scratch: &Path) -> Result<Past> {
        let listing = Listing::of(&self.folder.files().await?);
        let (chain, base) = listing.find(moment)?;
        let (name, url) = (base.to_string(), self.folder.url.clone());
        let open = async {
            let file = download(self.folder, &name, self.identities, scratch, self.progress)
                .await??
                .check(|| self.progress.awaits_flush())?;
            let past = Past::of_snapshot(url, file, scratch, self.progress)?;
            ensure!(
                (past.revision, &past.checksum) == (base.revision, &base.checksum),
                "it is another snapshot than its name says"
            );
            Ok(past)
        };
        let past = open.await.with_context(|| name.clone())?;
        let mut replay = Replay {
            is_whole: moment.revision == Some(past.revision),
            past,
            moment,
            ended: None,
            new_auth: None,
            new_leases: Vec::new(),
        };
        let outcome = self
            .each_frame(&chain, base.position.sequence, |frame| replay.take(frame, self.identities))
            .await;
        // What lies beyond the moment can only add to its leases and users.
        if !replay.is_whole || replay.new_auth.is_some() || replay.lacks_ttl() {
            outcome.with_context(|| {
                format!("the log is sound up to revision {}", replay.past.revision)
            })?;
        }
        if let Some(at) = replay.new_auth {
            replay.past.remark = Some(format!(
                "a change to users or roles at {} had not reached the log",
                names::at(at)
            ));
        }
        Ok(replay.past)
    }

    /// Hands over the frames of `chain` that follow the sequence `after`, until `take` returns false.
    pub async fn each_frame(
        &self,
        chain: &Chain<'_>,
        after: u64,
        mut take: impl FnMut(&Frame) -> Result<bool>,
    ) -> Result<()> {
        let owned = |chain: &Chain<'_>| {
            Vec::from_iter(chain.links.iter().map(|(file, last)| ((*file).clone(), *last)))
        };
        let (end, mut links) = (&chain.head().last, owned(chain));
        let (mut after, mut before) = (after, None::<Frame>);
        for listings_left in (0..LISTINGS).rev() {
            links.retain(|(_, last)| *last > after);
            let get = async |(file, last): &(Segment, u64)| {
                (file.clone(), *last, self.frames(file).await)
            };
            let mut files = stream::iter(&links).map(get).buffered(READS_AT_ONCE);
            while let Some((file, last, frames)) = files.next().await {
                if listings_left > 0 && frames.as_ref().is_err_and(|error| error.is::<Vanished>()) {
                    break;
                }
                for frame in frames.with_context(|| file.to_string())? {
                    let sequence = frame.header.position.sequence;
                    if sequence <= after || sequence > last {
                        continue;
                    }
                    ensure!(sequence == after + 1, "frame {} is missing, before {file}", after + 1);
                    ensure!(
                        before.as_ref().is_none_or(|it| frame.follows(it)),
                        "{file} does not follow the file before it: one of them was altered"
                    );
                    if !take(&frame).with_context(|| file.to_string())? {
                        return Ok(());
                    }
                    (after, before) = (sequence, Some(frame));
                }
            }
            drop(files);
            if after >= end.sequence {
                return Ok(());
            }
            let listing = Listing::of(&self.folder.files().await?);
            links =
                owned(&listing.chain(
                    listing.holder(end).with_context(|| format!("{} is gone", chain.head()))?,
                ));
            links.iter_mut().for_each(|(_, last)| *last = end.sequence.min(*last));
        }
        bail!("its files keep changing")
    }

    async fn frames(&self, file: &Segment) -> Result<Vec<Frame>> {
        let bytes = self.folder.read(&file.to_string()).await?;
        self.progress.fetched.total.fetch_add(bytes.len() as u64, Relaxed);
        self.progress.has_fetched(&bytes);
        self.progress.awaits("the store to send more");
        Frame::all(bytes, self.folder.name(), file)
    }
}

struct Replay<'a> {
    past: Past,
    moment: &'a Moment,
    /// Whether every change up to the moment has been applied.
    is_whole: bool,
    /// The time in the log at which that was known.
    ended: Option<Timestamp>,
    /// When users or roles changed, if that was before the moment and their rows have yet to come.
    new_auth: Option<i64>,
    /// The leases that keys have had without a known TTL, and when.
    new_leases: Vec<(i64, i64)>,
}

impl Replay<'_> {
    /// Returns whether more frames are wanted.
    fn take(&mut self, frame: &Frame, identities: &Identities) -> Result<bool> {
        for record in record::all(&frame.records(identities)?) {
            self.apply(record?)?;
        }
        let until = frame.header.until;
        self.is_whole |= self.moment.at.as_ref().is_some_and(|at| at.0 < until);
        let ended = self.is_whole.then(|| *self.ended.get_or_insert(until));
        Ok(self.new_auth.is_some()
            || ended
                .is_none_or(|ended| until.as_millisecond() - ended.as_millisecond() < LOOKAHEAD))
    }

    /// One that has lacked it for longer had ended before the follower could ask.
    fn lacks_ttl(&self) -> bool {
        let end = self.past.seen.map_or(0, Timestamp::as_millisecond);
        self.new_leases
            .iter()
            .any(|(lease, seen)| end - seen < LOOKAHEAD && !self.past.knows(*lease))
    }

    fn apply(&mut self, record: Record) -> Result<()> {
        let at = self.moment.at.as_ref().map(|at| at.0.as_millisecond());
        let is_later = at.is_some_and(|at| record.seen > at)
            || self.moment.revision.is_some_and(|it| record.revision > it);
        if record.awaits_auth && !is_later {
            self.new_auth.get_or_insert(record.seen);
        } else if !record.auth.is_empty() && self.new_auth.take().is_some() && is_later {
            // Older ones would bring back a user that had been deleted.
            self.past.remark =
                Some(format!("its users and roles are those of {}", names::at(record.seen)));
            return self.past.apply(record);
        }
        if record.changes.is_empty() {
            if is_later {
                self.past.learn(&record);
                return Ok(());
            }
            return self.past.apply(record);
        }
        if self.is_whole || record.revision <= self.past.revision {
            return Ok(());
        }
        ensure!(
            record.revision == self.past.revision + 1,
            "it lacks revision {}",
            self.past.revision + 1
        );
        if at.is_some_and(|at| is_later && record.since < at && record.seen - record.since > BLIND)
        {
            let (since, seen) = (names::at(record.since), names::at(record.seen));
            bail!(
                "nothing followed etcd from {since} to {seen}, so the times of the changes in between are not known: give one of those times, or a revision from {} on",
                self.past.revision
            );
        }
        self.is_whole = is_later || self.moment.revision == Some(record.revision);
        if is_later {
            return Ok(());
        }
        let leases = record
            .changes
            .iter()
            .map(|change| change.lease)
            .filter(|it| *it != 0 && !self.past.knows(*it));
        self.new_leases.extend(leases.map(|lease| (lease, record.seen)));
        self.past.apply(record)
    }
}
