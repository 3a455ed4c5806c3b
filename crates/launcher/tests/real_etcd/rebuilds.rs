//! Founders that begin from a survivor or a snapshot, and copies of members.

use std::{fs, io::Read, os::unix::fs::symlink};

use quorate_launcher::{VerdictKind::*, restorer, settings::*};
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

use crate::{DATABASE, LOG, member::Member, overwrite, stopped};

fn founder_from(survivor: &Member, version: &str) -> Member {
    let mut founder = Member::new(version);
    let data = survivor.path("volume/data").display().to_string();
    founder.env.extend([(SURVIVOR, data), (ETCD_TOKEN, "new".to_owned())]);
    founder
}

#[track_caller]
fn rebuilt(survivor: &Member, version: &str) -> Member {
    let mut founder = founder_from(survivor, version);
    founder.start();
    founder
}

#[track_caller]
fn succeeds(member: &Member, arguments: &[&str]) {
    let output = member.etcdctl(arguments);
    assert!(output.status.success(), "{output:?}");
}

fn head_of_log(member: &Member) -> Vec<u8> {
    let mut head = vec![0; 1 << 16];
    fs::File::open(member.path(LOG)).unwrap().read_exact(&mut head).unwrap();
    head
}

fn in_log(member: &Member, text: &str) -> usize {
    head_of_log(member).windows(text.len()).position(|bytes| bytes == text.as_bytes()).unwrap()
}

/// Leaves the image only these of its programs.
fn with_only(mut member: Member, programs: &[&str]) -> Member {
    let folder = member.path("bin");
    fs::create_dir(&folder).unwrap();
    for program in programs {
        symlink(format!("{}/{program}", member.env["PATH"]), folder.join(program)).unwrap();
    }
    member.env.insert("PATH", folder.display().to_string());
    member
}

/// A follower's log as it is between taking an entry and hearing of its commit.
pub fn a_rebuild_keeps_what_the_survivor_did_not_know_to_be_committed(version: &str) {
    let mut survivor = stopped(version);
    let stale = fs::read(survivor.path(DATABASE)).unwrap();
    survivor.start();
    survivor.put("late", "acknowledged");
    survivor.kill();
    fs::write(survivor.path(DATABASE), stale).unwrap();
    let (head, value) = (head_of_log(&survivor), in_log(&survivor, "acknowledged"));
    let mut end = 0;
    while end < value {
        let size = u32::from_le_bytes(*head[end..].first_chunk().unwrap());
        end += 8 + size.next_multiple_of(8) as usize;
    }
    overwrite(&survivor, LOG, end, &[0; 4096]);
    assert_eq!(rebuilt(&survivor, version).get("late"), "acknowledged");
}

pub fn a_rebuild_takes_whatever_is_sound(version: &str) {
    let mut survivor = Member::new(version);
    survivor.start();
    survivor.put("key", "early");
    survivor.put("key", "kept");
    survivor.terminate();
    let stale = fs::read(survivor.path(DATABASE)).unwrap();
    survivor.start();
    survivor.put("late", "in the log");
    survivor.kill();
    let read = |founder: Member| [founder.get("key"), founder.get("late")];

    fs::remove_file(survivor.path(DATABASE)).unwrap();
    assert_eq!(read(rebuilt(&survivor, version)), ["kept", "in the log"]);

    overwrite(&survivor, LOG, in_log(&survivor, "early"), b"wrong");
    let mut founder = founder_from(&survivor, version);
    founder.prepare();
    assert_eq!(founder.verdict(), Some(SourceUnusable), "{}", founder.log());

    fs::write(survivor.path(DATABASE), stale).unwrap();
    survivor.refuses(DataCorrupt);
    assert_eq!(read(rebuilt(&survivor, version)), ["kept", "in the log"]);

    fs::remove_dir_all(survivor.path("volume/data/member/wal")).unwrap();
    assert_eq!(read(rebuilt(&survivor, version)), ["kept", ""]);
}

#[test]
fn a_rebuild_takes_a_log_that_only_its_members_flags_allowed() {
    let mut survivor = Member::new(ETCD_3_6);
    survivor.flags = vec!["--max-learners=2", "--max-request-bytes=4000000"];
    survivor.start();
    survivor.terminate();
    let stale = fs::read(survivor.path(DATABASE)).unwrap();
    survivor.start();
    for name in ["b", "c"] {
        let url = format!("--peer-urls={}", Member::new(ETCD_3_6).env[ETCD_PEER_URL]);
        succeeds(&survivor, &["member", "add", name, "--learner", &url]);
    }
    let large = "x".repeat(3_000_000);
    survivor.put_large_value("large", &large);
    succeeds(&survivor, &["lease", "grant", "1000"]);
    survivor.kill();
    fs::write(survivor.path(DATABASE), stale).unwrap();

    let founder = rebuilt(&survivor, ETCD_3_6);
    assert!(founder.get("large") == large);
    let leases = founder.etcdctl(&["lease", "list"]).stdout;
    assert!(leases.starts_with(b"found 1 leases"), "{}", String::from_utf8_lossy(&leases));
}

