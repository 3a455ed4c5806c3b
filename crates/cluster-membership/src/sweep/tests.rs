//! Against real etcd. Lone members that take the same writes stand for the voters of one cluster.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
};

use quorate_etcd::{Entry, Span, WIDE};
use tempfile::TempDir;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

use super::*;

struct Etcd {
    name: String,
    connection: Connection,
    client: etcd_client::Client,
    process: Child,
    _data: TempDir,
}

impl Etcd {
    /// Each has a loopback address of its own, so that no other test can take its ports.
    async fn start(version: &str, host: u8) -> Self {
        let [.., high, low] = std::process::id().to_be_bytes();
        let listeners =
            [(); 2].map(|()| TcpListener::bind((Ipv4Addr::new(127, high, low, host), 0)));
        let [address, peer]: [SocketAddr; 2] =
            listeners.map(|it| it.unwrap().local_addr().unwrap());
        let data = tempfile::tempdir().unwrap();
        let process = Command::new(xtask::tools::etcd(version).unwrap().etcd)
            .args(["--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=100"])
            .arg(format!("--data-dir={}", data.path().display()))
            .arg(format!("--listen-client-urls=http://{address}"))
            .arg(format!("--advertise-client-urls=http://{address}"))
            .arg(format!("--listen-peer-urls=http://{peer}"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let connection = Connection::plain(address).await.unwrap();
        let client = etcd_client::Client::connect([address.to_string()], None).await.unwrap();
        let etcd = Self { name: host.to_string(), connection, client, process, _data: data };
        eventually(async || etcd.connection.linearizable_read().await.is_ok()).await;
        etcd
    }

    async fn put(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.client.put(key, value, None).await.unwrap();
    }

    async fn status(&self) -> quorate_etcd::Status {
        self.connection.status().await.unwrap()
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds().await {
        assert!(Instant::now() < deadline, "it never came about");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Each round's digests, until one has more to say than that its part is equal.
async fn rounds(sweep: &mut Sweep, members: &[Etcd]) -> Vec<Vec<Digest>> {
    let voters: Vec<_> = members.iter().map(|it| (&it.name, &it.connection)).collect();
    let (status, mut all) = (members[0].status().await, Vec::new());
    for _ in 0..1000 {
        let hashes = sweep.compare(&voters, status.revision, status.db_size_in_use).await;
        let digests: Vec<_> = hashes.into_values().collect();
        // On a busy machine a read may be late, and the round is then repeated.
        if digests.len() == members.len() {
            all.push(digests.clone());
            if digests.iter().any(|digest| *digest != Digest::Part(0)) {
                return all;
            }
        }
    }
    panic!("the sweep never ends");
}

#[tokio::test]
async fn a_large_database_is_compared_in_parts_and_one_wrong_byte_is_found() {
    let mut members = Vec::new();
    for (version, host) in [(ETCD_3_5, 1), (ETCD_3_6, 2), (ETCD_3_7, 3)] {
        let mut etcd = Etcd::start(version, host).await;
        // Small values let the pages grow, and the large ones that follow overflow one.
        for key in 0..31 {
            etcd.put(&format!("a/{key:02}"), "small").await;
        }
        for key in 0..18 {
            etcd.put(&format!("b/{key:02}"), vec![b'x'; 1 << 20]).await;
        }
        eventually(async || etcd.status().await.db_size_in_use > SMALL).await;
        members.push(etcd);
    }
    let mut sweep = Sweep::default();
    let equal = rounds(&mut sweep, &members).await;
    assert!(equal.len() >= 4, "18 MiB took {} rounds", equal.len());
    assert_eq!(equal.last().unwrap(), &[SWEPT; 3]);

    for (etcd, value) in members.iter_mut().zip(["right", "right", "riGht"]) {
        etcd.put("z", value).await;
    }
    let split = [Digest::Part(0), Digest::Part(0), Digest::Part(2)];
    assert_eq!(rounds(&mut sweep, &members).await.last().unwrap(), &split);
    assert_eq!(rounds(&mut sweep, &members).await, [split], "the finding is repeated at once");

    for etcd in &mut members[..2] {
        etcd.put("z", "skipped by the third").await;
    }
    assert_eq!(rounds(&mut Sweep::default(), &members).await[0][2], Digest::Behind);
}

#[tokio::test]
async fn a_full_member_counts_what_a_compaction_freed_without_a_write() {
    for (version, host) in [(ETCD_3_5, 4), (ETCD_3_6, 5), (ETCD_3_7, 6)] {
        let mut etcd = Etcd::start(version, host).await;
        for _ in 0..200 {
            etcd.put("key", vec![b'x'; 12 << 10]).await;
        }
        eventually(async || etcd.status().await.db_size_in_use > 2 << 20).await;
        etcd.connection.compact(etcd.status().await.revision).await.unwrap();
        eventually(async || {
            etcd.connection.recount().await.unwrap();
            etcd.status().await.db_size_in_use < 1 << 20
        })
        .await;
        // A defragment waits for every reader, so the recount has left none behind.
        etcd.connection.defragment().await.unwrap();
    }
}

#[test]
fn the_cursor_meets_every_key_once_and_seldom_has_many_counted() {
    let mut keys: BTreeSet<Vec<u8>> = (0..60_000_u64)
        .map(|it| {
            format!("/registry/{}/{:016x}", it % 3, quorate_core::fingerprint(&it.to_le_bytes()))
        })
        .map(String::into_bytes)
        .collect();
    keys.extend([vec![0], vec![0, 0], b"/registry/1".to_vec(), vec![255], vec![255, 255, 0]]);
    let keys = Vec::from_iter(keys);
    let (mut cursor, mut met, mut counts) = (Cursor::default(), Vec::new(), Vec::new());
    for _ in 0..keys.len() {
        let Span { from, end, limit } = cursor.span();
        let before = |bound: &Vec<u8>| keys.partition_point(|key| key < bound);
        let range = &keys[before(&from)..end.as_ref().map_or(keys.len(), before)];
        let entry = |key: &Vec<u8>| Entry { key: key.clone(), ..Entry::default() };
        let entries = range.iter().take(limit).map(entry).collect();
        let page = Page { entries, more: range.len() > limit, count: range.len() as i64 };
        met.extend(page.entries.iter().map(|it| it.key.clone()));
        counts.push(page.count);
        if !cursor.pass(&page) {
            break;
        }
    }
    assert!(met == keys, "it met {} keys of {}", met.len(), keys.len());
    let wide = counts.iter().filter(|count| **count > WIDE).count();
    assert!(wide < 100 && counts.len() < 4000, "{wide} of {} reads were wide", counts.len());
}
