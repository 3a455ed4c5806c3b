//! The etcd under the API loses its quorum for good, and one command brings it back.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CONFIG_MAPS, text};
use quorate_e2e::hosts::{ApiWriter, ETCD_MANIFEST, Host, MAIN, StaticCluster, story};
use quorate_e2e::{Background, Scenario, runbook, until};
use serde_json::json;
use xtask::images::IMAGE;
use xtask::lab::Node;
use xtask::process::{Run, in_parallel};

use crate::THREE;

fn follow(host: &Host, words: &str, answer: &str) -> Result<String> {
    host.command("sh")?.args(["-ec", &runbook(words)?]).read_with_input(answer)
}

/// These nodes come back with their kubelets and API servers, and nothing of etcd.
fn wipe(s: &Scenario, names: &[&str]) -> Result<()> {
    let nodes = names.iter().map(|name| s.lab.node(name)).collect::<Result<Vec<_>>>()?;
    Node::off_together(&nodes)?;
    for name in names {
        let host = s.host(name)?;
        host.empty("/var/lib/etcd")?;
        host.empty(&format!("/var/lib/quorate/{MAIN}"))?;
        fs::remove_file(host.host_path(ETCD_MANIFEST))?;
    }
    in_parallel(&nodes, Node::boot).map(drop)
}

fn serves_again(s: &Scenario, main: &StaticCluster, seen: i64) -> Result<()> {
    until("the API to take a write", || {
        s.api.patch(CONFIG_MAPS, "kept", &json!({"data": {"a": "b"}}))
    })?;
    // Status from before proves nothing, so have the controllers answer an edit.
    main.change(json!({"healing": {"grace": format!("{}s", 300 + seen % 1000)}}))?;
    let voters = main.ready_on(&THREE)?;
    main.feeds_the_api_servers(s)?;
    main.dial_at(&voters[0])?.has_moved_past(seen)?;
    ApiWriter::start(s)?.verify(main, &voters)?;
    main.raised_no_false_alarm()
}

fn make(s: &Scenario, name: &str) -> Result<i64> {
    let made = s.api.create(CONFIG_MAPS, &json!({"metadata": {"name": name}}))?;
    Ok(text(&made, "/metadata/resourceVersion")?.parse()?)
}

#[test]
fn a_rebuilds_from_one_nodes_data_and_the_other_two_come_back_fenced() -> Result<()> {
    story("own-data", |s| {
        let (main, n3) = (StaticCluster::adopted(s)?, s.host("n3")?);
        main.change(json!({"backup": {"store": {"url": "node://n2/var/backups/etcd"}}}))?;
        let old = main.ready_on(&THREE)?;
        let old_id = main.listed_at(&old[0])?[0].id;
        let refusal = follow(&n3, "recover --cluster", "main\n").err().context("it went ahead")?;
        ensure!(format!("{refusal:#}").contains("has a quorum"), refusal);
        let seen = make(s, "kept")?;

        let away = [s.lab.node("n1")?, s.lab.node("n2")?];
        Node::off_together(&away)?;
        let manifest = n3.read(ETCD_MANIFEST)?;
        until("the question", || {
            let refusal =
                follow(&n3, "recover --cluster", "no\n").err().context("it went ahead")?;
            ensure!(format!("{refusal:#}").contains("not confirmed"), refusal);
            Ok(())
        })?;
        // Quorate's own image has no etcdutl.
        let mut unfit = n3.command("/var/lib/quorate/_bin/static-pod-agent")?;
        let refusal = unfit.args(["recover", "--cluster", MAIN, "--yes", "--image", IMAGE]).read();
        let refusal = refusal.err().context("it went ahead")?;
        ensure!(format!("{refusal:#}").contains("its trial: the image has no etcdutl"), refusal);
        assert_eq!(n3.read(ETCD_MANIFEST)?, manifest);
        eprintln!("{}", follow(&n3, "recover --cluster", "main\n")?);

        let never_serves = Background::repeat(Duration::from_millis(200), {
            let main = main.clone();
            move || {
                let listed = main.listed_at(&old[0]).unwrap_or_default();
                ensure!(listed.iter().all(|it| it.id != old_id), "the old cluster is back");
                Ok(())
            }
        });
        in_parallel(&away, Node::boot)?;
        serves_again(s, &main, seen)?;
        never_serves.finish()?;
        for node in THREE {
            let (host, folder) = (s.host(node)?, "/var/lib/etcd/quorate-archive");
            let first = host.list(folder).into_iter().next().context("no copy is kept")?;
            assert_eq!(host.list(&format!("{folder}/{first}")), ["member"], "it may be pruned");
        }
        Ok(())
    })
}

#[test]
fn b_rebuilds_from_a_snapshot_that_knows_other_members() -> Result<()> {
    story("snapshot", |s| {
        let (main, n2) = (StaticCluster::adopted(s)?, s.host("n2")?);
        make(s, "kept")?;
        let file = main.snapshot("before")?.file;
        let old = main.record_on("n2")?;
        n2.empty("/var/lib/etcd")?;
        n2.crash("etcd")?;
        main.rejoins(&old)?;
        main.ready_on(&THREE)?;
        let seen = make(s, "lost")?;

        wipe(s, &["n1", "n3"])?;
        let folder = n2.host_path("/var/backups/etcd");
        fs::copy(folder.join(file), folder.join("snapshot.db.zst"))?;
        until("the recovery", || follow(&n2, "--snapshot", "main\n"))?;
        serves_again(s, &main, seen)?;
        assert_eq!(s.api.find(CONFIG_MAPS, "lost")?, None);
        Ok(())
    })
}
