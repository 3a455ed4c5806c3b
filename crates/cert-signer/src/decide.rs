//! What is issued, when, and by which CA. No I/O and no cryptography.

#[cfg(test)]
mod tests;

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use quorate_core::{Problem, ProblemReason, WhenDeleted};
use quorate_runtime::{Standing, name_taken};

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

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
    /// The CA in the cluster's status.
    pub pinned: Option<Trust>,
    pub ca: CaFacts<'a>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Quorate's pair of CAs.
    Own,
    /// `spec.tls.caSecretName`.
    User,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CaFacts<'a> {
    /// The Secret that the spec points to.
    pub secret: &'a str,
    pub source: Source,
    pub state: Ca<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ca<'a> {
    /// A user's Secret that has not been asked for.
    Unread,
    Missing,
    /// Someone else's Secret has the name of our own.
    Foreign,
    Invalid(&'a str),
    /// `labelled` is false if our own Secret lost its labels or is marked as released.
    Usable {
        trust: Trust,
        not_before: Timestamp,
        labelled: bool,
    },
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
    pub by: Trust,
    pub source: Source,
    pub at: Timestamp,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// Whether its names, and the name of its CA's Secret, are the ones wanted now.
    pub as_specified: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaStep {
    Keep,
    /// Get the user's Secret, and decide again.
    Read,
    /// Make our own CAs, and decide again.
    Create,
    /// Put the labels of our own Secret back.
    Relabel,
    Delete,
    /// Mark our own Secret as having outlived its cluster.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafStep {
    Keep,
    Issue,
    /// Put its labels and owner back.
    Relabel,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub ca: CaStep,
    /// One for each of [`Facts::leaves`].
    pub leaves: Vec<LeafStep>,
    /// The CA for status.
    pub pinned: Option<Trust>,
    pub problem: Option<Problem>,
    /// When time alone will change the decision.
    pub recheck: Option<Timestamp>,
}

impl Decision {
    /// Whether status may vouch for a Secret as it is now.
    pub fn vouches_for(&self, leaf: &LeafFacts<'_>, now: Timestamp) -> bool {
        leaf.issued.is_some_and(|issued| Some(issued.by) == self.pinned && now < issued.not_after)
    }
}

/// What becomes of our own CA before a deleted cluster's finalizer is removed. A pause does not
/// hold this up.
pub fn decide_deletion(when: WhenDeleted, has_own_ca: bool) -> CaStep {
    match when {
        _ if !has_own_ca => CaStep::Keep,
        WhenDeleted::Delete => CaStep::Delete,
        WhenDeleted::Retain => CaStep::Release,
    }
}

/// For a cluster that has an incarnation and is not being deleted.
pub fn decide(facts: &Facts<'_>) -> Decision {
    let (signer, problem) = match signer(facts) {
        Ok(signer) => (signer, None),
        Err(problem) => (None, Some(problem)),
    };
    // With no pin, the certificates that are out there tell which CA the members trust.
    let pinned = signer.or(facts.pinned).or(issued(facts).next().map(|issued| issued.by));
    let is_due = |leaf: &LeafFacts<'_>| {
        leaf.issued.is_none_or(|issued| {
            Some(issued.by) != pinned
                || !issued.as_specified
                || !(issued.not_before..renewal(&issued, facts.lifetime)).contains(&facts.now)
        })
    };
    let step = |leaf: &LeafFacts<'_>| match leaf.standing {
        _ if facts.paused => LeafStep::Keep,
        Standing::Foreign => LeafStep::Keep,
        Standing::Obsolete if signer.is_some() => LeafStep::Delete,
        _ if signer.is_some() && is_due(leaf) => LeafStep::Issue,
        Standing::Edited => LeafStep::Relabel,
        _ => LeafStep::Keep,
    };
    let foreign = |leaf: &&LeafFacts<'_>| leaf.standing == Standing::Foreign;
    let ca = match facts.ca.state {
        Ca::Unread if facts.leaves.iter().filter(|leaf| !foreign(leaf)).any(is_due) => CaStep::Read,
        _ if facts.paused => CaStep::Keep,
        // Without the finalizer, a deletion could leave the CA behind unmarked.
        Ca::Missing if problem.is_none() && facts.held => CaStep::Create,
        Ca::Usable { labelled: false, .. } => CaStep::Relabel,
        _ => CaStep::Keep,
    };
    let taken = facts.leaves.iter().find(foreign).map(|leaf| name_taken("Secret", leaf.secret));
    let deadlines = issued(facts).flat_map(|it| [renewal(&it, facts.lifetime), it.not_after]);
    Decision {
        ca,
        leaves: facts.leaves.iter().map(step).collect(),
        pinned,
        problem: problem.or(taken),
        recheck: deadlines.filter(|deadline| *deadline > facts.now).min(),
    }
}

