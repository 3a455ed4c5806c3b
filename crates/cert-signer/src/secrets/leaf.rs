//! The Secrets that hold certificates: the operator's, the clients' and each member's.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use quorate_core::names::secret_key::{CA, PEER_CA};

use super::{Authority, certificates, check_format, private_key, set, set_format};
use crate::pki::{BACKDATE, Certificate, Fault};
use crate::profile::{Profile, Slot};
use crate::{Fingerprint, Issued, Source, Trust};

/// The annotation that names the Secret of the CA.
const ISSUER: &str = "quorate.dev/issuer";

impl Authority {
    /// Fills a Secret with new certificates.
    ///
    /// Its CA files hold only the CA that signs. With a root above it in there, etcd would let in
    /// whatever else that root has signed.
    pub fn issue(
        &self,
        secret: &mut Secret,
        slots: &[Slot],
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<(), Fault> {
        for slot in slots {
            let signer = self.signer(slot.peer);
            let pair = signer.issue(&slot.profile, now, lifetime)?;
            set(secret, slot.cert_key, pair.certificate);
            set(secret, slot.key_key, pair.key);
            set(secret, if slot.peer { PEER_CA } else { CA }, signer.certificate.pem());
        }
        set_format(secret);
        secret.annotations_mut().insert(ISSUER.to_owned(), self.secret.clone());
        Ok(())
    }
}

/// What an undamaged Secret holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    /// Of its first certificate.
    pub fingerprint: Fingerprint,
    by: Trust,
    source: Source,
    issuer: Option<String>,
    not_before: Timestamp,
    not_after: Timestamp,
    profiles: Vec<Profile>,
}

impl Contents {
    /// None unless each certificate has its key and is signed by the CA beside it. `own_ca` is the
    /// name of Quorate's own CA Secret.
    pub fn read(secret: &Secret, slots: &[Slot], own_ca: &str) -> Option<Self> {
        check_format(secret).ok()?;
        let only = |key| <[Certificate; 1]>::try_from(certificates(secret, key).ok()?).ok();
        let [ca] = only(CA)?;
        let issuer = secret.annotations().get(ISSUER).cloned();
        let is_own = issuer.as_deref().map_or_else(
            || ca.unit.as_deref().and_then(Fingerprint::parse).is_some(),
            |issuer| issuer == own_ca,
        );
        let leaves = slots.iter().map(|slot| {
            let [signer] = if slot.peer { only(PEER_CA)? } else { [ca.clone()] };
            let fits = if slot.peer && is_own { ca.is_paired_with(&signer) } else { signer == ca };
            let leaf = certificates(secret, slot.cert_key).ok()?.into_iter().next()?;
            let has_key = private_key(secret, slot.key_key).ok()?.belongs_to(&leaf);
            (fits && has_key && leaf.is_signed_by(&signer)).then_some(leaf)
        });
        let leaves: Vec<Certificate> = leaves.collect::<Option<_>>()?;
        Some(Self {
            fingerprint: leaves.first()?.fingerprint(),
            by: ca.trust(),
            source: if is_own { Source::Own } else { Source::User },
            issuer,
            not_before: leaves.iter().map(|leaf| leaf.not_before).max()?,
            not_after: leaves.iter().map(|leaf| leaf.not_after).min()?,
            profiles: leaves.into_iter().map(|leaf| leaf.profile).collect(),
        })
    }

    pub fn issued(&self, slots: &[Slot], ca_secret: &str) -> Issued {
        let Self { by, source, not_before, not_after, .. } = *self;
        let as_specified = self.issuer.as_deref() == Some(ca_secret)
            && self.profiles.iter().eq(slots.iter().map(|slot| &slot.profile));
        let at = not_before.checked_add(BACKDATE).unwrap_or(not_before);
        Issued { by, source, at, not_before, not_after, as_specified }
    }
}
