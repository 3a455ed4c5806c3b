//! Faults that need more than the grace, and changes that must not be made.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_core::condition::READY;
use quorate_e2e::api::{MEMBERS, QUOTAS};
use quorate_e2e::{Cluster, Writer, scenario, throughout, until};
use serde_json::json;
use xtask::process::Run;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

/// Longer than any wait of a test, so that only evidence can replace a member.
fn patient() -> serde_json::Value {
    json!({"healing": {"grace": "1h"}})
}

fn holds_still(demo: &Cluster, seconds: u64) -> Result<()> {
    let before = demo.pods()?;
    throughout(seconds, "every Pod to stay", || {
        ensure!(demo.pods()? == before, "a member was stopped");
        Ok(())
    })
}

#[test]
fn an_older_copy_of_a_volume_and_a_zeroed_database_are_replaced_and_set_aside() -> Result<()> {
    scenario("damage", |s| {
        let demo = s.found(patient())?;
        let (writer, copy) = (Writer::start(&demo)?, tempfile::tempdir()?);
        let older = demo.follower()?;
        older.stop()?;
        Command::new("cp").arg("-aT").arg(older.volume()?).arg(copy.path()).read()?;
        older.start()?;
        demo.ready()?;
        writer.progresses()?;
        older.stop()?;
        older.wipe()?;
        Command::new("cp").arg("-aT").arg(copy.path()).arg(older.volume()?).read()?;
        older.start()?;
        demo.replaces(&older, Cause::DataSuspect)?;

        let zeroed = demo.follower()?;
        zeroed.stop()?;
        let database = zeroed.data()?.join("snap/db");
        let mut bytes = fs::read(&database)?;
        bytes[8192..].fill(0);
        fs::write(&database, bytes)?;
        zeroed.start()?;
        demo.replaces(&zeroed, Cause::DataSuspect)?;
        demo.has_claims(&[&older, &zeroed])?;
        writer.verify().map(drop)
    })
}

#[test]
fn a_member_that_is_cut_off_leaves_the_endpoints_and_ends_its_watches() -> Result<()> {
    scenario("deaf", |s| {
        let demo = s.found(patient())?;
        let (voters, deaf) = (demo.voters()?, demo.follower()?);
        let mut client = deaf.dial()?;
        let mut has_ended = client.watch("key")?;
        ensure!(has_ended().is_err(), "the watch did not open");
        let cut = s.cut_from_peers(&deaf)?;
        until("the watch to end", has_ended)?;
        until("status to agree with the Service", || {
            let members = demo.get()?.endpoints().cloned().unwrap_or_default().members;
            ensure!(members.len() == 2 && !members.contains(&deaf.name), "{members:?}");
            Ok(())
        })?;
        cut.now()?;
        assert_eq!(demo.ready()?, voters);
        Ok(())
    })
}

#[test]
fn a_rollout_waits_for_a_member_that_comes_and_goes() -> Result<()> {
    scenario("flap", |s| {
        let demo = s.found(patient())?;
        let (writer, flapper) = (Writer::start(&demo)?, demo.follower()?);
        let before = demo.pods()?;
        let is_calm = || {
            let (mut now, ledger) = (demo.pods()?, demo.get()?.status.unwrap_or_default().ledger);
            now.retain(|name, life| before.get(name) != Some(life) && *name != flapper.name);
            ensure!(now.is_empty(), "{now:?} stopped");
            ensure!(ledger.member(&flapper.name).is_some_and(|it| !it.leader), "it leads");
            Ok(())
        };
        for turn in 0..3 {
            let cut = s.cut_from_peers(&flapper)?;
            if turn == 0 {
                demo.condition(READY, false, &["MemberSilent"])?;
                demo.edit(json!({"requests": {"restart": "now"}}))?;
            }
            throughout(6, "a cut", is_calm)?;
            cut.now()?;
            throughout(6, "a respite", is_calm)?;
        }
        demo.ready()?;
        ensure!(
            demo.pods()?.iter().all(|(name, life)| before[name].0 != life.0),
            "one was not restarted"
        );
        writer.verify().map(drop)
    })
}

#[test]
fn a_pod_that_the_api_would_refuse_stops_no_member_and_a_full_quota_stops_no_rollout() -> Result<()>
{
    scenario("dry-run", |s| {
        let demo = s.found(json!({}))?;
        let voters = demo.voters()?;
        for value in ["not a label".to_owned(), "x".repeat(500_000)] {
            demo.edit(json!({"podTemplate": {"metadata": {"labels": {"team": value}}}}))?;
            demo.complains(READY, &format!("Invalid value: \"{}", &value[..5]))?;
            holds_still(&demo, 3)?;
        }
        let hard = json!({"pods": 3, "requests.cpu": "150m", "requests.memory": "3Gi"});
        s.api.create(QUOTAS, &json!({"metadata": {"name": "full"}, "spec": {"hard": hard}}))?;
        until("the quota to be counted", || {
            ensure!(s.api.get(QUOTAS, "full")?["status"]["used"]["pods"] == "3");
            Ok(())
        })?;
        let more = json!({"requests": {"cpu": "60m", "memory": "1Gi"}});
        demo.edit(
            json!({"podTemplate": {"metadata": {"labels": {"team": "a"}}, "resources": more}}),
        )?;
        demo.complains(READY, "exceeded quota")?;
        holds_still(&demo, 3)?;
        demo.edit(json!({"podTemplate": {"resources": null}}))?;
        assert_eq!(demo.ready()?, voters);
        Ok(())
    })
}

#[test]
fn a_flag_or_an_image_that_does_not_fit_the_version_holds_it() -> Result<()> {
    scenario("version", |s| {
        let image = format!("gcr.io/etcd-development/etcd:v{ETCD_3_6}");
        let demo =
            s.found(json!({"image": image, "etcd": {"extraArgs": ["--log-format=json"]}}))?;
        let before = demo.pods()?;
        demo.edit(json!({"version": ETCD_3_7}))?;
        demo.complains(READY, &format!("holds {ETCD_3_6}"))?;
        ensure!(s.kubectl(&["get", "etcdcluster", "demo"])?.contains(ETCD_3_6));
        demo.edit(json!({"version": ETCD_3_6}))?;
        demo.edit(json!({"version": ETCD_3_5, "image": format!("gcr.io/etcd-development/etcd:v{ETCD_3_5}")}))?;
        demo.complains(READY, "3.5 has no --log-format")?;
        holds_still(&demo, 5)?;
        ensure!(demo.pods()? == before, "a member was stopped");
        Ok(())
    })
}

#[test]
fn a_member_that_falls_silent_after_a_change_is_not_replaced_until_a_person_says_so() -> Result<()>
{
    scenario("suspect", |s| {
        let demo = s.found(json!({"healing": {"grace": "5s"}}))?;
        demo.edit(json!({"etcd": {"extraArgs": ["--log-level=info"]}}))?;
        let voters = demo.ready()?;
        let member = demo.follower()?;
        let _cut = s.cut_from_peers(&member)?;
        demo.condition(READY, false, &["RolloutHalted"])?;

        throughout(15, "a halt that outlasts the grace", || {
            ensure!(
                demo.ledger()?.members.len() == 3 && demo.voters()? == voters,
                "it is being replaced"
            );
            Ok(())
        })?;
        s.api.delete(MEMBERS, &member.name)?;
        demo.replaces(&member, Cause::Deleted)
    })
}
