//! Public keys whose private halves stay on a node.

use rcgen::{PublicKeyData, SubjectPublicKeyInfo};

use crate::{Certificate, Fault, to_pem};

/// The length of an RSAPublicKey of 2048 bits with a one-byte exponent.
const LEAST_RSA_BYTES: usize = 268;

pub struct PublicKey(pub(crate) SubjectPublicKeyInfo);

pub fn public_key_pem(key: &impl PublicKeyData) -> String {
    to_pem("PUBLIC KEY", &key.subject_public_key_info())
}

impl PublicKey {
    /// Reads a PEM SubjectPublicKeyInfo. `name` is for the error.
    pub fn read(pem: &str, name: &'static str) -> Result<Self, Fault> {
        let is_sound = |key: &SubjectPublicKeyInfo| match key.der_bytes().len() {
            65 => key.algorithm() == &rcgen::PKCS_ECDSA_P256_SHA256,
            97 => key.algorithm() == &rcgen::PKCS_ECDSA_P384_SHA384,
            32 => key.algorithm() == &rcgen::PKCS_ED25519,
            length => key.algorithm() == &rcgen::PKCS_RSA_SHA256 && length >= LEAST_RSA_BYTES,
        };
        let key = SubjectPublicKeyInfo::from_pem(pem).ok().filter(is_sound);
        key.map(Self).ok_or(Fault::PublicKey(name))
    }

    pub fn belongs_to(&self, certificate: &Certificate) -> bool {
        let x509 = certificate.x509();
        x509.is_some_and(|x509| *x509.public_key().subject_public_key.data == *self.0.der_bytes())
    }
}
