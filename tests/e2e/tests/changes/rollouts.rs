use anyhow::{Context, Result, ensure};
use quorate_core::Phase;
use quorate_core::condition::READY;
use quorate_e2e::api::DEPLOYMENTS;
use quorate_e2e::{HostedServer, MEMBERSHIP, Writer, scenario, throughout, until};
use serde_json::json;
use xtask::install::NAMESPACE;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

use crate::ROLLOUT;

#[test]
fn a_kube_apiserver_is_served_through_two_upgrades_and_a_downgrade() -> Result<()> {
    scenario("versions", |s| {
        let flag = "--experimental-watch-progress-notify-interval=5s";
        let demo = s.found(json!({"version": ETCD_3_5, "etcd": {"extraArgs": [flag]}}))?;
        let (voters, hosted, writer) =
            (demo.voters()?, HostedServer::start(s)?, Writer::busy(&demo)?);
        for version in [ETCD_3_6, ETCD_3_7, ETCD_3_6] {
            demo.goes_to(version)?;
            writer.saw_no_outage(version, ROLLOUT)?;
        }
        assert_eq!(demo.ready()?, voters);
        hosted.verify()?;
        writer.verify()?;

        demo.scale(4)?;
        demo.ready()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn a_downgrade_that_halts_can_be_reverted() -> Result<()> {
    scenario("revert", |s| {
        let demo = s.found(json!({"version": ETCD_3_7}))?;
        let (voters, writer) = (demo.voters()?, Writer::busy(&demo)?);
        demo.edit(json!({"version": ETCD_3_6, "image": "registry.invalid/etcd:none"}))?;
        demo.condition(READY, false, &["RolloutHalted", "ImagePullFailed"])?;
        demo.edit(json!({"version": ETCD_3_7, "image": null}))?;
        assert_eq!(demo.ready()?, voters);
        until("the data to be laid out for 3.7 again", || {
            let status = voters[0].dial()?.call(async |it| it.status().await)?;
            ensure!(status.storage_version() == "3.7.0", "it is for {}", status.storage_version());
            Ok(())
        })?;
        writer.saw_no_outage("a downgrade and its revert", 1)?;
        writer.verify().map(drop)
    })
}

#[test]
fn a_rollout_outlasts_its_controllers_and_nothing_else_restarts_a_member() -> Result<()> {
    scenario("rollout", |s| {
        let (controllers, demo) = (s.controllers()?, s.found(json!({}))?);
        let (voters, writer) = (demo.voters()?, Writer::busy(&demo)?);
        let rolls = |what: &str, change, meanwhile: &dyn Fn() -> Result<()>| {
            let before = demo.pods()?;
            demo.edit(change)?;
            meanwhile()?;
            assert_eq!(demo.ready()?, voters);
            let after = demo.pods()?;
            ensure!(before.iter().all(|(name, life)| after[name].0 != life.0), "{after:?}");
            writer.saw_no_outage(what, ROLLOUT).map(drop)
        };
        let resources = json!({"podTemplate": {"resources": {"requests": {"cpu": "20m"}}}});
        rolls("a change of resources", resources, &|| Ok(()))?;
        rolls("a restart", json!({"requests": {"restart": "1"}}), &|| {
            until("a member to be on its way", || demo.ledger()?.operation.context("none is"))?;
            controllers.kill_all()
        })?;

        let pods = demo.pods()?;
        demo.edit(json!({"requests": null, "tls": {"extraSANs": ["etcd.example.com"]}}))?;
        let image = "QUORATE_LAUNCHER_IMAGE";
        let system = s.api.in_namespace(NAMESPACE);
        let containers =
            system.get(DEPLOYMENTS, "member-pods")?["spec"]["template"]["spec"]["containers"]
                .take();
        let undo = s.on_exit(move || {
            let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
            system.patch(DEPLOYMENTS, "member-pods", &patch).map(drop)
        });
        s.lab.kubectl(&[
            "set",
            "env",
            "-n",
            NAMESPACE,
            "deployment/member-pods",
            &format!("{image}=quorate.invalid/next"),
        ])?;
        controllers.restart(MEMBERSHIP)?;
        demo.ready()?;
        throughout(8, "the members to stay", || {
            ensure!(demo.pods()? == pods, "one has restarted");
            Ok(())
        })?;
        undo.now()?;
        controllers.running()?;
        writer.saw_no_outage("another release of Quorate", 0)?;
        writer.verify().map(drop)
    })
}

#[test]
fn a_broken_member_is_the_first_to_get_a_change_and_the_rest_wait_for_it() -> Result<()> {
    scenario("broken", |s| {
        let demo = s.found(json!({"podTemplate": {"nodeSelector": s.room()?}}))?;
        let (voters, broken, writer) = (demo.voters()?, demo.follower()?, Writer::busy(&demo)?);
        let no_room = s.take_away_room()?;
        broken.delete_pod()?;
        demo.condition(READY, false, &["Unschedulable"])?;
        let others = || demo.pods().map(|mut pods| pods.remove(&broken.name).map(|_| pods));
        let before = others()?;

        demo.edit(json!({"etcd": {"extraArgs": ["--max-txn-ops=256"]}}))?;
        until("the broken member to have the change", || {
            let phase = demo.ledger()?.member(&broken.name).map(|record| record.phase);
            ensure!(phase == Some(Phase::Restarting) && others()?.is_some(), "it is {phase:?}");
            Ok(())
        })?;
        throughout(8, "the other two to stay", || {
            ensure!(others()? == before, "one has restarted");
            Ok(())
        })?;
        no_room.now()?;
        assert_eq!(demo.ready()?, voters);
        writer.saw_no_outage("a change with one member broken", ROLLOUT)?;
        writer.verify().map(drop)
    })
}
