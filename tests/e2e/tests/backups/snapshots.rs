use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{BACKUP_READY, READY};
use quorate_e2e::{S3, scenario, throughout, until_every, without_log};
use serde_json::json;
use xtask::process::Run;
use xtask::tools::{self, ETCD_3_6, ETCD_3_7};

#[test]
fn a_store_that_is_down_refuses_or_is_full_is_named_and_gets_no_partial_snapshot() -> Result<()> {
    scenario("faults", |s| {
        let mut s3 = S3::new()?;
        let demo =
            s.found(json!({"replicas": 1, "backup": {"store": s3.store(s, "wrong-password")?}}))?;
        demo.dial()?.fill(0..20)?;
        demo.ask_for_snapshot("first")?;
        demo.complains(BACKUP_READY, "Connection refused")?;
        s3.start()?;
        demo.complains(BACKUP_READY, "SignatureDoesNotMatch")?;
        s3.set_full(true)?;
        s3.store(s, S3::PASSWORD)?;
        // So MinIO answers when its disk fills in the middle of a part.
        demo.complains(BACKUP_READY, "IncompleteBody")?;
        assert_eq!(s3.files()?, [""; 0]);
        demo.condition(READY, true, &["Ready"])?;

        s3.set_full(false)?;
        assert_eq!([demo.stored("first")?.file], *s3.files()?);
        demo.condition(BACKUP_READY, true, &["Stored"]).map(drop)
    })
}

#[test]
fn an_upload_outlives_the_controllers_and_is_made_again_if_it_is_killed() -> Result<()> {
    scenario("killed", |s| {
        let (controllers, mut s3) = (s.controllers()?, S3::new()?);
        s3.start()?;
        let backup = without_log(&s3.store(s, S3::PASSWORD)?);
        let demo = s.found(json!({"replicas": 1, "storage": {"size": "4Gi"}, "backup": backup}))?;
        demo.dial()?.fill(0..300)?;
        let uploading = || {
            until_every(Duration::from_millis(20), "an upload", || {
                ensure!(s3.uploads()? > 0, "there is none");
                Ok(())
            })
        };

        demo.ask_for_snapshot("first")?;
        uploading()?;
        controllers.kill("snapshot-manager")?;
        let first = demo.stored("first")?.file;
        assert_eq!(s3.files()?, [&*first]);

        demo.ask_for_snapshot("second")?;
        uploading()?;
        until_every(Duration::from_millis(20), "", || {
            controllers.kill_helper("app.kubernetes.io/name=snapshot-mover")
        })?;
        demo.condition(BACKUP_READY, false, &["SnapshotFailed"])?;
        let second = demo.stored("second")?.file;
        assert_eq!(s3.files()?, [first, second]);
        Ok(())
    })
}

#[test]
fn stock_etcdutl_reads_a_snapshot_and_a_bad_schedule_is_named() -> Result<()> {
    scenario("schedule", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        let (first, folder) = (demo.snapshot("first")?, s.store_folder()?);

        let scratch = tempfile::tempdir()?;
        let plain = scratch.path().join("snapshot.db");
        fs::write(&plain, zstd::decode_all(fs::File::open(folder.join(&first.file))?)?)?;
        let mut etcdutl = Command::new(tools::etcd(ETCD_3_6)?.etcdutl);
        etcdutl.args(["snapshot", "restore"]).arg(plain).arg("--data-dir");
        etcdutl.arg(scratch.path().join("data")).read()?;

        // Admission finds the simpler ways to name no time.
        demo.edit(json!({"backup": {"schedule": "0 0 30-31 2 *"}}))?;
        demo.condition(BACKUP_READY, false, &["InvalidSchedule"]).map(drop)
    })
}

#[test]
fn a_minor_upgrade_waits_for_its_snapshot() -> Result<()> {
    scenario("upgrade", |s| {
        let demo = s.found(json!({"backup": {"store": {"url": "pvc://backups/etcd"}}}))?;
        let pods = demo.pods()?;
        demo.edit(json!({"version": ETCD_3_7}))?;
        demo.condition(READY, false, &["SnapshotFirst"])?;
        demo.complains(BACKUP_READY, "\"backups\" not found")?;
        throughout(5, "no member to restart", || {
            let now = demo.pods()?;
            ensure!(pods.iter().all(|(name, life)| now.get(name) == Some(life)), "{now:?}");
            Ok(())
        })?;

        s.store_on_claim()?;
        demo.goes_to(ETCD_3_7)?;
        let last = demo.get()?.backup().and_then(|it| it.last.clone()).context("none is stored")?;
        assert_eq!(last.version, ETCD_3_6.parse().ok());
        Ok(())
    })
}
