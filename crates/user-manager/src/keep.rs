//! One round's work in etcd.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use quorate_core::{EtcdCluster, EtcdMember, EtcdUser, Login, names, password_in};
use quorate_etcd::{AuthChange, Password};
use quorate_runtime::{ApiError, Cache};

use crate::admission::{administrators, obstacle};
use crate::link::Etcd;
use crate::plan::{self, Account, Proof, Task};

/// A revocation that comes during a large round waits for this many.
const TASKS: usize = 64;
const TASKS_AT_ONCE: usize = 8;
/// etcd spends tens of milliseconds on each.
const PASSWORDS: usize = 8;

pub struct Round<'a> {
    pub client: &'a Client,
    pub cluster: &'a EtcdCluster,
    pub members: &'a [Arc<EtcdMember>],
    /// The users that the cluster admits, by their names in etcd.
    pub users: &'a BTreeMap<String, Arc<EtcdUser>>,
    pub cache: &'a Cache<EtcdUser>,
    pub etcd: Etcd<'a>,
}

/// How etcd stands after a round.
#[derive(Debug, Default)]
pub struct Outcome {
    pub obstacle: Option<String>,
    /// The accounts that etcd lacks, or has otherwise.
    pub lacking: BTreeSet<String>,
    /// The accounts whose password has not been tried since etcd's users last changed.
    pub untried: BTreeSet<String>,
    /// Whether someone may still read what it should not.
    pub is_too_wide: bool,
    /// Whether there is more to do at once.
    pub has_more: bool,
}

impl Round<'_> {
    /// `announce` puts on record that a right is about to go, so that no crash leaves its watches open.
    pub async fn run(
        &self,
        announce: impl AsyncFnOnce() -> Result<(), ApiError>,
    ) -> Result<Outcome> {
        let (etcd, administrators) = (&self.etcd, administrators(self.cluster));
        let accounts = || std::cell::Ref::map(etcd.known.borrow(), |known| &known.accounts);
        let has_auth = accounts().is_enabled;
        let obstacle = obstacle(self.cluster, self.members, has_auth);
        let is_fit = obstacle.is_none();
        let mut wanted = BTreeMap::from_iter(
            self.users.iter().map(|(name, user)| (name.clone(), Account::of(user))),
        );

        let mut has_more = false;
        if is_fit {
            // This needs no API server, which may be one of those who have lost their rights.
            let admissions = plan::admit(&administrators, &accounts());
            etcd.change(&admissions).await?;
            has_more = self.try_passwords(&mut wanted).await?;
        }
        let mut tasks = plan::removals(&wanted, &administrators, &accounts());
        tasks.retain(|task| {
            EtcdUser::of_account(&task.name)
                .is_none_or(|(namespace, name)| !self.cache.is_malformed(namespace, name))
        });
        tasks.extend(plan::edits(&wanted, &accounts()).into_iter().filter(|_| is_fit));
        tasks.sort_by_key(|task| !task.narrows);
        let later = tasks.split_off(TASKS.min(tasks.len()));

        // While auth was off, a user's certificate could begin a watch on any key.
        let was_open = !has_auth && self.cluster.confines_users().is_some();
        if was_open || tasks.iter().any(|task| task.narrows) {
            announce().await?;
        }
        let done = stream::iter(&tasks).map(|task| self.carry_out(task, &wanted));
        let done: Vec<_> = done.buffer_unordered(TASKS_AT_ONCE).collect().await;
        // This comes last, since with auth on each change fails the writes that are on their way.
        if is_fit && !has_auth {
            etcd.change(&[AuthChange::Enable]).await?;
            tracing::info!("turned etcd's auth on");
        }
        done.into_iter().collect::<Result<()>>()?;

        let known = etcd.known.borrow();
        let absent = wanted.keys().filter(|name| !known.accounts.users.contains_key(*name));
        let untried = self.users.iter().filter(|(name, user)| {
            user.spec.login == Login::Password
                && known.passwords.get(*name).is_none_or(|(tried, has_one)| {
                    !has_one || Some(tried) != secret_version(name, user)
                })
        });
        Ok(Outcome {
            obstacle,
            untried: untried.map(|(name, _)| name.clone()).collect(),
            is_too_wide: later.iter().any(|task| task.narrows),
            has_more: has_more || !later.is_empty(),
            lacking: later.into_iter().map(|task| task.name).chain(absent.cloned()).collect(),
        })
    }

    async fn carry_out(&self, task: &Task, wanted: &BTreeMap<String, Account>) -> Result<()> {
        self.etcd.change(&task.changes).await?;
        tracing::info!(
            user = task.name,
            changes = task.changes.len(),
            task.narrows,
            "changed an account"
        );
        if wanted.get(&task.name).is_some_and(|it| matches!(it.proof, Proof::NewPassword(_))) {
            self.note_password(&task.name, true);
        }
        Ok(())
    }

    fn note_password(&self, name: &str, has_one: bool) {
        let version = self.users.get(name).and_then(|user| secret_version(name, user));
        let entry = version.map(|version| (name.to_owned(), (version.clone(), has_one)));
        self.etcd.known.borrow_mut().passwords.extend(entry);
    }

    /// etcd shows no password, so the Secret's is tried. Returns whether more are waiting.
    async fn try_passwords(&self, wanted: &mut BTreeMap<String, Account>) -> Result<bool> {
        let mut due = Vec::from_iter(self.users.iter().filter(|(name, user)| {
            let known = self.etcd.known.borrow();
            let tried = known.passwords.get(*name).map(|(version, _)| version);
            known.accounts.is_enabled
                && secret_version(name, user).is_some_and(|it| Some(it) != tried)
        }));
        due.sort_by_key(|(name, _)| self.etcd.known.borrow().accounts.users.contains_key(*name));
        let tries = due.iter().take(PASSWORDS).map(|(name, user)| self.try_password(name, user));
        for ((name, _), lacking) in due.iter().zip(join_all(tries).await) {
            if let Some((account, password)) = wanted.get_mut(*name).zip(lacking?) {
                account.proof = Proof::NewPassword(password);
            }
        }
        Ok(due.len() > PASSWORDS)
    }

    /// Returns the Secret's password if etcd does not take it.
    async fn try_password(&self, name: &str, user: &EtcdUser) -> Result<Option<Password>> {
        let api =
            Api::<Secret>::namespaced(self.client.clone(), &user.namespace().unwrap_or_default());
        let secret = ApiError::call(api.get_opt(&names::user_secret(&user.name_any()))).await?;
        let password =
            secret.as_ref().and_then(|it| password_in(it, name)).map(|it| Password(it.to_owned()));
        let exists = self.etcd.known.borrow().accounts.users.contains_key(name);
        if let Some(password) = &password
            && !(exists && self.etcd.connection.takes_password(name, password).await?)
        {
            return Ok(Some(password.clone()));
        }
        self.note_password(name, password.is_some());
        Ok(None)
    }
}

fn secret_version<'a>(name: &str, user: &'a EtcdUser) -> Option<&'a String> {
    user.certificate().filter(|it| it.user.as_deref() == Some(name))?.secret_version.as_ref()
}
