mod broken_links;
mod following;
mod member;
mod random_histories;
mod real_etcd;
mod rewinding;
mod rig;
mod two_followers;

use std::io::{Cursor, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use quorate_core::{Period, Retention, Store};
use quorate_launcher::settings::SEED_FILE;
use quorate_workload::catalog::{Entry, Pruning, Series};
use ring::digest::{SHA256, digest};
use tempfile::TempDir;

use anyhow::Result;
use quorate_core::Seed;
use quorate_workload::cipher::{Identities, Recipients};
use std::fs;

use crate::fetch::Fetcher;
use crate::progress::{self, Progress, STALL};
use crate::save;
use crate::secrets::Secrets;
use crate::store::Folder;

fn store(url: &str) -> Store {
    Store { url: url.to_owned(), secret_name: Some("keys".to_owned()), ..Store::default() }
}

/// 600 KiB that do not compress, and their trailer.
fn snapshot() -> Vec<u8> {
    let block = |index: u32| digest(&SHA256, &index.to_le_bytes()).as_ref().to_vec();
    let mut bytes: Vec<u8> = vec![0; 512].into_iter().chain((0..19_200).flat_map(block)).collect();
    bytes.extend(digest(&SHA256, &bytes).as_ref());
    bytes
}

fn entry(prefix: &str, hour: i64) -> Entry {
    Entry {
        taken_at: Timestamp::from_second(hour * 3600).unwrap(),
        revision: hour,
        prefix: prefix.to_owned(),
        series: Some(Series { writer: "w".to_owned(), is_scheduled: true, is_encrypted: false }),
    }
}

struct Claim(TempDir, Folder);

impl Claim {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("in")).unwrap();
        let folder =
            Folder::open(&store("pvc://claim/in"), &Secrets::new(root.path()), root.path(), STALL);
        Self(root, folder.unwrap())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join("in").join(file)
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    async fn save(&self, entry: &Entry, bytes: &[u8]) -> Result<(u64, String)> {
        let mut pieces = bytes.chunks(30_000);
        let next =
            async |piece: &mut Vec<u8>| Ok(pieces.next().map(|it| piece.extend(it)).is_some());
        let progress = Progress::unwatched();
        let copy = save::spool(self.0.path(), next, &progress).await?;
        save::upload(&self.1, &entry.file(), copy, &Recipients::default(), &progress).await
    }

    /// What the launcher would get, or the error. Nothing else may be left for it.
    async fn fetch(&self, file: Option<&str>) -> Result<Vec<u8>, String> {
        let seed =
            Seed { store: store("pvc://claim/in"), file: file.map(Into::into), ..Seed::default() };
        let state = tempfile::tempdir().unwrap();
        let (identities, progress) = (&Identities::none("there is no key"), &Progress::unwatched());
        let outcome = Fetcher {
            seed: &seed,
            cluster: "a",
            folder: &self.1,
            identities,
            scratch: state.path(),
            progress,
        }
        .deliver()
        .await;
        assert_eq!(fs::read_dir(&state).unwrap().count(), usize::from(outcome.is_ok()));
        outcome
            .map(|_| fs::read(state.path().join(SEED_FILE)).unwrap())
            .map_err(|it| format!("{it:#}"))
    }
}

#[tokio::test]
async fn what_is_saved_is_plain_zstd_and_comes_back_as_does_an_uncompressed_file() {
    let (claim, entry) = (Claim::new(), entry("a_life_", 1));

    let (size, sha256) = claim.save(&entry, &snapshot()).await.unwrap();
    assert_eq!(claim.names(), ["a_life_19700101T010000Z_r1_w_scheduled.v2.db.zst"]);
    let file = fs::read(claim.path(&entry.file())).unwrap();
    assert_eq!(
        (size, format!("SHA256:{sha256}")),
        (file.len() as u64, format!("{:?}", digest(&SHA256, &file)))
    );
    assert!(zstd::decode_all(&file[..]).unwrap() == snapshot());
    assert!(claim.fetch(None).await == Ok(snapshot()));

    fs::write(claim.path("by hand (1).db"), snapshot()).unwrap();
    assert!(claim.fetch(Some("by hand (1).db")).await == Ok(snapshot()));
}

