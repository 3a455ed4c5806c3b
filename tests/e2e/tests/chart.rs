//! Installs the archive of `cargo xtask dist` outside the checkout, as docs/install.md says, in a lab
//! that has no Quorate.

use std::os::unix::fs::symlink;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use quorate_core::{Cause, condition};
use quorate_e2e::api::{CLUSTERS, PODS, items};
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{Cluster, HostedServer, Plugin, Scenario, Writer, manual, scenario, throughout};
use serde_json::json;
use tempfile::TempDir;
use xtask::install::NAMESPACE;
use xtask::process::Run;
use xtask::{dist, tools};

struct Unpacked {
    plugin: Plugin,
    _folder: TempDir,
}

impl Unpacked {
    fn new(s: &Scenario) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Command::new("tar")
            .arg("-C")
            .arg(folder.path())
            .arg("-xzf")
            .arg(dist::archive()?)
            .read()?;
        let top = folder.path().join(dist::name());
        s.lab.load(&top.join("image.tar"))?;
        symlink(tools::helm()?, top.join("bin/helm"))?;
        let plugin = Plugin::new(&s.lab, s.namespace(), &top.join("bin"))?;
        for name in ["crds", "deploy"] {
            symlink(top.join(name), plugin.folder().join(name))?;
        }
        Ok(Self { plugin, _folder: folder })
    }

    /// Runs a block of the page, with more flags for its last command.
    fn follow(&self, words: &str, flags: &[&str]) -> Result<String> {
        let script = format!("{} \"$@\"", manual::block("docs/install.md", words)?.trim_end());
        self.plugin.shell(&script)?.args(flags).read()
    }

    fn install(&self, flags: &[&str]) -> Result<()> {
        self.follow("helm upgrade --install", flags).map(drop)
    }

    fn uninstall(&self, s: &Scenario) -> Result<()> {
        self.follow("helm uninstall", &[])?;
        s.api.in_namespace(NAMESPACE).none_left(PODS, "app.kubernetes.io/part-of=quorate")
    }

    fn quick_start(&self, s: &Scenario) -> Result<Cluster> {
        self.plugin.shell(&manual::block("README.md", "deploy/examples/demo.yaml")?)?.read()?;
        let demo = Cluster::new(s, "demo");
        demo.ready()?;
        Ok(demo)
    }
}

fn heals(demo: &Cluster) -> Result<()> {
    let member = demo.follower()?;
    member.wipe()?;
    member.delete_pod()?;
    demo.replaces(&member, Cause::DataLost)
}

fn lacks_an_agent(cluster: &StaticCluster, words: &str) -> Result<()> {
    cluster.follow("status to miss the agent", || {
        let conditions = cluster.ledger()?.conditions;
        let ready = condition::find(&conditions, condition::READY).context("no Ready")?;
        ensure!(ready.reason == "NoAgent" && ready.message.contains(words), "{}", ready.message);
        Ok(())
    })
}

#[test]
fn a_runs_the_main_job_everywhere_and_an_upgrade_or_an_uninstall_touches_no_member() -> Result<()> {
    scenario("chart", |s| {
        let dist = Unpacked::new(s)?;
        dist.plugin.refuses("status", "Quorate is not installed")?;
        dist.install(&[])?;
        let demo = dist.quick_start(s)?;
        let (hosted, writer, pods) = (HostedServer::start(s)?, Writer::start(&demo)?, demo.pods()?);

        // Members run Quorate's image too, so the upgrade must be to another.
        for node in s.lab.nodes() {
            let tag = [
                "-n",
                "k8s.io",
                "images",
                "tag",
                "--force",
                xtask::images::IMAGE,
                "quorate.invalid/quorate:next",
            ];
            node.command("ctr")?.args(tag).read()?;
        }
        dist.install(&["--set=image.tag=next"])?;
        demo.edit(json!({"healing": {"grace": "6m"}}))?;
        demo.ready()?;
        throughout(20, "the members' Pods to stay", || {
            ensure!(demo.pods()? == pods, "one has restarted");
            Ok(())
        })?;

        dist.uninstall(s)?;
        throughout(5, "the members to serve on", || writer.progresses())?;
        dist.install(&[])?;
        demo.ready()?;
        assert_eq!(demo.pods()?, pods);
        writer.is_undisturbed()?;

        heals(&demo)?;
        hosted.verify()?;
        writer.verify().map(drop)
    })?;
    scenario("uninstall", |s| Unpacked::new(s)?.uninstall(s))
}

