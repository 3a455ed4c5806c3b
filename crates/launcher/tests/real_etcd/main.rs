//! The launcher in front of each supported etcd.

mod failures;
mod member;
mod rebuilds;
mod sizes;

use std::{
    fs::{self, OpenOptions},
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::{FileExt, PermissionsExt},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use member::{LAUNCHER, Member, UID};
use quorate_launcher::{VerdictKind::*, settings::*};
use rebuilds::{
    a_rebuild_keeps_what_the_survivor_did_not_know_to_be_committed,
    a_rebuild_takes_whatever_is_sound,
};
use xtask::tools::{DEFAULT_ETCD_VERSION, ETCD_3_5, ETCD_3_6, ETCD_3_7};

const DATABASE: &str = "volume/data/member/snap/db";
const IDENTITY: &str = "volume/data/member/quorate-identity.json";
const TICKET: &str = "volume/data/member/wal/quorate-ticket";
const LOG: &str = "volume/data/member/wal/0000000000000000-0000000000000000.wal";

macro_rules! on_each_version {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test] fn etcd_3_5() { super::$test(super::ETCD_3_5) }
            #[test] fn etcd_3_6() { super::$test(super::ETCD_3_6) }
            #[test] fn etcd_3_7() { super::$test(super::ETCD_3_7) }
        }
    )*};
}

on_each_version!(
    a_later_pod_resumes_without_a_permit,
    a_wiped_member_never_starts_though_it_still_has_its_permit,
    a_member_that_is_wiped_as_it_runs_says_so_as_it_ends,
    a_first_start_that_fails_before_the_log_is_tried_again,
    a_kill_under_writes_never_gives_a_verdict,
    a_second_log_segment_and_a_defragmented_database_are_sound,
    a_joiner_does_not_wait_for_an_entry_that_came_in_its_snapshot,
    foreign_data_is_refused,
    a_rebuild_has_the_writes_that_were_only_in_the_survivors_log_and_happens_once,
    a_flag_for_one_start_cannot_keep_etcd_from_the_next,
    a_rebuild_keeps_what_the_survivor_did_not_know_to_be_committed,
    a_rebuild_takes_whatever_is_sound,
    a_damaged_database_is_corrupt,
    a_lost_database_is_corrupt_once_the_log_cannot_rebuild_it,
    a_damaged_log_is_corrupt_but_a_torn_tail_is_not,
);

/// A member that has served and was killed.
fn stopped(version: &str) -> Member {
    let mut member = Member::new(version);
    member.start();
    member.put("key", "kept");
    member.kill();
    member
}

fn overwrite(member: &Member, file: &str, offset: usize, bytes: &[u8]) {
    let file = OpenOptions::new().write(true).open(member.path(file)).unwrap();
    file.write_all_at(bytes, offset as u64).unwrap();
}

fn a_rebuild_has_the_writes_that_were_only_in_the_survivors_log_and_happens_once(version: &str) {
    let mut survivor = stopped(version);
    let stale = fs::read(survivor.path(DATABASE)).unwrap();
    survivor.start();
    survivor.put("late", "in the log");
    let added = survivor.etcdctl(&["member", "add", "b", "--peer-urls=http://127.0.0.1:1"]);
    assert!(added.status.success(), "{added:?}");

    let mut founder = Member::new(version);
    let data = survivor.path("volume/data").display().to_string();
    founder.env.extend([(SURVIVOR, data), (ETCD_TOKEN, "new".to_owned())]);
    founder.spawn();
    assert_eq!(founder.verdict(), None);
    assert!(founder.log().contains("still in use"), "{}", founder.log());

    survivor.kill();
    fs::write(survivor.path(DATABASE), &stale).unwrap();
    founder.start();
    assert_eq!([founder.get("key"), founder.get("late")], ["kept", "in the log"]);
    assert!(!founder.etcdctl(&["get", "key", "--rev=3"]).status.success());
    assert!(fs::read(survivor.path(DATABASE)).unwrap() == stale);
    founder.put("key", "changed");
    founder.start();
    assert_eq!(founder.get("key"), "changed");
}

