//! In and out again, on three control planes whose Nodes list another network than etcd's.

use std::{fs, net::TcpStream};

use anyhow::{Result, ensure};
use quorate_core::{Endpoint, Ports};
use quorate_e2e::api::{CLUSTERS, PODS, SECRETS, items, text};
use quorate_e2e::hosts::{ApiWriter, ETCD_MANIFEST, Host, MAIN, StaticCluster, story};
use quorate_e2e::{Plugin, Scenario, manual, throughout, until};
use xtask::cargo::target_folder;
use xtask::install::NAMESPACE;
use xtask::{process::Run, tools};

use crate::THREE;

const PKI: &str = "/etc/kubernetes/pki/etcd";

fn plugin(s: &Scenario) -> Result<Plugin> {
    Plugin::new(&s.lab, NAMESPACE, &target_folder()?.join("debug"))
}

fn places(s: &Scenario) -> Result<Vec<Endpoint>> {
    THREE
        .into_iter()
        .map(|node| Ok(Endpoint::new(&s.host(node)?.address().to_string(), Ports::default())))
        .collect()
}

fn is_ready(host: &Host, pod: &str) -> Result<()> {
    let pod = host.mirror_pod(pod)?;
    ensure!(pod["status"]["containerStatuses"][0]["ready"] == true, "{}", pod["status"]);
    Ok(())
}

#[test]
fn a_is_adopted_released_and_uninstalled_under_writes() -> Result<()> {
    story("leave", |s| {
        // Only a node that kubeadm has joined can run its upgrades.
        let (n1, n2, n3) = (s.host("n1")?, s.host("n2")?, s.host("n3")?);
        n3.kubeadm(&["reset", "--force"])?;
        n3.delete_node()?;
        n3.join_as_control_plane()?;
        until("n3 to be a control plane", || {
            is_ready(&n3, "etcd").and(is_ready(&n3, "kube-apiserver"))
        })?;
        let (main, plugin, writer, voters) =
            (StaticCluster::main(s)?, plugin(s)?, ApiWriter::start(s)?, places(s)?);
        let members = main.listed_at(&voters[0])?;
        let pki = n1.host_path(PKI).display().to_string();
        plugin
            .ends(0, &format!("adopt {MAIN} --yes --ca-cert {pki}/ca.crt --ca-key {pki}/ca.key"))?;
        assert_eq!(main.ready_on(&THREE)?, voters);
        main.feeds_the_api_servers(s)?;

        let key = n2.host_path(PKI).join("ca.key");
        fs::rename(&key, key.with_extension("away"))?;
        until("the preview to miss the key", || {
            let preview = plugin.ends(3, "release --dry-run")?;
            ensure!(preview.contains("on n2") && preview.contains("ca.key"), preview);
            Ok(())
        })?;
        fs::rename(key.with_extension("away"), key)?;
        // Nothing has looked after these.
        fs::remove_file(n1.host_path(PKI).join("peer.crt"))?;
        fs::remove_file(n2.host_path(PKI).join("server.key"))?;
        let preview = until("the preview", || plugin.ends(0, "release --dry-run"))?;
        ensure!(preview.contains("No step pauses service"), preview);
        plugin.ends(6, "release")?;
        plugin
            .shell(&format!(
                "{} --yes",
                manual::block("docs/static-pods.md", "quorate release")?.trim_end()
            ))?
            .run()?;

        assert_eq!(
            [main.api.names(CLUSTERS, "")?, main.api.names(SECRETS, "owner!=helm")?],
            [[""; 0]; 2]
        );
        let uninstall =
            manual::block("docs/install.md", "helm uninstall")?.replace("helm", "\"$1\"");
        plugin.shell(&uninstall)?.arg(tools::helm()?).read()?;
        main.api.none_left(PODS, "")?;
        for host in [n1, n2, n3] {
            assert_eq!(
                (host.list("/var/lib/quorate"), host.list("/var/lib/etcd")),
                (vec![], vec!["member".to_owned()])
            );
            assert_eq!(host.list("/var/lib/etcd/member"), ["snap", "wal"]);
            ensure!(!host.read(ETCD_MANIFEST)?.contains("quorate"));
            assert_eq!(host.etcd_servers()?, "https://127.0.0.1:2379");
        }
        assert_eq!(main.listed_at(&voters[0])?, members);
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn b_kubeadm_renews_its_certificates_and_upgrades() -> Result<()> {
    story("kubeadm", |s| {
        let (main, writer, n3) = (StaticCluster::main(s)?, ApiWriter::start(s)?, s.host("n3")?);
        for host in s.api_hosts()? {
            let certificates =
                || ["server", "peer"].map(|name| host.read(&format!("{PKI}/{name}.crt")).ok());
            let before = certificates();
            host.kubeadm(&["certs", "renew", "all"])?;
            ensure!(
                certificates().iter().zip(&before).all(|(now, was)| now.is_some() && now != was)
            );
        }
        let before = n3.container("etcd")?;
        n3.kubeadm(&["upgrade", "node", "--skip-phases=preflight,addon"])?;
        ensure!(n3.container("etcd")? != before, "kubeadm has left etcd out");
        writer.always_found_a_server()?;
        writer.verify(&main, &places(s)?)
    })
}

#[test]
fn c_a_node_that_is_wiped_serves_no_empty_etcd() -> Result<()> {
    story("wiped", |s| {
        let (main, writer, n2, voters) =
            (StaticCluster::main(s)?, ApiWriter::start(s)?, s.host("n2")?, places(s)?);
        n2.off()?;
        n2.empty("/var/lib/etcd")?;
        n2.boot()?;
        until("its etcd to refuse", || {
            ensure!(
                main.dial_at(&voters[1]).and_then(|mut it| it.get_local("key")).is_err(),
                "it serves"
            );
            let status = n2.mirror_pod("etcd")?["status"]["containerStatuses"].take();
            let exit = items(&status)
                .next()
                .map(|it| text(it, "/lastState/terminated/reason"))
                .transpose()?;
            ensure!(exit.as_deref() == Some("Error"), "{status}");
            Ok(())
        })?;
        throughout(20, "it to stay away", || {
            let answers = TcpStream::connect((n2.address(), 2379)).is_ok()
                && main.dial_at(&voters[1])?.get_local("key").is_ok();
            ensure!(!answers && n2.list("/var/lib/etcd/member/wal").is_empty(), "it has started");
            Ok(())
        })?;
        writer.verify(&main, &[voters[0].clone(), voters[2].clone()])
    })
}
