//! The names of Quorate's files in a store. They are all the index that there is.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use quorate_core::Retention;

/// With the version of the format.
const SUFFIX: &str = ".v1.db.zst";
const TIME: &str = "%Y%m%dT%H%M%SZ";

/// `<cluster>_<incarnation>_<time>_r<revision>.v1.db.zst`
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub taken_at: Timestamp,
    pub revision: i64,
    pub prefix: String,
}

/// A later cluster of the same name has another, and so leaves these files alone.
pub fn prefix(cluster: &str, incarnation: &str) -> String {
    format!("{cluster}_{incarnation}_")
}

impl Entry {
    pub fn parse(file: &str) -> Option<Self> {
        let parts: Vec<_> = file.strip_suffix(SUFFIX)?.split('_').collect();
        let [cluster, incarnation, time, revision] = parts[..] else { return None };
        let entry = Self {
            taken_at: DateTime::strptime(TIME, time)
                .ok()?
                .to_zoned(TimeZone::UTC)
                .ok()?
                .timestamp(),
            revision: revision.strip_prefix('r')?.parse().ok()?,
            prefix: prefix(cluster, incarnation),
        };
        (entry.file() == file).then_some(entry)
    }

    /// Whether both are of one cluster, and this is the older.
    pub fn precedes(&self, other: &Self) -> bool {
        self.prefix == other.prefix && self < other
    }

    pub fn file(&self) -> String {
        format!("{}{}_r{}{SUFFIX}", self.prefix, self.taken_at.strftime(TIME), self.revision)
    }
}

/// A guess between two clusters, or two lives of one, could bring back the wrong data.
pub fn newest(files: &[String]) -> Result<String> {
    let mut entries: Vec<_> = files.iter().filter_map(|file| Entry::parse(file)).collect();
    entries.sort_by(|a, b| b.cmp(a));
    let mut seen = BTreeSet::new();
    entries.retain(|entry| seen.insert(entry.prefix.clone()));
    let newest: Vec<_> = entries.iter().take(3).map(Entry::file).collect();
    match &newest[..] {
        [] => bail!("it has no snapshot of Quorate's: to restore another file, name it"),
        [only] => Ok(only.clone()),
        _ => bail!(
            "it has snapshots of several clusters, so name a file, such as {}",
            newest.join(" or ")
        ),
    }
}

/// The files of `latest`'s cluster that go, and the oldest that stays. `latest` does, whatever the clocks say.
pub fn expired(files: &[String], latest: &Entry, retention: Retention) -> (Vec<String>, String) {
    let entries = files.iter().filter_map(|file| Entry::parse(file));
    let mut earlier: Vec<_> = entries.filter(|it| it.precedes(latest)).collect();
    earlier.sort_by(|a, b| b.cmp(a));
    let is_young = |entry: &&Entry| {
        let age = latest.taken_at.duration_since(entry.taken_at).unsigned_abs();
        retention.age.is_none_or(|limit| age <= limit.0)
    };
    let kept = earlier
        .iter()
        .take(usize::from(retention.count).saturating_sub(1))
        .take_while(is_young)
        .count();
    let oldest = earlier[..kept].last().unwrap_or(latest).file();
    (earlier[kept..].iter().map(Entry::file).collect(), oldest)
}
