//! What was seen: the planner's input, and what the caller must probe and remember to supply it.

mod addresses;
mod answer;
mod audit;
mod hosts;
mod nodes;
mod progress;
mod refusal;
mod remains;
mod stored;
mod targets;
mod volumes;

use jiff::Timestamp;
use quorate_core::{EtcdCluster, EtcdMember, Problem};

pub use answer::{Answer, Listed, Look, Silences, headroom};
pub(crate) use audit::comparable;
pub use audit::{Audit, Digest, Hashes};
pub(crate) use hosts::is_loopback;
pub use hosts::{ApiServer, Hosts, Node};
pub use progress::{Arrived, Progress};
pub use refusal::Refusal;
pub use remains::Remains;
pub use stored::ledger;
pub(crate) use stored::peer_url;
pub use targets::{Target, needs_second_look, seeds, targets};
pub use volumes::{Volume, needs_volumes};

pub struct Observed<'a> {
    /// Read before any probe began, so that its resourceVersion vouches for the answers too.
    pub cluster: &'a EtcdCluster,
    /// The EtcdMembers of this incarnation.
    pub members: &'a [&'a EtcdMember],
    /// What holds data under this cluster's name. Needed only if [`needs_volumes`].
    pub volumes: &'a [Volume],
    pub hosts: &'a Hosts,
    pub look: &'a Look,
    /// The look before that, if a second one was taken.
    pub first_look: Option<&'a Look>,
    pub silences: &'a Silences,
    pub hashes: Option<&'a Hashes>,
    /// Why no member could be probed.
    pub blind: Option<&'a Problem>,
    /// How the call of the round before failed, if it did.
    pub refusal: Option<&'a Refusal>,
    pub progress: &'a Progress,
    /// A mirror of etcd's official images.
    pub etcd_repository: Option<&'a str>,
    pub now: Timestamp,
    /// Since when this observer has watched. It cannot vouch for a silence before that.
    pub watching_since: Timestamp,
    /// Fresh random bits, for new names.
    pub random: u64,
}
