//! Saves from a real etcd on loopback.

use std::fs::File;

use std::os::unix::fs::FileExt;
use std::process::Command;

use quorate_etcd::Connection;
use quorate_workload::mover::{Save, Saved};
use quorate_workload::pages;
use xtask::tools::{self, ETCD_3_5, ETCD_3_6, ETCD_3_7};

use super::member::Member;
use super::*;

const PAGE: usize = 4096;

impl Member {
    /// Writes a tree of several leaves, one of which overflows, with a deletion in it.
    fn fill(&self) {
        let puts: String =
            (0..100).map(|key| format!("put key{key} {}\n", "v".repeat(200))).collect();
        self.ctl(&["txn"], &format!("\n{puts}put large {}\n\n\n", "x".repeat(20_000)));
        self.ctl(&["del", "key7"], "");
    }

    async fn save(&self, folder: &Folder) -> Result<Saved> {
        self.save_after(0, folder).await
    }

    async fn save_after(&self, reached: i64, folder: &Folder) -> Result<Saved> {
        let job = Save {
            member: "demo-a".to_owned(),
            cluster_id: None,
            store: store("pvc://claim/in"),
            prefix: "a_life_".to_owned(),
            writer: "w".to_owned(),
            reached,
            pruning: Some(Pruning {
                retention: Retention { count: 1, age: None },
                interval: Period::seconds(60),
            }),
            recipients: Vec::new(),
        };
        let (member, scratch) = (Connection::plain(self.address).await?, tempfile::tempdir()?);
        let secrets = Secrets::new(scratch.path());
        save::run(&job, &member, (folder, &secrets), scratch.path(), &Progress::unwatched()).await
    }
}

fn pages_with(database: &[u8], text: &[u8]) -> Vec<u64> {
    let has = |page: &[u8]| page.windows(text.len()).any(|it| it == text);
    let pages = database.chunks(PAGE).enumerate();
    pages.filter(|(_, page)| has(page)).map(|(index, _)| (index * PAGE) as u64).collect()
}

#[tokio::test]
async fn a_zeroed_page_is_refused_and_the_last_sound_snapshot_stays() {
    for version in [ETCD_3_5, ETCD_3_6, ETCD_3_7] {
        let (member, claim) = (Member::start(version, 2), Claim::new());
        member.save(&claim.1).await.unwrap();
        member.fill();
        fs::write(claim.path(&format!("{}#1", entry("a_life_", 1).file())), "left by a kill")
            .unwrap();
        let sound = member.save(&claim.1).await.unwrap().stored.file;
        assert_eq!(claim.names(), [&*sound]);

        let path = member.folder.path().join("member/snap/db");
        let database = File::options().write(true).open(&path).unwrap();
        for at in pages_with(&fs::read(&path).unwrap(), b"key50") {
            database.write_all_at(&[0; PAGE], at).unwrap();
        }
        let error = format!("{:#}", member.save(&claim.1).await.unwrap_err());
        assert!(error.contains("the database of demo-a is damaged"), "{version}: {error}");
        assert_eq!(claim.names(), [sound]);
    }
}

#[tokio::test]
async fn damage_to_any_page_of_the_tree_is_found_and_none_makes_the_check_panic() {
    let (member, claim) = (Member::start(ETCD_3_6, 3), Claim::new());
    member.fill();
    member.ctl(&["defrag"], "");
    member.save(&claim.1).await.unwrap();
    let (whole, file) = (claim.fetch(None).await.unwrap(), tempfile::tempfile().unwrap());
    let check = |at: u64, bytes: &[u8]| {
        file.write_all_at(&whole, 0).and_then(|()| file.write_all_at(bytes, at)).unwrap();
        pages::check(&file, || ())
    };
    check(0, &[]).unwrap();
    let leaves = pages_with(&whole, b"vvvv");
    assert!(leaves.len() > 4, "{leaves:?}");
    for (index, &at) in leaves.iter().enumerate() {
        let neighbour = leaves[(index + 1) % leaves.len()] as usize;
        assert!(check(at, &[0; PAGE]).is_err(), "a blank page at {at}");
        assert!(check(at + 16, &[0; 512]).is_err(), "a blank sector at {at}");
        assert!(
            check(at + 8, &whole[neighbour + 8..][..PAGE - 8]).is_err(),
            "others' keys at {at}"
        );
    }
    let starts = (0..whole.len() as u64).step_by(PAGE);
    let offsets = starts.flat_map(|page| (page..page + 64).step_by(4));
    assert!(offsets.filter(|at| check(*at, &[0xff; 4]).is_err()).count() > leaves.len());
}

