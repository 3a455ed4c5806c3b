//! Which snapshots the spec asks for. No I/O.

use croner::parser::{CronParser, Seconds, Year};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Problem, ProblemReason};

/// How long a scheduled snapshot may take.
pub const LATE: SignedDuration = SignedDuration::from_mins(15);

/// The first time in the schedule after `last`, or for want of that after the cluster was made.
/// Times that were missed make one snapshot between them.
pub fn scheduled(
    cluster: &EtcdCluster,
    last: Option<Timestamp>,
) -> Result<Option<Timestamp>, Problem> {
    let schedule = cluster.spec.backup.as_ref().and_then(|backup| backup.schedule.as_ref());
    let Some((schedule, since)) =
        schedule.zip(last.or(cluster.creation_timestamp().map(|it| it.0)))
    else {
        return Ok(None);
    };
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    let since = chrono::DateTime::from_timestamp(since.as_second(), 0).unwrap_or_default();
    let next = parser.parse(schedule).and_then(|cron| cron.find_next_occurrence(&since, false));
    next.map(|next| Timestamp::from_second(next.timestamp()).ok()).map_err(|error| {
        let message = format!("backup.schedule {schedule:?} names no time: {error}");
        Problem::new(ProblemReason::InvalidSchedule, message)
    })
}

/// A name is for one life of the cluster, since an EtcdSnapshot outlives that.
fn name(cluster: &EtcdCluster, what: &str) -> Option<String> {
    let life: String =
        cluster.incarnation()?.chars().filter(char::is_ascii_alphanumeric).take(5).collect();
    Some(format!("{}-{what}-{}", cluster.name_any(), life.to_ascii_lowercase()))
}

pub fn scheduled_name(cluster: &EtcdCluster, at: Timestamp) -> Option<String> {
    name(cluster, &at.strftime("%Y%m%d-%H%M").to_string())
}

/// The snapshot to take before the first member goes to another minor version.
pub fn before_upgrade(cluster: &EtcdCluster) -> Option<String> {
    cluster.spec.backup.as_ref()?;
    let (ledger, to) = (&cluster.status.as_ref()?.membership, cluster.spec.version);
    let versions: Vec<_> =
        ledger.members.iter().filter(|it| it.is_voter()).filter_map(|it| it.version).collect();
    let is_ahead = !versions.is_empty() && versions.iter().all(|it| it.minor != to.minor);
    name(cluster, &format!("before-3-{}-{}", to.minor, cluster.metadata.generation?))
        .filter(|_| is_ahead)
}
