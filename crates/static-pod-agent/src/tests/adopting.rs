//! kubeadm's members, and kubeadm at work beside the agent.

use std::time::Duration;

use super::*;
use crate::lookup::Mirror;
use crate::manifest::Manifest;
use crate::trial::{Answer, Seen, Trial};

fn kubeadm_manifest(node: &Node) -> String {
    let data = text(&node.home.data);
    format!(
        "apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: null
  name: etcd
  namespace: kube-system
spec:
  containers:
  - command:
    - etcd
    - --data-dir=/var/lib/etcd
    - --experimental-initial-corrupt-check=true
    - --initial-advertise-peer-urls={URL}
    - --listen-metrics-urls=http://127.0.0.1:2381
    - --max-wals
    - \"7\"
    - --name=n1
    env:
    - name: ETCD_QUOTA_BACKEND_BYTES
      value: \"8000000000\"
    image: registry.k8s.io/etcd:3.6.5-0
    name: etcd
    resources:
      requests:
        cpu: 2
        ephemeral-storage: 1Gi
    volumeMounts:
    - mountPath: /var/lib/etcd
      name: etcd-data
  hostNetwork: true
  volumes:
  - hostPath:
      path: {data}
    name: etcd-data
status: {{}}
"
    )
}

fn kubeadm_joins(node: &mut Node, id: u64) {
    fs::write(node.home.manifest(), kubeadm_manifest(node)).unwrap();
    write_data(&node.home, id);
    let database = File::open(node.home.data.join("member/snap/db")).unwrap();
    database.lock().unwrap();
    node.process = Some(database);
}

fn kubeadm_resets(node: &mut Node) {
    node.process = None;
    fs::remove_file(node.home.manifest()).unwrap();
    wipe(&node.home);
}

fn adopted() -> Node {
    let mut node = Node::new(true);
    kubeadm_joins(&mut node, 1);
    node.assign("demo-a", Some(1));
    node.sign();
    node
}

pub(super) fn with_launcher() -> Node {
    let mut node = adopted();
    node.order_restart("--log-level=warn");
    node.settle();
    node.launch();
    watch(&node, Answer::Ready);
    node
}

#[test]
fn adopting_restarts_nothing_and_the_ordered_restart_keeps_the_users_flags() {
    let mut node = adopted();
    let runtime = node.settle();
    assert!(runtime.lacks_launcher && runtime.ready && runtime.revision.is_none());
    assert_eq!(runtime.own_args.unwrap().len(), 3);
    assert_eq!(node.manifest(), Some(kubeadm_manifest(&node)));

    node.order_restart("--log-level=warn");
    assert_eq!(node.settle().revision, None, "kubeadm's etcd still runs");
    let manifest = Manifest::parse(&node.manifest().unwrap()).unwrap();
    let flag = |name| manifest.flag(name).unwrap();
    assert_eq!(
        ["max-wals", "quota-backend-bytes", "feature-gates", "log-level"].map(flag),
        ["7", "8000000000", "InitialCorruptCheck=true", "warn"]
    );
    let stamp = DataFolder::new(&node.home.data).survey().unwrap().identity;
    let found = Disk::read(&node.home).unwrap().manifest.unwrap();
    assert_eq!(stamp.as_ref(), Some(&found.with_launcher().unwrap().identity));
    node.launch();
    let runtime = node.settle();
    assert!(!runtime.lacks_launcher && runtime.revision == Some(node.order().config.revision()));
}

#[test]
fn kubeadms_requests_stay_wherever_the_spec_sets_none() {
    let mut node = with_launcher();
    let resources = |node: &Node| {
        let pod: serde_json::Value = serde_json::from_str(&node.manifest().unwrap()).unwrap();
        pod["spec"]["containers"][0]["resources"].clone()
    };
    let kept = json!({"cpu": 2, "ephemeral-storage": "1Gi", "memory": "100Mi"});
    assert_eq!(resources(&node), json!({"requests": kept}));

    let limited = json!({"limits": {"cpu": "1"}, "requests": {"memory": "4Gi"}});
    node.order().config.pod_template.resources = serde_json::from_value(limited).unwrap();
    node.order_restart("--log-level=error");
    node.settle();
    let requests = json!({"ephemeral-storage": "1Gi", "memory": "4Gi"});
    assert_eq!(resources(&node), json!({"limits": {"cpu": "1"}, "requests": requests}));
}

