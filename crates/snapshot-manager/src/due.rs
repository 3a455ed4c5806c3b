//! Which snapshots the spec asks for. No I/O.

use std::iter::successors;

use croner::Cron;
use croner::errors::CronError;
use croner::parser::{CronParser, Seconds, Year};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Period, Problem, ProblemReason, fingerprint, names};

/// How long a scheduled snapshot may take.
pub const LATE: SignedDuration = SignedDuration::from_mins(15);
/// The shortest period of `@every`, as of five fields.
const SHORTEST: SignedDuration = SignedDuration::from_mins(1);
/// Counted from each cluster's last snapshot, so that a fleet does not take them all at midnight.
const DAILY: &str = "@every 24h";
/// So many of a schedule's times are searched for its longest gap. No more files are ever kept.
const SAMPLE: usize = 1000;

/// The next scheduled snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// It is for the first time in the schedule after this. Times that were missed make one snapshot.
    pub since: Timestamp,
    pub at: Timestamp,
    /// Of its EtcdSnapshot. No other turn has it, even if a clock shows the same time twice.
    pub name: String,
}

fn schedule(cluster: &EtcdCluster) -> Option<&str> {
    Some(cluster.spec.backup.as_ref()?.schedule.as_deref().unwrap_or(DAILY))
}

enum Schedule {
    Cron(Box<Cron>),
    Every(SignedDuration),
}

/// Reads what a CronJob takes, where croner's own dialect differs.
fn parse(schedule: &str) -> Result<Schedule, CronError> {
    if let Some(period) = schedule.strip_prefix("@every ") {
        let period = period
            .parse::<SignedDuration>()
            .map_err(|error| CronError::InvalidPattern(error.to_string()))?;
        return Ok(Schedule::Every(period.max(SHORTEST)));
    }
    let field = |field: &str| {
        let items =
            field.split(',').filter(|item| !item.is_empty()).map(|item| item.replace('?', "*"));
        Vec::from_iter(items.map(|item| if item == "*/1" { "*".to_owned() } else { item }))
            .join(",")
    };
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build();
    Ok(Schedule::Cron(
        parser.parse(&Vec::from_iter(schedule.split_whitespace().map(field)).join(" "))?.into(),
    ))
}

fn after(schedule: &Schedule, time: Timestamp) -> Result<Option<Timestamp>, CronError> {
    let cron = match schedule {
        Schedule::Every(period) => return Ok(time.checked_add(*period).ok()),
        Schedule::Cron(cron) => cron,
    };
    let time = chrono::DateTime::from_timestamp(time.as_second(), 0).unwrap_or_default();
    Ok(Timestamp::from_second(cron.find_next_occurrence(&time, false)?.timestamp()).ok())
}

/// The turn that status leads to.
pub fn turn(cluster: &EtcdCluster, now: Timestamp) -> Result<Option<Turn>, Problem> {
    let status = cluster.backup();
    let since = status
        .and_then(|it| it.scheduled_since.as_ref().map(|since| since.0))
        .or_else(|| Some(status?.last.as_ref()?.taken_at.0))
        .or_else(|| Some(cluster.creation_timestamp()?.0));
    // A time that is still to come is from a clock that was wrong.
    turn_after(cluster, since.map_or(now, |since| since.min(now)))
}

pub fn turn_after(cluster: &EtcdCluster, since: Timestamp) -> Result<Option<Turn>, Problem> {
    let Some(schedule) = schedule(cluster) else { return Ok(None) };
    // The API keeps no finer time.
    let since = Timestamp::from_microsecond(since.as_microsecond()).unwrap_or(since);
    let at = parse(schedule).and_then(|cron| after(&cron, since)).map_err(|error| {
        let message = format!("backup.schedule {schedule:?} names no time: {error}");
        Problem::new(ProblemReason::InvalidSchedule, message)
    })?;
    Ok(at.map(|at| {
        let name = name(cluster, &at.strftime("%Y%m%d-%H%M").to_string(), &since.to_string());
        Turn { since, at, name }
    }))
}

/// When backup.verify next asks for a verification.
pub fn verification(cluster: &EtcdCluster, now: Timestamp) -> Option<Timestamp> {
    let schedule = parse(&cluster.spec.backup.as_ref()?.verify.as_ref()?.schedule).ok()?;
    let last = cluster.backup().and_then(|it| it.verified.as_ref()).map(|it| it.at.0);
    after(&schedule, last.or(cluster.creation_timestamp().map(|it| it.0))?.min(now)).ok()?
}

/// The longest that the schedule waits between two snapshots. Without one, no time passes.
pub fn interval(cluster: &EtcdCluster, now: Timestamp) -> Period {
    let cron = schedule(cluster).and_then(|schedule| parse(schedule).ok());
    let next = |time: &Timestamp| after(cron.as_ref()?, *time).ok()?;
    let times: Vec<_> = successors(next(&now), next).take(SAMPLE).collect();
    let gaps = times.windows(2).map(|pair| pair[1].duration_since(pair[0]).unsigned_abs());
    Period(gaps.max().unwrap_or_default())
}

/// A name is for one EtcdCluster object, since an EtcdSnapshot outlives that.
pub fn name(cluster: &EtcdCluster, what: &str, occasion: &str) -> String {
    let bits = fingerprint((cluster.uid().unwrap_or_default() + occasion).as_bytes());
    format!("{}-{what}-{}", cluster.name_any(), names::random_text(bits, 5))
}

/// The snapshot to take before the first member goes to another minor version.
pub fn before_upgrade(cluster: &EtcdCluster) -> Option<String> {
    cluster.spec.backup.as_ref()?;
    let (ledger, to) = (&cluster.status.as_ref()?.ledger, cluster.spec.version);
    let versions: Vec<_> =
        ledger.members.iter().filter(|it| it.is_voter()).filter_map(|it| it.version).collect();
    let is_ahead = !versions.is_empty() && versions.iter().all(|it| it.minor != to.minor);
    let what = format!("before-3-{}-{}", to.minor, cluster.metadata.generation?);
    is_ahead.then(|| name(cluster, &what, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_a_cron_job_takes() {
        let friday: Timestamp = "2027-01-01T10:07:00Z".parse().unwrap();
        for (schedule, next) in [
            ("@daily", "01-02 00:00"),
            ("@weekly", "01-03 00:00"),
            ("@every 1h30m", "01-01 11:37"),
            ("@every 1.5h", "01-01 11:37"),
            ("@every 5s", "01-01 10:08"),
            ("0/15 * * * *", "01-01 10:15"),
            ("*/90 * * * *", "01-01 11:00"),
            (" 5\t? ? ? ?", "01-01 11:05"),
            ("0 3, */1 jan-Feb mon", "01-04 03:00"),
            ("0 0 15 * SUN", "01-03 00:00"),
        ] {
            let found = after(&parse(schedule).unwrap(), friday).unwrap().unwrap();
            assert_eq!(found.strftime("%m-%d %H:%M").to_string(), next, "{schedule}");
        }
    }
}
