//! Speaking for a member with its own certificate, and losing the CA that signed it.

use std::sync::Arc;

use anyhow::{Context, Result};
use quorate_core::names::{self, secret_key};
use serde_json::json;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::Cluster;
use crate::api::{Api, SECRETS};
use crate::etcd::Credentials;

impl Cluster {
    pub fn ca_secret(&self) -> Result<String> {
        Ok(names::ca_secret(&self.name, self.get()?.incarnation().context("no incarnation")?))
    }

    /// Only a Secret that is damaged first stays deleted.
    pub fn lose_ca(&self) -> Result<()> {
        let name = self.ca_secret()?;
        self.api.patch(SECRETS, &name, &json!({"data": null}))?;
        self.api.delete(SECRETS, &name)?;
        self.api.gone(SECRETS, &name)
    }
}

/// A gRPC server that asks its clients for no certificate.
pub fn server_of(api: &Api, member: &str) -> Result<ServerConfig> {
    let keys = [secret_key::CA, secret_key::SERVER_CERT, secret_key::SERVER_KEY];
    let (chain, key) =
        identity(&Credentials::from_keys(api, &names::member_secret(member), keys)?)?;
    #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
    let provider = Arc::new(ring::default_provider());
    let mut server = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    server.alpn_protocols = vec![b"h2".to_vec()];
    Ok(server)
}

pub fn identity(
    of: &Credentials,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let (chain, key) = of.identity.as_ref().context("no certificate")?;
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    Ok((chain, PrivateKeyDer::from_pem_slice(key)?))
}