#[test]
fn a_new_member_is_never_best_effort() {
    let mut node = Node::new(false);
    node.assign("demo-a", None);
    node.order().config.pod_template.resources = Some(Default::default());
    node.sign();
    assert!(node.manifest().unwrap().contains(r#""memory": "100Mi""#));
}

#[test]
fn data_that_has_not_served_is_neither_stamped_nor_restarted() {
    let mut node = Node::new(true);
    kubeadm_joins(&mut node, 1);
    node.assign("demo-a", Some(1));
    node.view().health = Health::Unhealthy;
    node.order_restart("--log-level=warn");
    assert!(node.sign().lacks_launcher && !node.record().stamped);
}

#[test]
fn what_kubeadm_rewrites_waits_for_a_new_order_and_never_gets_an_older_etcd() {
    let mut node = with_launcher();
    let upgraded = kubeadm_manifest(&node).replace("3.6.5-0", "3.6.20-0");
    fs::write(node.home.manifest(), &upgraded).unwrap();
    assert!(node.settle().lacks_launcher && node.problem().is_none());
    node.order().serial += 1;
    assert_eq!((node.problem(), node.manifest()), (Some(ProblemReason::Rejected), Some(upgraded)));
    node.order().config.version = Version::new(6, 20);
    assert!(!node.settle().lacks_launcher);
}

#[test]
fn a_crash_right_after_replacing_kubeadms_manifest_does_not_bring_it_back() {
    let mut node = adopted();
    let before = node.record();
    node.order_restart("--log-level=warn");
    node.settle();
    let ours = node.manifest();
    before.save(&node.home).unwrap();
    node.settle();
    assert_eq!(node.manifest(), ours);
}

#[test]
fn kubeadms_manifest_is_put_back_only_while_there_is_a_log() {
    let mut node = adopted();
    fs::remove_file(node.home.manifest()).unwrap();
    node.settle();
    assert_eq!(node.manifest(), Some(kubeadm_manifest(&node)));
    kubeadm_resets(&mut node);
    assert_eq!((node.loss(), node.manifest()), (Some(LossKind::DataMissing), None));
}

#[test]
fn a_node_that_founded_again_is_a_loss_and_is_stopped_before_its_data_moves() {
    // Only the first node gets the same ID again.
    for (id, loss) in [(1, LossKind::DataMissing), (2, LossKind::DataForeign)] {
        let mut node = adopted();
        wipe(&node.home);
        write_data(&node.home, id);
        assert_eq!(node.loss(), Some(loss));
        node.ledger.members[0].cause = Some(quorate_core::Cause::DataLost);

        node.order().action = Action::SetAside;
        assert_eq!((node.settle().pod, node.manifest()), (PodState::Terminating, None));
        node.lookups.mirror = Mirror::Absent;
        assert!(node.settle().released);
        let archive = node.home.data.join("quorate-archive/000001-demo-a");
        assert!(archive.join("member/wal/0.wal").exists());
        assert_eq!(archive.join("expendable").exists(), id == 1);
    }
}

#[test]
fn an_old_members_orders_never_touch_the_member_that_kubeadm_joined_after_it() {
    for start in [adopted, with_launcher] {
        for has_started in [false, true] {
            let mut node = start();
            kubeadm_resets(&mut node);
            kubeadm_joins(&mut node, 2);
            let file = File::options().write(true).open(node.home.manifest()).unwrap();
            file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
            if !has_started {
                wipe(&node.home);
            }
            let kubeadms =
                |node: &Node| [&node.home.host.manifest_dir, &node.home.data].map(|it| files(it));
            let before = kubeadms(&node);
            assert!(node.loss().is_some());
            node.order().action = Action::SetAside;
            assert!(node.settle().released);
            assert_eq!(kubeadms(&node), before);

            write_data(&node.home, 2);
            node.assign("demo-b", Some(2));
            assert!(node.settle().lacks_launcher && node.record().stamped);
        }
    }
}

#[test]
fn a_joiner_does_not_race_kubeadm() {
    let mut node = Node::new(true);
    let server = kubeadm_manifest(&node)
        .replace("name: etcd\n  namespace", "name: kube-apiserver\n  namespace");
    let server = server.replace("--listen", "--other");
    fs::write(node.home.host.manifest_dir.join("kube-apiserver.yaml"), server).unwrap();
    node.assign("demo-a", None);
    let before = node.files();
    assert_eq!(node.problem(), None, "the Node has not been read yet");
    node.lookups.control_plane = Some(false);
    assert_eq!((node.problem(), node.files()), (Some(ProblemReason::NodeInUse), before));

    node.lookups.control_plane = Some(true);
    node.sign();
    kubeadm_joins(&mut node, 2);
    assert_eq!(node.problem(), Some(ProblemReason::NodeInUse));
    assert_eq!(node.status().certificate_request, None);
    node.order().action = Action::SetAside;
    assert!(node.settle().released && node.archives().is_empty());
    assert_eq!(node.manifest(), Some(kubeadm_manifest(&node)));
}

#[test]
fn an_etcd_that_ours_cannot_stand_in_for_is_refused_and_is_no_loss() {
    for (old, new) in [
        ("--data-dir=/var/lib/etcd", "--data-dir=/var/lib/etcd/other"),
        ("--name=n1", "--wal-dir=/wal"),
        ("--name=n1", "--client-crl-file=/etc/kubernetes/pki/etcd/crl.pem"),
        ("--name=n1", "--peer-cert-allowed-cn=peer"),
        ("    - etcd\n", "    - sh\n"),
        ("10.0.0.1", "10.0.0.2"),
    ] {
        let mut node = Node::new(true);
        fs::write(node.home.manifest(), kubeadm_manifest(&node).replace(old, new)).unwrap();
        node.assign("demo-a", Some(1));
        node.view().health = Health::Silent;
        let before = node.files();
        assert_eq!((node.problem(), node.loss()), (Some(ProblemReason::NodeInUse), None), "{new}");
        assert_eq!(node.files(), before);
    }
}

#[test]
fn a_cluster_of_another_name_restarts_quorates_own_member_only_on_an_order() {
    let mut node = with_launcher();
    let (manifest, database) = (node.manifest(), File::open(node.home.data.join("member/snap/db")));
    let database = database.unwrap();
    database.lock().unwrap();
    (node.incarnation, node.home) = ("another", node.home.host.home("other", true).unwrap());
    node.assign("other-a", Some(1));
    assert!(node.sign().ready);
    assert_eq!(node.manifest(), manifest);

    node.order_restart("--log-level=warn");
    node.settle();
    assert_ne!(node.manifest(), manifest);
}

#[test]
fn a_late_order_to_restart_waits_while_the_quorum_hangs_on_this_member() {
    let mut node = with_launcher();
    let voter = |name: &str, health| MemberRecord {
        name: name.to_owned(),
        role: Some(Role::Voter),
        health,
        ..node.ledger.members[0].clone()
    };
    let healths = [("demo-a", Health::Healthy), ("b", Health::Healthy), ("c", Health::Silent)];
    node.ledger.members = healths.map(|(name, health)| voter(name, health)).into();
    let manifest = node.manifest();
    node.order_restart("--log-level=debug");
    node.settle();
    assert_eq!(node.manifest(), manifest);

    node.ledger.members[2].health = Health::Healthy;
    node.settle();
    assert_ne!(node.manifest(), manifest);
}

#[test]
fn a_new_cluster_adopts_quorates_own_member_without_a_restart() {
    let mut node = with_launcher();
    let (manifest, identity) = (node.manifest(), node.record().identity);
    node.incarnation = "another";
    node.assign("demo-b", Some(1));
    let runtime = node.sign();
    assert_eq!((node.manifest(), node.record().identity), (manifest.clone(), identity));
    assert!(runtime.ready && runtime.own_args.unwrap().contains(&"--max-wals=7".to_owned()));
    node.order().interruption = Some(Interruption::Restart);
    node.settle();
    assert_ne!(node.manifest(), manifest);
}

#[test]
fn a_member_that_was_wiped_before_it_is_adopted_again_leaves_its_node_free() {
    use LossKind::{DataCorrupt, DataMissing};
    // With no loss, the agent first hears of the member once that has been removed.
    for (lost, loss) in
        [("member", Some(DataMissing)), ("member", None), ("member/wal", Some(DataCorrupt))]
    {
        let mut node = with_launcher();
        fs::remove_dir_all(node.home.data.join(lost)).unwrap();
        (node.process, node.incarnation) = (None, "another");
        node.assign("demo-b", Some(1));
        assert_eq!(node.problem(), Some(ProblemReason::NodeInUse), "it serves from elsewhere");
        node.view().health = Health::Silent;
        assert!(loss.is_none() || node.loss() == loss);
        node.order().action = Action::SetAside;
        assert!(node.settle().released);
        assert!(node.manifest().is_none() && !node.home.data.join("member").exists());
    }
}

#[test]
fn a_member_that_left_under_an_earlier_cluster_makes_room_and_its_data_is_kept() {
    let mut node = with_launcher();
    (node.process, node.incarnation) = (None, "another");
    node.join("demo-b", 2);
    let [archive] = &node.archives()[..] else { panic!("{:?}", node.archives()) };
    assert!(node.home.data.join("quorate-archive").join(archive).join("member/wal").exists());
}

/// The watchdog's look, an hour after the restart.
pub(super) fn watch(node: &Node, answer: Answer) {
    let host = &node.home.host;
    let trial = Trial::load(host, "etcd.yaml").unwrap().unwrap();
    let (replaced, now) =
        (trial.is_replaced().unwrap(), trial.since + SignedDuration::from_hours(1));
    trial
        .advance(host, Seen { replaced, answer, in_doubt: false, now }, Duration::from_secs(180))
        .unwrap();
}

#[test]
fn a_lone_voter_with_a_large_database_has_longer_to_come_back() {
    let mut node = with_launcher();
    node.order_restart("--max-txn-ops=200");
    node.settle();
    let new = node.manifest();
    let database = quorate_launcher::DataFolder::new(&node.home.data).database();
    std::fs::create_dir_all(database.parent().unwrap()).unwrap();
    // The file is sparse.
    let file = std::fs::File::create(database).unwrap();
    for (gibibytes, is_kept) in [(35, true), (34, false)] {
        file.set_len(gibibytes << 30).unwrap();
        watch(&node, Answer::Unready);
        assert_eq!(node.manifest() == new, is_kept);
    }
}

#[test]
fn a_lone_voter_that_does_not_come_back_gets_its_old_manifest_until_the_next_order() {
    for start in [adopted, with_launcher] {
        let mut node = start();
        let old = node.manifest();
        for flag in ["--no-such-flag", "--nor-this-one"] {
            node.order_restart(flag);
            node.settle();
        }
        watch(&node, Answer::Refused);
        assert_eq!(
            (node.problem(), node.manifest()),
            (Some(ProblemReason::StartFailed), old.clone())
        );
        node.order().serial += 1;
        node.order().interruption = None;
        node.settle();
        assert_eq!(node.manifest(), old);

        node.order_restart("--log-level=error");
        node.settle();
        node.launch();
        watch(&node, Answer::Ready);
        assert!(node.problem().is_none() && node.manifest().unwrap().contains("=error"));
    }
}

#[test]
fn nothing_is_rolled_back_to_another_minor_or_onto_lost_data() {
    let mut node = adopted();
    node.order_restart("--no-such-flag");
    node.settle();
    wipe(&node.home);
    let ours = node.manifest();
    watch(&node, Answer::Refused);
    assert_eq!(node.manifest(), ours);

    let mut node = with_launcher();
    node.order_restart("--log-level=info");
    node.order().config.version = Version::new(7, 4);
    node.settle();
    assert_eq!(Trial::load(&node.home.host, "etcd.yaml").unwrap(), None);
}

#[test]
fn an_order_to_hang_up_reaches_the_launcher_and_leaves_the_manifest_alone() {
    let mut node = with_launcher();
    let manifest = node.manifest();
    node.order().hang_up = serde_json::from_str(r#""2033-01-01T00:00:00.000000Z""#).unwrap();
    node.settle();
    let file = node.home.state(&node.record().token).join(quorate_launcher::settings::HANG_UP_FILE);
    assert_eq!(fs::read_to_string(file).unwrap(), "2033-01-01T00:00:00Z");
    assert_eq!(node.manifest(), manifest);
}
