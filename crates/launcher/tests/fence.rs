//! An old member comes back beside what a recovery has made.

#[allow(dead_code)]
#[path = "real_etcd/member.rs"]
mod member;

use std::{fs, process::Command};

use member::Member;
use quorate_launcher::fence::{VOTERS_FILE, Voters};
use quorate_launcher::settings::{
    ETCD_DATA_DIR, ETCD_INITIAL_CLUSTER, ETCD_NAME, ETCD_PEER_URL, REVISION,
};
use quorate_launcher::{DataFolder, Identity};
use xtask::tools::DEFAULT_ETCD_VERSION;

fn cluster_id(member: &Member) -> u64 {
    let printed = member.etcdctl(&["endpoint", "status", "-wjson"]).stdout;
    let printed: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    printed[0]["Status"]["header"]["cluster_id"].as_u64().unwrap()
}

fn tell(member: &mut Member, cluster_id: u64, other: &Member) {
    let readiness = member.client_address().parse().unwrap();
    let voters =
        Voters::new(cluster_id, [other.client_address().parse().unwrap()].into(), readiness);
    member.env.insert(REVISION, "static".to_owned());
    fs::write(member.path("state").join(VOTERS_FILE), voters.to_json()).unwrap();
}

/// A member with the data that a recovery makes of `old`. It does not run yet.
fn recovered_from(old: &Member) -> Member {
    let (new, file) = (Member::new(DEFAULT_ETCD_VERSION), old.path("snapshot"));
    assert!(old.etcdctl(&["snapshot", "save", file.to_str().unwrap()]).status.success());
    let mut etcdutl = Command::new(xtask::tools::etcd(DEFAULT_ETCD_VERSION).unwrap().etcdutl);
    etcdutl.args(["snapshot", "restore", "--name=a", "--bump-revision=1000000000"]).arg(file);
    etcdutl.args(["--mark-compacted", "--data-dir", &new.env[ETCD_DATA_DIR]]);
    etcdutl.args(["--initial-cluster", &new.env[ETCD_INITIAL_CLUSTER]]);
    etcdutl.args(["--initial-advertise-peer-urls", &new.env[ETCD_PEER_URL]]);
    assert!(etcdutl.output().unwrap().status.success());
    let peer_url = new.env[ETCD_PEER_URL].clone();
    let identity = Identity { incarnation: "first".into(), member: "a".into(), peer_url };
    DataFolder::new(&new.path("volume/data")).stamp(&identity).unwrap();
    new
}

#[test]
fn an_old_member_serves_beside_silence_and_never_again_once_a_recovery_has_answered() {
    let mut old = Member::new(DEFAULT_ETCD_VERSION);
    old.start();
    let mut new = recovered_from(&old);
    let id = cluster_id(&old);
    tell(&mut old, id, &new);
    old.start();

    new.start();
    old.exit();
    new.kill();
    old.spawn();
    assert_eq!(old.verdict(), None);
    assert!(old.log().contains("a recovery has replaced"), "{}", old.log());

    fs::remove_file(old.path("state/fenced")).unwrap();
    new.start();
    old.spawn();
    assert_eq!(old.verdict(), None);
    assert!(old.log().starts_with("launcher: a recovery has replaced"), "{}", old.log());
}

#[test]
fn neither_its_own_recovered_cluster_nor_an_empty_one_fences_a_member() {
    let [mut member, mut empty] = [(); 2].map(|()| Member::new(DEFAULT_ETCD_VERSION));
    empty.start();
    let mut fellow = recovered_from(&empty);
    fellow.start();
    for other in [&empty, &fellow] {
        tell(&mut member, cluster_id(&fellow), other);
        member.start();
    }
}

#[test]
fn an_old_member_that_was_cut_off_and_never_restarted_stops_too() {
    let [mut old, mut fellow] = [(); 2].map(|()| Member::new(DEFAULT_ETCD_VERSION));
    let both = format!("a={},b={}", old.env[ETCD_PEER_URL], fellow.env[ETCD_PEER_URL]);
    let (alone, address) = (fellow.env.clone(), fellow.client_address().to_owned());
    fellow.env.insert(ETCD_NAME, "b".to_owned());
    for member in [&mut old, &mut fellow] {
        member.env.insert(ETCD_INITIAL_CLUSTER, both.clone());
        member.spawn();
    }
    old.await_ready();
    let id = cluster_id(&old);
    tell(&mut old, id, &fellow);
    old.start();

    // The recovery takes the place of the only fellow, who has answered for the old cluster.
    let mut new = recovered_from(&old);
    for name in ["ETCD_LISTEN_CLIENT_URLS", "ETCD_ADVERTISE_CLIENT_URLS"] {
        new.env.insert(name, alone[name].clone());
    }
    fellow.kill();
    new.spawn();
    old.exit();
    assert!(old.log().contains(&format!("with the one at {address}")), "{}", old.log());
}
