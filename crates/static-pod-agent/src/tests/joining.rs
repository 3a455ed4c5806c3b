//! Members that Quorate makes.

use quorate_launcher::{Verdict, VerdictKind, durable};

use super::*;
use crate::service_account;

fn voter() -> Node {
    let mut node = Node::new(false);
    node.join("demo-a", 1);
    node
}

#[test]
fn a_joiner_gets_its_manifest_after_its_certificates_and_its_permit_in_a_file() {
    let mut node = Node::new(false);
    node.assign("demo-a", None);
    assert_eq!((node.settle().pod, node.manifest()), (PodState::Absent, None));
    node.sign_keys_in(&node.folder.path().join("other-keys"));
    assert_eq!((node.settle().pod, node.manifest()), (PodState::Absent, None));

    assert_eq!(node.sign().pod, PodState::Starting);
    assert!(!json!(node.member).to_string().contains("PRIVATE"));
    let manifest = node.manifest();
    node.launch();
    let runtime = node.settle();
    assert_eq!(runtime.pod, PodState::Running);
    assert_eq!(runtime.revision, Some(node.order().config.revision()));
    let told = |node: &Node| Disk::read(&node.home).map(|it| (it.permit, it.peers)).unwrap();
    assert_eq!(told(&node).0.as_deref(), Some("pending"));

    let first_start = node.order().first_start.as_mut().unwrap();
    first_start.permit = runtime.pod_uid.clone();
    first_start.peers = vec![Peer { name: "demo-a".into(), url: PeerUrl(URL.into()) }];
    node.settle();
    assert_eq!(told(&node), (runtime.pod_uid, Some(format!("demo-a={URL}"))));
    assert_eq!(node.manifest(), manifest);
}

#[test]
fn a_node_whose_state_is_gone_has_no_permit() {
    let mut node = Node::new(false);
    node.assign("demo-a", None);
    node.order().first_start.as_mut().unwrap().permit = node.sign().pod_uid;
    fs::remove_dir_all(&node.home.root).unwrap();
    assert_eq!(node.loss(), Some(LossKind::DataMissing));
    assert_eq!(Disk::read(&node.home).unwrap().permit.as_deref(), Some(""));
}

#[test]
fn lost_data_is_a_loss_and_its_manifest_is_not_put_back() {
    let mut node = voter();
    wipe(&node.home);
    fs::remove_file(node.home.manifest()).unwrap();
    assert_eq!((node.loss(), node.manifest()), (Some(LossKind::DataMissing), None));

    let mut rebuilt = Node::new(false);
    rebuilt.assign("demo-a", Some(1));
    assert_eq!((rebuilt.loss(), rebuilt.problem()), (None, Some(ProblemReason::NodeInUse)));
    rebuilt.view().health = Health::Silent;
    assert_eq!(rebuilt.loss(), Some(LossKind::DataMissing));
}

#[test]
fn the_launchers_verdict_is_passed_on() {
    let mut node = voter();
    let verdict = Verdict::new(VerdictKind::DataCorrupt, "torn").to_json();
    fs::write(node.home.verdict(&node.record().token), verdict).unwrap();
    assert_eq!(node.loss(), Some(LossKind::DataCorrupt));
}

#[test]
fn a_restart_rewrites_in_place_and_is_reported_once_it_runs() {
    let mut node = voter();
    let old = node.settle().revision;
    node.order_restart("--log-level=warn");
    assert_eq!(node.settle().revision, old);
    assert!(node.manifest().unwrap().contains("--log-level=warn"));
    node.launch();
    assert_eq!(node.settle().revision, Some(node.order().config.revision()));
}

#[test]
fn another_configuration_restarts_no_running_member_before_its_turn() {
    let mut node = voter();
    let before = node.manifest();
    node.order().config.etcd.extra_args = vec!["--log-level=warn".to_owned()];
    node.settle();
    assert_eq!(node.manifest(), before);
    node.process = None;
    node.settle();
    assert!(node.manifest().unwrap().contains("--log-level=warn"));
}

#[test]
fn a_crash_between_the_manifest_and_the_record_restarts_nothing_twice() {
    let mut node = voter();
    let before = node.record();
    node.order_restart("--log-level=warn");
    node.settle();
    let after = node.record();
    before.save(&node.home).unwrap();
    assert_eq!([node.step(), node.step()], [Some(Step::Note(Box::new(after))), None]);
}

