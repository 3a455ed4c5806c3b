//! One reconcile's view of a cluster's Secrets, turned into facts and into the Secrets to write.

#[cfg(test)]
mod stories;
#[cfg(test)]
pub mod tests;
mod vault;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use quorate_core::{
    CertificateStatus, EtcdCluster, EtcdMember, ExtraMetadata, PodState, TlsStatus, labels, names,
};
use quorate_runtime::{Claim, Standing, claim, owned_meta, restore_meta};

use crate::applicant::Applicant;
use crate::decide::{Decision, Facts, Found, LeafFacts, LeafStep, Source, ca_status, signed};
use crate::profile::{Profiles, Slot};
use crate::secrets::{Authority, Contents, Keyring, Terms};
use quorate_pki::Fault;
pub use vault::{KeyringSecret, keyring_names};

/// What each Secret held at a resourceVersion, so that its signatures are checked only once.
pub type Inspected = HashMap<String, (Option<String>, Option<Contents>)>;

pub enum Holder {
    Operator,
    Client,
    Member(Arc<EtcdMember>),
}

pub struct Leaf {
    pub holder: Holder,
    pub name: String,
    meta: ObjectMeta,
    extra: ExtraMetadata,
    slots: Vec<Slot>,
    pub live: Option<Arc<Secret>>,
    standing: Standing,
    pub contents: Option<Contents>,
}

pub struct Round<'a> {
    pub cluster: &'a EtcdCluster,
    incarnation: &'a str,
    now: Timestamp,
    /// The time by the later clock, if they disagree.
    pub latest: Timestamp,
    pub has_waited: bool,
    pub keyring_name: String,
    pub keyring: Option<KeyringSecret>,
    pub spare_name: String,
    pub spare: Option<KeyringSecret>,
    uses_spare: bool,
    /// What the Secret in `spec.tls.caSecretName` holds, if there is one.
    pub offer: Option<Result<Authority, String>>,
    pub leaves: Vec<Leaf>,
    /// They follow the leaves in the facts and in the decision.
    pub applicants: Vec<Applicant>,
    /// The static members that cannot have all that they ask for, and why.
    pub refusals: Vec<(Arc<EtcdMember>, Fault)>,
}

impl<'a> Round<'a> {
    pub fn new(
        cluster: &'a EtcdCluster,
        incarnation: &'a str,
        members: Vec<Arc<EtcdMember>>,
        domain: &str,
        now: Timestamp,
    ) -> Self {
        let (name, namespace) = (&cluster.name_any(), &cluster.namespace().unwrap_or_default());
        let balancers = cluster.endpoints().map_or(&[][..], |it| &it.external);
        let extra_sans = &[&cluster.spec.tls.extra_sans, balancers].concat();
        let profiles = Profiles { cluster: name, namespace, incarnation, domain, extra_sans };
        let leaf = |holder, meta: ObjectMeta, slots| {
            let name = meta.name.clone().unwrap_or_default();
            Leaf {
                holder,
                name,
                meta,
                extra: cluster.spec.object_metadata.secrets.clone(),
                slots,
                live: None,
                standing: Standing::Absent,
                contents: None,
            }
        };
        let meta =
            |secret: String| owned_meta(cluster, &secret, labels::of_cluster(name, incarnation));
        let mut leaves = vec![
            leaf(Holder::Operator, meta(names::operator_secret(name)), profiles.operator()),
            leaf(Holder::Client, meta(names::client_secret(name)), profiles.client()),
        ];
        let (mut applicants, mut refusals) = (Vec::new(), Vec::new());
        for member in members.into_iter().filter(|it| needs_certificates(cluster, it)) {
            if member.spec.node.is_some() {
                let refuse = |fault| refusals.push((member.clone(), fault));
                applicants.extend(Applicant::new(cluster, &member, &profiles, refuse));
                continue;
            }
            let member_name = member.name_any();
            let labels = labels::of_member(name, incarnation, &member_name);
            let meta = owned_meta(&*member, &names::member_secret(&member_name), labels);
            leaves.push(leaf(Holder::Member(member), meta, profiles.member(&member_name)));
        }
        let [keyring_name, spare_name] = keyring_names(name, incarnation);
        Self {
            cluster,
            incarnation,
            now,
            latest: now,
            has_waited: false,
            keyring_name,
            keyring: None,
            spare_name,
            spare: None,
            uses_spare: false,
            offer: None,
            leaves,
            applicants,
            refusals,
        }
    }

    /// Takes in what is under a leaf's name.
    pub fn see(&mut self, index: usize, live: Option<Arc<Secret>>, inspected: &mut Inspected) {
        let Some(leaf) = self.leaves.get_mut(index) else { return };
        (leaf.live, leaf.standing, leaf.contents) = (live.clone(), Standing::Absent, None);
        let Some(live) = live else { return };
        let claim = match &leaf.holder {
            Holder::Member(member) => claim(&live.metadata, self.cluster, &**member),
            Holder::Operator | Holder::Client => claim(&live.metadata, self.cluster, self.cluster),
        };
        leaf.standing = Standing::of(claim, leaf.relabelled().metadata == live.metadata);
        if claim != Claim::Ours {
            return;
        }
        leaf.contents = match inspected.get(&leaf.name) {
            Some((version, contents)) if *version == live.resource_version() => contents.clone(),
            _ => Contents::read(&live, &leaf.slots),
        };
        inspected.insert(leaf.name.clone(), (live.resource_version(), leaf.contents.clone()));
    }

    pub fn see_offer(&mut self, live: Option<&Secret>) {
        self.offer = live.map(|live| Authority::offered(live).map_err(|fault| fault.to_string()));
    }

