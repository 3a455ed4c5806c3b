//! Installs the archive of `cargo xtask dist` outside the checkout, as docs/install.md says, in a lab
//! that has no Quorate.

use std::os::unix::fs::symlink;
use std::process::Command;

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_e2e::api::{CLUSTERS, PODS, items};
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
                "quorate.dev/quorate:next",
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

        let system = s.api.in_namespace(NAMESPACE);
        system.create(
            CLUSTERS,
            &Cluster::manifest("a", json!({"staticPods": {"nodeSelector": {"a": "b"}}})),
        )?;
        let refusal =
            dist.install(&["--set=staticPods.enabled=false"]).err().map(|it| format!("{it:#}"));
        ensure!(refusal.is_some_and(|it| it.contains("would be left unattended")));
        system.delete(CLUSTERS, "a")?;
        system.gone(CLUSTERS, "a")?;

        heals(&demo)?;
        hosted.verify(s)?;
        writer.verify().map(drop)
    })?;
    scenario("uninstall", |s| Unpacked::new(s)?.uninstall(s))
}

#[test]
fn b_limited_to_a_namespace_it_has_no_host_access_and_no_rights_elsewhere() -> Result<()> {
    scenario("limited", |s| {
        let dist = Unpacked::new(s)?;
        let only = format!("--set=watchNamespaces={{{}}},staticPods.enabled=false", s.namespace());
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
        hosted.verify(s)?;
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
fn c_the_kustomize_base_and_the_plain_manifest_install_the_same() -> Result<()> {
    scenario("kustomize", |s| {
        let dist = Unpacked::new(s)?;
        dist.follow("-k deploy", &["--force-conflicts"])?;
        dist.quick_start(s)?;
        dist.plugin.shell("kubectl diff --server-side -f crds/ -f deploy/quorate.yaml")?.read()?;
        dist.follow("-f deploy/quorate.yaml", &[]).map(drop)
    })
}
