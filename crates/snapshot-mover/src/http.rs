//! The HTTP client for buckets, and whom it trusts. It takes a proxy from HTTPS_PROXY and its kin.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientConfigKey, ClientOptions};
use quorate_pki::Certificate;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Connector {
    tls: ClientConfig,
    silence: Duration,
}

impl Connector {
    /// `ca` is the Secret's ca.crt.
    pub fn new(ca: Option<&str>, silence: Duration) -> Result<Self> {
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Trust::new(ca)?))
            .with_no_client_auth();
        Ok(Self { tls, silence })
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let allows_http =
            options.get_config_value(&ClientConfigKey::AllowHttp).is_some_and(|it| it == "true");
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .user_agent(concat!("quorate/", env!("CARGO_PKG_VERSION")))
            .https_only(!allows_http)
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.silence)
            .build();
        client
            .map(HttpClient::new)
            .map_err(|error| object_store::Error::Generic { store: "HTTP", source: error.into() })
    }
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// webpki, except that a server may show one of the trusted certificates itself. `openssl req -x509`
/// marks what it makes as a CA, and often gives it no name but its common name.
#[derive(Debug)]
struct Trust {
    own: Vec<Certificate>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Trust {
    /// The image has no roots of trust, so the public ones are built in.
    fn new(ca: Option<&str>) -> Result<Self> {
        let own = ca
            .map(|pem| Certificate::all(pem.as_bytes(), "ca.crt"))
            .transpose()?
            .unwrap_or_default();
        let mut roots = RootCertStore::empty();
        match ca {
            Some(_) => roots.add_parsable_certificates(own.iter().map(|it| it.der.clone())),
            None => roots.add_parsable_certificates(
                webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned(),
            ),
        };
        Ok(Self {
            own,
            chains: WebPkiServerVerifier::builder_with_provider(roots.into(), provider())
                .build()?,
        })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(own) = self.own.iter().find(|it| it.der == *shown) else {
            return self.chains.verify_server_cert(shown, intermediates, name, ocsp, now);
        };
        let (second, profile) = (i64::try_from(now.as_secs()).unwrap_or(i64::MAX), &own.profile);
        if second < own.not_before.as_second() {
            return Err(CertificateError::NotValidYet.into());
        }
        if second > own.not_after.as_second() {
            return Err(CertificateError::Expired.into());
        }
        let has_other_names = !profile.hosts.is_empty() || !profile.addresses.is_empty();
        if has_other_names || !profile.common_name.eq_ignore_ascii_case(&name.to_str()) {
            verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(common_name: &str, names: &[&str], until: i32) -> rcgen::Certificate {
        let mut params =
            CertificateParams::new(Vec::from_iter(names.iter().map(|&it| it.to_owned()))).unwrap();
        params.distinguished_name.push(DnType::CommonName, common_name);
        (params.is_ca, params.not_after) =
            (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(until, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn accepts(trusted: &rcgen::Certificate, shown: &rcgen::Certificate) -> bool {
        let (trust, name) =
            (Trust::new(Some(&trusted.pem())).unwrap(), "s3.test".try_into().unwrap());
        trust.verify_server_cert(shown.der(), &[], &name, &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn a_server_may_show_the_trusted_certificate_itself_if_that_names_it_and_is_valid() {
        for (common_name, names, until, is_accepted) in [
            ("s3.test", &[][..], 3000, true),
            ("other", &["s3.test"], 3000, true),
            ("other", &[], 3000, false),
            ("s3.test", &["other.test"], 3000, false),
            ("s3.test", &["s3.test"], 2020, false),
        ] {
            let own = self_signed(common_name, names, until);
            assert_eq!(accepts(&own, &own), is_accepted, "{common_name} {names:?} {until}");
            assert!(
                !accepts(&own, &self_signed(common_name, names, until)),
                "its twin has another key"
            );
        }
    }
}
