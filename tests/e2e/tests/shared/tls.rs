//! Who is let in.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::READY;
use quorate_core::names::{self, METRICS_PORT, PEER_PORT, secret_key as key};
use quorate_e2e::api::{CLUSTERS, SECRETS};
use quorate_e2e::etcd::{Credentials, Etcd};
use quorate_e2e::{Cluster, Member, Scenario, Writer, new_ca, scenario, throughout, until};
use serde_json::json;
use xtask::process::Run;

/// A GET from a port of a member's Pod, which must prove that it is that member.
fn https(
    s: &Scenario,
    member: &Member,
    port: u16,
    path: &str,
    as_: &Credentials,
) -> Result<String> {
    let (folder, mut curl) = (tempfile::tempdir()?, s.lab.command("curl")?);
    let identity = as_.identity.iter().flat_map(|it| [("cert", &it.0), ("key", &it.1)]);
    for (flag, pem) in identity.chain([("cacert", &as_.ca)]) {
        fs::write(folder.path().join(flag), pem)?;
        curl.arg(format!("--{flag}")).arg(folder.path().join(flag));
    }
    let host = member.host();
    // The peer port offers HTTP/2 in its handshake, and then hangs up on it.
    curl.args(["--http1.1", "--fail", "--silent", "--show-error", "--max-time", "10", "--resolve"])
        .arg(format!("{host}:{port}:{}", member.address()?))
        .arg(format!("https://{host}:{port}{path}"))
        .read()
}

fn a_client_cannot_act_as_a_peer(s: &Scenario, cluster: &Cluster) -> Result<()> {
    let member = cluster.leader()?;
    let keys = [key::PEER_CA, key::PEER_CERT, key::PEER_KEY];
    let peer = Credentials::from_keys(&s.api, &names::member_secret(&member.name), keys)?;
    https(s, &member, PEER_PORT, "/members", &peer)?;
    for client in [cluster.client_credentials()?, cluster.root_credentials()?] {
        let client = Credentials { ca: peer.ca.clone(), ..client };
        let answer = https(s, &member, PEER_PORT, "/members", &client);
        ensure!(answer.is_err(), "the peer port let a client in: {answer:?}");
    }
    Ok(())
}

#[test]
fn refuses_no_certificate_a_foreign_or_an_expired_one_and_renews_its_own_without_a_restart()
-> Result<()> {
    scenario("clients", |s| {
        let other = s.create("other", json!({"replicas": 1}))?;
        let demo = s.found(json!({"replicas": 1, "tls": {"certificateLifetime": "2m"}}))?;
        let pods = demo.pods()?;
        other.ready()?;
        let (host, ours) = (demo.client_host(), demo.client_credentials()?);
        let put = |identity| {
            let credentials = Credentials { ca: ours.ca.clone(), identity };
            Etcd::dial(&host, &host, &credentials)?.put("key", "value")
        };
        until("its own client to be let in", || put(ours.identity.clone()))?;
        ensure!(put(None).is_err(), "a client without a certificate was let in");
        for foreign in [other.client_credentials()?, other.root_credentials()?] {
            ensure!(put(foreign.identity).is_err(), "another cluster's client was let in");
        }
        put(ours.identity.clone())?;
        a_client_cannot_act_as_a_peer(s, &demo)?;
        s.api.delete(CLUSTERS, &other.name)?;

        // The member's first certificate is as old as the client's, and each call shakes hands anew.
        throughout(125, "a whole lifetime", || {
            let put = || demo.dial()?.put("key", "value");
            put().or_else(|_| put()).map(drop)
        })?;
        ensure!(put(ours.identity.clone()).is_err(), "the first certificate has not expired");
        assert_eq!((demo.ready()?.len(), demo.pods()?), (1, pods));
        Ok(())
    })
}

#[test]
fn long_waits_for_the_users_own_ca_signs_with_it_and_serves_metrics_over_tls() -> Result<()> {
    scenario("own-ca", |s| {
        let tls =
            json!({"caSecretName": "own-ca", "metrics": true, "extraSANs": ["etcd.example.com"]});
        let demo = s.create("demo", json!({"tls": tls}))?;
        let message = demo.condition(READY, false, &["SecretMissing"])?;
        ensure!(message.contains("own-ca"), "Ready does not name the Secret: {message}");
        let junk = json!({key::CERT: "junk", key::KEY: "junk"});
        s.api.create(SECRETS, &json!({"metadata": {"name": "own-ca"}, "stringData": junk}))?;
        demo.condition(READY, false, &["InvalidCA"])?;

        let data = new_ca(|_| ())?;
        s.api.patch(SECRETS, "own-ca", &json!({"stringData": data}))?;
        demo.ready()?;

        let ca = data[key::CERT].as_str().context("no CA")?.into();
        let client = Credentials { ca, ..demo.client_credentials()? };
        Writer::start_with(&demo, &client, Duration::from_millis(100))?.verify()?;
        Etcd::dial(&demo.client_host(), "etcd.example.com", &client)?.get("key")?;
        a_client_cannot_act_as_a_peer(s, &demo)?;
        let metrics = https(s, &demo.leader()?, METRICS_PORT, "/metrics", &client)?;
        ensure!(metrics.contains("etcd_server_has_leader 1"), "these are no metrics: {metrics}");

        s.api.delete(SECRETS, "own-ca")?;
        demo.condition(READY, false, &["SecretMissing"])?;
        demo.lose_ca()?;
        demo.scale(4)?;
        until("a joiner", || demo.ledger()?.pending.joining.pop().context("there is none"))?;
        let mut etcd = demo.leader()?.dial()?;
        throughout(6, "a joiner without certificates", || {
            let listed = etcd.members()?;
            ensure!(listed.len() == 3, "etcd lists {listed:?}");
            Ok(())
        })?;
        s.api.create(SECRETS, &json!({"metadata": {"name": "own-ca"}, "stringData": data}))?;
        demo.ready().map(drop)
    })
}

#[test]
fn keeps_working_when_the_user_turns_on_etcds_own_auth() -> Result<()> {
    scenario("auth", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let mut etcd = demo.leader()?.dial()?;
        let no_password = etcd_client::UserAddOptions::new().with_no_pwd();
        etcd.call(async |it| it.user_add("root", "", Some(no_password)).await)?;
        etcd.call(async |it| it.role_add("root").await)?;
        etcd.call(async |it| it.user_grant_role("root", "root").await)?;
        etcd.call(async |it| it.auth_enable().await)?;
        let writer =
            Writer::start_with(&demo, &demo.root_credentials()?, Duration::from_millis(100))?;
        let denied = demo.dial()?.put("key", "value").map_err(|error| format!("{error:#}"));
        ensure!(denied.as_ref().is_err_and(|it| it.contains("permission denied")), "{denied:?}");

        for replicas in [3, 1] {
            demo.scale(replicas)?;
            demo.ready()?;
        }
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}
