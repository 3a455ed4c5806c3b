//! The node's kube-apiserver: its list of members, and its client certificate.

use std::os::unix::fs::PermissionsExt;
use std::{fs, io, path::PathBuf};

use jiff::Timestamp;
use quorate_core::{ApiServerOrder, EtcdCluster, IssuedCertificates, names};
use quorate_launcher::durable::{self, At};

use crate::act::expect_unchanged;
use crate::host::{self, Host};
use crate::manifest::Manifest;
use crate::tls::Certificate;
use crate::trial::Trial;

pub const FILE: &str = "kube-apiserver.yaml";
const SERVERS: &str = "etcd-servers";

pub struct ApiServer {
    text: String,
    manifest: Manifest,
}

/// The order for this node, if it is one that may be followed.
pub fn order<'a>(cluster: &'a EtcdCluster, node: &str) -> Option<&'a ApiServerOrder> {
    cluster.static_pods().filter(|it| it.manage_api_servers && !cluster.spec.paused)?;
    let order = cluster.status.as_ref()?.membership.api_server.as_ref()?;
    let published = published(cluster);
    let is_sound = order.etcd_servers.iter().all(|url| published.contains(&url.as_str()));
    (order.node == node && is_sound && !order.etcd_servers.is_empty()).then_some(order)
}

fn published(cluster: &EtcdCluster) -> Vec<&str> {
    let list =
        cluster.status.as_ref().and_then(|it| it.endpoints.as_ref()?.etcd_servers.as_deref());
    list.into_iter().flat_map(|list| list.split(',')).collect()
}

/// Starts the name of each of a cluster's orders in a trial.
pub fn order_prefix(cluster: &str) -> String {
    format!("{cluster}/")
}

impl ApiServer {
    pub fn read(host: &Host) -> io::Result<Option<Self>> {
        let text = host::read(&host.manifest_dir.join(FILE))?;
        Ok(text.and_then(|text| Some(Self { manifest: Manifest::parse(&text)?, text })))
    }

    /// The change that an order asks for, unless it is made already or has been tried.
    pub fn plan(
        &self,
        cluster: &str,
        order: &ApiServerOrder,
        last: Option<&Trial>,
        now: Timestamp,
    ) -> Result<Option<Trial>, String> {
        let name = format!("{}{}", order_prefix(cluster), order.since.0);
        let old = self.manifest.flag(SERVERS).ok_or(format!("{FILE} has no --{SERVERS}"))?;
        let mut has: Vec<_> = old.split(',').collect();
        has.sort_unstable();
        // A second change must wait, or the way back would lead to a manifest that never worked.
        if has == order.etcd_servers || last.is_some_and(|it| it.order == name || it.is_open()) {
            return Ok(None);
        }
        let [old, new] =
            [old.clone(), order.etcd_servers.join(",")].map(|it| format!("--{SERVERS}={it}"));
        let next = self.text.replace(&old, &new);
        let line = self.manifest.command_line().into_iter();
        let wanted: Vec<_> = line.map(|word| if word == old { &new } else { word }).collect();
        if next == self.text || Manifest::parse(&next).is_none_or(|it| it.command_line() != wanted)
        {
            return Err(format!("{FILE} does not have --{SERVERS}=LIST as one plain argument"));
        }
        Ok(Some(Trial::new(
            FILE.to_owned(),
            name,
            [self.text.clone(), next],
            self.ready_url(),
            now,
        )))
    }

    fn ready_url(&self) -> String {
        let bound = self.manifest.flag("bind-address");
        let host = match bound.as_deref() {
            None | Some("0.0.0.0") => "127.0.0.1",
            Some("::") => "::1",
            Some(address) => address,
        };
        let port = self.manifest.flag("secure-port").and_then(|port| port.parse().ok());
        format!("{}/readyz", names::url(host, port.unwrap_or(6443)))
    }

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

        let path = fs::canonicalize(self.manifest.flag("etcd-certfile")?).ok()?;
        let is_inside = path.starts_with(fs::canonicalize(&host.pki_dir).ok()?);
        // A file that also holds the key cannot be replaced with a certificate.
        let text = is_inside.then(|| host::read(&path).ok())???;
        let certificate = Certificate::read(&text).filter(|_| !text.contains("PRIVATE KEY"))?;
        Some(ClientCertificate { path, text, certificate })
    }
}

/// The way back is on disk before the manifest is.
pub fn begin(host: &Host, trial: &Trial) -> io::Result<()> {
    let path = host.manifest_dir.join(&trial.file);
    trial.save(host)?;
    expect_unchanged(&path, &trial.previous)?;
    durable::write(&path, trial.next.as_bytes(), 0o600)
}

pub struct ClientCertificate {
    path: PathBuf,
    text: String,
    pub certificate: Certificate,
}

impl ClientCertificate {
    /// Replaces it in the last third of its life, and says whether it did. The key stays, and the
    /// server reads the file at each handshake, so nothing restarts.
    pub fn renew(&self, issued: &IssuedCertificates, now: Timestamp) -> io::Result<bool> {
        let old = &self.certificate;
        let is_due =
            old.not_after.duration_since(now) * 3 <= old.not_after.duration_since(old.not_before);
        let is_better = |pem: &&String| {
            Certificate::read(pem).is_some_and(|new| {
                new.public_key == old.public_key
                    && new.not_before <= now
                    && new.not_after > old.not_after
            })
        };
        // With --etcd-servers-overrides, one certificate may have to do for several clusters.
        let new = issued.api_server.as_ref().filter(|_| is_due).filter(is_better);
        let Some(new) = new.filter(|_| old.is_signed_by(&issued.ca)) else { return Ok(false) };
        let mode = fs::metadata(&self.path).at(&self.path)?.permissions().mode();
        expect_unchanged(&self.path, &self.text)?;
        durable::write(&self.path, new.as_bytes(), mode & 0o777).map(|()| true)
    }
}
