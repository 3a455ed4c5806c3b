//! etcd never fills up, and Quorate's own work never stalls it.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{CONSISTENT, READY};
use quorate_core::{Cause, names};
use quorate_e2e::api::{CLAIMS, MEMBERS, SECRETS};
use quorate_e2e::{Cluster, Member, Writer, new_ca, scenario, throughout, until};
use serde_json::json;
use xtask::process::Run;

/// Stores live data, which no compaction can drop.
fn store(cluster: &Cluster, mebibytes: usize) -> Result<()> {
    let (mut etcd, value) = (cluster.dial()?, "x".repeat(256 << 10));
    (0..mebibytes * 4)
        .try_for_each(|key| until("", || etcd.put(&format!("live/{key}"), &value)).map(drop))
}

fn runs_with_quota(member: &Member, mebibytes: u64) -> Result<()> {
    let args = member.pod()?["spec"]["containers"][0]["args"].to_string();
    let flag = format!("--quota-backend-bytes={}\"", mebibytes << 20);
    ensure!(args.contains(&flag), "{member:?} runs with {args}");
    Ok(())
}

/// How often it has stopped its writes for a HashKV.
fn scans(member: &Member) -> Result<u64> {
    let url = format!("http://{}:{}/metrics", member.address()?, names::METRICS_PORT);
    let page = Command::new("curl").args(["-fsS", "--noproxy", "*", "-m", "20", &url]).read()?;
    let count = |line: &'_ str| {
        line.strip_prefix("etcd_mvcc_hash_rev_duration_seconds_count ")?.parse().ok()
    };
    page.lines().find_map(count).context("etcd does not count its hashes")
}

#[test]
fn replicas_and_version_alone_give_requests_and_the_usual_quota() -> Result<()> {
    scenario("defaults", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let member = demo.leader()?;
        assert_eq!(member.pod()?["status"]["qosClass"], "Burstable");
        assert_eq!(s.api.get(CLAIMS, &member.name)?["status"]["capacity"]["storage"], "8Gi");
        runs_with_quota(&member, 2048)?;

        // With no size in the object, the rules go by the default of its medium.
        let memory = json!({"replicas": 1, "paused": true, "storage": {"medium": "Memory"}});
        let scratch = s.create("scratch", memory)?;
        assert_eq!(scratch.get()?.spec.storage.size.to_string(), "1Gi");
        ensure!(scratch.edit(json!({"etcd": {"quota": "1Gi"}})).is_err(), "the quota cannot fit");
        ensure!(scratch.edit(json!({"storage": {"size": "512Mi"}})).is_err(), "it cannot shrink");
        scratch.edit(json!({"storage": {"size": "2Gi"}}))
    })
}

