//! What a decision is made on.

use jiff::{SignedDuration, Timestamp};
use quorate_core::{EtcdCluster, Period, RotationStage, condition, labels};
use quorate_runtime::Standing;
use serde::{Deserialize, Serialize};

use quorate_pki::{Certificate, Fingerprint};

#[derive(Clone, Debug, PartialEq)]
pub struct Facts<'a> {
    /// Of two clocks that disagree, the earlier: nothing is dated or expired by the other alone.
    pub now: Timestamp,
    /// The later. What begins after this is not valid yet by either.
    pub latest: Timestamp,
    pub paused: bool,
    pub hibernated: bool,
    /// Whether status says that the cluster does not serve.
    pub is_down: bool,
    /// Whether it has been stranded for long enough that no restore seems to be under way.
    pub has_waited: bool,
    /// Whether the ledger shows that the cluster has never served. False when status was lost.
    pub founding: bool,
    /// Whether the cluster has the CA finalizer.
    pub held: bool,
    /// `spec.tls.certificateLifetime`.
    pub lifetime: SignedDuration,
    /// `spec.tls.caOverlap`.
    pub overlap: SignedDuration,
    /// `spec.requests.rotateCA`.
    pub request: Option<&'a str>,
    pub pin: Option<Pin>,
    /// The last epoch in which the planner found everyone ready.
    pub ready_epoch: u32,
    /// Quorate's Secret with the CAs that sign.
    pub keyring: Source<'a, Keys<'a>>,
    pub keyring_is_deleted: bool,
    /// The Secret that has them while that one cannot.
    pub spare: Source<'a, Keys<'a>>,
    pub spare_is_deleted: bool,
    pub uses_spare: bool,
    /// The Secret in `spec.tls.caSecretName`.
    pub offer: Option<Source<'a, Ca>>,
    /// The operator's Secret, the clients' and each member's. A static member has its answer in
    /// status for a Secret.
    pub leaves: Vec<LeafFacts<'a>>,
}

/// A CA certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trust {
    pub fingerprint: Fingerprint,
    pub not_after: Timestamp,
}

impl Trust {
    pub fn of(ca: &Certificate) -> Self {
        Self { fingerprint: ca.fingerprint(), not_after: ca.not_after }
    }
}

/// What the cluster's status says that the members trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin {
    pub trust: Trust,
    /// The new CA of a rotation.
    pub next: Option<Fingerprint>,
    pub epoch: u32,
}

/// A CA that can sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ca {
    pub trust: Trust,
    pub not_before: Timestamp,
    /// Whether Quorate made it, and with it a second one for peers.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source<'a, T> {
    pub secret: &'a str,
    pub found: Found<'a, T>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found<'a, T> {
    Missing,
    /// Someone else's Secret has the name of our own.
    Foreign,
    Invalid(&'a str),
    Usable(T),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keys<'a> {
    pub current: Ca,
    pub next: Option<Ca>,
    pub former: Option<Ca>,
    pub progress: &'a Progress,
    /// False if the Secret's labels or its finalizer must be put right.
    pub labelled: bool,
}

/// How far rotations have come. It is kept with the keys, so that both change in one write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub epoch: u32,
    pub stage: Option<RotationStage>,
    /// When that stage began.
    pub since: Timestamp,
    pub request: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    /// Whether the CA was made in place of a lost one, which may still turn up.
    #[serde(default, skip_serializing_if = "is_default", rename = "standsIn")]
    pub stands_in: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How long a rotation keeps the old CA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overlap {
    /// For `spec.tls.caOverlap`.
    #[default]
    AsSpecified,
    /// As long as it can, since nobody asked and so nobody may be reloading the clients. It holds
    /// `spec.tls.caOverlap` as it then was: lowering that asks for an earlier end.
    Unasked(SignedDuration),
    /// For minutes, since the new CA's clients are locked out until the old one is dropped.
    Brief,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeafFacts<'a> {
    pub secret: &'a str,
    /// Edited means its labels or its owner.
    pub standing: Standing,
    /// None unless the Secret is ours and undamaged.
    pub issued: Option<Issued>,
    /// For a member, whether its etcd may be running.
    pub runs: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Issued {
    /// The first CA in its file of CAs.
    pub by: Trust,
    /// The second, in a rotation.
    pub beside: Option<Fingerprint>,
    /// Whether it shows a separate CA for peers.
    pub has_peer_ca: bool,
    pub at: Timestamp,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// Whether its names, its signers and its files of CAs are the ones wanted now.
    pub as_specified: bool,
}

impl Ca {
    pub(super) fn is_valid_at(&self, time: Timestamp) -> bool {
        (self.not_before..self.trust.not_after).contains(&time)
    }
}

impl Keys<'_> {
    /// The CA that signs for clients.
    pub(super) fn signer(&self) -> Ca {
        self.next
            .filter(|_| self.progress.stage != Some(RotationStage::Trusting))
            .unwrap_or(self.current)
    }

    pub(super) fn holds_the_same_as(&self, other: &Keys<'_>) -> bool {
        (self.current, self.next, self.former, self.progress)
            == (other.current, other.next, other.former, other.progress)
    }
}

pub(crate) fn signed(period: Period) -> SignedDuration {
    SignedDuration::try_from(period.0).unwrap_or(SignedDuration::MAX)
}

impl<'a> Facts<'a> {
    /// What the EtcdCluster itself says, as if it had no Secret.
    pub fn of(cluster: &'a EtcdCluster, now: Timestamp) -> Self {
        let (spec, ledger) = (&cluster.spec, cluster.status.as_ref().map(|it| &it.ledger));
        Self {
            now,
            latest: now,
            paused: spec.paused,
            hibernated: ledger.is_some_and(|ledger| ledger.hibernated),
            is_down: ledger.is_some_and(|ledger| {
                condition::holds(&ledger.conditions, condition::AVAILABLE) == Some(false)
            }),
            has_waited: false,
            founding: ledger.is_some_and(|ledger| ledger.incarnation.is_some() && !ledger.founded),
            held: labels::has_finalizer(&cluster.metadata, labels::CA_FINALIZER),
            lifetime: signed(spec.tls.certificate_lifetime),
            overlap: signed(spec.tls.ca_overlap),
            request: spec.requests.rotate_ca.as_deref(),
            pin: cluster.tls().and_then(Pin::read),
            ready_epoch: ledger.map_or(0, |ledger| ledger.trust_epoch),
            keyring: Source { secret: "", found: Found::Missing },
            keyring_is_deleted: false,
            spare: Source { secret: "", found: Found::Missing },
            spare_is_deleted: false,
            uses_spare: false,
            offer: None,
            leaves: Vec::new(),
        }
    }

    /// The Secret whose keys count.
    pub fn active(&self) -> Source<'a, Keys<'a>> {
        if self.uses_spare { self.spare } else { self.keyring }
    }

    pub(super) fn issued(&self) -> impl Iterator<Item = Issued> {
        self.leaves.iter().filter_map(|leaf| leaf.issued)
    }
}

impl Issued {
    pub(super) fn trusts(&self, ca: Fingerprint) -> bool {
        self.by.fingerprint == ca || self.beside == Some(ca)
    }
}
