use quorate_core::{EtcdClusterSpec, EtcdMemberSpec, Period, RotationStage};

use super::*;
use crate::decide::{CaStep, decide};
use crate::secrets::tests::{INTERMEDIATE, ROOT, ROOT_PKCS1, SEC1, accepts, offer, text};
use quorate_pki::Certificate;

pub fn cluster(uid: &str, incarnation: &str) -> EtcdCluster {
    let mut cluster = EtcdCluster::new("a", EtcdClusterSpec::new(3, "3.6.17".parse().unwrap()));
    (cluster.metadata.namespace, cluster.metadata.uid) = (Some("ns".into()), Some(uid.into()));
    cluster.status.get_or_insert_default().ledger.incarnation = Some(incarnation.into());
    cluster.metadata.finalizers = Some(vec![labels::CA_FINALIZER.into()]);
    cluster
}

pub fn member(name: &str, incarnation: &str, deleted: bool, held: bool) -> Arc<EtcdMember> {
    let peer_url = names::peer_url(name, "ns");
    let spec =
        EtcdMemberSpec { cluster: "a".into(), peer_url, node: None, address: None, replicas: 1 };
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

/// Takes the keyring's step, if there is one.
pub fn keep_keyring(round: &mut Round<'_>) {
    if let CaStep::Write(change) = decide(&round.facts()).ca {
        round.keyring = Some(KeyringSecret::new(Arc::new(round.changed_keyring(&change).unwrap())));
    }
}

#[test]
fn what_was_issued_is_kept_then_reowned_after_a_restore_and_dropped_by_a_namesake() {
    let original = cluster("1", "i");
    let mut first = round(&original, Vec::new());
    keep_keyring(&mut first);
    let ca = first.keyring.as_ref().unwrap().live.clone();
    assert_eq!(ca.metadata.owner_references, None);
    let issued: Vec<_> = first.leaves.iter().map(|it| first.issue(it).unwrap()).collect();

    for (cluster, ca_step, step) in [
        (cluster("1", "i"), CaStep::Keep, LeafStep::Keep),
        (cluster("2", "i"), CaStep::Keep, LeafStep::Relabel),
        (cluster("3", "j"), CaStep::Relabel, LeafStep::Delete),
    ] {
        let mut round = round(&cluster, Vec::new());
        round.keyring = Some(KeyringSecret::new(ca.clone()));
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

/// A founded cluster with one member, and its Secrets.
struct Stored {
    cluster: EtcdCluster,
    offer: Option<Secret>,
    keyring: Option<Arc<Secret>>,
    /// The operator's, the clients' and the member's.
    leaves: Vec<Secret>,
}

impl Stored {
    fn new(offer: Option<Secret>) -> Self {
        let mut stored =
            Self { cluster: cluster("1", "i"), offer: None, keyring: None, leaves: Vec::new() };
        stored.cluster.spec.tls.ca_overlap = Period::seconds(0);
        stored.offer(offer);
        stored.reconcile();
        stored.cluster.status.as_mut().unwrap().ledger.founded = true;
        stored
    }

    fn offer(&mut self, offer: Option<Secret>) {
        self.cluster.spec.tls.ca_secret_name = offer.as_ref().map(|_| "users".to_owned());
        self.offer = offer;
    }

    fn reconcile(&mut self) {
        let mut round = round(&self.cluster, vec![member("a-m", "i", false, true)]);
        round.keyring = self.keyring.clone().map(KeyringSecret::new);
        round.see_offer(self.offer.as_ref());
        let see = |round: &mut Round<'_>, index, secret: &Secret| {
            round.see(index, Some(Arc::new(secret.clone())), &mut Inspected::new());
        };
        self.leaves.iter().enumerate().for_each(|(index, it)| see(&mut round, index, it));
        keep_keyring(&mut round);
        for (index, step) in decide(&round.facts()).leaves.into_iter().enumerate() {
            if step == LeafStep::Issue {
                let secret = round.issue(&round.leaves[index]).unwrap();
                see(&mut round, index, &secret);
            }
        }
        let (facts, decision) = (round.facts(), decide(&round.facts()));
        assert_eq!((&decision.problem, &decision.leaves), (&None, &vec![LeafStep::Keep; 3]));
        assert!(facts.leaves.iter().all(|leaf| decision.vouches_for(leaf, facts.now)));
        let tls = round.ca_status(&facts, &decision);
        self.keyring = round.keyring.as_ref().map(|it| it.live.clone());
        self.leaves =
            round.leaves.iter().map(|it| Secret::clone(it.live.as_ref().unwrap())).collect();
        self.cluster.status.as_mut().unwrap().tls = Some(tls);
    }

    /// The stage, and the client's and the member's Secret, before, in and after a rotation.
    fn rotate(&mut self) -> Vec<(Option<RotationStage>, Secret, Secret)> {
        let mut seen = vec![(None, self.leaves[1].clone(), self.leaves[2].clone())];
        for _ in 0..4 {
            self.reconcile();
            let before = (self.keyring.clone(), self.leaves.clone(), self.cluster.clone());
            // Nothing moves until the members have restarted, also where status was lost meanwhile.
            self.cluster.status.as_mut().unwrap().tls = None;
            self.reconcile();
            self.reconcile();
            assert!(before == (self.keyring.clone(), self.leaves.clone(), self.cluster.clone()));

            let tls = self.cluster.tls().unwrap().clone();
            seen.push((
                tls.rotation.map(|it| it.stage),
                self.leaves[1].clone(),
                self.leaves[2].clone(),
            ));
            self.cluster.status.as_mut().unwrap().ledger.trust_epoch = tls.epoch;
        }
        seen
    }
}

pub fn can_talk(client: &Secret, member: &Secret) -> bool {
    accepts(text(member, "ca.crt"), text(client, "tls.crt"), None)
        && accepts(text(client, "ca.crt"), text(member, "server.crt"), Some("localhost"))
}

#[test]
fn each_stage_of_a_rotation_works_with_the_one_before_and_the_last_shuts_out_the_old_ca() {
    let users = |certificate, key| Some(offer(certificate, key));
    for (from, to) in [
        (None, None),
        (None, users(ROOT, ROOT_PKCS1)),
        (users(ROOT, ROOT_PKCS1), None),
        (users(ROOT, ROOT_PKCS1), users(INTERMEDIATE, SEC1)),
    ] {
        let mut stored = Stored::new(from);
        stored.offer(to);
        stored.cluster.spec.requests.rotate_ca = Some("now".to_owned());
        let seen = stored.rotate();
        let stages = [RotationStage::Trusting, RotationStage::Overlapping, RotationStage::Dropping];
        assert!(seen.iter().filter_map(|it| it.0).eq(stages) && seen[4].0.is_none());

        for pair in seen.windows(2) {
            for ((_, client, one), (_, _, other)) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                assert!(can_talk(client, one) && can_talk(client, other), "{:?}", pair[1].0);
                assert!(accepts(text(one, "peer-ca.crt"), text(other, "peer.crt"), None));
            }
        }
        let [(_, first, first_member), _, (_, reloaded, overlapping), _, (_, _, last)] = &seen[..]
        else {
            panic!()
        };
        assert!(can_talk(first, overlapping) && can_talk(reloaded, last));
        assert!(!accepts(text(last, "ca.crt"), text(first, "tls.crt"), None));
        assert!(!accepts(text(last, "peer-ca.crt"), text(first_member, "peer.crt"), None));
        assert_eq!(
            stored
                .keyring
                .unwrap()
                .data
                .as_ref()
                .unwrap()
                .keys()
                .filter(|it| it.starts_with("next"))
                .count(),
            0
        );
    }
}

/// cert-manager may renew a CA so.
#[test]
fn a_ca_that_keeps_its_name_and_key_rotates_too() {
    let key = rcgen::KeyPair::generate().unwrap();
    let [old, new] = [1, 2].map(|serial| {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.serial_number = Some(serial.into());
        params.self_signed(&key).unwrap().pem()
    });
    let mut stored = Stored::new(Some(offer(&old, &key.serialize_pem())));
    stored.offer(Some(offer(&new, &key.serialize_pem())));
    stored.rotate();
    let read = |pem: &str| Certificate::all(pem.as_bytes(), "").unwrap();
    assert_eq!(read(text(&stored.leaves[2], "ca.crt")), read(&new));
}
