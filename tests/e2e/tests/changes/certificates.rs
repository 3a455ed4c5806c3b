use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use quorate_core::RotationStage::{Dropping, Overlapping, Trusting};
use quorate_core::condition::READY;
use quorate_core::names;
use quorate_e2e::api::{PODS, SECRETS};
use quorate_e2e::{HostedServer, Writer, new_ca, scenario, throughout, until};
use serde_json::json;

use crate::ROLLOUT;

#[test]
fn a_kube_apiserver_is_served_through_a_rotation_whose_controllers_die_in_each_stage() -> Result<()>
{
    scenario("rotation", |s| {
        let (controllers, demo) = (s.controllers()?, s.found(json!({}))?);
        let (voters, old) = (demo.voters()?, demo.client_credentials()?);
        let (hosted, writer) = (HostedServer::start(s)?, Writer::busy(&demo)?);
        let kill_in = |stage| {
            demo.reaches(Some(stage))?;
            until("a member to be on its way", || demo.ledger()?.operation.context("none is"))?;
            controllers.kill_all()
        };

        demo.edit(json!({"requests": {"rotateCA": "1"}}))?;
        kill_in(Trusting)?;
        kill_in(Overlapping)?;
        demo.ready()?;
        writer.saw_no_outage("a rotation up to its overlap", 2 * ROLLOUT)?;

        hosted.stop()?;
        let hosted = HostedServer::start(s)?;
        writer.reload()?;
        demo.edit(json!({"tls": {"caOverlap": "0s"}}))?;
        kill_in(Dropping)?;
        demo.reaches(None)?;
        assert_eq!(demo.ready()?, voters);
        writer.saw_no_outage("the rest of a rotation", ROLLOUT)?;
        demo.refuses(&old)?;
        hosted.verify()?;
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn members_in_memory_follow_a_users_ca_that_is_replaced_in_its_secret() -> Result<()> {
    scenario("replaced-ca", |s| {
        s.api
            .create(SECRETS, &json!({"metadata": {"name": "ca"}, "stringData": new_ca(|_| ())?}))?;
        let demo =
            s.found(json!({"storage": {"medium": "Memory"}, "tls": {"caSecretName": "ca"}}))?;
        let (old, writer) = (demo.client_credentials()?, Writer::busy(&demo)?);

        s.api.patch(SECRETS, "ca", &json!({"stringData": new_ca(|_| ())?}))?;
        demo.reaches(Some(Overlapping))?;
        demo.ready()?;
        writer.reload()?;
        demo.edit(json!({"tls": {"caOverlap": "0s"}}))?;
        demo.reaches(None)?;
        demo.ready()?;
        writer.saw_no_outage("a rotation in memory", 3 * ROLLOUT)?;
        demo.refuses(&old)?;
        writer.verify().map(drop)
    })
}

#[test]
fn leaves_of_two_minutes_are_renewed_with_no_restart_and_deleted_ones_are_made_again() -> Result<()>
{
    scenario("leaves", |s| {
        let demo = s.found(json!({"tls": {"certificateLifetime": "2m"}}))?;
        let (pods, first, writer) =
            (demo.pods()?, demo.client_credentials()?, Writer::busy(&demo)?);
        throughout(125, "a whole lifetime", || writer.reload())?;
        demo.ready()?;
        demo.refuses(&first)?;
        for name in [names::client_secret("demo"), names::member_secret(&demo.leader()?.name)] {
            s.api.delete(SECRETS, &name)?;
            until(&format!("{name} to be back"), || s.api.get(SECRETS, &name))?;
        }
        assert_eq!(demo.pods()?, pods);
        writer.saw_no_outage("renewals", 0)?;
        writer.verify().map(drop)
    })
}

#[test]
fn a_lost_ca_is_not_replaced_while_members_serve_and_works_again_once_it_is_back() -> Result<()> {
    scenario("lost-ca", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let name = demo.ca_secret()?;
        let (data, old) = (s.api.get(SECRETS, &name)?["data"].take(), demo.client_credentials()?);
        demo.lose_ca()?;
        demo.edit(json!({"requests": {"rotateCA": "1"}, "tls": {"caOverlap": "0s"}}))?;
        demo.condition(READY, false, &["SecretMissing"])?;
        ensure!(s.api.find(SECRETS, &name)?.is_none(), "another CA was made");
        demo.dial()?.put("key", "value")?;

        s.api.create(SECRETS, &json!({"metadata": {"name": name}, "data": data}))?;
        demo.ready()?;
        demo.refuses(&old)
    })
}

#[test]
fn a_ca_and_its_leaves_that_expired_are_replaced_whether_the_members_ran_or_not() -> Result<()> {
    scenario("expired", |s| {
        let end = SystemTime::now() + Duration::from_secs(60);
        let brief = new_ca(|it| it.not_after = end.into())?;
        s.api.create(SECRETS, &json!({"metadata": {"name": "ca"}, "stringData": brief}))?;
        let spec = json!({"tls": {"caSecretName": "ca"}});
        let clusters = [s.create("off", spec.clone())?, s.create("on", spec)?];
        for cluster in &clusters {
            cluster.ready()?;
            until("a write", || cluster.dial()?.put("key", "kept"))?;
        }
        let [off, on] = &clusters;
        off.scale(0)?;
        s.api.none_left(PODS, &off.selector())?;
        until("the CA to have expired", || on.tls()?.problem.context("there is no problem"))?;

        s.api.patch(SECRETS, "ca", &json!({"stringData": new_ca(|_| ())?}))?;
        off.scale(3)?;
        for cluster in &clusters {
            assert_eq!(cluster.ready()?[0].dial()?.get("key")?.as_deref(), Some("kept"));
        }
        Ok(())
    })
}
