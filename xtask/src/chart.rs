//! The Helm chart, and the plain manifests that are rendered from it.

use std::process::Command;

use anyhow::{Result, ensure};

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

/// The objects that static pods add. They change no other, so the two files apply in any order.
fn static_pods() -> Result<String> {
    let (off, on) = (render(&[])?, render(&["--set=staticPods.enabled=true"])?);
    let off: Vec<_> = off.split("\n---\n").collect();
    let (same, added): (Vec<_>, Vec<_>) = on.split("\n---\n").partition(|it| off.contains(it));
    ensure!(same.len() == off.len(), "staticPods.enabled must only add objects to the chart");
    Ok(added.join("\n---\n"))
}

/// Contents by path.
pub(crate) fn plain_manifests() -> Result<[(String, String); 3]> {
    // A level of Pod Security on the namespace would keep out the agents of the other file.
    let quorate = render(&["--set=renderNamespace=true"])?
        .replace("\n    pod-security.kubernetes.io/enforce: restricted", "");
    let static_pods = static_pods()?;
    let monitoring = render(&[
        "--set=monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true",
        "--show-only=templates/monitoring.yaml",
    ])?;
    let apply = "kubectl apply --server-side -f crds/ -f deploy/quorate.yaml";
    Ok([
        ("deploy/quorate.yaml".into(), format!("{MADE}\n#   {apply}\n{quorate}\n")),
        (
            "deploy/static-pods.yaml".into(),
            format!("{MADE}\n#   {apply} -f deploy/static-pods.yaml\n{static_pods}\n"),
        ),
        ("deploy/monitoring.yaml".into(), format!("{MADE}\n{monitoring}\n")),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{files, images::IMAGE};

    #[test]
    fn by_default_nothing_has_host_access() {
        let (chart, [(_, plain), (_, added), _]) =
            (render(&[]).unwrap(), plain_manifests().unwrap());
        for access in ["hostPath", "hostNetwork", "runAsUser: 0", "DaemonSet", "kube-system"] {
            assert!(added.contains(access), "{access}");
            assert!(!chart.contains(access) && !plain.contains(access), "{access}");
        }
        assert!(!plain.contains("pod-security.kubernetes.io"));
    }

    #[test]
    fn the_chart_is_whole_without_the_rest_of_the_checkout() {
        let scratch = tempfile::tempdir().unwrap();
        // As Flux takes it from Git.
        let script = r#"cp -R "$1" "$2" && find "$2" -type l -delete"#;
        let copy = scratch.path().join("chart");
        Command::new("sh")
            .args(["-c", script, "sh"])
            .args([&root().join("deploy/chart"), &copy])
            .run()
            .unwrap();
        let render = || {
            Command::new(tools::helm().unwrap())
                .args(["template", "-n", install::NAMESPACE])
                .arg(&copy)
                .read()
        };
        assert_eq!(render().unwrap().matches("kind: CustomResourceDefinition").count(), 4);
        files::remove(copy.join("definitions")).unwrap();
        assert!(format!("{:#}", render().unwrap_err()).contains("holds the CRDs"));
    }

    #[test]
    fn the_agent_keeps_to_the_selected_nodes() {
        let text = render(&["--set=staticPods.enabled=true,staticPods.nodeSelector.etcd=here"]);
        let wanted = r#"nodeSelector: {"etcd":"here","kubernetes.io/os":"linux"}"#;
        assert!(text.unwrap().contains(wanted));
    }

    #[test]
    fn no_registry_can_answer_for_the_default_image() {
        let (registry, _) = IMAGE.split_once('/').unwrap();
        assert!(registry.ends_with(".invalid"));
        let text = render(&["--set=staticPods.enabled=true"]).unwrap();
        let images: Vec<_> = text.lines().filter(|it| it.contains(" image: ")).collect();
        assert!(!images.is_empty() && images.iter().all(|it| it.contains(IMAGE)), "{images:?}");
    }

    #[test]
    fn values_reach_the_controllers_as_text() {
        let text = render(&[
            "--set=image.repository=mirror.test:5000/q,etcdRepository=mirror.test/etcd,replicas=3",
            "--set=clusterDomain=example.test,resources.limits.memory=1Gi,image.pullSecrets={a}",
            "--set-string=image.tag=1.10,watchNamespaces={123,no}",
            "--set=staticPods.enabled=true",
        ])
        .unwrap();
        assert!(render(&[]).unwrap().contains(IMAGE) && !text.contains("quorate.invalid/quorate"));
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
                    images: [{name: quorate.invalid/quorate, newName: mirror.test/q, newTag: x}]";
        files::write(overlay.path().join("kustomization.yaml"), text).unwrap();
        let kubectl = tools::kubernetes().unwrap().join("kubectl");
        let built = Command::new(kubectl).arg("kustomize").arg(overlay.path()).read().unwrap();
        let plain = files::read(root().join("deploy/quorate.yaml")).unwrap();
        assert_eq!(built.matches("mirror.test/q:x").count(), plain.matches(IMAGE).count());
        assert_eq!(built.matches("kind: CustomResourceDefinition").count(), 4);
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
