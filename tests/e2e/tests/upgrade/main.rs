//! From the last release to this checkout. Each test needs a new lab with no Quorate.

mod samples;

use anyhow::{Context, Result, ensure};
use quorate_core::{Cause, Endpoint};
use quorate_e2e::api::PODS;
use quorate_e2e::hosts::{ApiWriter, StaticCluster, story};
use quorate_e2e::{Scenario, Writer, until};
use serde_json::json;
use xtask::release;

const NODES: [&str; 3] = ["n1", "n2", "n3"];

/// The lab's own etcd, adopted and grown to three members.
fn adopt(s: &Scenario) -> Result<(StaticCluster, Vec<Endpoint>)> {
    let main = StaticCluster::main(s)?;
    // The release has no `adopt.image`.
    main.take_over(s, json!({"adopt": {}}))?;
    NODES.iter().try_for_each(|node| s.host(node)?.select(true))?;
    let places = main.ready_on(&NODES)?;
    main.feeds_the_api_servers(s)?;
    Ok((main, places))
}

#[test]
fn the_last_releases_clusters_are_upgraded_under_writes_and_then_healed_and_restored() -> Result<()>
{
    story("upgrade", |s| {
        release::install(&s.lab)?;
        let demo = s.found(json!({"backup": {"store": s.store_on_claim()?}}))?;
        let saved = demo.dial()?.put("key", "saved")?;
        demo.snapshot("old")?;
        demo.dial()?.put("key", "later")?;
        let old_client = demo.client_credentials()?;
        let (main, places) = adopt(s)?;
        let (voters, listed) = (demo.ready()?, main.listed_at(&places[0])?);
        let (writer, api_writer) = (Writer::start(&demo)?, ApiWriter::start(s)?);

        let old_controllers =
            main.api().names(PODS, "app.kubernetes.io/part-of=quorate,!quorate.dev/cluster")?;
        ensure!(!old_controllers.is_empty(), "the release has no Pods");
        release::upgrade(&s.lab)?;
        old_controllers.iter().try_for_each(|pod| main.api().gone(PODS, pod))?;
        // The release's status proves nothing, so have the new controllers answer an edit.
        let edit = json!({"healing": {"grace": "6m"}});
        until("the spec to be changed", || demo.edit(edit.clone()))?;
        main.change(edit)?;
        assert_eq!(main.ready_on(&NODES)?, places);
        assert_eq!(main.listed_at(&places[0])?, listed, "a static pod was replaced");
        assert_eq!(demo.ready()?, voters, "a member was replaced");

        let (n2, old) = (s.host("n2")?, main.record_on("n2")?);
        n2.empty("/var/lib/etcd")?;
        n2.crash("etcd")?;
        main.rejoins(&old)?;
        main.ready_on(&NODES)?;
        let member = demo.follower()?;
        member.wipe()?;
        member.delete_pod()?;
        demo.replaces(&member, Cause::DataLost)?;
        for voter in demo.voters()? {
            assert_eq!(voter.dial_as(&old_client)?.get("key")?.as_deref(), Some("later"));
        }
        writer.verify()?;
        api_writer.verify(&main, &places)?;

        let restore = json!({"replicas": 1, "bootstrap": {"restore": {"snapshot": "old"}}});
        let copy = s.create("copy", restore)?;
        let mut restored = copy.ready()?.pop().context("it has no voter")?.dial()?;
        assert_eq!(restored.get("key")?.as_deref(), Some("saved"));
        restored.has_moved_past(saved)?;
        demo.raised_no_false_alarm()?;
        main.raised_no_false_alarm()
    })
}