#[tokio::test]
async fn a_stream_that_is_cut_short_or_damaged_leaves_nothing_in_the_store() {
    let (claim, mut damaged) = (Claim::new(), snapshot());
    damaged[1000] ^= 1;
    for bytes in [&snapshot()[..4096], &damaged, &[]] {
        assert!(claim.save(&entry("a_life_", 1), bytes).await.is_err());
        assert_eq!(claim.names(), [""; 0]);
    }
}

#[tokio::test]
async fn a_bad_file_is_refused_by_name() {
    let (claim, whole) = (Claim::new(), snapshot());
    let packed = zstd::encode_all(&whole[..], 1).unwrap();
    let flipped = |bytes: &[u8]| [&bytes[..9000], &[!bytes[9000]], &bytes[9001..]].concat();
    for (bytes, fault) in [
        (whole[..whole.len() - 32].to_vec(), "truncated"),
        (packed[..packed.len() / 2].to_vec(), "truncated"),
        (Vec::new(), "truncated"),
        (flipped(&whole), "corrupt"),
        (flipped(&packed), "corrupt"),
    ] {
        fs::write(claim.path("x.db"), bytes).unwrap();
        let error = claim.fetch(Some("x.db")).await.unwrap_err();
        assert!(error.contains("pvc://claim/in/x.db") && error.contains(fault), "{error}");
    }
    assert!(claim.fetch(Some("y.db")).await.unwrap_err().contains("y.db: there is no such file"));
    assert!(claim.fetch(None).await.unwrap_err().contains("no snapshot of Quorate's"));
}

#[tokio::test]
async fn no_other_user_can_read_a_snapshot_and_one_of_version_1_still_restores() {
    let (claim, old) = (Claim::new(), "a_life_19700101T000000Z_r1.v1.db.zst");
    fs::write(claim.path(old), zstd::encode_all(&snapshot()[..], 1).unwrap()).unwrap();
    fs::write(claim.path("notes"), "").unwrap();
    for file in [old, "notes"] {
        fs::set_permissions(claim.path(file), fs::Permissions::from_mode(0o644)).unwrap();
    }
    assert!(claim.fetch(None).await == Ok(snapshot()));
    let new = entry("a_life_", 1);
    claim.save(&new, &snapshot()).await.unwrap();
    let mode = |file| fs::metadata(claim.path(file)).unwrap().mode() & 0o777;
    assert_eq!([old, &new.file(), "notes"].map(mode), [0o600, 0o600, 0o644]);
}

#[tokio::test]
async fn deleting_a_file_twice_is_no_error() {
    let claim = Claim::new();
    fs::write(claim.path("x.db"), "").unwrap();
    for _ in 0..2 {
        claim.1.delete("x.db").await.unwrap();
        assert_eq!(claim.names(), [""; 0]);
    }
}

#[test]
fn a_fetch_from_a_volume_that_hangs_is_given_up() {
    let claim = Claim::new();
    // To open a pipe blocks as a dead mount does.
    let mode = rustix::fs::Mode::RWXU;
    rustix::fs::mkfifoat(rustix::fs::CWD, claim.path("x.db"), mode).unwrap();
    let Claim(root, folder) = claim;
    let state = root.path().to_owned();
    let seed =
        Seed { store: store("pvc://claim/in"), file: Some("x.db".into()), ..Seed::default() };
    let fetched = progress::watch(Duration::from_secs(1), move |progress| {
        let identities = &Identities::none("");
        crate::job::block_on(
            Fetcher {
                seed: &seed,
                cluster: "a",
                folder: &folder,
                identities,
                scratch: &state,
                progress,
            }
            .deliver(),
        )
    });
    assert_eq!(fetched.unwrap_err().to_string(), "no progress for 1s while waiting for the store");
}

#[test]
fn a_job_that_advances_may_take_longer_than_any_one_step() {
    let outcome = progress::watch(Duration::from_secs(2), |progress| {
        for _ in 0..60 {
            std::thread::sleep(Duration::from_millis(40));
            progress.awaits("the next step");
        }
        Ok("done")
    });
    assert_eq!(outcome.unwrap(), "done");
}

