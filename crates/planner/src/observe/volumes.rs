//! The data that exists under a cluster's name, with or without a record.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use quorate_core::{EtcdCluster, labels};

use super::stored::ledger;

/// A volume claim that is not being deleted, or an EtcdMember that has outlived its EtcdCluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// The name of its member.
    pub name: String,
    pub incarnation: Option<String>,
    pub is_claim: bool,
    pub set_aside: bool,
    pub made: Option<Timestamp>,
}

impl Volume {
    /// The label selector of a cluster's claims.
    pub fn selector(cluster: &str) -> String {
        format!("{}={cluster}", labels::CLUSTER)
    }

    pub fn of(claim: &ObjectMeta) -> Option<Self> {
        let label = |key| labels::get(claim, key);
        Some(Self {
            name: claim.name.clone().filter(|_| claim.deletion_timestamp.is_none())?,
            incarnation: label(labels::INCARNATION).map(str::to_owned),
            is_claim: true,
            made: claim.creation_timestamp.as_ref().map(|time| time.0),
            set_aside: label(labels::SET_ASIDE) == Some("true"),
        })
    }

    /// An orphan's data may be in memory or on a node. An EtcdMember that names an owner goes with that owner.
    pub fn of_orphan(member: &ObjectMeta) -> Option<Self> {
        let is_orphan = member.owner_references.as_ref().is_none_or(Vec::is_empty);
        Self::of(member).filter(|_| is_orphan).map(|it| Self { is_claim: false, ..it })
    }
}

/// Whether the plan depends on which volumes exist: before founding, while recovering status, and in
/// an outage, which may come of a status that was restored from before the present members.
pub fn needs_volumes(cluster: &EtcdCluster) -> bool {
    let ledger = ledger(cluster);
    ledger.incarnation.is_none()
        || (ledger.founded && ledger.cluster_id.is_none())
        || (ledger.outage.is_some() && ledger.rebuilding().is_none())
}
