//! What a connection trusts, and what it proves itself with.

use k8s_openapi::api::core::v1::Secret;
use quorate_core::names::secret_key;
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::transport::{ClientTlsConfig, Endpoint, Identity};

use crate::Error;
use crate::error::root_cause;

/// A client certificate and the CA of the server. It has no `Debug`, since it holds a key.
#[derive(Clone)]
pub struct Credentials(pub(crate) ClientTlsConfig);

impl Credentials {
    /// None if the Secret lacks one of its three files.
    pub fn from_secret(secret: &Secret) -> Option<Result<Self, Error>> {
        let part = |key| Some(secret.data.as_ref()?.get(key)?.0.as_slice());
        Some(Self::from_pem(part(secret_key::CA)?, part(secret_key::CERT)?, part(secret_key::KEY)?))
    }

    /// tonic would take a file without a CA, and then fail each handshake.
    pub fn from_pem(ca: &[u8], certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let unusable = |what: &str| Error::Other(format!("{what} is not usable"));
        let authorities: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(ca).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.unwrap_or_default());
        if roots.is_empty() {
            return Err(unusable("the CA certificate"));
        }
        PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable("the client key"))?;
        let identity = Identity::from_pem(certificate, key);
        let config = ClientTlsConfig::new().trust_anchors(roots.roots).identity(identity);
        Endpoint::from_static("https://etcd")
            .tls_config(config.clone())
            .map_err(|why| unusable(&format!("the client certificate ({})", root_cause(&why))))?;
        Ok(Self(config))
    }
}
