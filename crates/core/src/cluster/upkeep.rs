//! The parts of the API for work on a cluster whose configuration stays as it is.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, Period, RecoveryRequest, RewindRequest, Size, VerifyRequest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Maintenance {
    /// When a member's database is rewritten to give back its free space.
    pub defragment: Defragment,
    /// Lets Quorate drop old history before it fills the quota, and all of it if the database is full nonetheless. Watchers that lag must then list again. Off, writes stop when the quota is reached.
    pub compact_when_full: bool,
}

impl Default for Maintenance {
    fn default() -> Self {
        Self { defragment: Defragment::default(), compact_when_full: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Defragment {
    /// Off, a member is defragmented only on request, even when the database has reached its quota.
    pub enabled: bool,
    /// How much of the database must be free space.
    #[schemars(range(min = 1, max = 99))]
    pub free_percent: u8,
    /// How large the database must be.
    pub min_size: Size,
    /// The time of day at which a member's turn may begin. A request or a full database does not wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
}

impl Default for Defragment {
    fn default() -> Self {
        Self { enabled: true, free_percent: 45, min_size: Size::mebibytes(100), window: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// When it opens each day, in UTC, such as "02:30".
    #[schemars(length(max = 5))]
    pub start: String,
    /// How long it stays open.
    pub duration: Period,
}

impl Window {
    /// Whether it is open so many seconds after the Unix epoch.
    pub fn is_open(&self, second: i64) -> bool {
        let start = || {
            let (hour, minute) = self.start.split_once(':')?;
            Some(
                i64::from(hour.parse::<u8>().ok()?) * 3600
                    + i64::from(minute.parse::<u8>().ok()?) * 60,
            )
        };
        let since = |start: i64| (second - start).rem_euclid(24 * 3600).unsigned_abs();
        start().is_some_and(|start| since(start) < self.duration.0.as_secs())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requests {
    /// Restart the members, one at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub restart: Option<String>,
    /// Defragment the members, one at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub defragment: Option<String>,
    /// Rotate Quorate's own CA. With tls.caSecretName, read that Secret again at once.
    #[serde(rename = "rotateCA", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub rotate_ca: Option<String>,
    /// Move leadership once. It may move again at any time.
    #[serde(rename = "moveLeader", default, skip_serializing_if = "Option::is_none")]
    pub move_leader: Option<LeaderRequest>,
    /// Rebuild a cluster that has lost its quorum. Writes may be lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recover: Option<RecoveryRequest>,
    /// Take the live cluster, or the keys under one prefix, back to a moment or a snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewind: Option<RewindRequest>,
    /// Restore the newest backup on the side, and check it against etcd.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<VerifyRequest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeaderRequest {
    /// The move is made when this text changes.
    #[schemars(length(min = 1, max = 64))]
    pub id: String,
    /// The member that is to stop leading. If it does not lead, the request is met.
    #[schemars(length(max = 63))]
    pub from: String,
    /// The voter that is to lead. Unset, Quorate chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub to: Option<String>,
}

/// A moment in the life of a database that is filling up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryMark {
    /// The history from this revision on outlives the next compaction.
    pub revision: i64,
    /// How many bytes were in use then.
    pub db_size_in_use: u64,
}

/// A restart of one member that no change of the spec asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RestartReason {
    /// What it is for.
    pub cause: Cause,
    /// When it was ordered.
    pub since: MicroTime,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_span_midnight() {
        let window = Window { start: "23:30".to_owned(), duration: Period::seconds(3600) };
        let at = |hour: i64, minute: i64| window.is_open((48 + hour) * 3600 + minute * 60);
        assert_eq!([at(23, 29), at(23, 30), at(0, 29), at(0, 30)], [false, true, true, false]);
    }
}
