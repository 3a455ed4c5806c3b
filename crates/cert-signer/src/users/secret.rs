//! What one user's Secret holds, and what it should. No I/O.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_core::names::{self, secret_key};
use quorate_core::{
    EtcdCluster, EtcdUser, Login, Problem, ProblemReason, UserCertificate, labels, password_in,
};
use quorate_pki::Fault;
use quorate_runtime::{Standing, is_owned_by, owned_meta, restore_meta};

use crate::decide::{Facts, Issued, LeafFacts, LeafStep, leaf_step, renewal};
use crate::profile::{self, Slot};
use crate::secrets::{Contents, Terms, set};

pub struct Signing<'a> {
    pub cluster: &'a EtcdCluster,
    pub facts: Facts<'a>,
    pub terms: Option<Terms<'a>>,
    /// Not before etcd's auth is on, or the certificate would open all keys.
    pub may_sign: bool,
}

pub enum Step {
    Keep,
    Write { secret: Box<Secret>, issues: bool },
    Delete(Arc<Secret>),
}

pub struct UserSecret<'a> {
    pub user: &'a EtcdUser,
    /// It is made here, so that nothing in status can name another user of etcd.
    pub account: String,
    /// None unless this life of the cluster has admitted the user.
    signing: Option<&'a Signing<'a>>,
    slots: Vec<Slot>,
    /// The Secret, if it is the user's own.
    live: Option<Arc<Secret>>,
    is_taken: bool,
    pub contents: Option<Contents>,
}

impl<'a> UserSecret<'a> {
    pub fn new(
        user: &'a EtcdUser,
        signing: Option<&'a Signing<'a>>,
        live: Option<Arc<Secret>>,
    ) -> Self {
        let account = user.account_name(user.account().map_or(0, |it| it.serial));
        let admitted_by = user.account().and_then(|it| it.incarnation.as_deref());
        let signing =
            signing.filter(|it| admitted_by.is_some() && it.cluster.incarnation() == admitted_by);
        let slots = profile::client(match user.spec.login {
            Login::Certificate => account.clone(),
            Login::Password => String::new(),
        });
        let mut found =
            Self { user, account, signing, slots, live: None, is_taken: false, contents: None };
        found.take(live);
        found
    }

    fn take(&mut self, live: Option<Arc<Secret>>) {
        self.is_taken = live.as_ref().is_some_and(|it| {
            !is_owned_by(&it.metadata, self.user)
                && labels::get(&it.metadata, labels::USER) != self.user.metadata.name.as_deref()
        });
        self.live = live.filter(|_| !self.is_taken);
    }

    pub fn see(&mut self, live: Option<Arc<Secret>>) {
        self.take(live);
        self.contents = self.read();
    }

    pub fn version(&self) -> Option<String> {
        self.live.as_ref()?.resource_version()
    }

    pub fn read(&self) -> Option<Contents> {
        let live = self.live.as_deref()?;
        let can_log_in = self.user.spec.login == Login::Certificate
            || password_in(live, &self.account).is_some();
        Contents::read(live, &self.slots).filter(|it| can_log_in && it.is_for(&self.slots))
    }

    fn issued(&self) -> Option<Issued> {
        let profiles = self.slots.iter().map(|slot| &slot.profile);
        Some(self.contents.as_ref()?.issued(profiles, self.signing?.terms))
    }

    pub fn until_renewal(&self) -> Option<Duration> {
        let facts = &self.signing?.facts;
        renewal(&self.issued()?, facts.lifetime).duration_since(facts.now).try_into().ok()
    }

    pub fn step(&self) -> Step {
        let is_refused = self.user.account().is_none_or(|it| it.incarnation.is_none());
        let live = self.live.clone().filter(|it| it.metadata.deletion_timestamp.is_none());
        let Some(signing) =
            self.signing.filter(|_| self.user.metadata.deletion_timestamp.is_none())
        else {
            return live.filter(|_| is_refused).map_or(Step::Keep, Step::Delete);
        };
        let secret = self.dressed(signing.cluster);
        let standing = match &self.live {
            _ if self.is_taken => Standing::Foreign,
            None => Standing::Absent,
            Some(live) if **live == secret => Standing::Intact,
            Some(_) => Standing::Edited,
        };
        let leaf = LeafFacts { secret: "", standing, issued: self.issued(), runs: None };
        let has_endpoints =
            secret.data.as_ref().is_some_and(|it| it.contains_key(secret_key::ENDPOINTS));
        match leaf_step(&signing.facts, signing.may_sign && has_endpoints, &leaf) {
            LeafStep::Keep | LeafStep::Delete => Step::Keep,
            // It cannot be rewritten. Its deletion wakes the reconcile that makes it again.
            _ if secret.immutable == Some(true) => live.map_or(Step::Keep, Step::Delete),
            step => Step::Write { secret: Box::new(secret), issues: step == LeafStep::Issue },
        }
    }

