//! kubeadm's own verbs on n4, beside three adopted control planes.

use anyhow::{Result, ensure};
use quorate_core::Endpoint;
use quorate_e2e::hosts::{ApiWriter, ETCD_MANIFEST, Host, StaticCluster, story};
use quorate_e2e::until;
use serde_json::json;

use crate::THREE;

const FOUR: [&str; 4] = ["n1", "n2", "n3", "n4"];

fn reset(host: &Host) -> Result<()> {
    host.kubeadm(&["reset", "--force"]).map(drop)
}

/// The lab has one release of Kubernetes, so this rewrites only what differs from kubeadm's own.
fn upgrade(host: &Host, etcd: bool) -> Result<()> {
    let etcd = format!("--etcd-upgrade={etcd}");
    host.kubeadm(&["upgrade", "node", "--skip-phases=preflight,addon", &etcd]).map(drop)
}

fn join(main: &StaticCluster, first: &Endpoint, host: &Host) -> Result<()> {
    host.join_as_control_plane()?;
    let kubeadms = until("the member list", || main.listed_at(first))?;
    main.ready_on(&FOUR)?;
    assert_eq!(main.listed_at(first)?, kubeadms, "kubeadm's member is the one that stays");
    ensure!(host.has_launcher(), "it has no launcher");
    Ok(())
}

#[test]
fn a_adopts_the_member_that_kubeadm_join_adds() -> Result<()> {
    story("join", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (n4, writer) = (s.host("n4")?, ApiWriter::start(s)?);
        reset(&n4)?;
        n4.delete_node()?;

        main.change(json!({"replicas": 4}))?;
        join(&main, &voters[0], &n4)?;
        main.feeds_the_api_servers(s)?;
        writer.always_found_a_server()?;
        writer.verify(&main, &main.ready_on(&FOUR)?)
    })
}

#[test]
fn b_keeps_its_manifest_through_an_upgrade_that_leaves_etcd_out() -> Result<()> {
    story("upgrade", |s| {
        let main = StaticCluster::adopted(s)?;
        main.ready_on(&FOUR)?;
        let (n4, writer) = (s.host("n4")?, ApiWriter::start(s)?);
        let before = (n4.read(ETCD_MANIFEST)?, n4.container("etcd")?);

        upgrade(&n4, false)?;
        main.feeds_the_api_servers(s)?;
        let voters = main.ready_on(&FOUR)?;
        assert_eq!((n4.read(ETCD_MANIFEST)?, n4.container("etcd")?), before);
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn c_reports_a_manifest_that_kubeadm_rewrote_and_repairs_it_only_by_order() -> Result<()> {
    story("rewrite", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&FOUR)?;
        let (n4, writer) = (s.host("n4")?, ApiWriter::start(s)?);
        let (member, before) = (main.record_on("n4")?.name, main.listed_at(&voters[0])?);

        main.change(json!({"paused": true}))?;
        upgrade(&n4, true)?;
        main.follow("n4 to be reported without a launcher", || {
            let lacking = main.ledger()?.without_launcher;
            ensure!(lacking == [member.clone()], "{lacking:?} lack one");
            Ok(())
        })?;
        ensure!(!n4.has_launcher(), "it was repaired with no order");
        main.change(json!({"paused": false}))?;

        main.ready_on(&FOUR)?;
        main.feeds_the_api_servers(s)?;
        ensure!(n4.has_launcher(), "it has no launcher");
        assert_eq!(main.listed_at(&voters[0])?, before);
        writer.verify(&main, &voters)
    })
}

#[test]
fn d_lets_kubeadm_reset_a_node_and_join_it_again() -> Result<()> {
    story("reset", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&FOUR)?;
        let (n4, old, writer) = (s.host("n4")?, main.record_on("n4")?, ApiWriter::start(s)?);

        reset(&n4)?;
        assert_eq!(main.listed_at(&voters[0])?.len(), 3, "kubeadm removes its member");
        n4.delete_node()?;
        join(&main, &voters[0], &n4)?;

        main.rejoins(&old)?;
        main.feeds_the_api_servers(s)?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn e_keeps_its_manifest_through_upgrade_apply() -> Result<()> {
    story("apply", |s| {
        let main = StaticCluster::adopted(s)?;
        main.ready_on(&FOUR)?;
        let (n4, writer) = (s.host("n4")?, ApiWriter::start(s)?);
        let before = (n4.read(ETCD_MANIFEST)?, n4.container("etcd")?);

        let release = format!("v{}", xtask::tools::KUBERNETES_VERSION);
        let flags = ["--yes", "--etcd-upgrade=false", "--skip-phases=preflight,addon"];
        n4.kubeadm(&[&["upgrade", "apply", &release], &flags[..]].concat())?;
        main.feeds_the_api_servers(s)?;
        let voters = main.ready_on(&FOUR)?;
        assert_eq!((n4.read(ETCD_MANIFEST)?, n4.container("etcd")?), before);
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}
