//! Keeps the Secrets of a cluster's EtcdUsers.

mod secret;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use quorate_core::{EtcdUser, UserCertificate, labels, names};
use quorate_runtime::{ApiError, Cache, Key, Next, Precondition, Setup};
use serde_json::json;

use crate::decide::decide;
use crate::round::{Inspected, Round};
use secret::{Signing, Step, UserSecret};

/// Each write wakes the reconcile that makes the next ones.
const AT_ONCE: usize = 32;
/// The end of a problem wakes no one.
const RECHECK: Duration = Duration::from_secs(10);

const SOON: Duration = Duration::from_secs(1);

pub struct Users {
    users: Cache<EtcdUser>,
    secrets: Cache<Secret>,
}

fn cluster_of(secret: &Secret) -> Option<(&str, &str)> {
    let label = |key| labels::get(&secret.metadata, key);
    label(labels::USER_OF_NAMESPACE).zip(label(labels::USER_OF))
}

#[derive(Default)]
pub struct Memory {
    inspected: Inspected,
    /// Where the writes begin, so that those that keep failing hold up no others.
    turn: usize,
}

impl Users {
    pub fn new(setup: &mut Setup) -> Self {
        Self {
            users: setup.watch_referring(None, EtcdUser::cluster),
            secrets: setup.watch_referring(Some(labels::USER_OF), cluster_of),
        }
    }

    /// `round` is None if there is no cluster.
    pub async fn keep(
        &self,
        key: &Key,
        round: Option<&Round<'_>>,
        Memory { inspected, turn }: &mut Memory,
    ) -> Result<Next> {
        let users = self.users.of(key);
        let signing = round.filter(|_| !users.is_empty()).map(|round| {
            let facts = round.facts();
            let may_sign = decide(&facts).may_sign && round.cluster.confines_users() == Some(true);
            Signing { cluster: round.cluster, terms: round.client_terms(), facts, may_sign }
        });
        let signing = signing.as_ref();
        let mut earlier = std::mem::take(inspected);
        let (mut due, mut waits) = (Vec::new(), Vec::new());
        for user in &users {
            let (namespace, name) = place(user);
            let mut found = UserSecret::new(user, signing, self.secrets.get(&namespace, &name));
            // A new serial comes with a new name, and so with a new look.
            let seen =
                earlier.remove(&found.account).filter(|(version, _)| *version == found.version());
            found.contents = seen.map_or_else(|| found.read(), |(_, contents)| contents);
            inspected.insert(found.account.clone(), (found.version(), found.contents.clone()));
            waits.extend(found.until_renewal());
            if !matches!(found.step(), Step::Keep) || found.status().as_ref() != user.certificate()
            {
                due.push(found);
            }
        }
        waits.extend((!due.is_empty()).then_some(if due.len() > AT_ONCE { SOON } else { RECHECK }));
        *turn = if due.len() > AT_ONCE { (*turn + AT_ONCE) % due.len() } else { 0 };
        due.rotate_left(*turn);
        for result in join_all(due.into_iter().take(AT_ONCE).map(|found| self.settle(found))).await
        {
            // One namespace's trouble is not the cluster's.
            if let Err(error) = result? {
                tracing::warn!("cannot keep a user's Secret: {error}");
                waits.push(SOON);
            }
        }
        Ok(waits.into_iter().min().map_or(Next::Done, Next::After))
    }

    /// The outer error is from signing.
    async fn settle(&self, mut found: UserSecret<'_>) -> Result<Result<(), ApiError>> {
        let mut written = self.write(&mut found).await?;
        // Its labels are gone, or it is someone else's.
        if let Err(ApiError::AlreadyExists(_)) = written {
            let (namespace, name) = place(found.user);
            written = match self.secrets.fetch(&namespace, &name).await {
                Ok(live) => {
                    found.see(live);
                    self.write(&mut found).await?
                }
                Err(error) => Err(error),
            };
        }
        let status = match written.map_err(|error| error.problem().ok_or(error)) {
            Ok(()) => found.status(),
            Err(Ok(problem)) => Some(UserCertificate {
                problem: Some(problem),
                ..found.status().unwrap_or_default()
            }),
            Err(Err(error)) => return Ok(Err(error)),
        };
        if status.as_ref() == found.user.certificate() {
            return Ok(Ok(()));
        }
        let fragment = status.map_or(json!({}), |status| json!({"certificate": status}));
        Ok(self.users.apply_status(found.user, &fragment, Precondition::SameObject).await.map(drop))
    }

    async fn write(&self, found: &mut UserSecret<'_>) -> Result<Result<(), ApiError>> {
        let live: Result<Option<Arc<Secret>>, _> = match found.step() {
            Step::Keep => return Ok(Ok(())),
            Step::Delete(live) => self.secrets.delete(&live).await.map(|()| None),
            Step::Write { secret, issues } => {
                self.secrets.put(&found.filled(*secret, issues)?).await.map(Some)
            }
        };
        Ok(live.map(|live| {
            tracing::info!(
                user = found.account,
                exists = live.is_some(),
                "changed a user's Secret"
            );
            found.see(live);
        }))
    }
}

fn place(user: &EtcdUser) -> (String, String) {
    (user.namespace().unwrap_or_default(), names::user_secret(&user.name_any()))
}
