//! Members that disagree.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use etcd_client::{AlarmAction, AlarmOptions, AlarmType};
use quorate_core::Cause;
use quorate_core::condition::{CONSISTENT, READY, SINGLE_CLUSTER, holds};
use quorate_e2e::api::{MEMBERS, text};
use quorate_e2e::{Cluster, Member, Writer, scenario, throughout, until};
use serde_json::json;
use xtask::process::Run;
use xtask::tools::{self, DEFAULT_ETCD_VERSION};

const VALUE: &str = "the same on every member";

/// Changes one value in a member's database. Its IDs, log and revision stay as they were.
fn diverge(cluster: &Cluster, member: &Member) -> Result<()> {
    member.dial()?.put("shared", VALUE)?;
    tamper(cluster, member, VALUE.as_bytes(), VALUE.to_uppercase().as_bytes())
}

/// Files a member's last write under the revision before. Its IDs and log stay as they were.
fn fall_behind(cluster: &Cluster, member: &Member) -> Result<()> {
    let mut etcd = member.dial()?;
    let (older, newest) = (etcd.put("older", VALUE)?, etcd.put("newest", VALUE)?);
    let key = |main: i64, sub: i64| [&main.to_be_bytes()[..], b"_", &sub.to_be_bytes()].concat();
    tamper(cluster, member, &key(newest, 0), &key(older, 1))?;
    until(&format!("{member:?} to serve without the newest revision"), || {
        let answer = member.dial()?.call(async |it| it.get("any", None).await)?;
        let revision = answer.header().context("no header")?.revision();
        ensure!(revision == older, "it has revision {revision}");
        Ok(())
    })
}

/// Restarts a member with `from` overwritten by `to` in its database.
fn tamper(cluster: &Cluster, member: &Member, from: &[u8], to: &[u8]) -> Result<()> {
    member.stop()?;
    let path = member.data()?.join("snap/db");
    let mut database = fs::read(&path)?;
    let copies: Vec<_> =
        (0..database.len()).filter(|at| database[*at..].starts_with(from)).collect();
    ensure!(!copies.is_empty(), "{from:?} is not in the database");
    copies.into_iter().for_each(|at| database[at..][..to.len()].copy_from_slice(to));
    fs::write(path, database)?;
    cluster.edit(json!({"paused": false, "healing": {"consistencyInterval": "5s"}}))
}

/// Makes a stopped member the only member of another cluster, and keeps the launcher's files.
fn secede(member: &Member) -> Result<()> {
    let (data, scratch, url) = (member.data()?, tempfile::tempdir()?, member.peer_url());
    let restored = scratch.path().join("restored");
    Command::new(tools::etcd(DEFAULT_ETCD_VERSION)?.etcdutl)
        .args(["snapshot", "restore", "--skip-hash-check", "--initial-cluster-token=another"])
        .args(["--name", &member.name, "--initial-advertise-peer-urls", &url])
        .arg(format!("--initial-cluster={}={url}", member.name))
        .arg("--data-dir")
        .args([&restored, &data.join("snap/db")])
        .read()?;
    for folder in ["wal", "snap"] {
        fs::remove_dir_all(data.join(folder))?;
        Command::new("mv").arg(restored.join("member").join(folder)).arg(&data).read()?;
    }
    give_back(&data)
}

/// Makes a stopped member drop all others from its list. It keeps its IDs.
fn force_new_cluster(member: &Member) -> Result<()> {
    let (data, log) = (member.data()?, tempfile::NamedTempFile::new()?);
    let mut etcd = Command::new(tools::etcd(DEFAULT_ETCD_VERSION)?.etcd)
        .args(["--force-new-cluster", "--name", &member.name])
        .args(["--listen-peer-urls=http://127.0.0.1:0", "--listen-client-urls=http://127.0.0.1:0"])
        .args(["--advertise-client-urls=http://127.0.0.1:0", "--data-dir"])
        .arg(data.parent().context("no data folder")?)
        .stdout(Stdio::null())
        .stderr(log.reopen()?)
        .spawn()?;
    let served = until("etcd to serve alone", || {
        let log = fs::read_to_string(log.path())?;
        ensure!(log.contains("ready to serve client requests"), "it logged {log}");
        Ok(())
    });
    etcd.kill()?;
    etcd.wait()?;
    served.and(give_back(&data))
}

/// Gives what root made in `data` to that folder's owner.
fn give_back(data: &Path) -> Result<()> {
    Command::new("chown").args(["--recursive", "--reference"]).args([data, data]).read().map(drop)
}

fn agrees(cluster: &Cluster) -> Result<()> {
    until("the members to agree", || {
        let conditions = cluster.ledger()?.conditions;
        let agree = [SINGLE_CLUSTER, CONSISTENT].map(|it| holds(&conditions, it));
        ensure!(agree == [Some(true); 2], "{conditions:?}");
        Ok(())
    })
}

