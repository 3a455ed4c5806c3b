//! A lab whose API server started on a member from `static-pod-agent render`.

use anyhow::{Result, ensure};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::hosts::{ApiWriter, StaticCluster, story};
use quorate_e2e::{throughout, until};
use serde_json::json;
use xtask::lab::RENDERED_PORT;

use crate::THREE;

#[test]
fn grows_onto_three_nodes_and_removes_the_bootstrap_member() -> Result<()> {
    story("render", |s| {
        let (main, n1) = (StaticCluster::main(s)?, s.host("n1")?);
        let bootstrap = format!("https://{}:{RENDERED_PORT}", n1.address());
        assert_eq!(n1.etcd_servers()?, bootstrap);
        let writer = ApiWriter::start(s)?;
        for node in THREE {
            s.host(node)?.select(true)?;
        }

        main.take_over(s, json!({"join": {"endpoints": [bootstrap]}}))?;
        let all = ["n1", "old", "n2", "n3"];
        main.follow("three more voters", || main.votes_on(&all))?;
        throughout(5, "the old member to stay", || {
            // The API server may be restarting, but etcd has to answer.
            let old = Etcd::dial_url(&bootstrap, &n1.address().to_string(), &main.credentials);
            ensure!(old?.members()?.len() == all.len(), "a member is gone");
            Ok(())
        })?;
        main.change(json!({"bootstrap": {"join": {"complete": true}}}))?;
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;

        until("the bootstrap manifest to be gone", || {
            let files = n1.list("/etc/kubernetes/manifests");
            ensure!(files == ["kube-apiserver.yaml", "quorate-main.yaml"], "n1 has {files:?}");
            Ok(())
        })?;
        writer.verify(&main, &voters)
    })
}
