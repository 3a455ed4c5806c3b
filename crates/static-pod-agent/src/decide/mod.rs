//! The next step for a member, from its order and the node's files. Pure.

mod claim;
mod report;
mod retire;
mod run;

use jiff::Timestamp;
use quorate_core::{
    Action, EtcdCluster, EtcdMember, EtcdView, Health, HostConfig, Interruption,
    IssuedCertificates, Ledger, Loss, LossKind, MemberId, Order, Problem, ProblemReason,
};
use quorate_launcher::Identity;
pub use report::{report, request};

use crate::archive::Worth;
use crate::host::Home;
use crate::lookup::Lookups;
use crate::observe::Disk;
use crate::record::{BOOTSTRAP, Record};
use crate::trial::Trial;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub home: &'a Home,
    pub incarnation: &'a str,
    pub ledger: &'a Ledger,
    pub disk: &'a Disk,
    pub lookups: &'a Lookups,
    /// For a record that needs a new one.
    pub token: &'a str,
    pub now: Timestamp,
}

/// An EtcdMember of this node that has its order.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub object: &'a EtcdMember,
    pub name: &'a str,
    pub address: &'a str,
    pub order: &'a Order,
    pub host: &'a HostConfig,
    pub view: &'a EtcdView,
}

impl<'a> Member<'a> {
    pub fn of(object: &'a EtcdMember) -> Option<Self> {
        let order = object.order()?;
        Some(Self {
            object,
            name: object.metadata.name.as_deref()?,
            address: object.spec.address.as_deref()?,
            order,
            host: order.config.host.as_ref()?,
            view: object.view()?,
        })
    }

    pub fn should_run(&self) -> bool {
        matches!(self.order.action, Action::Run | Action::Evict)
    }

    fn is_releasing(&self) -> bool {
        self.order.action.releases()
    }

    pub fn is_healthy(&self) -> bool {
        self.view.health == Health::Healthy
    }

    pub fn is_restarting(&self) -> bool {
        self.order.interruption == Some(Interruption::Restart)
    }

    fn identity(&self, incarnation: &str) -> Identity {
        Identity {
            incarnation: incarnation.to_owned(),
            member: self.name.to_owned(),
            peer_url: self.object.spec.peer_url.0.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Do(Step),
    /// Nothing is left to do.
    Rest,
    /// For etcd, the kubelet or a controller.
    Wait,
    Blocked(Problem),
    Lost(Loss),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Make this the node's record, in place of any other.
    Claim(Box<Record>),
    /// Update the record.
    Note(Box<Record>),
    /// Give adopted data its identity file.
    Stamp(Identity),
    MakeKeys,
    Install(IssuedCertificates),
    Permit {
        token: String,
        permit: String,
        peers: String,
    },
    /// Tell the launcher where to ask, after a reboot, whether a recovery has replaced its cluster.
    Voters {
        token: String,
        text: String,
    },
    /// Have the launcher restart an etcd that is not ready.
    HangUp {
        token: String,
        text: String,
    },
    /// Write the manifest that this record holds, which starts or restarts the member.
    Write(Box<Record>, Option<Box<Trial>>),
    PutBack(String),
    /// Remove the manifest.
    Stop,
    /// Set the data aside under this member's name.
    Archive(String, Worth),
    /// Delete the certificates and the record.
    Forget,
}

impl Step {
    /// Certificates would expire in a long pause, and a new one restarts nothing.
    pub fn waits_in_pause(&self) -> bool {
        !matches!(self, Self::Install(_))
    }

    /// Whether a cache that lags, or has lost the API, could make this step do harm.
    pub fn needs_live_view(&self) -> bool {
        matches!(
            self,
            Self::Claim(_)
                | Self::Stamp(_)
                | Self::Write(..)
                | Self::Stop
                | Self::Archive(..)
                | Self::Forget
        )
    }
}

impl<'a> Facts<'a> {
    fn record_of(&self, member: &Member) -> Option<&'a Record> {
        let record = self.disk.record.as_ref()?;
        (record.incarnation == self.incarnation && record.member == member.name).then_some(record)
    }

    /// Another file that defines the member's Pod. The kubelet runs either one.
    fn shadow(&self) -> Option<Problem> {
        let (name, _) = self.disk.neighbours.iter().find(|(_, it)| it.defines(&self.home.pod))?;
        let path = self.home.host.manifest_dir.join(name);
        let message = format!(
            "{} also defines the Pod {}, and the kubelet may run it: move it out of that folder",
            path.display(),
            self.home.pod
        );
        Some(Problem::new(ProblemReason::ManifestShadowed, message))
    }

    /// Whether the ledger knows the member that wrote the log on this node, under whatever name.
    fn data_is_listed(&self) -> bool {
        self.disk.data.member_id.map(MemberId).is_some_and(|id| {
            self.ledger.members.iter().any(|member| member.id == Some(id))
                || self.ledger.strangers.iter().any(|stranger| stranger.id == id)
        })
    }
}

/// Whether an agent follows the orders of this cluster at all.
pub fn is_live(cluster: &EtcdCluster) -> bool {
    cluster.static_pods().is_some() && cluster.metadata.deletion_timestamp.is_none()
}

pub fn decide(facts: &Facts, member: &Member) -> Decision {
    match facts.record_of(member) {
        None => claim::decide(facts, member),
        Some(record) if member.should_run() => run::decide(facts, member, record),
        Some(record) => retire::decide(facts, record, member.is_releasing()),
    }
}

/// For a member that has no object: one that left while this node was away, or `render`'s.
pub fn decide_unattended(facts: &Facts) -> Decision {
    let has_left = |record: &&Record| {
        [facts.incarnation, BOOTSTRAP].contains(&record.incarnation.as_str())
            && record.kubeadm == facts.home.kubeadm
            && facts.ledger.retired.contains(&record.member)
            && facts.ledger.member(&record.member).is_none()
            && !facts.data_is_listed()
    };
    let record = facts.disk.record.as_ref().filter(has_left);
    record.map_or(Decision::Rest, |record| retire::decide(facts, record, true))
}

fn in_use(message: String) -> Decision {
    Decision::Blocked(Problem::new(ProblemReason::NodeInUse, message))
}

fn lost(kind: LossKind, detail: &str) -> Decision {
    Decision::Lost(Loss { kind, detail: detail.to_owned() })
}
