//! One reconcile's view of a cluster's Secrets, turned into facts and into the Secrets to write.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use quorate_core::{CertificateStatus, EtcdCluster, EtcdMember, Period, TlsStatus, labels, names};
use quorate_runtime::{Claim, Standing, claim, owned_meta, restore_meta};

use crate::applicant::Applicant;
use crate::pki::Fault;
use crate::profile::{Profiles, Slot};
use crate::secrets::{Authority, Contents};
use crate::{Ca, CaFacts, Decision, Facts, Fingerprint, LeafFacts, LeafStep, Source, Trust};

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
    slots: Vec<Slot>,
    pub live: Option<Arc<Secret>>,
    standing: Standing,
    pub contents: Option<Contents>,
}

/// The Secret that the spec points to.
pub struct CaSecret {
    pub live: Arc<Secret>,
    pub authority: Result<Authority, String>,
}

pub struct Round<'a> {
    pub cluster: &'a EtcdCluster,
    incarnation: &'a str,
    now: Timestamp,
    pub source: Source,
    pub ca_name: String,
    /// None until it has been looked for.
    pub ca: Option<Option<CaSecret>>,
    pub leaves: Vec<Leaf>,
    /// They follow the leaves in the facts and in the decision.
    pub applicants: Vec<Applicant>,
    /// The static members that cannot have all that they ask for, and why.
    pub refusals: Vec<(Arc<EtcdMember>, Fault)>,
}

fn signed(period: Period) -> SignedDuration {
    SignedDuration::try_from(period.0).unwrap_or(SignedDuration::MAX)
}

impl CaSecret {
    pub fn new(live: Arc<Secret>, source: Source) -> Self {
        let authority = Authority::read(&live, source).map_err(|fault| fault.to_string());
        Self { live, authority }
    }

    /// Our own CA has no owner, and has the incarnation in its name. If it has lost its labels, its
    /// contents still tell.
    pub fn is_own(&self, cluster: &EtcdCluster) -> bool {
        self.authority.is_ok() || cluster.owns(&self.live.metadata)
    }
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
        let extra_sans = &cluster.spec.tls.extra_sans;
        let profiles = Profiles { cluster: name, namespace, incarnation, domain, extra_sans };
        let leaf = |holder, meta: ObjectMeta, slots| {
            let name = meta.name.clone().unwrap_or_default();
            Leaf {
                holder,
                name,
                meta,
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
        // A member that is being deleted runs on for as long as it is held.
        let runs = |member: &ObjectMeta| {
            member.deletion_timestamp.is_none()
                || labels::has_finalizer(member, labels::MEMBERSHIP_FINALIZER)
        };
        for member in
            members.into_iter().filter(|it| cluster.owns(&it.metadata) && runs(&it.metadata))
        {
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
        let (source, ca_name) = match &cluster.spec.tls.ca_secret_name {
            Some(secret) => (Source::User, secret.clone()),
            None => (Source::Own, names::ca_secret(name, incarnation)),
        };
        Self { cluster, incarnation, now, source, ca_name, ca: None, leaves, applicants, refusals }
    }

    /// Takes in what is under a leaf's name.
    pub fn see(&mut self, index: usize, live: Option<Arc<Secret>>, inspected: &mut Inspected) {
        let own_ca = names::ca_secret(&self.cluster.name_any(), self.incarnation);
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
            _ => Contents::read(&live, &leaf.slots, &own_ca),
        };
        inspected.insert(leaf.name.clone(), (live.resource_version(), leaf.contents.clone()));
    }

    pub fn tls_status(&self) -> TlsStatus {
        self.cluster.status.as_ref().and_then(|status| status.tls.clone()).unwrap_or_default()
    }

    pub fn facts(&self) -> Facts<'_> {
        let ledger = self.cluster.status.as_ref().map(|status| &status.membership);
        let TlsStatus { ca_fingerprint, ca_not_after, .. } = self.tls_status();
        let pin = ca_fingerprint.as_deref().and_then(Fingerprint::parse).zip(ca_not_after);
        let leaves = self.leaves.iter().map(|leaf| LeafFacts {
            secret: &leaf.name,
            standing: leaf.standing,
            issued: leaf.contents.as_ref().map(|it| it.issued(&leaf.slots, &self.ca_name)),
        });
        let applicants = self.applicants.iter().map(|applicant| LeafFacts {
            secret: "",
            standing: applicant.answer.as_ref().map_or(Standing::Absent, |_| Standing::Intact),
            issued: applicant.issued,
        });
        Facts {
            now: self.now,
            paused: self.cluster.spec.paused,
            founding: ledger.is_some_and(|ledger| ledger.incarnation.is_some() && !ledger.founded),
            held: labels::has_finalizer(&self.cluster.metadata, labels::CA_FINALIZER),
            lifetime: signed(self.cluster.spec.tls.certificate_lifetime),
            pinned: pin.map(|(fingerprint, end)| Trust { fingerprint, not_after: end.0 }),
            ca: CaFacts { secret: &self.ca_name, source: self.source, state: self.ca_state() },
            leaves: leaves.chain(applicants).collect(),
        }
    }

