//! A connection to one voter, and what is known of its cluster's accounts.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use quorate_core::{ClusterId, EtcdCluster, EtcdMember, Health, Phase, names};
use quorate_etcd::{Accounts, AuthChange, AuthMark, Connection, Credentials, Error};
use quorate_planner::{ledger, targets};
use quorate_runtime::ApiError;

#[derive(Default)]
pub struct Link {
    /// With its URL.
    connection: Option<(String, Connection)>,
    /// Counts the failures, so that each voter gets its turn.
    turn: usize,
    known: Option<(ClusterId, RefCell<Known>)>,
}

/// It holds for as long as etcd's auth revision has moved by our own changes alone.
pub struct Known {
    revision: u64,
    pub accounts: Accounts,
    /// For each account with a password, the version of its Secret that was last tried, and
    /// whether that had one.
    pub passwords: BTreeMap<String, (String, bool)>,
}

pub struct Etcd<'a> {
    pub id: ClusterId,
    pub connection: &'a Connection,
    pub known: &'a RefCell<Known>,
}

impl Link {
    pub fn hang_up(&mut self) {
        (self.connection, self.turn) = (None, self.turn.wrapping_add(1));
    }

    pub async fn open(
        &mut self,
        client: &Client,
        cluster: &EtcdCluster,
        members: &[Arc<EtcdMember>],
    ) -> Result<Etcd<'_>> {
        let (ledger, namespace) = (ledger(cluster), cluster.namespace().unwrap_or_default());
        let id = ledger.cluster_id.context("the cluster has not started yet")?;
        let serving = ledger.members.iter().filter(|it| {
            it.is_voter()
                && !it.is_external()
                && it.health == Health::Healthy
                && it.phase == Phase::Active
        });
        let mut voters = targets(cluster, &Vec::from_iter(members.iter().map(Arc::as_ref)));
        voters.retain(|target| serving.clone().any(|it| it.name == target.name));
        ensure!(!voters.is_empty(), "no voter is healthy");

        let kept =
            self.connection.take().filter(|(url, _)| voters.iter().any(|it| it.url() == *url));
        let (_, connection) = self.connection.insert(match kept {
            Some(kept) => kept,
            None => {
                let voter = voters[self.turn % voters.len()];
                let (url, credentials) = (voter.url(), credentials(client, cluster).await?);
                let dialled =
                    Connection::tls(&url, &voter.server_name(&namespace), &credentials).await?;
                (url, dialled)
            }
        });
        ensure!(
            connection.status().await?.cluster_id == id,
            "the voter is of another etcd than status names"
        );

        let AuthMark { enabled, revision } = connection.auth_mark().await?;
        let known = self.known.take().filter(|(of, known)| {
            let known = known.borrow();
            (*of, known.revision, known.accounts.is_enabled) == (id, revision, enabled)
        });
        let (_, known) = self.known.insert(match known {
            Some(known) => known,
            None => {
                let accounts = connection.accounts(enabled).await?;
                (id, RefCell::new(Known { revision, accounts, passwords: BTreeMap::new() }))
            }
        });
        Ok(Etcd { id, connection, known })
    }
}

impl Etcd<'_> {
    /// Stops at the first that fails. If that one lands all the same, the revision shows it.
    pub async fn change(&self, changes: &[AuthChange]) -> Result<(), Error> {
        for change in changes {
            self.connection.change_auth(change).await?;
            let known = &mut *self.known.borrow_mut();
            known.revision += known.accounts.follow(change);
        }
        Ok(())
    }
}

async fn credentials(client: &Client, cluster: &EtcdCluster) -> Result<Credentials> {
    let api = Api::<Secret>::namespaced(client.clone(), &cluster.namespace().unwrap_or_default());
    let name = names::operator_secret(&cluster.name_any());
    let secret = ApiError::call(api.get_opt(&name)).await?.filter(|it| cluster.owns(&it.metadata));
    let found = secret.as_ref().and_then(Credentials::from_secret);
    Ok(found.with_context(|| format!("the Secret {name} is missing or incomplete"))??)
}
