//! The names of Quorate's files in a store. They are all the index that there is.
//!
//! Files are in order by revision, since a clock may have been wrong when one was named.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{NewestLife, Period, Retention, fingerprint, names};
use quorate_launcher::revision_at;
use serde::{Deserialize, Serialize};

const V1: &str = ".v1.db.zst";
const V2: &str = ".v2.db.zst";
const AGE: &str = ".age";
/// Ends the name of a log's folder.
const LOG: &str = ".log";
const TIME: &str = "%Y%m%dT%H%M%SZ";
const SCHEDULED: &str = "scheduled";
const KEPT: &str = "kept";
/// How far apart two clocks may be that both work.
const SKEW: SignedDuration = SignedDuration::from_mins(1);

/// `<cluster>_<incarnation>_<time>_r<revision>_<writer>_<scheduled or kept>.v2.db.zst`, and `.age` if it is encrypted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub revision: i64,
    pub taken_at: Timestamp,
    pub prefix: String,
    /// A name of version 1 ends after the revision.
    pub series: Option<Series>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    /// Tells a cluster from its copies, which have its name and its incarnation.
    pub writer: String,
    pub is_scheduled: bool,
    pub is_encrypted: bool,
}

/// Which scheduled files stay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pruning {
    pub retention: Retention,
    /// The longest that the schedule waits between two snapshots.
    pub interval: Period,
}

/// A later cluster of the same name has another, and so leaves these files alone.
pub fn prefix(cluster: &str, incarnation: &str) -> String {
    format!("{cluster}_{incarnation}_")
}

/// The writer that a cluster becomes when its data is rolled back. One writer's files are one history.
pub fn successor(writer: &str) -> String {
    names::random_text(fingerprint(writer.as_bytes()), 10)
}

/// The folder that holds one writer's log of changes.
pub fn log_folder(prefix: &str, writer: &str) -> String {
    format!("{prefix}{writer}{LOG}")
}

pub fn is_log(name: &str) -> bool {
    Entry::of_log(name, 0, Timestamp::UNIX_EPOCH).is_some()
}

impl Entry {
    /// Stands for the last moment of the log in `folder`, so that it can be ranked with snapshots.
    pub fn of_log(folder: &str, revision: i64, until: Timestamp) -> Option<Self> {
        let [cluster, incarnation, writer] =
            Vec::from_iter(folder.strip_suffix(LOG)?.split('_'))[..]
        else {
            return None;
        };
        let series = Series { writer: writer.to_owned(), is_scheduled: false, is_encrypted: false };
        let taken_at = Timestamp::from_second(until.as_second()).ok()?;
        Some(Self {
            revision,
            taken_at,
            prefix: prefix(cluster, incarnation),
            series: Some(series),
        })
    }

    pub fn parse(file: &str) -> Option<Self> {
        let (plain, is_encrypted) =
            file.strip_suffix(AGE).map_or((file, false), |plain| (plain, true));
        let stem = plain.strip_suffix(V2).or_else(|| plain.strip_suffix(V1))?;
        let parts: Vec<_> = stem.split('_').collect();
        let (&[cluster, incarnation, time, revision], rest) = parts.split_first_chunk()?;
        let series = match *rest {
            [writer, kind] => Some(Series {
                writer: writer.to_owned(),
                is_scheduled: kind == SCHEDULED,
                is_encrypted,
            }),
            _ => None,
        };
        let entry = Self {
            revision: revision.strip_prefix('r')?.parse().ok()?,
            taken_at: DateTime::strptime(TIME, time)
                .ok()?
                .to_zoned(TimeZone::UTC)
                .ok()?
                .timestamp(),
            prefix: prefix(cluster, incarnation),
            series,
        };
        (entry.file() == file).then_some(entry)
    }

