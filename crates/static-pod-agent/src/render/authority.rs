//! The CA of a first member, in the files where kubeadm keeps etcd's.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use quorate_launcher::durable;
use quorate_pki::{Certificate, PrivateKey, Profile, Signer};
use rcgen::{KeyPair, PublicKeyData};

use crate::host::{self, text};

/// The stem of kube-apiserver's certificate and key.
pub const CLIENT: &str = "apiserver-etcd-client";
const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
const CA_FILES: (&str, &str) = ("ca.crt", "ca.key");

pub struct Authority {
    pub pem: String,
    signer: Signer,
}

impl Authority {
    /// Reads the CA, or makes one if there is none and `may_make`.
    pub fn keep(folder: &Path, may_make: bool) -> Result<Self> {
        let (path, key_path) = (folder.join(CA_FILES.0), folder.join(CA_FILES.1));
        if !path.try_exists()? {
            ensure!(may_make, "{} is gone, and the member trusts no other CA", text(&path));
            let key = keep_key(&key_path)?;
            let pem = Signer::self_sign(&key, "etcd-ca", None, Timestamp::now(), YEAR * 10)?;
            durable::create(&path, pem.as_bytes(), 0o644)?;
        }
        let (pem, key) = (host::read(&path)?.unwrap_or_default(), read_key(&key_path)?);
        let signer = Certificate::all(pem.as_bytes(), CA_FILES.0)
            .and_then(|chain| Signer::new(chain, key, CA_FILES))
            .with_context(|| format!("the CA in {} cannot sign", text(folder)))?;
        Ok(Self { pem, signer })
    }

    /// With `hosts` it is a server's certificate too.
    pub fn issue(&self, key: &impl PublicKeyData, name: &str, hosts: &[&str]) -> Result<String> {
        let mut profile = Profile { server: !hosts.is_empty(), ..Profile::of_client(name.into()) };
        for host in hosts {
            match host.parse() {
                Ok(address) => profile.addresses.insert(address),
                Err(_) => profile.hosts.insert((*host).to_owned()),
            };
        }
        Ok(self.signer.sign(key, &profile, Timestamp::now(), YEAR)?)
    }

    pub fn keep_client(&self, pki: &Path) -> Result<()> {
        let path = pki.join(format!("{CLIENT}.crt"));
        if let Some(pem) = host::read(&path)? {
            let is_ours = Certificate::first(&pem).is_some_and(|it| it.is_signed_by_any(&self.pem));
            ensure!(is_ours, "{} is from another CA: move it away, or set --ca-dir", text(&path));
            return Ok(());
        }
        let key = keep_key(&path.with_extension("key"))?;
        let certificate = self.issue(&key, &Profile::api_server().common_name, &[])?;
        Ok(durable::create(&path, certificate.as_bytes(), 0o644)?)
    }
}

/// A key is written before its certificate, and never replaced.
fn keep_key(path: &Path) -> Result<PrivateKey> {
    if !path.try_exists()? {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        durable::create(path, key.serialize_pem().as_bytes(), 0o600)?;
    }
    read_key(path)
}

fn read_key(path: &Path) -> Result<PrivateKey> {
    let pem = host::read(path)?.unwrap_or_default();
    PrivateKey::read(pem.as_bytes(), "it").with_context(|| text(path))
}
