//! The Helm chart, and the plain manifests that are rendered from it.

use std::process::Command;

use anyhow::Result;

use crate::cargo::root;
use crate::process::Run;
use crate::{install, tools};

const MADE: &str = "# Made from deploy/chart by `cargo xtask generate`. Do not edit.";

/// What the chart gives with these flags of `helm template`, bar the CRDs.
pub fn render(flags: &[&str]) -> Result<String> {
    let rendered = Command::new(tools::helm()?)
        .args(["template", "quorate", "--namespace", install::NAMESPACE])
        .arg(format!("--kube-version={}", tools::KUBERNETES_VERSION))
        .arg(root().join("deploy/chart"))
        .args(flags)
        .read()?;
    let mut documents: Vec<_> = format!("\n{rendered}")
        .split("\n---\n")
        .filter(|document| !document.contains("\nkind: CustomResourceDefinition\n"))
        .map(|document| document.lines().filter(|line| !line.starts_with("# Source: ")))
        .map(|lines| lines.collect::<Vec<_>>().join("\n").trim().to_owned())
        .collect();
    documents.retain(|document| !document.is_empty());
    Ok(documents.join("\n---\n"))
}

/// Contents by path.
pub(crate) fn plain_manifests() -> Result<[(String, String); 2]> {
    let quorate = render(&["--set=renderNamespace=true"])?;
    let monitoring = render(&[
        "--set=monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true",
        "--show-only=templates/monitoring.yaml",
    ])?;
    let apply = "kubectl apply --server-side -f crds/ -f deploy/quorate.yaml";
    Ok([
        ("deploy/quorate.yaml".into(), format!("{MADE}\n#   {apply}\n{quorate}\n")),
        ("deploy/monitoring.yaml".into(), format!("{MADE}\n{monitoring}\n")),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{files, images::IMAGE};

    #[test]
    fn without_static_pods_nothing_has_host_access() {
        let (on, off) =
            (render(&[]).unwrap(), render(&["--set=staticPods.enabled=false"]).unwrap());
        for access in ["hostPath", "hostNetwork", "runAsUser: 0", "DaemonSet", "kube-system"] {
            assert!(on.contains(access) && !off.contains(access), "{access}");
        }
    }

    #[test]
    fn values_reach_the_controllers_as_text() {
        let text = render(&[
            "--set=image.repository=mirror.test:5000/q,etcdRepository=mirror.test/etcd,replicas=3",
            "--set=clusterDomain=example.test,resources.limits.memory=1Gi,image.pullSecrets={a}",
            "--set-string=image.tag=1.10,watchNamespaces={123,no}",
        ])
        .unwrap();
        assert!(render(&[]).unwrap().contains(IMAGE) && !text.contains("quorate.dev/quorate"));
        for wanted in [
            r#"QUORATE_LAUNCHER_IMAGE, value: "mirror.test:5000/q:1.10""#,
            r#"QUORATE_ETCD_REPOSITORY, value: "mirror.test/etcd""#,
            r#"QUORATE_CLUSTER_DOMAIN, value: "example.test""#,
            r#"QUORATE_WATCH_NAMESPACES, value: "123,no,quorate-system""#,
            r#"namespace: "no""#,
            r#""limits":{"memory":"1Gi"}"#,
            r#"imagePullSecrets: [{name: "a"}"#,
            "replicas: 3",
        ] {
            assert!(text.contains(wanted), "{wanted}");
        }
    }

    #[test]
    fn bad_values_are_refused_by_name() {
        for (flag, named) in [
            ("--set=replica=1", "replica"),
            ("--set=watchNamespaces={A_b}", "watchNamespaces"),
            ("--namespace=other", "--namespace quorate-system"),
        ] {
            let error = format!("{:#}", render(&[flag]).unwrap_err());
            let (_, said) = error.split_once("Error: ").unwrap();
            assert!(said.contains(named), "{error}");
        }
    }

    #[test]
    fn a_kustomize_overlay_changes_the_image_everywhere() {
        let overlay = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(root(), overlay.path().join("quorate")).unwrap();
        let text = "resources: [quorate/deploy]\n\
                    images: [{name: quorate.dev/quorate, newName: mirror.test/q, newTag: x}]";
        files::write(overlay.path().join("kustomization.yaml"), text).unwrap();
        let kubectl = tools::kubernetes().unwrap().join("kubectl");
        let built = Command::new(kubectl).arg("kustomize").arg(overlay.path()).read().unwrap();
        let plain = files::read(root().join("deploy/quorate.yaml")).unwrap();
        assert_eq!(built.matches("mirror.test/q:x").count(), plain.matches(IMAGE).count());
        assert_eq!(built.matches("kind: CustomResourceDefinition").count(), 3);
    }

    #[test]
    fn the_alerts_pass_their_unit_tests() {
        let promtool = tools::prometheus().unwrap().join("promtool");
        let tests = root().join("tests/alerts.yaml");
        Command::new(promtool).args(["test", "rules"]).arg(&tests).run().unwrap();

        let alerts = files::read(root().join("deploy/chart/monitoring/alerts.yaml")).unwrap();
        let tests = files::read(tests).unwrap();
        for name in alerts.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
            assert!(tests.contains(&format!("alertname: {name}\n")), "{name} never fires");
        }
    }
}
