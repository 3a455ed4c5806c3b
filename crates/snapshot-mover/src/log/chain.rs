//! Which moments a log's files can restore, going by their names. No I/O.
//!
//! Each frame names the one before it, so the frames form a tree, and a chain is one way through it.
//! Two followers at once make two branches, and each of those is whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, bail};
use jiff::Timestamp;
use quorate_core::Moment;

use super::names::{Base, Position, Segment};

#[derive(Default)]
pub struct Listing {
    /// By their last frame.
    pub segments: BTreeMap<Position, Segment>,
    /// Files whose frames are all in a larger one too.
    pub superseded: Vec<Segment>,
    /// The oldest first.
    pub bases: Vec<Base>,
}

pub struct Chain<'a> {
    /// The oldest first, each with the sequence of its last frame that is on this chain. Never empty.
    pub links: Vec<(&'a Segment, u64)>,
    /// Those that its frames continue, the oldest first.
    pub bases: Vec<&'a Base>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub from: Timestamp,
    pub to: Timestamp,
    pub revisions: (i64, i64),
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, revisions: (first, last) } = self;
        write!(f, "{from} to {to} (revisions {first} to {last})")
    }
}

impl Listing {
    pub fn of(files: &[String]) -> Self {
        let mut all: Vec<_> = files.iter().filter_map(|file| Segment::parse(file)).collect();
        all.sort_by_key(|it| (it.last.run.clone(), it.first, Reverse(it.last.sequence)));
        let mut listing = Self::default();
        for segment in all {
            match listing.segments.last_key_value() {
                Some((_, wider)) if wider.holds(&segment.last) => listing.superseded.push(segment),
                _ => _ = listing.segments.insert(segment.last.clone(), segment),
            }
        }
        listing.bases = files.iter().filter_map(|file| Base::parse(file)).collect();
        listing.bases.sort_by_key(|it| (it.epoch, it.position.sequence, it.revision));
        listing
    }

    /// The file that reaches furthest.
    pub fn head(&self) -> Option<&Segment> {
        self.segments.values().max_by_key(|it| rank(it))
    }

    pub fn holder(&self, position: &Position) -> Option<&Segment> {
        self.segments.range(position..).next().map(|(_, it)| it).filter(|it| it.holds(position))
    }

    /// The frames that lead up to the end of `head`, back to a root or to a file that is not there.
    pub fn chain<'a>(&'a self, head: &'a Segment) -> Chain<'a> {
        // Each step lowers the sequence, so this ends.
        let earlier = |(later, _): &(&Segment, u64)| {
            let position = later.predecessor()?;
            Some((self.holder(&position)?, position.sequence))
        };
        let mut links: Vec<_> =
            std::iter::successors(Some((head, head.last.sequence)), earlier).collect();
        links.reverse();
        let is_continued = |base: &&Base| {
            let at = &base.position;
            base.revision <= head.revision
                && (links[0].0.predecessor().as_ref() == Some(at)
                    || links.iter().any(|(file, last)| file.holds(at) && at.sequence <= *last))
        };
        let bases = self.bases.iter().filter(is_continued).collect();
        Chain { links, bases }
    }

    /// Every chain, the furthest first.
    pub fn chains(&self) -> Vec<Chain<'_>> {
        let mut heads: Vec<_> = self.segments.values().collect();
        heads.sort_by_key(|it| Reverse(rank(it)));
        let (mut chains, mut covered) = (Vec::new(), BTreeSet::new());
        for head in heads {
            if !covered.contains(&head.last) {
                let chain = self.chain(head);
                covered.extend(
                    chain
                        .links
                        .iter()
                        .filter(|(file, last)| file.last.sequence == *last)
                        .map(|(file, _)| &file.last),
                );
                chains.push(chain);
            }
        }
        chains
    }

    /// Without a second follower's branch, which has no revision that the further one lacks.
    pub fn distinct_chains(&self) -> Vec<Chain<'_>> {
        let mut chains = self.chains();
        chains.dedup_by(|shorter, further| shorter.links[0].0 == further.links[0].0);
        chains
    }

    /// The chain with the last moment. One whose first base was never stored has none to offer.
    pub fn last(&self) -> Option<Chain<'_>> {
        self.chains().into_iter().find(|it| it.head().is_based || !it.bases.is_empty())
    }

    /// The chain that has `moment`, and the base to begin from.
    pub fn find(&self, moment: &Moment) -> Result<(Chain<'_>, &Base)> {
        let candidates = if moment.is_last() { Vec::from_iter(self.last()) } else { self.chains() };
        let lack = candidates.iter().find_map(|chain| self.lack(chain));
        let mut epochs =
            candidates.iter().filter(|it| it.base_for(moment).is_some()).map(|it| it.head().epoch);
        if moment.at.is_some()
            && epochs.next().is_some_and(|first| epochs.any(|other| other != first))
        {
            bail!("the log has that time twice, since a clock was set back: give a revision");
        }
        for chain in candidates {
            if let Some(base) = chain.base_for(moment) {
                return Ok((chain, base));
            }
        }
        let windows = self
            .distinct_chains()
            .iter()
            .filter_map(Chain::window)
            .take(5)
            .map(|it| it.to_string())
            .collect::<Vec<_>>();
        let offer = match windows.is_empty() {
            true => "nothing can be restored from it".to_owned(),
            false => format!("the window is {}", windows.join(", and ")),
        };
        match lack {
            Some(lack) => bail!("{lack}, so {offer}"),
            None if windows.is_empty() => bail!("{offer} yet"),
            None => bail!("that moment is not in the log: {offer}"),
        }
    }

    /// A file that should be there. What pruning leaves begins at a base, and has nothing before it.
    fn lack(&self, chain: &Chain<'_>) -> Option<String> {
        let first = chain.links[0].0;
        let has_earlier = || {
            self.segments.values().any(|it| it.epoch == first.epoch && it.first < first.first)
                || self
                    .bases
                    .iter()
                    .any(|it| it.epoch == first.epoch && it.position.sequence + 1 < first.first)
        };
        let is_baseless = chain.bases.is_empty() && chain.head().is_based;
        match first.predecessor() {
            Some(Position { run, sequence }) if has_earlier() => Some(format!(
                "the file with frame {sequence} of run {run} is missing, before {first}"
            )),
            _ => is_baseless.then(|| format!("the base that {first} continues is missing")),
        }
    }
}