#[test]
fn a_revision_has_run_once_its_container_has_exited() {
    let mut node = voter();
    node.order_restart("--unknown");
    node.process = None;
    let revision = Some(node.order().config.revision());
    assert_ne!(node.settle().revision, revision);
    let mut mirror: serde_json::Value = serde_json::from_str(&node.manifest().unwrap()).unwrap();
    mirror["status"] = json!({"containerStatuses": [{"state": {"terminated": {"exitCode": 2}}}]});
    node.lookups.mirror = crate::Mirror::Found(serde_json::from_value(mirror).unwrap());
    assert_eq!(node.settle().revision, revision);
}

#[test]
fn a_crash_in_a_write_leaves_nothing_that_the_kubelet_reads_or_that_harms_the_manifest() {
    let node = voter();
    let (path, folder) = (node.home.manifest(), &node.home.host.manifest_dir);
    let (draft, other) = (folder.join(".quorate-demo.yaml.quorate-draft"), folder.join(".keep"));
    fs::hard_link(&path, &draft).unwrap();
    let manifest = node.manifest();
    assert!(durable::create(&path, b"another", 0o600).is_err());
    assert_eq!(node.manifest(), manifest);

    [&draft, &other].into_iter().for_each(|file| fs::write(file, "half").unwrap());
    durable::clear_drafts(folder).unwrap();
    assert_eq!(Vec::from_iter(files(folder).into_keys()), [other, path]);
}

#[test]
fn a_manifest_comes_back_as_it_was_even_from_another_release_of_the_agent() {
    let mut node = voter();
    let mut record = node.record();
    let held = record.manifest.as_mut().unwrap();
    held.text = held.text.replace("100Mi", "90Mi");
    let manifest = Some(held.text.clone());
    record.save(&node.home).unwrap();

    fs::remove_file(node.home.manifest()).unwrap();
    node.settle();
    assert_eq!(node.manifest(), manifest);
    fs::write(node.home.manifest(), node.manifest().unwrap().replace("90Mi", "1Mi")).unwrap();
    node.settle();
    assert_eq!(node.manifest(), manifest);

    fs::write(node.home.manifest(), "kind: P").unwrap();
    assert_eq!(node.step(), None, "someone may still be writing it");
    node.ahead = SignedDuration::from_mins(1);
    node.settle();
    assert_eq!(node.manifest(), manifest);
}

#[test]
fn a_lost_record_is_made_again_without_a_restart() {
    let mut node = voter();
    let (runtime, manifest) = (node.settle(), node.manifest());
    fs::remove_file(node.home.record()).unwrap();
    assert_eq!((node.settle(), node.manifest()), (runtime, manifest));
}

#[test]
fn a_shadow_is_reported_and_keeps_the_data_in_place() {
    let mut node = voter();
    let [hidden, backup] = [".old", "old.bak"].map(|name| node.home.host.manifest_dir.join(name));
    fs::copy(node.home.manifest(), &hidden).unwrap();
    assert_eq!(node.problem(), None);
    fs::rename(hidden, &backup).unwrap();
    assert_eq!(node.problem(), Some(ProblemReason::ManifestShadowed));

    (node.order().action, node.process) = (Action::SetAside, None);
    assert!(!node.settle().released && node.archives().is_empty());
    fs::remove_file(backup).unwrap();
    assert!(node.settle().released);
}

#[test]
fn data_is_set_aside_only_after_etcd_has_ended_and_few_archives_are_kept() {
    let mut node = Node::new(false);
    for (id, name) in [(1, "demo-a"), (2, "demo-b"), (3, "demo-c")] {
        node.join(name, id);
        node.ledger.members[0].cause = Some(Cause::ScaleIn);
        let archives = node.archives();
        node.order().action = Action::DeleteData;
        let runtime = node.settle();
        assert_eq!(
            (runtime.pod, runtime.released, node.manifest()),
            (PodState::Terminating, false, None)
        );
        (node.order().action, node.process) = (Action::Stop, None);
        assert_eq!((node.settle().pod, node.archives()), (PodState::Absent, archives));

        node.order().action = Action::DeleteData;
        assert!(node.settle().released);
        assert!(!node.home.tls().exists() && !node.home.data.join("member").exists());
    }
    assert_eq!(node.archives(), ["000002-demo-b", "000003-demo-c"]);
}

#[test]
fn failed_joins_push_out_only_each_other() {
    let mut node = Node::new(false);
    // The release marked no archive.
    fs::create_dir_all(node.home.archives()[0].join("000001-unmarked/member")).unwrap();
    let failed = Some(Cause::JoinAbandoned);
    for (name, cause) in [
        ("fenced", Some(Cause::Fenced)),
        ("suspect", Some(Cause::Diverged)),
        ("unknown", None),
        ("a", failed),
        ("b", failed),
        ("c", failed),
    ] {
        node.join(name, 1);
        node.ledger.members[0].cause = cause;
        (node.order().action, node.process) = (Action::SetAside, None);
        assert!(node.settle().released);
    }
    let names = Vec::from_iter(node.archives().iter().map(|it| it[7..].to_owned()));
    assert_eq!(names, ["unmarked", "fenced", "suspect", "unknown", "b", "c"]);
}

