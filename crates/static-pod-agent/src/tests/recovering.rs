use std::{thread, time::Duration};

use clap::Parser;
use quorate_launcher::{durable, rehearsal::OUTCOME_FILE};

use super::*;
use crate::recover::Recover;

fn recover(node: &Node, flags: &[&str]) -> anyhow::Result<()> {
    run(node, &[&["--untried", "--wait-seconds=0"], flags].concat())
}

/// Plays the kubelet and the launcher of the trial, which ends in `fault`. Returns its manifest too.
fn recover_after_trial(
    node: &Node,
    flags: &[&str],
    fault: Option<&str>,
) -> (anyhow::Result<()>, String) {
    let path = node.home.host.manifest_dir.join("rehearsal-demo.yaml");
    let before = (node.manifest(), node.record());
    thread::scope(|scope| {
        let command = scope.spawn(|| run(node, &[&["--wait-seconds=60"], flags].concat()));
        while !path.exists() && !command.is_finished() {
            thread::sleep(Duration::from_millis(5));
        }
        let manifest = fs::read_to_string(&path).unwrap();
        assert_eq!((node.manifest(), node.record()), before);
        let folder = fs::read_dir(node.home.rehearsals()).unwrap().next().unwrap().unwrap().path();
        assert!(folder.join("source/member/snap/db").exists());
        assert!(manifest.contains(&text(&folder.join("source"))));
        assert!(!manifest.contains(&text(&node.home.data)), "it could write to the data");
        let outcome = json!({"version": 1, "fault": fault}).to_string();
        durable::write(&folder.join(OUTCOME_FILE), outcome.as_bytes(), 0o600).unwrap();
        (command.join().unwrap(), manifest)
    })
}

fn run(node: &Node, flags: &[&str]) -> anyhow::Result<()> {
    let host = &node.home.host;
    let folders = [
        ("manifest", &host.manifest_dir),
        ("state", &host.state_dir),
        ("kubeadm-data", &host.kubeadm_data_dir),
    ];
    let folders = folders.map(|(name, path)| format!("--{name}-dir={}", text(path)));
    let fixed = ["recover", "--cluster=demo"].into_iter();
    let command = Recover::parse_from(
        fixed.chain(folders.iter().map(String::as_str)).chain(flags.iter().copied()),
    );
    command.carry_out(&command.plan()?)
}

fn voter() -> Node {
    let mut node = Node::new(true);
    node.join("old", 7);
    node
}

#[test]
fn a_bad_snapshot_or_a_node_without_data_changes_nothing() {
    let node = voter();
    let file = node.folder.path().join("cut.db");
    fs::write(&file, [0; 4096]).unwrap();
    wipe(&node.home);
    let before = node.files();
    for (flags, fault) in [
        (vec!["--snapshot", &text(&file)], "cut.db: it is truncated"),
        (vec![], "none of this member's data"),
    ] {
        let error = format!("{:#}", recover(&node, &flags).unwrap_err());
        assert!(error.contains(fault) && node.files() == before, "{error}");
    }
}

#[test]
fn a_run_that_is_cut_short_can_be_repeated_and_keeps_the_data() {
    let mut node = voter();
    assert!(recover(&node, &[]).unwrap_err().to_string().contains("to stop the old etcd"));
    assert_eq!((node.settle().loss, node.manifest()), (None, None));
    node.process = None;
    for _ in 0..2 {
        recover(&node, &[]).unwrap();
        let [(_, archive)] = &archive::list(&node.home).unwrap()[..] else {
            panic!("not one archive")
        };
        assert!(archive.join("member/snap/db").exists());
        assert!(node.manifest().unwrap().contains(&text(archive)));
    }
}

#[test]
fn no_order_from_before_a_recovery_touches_its_member() {
    let mut node = voter();
    node.process = None;
    recover(&node, &[]).unwrap();
    node.launch();
    write_data(&node.home, 9);
    DataFolder::new(&node.home.data).stamp(&node.record().identity).unwrap();
    let before = node.files();
    for (name, id, action) in [
        ("old", Some(7), Action::Run),
        ("old", Some(7), Action::SetAside),
        ("joiner", None, Action::Run),
    ] {
        node.assign(name, id);
        node.order().action = action;
        node.settle();
        assert!(node.files() == before, "{name}: {action:?}");
    }

    let manifest = node.manifest();
    node.assign("new", Some(9));
    assert!(node.settle().ready);
    assert_eq!((node.record().member.as_str(), node.manifest()), ("new", manifest));
}

#[test]
fn the_launcher_is_told_of_the_other_voters_only_while_its_member_serves_among_them() {
    let mut node = voter();
    let told = |node: &mut Node| {
        node.settle();
        Disk::read(&node.home).unwrap().voters
    };
    let own = &mut node.ledger.members[0];
    (own.role, own.health) = (Some(Role::Voter), Health::Healthy);
    for (address, role) in [("10.0.0.2", Role::Voter), ("10.0.0.3", Role::Learner)] {
        let place = Place::on_node("other", address, Ports::default());
        let own = node.ledger.members[0].clone();
        node.ledger.members.push(MemberRecord {
            name: address.into(),
            role: Some(role),
            place,
            ..own
        });
    }
    node.ledger.cluster_id = Some(ClusterId(5));
    let stored =
        r#"{"clusterId":5,"others":["10.0.0.2:2379"],"readiness":"127.0.0.1:2381","version":1}"#;
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parsed(&told(&mut node).unwrap()), parsed(stored));

    (node.ledger.cluster_id, node.ledger.members[0].role) = (Some(ClusterId(6)), None);
    assert_eq!(parsed(&told(&mut node).unwrap()), parsed(stored));
}

#[test]
fn a_source_that_fails_its_trial_stops_nothing() {
    let node = voter();
    let before = node.files();
    let (outcome, _) = recover_after_trial(&node, &[], Some("a page is damaged"));
    let error = format!("{:#}", outcome.unwrap_err());
    assert!(error.contains("a page is damaged") && node.files() == before, "{error}");
}

#[test]
fn an_image_with_no_etcdutl_is_reported_and_recovers_only_with_another() {
    let mut node = voter();
    let told = node.home.state(&node.record().token).join("restorer");
    fs::write(told, r#"{"version":1,"lack":"the image has no etcdutl"}"#).unwrap();
    assert_eq!(node.problem(), Some(ProblemReason::CannotRecover));
    node.process = None;
    let before = node.files();
    assert!(recover(&node, &[]).unwrap_err().to_string().contains("--image"));
    assert!(node.files() == before);

    let (outcome, trial) = recover_after_trial(&node, &["--image=mirror.test/whole"], None);
    outcome.unwrap();
    assert!([trial, node.manifest().unwrap()].iter().all(|it| it.contains("mirror.test/whole")));
}

#[test]
fn a_database_without_its_log_is_kept_and_recovered_from() {
    let mut node = voter();
    node.process = None;
    fs::remove_dir_all(node.home.data.join("member/wal")).unwrap();
    assert_eq!(node.loss(), Some(LossKind::DataCorrupt));
    recover(&node, &[]).unwrap();
    assert_eq!(node.archives().len(), 1);
}
