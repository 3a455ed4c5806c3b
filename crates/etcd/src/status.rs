//! What a member says of itself.

use etcd_client::StatusResponse;
use quorate_core::{ClusterId, MemberId, Role, Version};

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub cluster_id: ClusterId,
    pub id: MemberId,
    pub leader: Option<MemberId>,
    pub term: u64,
    pub role: Role,
    pub version: Option<Version>,
    /// The minor version that its data is laid out for. etcd 3.5 does not say.
    pub storage_version: Option<Version>,
    /// The target of a downgrade that is enabled. etcd 3.5 does not say.
    pub downgrade: Option<Version>,
    pub db_size: u64,
    pub db_size_in_use: u64,
    pub revision: i64,
    pub applied_index: u64,
    /// The members that a CORRUPT alarm names. etcd names 0 when it cannot tell.
    pub corrupt: Vec<MemberId>,
    /// The members that a NOSPACE alarm names.
    pub no_space: Vec<MemberId>,
}

impl TryFrom<StatusResponse> for Status {
    type Error = Error;

    fn try_from(reply: StatusResponse) -> Result<Self, Error> {
        let header =
            reply.header().ok_or_else(|| Error::Other("a status has no header".to_owned()))?;
        let downgrade = reply.downgrade_info().filter(|it| it.enabled());
        Ok(Self {
            cluster_id: ClusterId(header.cluster_id()),
            id: MemberId(header.member_id()),
            leader: Some(MemberId(reply.leader())).filter(|id| id.0 != 0),
            term: reply.raft_term(),
            role: if reply.is_learner() { Role::Learner } else { Role::Voter },
            version: reply.version().parse().ok(),
            db_size: reply.db_size().try_into().unwrap_or_default(),
            db_size_in_use: reply.raft_used_db_size().try_into().unwrap_or_default(),
            storage_version: reply.storage_version().parse().ok(),
            downgrade: downgrade.and_then(|it| it.target_version().parse().ok()),
            revision: header.revision(),
            applied_index: reply.raft_applied_index(),
            corrupt: alarmed(reply.errors(), "CORRUPT"),
            no_space: alarmed(reply.errors(), "NOSPACE"),
        })
    }
}

/// Reads alarms from a status, since the Alarm call writes to the log even to list them. They are in
/// protobuf's text form, which varies its spaces and leaves out a member ID of 0.
fn alarmed(errors: &[String], kind: &str) -> Vec<MemberId> {
    let member = |error: &String| {
        let field = |name| error.split_whitespace().find_map(|word| word.strip_prefix(name));
        (field("alarm:")? == kind)
            .then(|| MemberId(field("memberID:").and_then(|id| id.parse().ok()).unwrap_or(0)))
    };
    errors.iter().filter_map(member).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_alarms_among_other_errors() {
        let errors = [
            "etcdserver: no leader",
            "memberID:255  alarm:CORRUPT ",
            "alarm:CORRUPT",
            "memberID:7 alarm:NOSPACE",
        ]
        .map(str::to_owned);
        assert_eq!(alarmed(&errors, "CORRUPT"), [MemberId(255), MemberId(0)]);
        assert_eq!(alarmed(&errors, "NOSPACE"), [MemberId(7)]);
    }
}
