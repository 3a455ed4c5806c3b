//! The CA of a first member, in the files where kubeadm keeps etcd's.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use quorate_launcher::durable;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

use crate::host::{self, text};
use crate::tls::{Certificate, public_key};

/// The stem of kube-apiserver's certificate and key.
pub const CLIENT: &str = "apiserver-etcd-client";
const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
/// For machines whose clocks lag.
const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

pub struct Authority {
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// Reads the CA, or makes one if there is none and `may_make`.
    pub fn keep(folder: &Path, may_make: bool) -> Result<Self> {
        let (path, key_path) = (folder.join("ca.crt"), folder.join("ca.key"));
        if !path.try_exists()? {
            ensure!(may_make, "{} is gone, and the member trusts no other CA", text(&path));
            let mut params = params("etcd-ca", &[], YEAR * 10)?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            let certificate = params.self_signed(&keep_key(&key_path)?)?;
            durable::create(&path, certificate.pem().as_bytes(), 0o644)?;
        }
        let (pem, key) = (host::read(&path)?.unwrap_or_default(), read_key(&key_path)?);
        let fits = Certificate::read(&pem).is_some_and(|it| it.public_key == public_key(&key));
        ensure!(fits, "{} is not a certificate for {}", text(&path), text(&key_path));
        Ok(Self { issuer: Issuer::from_ca_cert_pem(&pem, key)?, pem })
    }

    /// With `hosts` it is a server's certificate too.
    pub fn issue(&self, key: &KeyPair, name: &str, hosts: &[&str]) -> Result<String> {
        let mut params = params(name, hosts, YEAR)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if !hosts.is_empty() {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        Ok(params.signed_by(key, &self.issuer)?.pem())
    }

    pub fn keep_client(&self, pki: &Path) -> Result<()> {
        let path = pki.join(format!("{CLIENT}.crt"));
        if let Some(pem) = host::read(&path)? {
            let is_ours = Certificate::read(&pem).is_some_and(|it| it.is_signed_by(&self.pem));
            ensure!(is_ours, "{} is from another CA: move it away, or set --ca-dir", text(&path));
            return Ok(());
        }
        let key = keep_key(&path.with_extension("key"))?;
        let certificate = self.issue(&key, &format!("kube-{CLIENT}"), &[])?;
        Ok(durable::create(&path, certificate.as_bytes(), 0o644)?)
    }
}

fn params(name: &str, hosts: &[&str], lifetime: SignedDuration) -> Result<CertificateParams> {
    let at = |offset: SignedDuration| {
        OffsetDateTime::from_unix_timestamp((Timestamp::now() + offset).as_second())
    };
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().map(|it| it.to_string())))?;
    (params.not_before, params.not_after) = (at(-BACKDATE)?, at(lifetime)?);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

/// A key is written before its certificate, and never replaced.
fn keep_key(path: &Path) -> Result<KeyPair> {
    if !path.try_exists()? {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        durable::create(path, key.serialize_pem().as_bytes(), 0o600)?;
    }
    read_key(path)
}

/// kubeadm writes PKCS#1 or SEC1, and rcgen on ring takes only PKCS#8, which wraps either.
fn read_key(path: &Path) -> Result<KeyPair> {
    const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
    const P256: &[u8] =
        b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    const P384: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x22";
    let blocks = pem::parse_many(host::read(path)?.unwrap_or_default()).unwrap_or_default();
    let forms = blocks.iter().flat_map(|block| {
        let wrapped = [RSA, P256, P384].map(|algorithm| {
            der(
                0x30,
                &[der(0x02, &[0]), der(0x30, algorithm), der(0x04, block.contents())].concat(),
            )
        });
        wrapped.into_iter().chain([block.contents().to_vec()])
    });
    let mut keys = forms.filter_map(|der| KeyPair::try_from(der).ok());
    keys.next()
        .with_context(|| format!("{} holds no unencrypted RSA, ECDSA or Ed25519 key", text(path)))
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: Vec<_> =
        content.len().to_be_bytes().into_iter().skip_while(|it| *it == 0).collect();
    match content.len() {
        short @ ..0x80 => [&[tag, short as u8], content].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], &length[..], content].concat(),
    }
}
