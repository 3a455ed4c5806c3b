//! Hibernating, pausing and deleting.

use anyhow::{Context, Result, ensure};
use quorate_core::condition::{AVAILABLE, READY};
use quorate_core::{labels, names};
use quorate_e2e::api::{BUDGETS, CLAIMS, CLUSTERS, CONFIG_MAPS, MEMBERS, PODS, SECRETS, SERVICES};
use quorate_e2e::{Cluster, Writer, scenario, throughout, until};
use serde_json::json;

#[test]
fn makes_nothing_at_0_is_founded_on_scale_up_hibernates_and_resumes() -> Result<()> {
    scenario("hibernate", |s| {
        let demo = s.create("demo", json!({"replicas": 0}))?;
        demo.condition(AVAILABLE, false, &["Hibernated"])?;
        for kind in [MEMBERS, PODS, CLAIMS, SECRETS, SERVICES, CONFIG_MAPS, BUDGETS] {
            assert_eq!(s.api.names(kind, &demo.selector())?, [""; 0], "{kind:?}");
        }
        demo.scale(3)?;
        let (voters, id) = (demo.ready()?, demo.ledger()?.cluster_id);
        let writer = Writer::start(&demo)?;

        demo.edit(json!({"replicas": 0, "healing": {"grace": "5s"}}))?;
        demo.condition(AVAILABLE, false, &["Hibernated"])?;
        s.api.none_left(PODS, "")?;
        let message = demo.condition(AVAILABLE, false, &["Hibernated"])?;
        ensure!(voters.iter().all(|it| message.contains(&it.name)), "not each claim: {message}");
        throughout(7, "a stop that outlasts the grace", || {
            let members = demo.ledger()?.members;
            ensure!(members.iter().all(|it| it.cause.is_none()), "taken for a loss: {members:?}");
            Ok(())
        })?;
        demo.has_claims(&[])?;

        demo.edit(json!({"replicas": 3, "healing": {"grace": "5m"}}))?;
        assert_eq!((demo.ready()?, demo.ledger()?.cluster_id), (voters, id));
        writer.verify().map(drop)
    })
}

#[test]
fn a_paused_cluster_is_observed_and_not_changed() -> Result<()> {
    scenario("paused", |s| {
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);
        let stopped = demo.follower()?;
        stopped.stop()?;
        s.api.delete(CONFIG_MAPS, "demo-endpoints")?;
        demo.edit(json!({"replicas": 1, "healing": {"grace": "5s"}}))?;
        demo.condition(READY, false, &["Paused"])?;
        until("status to count two healthy voters", || {
            ensure!(demo.ledger()?.ready_replicas == 2, "it does not");
            Ok(())
        })?;
        let pods = demo.pods()?;
        throughout(7, "a pause that outlasts the grace", || {
            ensure!(demo.voters()? == voters && demo.pods()? == pods, "the members changed");
            ensure!(s.api.find(CONFIG_MAPS, "demo-endpoints")?.is_none(), "it was made again");
            Ok(())
        })?;
        assert_eq!(pods.len(), 2);

        demo.edit(json!({"paused": false, "replicas": 3, "healing": {"grace": "5m"}}))?;
        assert_eq!(demo.ready()?, voters);
        s.api.get(CONFIG_MAPS, "demo-endpoints")?;
        writer.verify().map(drop)
    })
}

#[test]
fn deleting_follows_when_deleted_and_a_namesake_resumes_the_old_data() -> Result<()> {
    scenario("delete", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let member = demo.leader()?;
        member.dial()?.put("old", "data")?;
        let incarnation = demo.get()?.incarnation().context("no incarnation")?.to_owned();
        let (ca, id) = (names::ca_secret("demo", &incarnation), demo.ledger()?.cluster_id);
        let label = |kind, name: &str, key: &str, value: Option<&str>| {
            s.api.patch(kind, name, &json!({"metadata": {"labels": {key: value}}}))
        };
        let only_the_old_data_and_ca_are_left = || {
            s.api.delete(CLUSTERS, "demo")?;
            s.api.gone(CLUSTERS, "demo")?;
            for kind in [MEMBERS, PODS, SERVICES, CONFIG_MAPS, BUDGETS, CLAIMS, SECRETS] {
                s.api.none_left(kind, &format!("{},!{}", demo.selector(), labels::RELEASED))?;
            }
            assert_eq!(s.api.names(CLAIMS, "")?, [member.name.as_str()]);
            assert_eq!(s.api.names(SECRETS, "")?, [ca.as_str()]);
            ensure!(member.data()?.join("snap/db").is_file(), "the data is gone");
            Ok(())
        };
        only_the_old_data_and_ca_are_left()?;

        s.found(json!({"replicas": 1}))?;
        assert_eq!((demo.voters()?, demo.ledger()?.cluster_id), (vec![member.clone()], id));
        assert_eq!(member.dial()?.get("old")?.as_deref(), Some("data"));
        s.api.none_left(CLAIMS, labels::RELEASED)?;
        only_the_old_data_and_ca_are_left()?;

        let spec = json!({"replicas": 1, "storage": {"whenDeleted": "Delete"}});
        let mut manifest = Cluster::manifest("demo", spec);
        manifest["metadata"]["labels"] = json!({labels::INCARNATION: "neverexisted"});
        s.api.create(CLUSTERS, &manifest)?;
        demo.condition(READY, false, &["NothingToRecover"])?;
        assert_eq!(s.api.names(MEMBERS, "")?, [""; 0]);
        label(CLAIMS, &member.name, labels::SET_ASIDE, Some("true"))?;
        label(CLUSTERS, "demo", labels::INCARNATION, None)?;
        assert_eq!(demo.ready()?[0].dial()?.get("old")?, None);
        only_the_old_data_and_ca_are_left()
    })
}

#[test]
fn deleting_a_cluster_that_never_started_does_not_hang() -> Result<()> {
    scenario("stillborn", |s| {
        let storage = json!({"storageClassName": "none", "whenDeleted": "Delete"});
        let demo = s.create("demo", json!({"storage": storage}))?;
        demo.condition(READY, false, &["StorageUnavailable"])?;
        s.kubectl(&["delete", "etcdcluster", "demo", "--cascade=foreground", "--timeout=3m"])?;
        [MEMBERS, PODS, CLAIMS, SECRETS].into_iter().try_for_each(|kind| s.api.none_left(kind, ""))
    })
}
