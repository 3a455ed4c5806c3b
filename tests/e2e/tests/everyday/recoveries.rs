//! A recovery works from any sound data, and a bad source costs nothing.

use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{AVAILABLE, READY};
use quorate_core::names;
use quorate_e2e::api::{CLAIMS, CLUSTERS, MEMBERS, PODS, SECRETS, text};
use quorate_e2e::{Cluster, Member, Scenario, scenario, until};
use serde_json::{Value, json};
use xtask::process::Run;

fn request(cluster: &Cluster, mut request: Value) -> Result<()> {
    let outage = until("the outage", || cluster.ledger()?.outage.context("it has no name"))?;
    request["outage"] = json!(outage);
    cluster.edit(json!({"requests": {"recover": request}}))
}

/// Returns what status says of the recovery.
fn rebuilt(cluster: &Cluster) -> Result<String> {
    let recovery = until("the recovery", || {
        cluster.ledger()?.recovery.filter(|it| it.done).context("none is done")
    })?;
    cluster.ready()?;
    recovery.message.context("it has no message")
}

fn has_verdict(cluster: &Cluster, member: &str, kind: &str) -> Result<()> {
    until(&format!("{member} to report {kind}"), || {
        let found = text(&cluster.api.get(MEMBERS, member)?, "/status/runtime/loss/kind")?;
        ensure!(found == kind, "it reports {found}");
        Ok(())
    })
}

#[test]
fn a_founder_whose_log_has_two_learners_is_a_good_source() -> Result<()> {
    scenario("grown", |s| {
        let demo = s.found(json!({}))?;
        let founders = demo.voters()?;
        demo.scale(5)?;
        let mut lost = demo.ready()?;
        lost.retain(|voter| !founders[..2].contains(voter));
        founders[0].dial()?.put("key", "survives")?;
        demo.lose(&lost)?;
        demo.edit(json!({"replicas": 1}))?;
        request(&demo, json!({}))?;
        rebuilt(&demo)?;
        assert_eq!(demo.dial()?.get("key")?.as_deref(), Some("survives"));
        demo.raised_no_false_alarm()
    })
}

#[test]
fn a_lone_member_with_a_garbled_log_is_rebuilt_from_its_database() -> Result<()> {
    scenario("garbled", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let member = demo.leader()?;
        demo.dial()?.put("first", "to be garbled")?;
        demo.dial()?.put("last", "kept")?;
        member.stop()?;
        let log = member.data()?.join("wal/0000000000000000-0000000000000000.wal");
        let at = fs::read(&log)?.windows(7).position(|bytes| bytes == b"garbled");
        let file = fs::OpenOptions::new().write(true).open(&log)?;
        file.write_all_at(b"GARBLED", at.context("the log lacks the write")? as u64)?;
        member.start()?;
        has_verdict(&demo, &member.name, "DataCorrupt")?;

        request(&demo, json!({}))?;
        let message = rebuilt(&demo)?;
        ensure!(message.contains("damaged") && message.contains("may be lost"), message);
        assert_eq!(demo.dial()?.get("first")?.as_deref(), Some("to be garbled"));
        assert_eq!(demo.dial()?.get("last")?.as_deref(), Some("kept"));
        demo.has_claims(&[&member])
    })
}

