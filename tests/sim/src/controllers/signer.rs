//! cert-signer's own decisions, on CAs that are only numbers and certificates that only name them.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_cert_signer::decide::{
    Ca, CaStep, Change, Facts, Found, Issued, Keys, LeafFacts, LeafStep, Pick, Progress, Terms,
    Trust, ca_status, decide, decide_deletion,
};
use quorate_cert_signer::{may_run, needs_certificates, place};
use quorate_core::{
    CertificateRequest, CertificateStatus, EtcdCluster, EtcdMember, IssuedCertificates,
    RotationStage, TlsStatus, labels, names,
};
use quorate_pdb_manager::Standing;
use quorate_pki::{Fingerprint, public_key_pem};

use crate::{
    cache::Object,
    world::{Actor, World},
};

const ME: Actor = Actor::Signer;
/// The Secret of the controllers. That of the clients has the same terms.
const OPERATOR: &str = "operator";
const CA_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);

/// An agent installs only what parses as a certificate for its key. So all nodes share one key and
/// one certificate, and the text after its PEM block says which [`Leaf`] it stands for.
static PEM: LazyLock<(String, String)> = LazyLock::new(|| {
    let key = rcgen::KeyPair::generate().expect("a key");
    let certificate = rcgen::CertificateParams::default().self_signed(&key).expect("a certificate");
    (public_key_pem(&key), certificate.pem())
});

pub fn certificate_request() -> CertificateRequest {
    CertificateRequest { peer: PEM.0.clone(), server: PEM.0.clone(), api_server: None }
}

#[derive(Default)]
pub struct Certificates {
    keyring: Option<Keyring>,
    /// The Secrets of the controllers and of each member that is a Pod.
    pub secrets: BTreeMap<String, Leaf>,
    /// All that static pods have been given.
    answers: Vec<Leaf>,
}

/// The CA's Secret.
#[derive(Clone)]
pub struct Keyring {
    incarnation: String,
    current: Ca,
    next: Option<Ca>,
    former: Option<Ca>,
    pub progress: Progress,
}

/// One holder's certificates and files of CAs.
#[derive(Clone, Copy)]
pub struct Leaf {
    terms: Terms<Ca>,
    at: Timestamp,
}

struct Holder<'a> {
    name: &'a str,
    member: Option<&'a EtcdMember>,
    leaf: Option<Leaf>,
    /// What the status of a static pod says, or is about to say.
    answer: Option<IssuedCertificates>,
}

impl Keyring {
    fn terms(&self, is_member: bool) -> Terms<Ca> {
        Terms::at(self.progress.stage, is_member, self.current, self.next)
    }

    /// The name in an API server's --etcd-cafile once it has the newest CA.
    pub fn ca_file(&self) -> String {
        names::ca_file(&self.next.unwrap_or(self.current).trust.fingerprint.to_string())
    }
}

impl Certificates {
    fn leaf_in(&self, issued: &IssuedCertificates) -> Option<Leaf> {
        self.answers.get(issued.ca.strip_prefix(&PEM.1)?.parse::<usize>().ok()?).copied()
    }

    fn answer(&mut self, leaf: Leaf) -> IssuedCertificates {
        let (pem, index) = (|| PEM.1.clone(), self.answers.len());
        self.answers.push(leaf);
        let ca = format!("{}{index}", PEM.1);
        IssuedCertificates { ca, peer_ca: pem(), peer: pem(), server: pem(), api_server: None }
    }
}

fn facts<'a>(
    cluster: &'a EtcdCluster,
    keyring: Option<&'a Keyring>,
    holders: &[Holder<'a>],
    now: Timestamp,
) -> Facts<'a> {
    let mut facts = Facts::of(cluster, now);
    if let Some(&Keyring { current, next, former, ref progress, .. }) = keyring {
        facts.keyring.found =
            Found::Usable(Keys { current, next, former, progress, labelled: true });
    }
    let (lifetime, hibernated) = (facts.lifetime, facts.hibernated);
    let leaves = holders.iter().map(|&Holder { name, member, leaf, .. }| LeafFacts {
        secret: name,
        standing: leaf.map_or(Standing::Absent, |_| Standing::Intact),
        issued: leaf.map(|Leaf { terms, at }| Issued {
            by: terms.first.trust,
            beside: terms.second.map(|ca| ca.trust.fingerprint),
            has_peer_ca: true,
            at,
            not_before: at,
            not_after: at + lifetime,
            as_specified: keyring.is_some_and(|keys| keys.terms(member.is_some()) == terms),
        }),
        runs: member.map(|member| may_run(member) || (member.spec.node.is_some() && !hibernated)),
    });
    Facts { leaves: leaves.collect(), ..facts }
}

