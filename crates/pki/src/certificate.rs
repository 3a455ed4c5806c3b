//! What a certificate says.

use std::net::IpAddr;

use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::prelude::{GeneralName, X509Certificate, parse_x509_certificate};

use crate::{Fault, Fingerprint, Profile, to_pem};

#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub profile: Profile,
    /// The subject's organizational unit.
    pub unit: Option<String>,
}

impl Certificate {
    /// Every certificate in a PEM file, which has at least one. `name` is for the error.
    pub fn all(pem: &[u8], name: &'static str) -> Result<Vec<Self>, Fault> {
        let all = CertificateDer::pem_slice_iter(pem).map(|der| Self::read(der.ok()?));
        let all: Option<Vec<_>> = all.collect();
        all.filter(|all| !all.is_empty()).ok_or(Fault::Certificate(name))
    }

    pub fn first(pem: &str) -> Option<Self> {
        Self::read(CertificateDer::from_pem_slice(pem.as_bytes()).ok()?)
    }

    fn read(der: CertificateDer<'static>) -> Option<Self> {
        let (_, x509) = parse_x509_certificate(&der).ok()?;
        let common_name = x509.subject().iter_common_name().find_map(|it| it.as_str().ok());
        let unit = x509.subject().iter_organizational_unit().find_map(|it| it.as_str().ok());
        let usage = x509.extended_key_usage().ok()?;
        let mut profile = Profile {
            common_name: common_name.unwrap_or_default().to_owned(),
            server: usage.as_ref().is_some_and(|usage| usage.value.server_auth),
            client: usage.as_ref().is_some_and(|usage| usage.value.client_auth),
            ..Profile::default()
        };
        let names = x509.subject_alternative_name().ok()?;
        for name in names.iter().flat_map(|names| &names.value.general_names) {
            match name {
                GeneralName::DNSName(host) => profile.hosts.extend([(*host).to_owned()]),
                GeneralName::IPAddress(bytes) => profile.addresses.extend(address(bytes)),
                _ => {}
            }
        }
        // "Never expires" is written as the end of the year 9999, just past what jiff holds.
        let time = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        let latest = Timestamp::MAX.as_second();
        Some(Self {
            not_before: time(x509.validity().not_before.timestamp()),
            not_after: time(x509.validity().not_after.timestamp().min(latest)),
            unit: unit.map(str::to_owned),
            profile,
            der: der.clone(),
        })
    }

    pub(crate) fn x509(&self) -> Option<X509Certificate<'_>> {
        parse_x509_certificate(&self.der).ok().map(|(_, x509)| x509)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, &self.der).as_ref());
        Fingerprint(bytes)
    }

    pub fn pem(&self) -> String {
        to_pem("CERTIFICATE", &self.der)
    }

    /// As [`crate::public_key_pem`] writes it.
    pub fn public_key(&self) -> Option<String> {
        self.x509().map(|x509| to_pem("PUBLIC KEY", x509.public_key().raw))
    }

    pub fn is_signed_by_any(&self, bundle: &str) -> bool {
        Self::all(bundle.as_bytes(), "").is_ok_and(|all| all.iter().any(|ca| self.is_signed_by(ca)))
    }

    pub fn is_signed_by_first(&self, bundle: &str) -> bool {
        Self::first(bundle).is_some_and(|ca| self.is_signed_by(&ca))
    }

    pub fn is_signed_by(&self, ca: &Self) -> bool {
        self.x509().zip(ca.x509()).is_some_and(|(leaf, ca)| {
            leaf.issuer().as_raw() == ca.subject().as_raw()
                && leaf.verify_signature(Some(ca.public_key())).is_ok()
        })
    }

    pub fn is_root(&self) -> bool {
        self.x509().is_some_and(|x509| x509.issuer().as_raw() == x509.subject().as_raw())
    }

    /// Our client CA names its peer CA, so that one fingerprint pins both.
    pub fn is_paired_with(&self, peer_ca: &Self) -> bool {
        self.unit.as_deref().and_then(Fingerprint::parse) == Some(peer_ca.fingerprint())
    }
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}
