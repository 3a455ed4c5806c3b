//! The connections to a cluster's members, kept between rounds.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use quorate_core::{EtcdCluster, Problem, ProblemReason, names};
use quorate_etcd::{Connection, Credentials};
use quorate_planner::Target;
use quorate_runtime::ApiError;
use tokio::time::Instant;

use crate::sweep::Sweep;

#[derive(Default)]
pub(crate) struct Links {
    /// With the fingerprint that status showed when they were read.
    credentials: Option<(Option<String>, Credentials)>,
    members: BTreeMap<String, (String, Connection)>,
    /// When the members were last made to count their size in use.
    pub recounted_at: Option<Instant>,
    pub sweep: Sweep,
}

impl Links {
    pub fn get(&self, member: &str) -> Option<&Connection> {
        self.members.get(member).map(|(_, connection)| connection)
    }

    /// A connection to a machine that lost power stays open and silent, so it is made anew.
    pub fn hang_up(&mut self, member: &str) {
        self.members.remove(member);
    }

    /// Leaves a connection for each target and no other, or says why there can be none.
    pub async fn connect(
        &mut self,
        client: &Client,
        cluster: &EtcdCluster,
        targets: &[Target<'_>],
    ) -> Result<Option<Problem>, ApiError> {
        let namespace = cluster.namespace().unwrap_or_default();
        let tls = cluster.status.as_ref().and_then(|status| status.tls.as_ref());
        let fingerprint = tls.and_then(|tls| tls.operator_fingerprint.clone());
        let is_current =
            self.credentials.as_ref().is_some_and(|(read_at, _)| *read_at == fingerprint);
        let name = names::operator_secret(&cluster.name_any());
        let blind = |why: &str| {
            let message = format!("no member can be probed, because {why}");
            Ok(Some(Problem::new(ProblemReason::SecretMissing, message)))
        };
        if !is_current && !targets.is_empty() {
            let secret = ApiError::call(
                Api::<Secret>::namespaced(client.clone(), &namespace).get_opt(&name),
            )
            .await?;
            // While the Secret is being made again, the certificate that was read before still works.
            if let Some(credentials) = secret
                .as_ref()
                .filter(|secret| cluster.owns(&secret.metadata))
                .and_then(Credentials::from_secret)
            {
                *self = Self::default();
                match credentials {
                    Ok(credentials) => self.credentials = Some((fingerprint, credentials)),
                    Err(why) => return blind(&format!("in the Secret {name} {why}")),
                }
            }
        }

        self.members.retain(|name, (dialled, _)| {
            targets.iter().any(|it| it.name == name && it.url() == *dialled)
        });
        for target in targets {
            if self.members.contains_key(target.name) {
                continue;
            }
            let Some((_, credentials)) = &self.credentials else {
                return blind(&format!("the Secret {name} is missing or incomplete"));
            };
            let server_name = &target.server_name(&namespace);
            let connection = match Connection::tls(&target.url(), server_name, credentials).await {
                Ok(connection) => connection,
                Err(why) => return blind(&why.to_string()),
            };
            self.members.insert(target.name.to_owned(), (target.url(), connection));
        }
        Ok(None)
    }
}
