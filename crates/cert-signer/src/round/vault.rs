//! The keyring's Secret and its spare: what they hold, and what is written to them.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use quorate_core::labels::{self, INSTANCE};
use quorate_core::{EtcdCluster, names};
use quorate_pki::Fault;

use super::{Round, signed};
use crate::decide::{Change, Found, Keys, Pick, Source, prefers_spare};
use crate::leftovers::disclaim;
use crate::secrets::{Authority, Keyring};

/// The names of the keyring's Secret and of its spare.
pub fn keyring_names(cluster: &str, incarnation: &str) -> [String; 2] {
    let name = names::ca_secret(cluster, incarnation);
    let spare = format!("{name}-spare");
    [name, spare]
}

/// A Secret that has one of those names.
pub struct KeyringSecret {
    pub live: Arc<Secret>,
    pub keyring: Result<Keyring, String>,
}

impl KeyringSecret {
    pub fn new(live: Arc<Secret>) -> Self {
        Self { keyring: Keyring::read(&live).map_err(|fault| fault.to_string()), live }
    }

    /// It has no owner, and has the incarnation in its name. If it has lost its labels, its contents
    /// still tell.
    pub fn is_own(&self, cluster: &EtcdCluster) -> bool {
        self.keyring.is_ok() || cluster.owns(&self.live.metadata)
    }

    pub fn is_deleted(&self) -> bool {
        self.live.metadata.deletion_timestamp.is_some()
    }
}

impl Round<'_> {
    /// Takes in what is under the two names. The leaves come first: they can show which one counts.
    pub fn see_keyrings(&mut self, keyring: Option<Arc<Secret>>, spare: Option<Arc<Secret>>) {
        (self.keyring, self.spare) =
            (keyring.map(KeyringSecret::new), spare.map(KeyringSecret::new));
        self.uses_spare = self.spare.is_some() && prefers_spare(&self.facts());
    }

    /// Takes in a write to either.
    pub fn see_written(&mut self, written: Arc<Secret>) {
        let [keyring, spare] =
            [&self.keyring, &self.spare].map(|it| it.as_ref().map(|it| it.live.clone()));
        match written.name_any() == self.spare_name {
            true => self.see_keyrings(keyring, Some(written)),
            false => self.see_keyrings(Some(written), spare),
        }
    }

    fn secret(&self, spare: bool) -> (&str, Option<&KeyringSecret>) {
        match spare {
            true => (&self.spare_name, self.spare.as_ref()),
            false => (&self.keyring_name, self.keyring.as_ref()),
        }
    }

    fn keys_in(&self, spare: bool) -> Option<&Keyring> {
        self.secret(spare).1?.keyring.as_ref().ok()
    }

    pub fn keys(&self) -> Option<&Keyring> {
        self.keys_in(self.uses_spare)
    }

    pub(super) fn keyring_facts(&self, spare: bool) -> Source<'_, Keys<'_>> {
        let (name, secret) = self.secret(spare);
        let found = secret.map_or(Found::Missing, |secret| match &secret.keyring {
            Err(_) if !secret.is_own(self.cluster) => Found::Foreign,
            Err(fault) => Found::Invalid(fault),
            Ok(Keyring { current, next, former, progress }) => Found::Usable(Keys {
                current: current.facts(),
                next: next.as_ref().map(Authority::facts),
                former: former.as_ref().map(Authority::facts),
                progress,
                labelled: self.labelled(spare).metadata == secret.live.metadata,
            }),
        });
        Source { secret: name, found }
    }

    /// It has no owner, so that it can outlive the cluster.
    fn labelled(&self, spare: bool) -> Secret {
        let ((name, found), cluster) = (self.secret(spare), self.cluster.name_any());
        let mut secret = Secret::default();
        if let Some(found) = found {
            secret = Secret::clone(&found.live);
        } else if let Some(other) = self.secret(!spare).1 {
            // A backup may select by the user's labels. Whoever had the last one may have pruned it.
            secret.labels_mut().clone_from(other.live.labels());
            secret.labels_mut().remove(INSTANCE);
        }
        secret.metadata.name = Some(name.to_owned());
        secret.metadata.namespace = self.cluster.namespace();
        let ours = labels::of_cluster(&cluster, self.incarnation).into_iter();
        secret.labels_mut().extend(ours.filter(|(key, _)| key != INSTANCE));
        secret.labels_mut().remove(labels::RELEASED);
        disclaim(&mut secret, &cluster);
        self.cluster.spec.object_metadata.secrets.put_on(&mut secret.metadata);
        let is_held = labels::has_finalizer(&secret.metadata, labels::CA_FINALIZER);
        if !is_held && !found.is_some_and(KeyringSecret::is_deleted) {
            secret.finalizers_mut().push(labels::CA_FINALIZER.to_owned());
        }
        secret
    }

    pub fn labelled_keyring(&self) -> Secret {
        self.labelled(self.uses_spare)
    }

    pub fn changed_keyring(&self, change: &Change) -> Result<Secret, Fault> {
        self.fill(self.labelled_keyring(), change)
    }

    /// The Secret that does not count yet, with these keys.
    pub fn other_keyring(&self, change: &Change) -> Result<Secret, Fault> {
        self.fill(self.labelled(!self.uses_spare), change)
    }

    fn fill(&self, mut secret: Secret, change: &Change) -> Result<Secret, Fault> {
        let tls = &self.cluster.spec.tls;
        let makes_one = tls.ca_secret_name.is_none()
            && [Some(change.current), change.next].contains(&Some(Pick::Wanted));
        let mut name = format!("{}-{}", self.incarnation, change.progress.epoch);
        if change.progress.stands_in {
            // The lost CA may have had this very epoch, and the two may yet share a file of CAs.
            name += &format!("-{}", self.now.as_second());
        }
        let made = makes_one.then(|| Authority::generate(&name, self.now, signed(tls.ca_lifetime)));
        let made = made.transpose()?;
        let (keys, late) = (self.keys(), self.keys_in(false));
        let authority = |pick| {
            let found = match pick {
                Pick::Current => keys.map(|keys| &keys.current),
                Pick::Next => keys.and_then(|keys| keys.next.as_ref()),
                Pick::Former => keys.and_then(|keys| keys.former.as_ref()),
                Pick::Late => late.map(|keys| &keys.current),
                Pick::LateNext => late.and_then(|keys| keys.next.as_ref()),
                Pick::Wanted => made.as_ref().or(self.offer.iter().flatten().next()),
            };
            found.ok_or(Fault::Missing("CA"))
        };
        let next = change.next.map(authority).transpose()?;
        Keyring::write(&mut secret, authority(change.current)?, next, &change.progress)?;
        Keyring::write_former(&mut secret, change.former.map(authority).transpose()?);
        Ok(secret)
    }
}
