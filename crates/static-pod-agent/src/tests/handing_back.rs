//! A release to kubeadm.

use quorate_pki::Certificate;

use super::adopting::{watch, with_launcher};
use super::*;
use crate::hand_back;
use crate::manifest::{Kind, Manifest};
use crate::trial::Answer;

/// A control plane that has the CA, and none of kubeadm's other certificates.
fn control_plane() -> Node {
    let node = with_launcher();
    let host = &node.home.host;
    fs::create_dir(host.etcd_pki()).unwrap();
    for file in ["ca.crt", "ca.key"] {
        fs::copy(host.pki_dir.join(file), host.etcd_pki().join(file)).unwrap();
    }
    fs::write(host.manifest_dir.join("kube-apiserver.yaml"), "").unwrap();
    node
}

fn order(node: &mut Node, hand_back: bool) {
    node.order_restart("--log-level=warn");
    node.order().config.host.as_mut().unwrap().hand_back = hand_back;
}

fn certificate(node: &Node, name: &str) -> Certificate {
    Certificate::first(&fs::read_to_string(node.home.host.pki_dir.join(name)).unwrap()).unwrap()
}

#[test]
fn it_leaves_a_manifest_that_cannot_found_a_cluster_and_then_nothing_of_its_own() {
    let mut node = control_plane();
    order(&mut node, true);
    assert!(!node.settle().handed_back, "the launcher still runs");
    let manifest = Manifest::parse(&node.manifest().unwrap()).unwrap();
    assert_eq!(
        ["name", "initial-cluster", "initial-cluster-state", "max-wals", "log-level"]
            .map(|name| manifest.flag(name).unwrap()),
        ["n1", &format!("n1={URL}"), "existing", "7", "warn"]
    );
    let kind = Disk::read(&node.home).unwrap().manifest.unwrap().kind;
    assert!(matches!(kind, Kind::Kubeadm(_)), "it could be adopted again");
    for name in [
        "etcd/server.crt",
        "etcd/peer.crt",
        "etcd/healthcheck-client.crt",
        "apiserver-etcd-client.crt",
    ] {
        assert!(certificate(&node, name).is_signed_by_any(&node.authority().pem), "{name}");
    }

    node.process = None;
    watch(&node, Answer::Ready);
    let runtime = node.settle();
    assert!(runtime.handed_back && !runtime.lacks_launcher && runtime.problem.is_none());
    assert_eq!(runtime.revision, Some(node.order().config.revision()));

    for _ in 0..2 {
        hand_back::leave(&node.home, "demo").unwrap();
        assert_eq!(files(&node.home.host.state_dir), [].into());
        let data = DataFolder::new(&node.home.data).survey().unwrap();
        assert!(data.has_log && data.identity.is_none());
    }
}

#[test]
fn only_a_certificate_that_would_not_do_is_signed_again_and_it_keeps_its_key() {
    let mut node = control_plane();
    order(&mut node, true);
    node.settle();
    let (first, now) = (certificate(&node, "etcd/peer.crt"), Timestamp::now());
    hand_back::renew_certificates(&node.home, &node.record(), now).unwrap();
    assert_eq!(certificate(&node, "etcd/peer.crt"), first);
    hand_back::renew_certificates(&node.home, &node.record(), first.not_after).unwrap();
    let second = certificate(&node, "etcd/peer.crt");
    assert!(second.not_after > first.not_after && second.public_key() == first.public_key());
}

#[test]
fn a_node_without_the_cas_key_says_so_and_keeps_all_that_its_member_needs() {
    let mut node = control_plane();
    assert_eq!(node.settle().kubeadm_lacks, None);
    fs::remove_file(node.home.host.etcd_pki().join("ca.key")).unwrap();
    assert!(node.settle().kubeadm_lacks.unwrap().contains("ca.key"));
    let before = node.files();
    assert!(hand_back::leave(&node.home, "demo").is_err());
    assert!(node.files() == before);
}

#[test]
fn the_launcher_comes_back_after_a_failure_or_on_a_later_order() {
    for fails in [true, false] {
        let mut node = control_plane();
        order(&mut node, true);
        node.settle();
        node.process = None;
        watch(&node, if fails { Answer::Unready } else { Answer::Ready });
        if !fails {
            order(&mut node, false);
        }
        let runtime = node.settle();
        assert_eq!((runtime.handed_back, runtime.problem.is_some()), (false, fails));
        assert!(Disk::read(&node.home).unwrap().manifest.unwrap().with_launcher().is_some());
    }
}

#[test]
fn a_manifest_that_kubeadm_rewrites_goes_back_by_way_of_the_launcher() {
    let mut node = control_plane();
    let own_args = node.record().own_args;
    order(&mut node, true);
    node.settle();
    node.process = None;
    watch(&node, Answer::Ready);
    assert!(node.settle().handed_back);
    assert_eq!(node.record().own_args, own_args);

    let founding = node.manifest().unwrap().replace("state=existing", "state=new");
    fs::write(node.home.manifest(), founding).unwrap();
    let runtime = node.settle();
    assert!(runtime.lacks_launcher && !runtime.handed_back);
    order(&mut node, true);
    assert!(!node.settle().handed_back, "the old etcd may still run");
    assert!(Disk::read(&node.home).unwrap().manifest.unwrap().with_launcher().is_some());
}