    fn ca_state(&self) -> Ca<'_> {
        let Some(found) = &self.ca else { return Ca::Unread };
        let Some(ca) = found else { return Ca::Missing };
        match &ca.authority {
            Err(_) if self.source == Source::Own && !ca.is_own(self.cluster) => Ca::Foreign,
            Err(fault) => Ca::Invalid(fault),
            Ok(authority) => Ca::Usable {
                trust: authority.main.certificate.trust(),
                not_before: authority.main.certificate.not_before,
                labelled: self.source == Source::User
                    || self.labelled_ca(Secret::clone(&ca.live)) == *ca.live,
            },
        }
    }

    /// Our own CA has no owner, so that it can outlive the cluster.
    pub fn labelled_ca(&self, mut secret: Secret) -> Secret {
        secret.labels_mut().extend(labels::of_cluster(&self.cluster.name_any(), self.incarnation));
        secret.labels_mut().remove(labels::RELEASED);
        secret
    }

    pub fn new_ca(&self) -> Result<Secret, Fault> {
        let mut secret = self.labelled_ca(Secret::default());
        secret.metadata.name = Some(self.ca_name.clone());
        secret.metadata.namespace = self.cluster.namespace();
        let lifetime = signed(self.cluster.spec.tls.ca_lifetime);
        Authority::generate(&mut secret, self.incarnation, self.now, lifetime)?;
        Ok(secret)
    }

    pub fn issue(&self, leaf: &Leaf) -> Result<Secret, Fault> {
        let ca = self.ca.iter().flatten().find_map(|ca| ca.authority.as_ref().ok());
        let mut secret = leaf.relabelled();
        let lifetime = signed(self.cluster.spec.tls.certificate_lifetime);
        ca.ok_or(Fault::Missing("CA"))?.issue(&mut secret, &leaf.slots, self.now, lifetime)?;
        Ok(secret)
    }

    /// Signs for the applicants whose step it is. Reporting then delivers the answers.
    pub fn answer(&mut self, steps: &[LeafStep]) {
        let Some(Some(CaSecret { authority: Ok(authority), .. })) = &self.ca else { return };
        let lifetime = signed(self.cluster.spec.tls.certificate_lifetime);
        let steps = steps.iter().skip(self.leaves.len());
        for (applicant, step) in self.applicants.iter_mut().zip(steps) {
            if *step == LeafStep::Issue
                && let Err(fault) = applicant.issue(authority, self.now, lifetime)
            {
                self.refusals.push((applicant.member.clone(), fault));
            }
        }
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
        secret
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::{EtcdClusterSpec, EtcdMemberSpec};

    use super::*;
    use crate::{CaStep, decide};

    fn cluster(uid: &str, incarnation: &str) -> EtcdCluster {
        let mut cluster = EtcdCluster::new("a", EtcdClusterSpec::new(3, "3.6.17".parse().unwrap()));
        (cluster.metadata.namespace, cluster.metadata.uid) = (Some("ns".into()), Some(uid.into()));
        cluster.status.get_or_insert_default().membership.incarnation = Some(incarnation.into());
        cluster
    }

    fn member(name: &str, incarnation: &str, deleted: bool, held: bool) -> Arc<EtcdMember> {
        let peer_url = names::peer_url(name, "ns");
        let spec = EtcdMemberSpec {
            cluster: "a".into(),
            peer_url,
            node: None,
            address: None,
            replicas: 1,
        };
        let mut member = EtcdMember::new(name, spec);
        member.metadata.labels = Some(labels::of_member("a", incarnation, name));
        member.metadata.deletion_timestamp = deleted.then_some(Time(Timestamp::UNIX_EPOCH));
        member.metadata.finalizers = held.then(|| vec![labels::MEMBERSHIP_FINALIZER.into()]);
        Arc::new(member)
    }

    fn round(cluster: &EtcdCluster, members: Vec<Arc<EtcdMember>>) -> Round<'_> {
        let now = Timestamp::from_second(2_000_000_000).unwrap();
        Round::new(cluster, cluster.incarnation().unwrap(), members, "cluster.local", now)
    }

    #[test]
    fn a_member_needs_its_secret_for_as_long_as_it_is_held() {
        let members = vec![
            member("a-held", "i", true, true),
            member("a-gone", "i", true, false),
            member("a-earlier", "h", false, true),
        ];
        let names: Vec<_> =
            round(&cluster("1", "i"), members).leaves.into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["a-operator-tls", "a-client-tls", "a-held-tls"]);
    }

    #[test]
    fn what_was_issued_is_kept_then_reowned_after_a_restore_and_dropped_by_a_namesake() {
        let original = cluster("1", "i");
        let mut first = round(&original, Vec::new());
        let ca = Arc::new(first.new_ca().unwrap());
        assert_eq!(ca.metadata.owner_references, None);
        first.ca = Some(Some(CaSecret::new(ca.clone(), Source::Own)));
        let issued: Vec<_> = first.leaves.iter().map(|it| first.issue(it).unwrap()).collect();

        for (cluster, ca_step, step) in [
            (cluster("1", "i"), CaStep::Keep, LeafStep::Keep),
            (cluster("2", "i"), CaStep::Keep, LeafStep::Relabel),
            (cluster("3", "j"), CaStep::Relabel, LeafStep::Delete),
        ] {
            let mut round = round(&cluster, Vec::new());
            round.ca = Some(Some(CaSecret::new(ca.clone(), Source::Own)));
            for (index, secret) in issued.iter().enumerate() {
                round.see(index, Some(Arc::new(secret.clone())), &mut Inspected::new());
            }
            let decision = decide(&round.facts());
            assert_eq!(
                (decision.ca, decision.leaves, decision.problem),
                (ca_step, vec![step; 2], None)
            );
        }
    }
}
