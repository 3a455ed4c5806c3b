//! One control plane, and three nodes that come and go.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_core::{Cause, Endpoint, Ports};
use quorate_e2e::api::{MEMBERS, text};
use quorate_e2e::hosts::{ApiWriter, ETCD_MANIFEST, MAIN, StaticCluster, story};
use quorate_e2e::{Background, past_dead_connections, until, until_every};
use serde_json::json;
use xtask::cargo::root;
use xtask::lab::CONTROL_PLANE_LABEL;

use crate::THREE;

#[test]
fn a_grows_from_one_control_plane_to_three_members() -> Result<()> {
    story("grow", |s| {
        let (n1, writer) = (s.host("n1")?, ApiWriter::start(s)?);
        let requests = || -> Result<_> {
            Ok(n1.mirror_pod("etcd")?["spec"]["containers"][0]["resources"]["requests"].clone())
        };
        fs::write(n1.host_path(ETCD_MANIFEST), n1.read(ETCD_MANIFEST)?.replace("100Mi", "123Mi"))?;
        let has_its_requests = || {
            until("etcd to have kubeadm's requests", || {
                ensure!(requests()?["memory"] == "123Mi", "it has others");
                Ok(())
            })
        };
        has_its_requests()?;
        let main = StaticCluster::adopted(s)?;
        let first = main.follow("n1 to be adopted", || main.votes_on(&["n1"]))?.remove(0);
        let founder = main.listed_at(&first)?.remove(0);
        for node in ["n2", "n3"] {
            s.host(node)?.select(true)?;
        }
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;

        has_its_requests()?;
        assert_eq!(n1.etcd_servers()?.split(',').count(), 3);
        assert_eq!(main.listed_at(&first)?[0], founder);
        ensure!(s.host("n3")?.read(ETCD_MANIFEST)?.contains("--unsafe-no-fsync"), "not inherited");
        writer.verify(&main, &voters)
    })
}

#[test]
fn b_puts_back_a_manifest_and_warns_of_one_that_shadows_it() -> Result<()> {
    story("manifest", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (n2, member) = (s.host("n2")?, main.record_on("n2")?.name);
        let (path, written) = (n2.host_path(ETCD_MANIFEST), n2.read(ETCD_MANIFEST)?);
        let is_back = || {
            until("the manifest to be back", || {
                ensure!(n2.read(ETCD_MANIFEST)? == written, "it differs");
                Ok(())
            })
        };
        let problem = || -> Result<_> {
            Ok(text(&main.api().get(MEMBERS, &member)?, "/status/runtime/problem/reason").ok())
        };
        let writer = ApiWriter::start(s)?;

        fs::remove_file(&path)?;
        is_back()?;
        fs::write(&path, written.replace("--unsafe-no-fsync=true", "--unsafe-no-fsync=false"))?;
        is_back()?;
        let backup = path.with_added_extension("bak");
        fs::write(&backup, &written)?;
        for wanted in [Some("ManifestShadowed"), None] {
            until(&format!("the problem {wanted:?}"), || {
                let problem = problem()?;
                ensure!(problem.as_deref() == wanted, "it has {problem:?}");
                Ok(())
            })?;
            if wanted.is_some() {
                fs::remove_file(&backup)?;
            }
        }

        main.ready_on(&THREE)?;
        assert_eq!(main.record_on("n2")?.name, member);
        writer.verify(&main, &voters)
    })
}

