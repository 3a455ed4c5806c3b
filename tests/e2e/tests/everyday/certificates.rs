//! Certificates outlive a deleted CA and a long pause.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use quorate_core::RotationStage::Overlapping;
use quorate_core::condition::READY;
use quorate_core::labels::{self, INSTANCE};
use quorate_core::{Cause, names};
use quorate_e2e::api::{CLUSTERS, MEMBERS, NAMESPACES, PODS, SECRETS, text};
use quorate_e2e::etcd::{Credentials, Etcd};
use quorate_e2e::{Cluster, Scenario, Writer, new_ca, scenario, throughout, until};
use serde_json::{Value, json};

/// A new connection of a client that has not loaded its Secret again.
fn read_as(cluster: &Cluster, credentials: &Credentials) -> Result<()> {
    let host = cluster.client_host();
    let value = Etcd::dial(&host, &host, credentials)?.get("key")?;
    ensure!(value.as_deref() == Some("kept"), "the value is {value:?}");
    Ok(())
}

/// As a backup tool restores it: with its finalizers and stale owners, and no UID or status.
fn restored(mut object: Value) -> Value {
    for field in ["uid", "resourceVersion", "managedFields", "namespace"] {
        object["metadata"][field] = Value::Null;
    }
    object["status"] = Value::Null;
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Deletes the cluster and its CA, and returns copies of both.
fn leave_only_the_claims(s: &Scenario, demo: &Cluster) -> Result<[Value; 2]> {
    let name = demo.ca_secret()?;
    let copies = [s.api.get(CLUSTERS, &demo.name)?, s.api.get(SECRETS, &name)?];
    s.api.delete(CLUSTERS, &demo.name)?;
    s.api.gone(CLUSTERS, &demo.name)?;
    s.api.delete(SECRETS, &name)?;
    [MEMBERS, PODS, SECRETS].into_iter().try_for_each(|kind| s.api.none_left(kind, ""))?;
    Ok(copies.map(restored))
}

#[test]
fn a_wiped_member_is_replaced_after_the_ca_and_then_every_secret_is_deleted() -> Result<()> {
    scenario("deleted-ca", |s| {
        let (controllers, demo) = (s.controllers()?, s.found(json!({}))?);
        let (name, old) = (demo.ca_secret()?, demo.client_credentials()?);
        let (ca, writer) = (s.api.get(SECRETS, &name)?, Writer::start(&demo)?);
        until("a write", || demo.dial()?.put("key", "kept"))?;
        s.kubectl(&["delete", "secret", &name, "--timeout=3m"])?;
        demo.event("CASecretRestored")?;
        s.api.gone(SECRETS, &format!("{name}-spare"))?;

        let outage = controllers.stop()?;
        s.kubectl(&["delete", "secrets", "--all", "--wait=false"])?;
        outage.now()?;
        let member = demo.follower()?;
        member.wipe()?;
        member.delete_pod()?;
        demo.replaces(&member, Cause::DataLost)?;

        let again = s.api.get(SECRETS, &name)?;
        assert_eq!(again["data"], ca["data"]);
        assert_eq!(again["metadata"]["deletionTimestamp"], Value::Null);
        for voter in demo.voters()? {
            assert_eq!(voter.dial_as(&old)?.get("key")?.as_deref(), Some("kept"));
        }
        writer.verify().map(drop)
    })
}

#[test]
fn a_ca_is_taken_up_again_whether_it_was_retained_or_is_restored_last() -> Result<()> {
    scenario("returning-ca", |s| {
        let demo = s.found(json!({"replicas": 1, "storage": {"whenDeleted": "Delete"}}))?;
        let (name, old) = (demo.ca_secret()?, demo.client_credentials()?);
        until("a write", || demo.dial()?.put("key", "kept"))?;
        let sheds_the_instance_label = || {
            s.api.patch(SECRETS, &name, &json!({"metadata": {"labels": {INSTANCE: "demo"}}}))?;
            s.api.none_left(SECRETS, &format!("{INSTANCE},{}", labels::RELEASED))
        };

        s.kubectl(&["delete", "etcdcluster", "demo", "--cascade=orphan", "--timeout=3m"])?;
        text(&s.api.get(SECRETS, &name)?, "/metadata/labels/quorate.dev~1released")?;
        sheds_the_instance_label()?;
        s.found(json!({"replicas": 1}))?;
        s.api.none_left(SECRETS, labels::RELEASED)?;
        until("the old client to be served", || read_as(&demo, &old))?;

        let leaf = restored(s.api.get(SECRETS, &names::client_secret("demo"))?);
        let [cluster, ca] = leave_only_the_claims(s, &demo)?;
        s.api.create(CLUSTERS, &cluster)?;
        s.api.create(SECRETS, &leaf)?;
        demo.condition(READY, false, &["SecretMissing"])?;
        s.api.create(SECRETS, &ca)?;
        demo.ready()?;
        until("the old client to be served", || read_as(&demo, &old))
    })
}

#[test]
fn kept_data_serves_with_a_new_ca_and_goes_back_to_the_old_one_when_that_turns_up() -> Result<()> {
    scenario("stand-in", |s| {
        let demo = s.found(json!({"tls": {"caOverlap": "0s"}}))?;
        let (old, trusted) = (demo.client_credentials()?, demo.tls()?.ca_fingerprint);
        until("a write", || demo.dial()?.put("key", "kept"))?;
        let [cluster, ca] = leave_only_the_claims(s, &demo)?;

        s.api.create(CLUSTERS, &cluster)?;
        demo.event("CALost")?;
        demo.ready()?;
        until("a new client to be served", || read_as(&demo, &demo.client_credentials()?))?;
        ensure!(read_as(&demo, &old).is_err(), "the lost CA's client was served");

        s.api.create(SECRETS, &ca)?;
        until("the old CA to be the only one", || {
            ensure!(demo.is_in_stage(None)?.ca_fingerprint == trusted, "it is another");
            Ok(())
        })?;
        demo.ready()?;
        until("the old client to be served", || read_as(&demo, &old))
    })
}

#[test]
fn a_namespace_goes_with_a_live_cluster_and_with_a_ca_that_has_none() -> Result<()> {
    scenario("held-ca", |s| {
        let other = s.api.in_namespace(&format!("{}-copy", s.namespace()));
        let demo = s.found(json!({"replicas": 1}))?;
        s.api.create(NAMESPACES, &json!({"metadata": {"name": other.namespace()}}))?;
        other.create(SECRETS, &restored(s.api.get(SECRETS, &demo.ca_secret()?)?))?;
        let namespaces = [other.namespace(), s.namespace()];
        namespaces.iter().try_for_each(|name| s.api.delete(NAMESPACES, name))?;
        namespaces.iter().try_for_each(|name| s.api.gone(NAMESPACES, name))
    })
}

#[test]
fn a_pause_outlasts_the_certificates_and_a_renewed_ca_is_kept_until_it_nearly_expires() -> Result<()>
{
    scenario("long-pause", |s| {
        let day = Duration::from_secs(24 * 3600);
        let end = SystemTime::now() + 1000 * day;
        let worn = new_ca(|it| it.not_after = end.into())?;
        s.api.create(SECRETS, &json!({"metadata": {"name": "ca"}, "stringData": worn}))?;
        let tls = json!({"caSecretName": "ca", "certificateLifetime": "2m", "caOverlap": "0s"});
        let demo = s.found(json!({"replicas": 1, "tls": tls}))?;
        let first = demo.client_credentials()?;
        until("a write", || demo.dial()?.put("key", "kept"))?;

        demo.edit(json!({"paused": true}))?;
        throughout(125, "a whole lifetime", || {
            let read = || read_as(&demo, &demo.client_credentials()?);
            read().or_else(|_| read())
        })?;
        ensure!(read_as(&demo, &first).is_err(), "the first certificate has not expired");

        let before = demo.tls()?.client_not_after;
        demo.edit(json!({"paused": false, "tls": {"certificateLifetime": "24h"}}))?;
        until("a lasting certificate", || {
            let after = demo.tls()?.client_not_after.context("there is none")?.0;
            let gain = after.as_second() - before.as_ref().map_or(0, |it| it.0.as_second());
            ensure!(gain > 3600, "it ends at {after}");
            Ok(())
        })?;
        let old = demo.client_credentials()?;
        s.api.patch(SECRETS, "ca", &json!({"stringData": new_ca(|_| ())?}))?;
        let rotation = demo.reaches(Some(Overlapping))?.rotation.context("no rotation")?;
        let dropped = SystemTime::from(rotation.overlap_until.context("no end")?.0);
        ensure!(dropped > end - 101 * day, "the old CA is dropped at {dropped:?}");
        demo.ready()?;
        until("the old client to be served", || read_as(&demo, &old))
    })
}