#[test]
fn a_bad_source_leaves_the_old_cluster_able_to_come_back() -> Result<()> {
    scenario("trial", |s| {
        let demo = s.found(
            json!({"replicas": 1, "backup": quorate_e2e::without_log(&s.store_on_claim()?)}),
        )?;
        let (member, id) = (demo.leader()?, demo.ledger()?.cluster_id);
        let file = demo.snapshot("first")?.file;
        let stored = s.store_folder()?.join(&file);
        fs::write(&stored, &fs::read(&stored)?[..100])?;
        demo.dial()?.put("key", "kept")?;

        member.stop()?;
        let (data, away) = (member.data()?, member.volume()?.join("away"));
        fs::create_dir(&away)?;
        let folders = ["wal", "snap"].map(|name| (data.join(name), away.join(name)));
        folders.iter().try_for_each(|(own, away)| fs::rename(own, away))?;
        fs::create_dir(&folders[1].0)?;
        fs::write(folders[1].0.join("db"), [0xaa; 1 << 15])?;
        member.start()?;
        has_verdict(&demo, &member.name, "DataCorrupt")?;

        request(&demo, json!({"member": member.name}))?;
        demo.complains(READY, "is unusable")?;
        request(&demo, json!({"member": null}))?;
        demo.complains(READY, &format!("{file} has failed its trial"))?;

        fs::remove_dir_all(&folders[1].0)?;
        folders.iter().try_for_each(|(own, away)| fs::rename(away, own))?;
        member.delete_pod()?;
        assert_eq!(demo.ready()?, std::slice::from_ref(&member));
        assert_eq!((demo.ledger()?.cluster_id, demo.ledger()?.recovery), (id, None));
        assert_eq!(demo.dial()?.get("key")?.as_deref(), Some("kept"));
        Ok(())
    })
}

/// An object as a backup tool restores it.
fn copy_of(object: Value) -> Value {
    let metadata = &object["metadata"];
    let metadata = json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
    let mut copy = json!({"metadata": metadata});
    for field in ["apiVersion", "kind", "spec", "data", "type"] {
        if let Some(value) = object.get(field) {
            copy[field] = value.clone();
        }
    }
    copy
}

fn copy_member(member: &Member, from: &Scenario, to: &Scenario) -> Result<()> {
    let mut claim = copy_of(from.api.get(CLAIMS, &member.name)?);
    (claim["metadata"]["annotations"], claim["spec"]["volumeName"]) = (Value::Null, Value::Null);
    to.api.create(CLAIMS, &claim)?;
    let mut pod = copy_of(member.pod()?);
    pod["spec"]["nodeName"] = Value::Null;
    until("the Pod to be admitted", || to.api.create(PODS, &pod))?;
    // The lab has no volume snapshots, so the files follow once the Pod has its volume. The Pod's
    // first look would show half of them, so it is made again.
    let volume = until("the volume", || Cluster::new(to, "demo").member(&member.name).volume())?;
    to.api.delete(PODS, &member.name)?;
    to.api.gone(PODS, &member.name)?;
    Command::new("cp").arg("-a").arg(member.volume()?.join("data")).arg(volume).read()?;
    to.api.create(PODS, &pod).map(drop)
}

#[test]
fn a_copy_in_another_namespace_never_reaches_the_original_and_becomes_its_own_cluster() -> Result<()>
{
    scenario("original", |s| {
        let demo = s.found(json!({}))?;
        let member = demo.follower()?;
        member.dial()?.put("key", "copied")?;
        member.dial()?.get("key")?;
        let pods = demo.pods()?;
        scenario("drill", |drill| {
            let secret = s.api.get(SECRETS, &names::member_secret(&member.name))?;
            drill.api.create(SECRETS, &copy_of(secret))?;
            copy_member(&member, s, drill)?;
            until("the launcher to refuse", || {
                let status = drill.api.get(PODS, &member.name)?["status"].to_string();
                ensure!(status.contains("DataCopied"), status);
                Ok(())
            })?;

            for secret in s.api.list(SECRETS, "")? {
                if secret["metadata"]["name"] != *names::member_secret(&member.name) {
                    drill.api.create(SECRETS, &copy_of(secret))?;
                }
            }
            drill.api.create(CLUSTERS, &copy_of(s.api.get(CLUSTERS, "demo")?))?;
            let copy = Cluster::new(drill, "demo");
            has_verdict(&copy, &member.name, "DataCopied")?;
            copy.complains(AVAILABLE, &member.name)?;
            request(&copy, json!({}))?;
            let message = rebuilt(&copy)?;
            ensure!(message.contains(&member.peer_url()), message);
            assert_eq!(copy.dial()?.get("key")?.as_deref(), Some("copied"));
            copy.dial()?.put("key", "drilled")?;
            copy.has_claims(&[&copy.member(&member.name)])
        })?;
        assert_eq!(demo.dial()?.get("key")?.as_deref(), Some("copied"));
        assert_eq!(demo.pods()?, pods);
        demo.raised_no_false_alarm()
    })
}
