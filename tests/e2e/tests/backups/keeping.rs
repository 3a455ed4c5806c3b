//! A good backup is never lost, and taking one never holds etcd up.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::BACKUP_READY;
use quorate_core::{EtcdSnapshot, Stored};
use quorate_e2e::api::{CLUSTERS, SNAPSHOTS};
use quorate_e2e::{Cluster, S3, Scenario, scenario, until, without_log};
use serde_json::json;
use xtask::lab::HUB_ADDRESS;

const PAGE: usize = 4096;
/// A value by which its page is found.
const MARK: &str = "in the page that is zeroed";

fn every_minute(store: &serde_json::Value) -> serde_json::Value {
    json!({"store": store, "schedule": "* * * * *", "retention": {"count": 1}, "continuous": {"enabled": false}})
}

/// Waits for a scheduled snapshot other than `earlier`.
fn scheduled(cluster: &Cluster, earlier: Option<&Stored>) -> Result<Stored> {
    until("a scheduled snapshot", || {
        let last = cluster.get()?.backup().and_then(|it| it.last.clone()).context("it has none")?;
        ensure!(last.file.contains("_scheduled.") && Some(&last) != earlier, "{last:?}");
        Ok(last)
    })
}

fn patch_status(s: &Scenario, status: serde_json::Value) -> Result<()> {
    let patch = json!({"status": status}).to_string();
    s.kubectl(&["patch", "etcdcluster/demo", "--subresource=status", "--type=merge", "-p", &patch])
        .map(drop)
}

#[test]
fn retention_takes_only_what_the_schedule_took_and_the_plugin_deletes_the_rest() -> Result<()> {
    scenario("retention", |s| {
        let store = s.store_on_claim()?;
        let demo = s.found(json!({"replicas": 1, "backup": without_log(&store)}))?;
        let (by_hand, folder) = (demo.snapshot("by-hand")?, s.store_folder()?);
        let exists = |stored: &Stored| folder.join(&stored.file).exists();
        demo.edit(json!({"backup": every_minute(&store)}))?;
        let first = scheduled(&demo, None)?;
        let second = scheduled(&demo, Some(&first))?;
        demo.edit(json!({"backup": {"schedule": null}}))?;
        assert_eq!([&by_hand, &first, &second].map(exists), [true, false, true]);
        let saved = until("the pruned EtcdSnapshot to go", || {
            let all = s.api.list(SNAPSHOTS, "")?;
            ensure!(all.len() == 2 && all.iter().all(|it| it["status"]["stored"].is_object()));
            Ok(all)
        })?;

        // As a backup tool brings them back.
        for object in saved {
            let mut snapshot: EtcdSnapshot = serde_json::from_value(object)?;
            let (name, stored) = (snapshot.metadata.name.clone(), snapshot.stored().cloned());
            let name = name.context("it has no name")?;
            s.api.delete(SNAPSHOTS, &name)?;
            (snapshot.status, snapshot.metadata.uid) = (None, None);
            (snapshot.metadata.resource_version, snapshot.metadata.managed_fields) = (None, None);
            s.api.create(SNAPSHOTS, &json!(snapshot))?;
            assert_eq!(Some(demo.stored(&name)?), stored);
        }
        // As Git does, which knows no annotation of ours.
        s.api.delete(SNAPSHOTS, "by-hand")?;
        let again = demo.snapshot("by-hand")?;
        assert_eq!(fs::read_dir(&folder)?.count(), 3);
        ensure!(exists(&by_hand), "the first file is gone");

        let plugin = s.plugin()?;
        plugin.refuses("delete-snapshot none --yes", "there is no EtcdSnapshot none")?;
        plugin.ends(6, "delete-snapshot by-hand")?;
        ensure!(exists(&again), "it was deleted without consent");
        plugin.ends(0, "delete-snapshot by-hand --yes")?;
        ensure!(!exists(&again) && s.api.find(SNAPSHOTS, "by-hand")?.is_none());
        assert_ne!(demo.get()?.backup().and_then(|it| it.last.clone()), Some(again));

        let left = demo.snapshot("before-change")?;
        s.api.delete(CLUSTERS, "demo")?;
        s.api.gone(CLUSTERS, "demo")?;
        let example = quorate_e2e::manual::block("docs/operations.md", "delete-snapshot")?;
        ensure!(plugin.shell(&example)?.status()?.success() && !exists(&left));
        Ok(())
    })
}

#[test]
fn a_damaged_database_is_reported_and_costs_no_sound_snapshot() -> Result<()> {
    scenario("zeroed", |s| {
        let store = s.store_on_claim()?;
        let demo = s.found(json!({"replicas": 1, "backup": without_log(&store)}))?;
        let mut etcd = demo.dial()?;
        etcd.put("key", MARK)?;
        (0..50).try_for_each(|key| etcd.put(&key.to_string(), &"x".repeat(500)).map(drop))?;
        demo.edit(json!({"backup": every_minute(&store)}))?;
        scheduled(&demo, None)?;

        let member = demo.voters()?.pop().context("it has no voter")?;
        let path = member.data()?.join("snap/db");
        let database = File::options().write(true).open(&path)?;
        for (index, page) in fs::read(&path)?.chunks(PAGE).enumerate() {
            if page.windows(MARK.len()).any(|it| it == MARK.as_bytes()) {
                database.write_all_at(&[0; PAGE], (index * PAGE) as u64)?;
            }
        }
        demo.complains(BACKUP_READY, &format!("{}:2379 is damaged", member.host()))?;
        let last = scheduled(&demo, None)?;
        let files: Vec<_> = fs::read_dir(s.store_folder()?)?.collect::<Result<_, _>>()?;
        assert_eq!(files.iter().map(|it| it.file_name()).collect::<Vec<_>>(), [&*last.file]);

        let restore = json!({"store": store});
        let copy = s.create("copy", json!({"replicas": 1, "bootstrap": {"restore": restore}}))?;
        copy.ready()?;
        assert_eq!(copy.dial()?.get("key")?.as_deref(), Some(MARK));
        Ok(())
    })
}

