//! What the members answer to a probe.

use std::collections::BTreeMap;

use quorate_core::{ClusterId, EtcdCluster, EtcdMember, MemberId, PeerUrl, Place, Role, Version};

use super::stored::ledger;
use crate::decision::Silence;

/// The answers to one concurrent probe of all [`targets`], by member. The silent have no entry.
pub type Look = BTreeMap<String, Answer>;

/// Why each member that was probed has no entry in the [`Look`].
pub type Silences = BTreeMap<String, Silence>;

/// What one member says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub cluster_id: ClusterId,
    pub id: MemberId,
    pub leader: Option<MemberId>,
    pub term: u64,
    pub role: Role,
    pub version: Option<Version>,
    /// The minor version that its data is laid out for.
    pub storage_version: Option<Version>,
    /// The target of a downgrade that is enabled.
    pub downgrade: Option<Version>,
    pub db_size: u64,
    pub db_size_in_use: u64,
    pub revision: i64,
    /// The members that a CORRUPT alarm names. etcd names 0 when it cannot tell.
    pub corrupt: Vec<MemberId>,
    /// The members that a NOSPACE alarm names.
    pub no_space: Vec<MemberId>,
    /// Whether it remembers the revision before [`Self::next_compaction`]. Needed only if there is one.
    pub has_history: bool,
    /// Its member list, if it served a linearizable read. Every other field is read after that.
    pub list: Option<Vec<Listed>>,
    /// The client URLs that those in the list advertise.
    pub client_urls: Vec<(MemberId, String)>,
    /// The name of the one member in the list, if there is just one.
    pub lone_name: Option<String>,
    /// Whether a learner has applied a log entry that was written during this look.
    pub caught_up: bool,
    /// Whether etcd's own users let the client Secret in. Needed only while the ledger `checks_client`.
    pub admits_client: Option<bool>,
}

/// An entry of etcd's member list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: MemberId,
    pub peer_urls: Vec<PeerUrl>,
    pub role: Role,
}

/// How much more the member with the least room can store before it reaches its quota. `None` while
/// etcd takes no writes anyway.
pub fn headroom(members: &[&EtcdMember], look: &Look) -> Option<u64> {
    let left = |member: &&EtcdMember| {
        let answer =
            look.get(member.metadata.name.as_ref()?).filter(|it| it.no_space.is_empty())?;
        member.order()?.config.enforced_quota().0.checked_sub(answer.db_size_in_use)
    };
    members.iter().filter_map(left).min()
}

impl Listed {
    pub(crate) fn is_at(&self, place: &Place) -> bool {
        place.peer_url().is_some_and(|url| self.peer_urls.contains(url))
    }
}

impl Answer {
    /// Whether it served a linearizable read and still knows its leader.
    pub fn serves(&self) -> bool {
        self.list.is_some() && self.leader.is_some()
    }

    /// The revision to compact at. It is the last, which may be the very deletion that makes room.
    pub fn compaction(&self) -> i64 {
        self.revision
    }

    /// Where the history would be cut if it had to be, now that room is short.
    pub fn next_compaction(&self, cluster: &EtcdCluster) -> Option<i64> {
        let marked = ledger(cluster).history_mark.map(|mark| mark.revision);
        if self.no_space.is_empty() { marked } else { Some(self.compaction()) }
    }

    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (self.cluster_id, self.leader, &self.list) == (other.cluster_id, other.leader, &other.list)
    }
}
