//! `static-pod-agent render`: a first member for a node that has no API server yet.

pub(crate) mod authority;

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use quorate_core::names::{self, MAX_CLUSTER_NAME, SYSTEM_NAMESPACE};
use quorate_core::{
    EtcdClusterSpec, FirstStart, HostConfig, IssuedCertificates, MemberConfig, Peer, PeerUrl,
    Ports, Version,
};
use quorate_launcher::Identity;
use quorate_workload::etcd::initial_cluster;

use self::authority::Authority;
use crate::host::{self, Home, Host, absolute, text};
use crate::manifest::Blueprint;
use crate::observe::Disk;
use crate::record::{BOOTSTRAP, Ownership, Record, new_token};
use crate::{act, archive, tls};

const OLDEST: Version = Version::new(5, 19);

/// Writes the manifest and the certificates of a first member, with no API server. It is safe to run twice
#[derive(Parser)]
#[command(name = "render", bin_name = "static-pod-agent render")]
pub(crate) struct Render {
    /// The EtcdCluster that will join this member and then retire it
    #[arg(long)]
    cluster: String,
    /// The node's IP address
    #[arg(long)]
    address: IpAddr,
    /// The etcd release, such as 3.6.17
    #[arg(long)]
    version: Version,
    /// An image to use in place of the official one
    #[arg(long)]
    image: Option<String>,
    /// If this node is to get a member of the cluster too, choose other ports than that has
    #[arg(long, default_value_t = names::CLIENT_PORT)]
    client_port: u16,
    #[arg(long, default_value_t = names::PEER_PORT)]
    peer_port: u16,
    #[arg(long, default_value_t = names::METRICS_PORT)]
    metrics_port: u16,
    /// Where ca.crt and ca.key are, or are made [default: etcd in --pki-dir]
    #[arg(long, value_parser = absolute)]
    ca_dir: Option<PathBuf>,
    #[command(flatten)]
    host: Host,
}

pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    match Render::parse_from(arguments).run() {
        Ok(next_steps) => {
            println!("{next_steps}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("static-pod-agent render: {error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Render {
    /// Returns the next steps. The manifest comes last, so the kubelet never starts half of it.
    pub(crate) fn run(&self) -> Result<String> {
        let home = self.host.bootstrap_home(&self.cluster)?;
        let (disk, address) = (Disk::read(&home)?, self.address.to_string());
        let url = PeerUrl(names::url(&address, self.peer_port));
        let name = names::external_member(&url);
        let identity = Identity {
            incarnation: BOOTSTRAP.into(),
            member: name.clone(),
            peer_url: url.0.clone(),
        };
        let new = || Record::new(&home, identity.clone(), &new_token());
        let mut record = disk.record.clone().unwrap_or_else(new);
        self.check(&home, &disk, &record, &identity)?;

        let ca_dir = self.ca_dir.clone().unwrap_or_else(|| self.host.pki_dir.join("etcd"));
        for folder in [&self.host.manifest_dir, &self.host.state_dir, &self.host.pki_dir, &ca_dir] {
            host::create_folders(folder, 0o755)?;
        }
        self.host.install_launcher()?;
        let authority = Authority::keep(&ca_dir, !disk.data.has_log)?;
        authority.keep_client(&self.host.pki_dir)?;
        if disk.record.is_none() {
            act::claim(&home, &disk, &record)?;
        }
        if disk.tls.installed.as_ref().is_none_or(|installed| installed.ca != authority.pem) {
            let [peer, server] = tls::keep_keys(&home.tls())?;
            let hosts = [address.as_str(), "localhost", "127.0.0.1", "::1"];
            let issued = IssuedCertificates {
                ca: authority.pem.clone(),
                peer_ca: authority.pem.clone(),
                peer: authority.issue(&peer, &name, &hosts)?,
                server: authority.issue(&server, &name, &hosts)?,
                api_server: None,
            };
            tls::install(&home.tls(), &issued)?;
        }

        // The launcher notes the permit's use, so it founds the cluster only once.
        let (token, peers) = (Some(record.token.clone()), vec![Peer { name, url }]);
        let first_start =
            FirstStart { token, peers, permit: None, replaces: Vec::new(), destination: None };
        act::grant(&home, &record.token, &record.token, &initial_cluster(&first_start))?;
        let host = HostConfig { ports: self.ports(), ..HostConfig::default() };
        let config = MemberConfig {
            image: self.image.clone(),
            host: Some(host.clone()),
            open_peers: true,
            ..EtcdClusterSpec::new(1, self.version).member_config()
        };
        let first_start = Some(&first_start);
        let blueprint = Blueprint {
            home: &home,
            record: &record,
            address: &address,
            config: &config,
            host: &host,
            first_start,
            survivor: None,
            adopted: None,
        };
        let manifest = blueprint.manifest();
        ensure!(
            !disk.data.has_log
                || record.manifest.as_ref().is_none_or(|it| it.revision == manifest.revision),
            "the member has started with another version, image or ports: give the same flags"
        );
        record.manifest = record.manifest.filter(|_| disk.data.has_log).or(Some(manifest));
        act::write(&home, &disk, &record, None)?;
        Ok(self.next_steps(&home, &text(&ca_dir)))
    }

    fn ports(&self) -> Ports {
        Ports { client: self.client_port, peer: self.peer_port, metrics: self.metrics_port }
    }

    fn check(&self, home: &Home, disk: &Disk, record: &Record, identity: &Identity) -> Result<()> {
        let is_letter = |it: char| it.is_ascii_lowercase();
        ensure!(
            self.cluster.len() <= MAX_CLUSTER_NAME
                && self.cluster.starts_with(is_letter)
                && self.cluster.chars().all(|it| is_letter(it) || it.is_ascii_digit() || it == '-')
                && !self.cluster.ends_with('-'),
            "--cluster takes at most {MAX_CLUSTER_NAME} lower-case letters, digits and hyphens"
        );
        ensure!(self.version >= OLDEST, "--version must be {OLDEST} or later");
        ensure!(!self.address.is_unspecified(), "--address must be one that other nodes can reach");
        let Ports { client, peer, metrics } = self.ports();
        ensure!(
            client != peer
                && peer != metrics
                && metrics != client
                && client.min(peer).min(metrics) > 0,
            "the three ports must differ, and none may be 0"
        );
        let root = text(&home.root);
        // API servers may still list its address, and would find an empty cluster there.
        ensure!(
            disk.record.is_some() || archive::list(home)?.is_empty(),
            "the first member of {} has been retired: to found another cluster, delete {root}",
            self.cluster
        );
        let is_vacant = record.ownership(&disk.data) == Ownership::Vacant;
        let is_known = disk.record.is_some() || is_vacant && disk.manifest.is_none();
        ensure!(
            is_known
                && record.identity == *identity
                && record.ownership(&disk.data) != Ownership::Foreign,
            "{root} or {} belongs to another member: give the same flags, or remove both",
            text(&home.manifest())
        );
        for (name, manifest) in &disk.neighbours {
            let taken = manifest.etcd_ports();
            let clash = [client, peer, metrics].iter().any(|port| taken.contains(port));
            ensure!(!clash, "the etcd in the manifest {name} has one of the ports: choose others");
        }
        Ok(())
    }

    fn next_steps(&self, home: &Home, ca: &str) -> String {
        let (cluster, version, pki) = (&self.cluster, self.version, text(&self.host.pki_dir));
        let (manifest, client) = (text(&home.manifest()), authority::CLIENT);
        let url = names::url(&self.address.to_string(), self.client_port);
        format!(
            "Wrote {manifest}. The kubelet starts it.

1. Start kube-apiserver with:
     --etcd-servers={url}
     --etcd-cafile={ca}/ca.crt
     --etcd-certfile={pki}/{client}.crt
     --etcd-keyfile={pki}/{client}.key
2. Install Quorate, and give it the CA:
     kubectl -n {SYSTEM_NAMESPACE} create secret tls {cluster}-etcd-ca --cert={ca}/ca.crt --key={ca}/ca.key
3. Create the EtcdCluster {cluster} in {SYSTEM_NAMESPACE}, with replicas, staticPods and:
     version: {version}
     tls: {{caSecretName: {cluster}-etcd-ca}}
     bootstrap: {{join: {{endpoints: [\"{url}\"]}}}}
4. Once it is Ready, set bootstrap.join.complete. The agent then stops this member."
        )
    }
}