#[test]
fn one_key_is_rewritten_past_the_quota_and_no_write_is_refused() -> Result<()> {
    scenario("rewrite", |s| {
        let demo = s.found(json!({"storage": {"size": "1Gi"}}))?;
        ensure!(demo.dial()?.overwrite(4000, 100 << 10)?, "the database filled up");
        demo.event("Compacting")?;
        demo.ready()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn too_small_a_quota_is_held_and_a_repair_goes_on() -> Result<()> {
    scenario("quota", |s| {
        let demo = s.found(json!({}))?;
        store(&demo, 10)?;
        let (writer, lost) = (Writer::start(&demo)?, demo.follower()?);
        demo.edit(json!({"etcd": {"quota": "8Mi"}}))?;
        let message = demo.condition(READY, false, &["QuotaTooSmall"])?;
        ensure!(message.contains("keep their quota of 2Gi"), "Ready says {message}");

        lost.wipe()?;
        lost.delete_pod()?;
        s.api.gone(MEMBERS, &lost.name)?;
        until("three voters with the old quota", || {
            let voters = demo.voters()?;
            ensure!(voters.len() == 3, "the voters are {voters:?}");
            voters.iter().try_for_each(|voter| runs_with_quota(voter, 2048))
        })?;
        let pods = demo.pods()?;
        demo.edit(json!({"etcd": {"quota": null}}))?;
        demo.ready()?;
        assert_eq!(demo.pods()?, pods);
        let failures = writer.verify()?.failures;
        ensure!(!failures.iter().any(|it| it.contains("space exceeded")), "{failures:?}");
        Ok(())
    })
}

#[test]
fn no_member_joins_an_etcd_whose_data_it_could_not_hold() -> Result<()> {
    scenario("join-quota", |s| {
        s.api
            .create(SECRETS, &json!({"metadata": {"name": "ca"}, "stringData": new_ca(|_| ())?}))?;
        let tls = json!({"caSecretName": "ca"});
        let old = s.found(json!({"replicas": 1, "tls": tls}))?;
        store(&old, 10)?;
        let join = json!({"endpoints": [names::url(&old.leader()?.host(), names::CLIENT_PORT)]});
        let spec = json!({"bootstrap": {"join": join}, "tls": tls, "etcd": {"quota": "8Mi"}});
        s.create("new", spec)?.condition(READY, false, &["QuotaTooSmall"])?;
        assert_eq!(old.dial()?.members()?.len(), 1);
        old.dial()?.put("key", "value").map(drop)
    })
}

#[test]
fn two_voters_make_room_while_the_third_is_cut_off() -> Result<()> {
    scenario("cut-off", |s| {
        // History is kept at first, so that the database is sure to fill.
        let keep = json!({"compactWhenFull": false, "defragment": {"enabled": false}});
        let healing = json!({"grace": "1h"});
        let spec = json!({"etcd": {"quota": "16Mi"}, "maintenance": keep, "healing": healing});
        let demo = s.found(spec)?;
        let (voters, leader) = (demo.voters()?, demo.leader()?);
        let partition = s.cut_from_peers(&demo.follower()?)?;
        ensure!(!leader.dial()?.write_history(40)?, "etcd took more than its quota");

        demo.edit(json!({"maintenance": null}))?;
        until("writes to be taken again", || leader.dial()?.put("key", "value"))?;
        partition.now()?;
        until("writes with all three", || demo.ready().and_then(|_| demo.dial()?.put("key", "")))?;
        assert_eq!(demo.ready()?, voters);
        demo.raised_no_false_alarm()
    })
}

#[test]
fn the_quota_waits_for_a_volume_that_does_not_grow() -> Result<()> {
    scenario("expansion", |s| {
        let demo = s.found(json!({"replicas": 1, "storage": {"size": "1Gi"}}))?;
        let (member, pods) = (demo.leader()?, demo.pods()?);
        // The lab expands only the claims that name its provisioner.
        let key = "volume.kubernetes.io/storage-provisioner";
        let provisioner = s.api.get(CLAIMS, &member.name)?["metadata"]["annotations"][key].take();
        let hand_to = |it| {
            s.api.patch(CLAIMS, &member.name, &json!({"metadata": {"annotations": {key: it}}}))
        };
        hand_to(json!("nobody"))?;
        demo.edit(json!({"storage": {"size": "8Gi"}, "healing": {"grace": "5s"}}))?;
        let message = demo.condition(READY, false, &["VolumeTooSmall"])?;
        ensure!(message.contains("has 1Gi and has not grown to 8Gi"), "Ready says {message}");
        assert_eq!(demo.pods()?, pods);

        hand_to(provisioner)?;
        demo.ready()?;
        runs_with_quota(&member, 2048)
    })
}

/// With `--nocapture`, it prints the longest gap in writes at rest and during sweeps.
#[test]
fn writes_go_on_while_500_mebibytes_are_compared() -> Result<()> {
    scenario("gap", |s| {
        let demo = s.found(json!({"healing": {"consistencyInterval": "24h"}}))?;
        store(&demo, 500)?;
        let (voters, writer) = (demo.ready()?, Writer::busy(&demo)?);
        let all_scans = || voters.iter().map(scans).collect::<Result<Vec<_>>>();
        let before = all_scans()?;
        for interval in ["24h", "10s", "24h", "10s", "24h", "10s"] {
            demo.edit(json!({"healing": {"consistencyInterval": interval}}))?;
            throughout(20, "no member to stop its writes to hash", || {
                ensure!(all_scans()? == before, "one did");
                Ok(())
            })?;
            writer.saw_no_outage(&format!("an interval of {interval}"), 0)?;
        }
        writer.verify().map(drop)
    })
}

#[test]
fn a_large_database_is_never_hashed_and_a_wrong_value_in_it_is_still_found() -> Result<()> {
    const VALUE: &str = "the last value of all";
    scenario("sweep", |s| {
        let demo = s.found(json!({}))?;
        store(&demo, 24)?;
        until("a last write", || demo.dial()?.put("z", VALUE))?;
        let (voters, writer) = (demo.ready()?, Writer::busy(&demo)?);
        let all_scans = || voters.iter().map(scans).collect::<Result<Vec<_>>>();
        let before = all_scans()?;
        demo.edit(json!({"healing": {"consistencyInterval": "5s"}}))?;
        throughout(20, "the voters to be compared with no HashKV", || {
            ensure!(all_scans()? == before, "a member stopped its writes to hash");
            Ok(())
        })?;
        writer.saw_no_outage("sweeps", 0)?;

        let diverged = demo.follower()?;
        diverged.stop()?;
        let path = diverged.data()?.join("snap/db");
        let mut database = fs::read(&path)?;
        for at in 0..database.len() {
            if database[at] == b't' && database[at..].starts_with(VALUE.as_bytes()) {
                database[at] = b'T';
            }
        }
        fs::write(path, database)?;
        demo.edit(json!({"paused": false}))?;
        demo.replaces(&diverged, Cause::Diverged)?;
        demo.condition(CONSISTENT, true, &["HashesEqual"])?;
        writer.verify().map(drop)
    })
}