    pub fn file(&self) -> String {
        let start = format!("{}{}_r{}", self.prefix, self.taken_at.strftime(TIME), self.revision);
        match &self.series {
            Some(Series { writer, is_scheduled, is_encrypted }) => {
                let kind = if *is_scheduled { SCHEDULED } else { KEPT };
                format!("{start}_{writer}_{kind}{V2}{}", if *is_encrypted { AGE } else { "" })
            }
            None => format!("{start}{V1}"),
        }
    }

    pub fn writer(&self) -> Option<&str> {
        self.series.as_ref().map(|series| series.writer.as_str())
    }

    pub fn cluster(&self) -> &str {
        self.prefix.split('_').next().unwrap_or_default()
    }

    /// Whether this is of a namesake that was restored after `last` was taken, and so carries on
    /// from it. A restore sets the revision by the clock, so that shows even once the namesake's
    /// first files are pruned.
    fn is_restored_since(&self, last: &Self) -> bool {
        let floor = revision_at(last.taken_at.into());
        self.cluster() == last.cluster()
            && self.revision > last.revision
            && self.taken_at >= last.taken_at
            && floor > 0
            && u64::try_from(self.revision).is_ok_and(|revision| revision >= floor)
    }

    /// Whether both are of one series of one cluster, and this is the older.
    pub fn precedes(&self, other: &Self) -> bool {
        let kind = |it: &Self| it.series.as_ref().map(|series| series.is_scheduled);
        (&self.prefix, self.writer(), kind(self)) == (&other.prefix, other.writer(), kind(other))
            && self < other
    }

    /// The newest has the greatest. At one revision, a date in the future loses to any other.
    pub fn recency(&self, now: Timestamp) -> (i64, bool, Timestamp) {
        (self.revision, self.taken_at.duration_since(now) <= SKEW, self.taken_at)
    }
}

/// The newest file of the cluster of this name or, if it has none, of the only one that wrote here.
/// A guess between two clusters, two lives of one or two copies could bring back the wrong data.
pub fn newest(files: &[String], cluster: &str) -> Result<String> {
    let (now, mut seen) = (Timestamp::now(), BTreeSet::new());
    let mut all: Vec<_> = files.iter().filter_map(|file| Entry::parse(file)).collect();
    if all.iter().any(|entry| entry.cluster() == cluster) {
        all.retain(|entry| entry.cluster() == cluster);
    }
    let mut heads: Vec<_> = all.iter().collect();
    heads.sort_by_key(|entry| Reverse(entry.recency(now)));
    heads.retain(|&entry| seen.insert((&entry.prefix, entry.writer())));
    // Files of version 1 name no writer. If one began where they end, they are its past.
    heads.retain(|head| {
        let mut named = all.iter().filter(|it| it.prefix == head.prefix && it.series.is_some());
        let follows = |it: &Entry| it.revision >= head.revision && it.taken_at >= head.taken_at;
        head.series.is_some() || named.clone().next().is_none() || !named.all(follows)
    });
    let lives = heads.clone();
    heads.retain(|head| !lives.iter().any(|later| later.is_restored_since(head)));
    heads.sort_by_key(|entry| Reverse(entry.taken_at));
    let newest: Vec<_> = heads.into_iter().take(3).map(Entry::file).collect();
    match &newest[..] {
        [] => bail!("it has no snapshot of Quorate's: to restore another file, name it"),
        [only] => Ok(only.clone()),
        _ => bail!(
            "it has snapshots of several clusters, or copies of one, so name a file, such as {}",
            newest.join(" or ")
        ),
    }
}

/// Who wrote the [`newest`] file, and when.
pub fn newest_life(files: &[String], cluster: &str) -> Result<NewestLife> {
    if files.iter().all(|file| Entry::parse(file).is_none()) {
        return Ok(NewestLife::default());
    }
    let file = newest(files, cluster)?;
    let until = Entry::parse(&file).map(|entry| Time(entry.taken_at));
    Ok(NewestLife { incarnation: file.split('_').nth(1).map(str::to_owned), until })
}