fn a_flag_for_one_start_cannot_keep_etcd_from_the_next(version: &str) {
    let mut member = stopped(version);
    member.env.extend([(FLAG_ONCE, "--no-such-flag".to_owned())]);
    member.spawn();
    assert_eq!(member.verdict(), None);
    assert!(member.log().contains("no-such-flag"), "{}", member.log());
    member.start();
    assert_eq!(member.get("key"), "kept");
}

fn a_later_pod_resumes_without_a_permit(version: &str) {
    let mut member = stopped(version);
    assert!(!member.path(TICKET).exists());
    let mode = fs::metadata(member.path("volume/data")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);

    fs::remove_file(member.path("state/permit-used")).unwrap();
    member.env.extend([(POD_UID, "pod-2".to_owned()), (PERMIT, String::new())]);
    member.start();
    assert_eq!(member.get("key"), "kept");
}

fn a_wiped_member_never_starts_though_it_still_has_its_permit(version: &str) {
    let mut member = stopped(version);
    fs::remove_file(member.path(LOG)).unwrap();
    member.refuses(DataCorrupt);
    fs::remove_dir_all(member.path("volume/data")).unwrap();
    member.refuses(DataMissing);

    // A copy of the Pod has the label, but neither the marker nor the UID.
    fs::remove_file(member.path("state/permit-used")).unwrap();
    member.env.insert(POD_UID, "pod-2".to_owned());
    member.refuses(DataMissing);
}

fn a_member_that_is_wiped_as_it_runs_says_so_as_it_ends(version: &str) {
    let mut member = Member::new(version);
    member.start();
    member.put("key", "in open files");
    fs::remove_dir_all(member.path("volume/data")).unwrap();
    assert_eq!(member.get("key"), "in open files");
    member.terminate();
    assert_eq!(member.verdict(), Some(DataMissing));
}

fn a_first_start_that_fails_before_the_log_is_tried_again(version: &str) {
    let mut member = Member::new(version);
    member.flags = vec!["--initial-cluster-state=existing"];
    member.spawn();
    assert_eq!(member.verdict(), None);
    assert!(member.path(DATABASE).exists() && member.path(TICKET).exists(), "{}", member.log());
    member.flags.clear();
    member.start();
    member.put("key", "value");
}

/// Writes 60 kB through etcd's JSON gateway.
fn put_large(address: &str) -> std::io::Result<bool> {
    let body = format!(r#"{{"key":"YmlnZw==","value":"{}"}}"#, "QUJD".repeat(20_000));
    let mut stream = TcpStream::connect(address)?;
    write!(stream, "POST /v3/kv/put HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response.starts_with("HTTP/1.0 200"))
}

fn a_joiner_does_not_wait_for_an_entry_that_came_in_its_snapshot(version: &str) {
    let mut founder = Member::new(version);
    founder.flags = vec!["--snapshot-count=5"];
    founder.start();
    // The first joiner needs no snapshot. The others do, and most would meet the stall.
    for (writes, name) in [(0, "b"), (6, "c"), (0, "d"), (0, "e")] {
        (0..writes).for_each(|_| founder.put("key", "value"));
        founder.put("key", name);
        let mut joiner = Member::new(version);
        let url = joiner.env[ETCD_PEER_URL].clone();
        let added = founder.etcdctl(&["member", "add", name, "--learner", "--peer-urls", &url]);
        assert!(added.status.success(), "{added:?}");
        joiner.env.extend([
            (ETCD_NAME, name.to_owned()),
            (ETCD_STATE, "existing".to_owned()),
            (PEERS, format!("{},{name}={url}", founder.env[ETCD_INITIAL_CLUSTER])),
        ]);
        joiner.spawn();
        let read = joiner.etcdctl(&["get", "key", "--consistency=s", "--print-value-only"]);
        let log = joiner.log();
        assert_eq!(String::from_utf8_lossy(&read.stdout).trim(), name, "{log}");
        assert!(name == "b" || log.contains("restoring mvcc store"), "{log}");
        assert!(!log.contains("failed to publish") && !log.contains(r#""level":"fatal""#), "{log}");

        joiner.kill();
        fs::remove_dir_all(joiner.path("volume/data")).unwrap();
        joiner.refuses(DataMissing);
        let added = String::from_utf8_lossy(&added.stdout);
        let id = added.split_whitespace().nth(1).unwrap();
        assert!(founder.etcdctl(&["member", "remove", id]).status.success());
    }
}

fn a_kill_under_writes_never_gives_a_verdict(version: &str) {
    let mut member = stopped(version);
    member.flags = vec!["--snapshot-count=20"];
    let address = member.client_address().to_owned();
    for round in 1..=5 {
        member.start();
        let written = AtomicUsize::new(0);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in (0..2000).take_while(|_| put_large(&address).unwrap_or(false)) {
                        written.fetch_add(1, Ordering::Relaxed);
                    }
                });
            }
            member.until("writes", |_| written.load(Ordering::Relaxed) >= 7 * round);
            member.kill();
        });
    }
    member.start();
    assert_eq!(member.get("key"), "kept");
}