    pub fn client_terms(&self) -> Option<Terms<'_>> {
        Some(self.keys()?.terms(false))
    }

    fn terms(&self, leaf: &Leaf) -> Option<Terms<'_>> {
        Some(self.keys()?.terms(matches!(leaf.holder, Holder::Member(_))))
    }

    pub fn facts(&self) -> Facts<'_> {
        let of_cluster = Facts::of(self.cluster, self.now);
        let (spec, hibernated) = (&self.cluster.spec, of_cluster.hibernated);
        let leaves = self.leaves.iter().map(|leaf| {
            let profiles = leaf.slots.iter().map(|slot| &slot.profile);
            let issued = leaf.contents.as_ref().map(|it| it.issued(profiles, self.terms(leaf)));
            let runs = match &leaf.holder {
                Holder::Member(member) => Some(may_run(member)),
                Holder::Operator | Holder::Client => None,
            };
            LeafFacts { secret: &leaf.name, standing: leaf.standing, issued, runs }
        });
        let applicants = self.applicants.iter().map(|applicant| LeafFacts {
            secret: "",
            standing: applicant.answer.as_ref().map_or(Standing::Absent, |_| Standing::Intact),
            issued: applicant.issued(self.keys().map(|keys| keys.terms(true))),
            // A node runs it from its own files, whatever the API knows.
            runs: Some(!hibernated || may_run(&applicant.member)),
        });
        let offered = match &self.offer {
            None => Found::Missing,
            Some(Err(fault)) => Found::Invalid(fault),
            Some(Ok(authority)) => Found::Usable(authority.facts()),
        };
        Facts {
            latest: self.latest,
            has_waited: self.has_waited,
            keyring: self.keyring_facts(false),
            keyring_is_deleted: self.keyring.as_ref().is_some_and(KeyringSecret::is_deleted),
            spare: self.keyring_facts(true),
            spare_is_deleted: self.spare.as_ref().is_some_and(KeyringSecret::is_deleted),
            uses_spare: self.uses_spare,
            offer: spec
                .tls
                .ca_secret_name
                .as_deref()
                .map(|secret| Source { secret, found: offered }),
            leaves: leaves.chain(applicants).collect(),
            ..of_cluster
        }
    }

    pub fn issue(&self, leaf: &Leaf) -> Result<Secret, Fault> {
        let mut secret = leaf.relabelled();
        let lifetime = signed(self.cluster.spec.tls.certificate_lifetime);
        let terms = self.terms(leaf).ok_or(Fault::Missing("CA"))?;
        terms.issue(&mut secret, &leaf.slots, self.now, lifetime)?;
        Ok(secret)
    }

    /// Signs for the applicants whose step it is. Reporting then delivers the answers.
    pub fn answer(&mut self, steps: &[LeafStep]) {
        let active = if self.uses_spare { &self.spare } else { &self.keyring };
        let Some(KeyringSecret { keyring: Ok(keys), .. }) = active else { return };
        let lifetime = signed(self.cluster.spec.tls.certificate_lifetime);
        let steps = steps.iter().skip(self.leaves.len());
        for (applicant, step) in self.applicants.iter_mut().zip(steps) {
            if *step == LeafStep::Issue
                && let Err(fault) = applicant.issue(keys.terms(true), self.now, lifetime)
            {
                self.refusals.push((applicant.member.clone(), fault));
            }
        }
    }

    /// The part of the cluster's status that is about its CAs.
    pub fn ca_status(&self, facts: &Facts<'_>, decision: &Decision) -> TlsStatus {
        let bundle = || self.keys().map(Keyring::bundle).unwrap_or_default();
        ca_status(facts, decision, self.cluster.tls(), bundle)
    }

    /// What each applicant's status is to say.
    pub fn answers(
        &self,
        facts: &Facts<'_>,
        decision: &Decision,
    ) -> impl Iterator<Item = (&EtcdMember, Option<CertificateStatus>)> {
        let seen = facts.leaves.iter().skip(self.leaves.len());
        self.applicants.iter().zip(seen).map(|(applicant, seen)| {
            let issued = seen.issued.filter(|_| decision.vouches_for(seen, facts.now));
            let status = issued.map(|issued| CertificateStatus {
                secret_name: None,
                issued: applicant.answer.clone(),
                not_after: Time(issued.not_after),
            });
            (&*applicant.member, status)
        })
    }
}

/// A member that is being deleted runs on for as long as it is held.
pub fn needs_certificates(cluster: &EtcdCluster, member: &EtcdMember) -> bool {
    cluster.owns(&member.metadata)
        && (member.metadata.deletion_timestamp.is_none()
            || labels::has_finalizer(&member.metadata, labels::MEMBERSHIP_FINALIZER))
}

/// Whether a member's etcd may be running.
pub fn may_run(member: &EtcdMember) -> bool {
    member.runtime().is_none_or(|it| matches!(it.pod, PodState::Running | PodState::Terminating))
}

impl Leaf {
    /// The Secret with our labels and owner, and its contents as they are.
    pub fn relabelled(&self) -> Secret {
        let is_pair = !matches!(self.holder, Holder::Member(_));
        let mut secret = self.live.as_deref().cloned().unwrap_or_else(|| Secret {
            metadata: self.meta.clone(),
            type_: is_pair.then(|| "kubernetes.io/tls".to_owned()),
            ..Secret::default()
        });
        restore_meta(&mut secret.metadata, &self.meta);
        self.extra.put_on(&mut secret.metadata);
        secret
    }
}
