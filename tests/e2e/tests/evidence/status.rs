//! What status, the plugin and `kubectl get` say.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{self, AVAILABLE, BACKUP_READY, DEGRADED, READY};
use quorate_core::{Cause, names};
use quorate_e2e::api::{CLUSTERS, text};
use quorate_e2e::{Background, MEMBERSHIP, Scenario, Undo, Writer, scenario, until};
use serde_json::json;
use xtask::process::Run;

/// Slows all Pods' traffic on a port.
fn throttle(s: &Scenario, port: u16) -> Result<Vec<Undo>> {
    let rules = ["sport", "dport"]
        .map(|end| format!("tcp {end} {port} meta length > 1000 limit rate over 3 mbytes/second"));
    s.lab.nodes().into_iter().map(|node| s.drop_packets(node, &rules)).collect()
}

#[test]
fn blocked_probes_leave_availability_unknown_and_a_recovery_refused() -> Result<()> {
    scenario("policy", |s| {
        let (controllers, demo) = (s.controllers()?, s.found(json!({}))?);
        let (writer, pods) = (Writer::start(&demo)?, demo.pods()?);
        let rule = |pod| {
            Ok(format!("ip saddr {} tcp dport {}", text(pod, "/status/podIP")?, names::CLIENT_PORT))
        };
        let probers = controllers.pods(MEMBERSHIP)?;
        let policy = s.drop_packets(
            controllers.node()?,
            &probers.iter().map(rule).collect::<Result<Vec<_>>>()?,
        )?;
        let message = demo.condition(AVAILABLE, None, &["Unreachable"])?;
        ensure!(message.contains("NetworkPolicy"), "{message}");
        s.plugin()?.refuses("recover demo --yes", "refuses a recovery")?;
        ensure!(demo.ledger()?.outage.is_none() && demo.events("QuorumLost")?.is_empty());
        policy.now()?;
        demo.ready()?;
        writer.is_undisturbed()?;
        ensure!(demo.pods()? == pods);
        Ok(())
    })
}

#[test]
fn a_snapshot_with_users_of_its_own_opens_to_the_new_client_secret() -> Result<()> {
    scenario("auth", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        let mut root = demo.leader()?.dial()?;
        root.put("key", "kept")?;
        root.call(async |it| it.user_add("root", "password", None).await)?;
        root.call(async |it| it.user_grant_role("root", "root").await)?;
        root.call(async |it| it.auth_enable().await)?;
        demo.snapshot("locked")?;
        let copy = s.create(
            "copy",
            json!({"replicas": 1, "bootstrap": {"restore": {"snapshot": "locked"}}}),
        )?;
        copy.ready()?;
        assert_eq!(until("the Service", || copy.dial()?.get("key"))?.as_deref(), Some("kept"));
        ensure!(
            demo.dial()?.get("key").is_err(),
            "the first cluster's users are not ours to change"
        );
        Ok(())
    })
}

#[test]
fn a_slow_replacement_shows_its_bytes_and_stays_degraded_until_it_votes() -> Result<()> {
    scenario("slow", |s| {
        let demo = s.found(json!({}))?;
        demo.dial()?.fill(0..60)?;
        let (lost, watched) = (demo.follower()?, demo.clone());
        let watch = Background::repeat(Duration::from_millis(200), move || {
            let ledger = watched.ledger()?;
            let is_degraded = condition::holds(&ledger.conditions, DEGRADED) == Some(true);
            ensure!(
                ledger.replicas == 3 || is_degraded,
                "it is not Degraded with {} voters",
                ledger.replicas
            );
            Ok(())
        });
        let slow = throttle(s, names::PEER_PORT)?;
        lost.wipe()?;
        lost.crash()?;
        demo.condemns(&lost, Cause::DataLost)?;
        until("some of the bytes", || {
            let message =
                condition::find(&demo.ledger()?.conditions, READY).context("none")?.message.clone();
            ensure!(
                message.contains("receiving the database") && !message.contains(": 0Mi"),
                "{message}"
            );
            eprintln!("{message}");
            Ok(())
        })?;
        slow.iter().try_for_each(Undo::now)?;
        demo.ready()?;
        watch.finish()
    })
}

#[test]
fn a_slow_founder_shows_its_bytes() -> Result<()> {
    scenario("founder", |s| {
        let demo = s.found(json!({"storage": {"medium": "Memory"}}))?;
        demo.dial()?.fill(0..60)?;
        demo.ready()?;
        demo.voters()?[1..].iter().try_for_each(|voter| voter.delete_pod())?;
        let outage = until("an outage", || demo.ledger()?.outage.context("there is none"))?;
        let slow = throttle(s, names::CLIENT_PORT)?;
        demo.edit(json!({"requests": {"recover": {"outage": outage}}}))?;
        demo.complains(READY, "is fetching the data to restore")?;
        slow.iter().try_for_each(Undo::now)?;
        demo.ready().map(drop)
    })
}

#[test]
fn a_full_volume_is_named_as_the_cause_of_an_outage() -> Result<()> {
    scenario("full", |s| {
        let demo =
            s.found(json!({"replicas": 1, "storage": {"medium": "Memory", "size": "512Mi"}}))?;
        let member = demo.leader()?;
        let uid = text(&member.pod()?, "/metadata/uid")?;
        let junk = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/data/junk");
        let fill = r#"fallocate -l "$(df --output=avail -B1 "${0%/*}" | tail -1)" "$0""#;
        member.node()?.command("sh")?.args(["-c", fill, &junk]).read()?;
        let mut etcd = member.dial()?;
        ensure!((0..64).any(|key| etcd.put(&key.to_string(), &"x".repeat(1 << 20)).is_err()));
        demo.complains(AVAILABLE, "no space left on device")?;
        ensure!(!demo.condition(AVAILABLE, false, &["QuorumLost"])?.contains("Bring back"));
        Ok(())
    })
}

#[test]
fn failing_backups_show_in_the_headline_the_exit_code_and_a_column() -> Result<()> {
    scenario("backups", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        s.plugin()?.ends(0, "status demo")?;
        demo.edit(json!({"backup": {"store": {"url": "s3://none", "secretName": "none"}}}))?;
        demo.ask_for_snapshot("fails")?;
        demo.complains(BACKUP_READY, "")?;
        ensure!(s.plugin()?.ends(3, "status demo")?.contains("demo: Ready, but backups fail"));
        let reason = condition::find(&demo.ledger()?.conditions, BACKUP_READY)
            .context("none")?
            .reason
            .clone();
        ensure!(s.kubectl(&["get", "etcdcluster", "demo"])?.contains(&reason));
        Ok(())
    })
}

#[test]
fn with_the_controllers_down_status_is_called_stale_and_a_new_cluster_is_in_progress() -> Result<()>
{
    scenario("stale", |s| {
        let (controllers, plugin) = (s.controllers()?, s.plugin()?);
        s.found(json!({"replicas": 1}))?;
        controllers.stop()?;
        let screen = until("the plugin to doubt", || plugin.ends(3, "status demo"))?;
        ensure!(screen.contains("demo: Unknown") && screen.contains("was shut down"), "{screen}");
        s.create("new", json!({}))?;

        let new = s.api.get(CLUSTERS, "new")?;
        ensure!(
            new["status"]["observedGeneration"] == 0 && new["metadata"]["generation"] == 1,
            "{new}"
        );
        Ok(())
    })
}
