use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::READY;
use quorate_e2e::api::{Api, CLAIMS, CLUSTERS, CONFIG_MAPS, NAMESPACES, PODS, SNAPSHOTS, text};
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{S3, scenario, until, without_log};
use serde_json::json;
use xtask::apiserver;
use xtask::process::Run;
use xtask::tools::ETCD_3_5;

#[test]
fn an_api_servers_cluster_comes_back_from_the_store_alone() -> Result<()> {
    let (mut s3, mut before) = (S3::new()?, None);
    s3.start()?;
    scenario("original", |s| {
        let demo = s.found(json!({"backup": without_log(&s3.store(s, S3::PASSWORD)?)}))?;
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
        let mut stat = s.lab.node("n3")?.command("stat")?;
        let mode = stat.args(["-c%a", &format!("/var/backups/etcd/{}", stored.file)]).read()?;
        assert_eq!(mode.trim(), "600");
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

#[test]
fn a_private_snapshot_on_a_claim_is_restored_by_another_user() -> Result<()> {
    scenario("private", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        demo.dial()?.put("key", "saved")?;
        let (stored, folder) = (demo.snapshot("first")?, s.store_folder()?);
        let old = folder.join("demo_old_20260101T000000Z_r1.v1.db.zst");
        fs::copy(folder.join(&stored.file), &old)?;
        std::os::unix::fs::chown(&old, Some(65532), None)?;
        fs::set_permissions(&old, fs::Permissions::from_mode(0o644))?;
        let second = demo.snapshot("second")?;
        for file in [old, folder.join(&stored.file), folder.join(&second.file)] {
            assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o600, "{file:?}");
        }

        let context = json!({
            "runAsNonRoot": true, "runAsUser": 1234, "runAsGroup": 1234,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let spec = json!({
            "replicas": 1,
            "podTemplate": {"securityContext": context},
            "bootstrap": {"restore": {"snapshot": "first"}},
        });
        s.create("stranger", spec.clone())?.complains(READY, "only user 65532 may read it")?;
        s.api.delete(CLUSTERS, "stranger")?;
        s.api.gone(CLUSTERS, "stranger")?;
        s.api.none_left(PODS, "quorate.dev/cluster=stranger")?;

        // The kubelet opens a local volume to a group only while no other Pod has it mounted.
        demo.edit(json!({"backup": {"continuous": {"enabled": false}}}))?;
        until("the log's Pod to be gone", || {
            let pods = s.api.names(PODS, "")?;
            ensure!(!pods.iter().any(|name| name.contains("-mover-")), "there are {pods:?}");
            Ok(())
        })?;
        let mut spec = spec;
        spec["podTemplate"]["securityContext"]["fsGroup"] = json!(1234);
        let copy = s.create("copy", spec)?;
        copy.ready()?;
        assert_eq!(copy.dial()?.get("key")?.as_deref(), Some("saved"));
        Ok(())
    })
}

#[test]
fn static_pods_are_restored_from_a_private_snapshot_on_a_claim() -> Result<()> {
    scenario("claimed", |s| {
        let system = s.api.in_namespace("quorate-system");
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        system.create(CLAIMS, &json!({"metadata": {"name": "backups"}, "spec": claim}))?;
        s.on_exit(move || {
            system.delete(SNAPSHOTS, "claimed")?;
            ["saved", "fetched"].into_iter().try_for_each(|name| system.delete(CLUSTERS, name))?;
            system.delete(CLAIMS, "backups")
        });
        let spec = |port: u16| {
            let ports = json!({"client": port, "peer": port + 1, "metrics": port + 2});
            let pods = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}, "ports": ports});
            json!({"replicas": 1, "staticPods": pods, "backup": {"store": {"url": "pvc://backups/etcd"}}})
        };
        let original = StaticCluster::found(s, "saved", spec(2879))?;
        original.dial_at(&original.ready_on(&["n2"])?[0])?.put("key", "saved")?;
        original.snapshot("claimed")?;
        original.delete()?;

        let mut spec = spec(2979);
        spec["bootstrap"] = json!({"restore": {"snapshot": "claimed"}});
        let copy = StaticCluster::found(s, "fetched", spec)?;
        let value = copy.dial_at(&copy.ready_on(&["n2"])?[0])?.get("key")?;
        assert_eq!(value.as_deref(), Some("saved"));
        copy.delete()
    })
}
