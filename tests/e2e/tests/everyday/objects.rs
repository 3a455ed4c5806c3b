//! Data outlives its objects.

use anyhow::{Context, Result, ensure};
use quorate_core::{condition::READY, labels};
use quorate_e2e::api::{CLAIMS, CLUSTERS, MEMBERS, PODS, SECRETS, SERVICES};
use quorate_e2e::{Scenario, Writer, scenario, until};
use serde_json::json;

fn delete(s: &Scenario, cascade: &str) -> Result<()> {
    let cascade = format!("--cascade={cascade}");
    s.kubectl(&["delete", "etcdcluster", "demo", &cascade, "--timeout=3m"]).map(drop)
}

#[test]
fn a_cluster_that_is_deleted_and_applied_again_has_its_data_and_its_clients() -> Result<()> {
    scenario("again", |s| {
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);
        for cascade in ["background", "foreground", "orphan"] {
            delete(s, cascade)?;
            assert_eq!(s.found(json!({}))?.voters()?, voters, "{cascade}");
            writer.progresses()?;
        }

        delete(s, "background")?;
        s.api.delete(CLAIMS, &voters[0].name)?;
        s.api.gone(CLAIMS, &voters[0].name)?;
        let healed = s.found(json!({}))?.voters()?;
        let kept = voters.iter().filter(|voter| healed.contains(voter));
        assert_eq!(kept.cloned().collect::<Vec<_>>(), voters[1..]);
        writer.verify().map(drop)
    })
}

#[test]
fn with_a_choice_of_data_it_waits_until_one_is_named() -> Result<()> {
    scenario("choice", |s| {
        let mut lives = Vec::new();
        for value in ["first", "second"] {
            let demo = s.found(json!({"replicas": 1}))?;
            let mut etcd = demo.leader()?.dial()?;
            assert_eq!(etcd.get("life")?, None);
            etcd.put("life", value)?;
            lives.push(demo.get()?.incarnation().context("no incarnation")?.to_owned());
            delete(s, "background")?;
            let aside = format!("{}=true", labels::SET_ASIDE);
            s.kubectl(&["label", "pvc,etcdmember", "-l", &demo.selector(), &aside])?;
        }
        s.kubectl(&["label", "pvc", "--all", &format!("{}-", labels::SET_ASIDE)])?;

        let demo = s.create("demo", json!({"replicas": 1}))?;
        let message = demo.condition(READY, false, &["OldVolumes"])?;
        ensure!(lives.iter().all(|life| message.contains(life)), "not each life: {message}");
        s.api.none_left(SERVICES, "")?;
        s.api.patch(
            CLUSTERS,
            "demo",
            &json!({"metadata": {"labels": {labels::INCARNATION: lives[0]}}}),
        )?;
        assert_eq!(demo.ready()?[0].dial()?.get("life")?.as_deref(), Some("first"));
        Ok(())
    })
}

#[test]
fn members_in_memory_outlive_a_foreground_deletion_and_an_orphaning() -> Result<()> {
    scenario("cascade", |s| {
        let spec = json!({"storage": {"medium": "Memory", "whenDeleted": "Delete"}});
        let demo = s.found(spec.clone())?;
        let (old, writer) = (demo.voters()?, Writer::start(&demo)?);
        s.kubectl(&["delete", "etcdmembers", "--all", "--cascade=foreground", "--timeout=5m"])?;
        let new = demo.ready()?;
        ensure!(new.iter().all(|voter| !old.contains(voter)), "{old:?} became {new:?}");
        old.iter().try_for_each(|member| s.api.gone(SERVICES, &member.name))?;

        let pods = demo.pods()?;
        delete(s, "orphan")?;
        assert_eq!(s.found(spec)?.pods()?, pods);
        writer.verify()?;
        delete(s, "background")?;
        [MEMBERS, PODS, SERVICES].into_iter().try_for_each(|kind| s.api.none_left(kind, ""))
    })
}

#[test]
fn nothing_without_an_owner_has_the_label_by_which_argo_cd_prunes() -> Result<()> {
    scenario("prune", |s| {
        let member = s.found(json!({"replicas": 1}))?.leader()?;
        let none_would_be_pruned = || {
            for kind in [CLAIMS, SECRETS, SERVICES, PODS, MEMBERS] {
                for object in s.api.list(kind, labels::INSTANCE)? {
                    let meta = &object["metadata"];
                    ensure!(meta["ownerReferences"].is_array(), "{kind:?} {} would", meta["name"]);
                }
            }
            Ok(())
        };
        none_would_be_pruned()?;
        delete(s, "background")?;
        s.api.patch(
            CLAIMS,
            &member.name,
            &json!({"metadata": {"labels": {labels::INSTANCE: "demo"}}}),
        )?;
        until("an earlier release's claim to lose the label", none_would_be_pruned)
    })
}
