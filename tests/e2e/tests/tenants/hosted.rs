//! What the manual gives to hosted control planes. The tests play each one's part towards etcd.

use anyhow::{Context, Result};
use etcd_client::Permission;
use quorate_e2e::api::{SECRETS, text};
use quorate_e2e::etcd::{Credentials, Etcd};
use quorate_e2e::{Scenario, User, manual, new_ca, scenario, until};
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value, json};
use xtask::process::Run;

const PAGE: &str = "docs/hosted.md";

/// The page's cluster is in the namespace `etcd`.
fn dial(s: &Scenario, endpoint: &str, credentials: &Credentials) -> Result<Etcd> {
    let endpoint =
        endpoint.trim_start_matches("https://").replace(".etcd.", &format!(".{}.", s.namespace()));
    let (host, _) = endpoint.split_once(':').context("it has no port")?;
    Etcd::dial_url(&format!("https://{endpoint}"), host, credentials)
}

fn read(s: &Scenario, secret: &str, key: &str) -> Result<Vec<u8>> {
    Ok(Credentials::from_keys(&s.api, secret, [key; 3])?.ca)
}

#[test]
fn kamaji_signs_for_its_own_tenants_and_they_are_left_alone() -> Result<()> {
    scenario("kamaji", |s| {
        s.api.create(
            SECRETS,
            &json!({"metadata": {"name": "etcd-ca"}, "stringData": new_ca(|_| ())?}),
        )?;
        let mut spec = manual::object(PAGE, "caSecretName")?["spec"].take();
        let access = spec["access"].take();
        let demo = s.found(spec)?;
        let user = demo.user(&s.api, "nobody", &[])?;
        assert!(user.is("ClusterUnfit")?.contains("access.administrators"));
        demo.edit(json!({"access": access}))?;
        user.is("Granted")?;

        let store = manual::object(PAGE, "kind: DataStore")?["spec"].take();
        let part = |whose: &str, what: &str| {
            let reference = &store["tlsConfig"][whose][what]["secretReference"];
            read(s, &text(reference, "/name")?, &text(reference, "/keyPath")?)
        };
        let (ca, endpoint) =
            (part("certificateAuthority", "certificate")?, text(&store, "/endpoints/0")?);
        let identity = Some((
            part("clientCertificate", "certificate")?,
            part("clientCertificate", "privateKey")?,
        ));
        let mut kamaji = dial(s, &endpoint, &Credentials { ca: ca.clone(), identity })?;
        kamaji.call(async |it| {
            it.user_add("tenant", "password", None).await?;
            it.role_add("tenant").await?;
            it.role_grant_permission("tenant", Permission::read_write("/tenant/").with_prefix())
                .await?;
            it.user_grant_role("tenant", "tenant").await
        })?;
        let signer =
            KeyPair::from_pem(str::from_utf8(&part("certificateAuthority", "privateKey")?)?)?;
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, "tenant");
        let signed =
            params.signed_by(&key, &Issuer::from_ca_cert_pem(str::from_utf8(&ca)?, signer)?)?;
        let identity = Some((signed.pem().into(), key.serialize_pem().into()));
        demo.user(&s.api, "later", &["/later/"])?.is("Granted")?;
        let mut tenant = dial(s, &endpoint, &Credentials { ca, identity })?;
        tenant.put("/tenant/a", "")?;
        tenant.cannot_reach("/later/", "")
    })
}

#[test]
fn hypershift_vcluster_and_cluster_api_find_what_the_manual_names() -> Result<()> {
    scenario("hosted", |s| {
        let demo = s.found(json!({"replicas": 1}))?;
        let create = |words| {
            let mut user = manual::object(PAGE, words)?;
            user["spec"]["cluster"]["namespace"] = Value::Null;
            let user = User::create(&s.api, user)?;
            user.is("Granted").map(|_| user)
        };
        let user = create("aliases")?;
        let etcd = manual::object(PAGE, "kind: HostedCluster")?["spec"]["etcd"]["unmanaged"].take();
        let hypershift = || {
            let keys = ["etcd-client-ca.crt", "etcd-client.crt", "etcd-client.key"];
            let credentials =
                Credentials::from_keys(&s.api, &text(&etcd, "/tls/clientSecret/name")?, keys)?;
            dial(s, &text(&etcd, "/endpoint")?, &credentials)?.put("/kubernetes.io/a", "")
        };
        hypershift()?;
        user.edit(json!({"requests": {"newCertificate": "1"}}))?;
        user.is("Granted")?;
        until("the aliases to follow", hypershift)?;

        let values = manual::object(PAGE, "backingStore")?["controlPlane"].take();
        let (external, added) =
            (&values["backingStore"]["etcd"]["external"], &values["statefulSet"]["persistence"]);
        let (secret, folder) = (
            text(added, "/addVolumes/0/secret/secretName")?,
            text(added, "/addVolumeMounts/0/mountPath")?,
        );
        let file = |field: &str| {
            let path = text(external, &format!("/tls/{field}"))?;
            read(s, &secret, path.strip_prefix(&format!("{folder}/")).context("it is not mounted")?)
        };
        let credentials = Credentials {
            ca: file("caFile")?,
            identity: Some((file("certFile")?, file("keyFile")?)),
        };
        until("vCluster's files to work", || {
            dial(s, &text(external, "/endpoint")?, &credentials)?.put("/registry/a", "")
        })?;

        create("name: machines")?;
        s.plugin()?.shell(&manual::block(PAGE, "apiserver-etcd-client")?)?.read()?;
        let pair = |key| read(s, "prod-apiserver-etcd-client", key);
        let credentials = Credentials {
            ca: read(s, "prod-etcd", "tls.crt")?,
            identity: Some((pair("tls.crt")?, pair("tls.key")?)),
        };
        let host = demo.client_host();
        until("Cluster API's Secrets to work", || {
            Etcd::dial(&host, &host, &credentials)?.put("/registry/a", "")
        })
        .map(drop)
    })
}
