//! A member's keys and certificates. A key is made once and never leaves the node, so a renewal
//! swaps one file at a time and etcd never reads a pair that does not match.

use std::{io, path::Path};

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use quorate_core::names::secret_key::{CA, PEER_CA, PEER_CERT, PEER_KEY, SERVER_CERT, SERVER_KEY};
use quorate_core::{CertificateRequest, IssuedCertificates};
use quorate_launcher::durable;
use rcgen::{KeyPair, PublicKeyData};
use x509_parser::parse_x509_certificate;

use crate::host;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// None until there are both keys.
    pub request: Option<CertificateRequest>,
    /// None until there are certificates for them.
    pub installed: Option<IssuedCertificates>,
}

impl Tls {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let public = |name| key(&folder.join(name)).map(|key| key.as_ref().map(public_key));
        let keys = public(PEER_KEY)?.zip(public(SERVER_KEY)?);
        let request =
            keys.map(|(peer, server)| CertificateRequest { peer, server, api_server: None });
        let file = |name| host::read(&folder.join(name)).map(Option::unwrap_or_default);
        let found = IssuedCertificates {
            ca: file(CA)?,
            peer_ca: file(PEER_CA)?,
            peer: file(PEER_CERT)?,
            server: file(SERVER_CERT)?,
            api_server: None,
        };
        let installed = request.as_ref().is_some_and(|it| answers(&found, it)).then_some(found);
        Ok(Self { request, installed })
    }
}

/// Whether these are certificates for these very keys.
pub fn answers(issued: &IssuedCertificates, request: &CertificateRequest) -> bool {
    let fits = |pem: &str, key: &str| Certificate::read(pem).is_some_and(|it| it.public_key == key);
    fits(&issued.peer, &request.peer)
        && fits(&issued.server, &request.server)
        && [&issued.ca, &issued.peer_ca].iter().all(|ca| Certificate::read(ca).is_some())
}

fn key(path: &Path) -> io::Result<Option<KeyPair>> {
    Ok(host::read(path)?.and_then(|pem| KeyPair::from_pem(&pem).ok()))
}

pub fn public_key(key: &KeyPair) -> String {
    public_key_pem(key.subject_public_key_info())
}

fn public_key_pem(der: Vec<u8>) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new("PUBLIC KEY", der), config)
}

/// The peer's and the server's key, made where they are missing.
pub fn keep_keys(folder: &Path) -> io::Result<[KeyPair; 2]> {
    durable::create_folder(folder)?;
    let keep = |name| {
        let path = folder.join(name);
        if let Some(key) = key(&path)? {
            return Ok(key);
        }
        let key =
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        durable::write(&path, key.serialize_pem().as_bytes(), 0o600).map(|()| key)
    };
    Ok([keep(PEER_KEY)?, keep(SERVER_KEY)?])
}

pub fn install(folder: &Path, issued: &IssuedCertificates) -> io::Result<()> {
    let IssuedCertificates { ca, peer_ca, peer, server, .. } = issued;
    [(CA, ca), (PEER_CA, peer_ca), (PEER_CERT, peer), (SERVER_CERT, server)]
        .into_iter()
        .try_for_each(|(name, pem)| host::keep(&folder.join(name), pem, 0o600))
}

/// The first certificate of a PEM file.
pub struct Certificate {
    der: Vec<u8>,
    pub public_key: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    pub fn read(pem: &str) -> Option<Self> {
        let der = certificates(pem).next()?;
        let (_, x509) = parse_x509_certificate(&der).ok()?;
        // "Never expires" is written as the end of the year 9999, just past what jiff holds.
        let time = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        Some(Self {
            public_key: public_key_pem(x509.public_key().raw.to_vec()),
            not_before: time(x509.validity().not_before.timestamp()),
            not_after: time(x509.validity().not_after.timestamp()),
            der: der.clone(),
        })
    }

    /// Whether the first certificate in `bundle` signed it.
    pub fn is_signed_by_first(&self, bundle: &str) -> bool {
        certificates(bundle).next().is_some_and(|ca| self.has_issuer(&ca))
    }

    fn has_issuer(&self, ca: &[u8]) -> bool {
        let both = parse_x509_certificate(&self.der).ok().zip(parse_x509_certificate(ca).ok());
        both.is_some_and(|((_, leaf), (_, ca))| {
            leaf.issuer().as_raw() == ca.subject().as_raw()
                && leaf.verify_signature(Some(ca.public_key())).is_ok()
        })
    }

    /// Whether any certificate in `bundle` signed it.
    pub fn is_signed_by(&self, bundle: &str) -> bool {
        certificates(bundle).any(|ca| self.has_issuer(&ca))
    }
}

fn certificates(pem: &str) -> impl Iterator<Item = Vec<u8>> {
    let blocks = pem::parse_many(pem).unwrap_or_default().into_iter();
    blocks.filter(|block| block.tag() == "CERTIFICATE").map(Pem::into_contents)
}