impl World {
    /// That of the cluster's present incarnation.
    pub fn keyring(&self) -> Option<&Keyring> {
        self.keyring_of(&self.api.cluster)
    }

    fn keyring_of(&self, cluster: &EtcdCluster) -> Option<&Keyring> {
        let keyring = self.certificates.keyring.as_ref();
        keyring.filter(|keyring| Some(keyring.incarnation.as_str()) == cluster.incarnation())
    }

    pub fn can_probe(&self) -> bool {
        self.certificates.secrets.contains_key(OPERATOR)
    }

    /// The CAs that a member's etcd would load if it started now.
    pub fn ca_files(&self, name: &str, node: usize) -> Option<Terms<Ca>> {
        let leaf = match self.site.files.get(&node) {
            Some(files) => self.certificates.leaf_in(files.disk.tls.installed.as_ref()?),
            None => self.certificates.secrets.get(name).copied(),
        };
        Some(leaf?.terms)
    }

    pub fn run_signer(&mut self) {
        self.keep_certificates();
    }

    fn keep_certificates(&mut self) -> Option<()> {
        let (seen, now) = (self.read_cache(ME), self.timestamp(self.now));
        let cluster = &*seen.cluster;
        if cluster.is_ending() {
            return self.let_go_of_ca(cluster);
        }
        cluster.incarnation()?;
        let members = seen.members.iter().filter(|(_, member)| needs_certificates(cluster, member));
        let members = members.map(|(name, member)| (name.as_str(), Some(&**member)));
        let all = [(OPERATOR, None)].into_iter().chain(members);
        let mut holders: Vec<_> =
            all.filter_map(|(name, member)| self.holder(cluster, name, member)).collect();

        let mut keyring = self.keyring_of(cluster).cloned();
        let mut decision = decide(&facts(cluster, keyring.as_ref(), &holders, now));
        if let CaStep::Write(change) = &decision.ca {
            self.attempt(ME, |world| world.change_keyring(cluster, change))?;
            self.wake(ME);
            keyring = self.keyring_of(cluster).cloned();
            decision = decide(&facts(cluster, keyring.as_ref(), &holders, now));
        }
        if decision.leaves.contains(&LeafStep::Issue) {
            let steps = holders.iter_mut().zip(&decision.leaves);
            for (holder, _) in steps.filter(|(_, step)| **step == LeafStep::Issue) {
                let terms = keyring.as_ref()?.terms(holder.member.is_some());
                self.issue(holder, Leaf { terms, at: now })?;
            }
            decision = decide(&facts(cluster, keyring.as_ref(), &holders, now));
        }

        let facts = facts(cluster, keyring.as_ref(), &holders, now);
        let problem = decision.problem.clone();
        let mut tls =
            TlsStatus { problem, ..ca_status(&facts, &decision, cluster.tls(), String::new) };
        if let Some(time) = decision.recheck {
            self.wake_at(ME, self.now + time.duration_since(now).as_millis() as crate::Millis + 1);
        }
        for (holder, leaf) in holders.iter().zip(&facts.leaves) {
            let issued = leaf.issued.filter(|_| decision.vouches_for(leaf, now));
            let Some(member) = holder.member else {
                tls.client_secret = issued.map(|_| OPERATOR.to_owned());
                continue;
            };
            let status = issued.map(|issued| CertificateStatus {
                secret_name: None,
                issued: holder.answer.clone(),
                not_after: Time(issued.not_after),
            });
            if member.certificate() != status.as_ref() {
                self.report_member(ME, member, |all| all.certificate = status)?;
            }
        }
        if cluster.tls() != Some(&tls) {
            self.report(ME, cluster, |all| all.tls = Some(tls))?;
        }
        Some(())
    }

