//! The Secret that holds a cluster's CA: Quorate's own, or the user's.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use quorate_core::names::secret_key::{CA, CERT, KEY, PEER_CA};

use super::{certificates, check_format, private_key, set, set_format};
use crate::Source;
use crate::pki::{Fault, Signer};

const CA_KEY: &str = "ca.key";
const PEER_CA_KEY: &str = "peer-ca.key";

pub struct Authority {
    pub(super) secret: String,
    /// Signs the server and client certificates.
    pub main: Signer,
    peer: Option<Signer>,
}

impl Authority {
    /// Fills a Secret with a new CA for clients and another for peers.
    pub fn generate(
        secret: &mut Secret,
        incarnation: &str,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<(), Fault> {
        let peer =
            Signer::generate(&format!("quorate-peer-ca-{incarnation}"), None, now, lifetime)?;
        set(secret, PEER_CA, peer.certificate);
        set(secret, PEER_CA_KEY, peer.key);
        let pairing = signer(secret, PEER_CA, PEER_CA_KEY)?.certificate.fingerprint().to_string();
        let name = format!("quorate-ca-{incarnation}");
        let main = Signer::generate(&name, Some(&pairing), now, lifetime)?;
        set(secret, CA, main.certificate);
        set(secret, CA_KEY, main.key);
        set_format(secret);
        Ok(())
    }

    pub fn read(secret: &Secret, source: Source) -> Result<Self, Fault> {
        let name = secret.name_any();
        if source == Source::User {
            return Ok(Self { secret: name, main: signer(secret, CERT, KEY)?, peer: None });
        }
        check_format(secret)?;
        let (main, peer) = (signer(secret, CA, CA_KEY)?, signer(secret, PEER_CA, PEER_CA_KEY)?);
        if !main.certificate.is_paired_with(&peer.certificate) {
            return Err(Fault::Unpaired);
        }
        Ok(Self { secret: name, main, peer: Some(peer) })
    }

    pub fn signer(&self, peer: bool) -> &Signer {
        self.peer.as_ref().filter(|_| peer).unwrap_or(&self.main)
    }
}

fn signer(secret: &Secret, cert: &'static str, key: &'static str) -> Result<Signer, Fault> {
    Signer::new(certificates(secret, cert)?, private_key(secret, key)?, (cert, key))
}
