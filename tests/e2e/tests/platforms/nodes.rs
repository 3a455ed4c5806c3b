//! What a platform may do to static pods.

use std::fs;

use anyhow::{Result, ensure};
use quorate_core::condition::is_pod_ready;
use quorate_e2e::api::{PODS, QUOTAS};
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{Scenario, scenario, until};
use serde_json::json;
use xtask::install::{self, NAMESPACE};
use xtask::process::Run;

/// Gives the API server GKE's rule for good: a critical priority needs a quota that covers it.
fn limit_critical_pods(s: &Scenario) -> Result<()> {
    const FILE: &str = "/etc/kubernetes/pki/admission.json";
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical", "system-cluster-critical"]});
    let quota = json!({"hard": {"pods": "1G"}, "scopeSelector": {"matchExpressions": [scope]}});
    s.api
        .in_namespace("kube-system")
        .create(QUOTAS, &json!({"metadata": {"name": "critical"}, "spec": quota}))?;
    let version = "apiserver.config.k8s.io/v1";
    let rule = json!({"apiVersion": version, "kind": "ResourceQuotaConfiguration", "limitedResources": [{"resource": "pods", "matchScopes": [scope]}]});
    let file = json!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": [{"name": "ResourceQuota", "configuration": rule}]});
    let (n1, manifest) = (s.host("n1")?, "/etc/kubernetes/manifests/kube-apiserver.yaml");
    fs::write(n1.host_path(FILE), file.to_string())?;
    let with_flag = format!("- kube-apiserver\n    - --admission-control-config-file={FILE}\n");
    fs::write(
        n1.host_path(manifest),
        n1.read(manifest)?.replace("- kube-apiserver\n", &with_flag),
    )?;
    until("the rule to be in force", || {
        let spec = json!({"priorityClassName": "system-node-critical", "containers": [{"name": "a", "image": "a"}]});
        let probe = json!({"metadata": {"name": "probe"}, "spec": spec});
        let said = format!("{:?}", s.api.in_namespace("default").dry_run().create(PODS, &probe));
        ensure!(said.contains("insufficient quota"), said);
        Ok(())
    })?;
    s.lab.wait_until_ready()
}

#[test]
fn critical_pods_need_a_quota_and_a_kubelet_has_other_folders() -> Result<()> {
    scenario("folders", |s| {
        limit_critical_pods(s)?;
        let n4 = s.host("n4")?;
        let script = "sed -i s,/etc/kubernetes/manifests,/var/lib/pods, /run/lab/kubelet.json && mkdir -p /var/lib/pods && systemctl restart kubelet";
        n4.command("sh")?.args(["-c", script]).read()?;
        install::chart(
            &s.lab,
            &[
                "--set=staticPods.folders.manifests=/var/lib/pods,staticPods.folders.state=/var/lib/other",
            ],
        )?;

        let guard = json!({"resources": {"limits": {"cpu": "20m"}}, "env": [{"name": "TEAM", "value": "a"}]});
        let pods = json!({"nodeSelector": {"kubernetes.io/hostname": "n4"}, "guard": guard});
        let template = json!({"env": [{"name": "GOMAXPROCS", "value": "1"}]});
        let lone = StaticCluster::found(
            s,
            "lone",
            json!({"replicas": 1, "staticPods": pods, "podTemplate": template}),
        )?;
        lone.ready_on(&["n4"])?;
        ensure!(n4.read("/var/lib/pods/quorate-lone.yaml")?.contains("GOMAXPROCS"));
        assert_eq!(n4.list("/var/lib/other/lone/data"), ["member"]);
        until("its guard Pod to be ready", || {
            let guards =
                s.api.in_namespace(NAMESPACE).list(PODS, "app.kubernetes.io/component=guard")?;
            let [pod] = &guards[..] else { anyhow::bail!("there are {}", guards.len()) };
            ensure!(is_pod_ready(&serde_json::from_value(pod.clone())?), "{}", pod["status"]);
            let container = &pod["spec"]["containers"][0];
            assert_eq!(
                [&container["env"], &container["resources"]["limits"]],
                [&guard["env"], &guard["resources"]["limits"]]
            );
            Ok(())
        })?;
        lone.delete()
    })
}