#[test]
fn long_a_second_live_cluster_is_named_stopped_and_set_aside() -> Result<()> {
    scenario("split", |s| {
        let demo = s.found(json!({}))?;
        let (voters, writer, rebel) = (demo.voters()?, Writer::start(&demo)?, demo.follower()?);
        rebel.stop()?;
        secede(&rebel)?;
        writer.progresses()?;
        rebel.start()?;
        demo.replaces(&rebel, Cause::Diverged)?;

        let message = text(&demo.event("SplitBrain")?, "/message")?;
        ensure!(voters.iter().all(|it| message.contains(&it.name)), "not each group: {message}");
        agrees(&demo)?;
        writer.verify()?;
        demo.has_claims(&[&rebel])
    })
}

#[test]
fn a_member_with_another_hash_or_a_corrupt_alarm_is_set_aside() -> Result<()> {
    scenario("diverge", |s| {
        let demo = s.found(json!({}))?;
        let (writer, diverged) = (Writer::start(&demo)?, demo.follower()?);
        diverge(&demo, &diverged)?;
        demo.replaces(&diverged, Cause::Diverged)?;
        demo.event("HashMismatch")?;
        ensure!(demo.events("SplitBrain")?.is_empty(), "it had the same IDs and leader");
        agrees(&demo)?;

        let alarmed = demo.follower()?;
        let mut etcd = alarmed.dial()?;
        let mut options = AlarmOptions::new();
        let listed = etcd.members()?.into_iter().filter(|it| it.url == alarmed.peer_url());
        listed.for_each(|it| options.with_member(it.id));
        let (action, alarm) = (AlarmAction::Activate, AlarmType::Corrupt);
        etcd.call(async |it| it.alarm(action, alarm, Some(options)).await)?;
        demo.replaces(&alarmed, Cause::Diverged)?;
        demo.event("CorruptAlarm")?;
        agrees(&demo)?;

        // Writes succeed only once the alarm is disarmed.
        writer.verify()?;
        assert_eq!(demo.dial()?.get("shared")?.as_deref(), Some(VALUE));
        demo.has_claims(&[&diverged, &alarmed])
    })
}

#[test]
fn two_members_of_which_one_lacks_a_revision_are_reported_and_left_alone() -> Result<()> {
    scenario("no-majority", |s| {
        let demo = s.found(json!({"replicas": 2}))?;
        let voters = demo.voters()?;
        fall_behind(&demo, &demo.follower()?)?;
        demo.condition(CONSISTENT, false, &["HashMismatch"])?;
        demo.condition(READY, false, &["Inconsistent"])?;
        let pods = demo.pods()?;
        throughout(8, "a disagreement without a majority", || {
            let members = demo.ledger()?.members;
            ensure!(members.iter().all(|it| it.cause.is_none()), "it took a side: {members:?}");
            ensure!(demo.voters()? == voters && demo.pods()? == pods, "the members changed");
            Ok(())
        })
    })
}

#[test]
fn a_split_without_a_majority_is_left_alone_until_the_wrong_member_is_deleted() -> Result<()> {
    scenario("even-split", |s| {
        let demo = s.found(json!({"replicas": 2}))?;
        let (voters, rebel, dropped) = (demo.voters()?, demo.follower()?, demo.leader()?);
        rebel.dial()?.put("shared", VALUE)?;
        rebel.stop()?;
        demo.condition(SINGLE_CLUSTER, None, &["TooFewAnswers"])?;
        force_new_cluster(&rebel)?;
        rebel.start()?;

        let message = demo.condition(READY, false, &["SplitBrain"])?;
        ensure!(message.contains(&rebel.name), "it does not name {rebel:?}: {message}");
        // etcd exits when it learns that it was dropped, so restarts are not Quorate's doing.
        let pods = || anyhow::Ok(demo.pods()?.into_values().map(|it| it.0).collect::<Vec<_>>());
        let before = pods()?;
        demo.edit(json!({"healing": {"grace": "5s"}}))?;
        throughout(7, "a split that outlasts the grace", || {
            let members = demo.get()?.status.context("it has no status")?.ledger.members;
            ensure!(members.iter().all(|it| it.cause.is_none()), "it took a side: {members:?}");
            ensure!(demo.voters()? == voters && pods()? == before, "the members changed");
            Ok(())
        })?;

        demo.edit(json!({"healing": {"grace": "5m"}}))?;
        s.api.delete(MEMBERS, &dropped.name)?;
        s.api.gone(MEMBERS, &dropped.name)?;
        ensure!(demo.ready()?.contains(&rebel), "{rebel:?} was replaced too");
        assert_eq!(demo.dial()?.get("shared")?.as_deref(), Some(VALUE));
        agrees(&demo)
    })
}
