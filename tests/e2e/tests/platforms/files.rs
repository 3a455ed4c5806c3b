//! Snapshots as people keep them, and a manifest that stays in Git.

use std::fs::{self, File};
use std::{io::Write, process::Command};

use anyhow::Result;
use quorate_core::condition::READY;
use quorate_e2e::api::{CLAIMS, CLUSTERS, PODS};
use quorate_e2e::{Cluster, Scenario, scenario, until, without_log};
use serde_json::{Value, json};
use xtask::process::Run;

use crate::read;

fn put(cluster: &Cluster, value: &str) -> Result<()> {
    until("", || cluster.dial()?.put("key", value)).map(drop)
}

fn restore(s: &Scenario, name: &str, from: Value) -> Result<Cluster> {
    s.create(name, json!({"replicas": 1, "bootstrap": {"restore": from}}))
}

#[test]
fn a_gzipped_and_a_zipped_snapshot_restore_and_so_does_a_copy_of_the_database() -> Result<()> {
    scenario("files", |s| {
        let store = s.store_on_claim()?;
        let demo = s.found(json!({"replicas": 1, "backup": without_log(&store)}))?;
        put(&demo, "kept")?;
        let (first, second, folder) =
            (demo.snapshot("first")?, demo.snapshot("second")?, s.store_folder()?);
        demo.save_with_etcdctl(&folder.join("saved.db"))?;
        let mut archive = zip::ZipWriter::new(File::create(folder.join("saved.zip"))?);
        archive.start_file("backups/saved.db", zip::write::SimpleFileOptions::default())?;
        archive.write_all(&fs::read(folder.join("saved.db"))?)?;
        archive.finish()?;
        Command::new("gzip").arg(folder.join("saved.db")).run()?;
        fs::copy(demo.leader()?.data()?.join("snap/db"), folder.join("db"))?;
        Command::new("chmod").args(["-R", "a+rX"]).arg(&folder).run()?;
        File::options().write(true).open(folder.join(&second.file))?.set_len(second.size / 2)?;

        let newest = restore(s, "newest", json!({"store": store}))?;
        let files = [("gzip", "saved.db.gz"), ("zip", "saved.zip"), ("copy", "db")];
        for copy in
            files.map(|(name, file)| restore(s, name, json!({"store": store, "file": file})))
        {
            let copy = copy?;
            copy.ready()?;
            assert_eq!(read(&copy, "key")?.as_deref(), Some("kept"));
        }
        newest.complains(READY, &second.file)?;
        newest.complains(READY, &format!("The newest sound one is {}", first.file))?;
        newest.edit(json!({"bootstrap": {"restore": {"file": first.file}}}))?;
        newest.ready().map(drop)
    })
}

#[test]
fn a_manifest_in_git_brings_back_the_newest_data_each_time() -> Result<()> {
    scenario("git", |s| {
        let store = s.store_on_claim()?;
        let mut spec = json!({"replicas": 1, "backup": {"store": store}});
        let demo = s.found(spec.clone())?;
        spec["bootstrap"] = json!({"restore": {"store": store}});
        demo.edit(spec.clone())?;
        let applied_again = |loses_volumes: bool| {
            s.api.delete(CLUSTERS, "demo")?;
            s.api.gone(CLUSTERS, "demo")?;
            s.api.none_left(PODS, &demo.selector())?;
            for claim in s.api.names(CLAIMS, &demo.selector())?.iter().filter(|_| loses_volumes) {
                s.api.delete(CLAIMS, claim)?;
                s.api.gone(CLAIMS, claim)?;
            }
            read(&s.found(spec.clone())?, "key")
        };
        for life in ["first", "second", "third"] {
            put(&demo, life)?;
            // The second life leaves only its log.
            match life {
                "second" => {
                    let revision = demo.dial()?.put("other", "")?;
                    crate::logged(s, &demo, revision)?
                }
                _ => _ = demo.snapshot(life)?,
            }
            assert_eq!(applied_again(true)?.as_deref(), Some(life));
        }
        put(&demo, "in no snapshot")?;
        assert_eq!(applied_again(false)?.as_deref(), Some("in no snapshot"));
        Ok(())
    })
}
