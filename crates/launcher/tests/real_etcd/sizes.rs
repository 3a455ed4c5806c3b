//! Large writes, and first starts that take long.

use std::{fs, io::Read, net::TcpStream};

use quorate_launcher::settings::*;
use xtask::tools::{DEFAULT_ETCD_VERSION, ETCD_3_5, ETCD_3_7};

use crate::{member::Member, put_large};

fn segments(member: &Member) -> Vec<String> {
    let files = fs::read_dir(member.path("volume/data/member/wal")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".wal")).collect()
}

#[test]
fn spent_log_segments_go_without_etcds_purge_and_etcd_starts_on_the_rest() {
    for version in [ETCD_3_5, ETCD_3_7] {
        let mut member = Member::new(version);
        // Only etcd takes a flag with one dash, which turns its own purge off.
        member.flags =
            vec!["--max-wals=1", "-max-wals=0", "--snapshot-count=20", "--unsafe-no-fsync"];
        member.start();
        member.put("key", "kept");
        let address = member.client_address().to_owned();
        member.until("the first segment to go", |member| {
            (0..20).all(|_| put_large(&address).unwrap())
                && segments(member).iter().all(|name| !name.starts_with("0000000000000000-"))
        });
        member.start();
        assert_eq!(member.get("key"), "kept");
    }
}

#[test]
fn a_restore_says_how_much_has_arrived() {
    let mut member = Member::new(DEFAULT_ETCD_VERSION);
    member.env.extend([(SEEDED, "true".to_owned()), (ETCD_TOKEN, "new".to_owned())]);
    member.spawn();
    for bytes in [1 << 20, 2 << 20] {
        fs::write(member.path("state/.seed.db"), vec![1; bytes]).unwrap();
        member.until("the count of bytes", |member| {
            let mut reply = String::new();
            let stream = TcpStream::connect(member.client_address());
            stream.and_then(|mut it| it.read_to_string(&mut reply)).is_ok()
                && reply.split_once(" Restoring ").is_some_and(|(written, _)| {
                    written.parse::<usize>().is_ok_and(|it| it >> 20 == bytes >> 20)
                })
        });
    }
}
