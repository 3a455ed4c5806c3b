//! Snapshots on a volume claim, and one recovery. The long suite `backups` has the rest.

use std::fs;

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_core::condition::{BACKUP_READY, READY};
use quorate_e2e::api::CLUSTERS;
use quorate_e2e::scenario;
use serde_json::json;

use crate::admission::{accepts, editing, refused, rejects};

#[test]
fn a_damaged_snapshot_is_refused_and_a_sound_one_is_restored_once() -> Result<()> {
    scenario("restore", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        let written = demo.dial()?.put("key", "saved")?;
        let stored = demo.snapshot("first")?;
        ensure!(stored.revision >= written, "{stored:?} lacks revision {written}");
        demo.condition(BACKUP_READY, true, &["Stored"])?;
        let seen = demo.dial()?.put("key", "not saved")?;
        s.api.delete(CLUSTERS, "demo")?;

        let file = s.store_folder()?.join(&stored.file);
        let whole = fs::read(&file)?;
        fs::write(&file, &whole[..whole.len() / 2])?;
        let copy = s.create("copy", json!({"bootstrap": {"restore": {"snapshot": "first"}}}))?;
        copy.complains(READY, &format!("{}: it is truncated", stored.file))?;
        fs::write(&file, whole)?;
        copy.ready()?;
        assert_eq!(copy.dial()?.get("key")?.as_deref(), Some("saved"));
        copy.dial()?.has_moved_past(seen)?;
        let from = copy.get()?.backup().and_then(|it| it.restored_from.clone());
        assert_eq!(from, Some(stored.store.url_of(&stored.file)));

        copy.dial()?.put("key", "later")?;
        let member = copy.follower()?;
        member.wipe()?;
        member.delete_pod()?;
        copy.replaces(&member, Cause::DataLost)?;
        for voter in copy.voters()? {
            assert_eq!(voter.dial()?.get("key")?.as_deref(), Some("later"));
            ensure!(
                !voter.pod()?["spec"].to_string().contains("backups"),
                "{voter:?} holds the store"
            );
        }
        copy.raised_no_false_alarm()
    })
}

#[test]
fn a_store_alone_gives_a_log_from_which_a_prefix_is_rewound_and_which_verifies() -> Result<()> {
    scenario("rewind", |s| {
        let (demo, plugin) = (
            s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?,
            s.plugin()?,
        );
        demo.logs()?;
        demo.condition(BACKUP_READY, true, &["Stored"])?;
        let mut etcd = demo.dial()?;
        let then = etcd.put("/shop/price", "right")?;
        etcd.put("/shop/price", "wrong")?;
        etcd.put("/other", "stays")?;
        let said =
            plugin.ends(0, &format!("rewind demo --revision {then} --prefix /shop/ --yes"))?;
        ensure!(said.contains("0 keys were brought back, 1 reverted and 0 deleted"), said);
        assert_eq!(
            [etcd.get("/shop/price")?, etcd.get("/other")?].map(Option::unwrap),
            ["right", "stays"]
        );
        ensure!(plugin.ends(0, "verify demo")?.contains("its 2 keys have the hash"));
        demo.raised_no_false_alarm()
    })
}

#[test]
fn rejects_a_log_a_key_or_a_moment_that_cannot_work() -> Result<()> {
    let (store, key) = (json!({"url": "pvc://claim"}), format!("age1{}", "q".repeat(58)));
    let at = "2027-01-05T10:15:00+01:00";
    accepts(
        json!({"backup": {"store": store, "encryption": {"recipients": [key]}}, "bootstrap": {"restore": {"store": store, "at": at}}}),
    )?;
    for (spec, message) in [
        (json!({"backup": {"store": store, "continuous": {"interval": "0s"}}}), "at least 1s"),
        (json!({"backup": {"store": store, "continuous": {"interval": "2h"}}}), "at most 1h"),
        (
            json!({"backup": {"store": store, "encryption": {"recipients": ["AGE-SECRET-KEY-1QQ"]}}}),
            "must be a public key",
        ),
        (
            json!({"backup": {"store": store, "encryption": {"recipients": [key]}, "verify": {"schedule": "@daily"}}}),
            "verify has to open",
        ),
        (json!({"backup": {"store": store, "verify": {"schedule": "0 25 * * *"}}}), "hour must be"),
        (json!({"bootstrap": {"restore": {"snapshot": "s", "at": at}}}), "only one moment"),
        (json!({"bootstrap": {"restore": {"store": store, "at": at, "revision": 5}}}), "not both"),
        (
            json!({"bootstrap": {"restore": {"store": store, "at": "2027-01-05 10:15"}}}),
            "date-time",
        ),
        (json!({"requests": {"rewind": {"ticket": "t"}}}), "give one of"),
    ] {
        rejects(spec, message)?;
    }
    Ok(())
}

#[test]
fn rejects_a_store_or_a_restore_that_cannot_work() -> Result<()> {
    for (store, message) in [
        (json!({"url": "pvc://claim/../other"}), "url must be"),
        (json!({"url": "file:///etc"}), "url must be"),
        (json!({"url": "s3://bucket"}), "needs credentials"),
        (json!({"url": "node://n1/etc"}), "only for static pods"),
        (json!({"url": "s3://b", "secretName": "s", "endpoint": "http://a:b@host"}), "no password"),
    ] {
        rejects(json!({"backup": {"store": store}}), message)?;
        rejects(json!({"bootstrap": {"restore": {"store": store}}}), message)?;
    }
    let store = json!({"url": "pvc://claim"});

    rejects(json!({"bootstrap": {"restore": {}}}), "name a snapshot")?;
    rejects(json!({"bootstrap": {"restore": {"store": store, "file": "../x"}}}), "no folder")?;
    editing(json!({}), |edit| {
        refused(edit(json!({"bootstrap": {"restore": {"snapshot": "s"}}})), "never overwrites")
    })
}

#[test]
fn one_request_rebuilds_from_the_only_volume_that_is_left() -> Result<()> {
    scenario("recover", |s| {
        let demo = s.found(json!({}))?;
        let (voters, before) = (demo.voters()?, demo.ledger()?.cluster_id);
        let recover = |outage| json!({"spec": {"requests": {"recover": {"outage": outage}}}});
        refused(s.api.patch(CLUSTERS, "demo", &recover("early")), "only while there is no quorum")?;
        let credentials = demo.client_credentials()?;
        let seen = voters[2].dial()?.put("key", "survives")?;

        demo.lose(&voters[..2])?;
        s.follow_runbook("status.outage")?;
        let report = s.follow_runbook("recovery.message")?;
        ensure!(report.contains(&format!("Rebuilt from the data of {}", voters[2].name)), report);
        for voter in demo.ready()? {
            assert_eq!(voter.dial_as(&credentials)?.get("key")?.as_deref(), Some("survives"));
        }
        demo.dial()?.has_moved_past(seen)?;
        assert_ne!(demo.ledger()?.cluster_id, before);
        demo.has_claims(&voters.iter().collect::<Vec<_>>())?;
        demo.raised_no_false_alarm()
    })
}