#[tokio::test]
async fn etcd_has_sent_its_whole_snapshot_before_a_store_can_hang() {
    let member = Member::start(ETCD_3_6, 4);
    // More than the buffers on the way can hold.
    (0..16).for_each(|key| member.ctl(&["put", &key.to_string()], &"x".repeat(1 << 20)));
    let (silent, keys) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), tempfile::tempdir().unwrap());
    for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        fs::write(keys.path().join(key), "test").unwrap();
    }
    let endpoint = Some(format!("http://{}", silent.local_addr().unwrap()));
    let bucket = Store { endpoint, ..store("s3://bucket") };
    let folder = Folder::open(&bucket, &Secrets::new(keys.path()), keys.path(), STALL).unwrap();
    let meanwhile = async {
        let _held = silent.accept().await.unwrap();
        // A defragment waits for every open snapshot.
        member.ctl(&["defrag"], "");
    };
    tokio::select! {
        outcome = member.save(&folder) => panic!("the store said nothing, yet: {outcome:?}"),
        () = meanwhile => {}
    }
}

#[tokio::test]
async fn data_that_was_rolled_back_begins_a_series_of_its_own() {
    let (member, claim) = (Member::start(ETCD_3_6, 5), Claim::new());
    let ahead = entry("a_life_", 9);
    claim.save(&ahead, &snapshot()).await.unwrap();
    let behind = member.save_after(ahead.revision, &claim.1).await.unwrap().stored.file;
    let error = claim.fetch(None).await.unwrap_err();
    assert!(error.contains(&ahead.file()) && error.contains(&behind), "{error}");
}

#[tokio::test]
async fn a_restored_database_passes_the_check_whatever_clients_then_do() {
    for version in [ETCD_3_5, ETCD_3_6, ETCD_3_7] {
        let (first, claim) = (Member::start(version, 6), Claim::new());
        first.fill();
        let file = claim.0.path().join("first.db");
        first.ctl(&["snapshot", "save", file.to_str().unwrap()], "");
        let member = Member::restore(&file, version, 7);
        for words in [
            "put after restore",
            "lease grant 600",
            "role add reader",
            "user add someone --no-password",
            "del key --prefix",
            "defrag",
        ] {
            member.ctl(&words.split(' ').collect::<Vec<_>>(), "");
            member.save(&claim.1).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_copy_of_a_members_database_comes_back_as_a_snapshot_unless_a_page_is_damaged() {
    for version in [ETCD_3_5, ETCD_3_6, ETCD_3_7] {
        let (member, claim) = (Member::start(version, 8), Claim::new());
        member.fill();
        // A snapshot commits what is pending.
        member.save(&claim.1).await.unwrap();
        let mut copy = fs::read(member.folder.path().join("member/snap/db")).unwrap();
        fs::write(claim.path("db"), &copy).unwrap();
        fs::write(claim.path("seed"), claim.fetch(Some("db")).await.unwrap()).unwrap();
        let (mut etcdutl, folder) =
            (Command::new(tools::etcd(version).unwrap().etcdutl), tempfile::tempdir().unwrap());
        etcdutl
            .args(["snapshot", "restore"])
            .arg(claim.path("seed"))
            .arg("--data-dir")
            .arg(folder.path());
        assert!(etcdutl.output().unwrap().status.success(), "{version}");

        for at in pages_with(&copy, b"key50") {
            copy[at as usize..][..PAGE].fill(0);
        }
        fs::write(claim.path("db"), &copy).unwrap();
        assert!(claim.fetch(Some("db")).await.unwrap_err().contains("is no sound database"));
    }
}
