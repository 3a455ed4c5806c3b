//! The files by which the node's kube-apiserver and etcd know each other.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use quorate_core::{EtcdCluster, IssuedCertificates, Rotation, names};
use quorate_launcher::durable::{self, At};
use quorate_pki::Certificate;

use super::{ApiServer, CA_FILE, SERVERS, published};
use crate::act::expect_unchanged;
use crate::host::{self, Host};

pub struct ClientCertificate {
    path: PathBuf,
    text: String,
    pub certificate: Certificate,
    /// Whether other clusters, of --etcd-servers-overrides, may have to accept it too.
    is_shared: bool,
    /// Whether a rotation has given the server this cluster's present CA, and kubeadm may lack that.
    has_our_ca: bool,
}

fn inside_pki(host: &Host, path: &Path) -> Option<PathBuf> {
    let path = fs::canonicalize(path).ok()?;
    path.starts_with(fs::canonicalize(&host.pki_dir).ok()?).then_some(path)
}

impl ApiServer {
    /// Its client certificate, if it uses this cluster and keeps that where the agent may write.
    pub fn client_certificate(
        &self,
        host: &Host,
        cluster: &EtcdCluster,
    ) -> Option<ClientCertificate> {
        let ports = cluster.static_pods().filter(|it| it.manage_api_servers)?.ports;
        let local = ["127.0.0.1", "localhost", "::1"].map(|host| names::url(host, ports.client));
        let published = published(cluster);
        let is_ours = |url: &str| published.contains(&url) || local.iter().any(|it| it == url);
        self.manifest.flag(SERVERS).filter(|list| list.split(',').any(is_ours))?;

        let path = inside_pki(host, self.manifest.flag("etcd-certfile")?.as_ref())?;
        // A file that also holds the key cannot be replaced with a certificate.
        let text = host::read(&path).ok()??;
        let certificate = Certificate::first(&text).filter(|_| !text.contains("PRIVATE KEY"))?;
        let is_shared = self.manifest.flag("etcd-servers-overrides").is_some();
        let has_our_ca = self.our_ca_file(host, cluster).is_some();
        Some(ClientCertificate { path, text, certificate, is_shared, has_our_ca })
    }

    /// Writes the CAs of a rotation beside its present CA file, which is not ours to change, and
    /// returns the path. The error says why a restart with that would not be enough.
    pub fn prepare_ca(
        &self,
        host: &Host,
        cluster: &EtcdCluster,
        rotation: &Rotation,
    ) -> Result<String, String> {
        let outside =
            |flag| format!("its --{flag} is not a file of its own in {}", host.pki_dir.display());
        let client = self.client_certificate(host, cluster).ok_or(outside("etcd-certfile"))?;
        if client.is_shared {
            return Err("its one certificate must also do for --etcd-servers-overrides".to_owned());
        }
        if !client.certificate.is_signed_by_first(&rotation.bundle) {
            return Err("its client certificate is not of the new CA".to_owned());
        }
        let present = PathBuf::from(self.manifest.flag(CA_FILE).ok_or(outside(CA_FILE))?);
        let folder =
            present.parent().and_then(|it| inside_pki(host, it)).ok_or(outside(CA_FILE))?;
        let name = names::ca_file(&rotation.fingerprint);
        host::keep(&folder.join(&name), &rotation.bundle, 0o644).map_err(|it| it.to_string())?;
        Ok(host::text(&present.with_file_name(name)))
    }

    /// Its CA file, if a rotation that is over has written that.
    fn our_ca_file(&self, host: &Host, cluster: &EtcdCluster) -> Option<PathBuf> {
        let tls = cluster.tls().filter(|tls| tls.rotation.is_none())?;
        let name = names::ca_file(tls.ca_fingerprint.as_ref()?);
        inside_pki(host, self.manifest.flag(CA_FILE)?.as_ref()).filter(|path| path.ends_with(name))
    }

    /// Takes the old CA out of that file once the rotation is over, for the server's next start.
    pub fn forget_old_ca(
        &self,
        host: &Host,
        cluster: &EtcdCluster,
        issued: &IssuedCertificates,
    ) -> io::Result<()> {
        match self.our_ca_file(host, cluster) {
            Some(path) if host::read(&path)?.is_some_and(|has| has.contains(&issued.ca)) => {
                host::keep(&path, &issued.ca, 0o644)
            }
            _ => Ok(()),
        }
    }
}

impl ClientCertificate {
    /// Replaces it in the last third of its life or with one of a rotation's new CA, and says whether
    /// it did. The key stays, and the server reads the file at each handshake, so nothing restarts.
    pub fn renew(
        &self,
        issued: &IssuedCertificates,
        rotation: Option<&Rotation>,
        now: Timestamp,
    ) -> io::Result<bool> {
        let old = &self.certificate;
        let is_late =
            old.not_after.duration_since(now) * 3 <= old.not_after.duration_since(old.not_before);
        let is_of_new_ca =
            |it: &Certificate| rotation.is_some_and(|to| it.is_signed_by_first(&to.bundle));
        // `kubeadm certs renew` has signed it with the CA from before a rotation.
        let is_void = self.has_our_ca && !old.is_signed_by_any(&issued.ca);
        let is_better = |pem: &&String| {
            Certificate::first(pem).is_some_and(|new| {
                let is_due = match (is_of_new_ca(old), is_of_new_ca(&new)) {
                    (false, true) => !self.is_shared,
                    (true, false) => false,
                    _ if is_void => true,
                    _ => is_late && new.not_after > old.not_after,
                };
                is_due && new.public_key() == old.public_key() && new.not_before <= now
            })
        };
        // Another CA's certificate may be the one that several clusters accept.
        let is_ours = is_void || old.is_signed_by_any(rotation.map_or(&issued.ca, |it| &it.bundle));
        let Some(new) = issued.api_server.as_ref().filter(|_| is_ours).filter(is_better) else {
            return Ok(false);
        };
        let mode = fs::metadata(&self.path).at(&self.path)?.permissions().mode();
        expect_unchanged(&self.path, &self.text)?;
        durable::write(&self.path, new.as_bytes(), mode & 0o777).map(|()| true)
    }
}
