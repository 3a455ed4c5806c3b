//! The node's kube-apiserver.

use std::time::Duration;

use super::*;
use crate::api_server::{ApiServer, FILE, begin, order};
use crate::trial::{Answer, Seen, Stage, Trial};

const OLD: &str = "https://127.0.0.1:2379";
const NEW: &str = "https://10.0.0.1:2379,https://10.0.0.2:2379";

fn manifest(servers: &str, certificate: &Path) -> String {
    format!(
        "kind: Pod # kept\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    \
         - --etcd-servers-overrides=/events#{OLD}\n    - --etcd-servers={servers}\n    \
         - --etcd-certfile={}\n",
        text(certificate)
    )
}

fn cluster(managed: bool, servers: &str, second: u8) -> EtcdCluster {
    let since = format!("2020-01-01T00:00:0{second}Z");
    serde_json::from_value(json!({
        "metadata": {"name": "demo", "namespace": "quorate-system"},
        "spec": {"replicas": 3, "version": "3.6.17", "staticPods": {"nodeSelector": {}, "manageAPIServers": managed}},
        "status": {
            "endpoints": {"etcdServers": NEW},
            "apiServer": {"node": "n1", "etcdServers": Vec::from_iter(servers.split(',')), "since": since},
        },
    }))
    .unwrap()
}

struct Server(Node);

impl Server {
    fn new() -> Self {
        let server = Self(Node::new(true));
        server.write(&manifest(OLD, Path::new("none")));
        server
    }

    fn host(&self) -> &Host {
        &self.0.home.host
    }

    fn write(&self, text: &str) {
        fs::write(self.host().manifest_dir.join(FILE), text).unwrap();
    }

    fn lists(&self, servers: &str) -> bool {
        fs::read_to_string(self.host().manifest_dir.join(FILE)).unwrap()
            == manifest(servers, Path::new("none"))
    }

    fn trial(&self) -> Option<Trial> {
        Trial::load(self.host(), FILE).unwrap()
    }

    fn plan(&self, second: u8) -> Option<Trial> {
        let (cluster, server) =
            (cluster(true, NEW, second), ApiServer::read(self.host()).unwrap().unwrap());
        server
            .plan(
                "demo",
                order(&cluster, "n1").unwrap(),
                None,
                self.trial().as_ref(),
                Timestamp::UNIX_EPOCH,
            )
            .unwrap()
    }

    fn watch(&self, answer: Answer, second: i64) -> Option<Stage> {
        let (trial, now) = (self.trial().unwrap(), Timestamp::from_second(second).unwrap());
        let seen = Seen { replaced: trial.is_replaced().unwrap(), answer, in_doubt: false, now };
        trial.advance(self.host(), seen, Duration::from_secs(180)).unwrap();
        self.trial().map(|trial| trial.stage)
    }
}

#[test]
fn an_order_counts_only_for_its_node_when_managed_and_within_the_published_list() {
    assert!(order(&cluster(true, NEW, 0), "n1").is_some());
    assert!(order(&cluster(true, NEW, 0), "n2").is_none());
    assert!(order(&cluster(false, NEW, 0), "n1").is_none());
    assert!(order(&cluster(true, "https://10.0.0.9:2379", 0), "n1").is_none());
}

#[test]
fn only_the_list_changes_and_the_old_servers_answer_does_not_pass_the_trial() {
    let server = Server::new();
    begin(server.host(), &server.plan(0).unwrap()).unwrap();
    assert!(server.lists(NEW));
    assert_eq!(server.watch(Answer::Ready, 1), Some(Stage::Begun));
    assert_eq!(server.watch(Answer::Refused, 2), Some(Stage::Replaced));
    assert_eq!(server.watch(Answer::Ready, 50), Some(Stage::Passed));
    assert_eq!(server.plan(1), None, "the list is as ordered");
}

#[test]
fn a_server_that_does_not_come_back_is_rolled_back_and_each_order_is_tried_once() {
    let server = Server::new();
    begin(server.host(), &server.plan(0).unwrap()).unwrap();
    assert_eq!(server.watch(Answer::Refused, 179), Some(Stage::Replaced));
    assert_eq!(server.watch(Answer::Unready, 180), Some(Stage::Undone));
    assert!(server.lists(OLD) && server.plan(0).is_none() && server.plan(1).is_some());
}

#[test]
fn a_server_has_time_to_load_a_large_database_for_as_long_as_it_listens() {
    for (answer, second) in [(Answer::Unready, 280), (Answer::Refused, 200)] {
        let (server, time_to_load) = (Server::new(), Some(quorate_core::Period::seconds(100)));
        begin(server.host(), &Trial { time_to_load, ..server.plan(0).unwrap() }).unwrap();
        assert_eq!(server.watch(Answer::Unready, second - 1), Some(Stage::Begun));
        assert_eq!(server.watch(answer, second), Some(Stage::Undone));
    }
}

