use k8s_openapi::api::core::v1::Secret;
use quorate_core::{CertificateRequest, Phase};
use rcgen::{KeyPair, PublicKeyData};
use serde_json::json;

use super::*;
use crate::decide::{LeafStep, decide};
use crate::round::{KeyringSecret, Round, tests::keep_keyring};
use crate::secrets::tests::offer;
use quorate_pki::PrivateKey;

const RSA_CA: &str = include_str!("../testdata/rsa-root.crt");
const RSA_KEY: &str = include_str!("../testdata/rsa-pkcs1.key");

fn public_pem(key: &impl PublicKeyData) -> String {
    quorate_pki::public_key_pem(key)
}

fn new_key() -> String {
    public_pem(&KeyPair::generate().unwrap())
}

fn cluster() -> EtcdCluster {
    let record = |name: &str, host: &str| {
        json!({
            "name": format!("a-{name}"), "phase": "Preparing", "since": "2033-01-01T00:00:00.000000Z",
            "place": {"node": name, "host": host, "clientPort": 2379, "peerURL": ""},
        })
    };
    let cluster = json!({
        "metadata": {"name": "a", "namespace": "quorate-system", "finalizers": ["quorate.dev/ca"]},
        "spec": {
            "replicas": 2, "version": "3.6.17", "tls": {"certificateLifetime": "3h"},
            "staticPods": {"nodeSelector": {}, "manageAPIServers": true},
        },
        "status": {
            "incarnation": "i", "members": [record("one", "192.0.2.1"), record("two", "192.0.2.2")],
        },
    });
    serde_json::from_value(cluster).unwrap()
}

fn member(node: &str, address: &str) -> EtcdMember {
    let rsa = public_pem(&PrivateKey::read(RSA_KEY.as_bytes(), "").unwrap());
    let member = json!({
        "metadata": {"name": format!("a-{node}"), "labels": {"quorate.dev/incarnation": "i"}},
        "spec": {"cluster": "a", "peerURL": "", "node": node, "address": address},
        "status": {"certificateRequest": {"peer": new_key(), "server": new_key(), "apiServer": rsa}},
    });
    serde_json::from_value(member).unwrap()
}

fn request(member: &mut EtcdMember) -> &mut CertificateRequest {
    member.status.as_mut().unwrap().certificate_request.as_mut().unwrap()
}

fn round<'a>(cluster: &'a EtcdCluster, members: &[&EtcdMember], hour: i64) -> Round<'a> {
    let members = members.iter().map(|it| Arc::new((*it).clone())).collect();
    let now = Timestamp::from_second(2_000_000_000 + hour * 3600).unwrap();
    let mut round = Round::new(cluster, "i", members, "cluster.local", now);
    round.see_offer(
        cluster.spec.tls.ca_secret_name.as_ref().map(|_| offer(RSA_CA, RSA_KEY)).as_ref(),
    );
    round
}

/// The keyring that it is founded with.
fn keyring(cluster: &EtcdCluster) -> Arc<Secret> {
    let mut round = round(cluster, &[], 0);
    keep_keyring(&mut round);
    round.keyring.unwrap().live
}

fn own_ca() -> Arc<Secret> {
    keyring(&cluster())
}

/// Runs a round for one member, stores the answer in its status, and returns the step.
fn serve(cluster: &EtcdCluster, ca: &Arc<Secret>, member: &mut EtcdMember, hour: i64) -> LeafStep {
    let mut round = round(cluster, &[member], hour);
    round.keyring = Some(KeyringSecret::new(ca.clone()));
    let steps = decide(&round.facts()).leaves;
    round.answer(&steps);
    let facts = round.facts();
    member.status.as_mut().unwrap().certificate =
        round.answers(&facts, &decide(&facts)).next().unwrap().1;
    steps[2]
}

fn answer(member: &EtcdMember) -> &IssuedCertificates {
    member.certificate().unwrap().issued.as_ref().unwrap()
}

fn read(pem: &str) -> Certificate {
    Certificate::all(pem.as_bytes(), "").unwrap().remove(0)
}

