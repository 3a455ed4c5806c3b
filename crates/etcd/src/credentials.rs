//! What a connection trusts, and what it proves itself with.

use std::sync::Arc;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::Error;

/// A client certificate and the CA of the server. Connections share it.
#[derive(Clone)]
pub struct Credentials(pub(crate) TlsConnector);

impl Credentials {
    pub fn from_pem(ca: &[u8], certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let unusable = |what: &str| Error::Other(format!("{what} is not usable"));
        let chain = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain(ca).unwrap_or_default());
        if roots.is_empty() {
            return Err(unusable("the CA certificate"));
        }
        let chain = chain(certificate).unwrap_or_default();
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable("the client key"))?;
        #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
        let mut config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_root_certificates(roots).with_client_auth_cert(chain, key))
            .map_err(|why| unusable(&format!("the client certificate ({why})")))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would not show the member's certificate again.
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }
}