fn a_second_log_segment_and_a_defragmented_database_are_sound(version: &str) {
    let mut member = Member::new(version);
    member.start();
    member.put("key", "kept");
    let address = member.client_address().to_owned();
    member.until("a second segment", |member| {
        (0..100).all(|_| put_large(&address).unwrap())
            && member.log().contains("created a new WAL segment")
    });
    assert!(member.etcdctl(&["defrag"]).status.success());
    member.start();
    assert_eq!(member.get("key"), "kept");

    member.kill();
    overwrite(&member, LOG, 1 << 20, &[0; 4096]);
    member.refuses(DataCorrupt);
    member.etcd_itself_fails();
}

fn foreign_data_is_refused(version: &str) {
    let mut member = stopped(version);
    member.env.insert(INCARNATION, "second".to_owned());
    member.refuses(DataForeign);

    // Old data under a new member is reported before its permit is decided.
    fs::remove_file(member.path(IDENTITY)).unwrap();
    fs::remove_file(member.path("state/permit-used")).unwrap();
    member.env.insert(PERMIT, PENDING.to_owned());
    member.refuses(DataForeign);
    fs::remove_file(member.path(LOG)).unwrap();
    member.env.insert(PERMIT, UID.to_owned());
    member.refuses(DataForeign);
}

fn a_damaged_database_is_corrupt(version: &str) {
    let mut member = stopped(version);
    overwrite(&member, DATABASE, 0, &[0xaa; 100]);
    member.start();
    assert_eq!(member.get("key"), "kept", "bbolt falls back on its other meta page");
    member.terminate();

    let sound = fs::read(member.path(DATABASE)).unwrap();
    fs::write(member.path(DATABASE), &sound[..3 * 4096]).unwrap();
    member.refuses(DataCorrupt);
    fs::write(member.path(DATABASE), vec![0xaa; sound.len()]).unwrap();
    member.refuses(DataCorrupt);
    member.etcd_itself_fails();
}

fn a_lost_database_is_corrupt_once_the_log_cannot_rebuild_it(version: &str) {
    let mut member = stopped(version);
    fs::remove_file(member.path(DATABASE)).unwrap();
    member.flags = vec!["--snapshot-count=10"];
    member.start();
    assert_eq!(member.get("key"), "kept");

    let address = member.client_address().to_owned();
    member.until("a snapshot", |member| {
        put_large(&address).unwrap() && member.log().contains("saved snapshot")
    });
    member.kill();
    fs::write(member.path(DATABASE), "").unwrap();
    member.refuses(DataCorrupt);
    fs::remove_file(member.path(DATABASE)).unwrap();
    member.refuses(DataCorrupt);
}

