//! `bootstrap.join` for Pods: the way over from an etcd that someone else runs.

use anyhow::{Context, Result, ensure};
use quorate_core::{condition::READY, names};
use quorate_e2e::api::{CLAIMS, MEMBERS, PODS, SECRETS, SERVICES};
use quorate_e2e::etcd::{Credentials, Etcd};
use quorate_e2e::{Scenario, Writer, scenario, throughout, until};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::json;
use xtask::tools::DEFAULT_ETCD_VERSION;

/// Starts one member with mutual TLS, as a Helm chart would, and stores its CA as `ca`.
fn start_old_etcd(s: &Scenario, host: &str) -> Result<Credentials> {
    let (ca_key, key, mut ca) =
        (KeyPair::generate()?, KeyPair::generate()?, CertificateParams::default());
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "old-ca");
    let ca_pem = ca.self_signed(&ca_key)?.pem();
    let issuer = Issuer::from_params(&ca, &ca_key);
    let leaf = CertificateParams::new([host.to_owned()])?.signed_by(&key, &issuer)?.pem();
    for (name, data) in [
        ("ca", json!({"tls.crt": ca_pem, "tls.key": ca_key.serialize_pem()})),
        ("old", json!({"ca": ca_pem, "crt": leaf, "key": key.serialize_pem()})),
    ] {
        s.api.create(SECRETS, &json!({"metadata": {"name": name}, "stringData": data}))?;
    }
    let metadata = json!({"name": "old", "labels": {"app": "old"}});
    let ports = json!([{"name": "client", "port": 2379}, {"name": "peer", "port": 2380}]);
    let service = json!({"selector": {"app": "old"}, "ports": ports});
    s.api.create(SERVICES, &json!({"metadata": metadata, "spec": service}))?;
    let command = format!(
        "etcd --name=old --data-dir=/tmp/data --initial-cluster=old=https://{host}:2380
         --listen-client-urls=https://0.0.0.0:2379 --advertise-client-urls=https://{host}:2379
         --listen-peer-urls=https://0.0.0.0:2380 --initial-advertise-peer-urls=https://{host}:2380
         --client-cert-auth --trusted-ca-file=/tls/ca --cert-file=/tls/crt --key-file=/tls/key
         --peer-client-cert-auth --peer-trusted-ca-file=/tls/ca
         --peer-cert-file=/tls/crt --peer-key-file=/tls/key"
    );
    let pod = json!({
        "restartPolicy": "Never",
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{
            "name": "etcd",
            "image": format!("gcr.io/etcd-development/etcd:v{DEFAULT_ETCD_VERSION}"),
            "command": command.split_whitespace().collect::<Vec<_>>(),
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
        }],
        "volumes": [{"name": "tls", "secret": {"secretName": "old"}}],
    });
    s.api.create(PODS, &json!({"metadata": metadata, "spec": pod}))?;
    Credentials::from_keys(&s.api, "old", ["ca", "crt", "key"])
}

#[test]
fn long_joins_a_running_etcd_and_removes_its_member_only_when_told() -> Result<()> {
    scenario("migration", |s| {
        let host = names::service_host("old", s.namespace());
        let credentials = start_old_etcd(s, &host)?;
        let old = || Etcd::dial(&host, &host, &credentials);
        until("the old etcd to serve", || old()?.put("from", "before"))?;

        let join = json!({"endpoints": [names::url(&host, names::CLIENT_PORT)]});
        let spec = json!({"bootstrap": {"join": join}, "tls": {"caSecretName": "ca"}});
        let demo = s.create("demo", spec)?;
        until("a client Secret", || demo.client_credentials())?;
        let writer = Writer::start(&demo)?;
        let four_vote = || {
            let listed = old()?.members()?;
            ensure!(listed.iter().filter(|it| !it.is_learner).count() == 4, "it lists {listed:?}");
            Ok(())
        };
        until("three more voters", four_vote)?;
        throughout(5, "the old member to stay", four_vote)?;

        demo.edit(json!({"bootstrap": {"join": {"complete": true}}}))?;
        demo.ready()?;
        assert_eq!(demo.dial()?.get("from")?.as_deref(), Some("before"));
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn long_a_deletion_in_the_middle_of_a_join_leaves_the_old_etcd_its_quorum() -> Result<()> {
    scenario("unjoin", |s| {
        let host = names::service_host("old", s.namespace());
        let credentials = start_old_etcd(s, &host)?;
        let old = || Etcd::dial(&host, &host, &credentials);
        until("the old etcd to serve", || old()?.put("from", "before"))?;

        for (medium, cascade) in [("Disk", "background"), ("Memory", "foreground")] {
            let join = json!({"endpoints": [names::url(&host, names::CLIENT_PORT)]});
            let (tls, storage) = (json!({"caSecretName": "ca"}), json!({"medium": medium}));
            let spec =
                json!({"replicas": 2, "bootstrap": {"join": join}, "tls": tls, "storage": storage});
            let demo = s.create("demo", spec)?;
            demo.condition(READY, true, &["Ready"])?;
            assert_eq!(old()?.members()?.len(), 3);

            until("the namespace to be held", || {
                let tried = s.kubectl(&["delete", "namespace", s.namespace(), "--dry-run=server"]);
                let refusal = format!("{:#}", tried.err().context("it could be deleted")?);
                ensure!(refusal.contains("the EtcdCluster demo vote in another"), "{refusal}");
                Ok(())
            })?;

            let cascade = format!("--cascade={cascade}");
            s.kubectl(&["delete", "etcdcluster", "demo", &cascade, "--timeout=3m"])?;
            assert_eq!(old()?.members()?.len(), 1);
            old()?.put("from", medium)?;
            for kind in [MEMBERS, PODS, SERVICES, CLAIMS] {
                s.api.none_left(kind, &demo.selector())?;
            }
        }
        Ok(())
    })
}