/// The files that came before `file`, the newest first: its writer's own, and then those of any namesake.
pub fn before(files: &[String], file: &str) -> Vec<String> {
    let Some(later) = Entry::parse(file) else { return Vec::new() };
    let is_own = |it: &Entry| it.prefix == later.prefix && it.writer() == later.writer();
    let is_earlier = |it: &Entry| {
        it.cluster() == later.cluster()
            && *it < later
            && (is_own(it) || it.taken_at <= later.taken_at)
    };
    let entries = files.iter().filter_map(|file| Entry::parse(file));
    let earlier: BTreeSet<_> = entries.filter(is_earlier).map(|it| (is_own(&it), it)).collect();
    earlier.iter().rev().map(|(_, entry)| entry.file()).collect()
}

/// The files of `latest`'s series that go, and the oldest that stays. `latest` always does.
pub fn expired(files: &[String], latest: &Entry, pruning: Pruning) -> (Vec<String>, String) {
    let Pruning { retention, interval } = pruning;
    let entries = files.iter().filter_map(|file| Entry::parse(file));
    let mut earlier: Vec<_> = entries.filter(|it| it.precedes(latest)).collect();
    earlier.sort_by(|a, b| b.cmp(a));
    let (mut age, mut later) = (0_u64, latest.taken_at);
    // A gap that the schedule cannot explain is a clock's jump or an outage, and ages nothing more.
    let is_young = |entry: &&Entry| {
        let gap = u64::try_from(later.duration_since(entry.taken_at).as_secs()).unwrap_or(0);
        let interval = interval.0.as_secs();
        age = age.saturating_add(if gap > interval.saturating_mul(2) { interval } else { gap });
        later = entry.taken_at;
        retention.age.is_none_or(|limit| age <= limit.0.as_secs())
    };
    let kept = earlier
        .iter()
        .take(usize::from(retention.count).saturating_sub(1))
        .take_while(is_young)
        .count();
    let oldest = earlier[..kept].last().unwrap_or(latest).file();
    (earlier[kept..].iter().map(Entry::file).collect(), oldest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An hour in the year 3000 or so.
    const FUTURE: i64 = 9_000_000;

    fn by(writer: &str, revision: i64, hour: i64) -> Entry {
        let series = Series { writer: writer.to_owned(), is_scheduled: true, is_encrypted: false };
        Entry {
            revision,
            taken_at: Timestamp::from_second(hour * 3600).unwrap(),
            prefix: prefix("a", "life"),
            series: Some(series).filter(|_| !writer.is_empty()),
        }
    }

    fn kept(mut entry: Entry) -> Entry {
        entry.series.as_mut().unwrap().is_scheduled = false;
        entry
    }

    fn files(entries: &[Entry]) -> Vec<String> {
        entries.iter().map(Entry::file).collect()
    }

    /// What an hourly schedule prunes once the last of `entries` is stored.
    fn pruned(entries: &[Entry], count: u16, hours: Option<u64>) -> Vec<String> {
        let retention = Retention { count, age: hours.map(|it| Period::seconds(it * 3600)) };
        let pruning = Pruning { retention, interval: Period::seconds(3600) };
        expired(&files(entries), entries.last().unwrap(), pruning).0
    }

    #[test]
    fn names_of_both_versions_are_read() {
        for (file, entry) in [
            ("a_life_19700101T010000Z_r7.v1.db.zst", by("", 7, 1)),
            ("a_life_19700101T010000Z_r7_w_scheduled.v2.db.zst", by("w", 7, 1)),
            ("a_life_19700101T010000Z_r7_w_kept.v2.db.zst", kept(by("w", 7, 1))),
        ] {
            assert_eq!(Entry::parse(file), Some(entry));
        }
        for end in [".v2.db.zst", "_w_kept.v1.db.zst", "_w_other.v2.db.zst", "_w_kept.v3.db.zst"] {
            assert_eq!(Entry::parse(&format!("a_life_19700101T010000Z_r7{end}")), None, "{end}");
        }
    }

    #[test]
    fn retention_takes_only_the_scheduled_files_of_one_writer() {
        let all =
            [by("w", 1, 1), by("", 1, 1), kept(by("w", 2, 2)), by("copy", 3, 3), by("w", 4, 4)];
        assert_eq!(pruned(&all, 1, None), files(&all[..1]));
        assert_eq!(pruned(&all, 2, None), [""; 0]);
    }

    #[test]
    fn a_file_from_the_future_ages_no_other_and_is_pruned_in_its_turn() {
        let all = [by("w", 1, 1), by("w", 2, 2), by("w", 3, FUTURE), by("w", 4, 3), by("w", 5, 4)];
        assert_eq!(pruned(&all[..3], 9, Some(2)), [""; 0]);
        assert_eq!(pruned(&all, 9, Some(2)), files(&all[..1]));
        assert_eq!(pruned(&all[2..], 2, None), files(&all[2..3]));
    }

    #[test]
    fn a_file_from_the_future_is_the_newest_only_until_the_next() {
        let all = [by("w", 1, 1), by("w", 2, FUTURE), by("w", 2, 2), kept(by("w", 3, 3))];
        for end in 1..=all.len() {
            assert_eq!(newest(&files(&all[..end]), "a").unwrap(), all[end - 1].file());
        }
    }

    #[test]
    fn the_newest_is_never_a_guess_between_a_cluster_and_its_copy() {
        let upgraded = [by("", 1, 1), by("", 2, 2), by("w", 2, 3)];
        assert_eq!(newest(&files(&upgraded[..2]), "a").unwrap(), upgraded[1].file());
        assert_eq!(newest(&files(&upgraded), "a").unwrap(), upgraded[2].file());
        let later_life = Entry { prefix: prefix("a", "later"), ..by("w", 9, 9) };
        for pair in [
            [by("w", 5, 5), by("copy", 9, 9)],
            [by("", 5, 5), by("copy", 3, 9)],
            [by("", 5, 5), later_life],
        ] {
            let error = newest(&files(&pair), "a").unwrap_err().to_string();
            assert!(files(&pair).iter().all(|file| error.contains(file)), "{error}");
        }
    }

    #[test]
    fn the_files_before_one_reach_into_earlier_writers_and_lives() {
        let earlier_life = Entry { prefix: prefix("a", "earlier"), ..by("e", 1, 1) };
        let stranger = Entry { prefix: prefix("b", "life"), ..by("w", 1, 1) };
        let all =
            [by("w", 3, 3), by("", 2, 2), earlier_life, stranger, by("copy", 2, 9), by("w", 4, 4)];
        assert_eq!(before(&files(&all), &all[5].file()), files(&all[..3]));
    }

    #[test]
    fn a_life_that_was_restored_after_the_last_snapshot_of_another_is_the_newest() {
        const HOUR: i64 = 500_000;
        let life = |name: &str, restored: i64, hour: i64| {
            let start =
                revision_at(Timestamp::from_second((HOUR + restored) * 3600).unwrap().into());
            Entry { prefix: prefix("a", name), ..by(name, start as i64 + hour, HOUR + hour) }
        };
        let other = Entry { prefix: prefix("b", "life"), ..by("b", 1, HOUR + 9) };
        let all = [other, by("w", 5, HOUR), life("second", 1, 3), life("third", 4, 5)];
        for end in 2..=all.len() {
            assert_eq!(newest(&files(&all[..end]), "a").unwrap(), all[end - 1].file());
        }
        let (drill, empty) =
            (life("drill", -1, 2), Entry { prefix: prefix("a", "new"), ..by("n", 9, HOUR + 2) });
        for rival in [drill, empty] {
            assert!(newest(&files(&[by("w", 5, HOUR), rival]), "a").is_err());
        }
    }
}
