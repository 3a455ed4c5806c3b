//! One CA as a Secret holds it: Quorate's own pair, or the user's.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use quorate_core::names::secret_key::{CA, CERT, KEY, PEER_CA};

use super::{certificates, field, private_key, set};
use crate::decide::{Ca, Trust};
use quorate_pki::{Fault, Signer};

/// The keys of a Secret under which a CA stands: each certificate, and then its key.
#[derive(Clone, Copy)]
pub struct Place {
    users: [&'static str; 2],
    own: [&'static str; 4],
}

pub const CURRENT: Place =
    Place { users: [CERT, KEY], own: [CA, "ca.key", PEER_CA, "peer-ca.key"] };
pub const NEXT: Place = Place {
    users: ["next-tls.crt", "next-tls.key"],
    own: ["next-ca.crt", "next-ca.key", "next-peer-ca.crt", "next-peer-ca.key"],
};
pub const FORMER: Place = Place {
    users: ["former-tls.crt", "former-tls.key"],
    own: ["former-ca.crt", "former-ca.key", "former-peer-ca.crt", "former-peer-ca.key"],
};

pub struct Authority {
    /// Signs the server and client certificates.
    pub main: Signer,
    peer: Option<Signer>,
    /// What it was read from.
    texts: Vec<ByteString>,
}

impl Place {
    pub(super) fn is_empty_in(self, secret: &Secret) -> bool {
        self.users.iter().chain(&self.own).all(|key| field(secret, key).is_err())
    }

    pub(super) fn clear(self, secret: &mut Secret) {
        let is_ours = |key: &str| self.users.contains(&key) || self.own.contains(&key);
        secret.data.get_or_insert_default().retain(|key, _| !is_ours(key));
    }
}

impl Authority {
    /// A new CA for clients and another for peers. `name` tells them from those before.
    pub fn generate(name: &str, now: Timestamp, lifetime: SignedDuration) -> Result<Self, Fault> {
        let (mut secret, [cert, key, peer_cert, peer_key]) = (Secret::default(), CURRENT.own);
        let peer = Signer::generate(&format!("quorate-peer-ca-{name}"), None, now, lifetime)?;
        set(&mut secret, peer_cert, peer.certificate);
        set(&mut secret, peer_key, peer.key);
        let pairing = signer(&secret, peer_cert, peer_key)?.certificate.fingerprint().to_string();
        let main = Signer::generate(&format!("quorate-ca-{name}"), Some(&pairing), now, lifetime)?;
        set(&mut secret, cert, main.certificate);
        set(&mut secret, key, main.key);
        Self::read(&secret, CURRENT)
    }

    /// The CA in a user's Secret, whose `ca.crt` is not ours to read.
    pub fn offered(secret: &Secret) -> Result<Self, Fault> {
        Self::users(secret, CURRENT)
    }

    fn users(
        secret: &Secret,
        Place { users: keys @ [cert, key], .. }: Place,
    ) -> Result<Self, Fault> {
        Ok(Self { main: signer(secret, cert, key)?, peer: None, texts: texts(secret, &keys)? })
    }

    pub(super) fn read(secret: &Secret, place: Place) -> Result<Self, Fault> {
        if field(secret, place.users[0]).is_ok() {
            return Self::users(secret, place);
        }
        let [cert, key, peer_cert, peer_key] = place.own;
        let (main, peer) = (signer(secret, cert, key)?, signer(secret, peer_cert, peer_key)?);
        if !main.certificate.is_paired_with(&peer.certificate) {
            return Err(Fault::Unpaired);
        }
        Ok(Self { main, peer: Some(peer), texts: texts(secret, &place.own)? })
    }

    pub(super) fn write(&self, secret: &mut Secret, place: Place) {
        let keys = if self.peer.is_some() { &place.own[..] } else { &place.users[..] };
        let entries = keys.iter().map(|key| (*key).to_owned()).zip(self.texts.iter().cloned());
        secret.data.get_or_insert_default().extend(entries);
    }

    pub fn signer(&self, peer: bool) -> &Signer {
        self.peer.as_ref().filter(|_| peer).unwrap_or(&self.main)
    }

    pub fn facts(&self) -> Ca {
        let certificate = &self.main.certificate;
        Ca {
            trust: Trust::of(certificate),
            not_before: certificate.not_before,
            is_own: self.peer.is_some(),
        }
    }
}

fn signer(secret: &Secret, cert: &'static str, key: &'static str) -> Result<Signer, Fault> {
    Signer::new(certificates(secret, cert)?, private_key(secret, key)?, (cert, key))
}

fn texts(secret: &Secret, keys: &[&'static str]) -> Result<Vec<ByteString>, Fault> {
    keys.iter().map(|key| Ok(ByteString(field(secret, key)?.to_vec()))).collect()
}
