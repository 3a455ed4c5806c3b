use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::READY;
use quorate_e2e::api::{Api, CLUSTERS, CONFIG_MAPS, NAMESPACES, SNAPSHOTS, text};
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{S3, scenario, until};
use serde_json::json;
use xtask::apiserver;
use xtask::process::Run;
use xtask::tools::ETCD_3_5;

#[test]
fn an_api_servers_cluster_comes_back_from_the_store_alone() -> Result<()> {
    let (mut s3, mut before) = (S3::new()?, None);
    s3.start()?;
    scenario("original", |s| {
        let demo = s.found(json!({"backup": {"store": s3.store(s, S3::PASSWORD)?}}))?;
        let api = Api::connect(&apiserver::start(&s.lab, s.namespace())?, "default")?;
        demo.snapshot("older")?;
        let saved = api.create(CONFIG_MAPS, &json!({"metadata": {"name": "saved"}}))?;
        demo.snapshot("newer")?;
        let lost = api.create(CONFIG_MAPS, &json!({"metadata": {"name": "lost"}}))?;
        before = Some((s.namespace().to_owned(), saved, text(&lost, "/metadata/resourceVersion")?));
        Ok(())
    })?;
    let (namespace, saved, seen) = before.context("nothing was saved")?;

    scenario("restored", |s| {
        s.api.gone(NAMESPACES, &namespace)?;
        s.found(json!({"bootstrap": {"restore": {"store": s3.store(s, S3::PASSWORD)?}}}))?;
        let kubeconfig = apiserver::start(&s.lab, s.namespace())?;
        let api = Api::connect(&kubeconfig, "default")?;
        assert_eq!(api.get(CONFIG_MAPS, "saved")?, saved);
        assert_eq!(api.find(CONFIG_MAPS, "lost")?, None);

        let watch =
            format!("--raw=/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion={seen}");
        let answer = apiserver::kubectl(&s.lab, &kubeconfig)?.args(["get", &watch]).read()?;
        ensure!(answer.contains(r#""code":410"#), "a watcher from before got {answer:?}");
        Ok(())
    })
}

#[test]
fn etcdctls_file_is_restored_into_memory_though_the_controllers_are_killed() -> Result<()> {
    scenario("etcdctl", |s| {
        let (controllers, store) = (s.controllers()?, s.store_on_claim()?);
        let demo =
            s.found(json!({"replicas": 1, "version": ETCD_3_5, "backup": {"store": store}}))?;
        demo.snapshot("makes-the-folder")?;
        let seen = demo.dial()?.put("key", "by hand")?;

        let restore = json!({"store": store, "file": "by hand $(1).db"});
        let spec = json!({"storage": {"medium": "Memory"}, "bootstrap": {"restore": restore}});
        let copy = s.create("copy", spec)?;
        copy.complains(READY, "by hand $(1).db: there is no such file")?;

        let file = s.store_folder()?.join("by hand $(1).db");
        demo.save_with_etcdctl(&file)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
        controllers.kill_all()?;
        until("a voter", || copy.voters()?.pop().context("there is none"))?;
        controllers.kill_all()?;

        copy.ready()?;
        assert_eq!(copy.dial()?.get("key")?.as_deref(), Some("by hand"));
        copy.dial()?.has_moved_past(seen)?;
        copy.raised_no_false_alarm()
    })
}

#[test]
fn static_pods_are_saved_to_a_nodes_folder_and_restored_from_it() -> Result<()> {
    scenario("static", |s| {
        let on = |nodes, first_port: u16| {
            let ports =
                json!({"client": first_port, "peer": first_port + 1, "metrics": first_port + 2});
            json!({"nodeSelector": nodes, "ports": ports})
        };
        let (store, system) =
            (json!({"url": "node://n3/var/backups/etcd"}), s.api.in_namespace("quorate-system"));
        s.on_exit(move || {
            system.delete(SNAPSHOTS, "static")?;
            ["original", "copy"].into_iter().try_for_each(|name| system.delete(CLUSTERS, name))
        });
        let pods = on(json!({"kubernetes.io/hostname": "n2"}), 2579);
        let spec = json!({"replicas": 1, "staticPods": pods, "backup": {"store": store}});
        let original = StaticCluster::found(s, "original", spec)?;
        let seen = original.dial_at(&original.ready_on(&["n2"])?[0])?.put("key", "saved")?;
        let stored = original.snapshot("static")?;
        ensure!(s.host("n3")?.list("/var/backups/etcd").contains(&stored.file), "it is not on n3");
        original.delete()?;

        let spec = json!({
            "replicas": 4,
            "staticPods": on(json!({"kubernetes.io/os": "linux"}), 2679),
            "bootstrap": {"restore": {"store": store, "file": stored.file}},
        });
        let copy = StaticCluster::found(s, "copy", spec)?;
        for place in copy.ready_on(&["n1", "n2", "n3", "n4"])? {
            let mut etcd = copy.dial_at(&place)?;
            assert_eq!(etcd.get("key")?.as_deref(), Some("saved"));
            etcd.has_moved_past(seen)?;
        }
        copy.raised_no_false_alarm()?;
        copy.delete()
    })
}