#[test]
fn c_runs_a_second_cluster_on_other_ports() -> Result<()> {
    story("events", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (n1, writer) = (s.host("n1")?, ApiWriter::start(s)?);
        let before = (n1.container("etcd")?, n1.container("kube-apiserver")?);

        let ports = json!({"client": 2579, "peer": 2580, "metrics": 2581});
        let static_pods = json!({"nodeSelector": {CONTROL_PLANE_LABEL: ""}, "ports": ports});
        let events = StaticCluster::found(s, "events", json!({"staticPods": static_pods}))?;
        let places = events.ready_on(&THREE)?;
        events.dial_at(&places[0])?.put("key", "value")?;
        events.change(json!({"etcd": {"extraArgs": ["--log-level=warn"]}}))?;
        events.ready_on(&THREE)?;

        let manifest = n1.read("/etc/kubernetes/manifests/quorate-events.yaml")?;
        ensure!(manifest.contains("--log-level=warn"), "it was not rolled");
        assert_eq!(events.dial_at(&places[2])?.get("key")?.as_deref(), Some("value"));
        assert_eq!(main.dial_at(&voters[2])?.get("key")?, None);
        events.change(json!({"replicas": 1}))?;
        events.follow("one member to be left", || {
            ensure!(events.ledger()?.members.len() == 1, "there are more");
            Ok(())
        })?;
        let left = events.ledger()?.members.remove(0).node.context("it has no node")?;
        events.delete()?;

        // Two other nodes are free for an empty one.
        let again = json!({"replicas": 1, "staticPods": static_pods});
        let events = StaticCluster::found(s, "events", again)?;
        let place = events.ready_on(&[&left])?.remove(0);
        assert_eq!(events.dial_at(&place)?.get("key")?.as_deref(), Some("value"));
        events.delete()?;
        assert_eq!((n1.container("etcd")?, n1.container("kube-apiserver")?), before);
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn d_adds_before_it_removes_a_deselected_node() -> Result<()> {
    story("deselect", |s| {
        let main = StaticCluster::adopted(s)?;
        let first = main.ready_on(&THREE)?.remove(0);
        let (n3, n4, writer) = (s.host("n3")?, s.host("n4")?, ApiWriter::start(s)?);
        let old = main.record_on("n3")?;
        let never_fewer = Background::repeat(Duration::from_millis(100), {
            let (main, first) = (main.clone(), first.clone());
            move || {
                let Ok(listed) = main.listed_at(&first) else { return Ok(()) };
                ensure!(listed.iter().filter(|it| !it.is_learner).count() >= 3, "{listed:?}");
                Ok(())
            }
        });

        n3.select(false)?;
        let labelled = Instant::now();
        n4.select(true)?;
        let url = Endpoint::new(&n4.address().to_string(), Ports::default()).peer_url.0;
        until_every(Duration::from_millis(100), "n4 to vote", || {
            let mut listed = main.listed_at(&first)?.into_iter();
            listed.find(|it| it.url == url && !it.is_learner).context("it does not")
        })?;
        eprintln!("From labelling a node to its vote: {:.1?}", labelled.elapsed());
        let voters = main.ready_on(&["n1", "n2", "n4"])?;
        main.feeds_the_api_servers(s)?;

        never_fewer.finish()?;
        main.condemns(&main.member(&old.name), Cause::NodeRetired)?;
        ensure!(n3.read(ETCD_MANIFEST).is_err(), "n3 still has its manifest");
        assert_eq!(n3.list(&format!("/var/lib/quorate/{MAIN}/tls")), [""; 0]);
        let left = n3.list("/var/lib/etcd");
        ensure!(!left.is_empty() && !left.contains(&"member".into()), "not set aside: {left:?}");
        writer.verify(&main, &voters)
    })
}

#[test]
fn e_replaces_a_silent_node_with_one_that_was_a_member_before() -> Result<()> {
    story("silent", |s| {
        let main = StaticCluster::adopted(s)?;
        main.ready_on(&["n1", "n2", "n4"])?;
        let writer = ApiWriter::start(s)?;
        main.change(json!({"healing": {"grace": "20s"}}))?;
        s.host("n3")?.select(true)?;

        s.host("n4")?.off()?;
        main.follow("n3 to vote", || {
            ensure!(main.record_on("n3")?.is_voter(), "it does not");
            Ok(())
        })?;
        main.change(json!({"healing": {"grace": "5m"}}))?;
        s.host("n4")?.boot()?;
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;

        until("n4 to stop its old member", || {
            ensure!(s.host("n4")?.read(ETCD_MANIFEST).is_err(), "it has its manifest");
            Ok(())
        })?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn f_joins_a_rebuilt_node_as_a_new_member() -> Result<()> {
    story("rebuilt", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        s.host("n4")?.select(false)?;
        let (n2, old, writer) = (s.host("n2")?, main.record_on("n2")?, ApiWriter::start(s)?);

        n2.off()?;
        for folder in ["/var/lib/etcd", "/var/lib/quorate", "/etc/kubernetes/manifests"] {
            n2.empty(folder)?;
        }
        n2.boot()?;
        main.rejoins(&old)?;

        main.ready_on(&THREE)?;
        main.condemns(&main.member(&old.name), Cause::DataLost)?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn g_adopts_its_own_members_again_and_boots_once_quorate_is_uninstalled() -> Result<()> {
    story("uninstall", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (before, writer) = (main.listed_at(&voters[0])?, ApiWriter::start(s)?);

        main.delete()?;
        StaticCluster::adopted(s)?.ready_on(&THREE)?;
        assert_eq!(main.listed_at(&voters[0])?, before);

        let containers = || -> Result<Vec<_>> {
            THREE.iter().map(|node| s.host(node)?.container("etcd")).collect()
        };
        let running = containers()?;
        main.delete()?;
        for file in ["deploy/static-pods.yaml", "deploy/quorate.yaml"] {
            let manifest = format!("--filename={}", root().join(file).display());
            let delete = ["delete", &manifest, "--ignore-not-found", "--timeout=180s"];
            past_dead_connections(|| s.lab.kubectl(&delete))?;
        }
        ensure!(containers()? == running, "the uninstall has restarted a member");
        s.lab.off_all()?;
        s.lab.boot_all()?;
        assert_eq!(until("etcd to be back", || main.listed_at(&voters[0]))?, before);
        writer.verify(&main, &voters)
    })
}
