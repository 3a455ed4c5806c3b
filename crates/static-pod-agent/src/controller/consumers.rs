//! What the agent does for the node's other static pods.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdMember, Rotation, kubeadm, names};

use super::{AT_REST, Agent, State};
use crate::api_server::{self, ApiServer, ClientCertificate};
use crate::host::{Home, text};
use crate::service_account;
use crate::trial::{Stage, Trial};

fn rotation(cluster: &EtcdCluster) -> Option<&Rotation> {
    cluster.tls()?.rotation.as_ref()
}

impl Agent {
    fn client_certificate(&self, cluster: &EtcdCluster) -> Option<ClientCertificate> {
        cluster.static_pods().filter(|it| it.manage_api_servers)?;
        ApiServer::read(&self.host).ok()??.client_certificate(&self.host, cluster)
    }

    pub(super) fn api_server_key(&self, cluster: &EtcdCluster) -> Option<String> {
        self.client_certificate(cluster)?.certificate.public_key()
    }

    /// Returns when to look again if nothing changes.
    pub(super) async fn serve_api_server(
        &self,
        cluster: &EtcdCluster,
        members: &[Arc<EtcdMember>],
        state: &mut State,
    ) -> Result<Option<Duration>> {
        self.mounts.check()?;
        let issued = members.iter().filter_map(|member| member.certificate()?.issued.as_ref());
        for issued in issued {
            let Some(certificate) = self.client_certificate(cluster) else { break };
            if let Some(server) = ApiServer::read(&self.host)? {
                server.forget_old_ca(&self.host, cluster, issued)?;
            }
            if certificate.renew(issued, rotation(cluster), Timestamp::now())? {
                let note = format!(
                    "renewed the etcd client certificate of kube-apiserver on {}",
                    self.node
                );
                self.events.normal(cluster, "APIServerCertificateRenewed", &note);
            }
        }
        if self.change(cluster, state)?.is_some() || self.undone(cluster)?.is_some() {
            let Some((cluster, _)) = self.live(cluster, None).await? else { return Ok(None) };
            if let Some(trial) = self.undone(&cluster)? {
                let note = format!(
                    "kube-apiserver on {} did not become ready with its new etcd flags, so its \
                     old manifest is back",
                    self.node
                );
                self.events.warning(&*cluster, "APIServerRolledBack", &note);
                Trial { stage: Stage::Announced, ..trial }.save(&self.host)?;
            }
            if let Some(trial) = self.change(&cluster, state)? {
                api_server::begin(&self.host, &trial)?;
                tracing::info!("gave kube-apiserver its new etcd flags");
            }
        }
        let is_watched = self.trial(cluster)?.is_some_and(|trial| trial.is_open());
        Ok((is_watched || api_server::order(cluster, &self.node).is_some()).then_some(AT_REST))
    }

    fn trial(&self, cluster: &EtcdCluster) -> Result<Option<Trial>> {
        let prefix = api_server::order_prefix(&cluster.name_any());
        Ok(Trial::load(&self.host, api_server::FILE)?.filter(|it| it.order.starts_with(&prefix)))
    }

    fn undone(&self, cluster: &EtcdCluster) -> Result<Option<Trial>> {
        Ok(self.trial(cluster)?.filter(|trial| trial.stage == Stage::Undone))
    }

    fn change(&self, cluster: &EtcdCluster, state: &mut State) -> Result<Option<Trial>> {
        let Some(order) = api_server::order(cluster, &self.node) else { return Ok(None) };
        let last = Trial::load(&self.host, api_server::FILE)?;
        let server = ApiServer::read(&self.host)?;
        let server = server.ok_or(format!("{} is missing or cannot be read", api_server::FILE));
        let rotation =
            rotation(cluster).filter(|it| order.ca_file == Some(names::ca_file(&it.fingerprint)));
        // A CA that cannot be given must not keep the server from its list.
        let ca = server
            .as_ref()
            .ok()
            .zip(rotation)
            .map(|(it, to)| it.prepare_ca(&self.host, cluster, to));
        let (ca, obstacle) =
            ca.transpose().map_or_else(|why| (None, Some(why)), |path| (path, None));
        let is_kubeadms = order.ca_file.as_deref() == Some(kubeadm::CA_FILE);
        let ca = ca.or(is_kubeadms.then(|| text(&self.host.etcd_pki().join(kubeadm::CA_FILE))));
        let plan = server.and_then(|it| {
            it.plan(&cluster.name_any(), order, ca.as_deref(), last.as_ref(), Timestamp::now())
        });
        let complaint = plan.as_ref().err().cloned().or(obstacle);
        if let Some(cause) = complaint.as_ref().filter(|_| complaint != state.complaint) {
            let note = format!("cannot change kube-apiserver on {}: {cause}", self.node);
            self.events.warning(cluster, "APIServerUnchanged", &note);
        }
        state.complaint = complaint;
        Ok(plan.unwrap_or_default())
    }

    pub(super) async fn serve_static_pods(
        &self,
        home: &Home,
        cluster: &EtcdCluster,
        has_member: bool,
        state: &mut State,
    ) -> Result<()> {
        if !has_member || !home.record().exists() {
            return Ok(());
        }
        if !cluster.static_pods().is_some_and(|it| it.service_account_files) {
            state.token = None;
            return Ok(service_account::remove(home)?);
        }
        let (token, _) = match &state.token {
            Some(held @ (_, until)) if Instant::now() < *until => held,
            _ => {
                let reply = service_account::request_token(&self.client).await;
                let (token, keep) = reply.context("cannot get a token for static pods")?;
                state.token.insert((token, Instant::now() + keep))
            }
        };
        Ok(service_account::keep(home, Path::new(service_account::OWN), token)?)
    }
}