#[test]
fn b_limited_to_a_namespace_it_has_no_host_access_and_no_rights_elsewhere() -> Result<()> {
    scenario("limited", |s| {
        let dist = Unpacked::new(s)?;
        let only = format!("--set=watchNamespaces={{{}}}", s.namespace());
        dist.install(&[&only, "--set=etcdRepository=mirror.test/etcd"])?;
        let mirror = |node: &xtask::lab::Node| {
            let [from, to] = ["gcr.io/etcd-development", "mirror.test"]
                .map(|it| format!("{it}/etcd:v{}", tools::DEFAULT_ETCD_VERSION));
            node.command("ctr")?
                .args(["-n", "k8s.io", "images", "tag", "--force", &from, &to])
                .read()
                .map(drop)
        };
        s.lab.nodes().iter().try_for_each(mirror)?;
        let demo = dist.quick_start(s)?;
        let image = &demo.leader()?.pod()?["spec"]["containers"][0]["image"];
        ensure!(image.as_str().is_some_and(|it| it.starts_with("mirror.test/etcd:v")), "{image}");
        let (hosted, writer) = (HostedServer::start(s)?, Writer::start(&demo)?);
        demo.edit(json!({"backup": {"store": s.store_on_claim()?}}))?;
        dist.plugin.ends(0, "snapshot demo")?;
        heals(&demo)?;
        hosted.verify()?;
        writer.verify()?;

        let system = s.api.in_namespace(NAMESPACE);
        for pod in system.list(PODS, "")? {
            let mounts_host = items(&pod["spec"]["volumes"]).any(|it| it["hostPath"].is_object());
            ensure!(
                !mounts_host && pod["spec"]["hostNetwork"].is_null(),
                "{}",
                pod["metadata"]["name"]
            );
        }
        let on_nodes = Cluster::manifest("a", json!({"staticPods": {"nodeSelector": {"a": "b"}}}));
        let refusal =
            system.dry_run().create(CLUSTERS, &on_nodes).err().map(|it| format!("{it:#}"));
        ensure!(refusal.is_some_and(|it| it.contains("without static pods")));
        let signer = format!("--as=system:serviceaccount:{NAMESPACE}:cert-signer");
        let may_read = |namespace| {
            s.lab.kubectl(&["auth", "can-i", "get", "secrets", &signer, "-n", namespace]).is_ok()
        };
        assert_eq!([s.namespace(), "default", NAMESPACE].map(may_read), [true, false, false]);
        Ok(())
    })?;
    scenario("uninstall", |s| Unpacked::new(s)?.uninstall(s))
}

#[test]
fn c_the_agent_is_opt_in_and_no_upgrade_takes_it_from_a_member_in_silence() -> Result<()> {
    scenario("agent", |s| {
        let (dist, system) = (Unpacked::new(s)?, s.api.in_namespace(NAMESPACE));
        let refuses = |flags: &[&str], words: &str| {
            let refusal = dist.install(flags).err().map(|it| format!("{it:#}"));
            ensure!(refusal.as_ref().is_some_and(|it| it.contains(words)), "{refusal:?}");
            Ok(())
        };
        let adopt = "kubectl quorate adopt --namespace quorate-system 2>&1 || true";
        dist.install(&[])?;
        let advice = dist.plugin.shell(adopt)?.read()?;
        ensure!(advice.contains("staticPods.enabled=true"), advice);

        let on = "--set=staticPods.enabled=true";
        let only = |node| format!(r"--set=staticPods.nodeSelector.kubernetes\.io/hostname={node}");
        dist.install(&[on, &only("n3")])?;
        let agents = system.list(PODS, "app.kubernetes.io/name=static-pod-agent")?;
        assert_eq!(Vec::from_iter(agents.iter().map(|it| &it["spec"]["nodeName"])), ["n3"]);
        let pods = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}});
        let lone = StaticCluster::found(s, "lone", json!({"replicas": 1, "staticPods": pods}))?;
        lacks_an_agent(&lone, "n2")?;
        dist.install(&[on, &only("n2")])?;
        lone.ready_on(&["n2"])?;

        // Given no value at all, Helm would keep the old ones.
        refuses(&["--set=staticPods.enabled=false"], "add --set staticPods.enabled=true")?;
        refuses(&[on, &only("n3")], "its node n2 lacks the label")?;
        // This is what a tool does that renders the chart with no look at the cluster.
        s.lab.kubectl(&["delete", "daemonset/static-pod-agent", "-n", NAMESPACE])?;
        lacks_an_agent(&lone, "n2")?;
        s.lab.kubectl(&["delete", "role/quorate-cluster-membership-mirrors", "-nkube-system"])?;
        lacks_an_agent(&lone, "installed without static pods")?;
        lone.delete()
    })?;
    scenario("uninstall", |s| Unpacked::new(s)?.uninstall(s))
}

#[test]
fn d_the_kustomize_base_and_the_plain_manifest_install_the_same() -> Result<()> {
    scenario("kustomize", |s| {
        let dist = Unpacked::new(s)?;
        dist.follow("-k deploy", &["--force-conflicts"])?;
        dist.quick_start(s)?;
        dist.plugin.shell("kubectl diff --server-side -f crds/ -f deploy/quorate.yaml")?.read()?;
        dist.follow("-f deploy/quorate.yaml", &[])?;
        dist.follow("-f deploy/static-pods.yaml", &[])?;
        dist.plugin.shell("kubectl diff --server-side -f crds/ -f deploy/quorate.yaml")?.read()?;
        Ok(())
    })
}
