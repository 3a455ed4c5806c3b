//! What a decision is made on.

use jiff::{SignedDuration, Timestamp};
use quorate_core::RotationStage;
use quorate_runtime::Standing;
use serde::{Deserialize, Serialize};

use quorate_pki::{Certificate, Fingerprint};

#[derive(Clone, Debug, PartialEq)]
pub struct Facts<'a> {
    pub now: Timestamp,
    pub paused: bool,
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
    pub progress: &'a Progress,
    /// False if the Secret lost its labels or is marked as released.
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeafFacts<'a> {
    pub secret: &'a str,
    /// Edited means its labels or its owner.
    pub standing: Standing,
    /// None unless the Secret is ours and undamaged.
    pub issued: Option<Issued>,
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

impl Facts<'_> {
    pub(super) fn issued(&self) -> impl Iterator<Item = Issued> {
        self.leaves.iter().filter_map(|leaf| leaf.issued)
    }
}

impl Issued {
    pub(super) fn trusts(&self, ca: Fingerprint) -> bool {
        self.by.fingerprint == ca || self.beside == Some(ca)
    }
}
