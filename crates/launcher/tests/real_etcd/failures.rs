//! What only a running etcd shows: damage that passes the launcher's checks, and being cut off.

use std::io::{Read, Write};
use std::{fs, net::TcpStream, process::Command};

use quorate_launcher::{DATA_EXIT_CODE, LAST_WORDS, REFUSED_EXIT_CODE, settings::*};
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_VERSIONS};

use crate::{DATABASE, member::Member};

/// Two voters of one cluster.
fn pair(version: &str) -> [Member; 2] {
    let mut members = [Member::new(version), Member::new(version)];
    let peers = format!("a={},b={}", members[0].env[ETCD_PEER_URL], members[1].env[ETCD_PEER_URL]);
    members[1].env.insert(ETCD_NAME, "b".to_owned());
    for member in &mut members {
        member.env.insert(ETCD_INITIAL_CLUSTER, peers.clone());
        member.spawn();
    }
    members.iter_mut().for_each(Member::await_ready);
    members
}

fn copy(member: &Member, from: &str, to: &str) {
    let _ = fs::remove_dir_all(member.path(to));
    assert!(
        Command::new("cp")
            .arg("-a")
            .args([member.path(from), member.path(to)])
            .status()
            .unwrap()
            .success()
    );
}

/// Returns the last line of its log.
fn blames_its_data(member: &mut Member) -> String {
    member.spawn();
    let code = member.exit().code().and_then(|code| u8::try_from(code).ok());
    assert!(
        [Some(DATA_EXIT_CODE), Some(REFUSED_EXIT_CODE)].contains(&code),
        "{code:?}: {}",
        member.log()
    );
    member.log().lines().next_back().unwrap().to_owned()
}

#[test]
fn files_that_are_damaged_or_disagree_are_blamed_in_a_plain_last_line() {
    for version in ETCD_VERSIONS {
        let mut member = Member::new(version);
        member.flags = vec!["--snapshot-count=5"];
        member.start();
        member.terminate();
        copy(&member, DATABASE, "old-database");
        member.start();
        (0..12).for_each(|index| member.put(&index.to_string(), &"v".repeat(5000)));
        member.terminate();
        copy(&member, "volume", "sound");

        let mut zeroed = fs::read(member.path(DATABASE)).unwrap();
        zeroed[8192..].fill(0);
        fs::write(member.path(DATABASE), zeroed).unwrap();
        assert!(blames_its_data(&mut member).starts_with(LAST_WORDS), "{version}");

        copy(&member, "sound", "volume");
        fs::copy(member.path("old-database"), member.path(DATABASE)).unwrap();
        blames_its_data(&mut member);

        copy(&member, "sound", "volume");
        member.flags = vec!["--snapshot-count=x"];
        member.spawn();
        assert_ne!(member.exit().code(), Some(DATA_EXIT_CODE.into()), "{version}");
        assert!(member.log().lines().next_back().unwrap().contains("snapshot-count"));
    }
}

#[test]
fn an_etcd_that_is_not_ready_drops_its_clients_on_an_order_and_a_ready_one_does_not() {
    let [mut other, mut member] = pair(ETCD_3_6);
    let metrics = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    member.flags = vec![format!("--listen-metrics-urls=http://{metrics}").leak()];
    member.start();
    let mut client = TcpStream::connect(member.client_address()).unwrap();
    let mut is_served = || {
        let asked = client.write_all(b"GET /version HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
        asked.and_then(|()| client.read(&mut [0; 4096])).is_ok_and(|bytes| bytes > 0)
    };
    member.publish(HANG_UP_FILE, "first");
    // The launcher looks once a second, and a wrong restart would follow within two more.
    for _ in 0..40 {
        assert!(is_served());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }

    other.kill();
    member.publish(HANG_UP_FILE, "second");
    member.until("the connection's end", |_| !is_served());
    other.spawn();
    member.await_ready();
}

#[test]
fn an_image_of_another_minor_version_never_touches_the_data() {
    let mut member = Member::new(ETCD_3_5);
    member.env.insert(MINOR, "3.6".to_owned());
    member.spawn();
    assert_eq!(member.verdict(), None);
    assert!(member.log().contains("holds etcd 3.5.") && !member.path("volume/data").exists());
    member.env.insert(MINOR, "3.5".to_owned());
    member.start();
}
