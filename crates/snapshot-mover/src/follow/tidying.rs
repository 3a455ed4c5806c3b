//! Merging small files, and deleting those that are older than the oldest scheduled snapshot.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::PutPayload;
use quorate_workload::catalog::Entry;
use tokio::time::{Instant, sleep};

use super::shipping::FILE_BYTES;
use super::{SILENCE, Session, Task};
use crate::log::chain::Listing;
use crate::log::frame::Frame;
use crate::log::names::{self, Base, Segment};
use crate::store::Folder;

/// Files are merged over so many intervals once those have passed: by default 5 min, and then 1 h.
const SPANS: [u32; 2] = [720, 60];
const LONGEST_REST: Duration = Duration::from_secs(300);
const LISTINGS_APART: u32 = 12;
const CALLS_AT_ONCE: usize = 4;

impl Session<'_> {
    /// Ends if another follower has begun a later epoch, since a restore of the last moment reads only that.
    pub(super) async fn tidy_until_overtaken(&self) {
        loop {
            sleep((self.interval() * SPANS[1]).min(LONGEST_REST)).await;
            let outcome = self.tidy().await;
            let outcome = outcome.context("cannot merge or delete the log's old files");
            if self.note(Task::Tidying, outcome).is_some_and(|flow| flow.is_break()) {
                return;
            }
        }
    }

    /// So that snapshot-manager learns of a file that has gone.
    pub(super) async fn list_snapshots(&self) -> Infallible {
        loop {
            let (follower, began) = (self.follower, Instant::now());
            let files = async { (follower.access.open)(SILENCE)?.files().await }.await;
            if let Some(mut files) =
                self.note(Task::Listing, files.context("cannot list the store"))
            {
                files.retain(|file| file.starts_with(&follower.job.prefix));
                follower.board.snapshots.replace(Some((files, began)));
            }
            sleep((self.interval() * LISTINGS_APART).min(LONGEST_REST)).await;
        }
    }

    async fn tidy(&self) -> Result<ControlFlow<()>> {
        let (job, folder) = (self.follower.job, self.follower.folder_for_bases()?);
        let snapshots = self
            .follower
            .board
            .snapshots
            .borrow()
            .clone()
            .map(|(files, _)| files)
            .unwrap_or_default();
        let is_own = |it: &Entry| {
            it.prefix == job.prefix
                && it.series.as_ref().is_some_and(|it| it.is_scheduled && it.writer == job.writer)
        };
        let oldest = snapshots.iter().filter_map(|file| Entry::parse(file)).filter(is_own).min();

        // A base or a frame that is stored during the listing may be missing from it.
        let (stored, bases) = {
            let pen = self.pen.borrow();
            (pen.stored.clone(), pen.bases.clone())
        };
        let Some(stored) = stored else { return Ok(ControlFlow::Continue(())) };
        let (mut sizes, _) = folder.list().await?;
        let listing = Listing::of(&Vec::from_iter(sizes.keys().cloned()));
        if listing.last().is_some_and(|last| last.head().epoch > self.pen.borrow().next.epoch) {
            return Ok(ControlFlow::Break(()));
        }
        let own = listing.holder(&stored.position).map(|head| listing.chain(head));
        // An epoch may lack its base for the very room that older ones take.
        let chain = own.filter(|chain| !chain.bases.is_empty()).or_else(|| listing.last());
        let database = self.pen.borrow().database;
        let is_short = folder.ensure_room_beside(2 * database).is_err();
        let first = chain
            .as_ref()
            .and_then(|chain| first_kept(&listing, &chain.bases, oldest.as_ref(), is_short));
        let spent = first.map(|first| before(&listing, first)).unwrap_or_default();
        for file in spent.into_iter().chain(listing.superseded.iter().map(Segment::to_string)) {
            folder.delete(&file).await?;
            sizes.remove(&file);
        }

        let listing = Listing::of(&Vec::from_iter(sizes.keys().cloned()));
        {
            let mut pen = self.pen.borrow_mut();
            let chain = listing.holder(&stored.position).map(|head| listing.chain(head));
            match chain {
                _ if !stored.is_based
                    || pen.bases != bases
                    || bases.as_ref().is_some_and(|(_, last)| {
                        last.revision > stored.revision
                            || last.position.sequence > stored.position.sequence
                    }) => {}
                Some(chain) => pen.has_bases(&chain),
                None => (pen.bases, pen.wants_base) = (None, true),
            }
        }
        for group in groups(&listing, &sizes, self.interval(), names::now()) {
            self.merge(&folder, &group).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn merge(&self, folder: &Folder, group: &[&Segment]) -> Result<()> {
        let names = Vec::from_iter(group.iter().map(ToString::to_string));
        let files: Vec<_> = stream::iter(&names)
            .map(|name| folder.read(name))
            .buffered(CALLS_AT_ONCE)
            .try_collect()
            .await?;
        for (bytes, segment) in files.iter().zip(group) {
            if let Err(damage) = Frame::all(bytes.clone(), folder.name(), segment) {
                eprintln!("{segment}: {damage:#}");
                let mut pen = self.pen.borrow_mut();
                let is_needed = |(_, last): &(Base, Base)| {
                    last.epoch == segment.epoch && last.position.sequence < segment.last.sequence
                };
                pen.wants_base |= pen.bases.as_ref().is_some_and(is_needed);
                return Ok(());
            }
        }
        folder
            .put(
                &group[0].through(group[group.len() - 1]).to_string(),
                PutPayload::from_iter(files),
            )
            .await?;
        stream::iter(&names)
            .map(|name| folder.delete(name))
            .buffered(CALLS_AT_ONCE)
            .try_collect()
            .await
    }
}

/// The base from which the log stays. `own` are those of the last chain, and the last of them
/// always does. Retention has judged `oldest` by more than the clock, so no jump of that empties the log.
fn first_kept<'a>(
    listing: &'a Listing,
    own: &[&Base],
    oldest: Option<&Entry>,
    is_short: bool,
) -> Option<&'a Base> {
    let last = listing.bases.iter().position(|base| Some(&base) == own.last())?;
    let bases = &listing.bases[..=last];
    let is_older = |base: &&Base| {
        oldest.is_some_and(|it| base.revision <= it.revision && base.taken_at <= it.taken_at)
    };
    // The snapshots matter more than the oldest part of the log.
    bases.get(
        bases
            .iter()
            .take_while(is_older)
            .count()
            .saturating_sub(1)
            .max(usize::from(is_short))
            .min(last),
    )
}