fn issued<'a>(facts: &'a Facts<'_>) -> impl Iterator<Item = Issued> + 'a {
    facts.leaves.iter().filter_map(|leaf| leaf.issued)
}

/// A kubelet looks at a mounted Secret only every 60 to 90 s.
const DELIVERY: SignedDuration = SignedDuration::from_secs(100);

fn renewal(issued: &Issued, lifetime: SignedDuration) -> Timestamp {
    let life = issued.not_after.duration_since(issued.at);
    // A successor would end with the CA too, and be due ever sooner.
    if issued.not_after >= issued.by.not_after && life <= lifetime {
        return issued.not_after;
    }
    let usual = life.min(lifetime) / 3 * 2;
    let age = if life > DELIVERY { usual.min(life - DELIVERY) } else { usual };
    issued.at.checked_add(age).unwrap_or(issued.not_after)
}

/// The CA that may sign now, if one is at hand.
fn signer(facts: &Facts<'_>) -> Result<Option<Trust>, Problem> {
    let CaFacts { secret, source, state } = facts.ca;
    let missing = |advice: &str| {
        let message = format!("the CA Secret {secret} does not exist: {advice}");
        Err(Problem::new(ProblemReason::SecretMissing, message))
    };
    let invalid = |fault: &str| {
        let message = format!("the CA Secret {secret} cannot be used: {fault}");
        Err(Problem::new(ProblemReason::InvalidCA, message))
    };
    match state {
        Ca::Unread => Ok(None),
        Ca::Missing if source == Source::User => missing("create it, or fix spec.tls.caSecretName"),
        Ca::Missing if facts.founding && issued(facts).all(|it| it.source == Source::User) => {
            Ok(None)
        }
        Ca::Missing => missing(
            "restore it, or set spec.tls.caSecretName as it was. A new CA would lock out the \
             members and clients that trust the old one",
        ),
        Ca::Foreign => Err(name_taken("Secret", secret)),
        Ca::Invalid(fault) => invalid(fault),
        Ca::Usable { trust, .. } if trust.not_after <= facts.now => {
            invalid(&format!("its certificate expired at {}", trust.not_after))
        }
        Ca::Usable { not_before, .. } if facts.now < not_before => {
            invalid(&format!("its certificate is not valid until {not_before}"))
        }
        Ca::Usable { trust, .. } if facts.founding || is_trusted(facts, trust) => Ok(Some(trust)),
        Ca::Usable { .. } => invalid(
            "it is not the CA that the members trust, and a cluster's CA cannot be changed. Put \
             back the Secret and spec.tls.caSecretName as they were",
        ),
    }
}

fn is_trusted(facts: &Facts<'_>, trust: Trust) -> bool {
    // Our client CA, offered as a user's CA, has the same fingerprint but would replace the peers'.
    let vouched = issued(facts).any(|it| it.by == trust && it.source == facts.ca.source);
    match facts.pinned {
        Some(pinned) => pinned == trust && (vouched || issued(facts).all(|it| it.by != trust)),
        None => vouched || issued(facts).next().is_none(),
    }
}

impl Fingerprint {
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from_str_radix(text.get(2 * index..2 * index + 2)?, 16).ok()?;
        }
        (text.len() == 64).then_some(Self(bytes))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
