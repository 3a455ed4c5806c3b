//! Planned changes to the etcd under three API servers.

use anyhow::{Context, Result, ensure};
use quorate_core::Endpoint;
use quorate_e2e::api::SECRETS;
use quorate_e2e::etcd::Credentials;
use quorate_e2e::hosts::{ApiWriter, StaticCluster, story};
use quorate_e2e::{new_ca, until};
use serde_json::json;
use xtask::tools::{ETCD_3_6, ETCD_3_7};

use crate::THREE;

fn statuses(main: &StaticCluster, voters: &[Endpoint]) -> Result<Vec<etcd_client::StatusResponse>> {
    voters.iter().map(|it| main.dial_at(it)?.call(async |it| it.status().await)).collect()
}

#[test]
fn a_upgrades_downgrades_and_defragments_while_the_api_serves() -> Result<()> {
    story("upkeep", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let writer = ApiWriter::start(s)?;
        for version in [ETCD_3_7, ETCD_3_6] {
            main.change(json!({"version": version, "etcd": {"quota": "160Mi"}}))?;
            main.ready_on(&THREE)?;
            ensure!(
                statuses(&main, &voters)?.iter().all(|it| it.version() == version),
                "not {version}"
            );
        }

        let mut etcd = main.dial_at(&voters[0])?;
        ensure!(etcd.write_history(120)?, "it is full");
        etcd.drop_history()?;
        main.follow("each database to shrink", || {
            let sizes: Vec<_> =
                statuses(&main, &voters)?.iter().map(|it| it.db_size() >> 20).collect();
            ensure!(sizes.iter().all(|size| *size < 50), "they have {sizes:?} MiB");
            Ok(())
        })?;
        main.ready_on(&THREE)?;
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)?;
        main.raised_no_false_alarm()
    })
}

#[test]
fn b_makes_room_when_the_api_itself_can_take_no_write() -> Result<()> {
    story("full", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let writer = ApiWriter::start(s)?;
        // History would be dropped in time, so live keys fill it.
        let mut etcd = main.dial_at(&voters[0])?;
        ensure!(!etcd.write_keys(400)?, "etcd took more than its quota");
        let all = etcd_client::DeleteOptions::new().with_prefix();
        until("the keys to go", || {
            etcd.call(async |it| it.delete("ballast", Some(all.clone())).await)
        })?;
        writer.progresses()?;
        ensure!(
            statuses(&main, &voters)?.iter().all(|it| it.db_size() >> 20 < 100),
            "it is still full"
        );
        main.ready_on(&THREE)?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn c_rotates_the_ca_with_the_api_servers_in_step() -> Result<()> {
    story("rotation", |s| {
        let mut main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (old, writer) = (main.credentials.clone(), ApiWriter::start(s)?);
        let first = main.tls()?.ca_fingerprint;

        main.api().create(
            SECRETS,
            &json!({"metadata": {"name": "next"}, "stringData": new_ca(|_| ())?}),
        )?;
        main.change(json!({"tls": {"caSecretName": "next", "caOverlap": "0s"}}))?;
        main.follow("the rotation to end", || {
            ensure!(main.is_in_stage(None)?.ca_fingerprint != first, "it has not begun");
            Ok(())
        })?;
        main.credentials = main.root_credentials()?;
        main.ready_on(&THREE)?;

        let mut refused = main.clone();
        refused.credentials = Credentials { ca: main.credentials.ca.clone(), ..old };
        ensure!(voters.iter().all(|it| refused.listed_at(it).is_err()), "the old CA is let in");
        for host in s.api_hosts()? {
            let manifest = host.read("/etc/kubernetes/manifests/kube-apiserver.yaml")?;
            let file = manifest.lines().find_map(|line| line.split_once("--etcd-cafile="));
            let (_, file) = file.context("no --etcd-cafile")?;
            until("its CA file to hold the new CA alone", || {
                ensure!(host.read(file)?.as_bytes() == main.credentials.ca, "{file} has others");
                Ok(())
            })?;
        }
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}