#[test]
fn a_damaged_page_is_unusable_where_the_log_began_with_a_restore() {
    let mut survivor = rebuilt(&stopped(ETCD_3_6), ETCD_3_6);
    survivor.put("other", "a page of keys");
    survivor.terminate();
    let mut database = fs::read(survivor.path(DATABASE)).unwrap();
    let has_keys = |page: &&mut [u8]| page.windows(14).any(|bytes| bytes == b"a page of keys");
    database.chunks_mut(4096).filter(has_keys).for_each(|page| page.fill(0));
    fs::write(survivor.path(DATABASE), database).unwrap();
    let mut founder = founder_from(&survivor, ETCD_3_6);
    founder.refuses(SourceUnusable);
}

#[test]
fn prepared_data_needs_its_source_no_more_and_never_replaces_a_members_own() {
    let survivor = stopped(ETCD_3_6);
    let mut founder = founder_from(&survivor, ETCD_3_6);
    assert!(founder.prepare().success(), "{}", founder.log());
    assert!(!founder.path("volume/data/member").exists());
    drop(survivor);
    founder.start();
    assert_eq!(founder.get("key"), "kept");
    founder.put("key", "changed");
    assert!(founder.prepare().success(), "{}", founder.log());
    founder.start();
    assert_eq!(founder.get("key"), "changed");
}

#[test]
fn a_snapshot_that_this_etcd_cannot_run_fails_its_trial() {
    let mut later = Member::new(ETCD_3_7);
    later.start();
    later.until("its version", |it| it.log().contains(r#""new-storage-version":"3.7"#));
    later.put("key", "saved");
    let seeded = |version| {
        let mut founder = Member::new(version);
        founder.env.extend([(SEEDED, "true".to_owned()), (ETCD_TOKEN, "new".to_owned())]);
        let seed = founder.path("state").join(SEED_FILE);
        succeeds(&later, &["snapshot", "save", seed.to_str().unwrap()]);
        founder
    };
    let mut older = seeded(ETCD_3_6);
    assert!(!older.prepare().success());
    assert!(older.log().contains("etcd does not start on that data"), "{}", older.log());

    let mut same = seeded(ETCD_3_7);
    assert!(same.prepare().success(), "{}", same.log());
    same.start();
    assert_eq!(same.get("key"), "saved");
}

#[test]
fn without_etcdutl_a_rebuild_works_on_3_5_and_is_known_not_to_later() {
    let lack = |version| {
        let mut member = with_only(Member::new(version), &["etcd", "etcdctl"]);
        member.env.insert(REVISION, "r1".to_owned());
        member.start();
        member.put("key", "kept");
        member.kill();
        let founder = with_only(founder_from(&member, version), &["etcd", "etcdctl"]);
        (restorer::lack(&member.path("state")).unwrap(), founder, member)
    };
    let (found, mut founder, _survivor) = lack(ETCD_3_5);
    assert_eq!(found, None);
    founder.start();
    assert_eq!(founder.get("key"), "kept");
    assert!(!founder.etcdctl(&["get", "key", "--rev=2"]).status.success());

    let (found, mut founder, _survivor) = lack(ETCD_3_6);
    assert_eq!(founder.prepare().code(), Some(1));
    assert!(founder.log().contains(&found.unwrap()), "{}", founder.log());
}

#[test]
fn a_copy_never_starts_and_can_found_a_cluster_of_its_own() {
    let mut member = stopped(ETCD_3_6);
    // The Pod is copied as it is. The first two parts of its address stand for a name and a namespace.
    let url = member.env[ETCD_PEER_URL].clone();
    let namespace = url.split('.').nth(1).unwrap().to_owned();
    for (pod, namespace) in [("127", "drill"), ("clone", &namespace)] {
        member.env.extend([(POD_NAME, pod.to_owned()), (POD_NAMESPACE, namespace.to_owned())]);
        member.refuses(DataCopied);
    }
    member.env.extend([(POD_NAME, "127".to_owned()), (POD_NAMESPACE, namespace)]);
    member.start();

    // The Pod is made anew, on a copy of the volume.
    member.env.insert(ETCD_PEER_URL, format!("{url}0"));
    member.refuses(DataCopied);
    assert_eq!(rebuilt(&member, ETCD_3_6).get("key"), "kept");
}