fn a_damaged_log_is_corrupt_but_a_torn_tail_is_not(version: &str) {
    let mut member = stopped(version);
    let mut head = vec![0; 1 << 16];
    fs::File::open(member.path(LOG)).unwrap().read_exact(&mut head).unwrap();
    let end = (head.iter().rposition(|byte| *byte != 0).unwrap() + 1).next_multiple_of(8);
    // The start of a record of 2048 bytes, whose later sectors never reached the disk.
    overwrite(&member, LOG, end, &[0, 8, 0, 0, 0, 0, 0, 0, 0x08, 2, 0x10, 1, 0x1a, 0xf9, 0x0f, 7]);
    member.start();
    assert_eq!(member.get("key"), "kept");
    member.kill();

    let value = head.windows(4).position(|bytes| bytes == b"kept").unwrap();
    overwrite(&member, LOG, value, b"lost");
    member.refuses(DataCorrupt);
    member.etcd_itself_fails();
}

fn waiting() -> Member {
    let mut member = Member::new(DEFAULT_ETCD_VERSION);
    member.env.insert(PERMIT, PENDING.to_owned());
    member.publish(PERMIT_FILE, PENDING);
    member.publish(PEERS_FILE, "");
    member.spawn();
    member.until("the wait", |member| member.log().contains("waiting for the permit"));
    assert!(!member.is_ready() && !member.path("volume/data").exists());
    member
}

#[test]
fn a_waiting_launcher_starts_on_its_permit_with_the_latest_peers() {
    let mut member = waiting();
    let peers = member.env.insert(ETCD_INITIAL_CLUSTER, "b=http://127.0.0.1:1".to_owned()).unwrap();
    member.spawn();
    member.publish(PEERS_FILE, &peers);
    member.publish(PERMIT_FILE, UID);
    member.await_ready();
}

#[test]
fn a_waiting_launcher_gives_up_when_the_permit_is_withheld() {
    let mut member = waiting();
    member.publish(PERMIT_FILE, "");
    assert_eq!(member.verdict(), Some(DataMissing));
}

#[test]
fn a_waiting_launcher_handles_sigterm_itself() {
    assert_eq!(waiting().terminate().code(), Some(143));
}

#[test]
fn an_error_is_never_a_verdict() {
    let mut member = stopped(DEFAULT_ETCD_VERSION);
    let fails = |member: &mut Member, cause: &str| {
        member.spawn();
        assert_eq!(member.verdict(), None);
        assert!(member.log().contains(cause), "{}", member.log());
    };
    member.flags = vec!["--no-such-flag"];
    fails(&mut member, "no-such-flag");

    let database = fs::File::open(member.path(DATABASE)).unwrap();
    database.lock().unwrap();
    fails(&mut member, "another etcd has it open");
    database.unlock().unwrap();

    fs::remove_file(member.path(IDENTITY)).unwrap();
    fs::create_dir(member.path(IDENTITY)).unwrap();
    fails(&mut member, "quorate-identity.json");

    fs::remove_dir_all(member.path("volume")).unwrap();
    fails(&mut member, "volume: No such file");

    member.env.remove(POD_UID);
    fails(&mut member, "QUORATE_POD_UID is not set");
}

#[test]
fn installs_a_working_copy_also_over_an_earlier_one() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("launcher");
    for _ in 0..2 {
        assert!(Command::new(LAUNCHER).arg("install").arg(&copy).status().unwrap().success());
    }
    assert!(Command::new(&copy).arg("--help").output().unwrap().status.success());
}

#[test]
fn a_static_pod_shows_its_revision_for_as_long_as_etcd_runs_and_clears_an_old_verdict() {
    let mut member = Member::new(ETCD_3_6);
    member.env.insert(REVISION, "r1".to_owned());
    let state = member.path("state");
    let running = || quorate_launcher::presence::running(&state).unwrap();
    member.start();
    assert_eq!(running().as_deref(), Some("r1"));
    assert!(!member.path("verdict").exists());
    member.kill();
    assert_eq!(running(), None);
}