    /// `None` for a static pod that asks for nothing, or may have nothing.
    fn holder<'a>(
        &self,
        cluster: &EtcdCluster,
        name: &'a str,
        member: Option<&'a EtcdMember>,
    ) -> Option<Holder<'a>> {
        let Some(on_node) = member.filter(|member| member.spec.node.is_some()) else {
            let leaf = self.certificates.secrets.get(name).copied();
            return Some(Holder { name, member, leaf, answer: None });
        };
        on_node.status.as_ref()?.certificate_request.as_ref()?;
        place(cluster, on_node)?;
        let answer = on_node.certificate().and_then(|status| status.issued.clone());
        let leaf = answer.as_ref().and_then(|answer| self.certificates.leaf_in(answer));
        Some(Holder { name, member, leaf, answer })
    }

    fn issue(&mut self, holder: &mut Holder<'_>, leaf: Leaf) -> Option<()> {
        holder.leaf = Some(leaf);
        if holder.member.is_some_and(|member| member.spec.node.is_some()) {
            holder.answer = Some(self.certificates.answer(leaf));
            return Some(());
        }
        self.attempt(ME, |world| {
            world.certificates.secrets.insert(holder.name.to_owned(), leaf);
            Some(())
        })
    }

    fn change_keyring(&mut self, cluster: &EtcdCluster, change: &Change) -> Option<()> {
        let (old, now) = (self.keyring_of(cluster).cloned(), self.timestamp(self.now));
        let mut fingerprint = Fingerprint([0; 32]);
        fingerprint.0[..8].copy_from_slice(&self.unique().to_be_bytes());
        let trust = Trust { fingerprint, not_after: now + CA_LIFETIME };
        let pick = |pick| match pick {
            Pick::Wanted => Some(Ca { trust, not_before: now, is_own: true }),
            Pick::Current => Some(old.as_ref()?.current),
            Pick::Next => old.as_ref()?.next,
            Pick::Former => old.as_ref()?.former,
            Pick::Late | Pick::LateNext => None,
        };
        note!(self, "cert-signer: {:?}, epoch {}", change.progress.stage, change.progress.epoch);
        if let Some(old) = old.as_ref().filter(|old| old.progress.stage != change.progress.stage) {
            self.check_stage_is_over(old);
        }
        self.certificates.keyring = Some(Keyring {
            incarnation: cluster.incarnation()?.to_owned(),
            current: pick(change.current)?,
            next: change.next.and_then(pick),
            former: change.former.and_then(pick),
            progress: change.progress.clone(),
        });
        Some(())
    }

    /// The files are about to move on, and those of the stage before would not work with them.
    fn check_stage_is_over(&mut self, keyring: &Keyring) {
        let Some(stage) = keyring.progress.stage else { return };
        let is_behind = |name: &&String| {
            self.seat_of(name).is_some()
                && self.sandboxes[*name].loaded_cas != Some(keyring.terms(true))
        };
        if let Some(name) = self.etcd.servers.keys().find(is_behind) {
            self.fail(format!("a rotation goes on though {name} has not loaded its files"));
        }
        if stage == RotationStage::Overlapping && self.has_untrusting_api_server() {
            self.fail("a rotation locks out an API server".to_owned());
        }
        if stage == RotationStage::Dropping {
            self.count("outcome", "a CA is rotated");
        }
    }

    fn let_go_of_ca(&mut self, cluster: &EtcdCluster) -> Option<()> {
        labels::has_finalizer(&cluster.metadata, labels::CA_FINALIZER).then_some(())?;
        let step = decide_deletion(cluster.spec.storage.when_deleted, false);
        if step == CaStep::Delete && self.keyring_of(cluster).is_some() {
            self.certificates.keyring = None;
        }
        self.remove_finalizer(ME, cluster, labels::CA_FINALIZER)?;
        self.cache_reply(ME, Object::Cluster);
        Some(())
    }
}
