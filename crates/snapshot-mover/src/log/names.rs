//! The names of a log's files. They say how the files link up, so a listing shows what can be restored.

use std::fmt;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};

const SEGMENT: &str = ".v1.log";
const BASE: &str = ".v1.base.db.zst";
const AGE: &str = ".age";
const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";
const ROOT: &str = "root";

/// Names one frame. Two followers that go on from the same frame count alike, but each has its own run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub run: String,
    pub sequence: u64,
}

/// A file of consecutive frames of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// It rises at each gap. Revisions can be compared only within one.
    pub epoch: u32,
    pub first: u64,
    pub last: Position,
    /// The run of the frame before its first. An epoch's first frame has none.
    pub parent: Option<String>,
    /// These three are of its last frame.
    pub revision: i64,
    pub until: Timestamp,
    pub is_based: bool,
}

/// A snapshot, to which the frames after `position` are applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base {
    pub epoch: u32,
    pub position: Position,
    pub revision: i64,
    /// Nothing in it is later.
    pub taken_at: Timestamp,
    /// The start of etcd's own checksum.
    pub checksum: String,
    pub is_encrypted: bool,
}

fn time(text: &str) -> Option<Timestamp> {
    Some(DateTime::strptime(TIME, text).ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp())
}

fn number<T: std::str::FromStr>(text: &str, letter: char) -> Option<T> {
    text.strip_prefix(letter)?.parse().ok()
}

impl Segment {
    pub fn parse(file: &str) -> Option<Self> {
        let [epoch, sequences, run, parent, revision, until, based] =
            Vec::from_iter(file.strip_suffix(SEGMENT)?.split('_'))[..]
        else {
            return None;
        };
        let (first, last) = sequences.split_once('-')?;
        let segment = Self {
            epoch: number(epoch, 'e')?,
            first: number(first, 's')?,
            last: Position { run: run.to_owned(), sequence: last.parse().ok()? },
            parent: (parent != ROOT).then(|| parent.to_owned()),
            revision: number(revision, 'r')?,
            until: time(until)?,
            is_based: based == "b",
        };
        ((1..=segment.last.sequence).contains(&segment.first) && segment.to_string() == file)
            .then_some(segment)
    }

    /// The frame before its first.
    pub fn predecessor(&self) -> Option<Position> {
        Some(Position { run: self.parent.clone()?, sequence: self.first - 1 })
    }

    pub fn holds(&self, position: &Position) -> bool {
        self.last.run == position.run
            && (self.first..=self.last.sequence).contains(&position.sequence)
    }

    /// The file that has these frames and then those up to the end of `later`.
    pub fn through(&self, later: &Self) -> Self {
        Self { first: self.first, parent: self.parent.clone(), ..later.clone() }
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { epoch, first, last: Position { run, sequence }, revision, .. } = self;
        let (parent, until) = (self.parent.as_deref().unwrap_or(ROOT), self.until.strftime(TIME));
        let based = if self.is_based { 'b' } else { 'n' };
        write!(
            f,
            "e{epoch:04}_s{first:09}-{sequence:09}_{run}_{parent}_r{revision}_{until}_{based}{SEGMENT}"
        )
    }
}

impl Base {
    pub fn parse(file: &str) -> Option<Self> {
        let plain = file.strip_suffix(AGE);
        let [epoch, sequence, run, revision, taken_at, checksum] =
            Vec::from_iter(plain.unwrap_or(file).strip_suffix(BASE)?.split('_'))[..]
        else {
            return None;
        };
        let base = Self {
            epoch: number(epoch, 'e')?,
            position: Position { run: run.to_owned(), sequence: number(sequence, 's')? },
            revision: number(revision, 'r')?,
            taken_at: time(taken_at)?,
            checksum: checksum.to_owned(),
            is_encrypted: plain.is_some(),
        };
        (base.to_string() == file).then_some(base)
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { epoch, position: Position { run, sequence }, revision, checksum, .. } = self;
        let (taken_at, age) =
            (self.taken_at.strftime(TIME), if self.is_encrypted { AGE } else { "" });
        write!(f, "e{epoch:04}_s{sequence:09}_{run}_r{revision}_{taken_at}_{checksum}{BASE}{age}")
    }
}

/// Names and records keep no finer time.
pub fn now() -> Timestamp {
    at(Timestamp::now().as_millisecond())
}

pub fn at(millisecond: i64) -> Timestamp {
    Timestamp::from_millisecond(millisecond).unwrap_or_default()
}
