//! The Secrets that hold certificates: the operator's, the clients' and each member's.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use quorate_core::names::secret_key::{CA, PEER_CA};

use super::{Terms, certificates, check_format, private_key, set, set_format};
use crate::decide::{Issued, Trust};
use crate::profile::{Profile, Slot};
use quorate_pki::{BACKDATE, Certificate, Fault, Fingerprint};

impl Terms<'_> {
    /// Fills a Secret with new certificates.
    pub fn issue(
        &self,
        secret: &mut Secret,
        slots: &[Slot],
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<(), Fault> {
        for slot in slots {
            let pair = self.signer(slot.peer).issue(&slot.profile, now, lifetime)?;
            set(secret, slot.cert_key, pair.certificate);
            set(secret, slot.key_key, pair.key);
            set(secret, if slot.peer { PEER_CA } else { CA }, self.bundle(slot.peer));
        }
        set_format(secret);
        Ok(())
    }
}

/// What an undamaged Secret, or an answer to a static member, holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    /// Of its first certificate.
    pub fingerprint: Fingerprint,
    by: Trust,
    trusted: Vec<Fingerprint>,
    not_before: Timestamp,
    not_after: Timestamp,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    profile: Profile,
    peer: bool,
    trusted: Vec<Fingerprint>,
    /// A CA that was renewed with its old key is one of two.
    signers: Vec<Fingerprint>,
}

impl Contents {
    /// None unless each certificate has its key and is signed by a CA beside it.
    pub fn read(secret: &Secret, slots: &[Slot]) -> Option<Self> {
        check_format(secret).ok()?;
        let leaves = slots.iter().map(|slot| {
            let leaf = certificates(secret, slot.cert_key).ok()?.into_iter().next()?;
            private_key(secret, slot.key_key).ok()?.belongs_to(&leaf).then_some((leaf, slot.peer))
        });
        let peer_cas = certificates(secret, PEER_CA).unwrap_or_default();
        Self::of(&certificates(secret, CA).ok()?, &peer_cas, leaves.collect::<Option<_>>()?)
    }

    /// Each leaf comes with whether it is for peers.
    pub fn of(
        cas: &[Certificate],
        peer_cas: &[Certificate],
        leaves: Vec<(Certificate, bool)>,
    ) -> Option<Self> {
        let entry = |(leaf, peer): &(Certificate, bool)| {
            let cas = if *peer { peer_cas } else { cas };
            let signers = cas.iter().filter(|ca| leaf.is_signed_by(ca));
            let signers: Vec<_> = signers.map(Certificate::fingerprint).collect();
            let trusted = cas.iter().map(Certificate::fingerprint).collect();
            let profile = leaf.profile.clone();
            (!signers.is_empty()).then_some(Entry { profile, peer: *peer, trusted, signers })
        };
        Some(Self {
            fingerprint: leaves.first()?.0.fingerprint(),
            by: Trust::of(cas.first()?),
            trusted: cas.iter().map(Certificate::fingerprint).collect(),
            not_before: leaves.iter().map(|(leaf, _)| leaf.not_before).max()?,
            not_after: leaves.iter().map(|(leaf, _)| leaf.not_after).min()?,
            entries: leaves.iter().map(entry).collect::<Option<_>>()?,
        })
    }

    pub fn is_for(&self, slots: &[Slot]) -> bool {
        slots.iter().map(|it| &it.profile).eq(self.entries.iter().map(|it| &it.profile))
    }

    pub fn issued<'p>(
        &self,
        profiles: impl Iterator<Item = &'p Profile>,
        terms: Option<Terms<'_>>,
    ) -> Issued {
        let Self { by, not_before, not_after, .. } = *self;
        let meets = |terms: Terms<'_>, entry: &Entry| {
            terms
                .trusted(entry.peer)
                .map(Certificate::fingerprint)
                .eq(entry.trusted.iter().copied())
                && entry.signers.contains(&terms.signer(entry.peer).certificate.fingerprint())
        };
        Issued {
            by,
            beside: self.trusted.get(1).copied(),
            has_peer_ca: self.entries.iter().any(|entry| entry.trusted != self.trusted),
            at: not_before.checked_add(BACKDATE).unwrap_or(not_before),
            not_before,
            not_after,
            as_specified: profiles.cloned().eq(self.entries.iter().map(|it| it.profile.clone()))
                && terms.is_some_and(|terms| self.entries.iter().all(|entry| meets(terms, entry))),
        }
    }
}