#[test]
fn an_answer_names_the_members_own_place_and_needs_no_secret() {
    let (cluster, mut one) = (cluster(), member("one", "192.0.2.1"));
    assert_eq!(round(&cluster, &[&one], 0).leaves.len(), 2);
    serve(&cluster, &own_ca(), &mut one, 0);
    let addresses = |it: &Profile| it.addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>();
    let (peer, server) = (read(&answer(&one).peer), read(&answer(&one).server).profile);
    assert!(peer.is_signed_by(&read(&answer(&one).peer_ca)));
    assert!(!peer.is_signed_by(&read(&answer(&one).ca)));
    assert_eq!(peer.profile.common_name, "quorate-peer-i");
    assert_eq!(addresses(&peer.profile), ["192.0.2.1"]);
    assert_eq!(addresses(&server), ["127.0.0.1", "192.0.2.1", "::1"]);
    for host in ["one", "localhost", "a-client.quorate-system.svc"] {
        assert!(server.hosts.contains(host), "{host}");
    }
    assert_eq!(read(answer(&one).api_server.as_ref().unwrap()).profile, Profile::api_server());
}

#[test]
fn a_node_that_is_named_like_an_address_does_not_get_that_address() {
    let profiles =
        Profiles { cluster: "a", namespace: "n", incarnation: "i", domain: "d", extra_sans: &[] };
    let own = IpAddr::from([192, 0, 2, 1]);
    let (peer, _) = profiles.on_node("a-one", "192.0.2.2", own);
    assert_eq!((peer.hosts.len(), peer.addresses), (0, [own].into()));
}

#[test]
fn an_answer_stands_until_two_thirds_of_its_life_or_a_new_key() {
    let mut kubeadms = cluster();
    kubeadms.spec.tls.ca_secret_name = Some("kubeadm".into());
    for cluster in [cluster(), kubeadms] {
        let ca = keyring(&cluster);
        let mut one = member("one", "192.0.2.1");
        assert_eq!(serve(&cluster, &ca, &mut one, 0), LeafStep::Issue);
        let before = one.clone();
        assert_eq!(serve(&cluster, &ca, &mut one, 1), LeafStep::Keep);
        assert_eq!(one, before);
        assert_eq!(serve(&cluster, &ca, &mut one, 2), LeafStep::Issue);
        request(&mut one).peer = new_key();
        assert_eq!(serve(&cluster, &ca, &mut one, 2), LeafStep::Issue);
        request(&mut one).api_server = Some(new_key());
        assert_eq!(serve(&cluster, &ca, &mut one, 2), LeafStep::Issue);
        assert_eq!(serve(&cluster, &ca, &mut one, 2), LeafStep::Keep);
    }
}

#[test]
fn only_a_member_that_the_ledger_has_in_that_place_is_answered() {
    let answers = |cluster: &EtcdCluster, member| round(cluster, &[member], 0).applicants.len();
    let (one, moved) = (member("one", "192.0.2.1"), member("one", "192.0.2.2"));
    let (unlisted, mut renamed) = (member("three", "192.0.2.3"), one.clone());
    renamed.spec.node = Some("two".into());
    assert_eq!([&one, &moved, &unlisted, &renamed].map(|it| answers(&cluster(), it)), [1, 0, 0, 0]);

    let (mut removed, mut elsewhere) = (cluster(), cluster());
    removed.status.as_mut().unwrap().ledger.members[0].phase = Phase::Removed;
    elsewhere.metadata.namespace = Some("tenant".into());
    assert_eq!((answers(&removed, &one), answers(&elsewhere, &one)), (0, 0));
}

#[test]
fn the_api_server_gets_a_certificate_only_where_it_is_managed() {
    let (mut cluster, mut one) = (cluster(), member("one", "192.0.2.1"));
    cluster.spec.static_pods.as_mut().unwrap().manage_api_servers = false;
    serve(&cluster, &own_ca(), &mut one, 0);
    assert_eq!(answer(&one).api_server, None);
}

#[test]
fn a_bad_key_holds_up_only_what_needs_it() {
    let (cluster, ca) = (cluster(), own_ca());
    let (mut one, mut two) = (member("one", "192.0.2.1"), member("two", "192.0.2.2"));
    request(&mut one).server = RSA_CA.into();
    request(&mut two).api_server = Some("not a key".into());
    let both = round(&cluster, &[&one, &two], 0);
    assert_eq!((both.applicants.len(), both.refusals.len()), (1, 2));
    assert_eq!(decide(&both.facts()).problem, None);
    assert_eq!(serve(&cluster, &ca, &mut two, 0), LeafStep::Issue);
    assert_eq!(answer(&two).api_server, None);
    assert_eq!(serve(&cluster, &ca, &mut two, 0), LeafStep::Keep);
}

#[test]
fn a_pause_answers_nothing() {
    let (mut cluster, mut one) = (cluster(), member("one", "192.0.2.1"));
    cluster.spec.paused = true;
    serve(&cluster, &own_ca(), &mut one, 0);
    assert_eq!(one.certificate(), None);
}