#[test]
fn a_crash_anywhere_in_a_trial_is_mended_and_someone_elses_edit_stands() {
    let server = Server::new();
    let trial = server.plan(0).unwrap();
    trial.save(server.host()).unwrap();
    assert_eq!(server.watch(Answer::Ready, 1), None);
    assert_eq!(server.plan(0).as_ref(), Some(&trial));

    begin(server.host(), &trial).unwrap();
    assert_eq!(
        server.watch(Answer::Ready, 999),
        Some(Stage::Passed),
        "the agent missed the restart"
    );
    Trial { stage: Stage::Undoing, ..trial.clone() }.save(server.host()).unwrap();
    assert!(server.watch(Answer::Ready, 999) == Some(Stage::Undone) && server.lists(OLD));

    begin(server.host(), &trial).unwrap();
    server.write(&manifest("https://edited:1", Path::new("none")));
    server.watch(Answer::Refused, 999);
    assert!(server.lists("https://edited:1") && begin(server.host(), &trial).is_err());
}

#[test]
fn the_client_certificate_is_renewed_late_for_its_own_key_and_only_in_the_pki_folder() {
    let server = Server::new();
    let (host, authority) = (server.host(), server.0.authority());
    let [key, other_key] = tls::keep_keys(&server.0.folder.path().join("keys")).unwrap();
    let found = |path: &Path| {
        fs::write(path, authority.issue(&key, "client", &[]).unwrap()).unwrap();
        server.write(&manifest(OLD, path));
        ApiServer::read(host).unwrap().unwrap().client_certificate(host, &cluster(true, NEW, 0))
    };
    assert!(found(&host.pki_dir.join("../outside.crt")).is_none());

    let path = host.pki_dir.join("client.crt");
    let old = found(&path).unwrap();
    let answer = |key: &rcgen::KeyPair, ca: &str| {
        let lasting = rcgen::CertificateParams::default().self_signed(key).unwrap().pem();
        let (ca, none) = (ca.to_owned(), String::new);
        IssuedCertificates {
            ca,
            peer_ca: none(),
            peer: none(),
            server: none(),
            api_server: Some(lasting),
        }
    };
    let (good, late) =
        (answer(&key, &authority.pem), old.certificate.not_after - SignedDuration::from_hours(24));
    assert!(!old.renew(&good, None, Timestamp::now()).unwrap());
    assert!(!old.renew(&answer(&other_key, &authority.pem), None, late).unwrap());
    assert!(!old.renew(&answer(&key, &Node::new(true).authority().pem), None, late).unwrap());
    assert!(old.renew(&good, None, late).unwrap());
    let new = quorate_pki::Certificate::first(&fs::read_to_string(path).unwrap()).unwrap();
    assert!(new.not_after > old.certificate.not_after);
}

#[test]
fn a_rotation_swaps_the_certificate_then_the_ca_file_and_at_last_forgets_the_old_ca() {
    let server = Server::new();
    let (host, old, new) = (server.host(), server.0.authority(), Node::new(true).authority());
    let [key, _] = tls::keep_keys(&server.0.folder.path().join("keys")).unwrap();
    let (path, theirs) = (host.pki_dir.join("client.crt"), host.pki_dir.join("ca.crt"));
    let kubeadms = old.issue(&key, "client", &[]).unwrap();
    fs::write(&path, &kubeadms).unwrap();
    fs::write(&theirs, &old.pem).unwrap();
    let shared = format!("{}    - --etcd-cafile={}\n", manifest(NEW, &path), text(&theirs));
    let own = shared.replace("--etcd-servers-overrides", "--other");
    let (mut cluster, bundle) = (cluster(true, NEW, 0), format!("{}{}", new.pem, old.pem));
    let rotation = json!({"stage": "Overlapping", "fingerprint": "ab", "bundle": bundle});
    let rotation = serde_json::from_value(rotation).unwrap();
    let issued = json!({
        "ca": new.pem, "peerCA": "", "peer": "", "server": "",
        "apiServer": new.issue(&key, "client", &[]).unwrap(),
    });
    let issued = serde_json::from_value(issued).unwrap();
    let read = || ApiServer::read(host).unwrap().unwrap();
    let swaps = |cluster: &EtcdCluster| {
        let client = read().client_certificate(host, cluster).unwrap();
        client.renew(&issued, Some(&rotation), Timestamp::now()).unwrap()
    };

    server.write(&shared);
    assert!(!swaps(&cluster));
    assert!(read().prepare_ca(host, &cluster, &rotation).unwrap_err().contains("overrides"));
    server.write(&own);
    assert!(
        read().prepare_ca(host, &cluster, &rotation).unwrap_err().contains("not of the new CA")
    );
    assert!(swaps(&cluster) && !swaps(&cluster));

    let ours = read().prepare_ca(host, &cluster, &rotation).unwrap();
    let trial =
        read().plan("demo", order(&cluster, "n1").unwrap(), Some(&ours), None, Timestamp::now());
    begin(host, &trial.unwrap().unwrap()).unwrap();
    let contents = |path: &Path| fs::read_to_string(path).unwrap();
    assert_eq!(
        contents(&host.manifest_dir.join(FILE)),
        own.replace("ca.crt", "quorate-etcd-ca-ab.crt")
    );
    assert_eq!((contents(ours.as_ref()), contents(&theirs)), (bundle, old.pem));

    cluster.status.as_mut().unwrap().tls =
        serde_json::from_value(json!({"caFingerprint": "ab"})).unwrap();
    read().forget_old_ca(host, &cluster, &issued).unwrap();
    assert_eq!(contents(ours.as_ref()), new.pem);

    fs::write(&path, kubeadms).unwrap();
    let client = read().client_certificate(host, &cluster).unwrap();
    assert!(
        client.renew(&issued, None, Timestamp::now()).unwrap(),
        "kubeadm's renewal is put right"
    );
}