    /// The Secret with our labels, its owner and the endpoints, and its keys as they are.
    fn dressed(&self, cluster: &EtcdCluster) -> Secret {
        let name = self.user.name_any();
        let labels = labels::of_user(&name, self.user.cluster().unwrap_or_default());
        let meta = owned_meta(self.user, &names::user_secret(&name), labels);
        let mut secret = self.live.as_deref().cloned().unwrap_or_else(|| Secret {
            metadata: meta.clone(),
            type_: Some("kubernetes.io/tls".to_owned()),
            ..Secret::default()
        });
        restore_meta(&mut secret.metadata, &meta);
        if let Some(endpoints) = cluster.endpoints()
            && let Some(servers) = &endpoints.etcd_servers
        {
            set(&mut secret, secret_key::ENDPOINTS, servers.clone());
            match endpoints.external_servers() {
                Some(servers) => set(&mut secret, secret_key::EXTERNAL_ENDPOINTS, servers),
                None => {
                    drop(secret.data.get_or_insert_default().remove(secret_key::EXTERNAL_ENDPOINTS))
                }
            }
        }
        self.with_aliases(secret)
    }

    /// No copy of a private key stays behind under an alias that is gone.
    fn with_aliases(&self, mut secret: Secret) -> Secret {
        let data = secret.data.get_or_insert_default();
        data.retain(|key, _| secret_key::OF_USER.contains(&key.as_str()));
        let copies = self
            .user
            .spec
            .aliases
            .iter()
            .filter_map(|(alias, key)| Some((alias.clone(), data.get(key)?.clone())));
        data.extend(Vec::from_iter(copies));
        secret
    }

    /// A renewal keeps the password, which most clients read only as they start.
    pub fn filled(&self, mut secret: Secret, issues: bool) -> Result<Secret, Fault> {
        let Some(Signing { facts, terms, .. }) = self.signing.filter(|_| issues) else {
            return Ok(secret);
        };
        terms.ok_or(Fault::Missing("CA"))?.issue(
            &mut secret,
            &self.slots,
            facts.now,
            facts.lifetime,
        )?;
        if self.user.spec.login == Login::Password && password_in(&secret, &self.account).is_none()
        {
            set(&mut secret, secret_key::USERNAME, self.account.clone());
            set(&mut secret, secret_key::PASSWORD, quorate_pki::password()?);
        }
        Ok(self.with_aliases(secret))
    }

    pub fn status(&self) -> Option<UserCertificate> {
        if self.is_taken && self.signing.is_some() {
            let name = names::user_secret(&self.user.name_any());
            let message = format!(
                "Secret {name} exists and is not this user's: delete it, or rename the user"
            );
            let problem = Some(Problem::new(ProblemReason::NameTaken, message));
            return Some(UserCertificate { problem, ..UserCertificate::default() });
        }
        self.issued().map(|issued| UserCertificate {
            user: Some(self.account.clone()),
            not_after: Some(Time(issued.not_after)),
            secret_version: self.version().filter(|_| self.user.spec.login == Login::Password),
            problem: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};
    use serde_json::{from_value, json};

    use super::*;
    use crate::round::Round;
    use crate::round::tests::{cluster, keep_keyring};

    fn user(uid: &str, incarnation: Option<&str>) -> EtcdUser {
        from_value(json!({
            "metadata": {"name": "shop", "namespace": "team", "uid": uid},
            "spec": {"cluster": {"name": "a", "namespace": "ns"}, "grants": [], "login": "Password", "aliases": {"key": "tls.key"}},
            "status": {"incarnation": incarnation},
        }))
        .unwrap()
    }

    #[test]
    fn a_renewal_keeps_the_password_and_a_namesake_or_a_stranger_does_not_get_it() {
        let mut cluster = cluster("1", "i");
        cluster.status.as_mut().unwrap().endpoints =
            from_value(json!({"etcdServers": "https://a"})).unwrap();
        let start = Timestamp::from_second(2_000_000_000).unwrap();
        let mut round = Round::new(&cluster, "i", Vec::new(), "cluster.local", start);
        keep_keyring(&mut round);
        // What is under the name after one step, so many days on.
        let after = |user: &EtcdUser, live: Option<&Secret>, days: i64, may_sign| {
            let facts =
                Facts { now: start + SignedDuration::from_hours(24 * days), ..round.facts() };
            let signing =
                Signing { cluster: &cluster, facts, terms: round.client_terms(), may_sign };
            let mut found = UserSecret::new(user, Some(&signing), None);
            found.see(live.cloned().map(Arc::new));
            match found.step() {
                Step::Keep => live.cloned(),
                Step::Delete(_) => None,
                Step::Write { secret, issues } => Some(found.filled(*secret, issues).unwrap()),
            }
        };
        let part = |secret: &Secret, key: &str| secret.data.as_ref().unwrap()[key].clone();
        let shop = &user("u-1", Some("i"));
        assert_eq!(after(shop, None, 0, false), None);
        assert_eq!(after(&user("u-1", Some("h")), None, 0, true), None);
        let first = &after(shop, None, 0, true).unwrap();
        assert_eq!(after(shop, Some(first), 100, true).as_ref(), Some(first));

        let renewed = &after(shop, Some(first), 300, true).unwrap();
        assert_ne!(part(renewed, "tls.key"), part(first, "tls.key"));
        assert_eq!(
            [part(renewed, "password"), part(renewed, "key")],
            [part(first, "password"), part(renewed, "tls.key")]
        );
        let namesakes = &after(&user("u-2", Some("i")), Some(first), 0, true).unwrap();
        assert_ne!(part(namesakes, "password"), part(first, "password"));
        assert_eq!(after(&user("u-1", None), Some(first), 0, true), None);
        assert_eq!(after(shop, Some(&Secret::default()), 0, true), Some(Secret::default()));
    }
}