fn rank(segment: &Segment) -> (u32, i64, u64) {
    (segment.epoch, segment.revision, segment.last.sequence)
}

impl<'a> Chain<'a> {
    pub fn head(&self) -> &'a Segment {
        self.links[self.links.len() - 1].0
    }

    pub fn window(&self) -> Option<Window> {
        let (base, head) = (self.bases.first()?, self.head());
        Some(Window {
            from: base.taken_at,
            to: head.until.max(base.taken_at),
            revisions: (base.revision, head.revision),
        })
    }

    /// The latest that is not beyond `moment`, if the chain reaches that.
    pub fn base_for(&self, moment: &Moment) -> Option<&'a Base> {
        let window = self.window()?;
        let is_before = |base: &&Base| {
            moment.at.as_ref().is_none_or(|at| (base.taken_at..=window.to).contains(&at.0))
                && moment
                    .revision
                    .is_none_or(|it| (base.revision..=window.revisions.1).contains(&it))
        };
        self.bases.iter().copied().rfind(is_before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::names::at;

    /// Frame n has revision 10 n.
    fn segment(epoch: u32, (first, last): (u64, u64), run: &str, parent: &str) -> String {
        let (revision, parent) =
            (last as i64 * 10, (!parent.is_empty()).then(|| parent.to_owned()));
        let last = Position { run: run.to_owned(), sequence: last };
        Segment { epoch, first, last, parent, revision, until: at(revision), is_based: first > 1 }
            .to_string()
    }

    fn base(epoch: u32, sequence: u64, run: &str) -> String {
        let (position, revision) =
            (Position { run: run.to_owned(), sequence }, sequence as i64 * 10);
        Base {
            epoch,
            position,
            revision,
            taken_at: at(revision),
            checksum: "0".into(),
            is_encrypted: false,
        }
        .to_string()
    }

    /// The revisions of the base and of the head.
    fn find(files: &[String], revision: Option<i64>) -> Result<(i64, i64), String> {
        let listing = Listing::of(files);
        let found = listing.find(&Moment { at: None, revision });
        found
            .map(|(chain, base)| (base.revision, chain.head().revision))
            .map_err(|it| it.to_string())
    }

    #[test]
    fn of_two_branches_the_further_is_the_last_and_merged_files_stand_in_for_their_pieces() {
        let files = [
            base(1, 1, "a"),
            segment(1, (1, 4), "a", ""),
            segment(1, (2, 2), "a", "a"),
            segment(1, (4, 6), "b", "a"),
            base(1, 4, "a"),
        ];
        assert_eq!(Listing::of(&files).superseded.len(), 1);
        assert_eq!(find(&files, None), Ok((10, 60)), "the later base is on the other branch");
        assert!(find(&files, Some(9)).unwrap_err().contains("revisions 10 to 60"));
    }

    #[test]
    fn a_restore_never_passes_over_a_missing_file() {
        let mut files =
            vec![base(1, 1, "a"), segment(1, (1, 2), "a", ""), segment(1, (4, 5), "a", "a")];
        for moment in [None, Some(45)] {
            let error = find(&files, moment).unwrap_err();
            assert!(
                error.contains("frame 3 of run a is missing")
                    && error.contains("revisions 10 to 20"),
                "{error}"
            );
        }
        assert_eq!(find(&files, Some(15)), Ok((10, 20)));
        files.push(base(1, 4, "a"));
        assert_eq!(find(&files, None), Ok((40, 50)));
    }

    #[test]
    fn an_epoch_counts_once_it_has_had_a_base() {
        let mut files =
            vec![base(1, 8, "a"), segment(1, (9, 9), "a", "a"), segment(2, (1, 1), "b", "")];
        assert_eq!(find(&files, None), Ok((80, 90)));
        files.push(segment(2, (2, 2), "b", "b"));
        assert!(find(&files, None).unwrap_err().contains("the base that e0002"));
        files.push(base(2, 1, "b"));
        assert_eq!([find(&files, None), find(&files, Some(85))], [Ok((10, 20)), Ok((80, 90))]);
    }
}
