//! Every controller is down.

use anyhow::{Result, ensure};
use quorate_core::Cause;
use quorate_e2e::api::{CLUSTERS, MEMBERS, PODS, SECRETS, SERVICES, unless};
use quorate_e2e::{Writer, scenario, throughout, until};
use serde_json::{Value, json};

#[test]
fn clients_are_unaffected_and_a_wiped_founder_without_peers_never_starts() -> Result<()> {
    scenario("unattended", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({}))?;
        let writer = Writer::start(&demo)?;
        demo.dial()?.put("canary", "alive")?;

        let outage = controllers.stop()?;
        throughout(5, "new clients", || demo.dial()?.put("key", "value").map(drop))?;
        writer.is_undisturbed()?;

        let founder = demo.follower()?;
        let watch = founder.never_serves_without("canary")?;
        let partition = s.cut_from_peers(&founder)?;
        founder.wipe()?;
        let killed = founder.crash()?;
        until("the launcher to refuse", || {
            let container = &founder.pod()?["status"]["containerStatuses"][0];
            let ends = ["state", "lastState"].map(|it| &container[it]["terminated"]);
            let refused = |end: &&Value| end["containerID"] != killed && end["message"].is_string();
            ensure!(ends.iter().any(refused), "the container is {container}");
            Ok(())
        })?;
        ensure!(founder.folders("wal")?.is_empty(), "etcd started on the empty volume");
        writer.progresses()?;

        partition.now()?;
        outage.now()?;
        demo.replaces(&founder, Cause::DataLost)?;
        watch.finish()?;
        writer.verify()?;
        demo.has_claims(&[])
    })
}

/// An object as a backup tool restores it: without its UID, its owners and its status.
fn restored(mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    object["metadata"] = json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    object
}

#[test]
fn a_cluster_restored_from_a_copy_onto_its_volumes_is_the_same_cluster() -> Result<()> {
    scenario("restore", |s| {
        let controllers = s.controllers()?;
        let demo = s.found(json!({}))?;
        let (voters, id, writer) =
            (demo.voters()?, demo.ledger()?.cluster_id, Writer::start(&demo)?);
        let uid = demo.get()?.metadata.uid;

        let outage = controllers.stop()?;
        let mut copy = Vec::new();
        for kind in [SECRETS, CLUSTERS, MEMBERS] {
            for object in s.api.list(kind, "")? {
                copy.push((kind, restored(object)));
            }
        }
        for kind in [CLUSTERS, MEMBERS, SECRETS] {
            for name in s.api.names(kind, "")? {
                unless(404, s.api.patch(kind, &name, &json!({"metadata": {"finalizers": null}})))?;
                s.api.delete(kind, &name)?;
            }
        }
        for kind in [CLUSTERS, MEMBERS, SECRETS, PODS, SERVICES] {
            s.api.none_left(kind, "")?;
        }
        for (kind, object) in copy {
            s.api.create(kind, &object)?;
        }
        outage.now()?;

        assert_eq!((demo.ready()?, demo.ledger()?.cluster_id), (voters, id));
        assert_ne!(demo.get()?.metadata.uid, uid);
        writer.verify()?;
        demo.has_claims(&[])
    })
}
