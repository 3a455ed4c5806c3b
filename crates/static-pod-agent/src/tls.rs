//! A member's keys and certificates. A key is made once and never leaves the node, so a renewal
//! swaps one file at a time and etcd never reads a pair that does not match.

use std::{io, path::Path};

use quorate_core::names::secret_key::{CA, PEER_CA, PEER_CERT, PEER_KEY, SERVER_CERT, SERVER_KEY};
use quorate_core::{CertificateRequest, IssuedCertificates};
use quorate_launcher::durable;
use quorate_pki::{Certificate, public_key_pem};
use rcgen::KeyPair;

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
        let public = |name| key(&folder.join(name)).map(|key| key.as_ref().map(public_key_pem));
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
    let fits = |pem: &str, key: &str| {
        Certificate::first(pem).and_then(|it| it.public_key()).is_some_and(|it| it == key)
    };
    fits(&issued.peer, &request.peer)
        && fits(&issued.server, &request.server)
        && [&issued.ca, &issued.peer_ca].iter().all(|ca| Certificate::first(ca).is_some())
}

fn key(path: &Path) -> io::Result<Option<KeyPair>> {
    Ok(host::read(path)?.and_then(|pem| KeyPair::from_pem(&pem).ok()))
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
