//! Private keys. rustls reads them, because rcgen on ring takes only PKCS#8.

use rcgen::{PublicKeyData, SignatureAlgorithm};
use rustls::SignatureScheme;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use crate::{Certificate, Fault};

pub struct PrivateKey {
    signer: Box<dyn rustls::sign::Signer>,
    algorithm: &'static SignatureAlgorithm,
    public: rcgen::SubjectPublicKeyInfo,
}

impl PrivateKey {
    /// Reads the first key in a PEM file. `name` is for the error.
    pub fn read(pem: &[u8], name: &'static str) -> Result<Self, Fault> {
        let schemes = [
            (SignatureScheme::ECDSA_NISTP256_SHA256, &rcgen::PKCS_ECDSA_P256_SHA256),
            (SignatureScheme::ECDSA_NISTP384_SHA384, &rcgen::PKCS_ECDSA_P384_SHA384),
            (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
            (SignatureScheme::ED25519, &rcgen::PKCS_ED25519),
        ];
        let read = || {
            let key = any_supported_type(&PrivateKeyDer::from_pem_slice(pem).ok()?).ok()?;
            let public = rcgen::SubjectPublicKeyInfo::from_der(&key.public_key()?).ok()?;
            let (signer, algorithm) = schemes
                .into_iter()
                .find_map(|(scheme, algorithm)| Some((key.choose_scheme(&[scheme])?, algorithm)))?;
            Some(Self { signer, algorithm, public })
        };
        read().ok_or(Fault::Key(name))
    }

    pub fn belongs_to(&self, certificate: &Certificate) -> bool {
        let x509 = certificate.x509();
        x509.is_some_and(|x509| *x509.public_key().subject_public_key.data == *self.der_bytes())
    }
}

impl PublicKeyData for PrivateKey {
    fn der_bytes(&self) -> &[u8] {
        self.public.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl rcgen::SigningKey for PrivateKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        self.signer.sign(message).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
