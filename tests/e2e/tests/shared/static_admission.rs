//! What the API server accepts and refuses of `staticPods` and `bootstrap`.

use anyhow::{Context, Result, ensure};
use quorate_core::EtcdCluster;
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_e2e::api::{Api, CLUSTERS};
use quorate_e2e::{Cluster, scenario};
use serde_json::{Value, json};
use xtask::lab::{CONTROL_PLANE_LABEL, Lab};
use xtask::process::Run;

use crate::admission::{editing, refused, rejects};

/// `spec` as static pods, on nodes that do not exist unless it says otherwise.
fn on_nodes(mut spec: Value) -> Value {
    if spec["staticPods"].get("nodeSelector").is_none() {
        spec["staticPods"]["nodeSelector"] = json!({"node-role.kubernetes.io/none": ""});
    }
    spec
}

fn create(spec: Value) -> Result<Value> {
    let api = Api::connect(&Lab::attach()?.kubeconfig(), SYSTEM_NAMESPACE)?;
    api.dry_run().create(CLUSTERS, &Cluster::manifest("dry-run", on_nodes(spec)))
}

fn rejects_static(spec: Value, message: &str) -> Result<()> {
    refused(create(spec.clone()), message).with_context(|| spec.to_string())
}

fn joining(endpoint: &str) -> Value {
    json!({"bootstrap": {"join": {"endpoints": [endpoint]}}, "tls": {"caSecretName": "ca"}})
}

#[test]
fn accepts_a_selector_alone_and_fills_in_etcds_ports() -> Result<()> {
    let stored = create(json!({"etcd": {"quota": "8Gi"}}))?;
    let ports = json!({"client": 2379, "peer": 2380, "metrics": 2381});
    assert_eq!(stored["spec"]["staticPods"]["ports"], ports);
    ensure!(serde_json::from_value::<EtcdCluster>(stored)?.static_pods().is_some());
    Ok(())
}

#[test]
fn rejects_static_pods_in_another_namespace() -> Result<()> {
    rejects(on_nodes(json!({})), SYSTEM_NAMESPACE)
}

#[test]
fn warns_of_a_selector_that_a_kubelet_could_satisfy() -> Result<()> {
    let lab = Lab::attach()?;
    let create = |label: &str| {
        let backup = json!({"store": {"url": "s3://bucket", "secretName": "keys"}});
        let spec = json!({"staticPods": {"nodeSelector": {label: ""}}, "backup": backup});
        lab.command("kubectl")?
            .args(["create", "--dry-run=server", "--warnings-as-errors", "--filename=-"])
            .args(["--namespace", SYSTEM_NAMESPACE])
            .read_with_input(&Cluster::manifest("dry-run", spec).to_string())
    };
    create(CONTROL_PLANE_LABEL)?;
    for label in ["example.com/etcd", "kubernetes.io/hostname"] {
        let error = create(label).err().with_context(|| format!("{label} draws no warning"))?;
        ensure!(format!("{error:#}").contains("kubelet"), error);
    }
    Ok(())
}

#[test]
fn rejects_what_a_static_pod_cannot_have() -> Result<()> {
    rejects_static(json!({"staticPods": {"nodeSelector": {}}}), "an empty nodeSelector")?;
    rejects_static(json!({"staticPods": {"ports": {"client": 2380}}}), "a port each")?;
    rejects_static(json!({"replicas": 0}), "cannot hibernate")?;
    rejects_static(json!({"tls": {"metrics": true}}), "remove tls.metrics")?;
    for storage in [
        json!({"medium": "Memory"}),
        json!({"storageClassName": "fast"}),
        json!({"whenDeleted": "Delete"}),
    ] {
        rejects_static(json!({"storage": storage}), "remove storage")?;
    }
    for template in
        [json!({"nodeSelector": {"a": "b"}}), json!({"imagePullSecrets": [{"name": "a"}]})]
    {
        rejects_static(json!({"podTemplate": template}), "is not scheduled")?;
    }
    Ok(())
}

#[test]
fn rejects_a_bootstrap_that_cannot_work() -> Result<()> {
    let (adopt, ca) = (json!({"adopt": {}}), json!({"caSecretName": "ca"}));
    create(json!({"bootstrap": adopt, "tls": ca}))?;
    rejects(json!({"bootstrap": adopt, "tls": ca}), "set staticPods.nodeSelector")?;
    rejects_static(json!({"bootstrap": adopt}), "set tls.caSecretName")?;
    let join = json!({"endpoints": ["https://a:2379"]});
    rejects(json!({"bootstrap": {"join": join}}), "set tls.caSecretName")?;
    rejects_static(json!({"bootstrap": {"adopt": {}, "join": join}, "tls": ca}), "not both")?;
    for endpoint in ["https://a.example:2379/", "https://[2001:db8::1]:2379"] {
        create(joining(endpoint))?;
    }
    ["http://a:2379", "https://a", "a:2379", "https://a:2379/path"]
        .into_iter()
        .try_for_each(|endpoint| rejects(joining(endpoint), "https://host:port"))
}

#[test]
fn rejects_a_change_to_how_a_cluster_of_pods_began() -> Result<()> {
    editing(json!({}), |edit| {
        refused(edit(joining("https://a:2379")), "cannot be added later")?;
        refused(edit(on_nodes(json!({}))), "staticPods cannot be added or removed")
    })
}

#[test]
fn rejects_a_change_to_where_static_pods_listen_or_how_they_began() -> Result<()> {
    scenario("admission", |s| {
        let (api, name) = (s.api.in_namespace(SYSTEM_NAMESPACE), s.namespace().to_owned());
        let spec =
            json!({"paused": true, "bootstrap": {"adopt": {}}, "tls": {"caSecretName": "ca"}});
        api.create(CLUSTERS, &Cluster::manifest(&name, on_nodes(spec)))?;
        s.on_exit({
            let (api, name) = (api.clone(), name.clone());
            move || api.delete(CLUSTERS, &name).and_then(|()| api.gone(CLUSTERS, &name))
        });
        let edit = |spec| api.dry_run().patch(CLUSTERS, &name, &json!({"spec": spec}));
        edit(json!({"staticPods": {"manageAPIServers": true, "nodeSelector": {"a": "b"}}}))?;
        refused(edit(json!({"staticPods": {"ports": {"client": 1}}})), "cannot change")?;
        refused(edit(json!({"staticPods": null})), "cannot be added or removed")?;
        refused(edit(json!({"bootstrap": null})), "adopt stays")
    })
}
