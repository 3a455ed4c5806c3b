//! What the agent remembers of a member: `member.json`.

use std::hash::{BuildHasher, RandomState};
use std::io;

use jiff::Timestamp;
use quorate_core::{MemberId, Version, names, recovered_at};
use quorate_launcher::durable::At;
use quorate_launcher::{Identity, Survey};
use serde::{Deserialize, Serialize};

use crate::host::{Home, is_plain_name};
use crate::stored;

/// The incarnation of the member that `render` makes, before there is an EtcdCluster.
pub const BOOTSTRAP: &str = "bootstrap";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub incarnation: String,
    /// The name of the EtcdMember.
    pub member: String,
    /// Stands in for a Pod's UID, so a node that lost this file has no permit.
    pub token: String,
    pub kubeadm: bool,
    /// Whom the data's identity file names. Adopted data keeps the names that it has.
    pub identity: Identity,
    pub id: Option<MemberId>,
    /// Whether the data has been seen with both its identity and its log.
    pub stamped: bool,
    /// Whether the manifest was found running, and so is replaced only in a planned restart.
    pub taken_over: bool,
    /// The serial of the last order for which kubeadm's manifest was replaced.
    pub replaced_for: Option<u64>,
    pub own_args: Option<Vec<String>>,
    /// It is made anew only for a new revision, so an upgrade of the agent restarts nothing.
    pub manifest: Option<Held>,
    /// The revision for which a release has written a manifest for kubeadm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handed_back: Option<String>,
}

/// The manifest that the member is meant to have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub text: String,
    /// None if it is kubeadm's.
    pub revision: Option<String>,
    pub etcd: Option<Version>,
    /// When kubeadm wrote it. `kubeadm join` may write the same text for another member.
    pub modified: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It has the member's identity file.
    Stamped,
    /// It has no identity file, and a log that the member wrote.
    Unstamped,
    Foreign,
    /// It has neither an identity file nor a log.
    Vacant,
}

pub fn new_token() -> String {
    let half = |salt: u8| names::random_text(RandomState::new().hash_one(salt), 12);
    half(0) + &half(1)
}

impl Record {
    pub fn new(home: &Home, identity: Identity, token: &str) -> Self {
        Self {
            incarnation: identity.incarnation.clone(),
            member: identity.member.clone(),
            token: token.to_owned(),
            kubeadm: home.kubeadm,
            identity,
            id: None,
            stamped: false,
            taken_over: false,
            replaced_for: None,
            own_args: None,
            manifest: None,
            handed_back: None,
        }
    }

    pub fn load(home: &Home) -> io::Result<Option<Self>> {
        match stored::load::<Self>(&home.record())? {
            Some(record) if !is_plain_name(&record.token) || !is_plain_name(&record.member) => {
                Err(io::Error::other("it has a name that is a path")).at(&home.record())
            }
            record => Ok(record),
        }
    }

    pub fn save(&self, home: &Home) -> io::Result<()> {
        stored::save(&home.record(), self)
    }

    /// Whether `recover` made it, and the controllers have yet to take it in.
    pub fn is_recovered(&self) -> bool {
        recovered_at(&self.member, &self.incarnation).is_some()
    }

    pub fn lacks_launcher(&self) -> bool {
        self.manifest.as_ref().is_some_and(|held| held.revision.is_none())
    }

    /// Whether this is the manifest that a release has written.
    pub fn has_handed_back(&self, text: &str) -> bool {
        self.handed_back.is_some() && self.manifest.as_ref().is_some_and(|held| held.text == text)
    }

    /// `kubeadm reset` and `kubeadm join` put a new member's data in the same place, under the same
    /// name and URL. Only the ID in the log tells them apart.
    pub fn ownership(&self, data: &Survey) -> Ownership {
        match (&data.identity, self.id, data.member_id) {
            (Some(identity), ..) if *identity == self.identity => Ownership::Stamped,
            (Some(_), ..) => Ownership::Foreign,
            _ if !data.has_log => Ownership::Vacant,
            (None, Some(ours), Some(found)) if ours.0 == found => Ownership::Unstamped,
            // A new log can always be read, so a damaged one is the old member's.
            (None, Some(_), None) if self.kubeadm => Ownership::Unstamped,
            _ => Ownership::Foreign,
        }
    }
}
