//! A relay between cluster-membership and etcd that loses the reply to one MemberAdd.
//!
//! A packet filter cannot tell that call from a probe, because both are encrypted. The relay
//! holds the test cluster's own certificates, so it can.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use quorate_core::names::{CLIENT_PORT, PEER_PORT};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use xtask::lab::HUB_ADDRESS;

use crate::tls::{identity, server_of};
use crate::waiting::RUNTIME;
use crate::{Cluster, MEMBERSHIP, Member, Scenario, until};

pub struct ReplyThief {
    has_struck: Arc<AtomicBool>,
}

impl ReplyThief {
    /// Stands before each of the present voters, until the scenario ends.
    pub fn install(scenario: &Scenario, cluster: &Cluster) -> Result<Self> {
        let controllers = scenario.controllers()?;
        let has_struck = Arc::new(AtomicBool::new(false));
        let mut rules = Vec::new();
        for voter in cluster.voters()? {
            let listener = RUNTIME.block_on(TcpListener::bind((HUB_ADDRESS, 0)))?;
            rules.push(format!(
                "ip saddr != {HUB_ADDRESS} ip daddr {} tcp dport {CLIENT_PORT} dnat to {}",
                voter.address()?,
                listener.local_addr()?
            ));
            let task = RUNTIME.spawn(Relay::to(&voter, Arc::clone(&has_struck))?.serve(listener));
            scenario.on_exit(move || {
                task.abort();
                Ok(())
            });
        }
        scenario.add_chain(
            controllers.node()?,
            "type nat hook prerouting priority -110",
            &rules,
        )?;
        // Only new connections are diverted.
        controllers.restart(MEMBERSHIP)?;
        Ok(Self { has_struck })
    }

    pub fn strikes(&self) -> Result<()> {
        until("a MemberAdd to lose its reply", || {
            ensure!(self.has_struck.load(Ordering::SeqCst), "none has come by");
            Ok(())
        })
    }
}

#[derive(Clone)]
struct Relay {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    address: String,
    name: ServerName<'static>,
    has_struck: Arc<AtomicBool>,
}

impl Relay {
    fn to(member: &Member, has_struck: Arc<AtomicBool>) -> Result<Self> {
        let server = server_of(&member.cluster.api, &member.name)?;
        let credentials = member.cluster.root_credentials()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&credentials.ca).flatten());
        let (chain, key) = identity(&credentials)?;
        let client = ClientConfig::builder_with_provider(server.crypto_provider().clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut client = client.with_client_auth_cert(chain, key)?;
        client.alpn_protocols = server.alpn_protocols.clone();
        Ok(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
            address: member.address()?,
            name: member.host().try_into()?,
            has_struck,
        })
    }

    async fn serve(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(self.clone().carry(stream));
        }
    }

    async fn carry(self, stream: TcpStream) -> Result<()> {
        let onward = TcpStream::connect((self.address, CLIENT_PORT)).await?;
        stream.set_nodelay(true).and(onward.set_nodelay(true))?;
        let mut controller = self.acceptor.accept(stream).await?;
        let mut etcd = self.connector.connect(self.name, onward).await?;
        // No other request has a peer URL in it.
        let mark = format!(".svc:{PEER_PORT}");
        let (mut request, mut reply, mut is_deaf) = (vec![0; 1 << 14], vec![0; 1 << 14], false);
        loop {
            tokio::select! {
                length = controller.read(&mut request) => {
                    let bytes = &request[..length?];
                    ensure!(!bytes.is_empty(), "the controller hung up");
                    let is_add = bytes.windows(mark.len()).any(|it| it == mark.as_bytes());
                    is_deaf |= is_add && !self.has_struck.swap(true, Ordering::SeqCst);
                    etcd.write_all(bytes).await?;
                    etcd.flush().await?;
                }
                length = etcd.read(&mut reply) => {
                    let bytes = &reply[..length?];
                    ensure!(!bytes.is_empty(), "etcd hung up");
                    if !is_deaf {
                        controller.write_all(bytes).await?;
                        controller.flush().await?;
                    }
                }
            }
        }
    }
}
