//! A lab with no IPv4.

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_e2e::hosts::{ApiWriter, StaticCluster, story};
use quorate_e2e::{HostedServer, Writer, until};
use serde_json::json;

use crate::THREE;

#[test]
fn a_pods_carry_an_api_server_heal_and_are_restored() -> Result<()> {
    story("pods", |s| {
        let demo = s.found(json!({"backup": {"store": s.store_on_claim()?}}))?;
        let (hosted, writer, member) =
            (HostedServer::start(s)?, Writer::start(&demo)?, demo.follower()?);
        ensure!(member.address()?.contains(':'), "it has IPv4");
        member.wipe()?;
        member.delete_pod()?;
        demo.replaces(&member, Cause::DataLost)?;
        let key = hosted.verify()?;
        writer.verify()?;

        demo.logs()?;
        demo.snapshot("first")?;
        let copy = s.create(
            "copy",
            json!({"replicas": 1, "bootstrap": {"restore": {"snapshot": "first"}}}),
        )?;
        copy.ready()?;
        let found = until("the copy to answer", || {
            copy.dial()?.call(async |it| it.get(&*key, None).await)
        })?;
        assert_eq!(found.count(), 1);
        Ok(())
    })
}

#[test]
fn b_kubeadms_member_is_adopted_and_grown_to_three() -> Result<()> {
    story("static", |s| {
        let writer = ApiWriter::start(s)?;
        ["n2", "n3"].into_iter().try_for_each(|node| s.host(node)?.select(true))?;
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;
        until("its Service to answer", || main.dial()?.get("key"))?;
        writer.verify(&main, &voters)
    })
}