#[test]
fn a_copy_with_the_same_name_and_incarnation_keeps_to_its_own_files() -> Result<()> {
    let mut s3 = S3::new()?;
    s3.start()?;
    scenario("original", |s| {
        let backup = every_minute(&s3.store(s, S3::PASSWORD)?);
        let original = s.found(json!({"replicas": 1, "backup": backup}))?;
        scheduled(&original, None)?;
        original.edit(json!({"backup": {"schedule": null}}))?;
        original.snapshot("after-any-scheduled")?;
        let (theirs, incarnation) = (s3.files()?, original.ledger()?.incarnation);

        scenario("copy", |s| {
            let stopped = s.controllers()?.stop()?;
            let backup = every_minute(&s3.store(s, S3::PASSWORD)?);
            let copy = s.create("demo", json!({"replicas": 1, "backup": backup}))?;
            patch_status(s, json!({"incarnation": incarnation}))?;
            stopped.now()?;
            copy.ready()?;
            assert_eq!(copy.ledger()?.incarnation, incarnation);
            copy.dial()?.put("key", "stale")?;
            let first = scheduled(&copy, None)?;
            scheduled(&copy, Some(&first))?;
            let files = s3.files()?;
            ensure!(
                theirs.iter().all(|it| files.contains(it)),
                "{files:?} lacks some of {theirs:?}"
            );
            ensure!(!files.contains(&first.file), "it does not prune its own");
            Ok(())
        })
    })
}

#[test]
fn a_cluster_that_is_deleted_and_applied_again_goes_on_pruning_its_files() -> Result<()> {
    scenario("again", |s| {
        let spec = json!({"replicas": 1, "backup": every_minute(&s.store_on_claim()?)});
        let before = scheduled(&s.found(spec.clone())?, None)?;
        s.api.delete(CLUSTERS, "demo")?;
        s.api.gone(CLUSTERS, "demo")?;

        let demo = s.found(spec)?;
        let (revision, folder) = (demo.dial()?.put("key", "later")?, s.store_folder()?);
        until("a later snapshot to take its place", || {
            let last = demo.get()?.backup().and_then(|it| it.last.clone()).context("none")?;
            ensure!(last.revision >= revision, "{last:?}");
            ensure!(!folder.join(&before.file).exists(), "it is not pruned");
            Ok(())
        })
    })
}

#[test]
fn the_schedule_goes_on_after_a_clock_was_ahead() -> Result<()> {
    scenario("clock", |s| {
        let store = s.store_on_claim()?;
        let demo = s.found(json!({"replicas": 1, "backup": every_minute(&store)}))?;
        // The second is on the minute, so no other follows while the files are changed.
        let first = scheduled(&demo, None)?;
        let (mut ahead, folder) = (scheduled(&demo, Some(&first))?, s.store_folder()?);

        // What a snapshot leaves behind while every clock shows the year 2999.
        let (was, time) = (ahead.file.clone(), "2999-01-01T00:00:00.000000Z");
        let stamp = ahead.taken_at.0.strftime("%Y%m%dT%H%M%SZ").to_string();
        ahead.file = was.replace(&stamp, "29990101T000000Z");
        ahead.taken_at.0 = time.parse()?;
        fs::rename(folder.join(was), folder.join(&ahead.file))?;
        demo.dial()?.put("key", "later")?;
        patch_status(s, json!({"backup": {"last": ahead, "scheduledSince": time}}))?;

        until("a later snapshot to take its place", || {
            let last = demo.get()?.backup().and_then(|it| it.last.clone()).context("none")?;
            ensure!(last.revision > ahead.revision, "{last:?}");
            ensure!(!folder.join(&ahead.file).exists(), "it is not pruned");
            Ok(())
        })
    })
}

#[test]
fn a_store_that_hangs_does_not_make_the_database_grow() -> Result<()> {
    scenario("hang", |s| {
        let silent = TcpListener::bind((HUB_ADDRESS, 0))?;
        silent.set_nonblocking(true)?;
        let mut store = S3::new()?.store(s, S3::PASSWORD)?;
        store["endpoint"] = json!(format!("http://{}", silent.local_addr()?));
        let spec = json!({"replicas": 1, "etcd": {"quota": "96Mi"}, "backup": without_log(&store)});
        let demo = s.found(spec)?;
        let mut etcd = demo.dial()?;
        etcd.fill(0..20)?;
        demo.ask_for_snapshot("held")?;
        let _held = until("the mover to reach the store", || Ok(silent.accept()?))?;

        for _ in 0..30 {
            ensure!(etcd.write_history(4)?, "the database is full");
            etcd.drop_history()?;
        }
        let size = etcd.db_size()?;
        ensure!(size < 80 << 20, "it has grown to {size} bytes");
        Ok(())
    })
}