/// The files that no restore from `first` or a later base reads. Bases go first, so none is left without its frames.
fn before(listing: &Listing, first: &Base) -> Vec<String> {
    let start = (first.epoch, first.position.sequence);
    let bases = listing.bases.iter().filter(|base| (base.epoch, base.position.sequence) < start);
    // The frame at the base stays, since it may be the last.
    let segments = listing.segments.values().filter(|it| (it.epoch, it.last.sequence) < start);
    bases.map(Base::to_string).chain(segments.map(Segment::to_string)).collect()
}

/// Runs of files that are to become one.
fn groups<'a>(
    listing: &'a Listing,
    sizes: &BTreeMap<String, u64>,
    interval: Duration,
    now: Timestamp,
) -> Vec<Vec<&'a Segment>> {
    let closed_span = |segment: &Segment| {
        SPANS.into_iter().find_map(|span| {
            let number = |time: Timestamp| {
                time.as_millisecond() as u128 / (interval * span).as_millis().max(1)
            };
            (number(segment.until) != number(now)).then(|| (span, number(segment.until)))
        })
    };
    let (mut groups, mut size) = (Vec::<Vec<&Segment>>::new(), 0);
    for segment in listing.segments.values().filter(|it| closed_span(it).is_some()) {
        let bytes = sizes.get(&segment.to_string()).copied().unwrap_or_default();
        let continues = |last: &&Segment| {
            last.last.run == segment.last.run
                && segment.predecessor().as_ref() == Some(&last.last)
                && closed_span(last) == closed_span(segment)
        };
        match groups.last_mut().filter(|group| {
            group.last().is_some_and(continues) && size + bytes <= FILE_BYTES as u64
        }) {
            Some(group) => group.push(segment),
            None => {
                groups.push(vec![segment]);
                size = 0;
            }
        }
        size += bytes;
    }
    groups.retain(|group| group.len() > 1);
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::names::{Position, at};

    const HOUR: i64 = 3_600_000;

    fn position(sequence: u64) -> Position {
        Position { run: "a".to_owned(), sequence }
    }

    /// One frame each 5 s, with one revision.
    fn segment(sequence: u64) -> String {
        let (revision, parent) = (sequence as i64, (sequence > 1).then(|| "a".to_owned()));
        Segment {
            epoch: 1,
            first: sequence,
            last: position(sequence),
            parent,
            revision,
            until: at(revision * 5000),
            is_based: true,
        }
        .to_string()
    }

    fn base(sequence: u64) -> String {
        let revision = sequence as i64;
        Base {
            epoch: 1,
            position: position(sequence),
            revision,
            taken_at: at(revision * 5000),
            checksum: "0".into(),
            is_encrypted: false,
        }
        .to_string()
    }

    #[test]
    fn hours_that_are_over_become_one_file_each_and_then_spans_of_five_minutes() {
        let sizes = BTreeMap::from_iter((1..1600).map(|sequence| (segment(sequence), 1000)));
        let listing = Listing::of(&Vec::from_iter(sizes.keys().cloned()));
        let lengths = |sizes| {
            Vec::from_iter(
                groups(&listing, sizes, Duration::from_secs(5), at(2 * HOUR + 800_000))
                    .iter()
                    .map(Vec::len),
            )
        };
        assert_eq!(lengths(&sizes), [719, 720, 60, 60]);
        let large = sizes.keys().map(|name| (name.clone(), 1 << 20)).collect();
        assert_eq!(lengths(&large).into_iter().max(), Some(8));
    }

    #[test]
    fn the_log_reaches_back_to_the_oldest_scheduled_snapshot_unless_room_is_short() {
        let files = Vec::from_iter((1..40).map(segment).chain([1, 10, 20, 30].map(base)));
        let listing = Listing::of(&files);
        let window_from = |oldest: Option<i64>, is_short| {
            let oldest = oldest
                .map(|revision| Entry::of_log("a_b_c.log", revision, at(revision * 5000)).unwrap());
            let own = listing.last().unwrap().bases;
            let spent =
                before(&listing, first_kept(&listing, &own, oldest.as_ref(), is_short).unwrap());
            let left = Listing::of(&Vec::from_iter(
                files.iter().filter(|it| !spent.contains(it)).cloned(),
            ));
            left.last().unwrap().window().unwrap().revisions
        };
        assert_eq!(
            [None, Some(9), Some(25), Some(900)].map(|oldest| window_from(oldest, false)),
            [(1, 39), (1, 39), (20, 39), (30, 39)]
        );
        assert_eq!(window_from(None, true), (10, 39));
    }
}
