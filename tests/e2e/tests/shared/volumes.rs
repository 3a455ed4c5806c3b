//! Data that is lost, damaged or someone else's.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use quorate_core::{Cause, Size};
use quorate_e2e::api::{CLAIMS, MEMBERS, items, text};
use quorate_e2e::{Writer, scenario, until};
use serde_json::json;
use xtask::process::Run;

#[test]
fn each_founder_in_turn_is_wiped_and_never_serves_an_empty_keyspace() -> Result<()> {
    scenario("wipe", |s| {
        let demo = s.found(json!({}))?;
        let writer = Writer::start(&demo)?;
        demo.dial()?.put("canary", "alive")?;
        for (turn, founder) in demo.voters()?.iter().enumerate() {
            let watch = founder.never_serves_without("canary")?;
            founder.wipe()?;
            // The container starts again in its old Pod, or in a new one.
            if turn == 0 { founder.crash().map(drop) } else { founder.delete_pod() }?;
            demo.replaces(founder, Cause::DataLost)?;
            watch.finish()?;
        }
        writer.verify()?;
        demo.has_claims(&[])
    })
}

#[test]
fn a_member_whose_claim_is_deleted_is_replaced() -> Result<()> {
    scenario("claim", |s| {
        let demo = s.found(json!({}))?;
        let (writer, member) = (Writer::start(&demo)?, demo.follower()?);
        // Kubernetes holds the claim for as long as a Pod uses it.
        s.api.delete(CLAIMS, &member.name)?;
        member.delete_pod()?;
        demo.replaces(&member, Cause::DataLost)?;
        writer.verify()?;
        demo.has_claims(&[])
    })
}

#[test]
fn foreign_and_corrupt_data_is_never_served_and_is_set_aside() -> Result<()> {
    scenario("suspect", |s| {
        let other = s.create("other", json!({"replicas": 1}))?;
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);
        demo.dial()?.put("canary", "alive")?;
        let stranger = other.ready()?.remove(0);
        stranger.stop()?;

        let (foreign, corrupt) = (&voters[0], &voters[1]);
        let watch = foreign.never_serves_without("canary")?;
        foreign.stop()?;
        foreign.wipe()?;
        Command::new("cp").arg("-aT").args([stranger.volume()?, foreign.volume()?]).read()?;
        foreign.start()?;
        demo.replaces(foreign, Cause::DataSuspect)?;
        watch.finish()?;

        corrupt.stop()?;
        let (database, junk) = (corrupt.data()?.join("snap/db"), [0x5a; 1 << 15]);
        fs::write(&database, junk)?;
        corrupt.start()?;
        demo.replaces(corrupt, Cause::DataSuspect)?;

        writer.verify()?;
        demo.has_claims(&[foreign, corrupt])?;
        ensure!(fs::read(database)? == junk, "the corrupt data was not kept as it was");
        let database = |data: std::path::PathBuf| fs::read(data.join("snap/db"));
        ensure!(database(foreign.data()?)? == database(stranger.data()?)?, "etcd ran on it");
        Ok(())
    })
}

#[test]
fn a_member_in_memory_is_replaced_with_its_pod_but_not_for_a_crash() -> Result<()> {
    scenario("memory", |s| {
        let scratch = s.found_example("memory.yaml", "scratch")?;
        let (writer, member) = (Writer::start(&scratch)?, scratch.leader()?);
        let pod = member.pod()?;
        let tmpfs = json!({"medium": "Memory", "sizeLimit": "512Mi"});
        ensure!(items(&pod["spec"]["volumes"]).any(|it| it["emptyDir"] == tmpfs), "{pod}");
        let memory = text(&pod, "/spec/containers/0/resources/requests/memory")?;
        let covers = memory.parse().is_ok_and(|it: Size| it >= Size::mebibytes(512 + 256));
        ensure!(covers, "a request of {memory} leaves etcd no room beside a full tmpfs");
        let runtime = &s.api.get(MEMBERS, &member.name)?["status"]["runtime"];
        assert_eq!(
            (&runtime["podUID"], &runtime["pvcName"]),
            (&pod["metadata"]["uid"], &json!(""))
        );

        let voters = scratch.voters()?;
        member.crash()?;
        until("etcd to be started again", || {
            ensure!(member.pod()?["status"]["containerStatuses"][0]["restartCount"] == 1);
            Ok(())
        })?;
        assert_eq!(scratch.ready()?, voters, "a tmpfs outlives its container");

        member.delete_pod()?;
        scratch.replaces(&member, Cause::DataLost)?;
        assert_eq!(s.api.names(CLAIMS, "")?, [""; 0]);
        writer.verify().map(drop)
    })
}

#[test]
fn long_the_log_is_trimmed_to_fit_the_smallest_volume() -> Result<()> {
    scenario("log", |s| {
        let etcd = json!({"extraArgs": ["--snapshot-count=20"]});
        let demo = s.found(json!({"replicas": 1, "storage": {"size": "512Mi"}, "etcd": etcd}))?;
        let member = demo.leader()?;
        let (mut etcd, wal) = (member.dial()?, member.data()?.join("wal"));
        // It goes into the log whole, and changes nothing in the database.
        let absent = "k".repeat(1 << 20);
        for _ in 0..210 {
            etcd.call(async |it| it.delete(absent.as_str(), None).await)?;
        }
        until("two segments to be left of four", || {
            let names = fs::read_dir(&wal)?.map(|it| Ok(it?.file_name().display().to_string()));
            let mut names = names.collect::<Result<Vec<_>>>()?;
            names.retain(|name| name.ends_with(".wal"));
            let has_fourth = names.iter().any(|name| name.starts_with("0000000000000003-"));
            ensure!(names.len() == 2 && has_fourth, "the log is {names:?}");
            Ok(())
        })?;
        member.restart()
    })
}