#[tokio::test]
async fn pruning_keeps_the_newest_and_all_that_this_cluster_did_not_write() {
    let claim = Claim::new();
    let ours = |hour| entry("a_life_", hour);
    let others =
        [entry("a_earlier_", 0).file(), format!("{}.copy", ours(0).file()), "notes".into()];
    for file in (1..=5).map(|hour| ours(hour).file()).chain(others.clone()) {
        fs::write(claim.path(&file), "").unwrap();
    }
    for (count, age, oldest) in
        [(9, None, 1), (4, None, 2), (9, Some(7200), 3), (9, Some(60), 5), (0, None, 5)]
    {
        let retention = Retention { count, age: age.map(Period::seconds) };
        let pruning = Pruning { retention, interval: Period::seconds(3600) };
        let first = save::prune(&claim.1, &ours(5), pruning, &Progress::unwatched()).await;
        assert_eq!(first.unwrap(), ours(oldest).file());
        let mut left: Vec<_> =
            (oldest..=5).map(|hour| ours(hour).file()).chain(others.clone()).collect();
        left.sort();
        assert_eq!(claim.names(), left);
    }
}

#[test]
fn each_cloud_needs_its_credentials_and_no_error_repeats_them() {
    let root = tempfile::tempdir().unwrap();
    let secrets = Secrets::new(root.path());
    for (url, key) in [
        ("s3://b", "AWS_ACCESS_KEY_ID"),
        ("gs://b", "service-account.json"),
        ("az://b", "AZURE_STORAGE_ACCOUNT"),
    ] {
        let error =
            Folder::open(&store(url), &secrets, root.path(), STALL).err().unwrap().to_string();
        assert_eq!(error, format!("the Secret keys does not exist, or has no {key}"));
    }
    fs::write(root.path().join("AWS_ACCESS_KEY_ID"), "AKIA123\r\n").unwrap();
    assert_eq!(secrets.explain(&anyhow::anyhow!("no key\nAKIA123")), "no key [secret]");
}

#[test]
fn a_snapshot_that_would_fill_the_nodes_disk_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = rustix::fs::statvfs(scratch.path()).unwrap();
    let error = save::ensure_room(scratch.path(), disk.f_bavail * disk.f_frsize).unwrap_err();
    assert!(error.to_string().contains("1024Mi is left for etcd"), "{error}");
}

#[tokio::test]
async fn a_damaged_file_is_named_together_with_the_newest_sound_one() {
    let claim = Claim::new();
    for hour in 1..=4 {
        claim.save(&entry("a_life_", hour), &snapshot()).await.unwrap();
    }
    for hour in [3, 4] {
        let file = fs::File::options().write(true).open(claim.path(&entry("a_life_", hour).file()));
        file.unwrap().set_len(300_000).unwrap();
    }
    let error = claim.fetch(None).await.unwrap_err();
    let offer = format!("The newest sound one is {}", entry("a_life_", 2).file());
    assert!(error.contains(&entry("a_life_", 4).file()) && error.contains(&offer), "{error}");
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut packer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        packer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        packer.write_all(bytes).unwrap();
    }
    packer.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_snapshot_comes_back_from_gzip_and_zip_unless_it_is_cut_short_or_one_of_several() {
    let (claim, whole) = (Claim::new(), snapshot());
    for packed in
        [gzipped(&whole), zipped(&[("backup/x.db", &whole), ("__MACOSX/backup/._x.db", b"0")])]
    {
        fs::write(claim.path("x"), &packed).unwrap();
        assert!(claim.fetch(Some("x")).await == Ok(whole.clone()));
        fs::write(claim.path("x"), &packed[..packed.len() - 30]).unwrap();
        assert!(claim.fetch(Some("x")).await.unwrap_err().contains("truncated"));
    }
    fs::write(claim.path("x"), zipped(&[("a.db", &whole), ("b.db", &whole)])).unwrap();
    assert!(claim.fetch(Some("x")).await.unwrap_err().contains("archive of 2 files"));
}

#[test]
fn a_service_account_with_no_identity_never_falls_back_on_the_nodes() {
    for url in ["s3://b", "az://b"] {
        let store = Store { service_account_name: Some("backups".into()), ..store(url) };
        let error =
            Folder::open(&store, &Secrets::new("".as_ref()), "".as_ref(), STALL).err().unwrap();
        assert!(
            error.to_string().starts_with("the ServiceAccount backups has no cloud identity"),
            "{error}"
        );
    }
}