#[test]
fn a_member_that_left_while_the_node_was_away_makes_room_for_the_next() {
    for lose_record in [false, true] {
        let mut node = voter();
        if lose_record {
            fs::remove_file(node.home.record()).unwrap();
        }
        node.assign("demo-b", None);
        assert_eq!((node.settle().pod, node.manifest()), (PodState::Absent, None));
        assert_eq!(node.status().certificate_request, None);
        node.process = None;
        node.join("demo-b", 2);
        assert_eq!(node.archives(), ["000001-demo-a"]);
    }
}

#[test]
fn only_the_list_of_retired_members_stops_one_without_an_object() {
    let mut node = voter();
    (node.ledger.members, node.process) = (Vec::new(), None);
    let before = node.files();
    node.settle_unattended(&node.home);
    (node.ledger.retired, node.incarnation) = (vec!["demo-a".to_owned()], "another");
    node.settle_unattended(&node.home);
    assert_eq!(node.files(), before);

    node.incarnation = "life";
    assert_eq!(node.settle_unattended(&node.home), Decision::Rest);
    assert_eq!((node.manifest(), node.archives().len()), (None, 1));
}

#[test]
fn another_clusters_files_or_ports_are_left_alone() {
    let mut node = voter();
    let before = node.files();
    node.incarnation = "another";
    for cluster in ["demo", "events"] {
        node.home = node.home.host.home(cluster, false).unwrap();
        node.assign("new", None);
        assert_eq!(node.problem(), Some(ProblemReason::NodeInUse));
        node.order().action = Action::SetAside;
        assert!(node.settle().released);
        assert_eq!(node.files(), before);
    }
    node.assign("new", None);
    node.order().config.host.as_mut().unwrap().ports = Ports { client: 1, peer: 2, metrics: 3 };
    assert_eq!(node.sign().pod, PodState::Starting);
}

#[test]
fn no_name_and_no_link_leads_out_of_the_folders() {
    let node = voter();
    for name in ["..", "../x", "/x", "", "_bin"] {
        assert!(node.home.host.home(name, false).is_err(), "{name}");
    }
    let record = node.record();
    Record { token: "../..".to_owned(), ..record.clone() }.save(&node.home).unwrap();
    assert!(Disk::read(&node.home).is_err());
    fs::write(node.home.record(), r#"{"version": 2}"#).unwrap();
    assert!(Disk::read(&node.home).unwrap_err().to_string().contains("later Quorate"));

    record.save(&node.home).unwrap();
    wipe(&node.home);
    std::os::unix::fs::symlink(node.folder.path().join("away"), node.home.data.join("member"))
        .unwrap();
    assert!(Disk::read(&node.home).unwrap_err().to_string().contains("symbolic link"));
}

#[test]
fn a_folder_that_was_deleted_under_its_mount_shows() {
    let host = Node::new(true).home.host;
    let table = |source: &str, other: &str| {
        let data = text(&host.kubeadm_data_dir);
        host.mount_sources(&format!("1 0 8:1 {other} /other rw\n2 1 8:1 {source} {data} rw"))
    };
    assert_eq!(table("/etcd", "/a"), table("/etcd", "/b"));
    assert_ne!(table("/etcd", "/a"), table("/etcd//deleted", "/a"));
}

#[test]
fn service_account_files_follow_the_agents_own_and_leave_with_the_member() {
    let mut node = voter();
    let (own, folder) = (node.home.host.pki_dir.clone(), node.home.service_account());
    fs::write(own.join("service-ca.crt"), "services").unwrap();
    service_account::keep(&node.home, &own, "first").unwrap();
    assert_eq!(files(&folder)[&folder.join("service-ca.crt")], b"services");
    fs::remove_file(own.join("service-ca.crt")).unwrap();
    service_account::keep(&node.home, &own, "second").unwrap();
    let kept = Vec::from_iter(files(&folder).into_values());
    assert_eq!(
        kept,
        [node.authority().pem.as_str(), "quorate-system", "second"].map(str::as_bytes)
    );

    (node.order().action, node.process) = (Action::SetAside, None);
    assert!(node.settle().released && files(&folder).is_empty());
}
