//! The manifest of the node's kube-apiserver.

mod certificates;

use std::io;

pub use certificates::ClientCertificate;
use jiff::Timestamp;
use quorate_core::{ApiServerOrder, EtcdCluster, kubeadm, names};
use quorate_launcher::durable;

use crate::act::expect_unchanged;
use crate::host::{self, Host};
use crate::manifest::Manifest;
use crate::trial::Trial;

pub const FILE: &str = "kube-apiserver.yaml";
const SERVERS: &str = "etcd-servers";
const CA_FILE: &str = "etcd-cafile";

pub struct ApiServer {
    text: String,
    manifest: Manifest,
}

/// The order for this node, if it is one that may be followed.
pub fn order<'a>(cluster: &'a EtcdCluster, node: &str) -> Option<&'a ApiServerOrder> {
    cluster.static_pods().filter(|it| it.manage_api_servers && !cluster.spec.paused)?;
    let order = cluster.status.as_ref()?.ledger.api_server.as_ref()?;
    let published = published(cluster);
    let mut beside =
        cluster.status.as_ref()?.ledger.own_voters().filter(|it| it.place.node() == Some(node));
    let local = beside
        .find_map(|it| it.place.endpoint())
        .filter(|_| cluster.is_handing_back())
        .map(kubeadm::local_url);
    let is_sound = order
        .etcd_servers
        .iter()
        .all(|url| published.contains(&url.as_str()) || local.as_ref() == Some(url));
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
        Ok(host::read(&host.manifest_dir.join(FILE))?.and_then(Self::parse))
    }

    pub fn parse(text: String) -> Option<Self> {
        Some(Self { manifest: Manifest::parse(&text)?, text })
    }

    /// The change that an order asks for, unless it is made already or has been tried. `ca` is the
    /// path of a CA file that is ready for it.
    pub fn plan(
        &self,
        cluster: &str,
        order: &ApiServerOrder,
        ca: Option<&str>,
        last: Option<&Trial>,
        now: Timestamp,
    ) -> Result<Option<Trial>, String> {
        let name = format!("{}{}", order_prefix(cluster), order.since.0);
        let old = self.manifest.flag(SERVERS).ok_or(format!("{FILE} has no --{SERVERS}"))?;
        let mut has: Vec<_> = old.split(',').collect();
        has.sort_unstable();
        let list = (has != order.etcd_servers).then(|| order.etcd_servers.join(","));
        let ca = ca.filter(|path| self.manifest.flag(CA_FILE).as_deref() != Some(path));
        // A second change must wait, or the way back would lead to a manifest that never worked.
        if (list.is_none() && ca.is_none())
            || last.is_some_and(|it| it.order == name || it.is_open())
        {
            return Ok(None);
        }
        let mut next = self.text.clone();
        for (flag, value) in [(SERVERS, list.as_deref()), (CA_FILE, ca)] {
            if let Some(value) = value {
                next = with_flag(&next, flag, value)
                    .ok_or(format!("{FILE} does not have --{flag}=VALUE as one plain argument"))?;
            }
        }
        let change = [self.text.clone(), next];
        let trial = Trial::new(FILE.to_owned(), name, change, self.ready_url(), now);
        Ok(Some(Trial { time_to_load: order.time_to_load, ..trial }))
    }

    /// Whether its manifest names this file.
    pub fn uses(&self, file: &str) -> bool {
        self.text.contains(file)
    }

    /// Its manifest with `url` as the only server, if it lists that or the same port on loopback.
    pub fn pointed_at(&self, url: &str) -> Option<String> {
        let (_, port) = names::host_and_port(url)?;
        let is_ours = |it: &str| {
            it == url
                || ["127.0.0.1", "::1", "localhost"].iter().any(|host| it == names::url(host, port))
        };
        self.manifest.flag(SERVERS)?.split(',').any(is_ours).then_some(())?;
        with_flag(&self.text, SERVERS, url)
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
}

/// The text of a manifest with one flag changed, and all else as it was.
fn with_flag(text: &str, flag: &str, value: &str) -> Option<String> {
    let manifest = Manifest::parse(text)?;
    let [old, new] = [&manifest.flag(flag)?, value].map(|it| format!("--{flag}={it}"));
    let next = text.replace(&old, &new);
    let line = manifest.command_line().into_iter();
    let wanted: Vec<_> = line.map(|word| if word == old { &new } else { word }).collect();
    (next != text && Manifest::parse(&next)?.command_line() == wanted).then_some(next)
}

/// The way back is on disk before the manifest is.
pub fn begin(host: &Host, trial: &Trial) -> io::Result<()> {
    let path = host.manifest_dir.join(&trial.file);
    trial.save(host)?;
    expect_unchanged(&path, &trial.previous)?;
    durable::write(&path, trial.next.as_bytes(), 0o600)
}
