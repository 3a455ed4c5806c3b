//! One control plane, whose API server cannot reach the members that it is given.

use anyhow::{Result, ensure};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_e2e::hosts::{ApiWriter, StaticCluster, story};
use quorate_e2e::until;
use serde_json::json;

use crate::THREE;

#[test]
fn puts_the_old_list_back_with_no_api_to_ask() -> Result<()> {
    story("rollback", |s| {
        let agents = |line: &[&str]| s.lab.kubectl(&[line, &["-n", SYSTEM_NAMESPACE]].concat());
        let container = json!({"name": "static-pod-agent", "args": ["--rollback-seconds=60"]});
        let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
        agents(&["patch", "daemonset/static-pod-agent", "--patch", &patch.to_string()])?;
        agents(&["rollout", "status", "daemonset/static-pod-agent", "--timeout=3m"])?;
        let (n1, writer) = (s.host("n1")?, ApiWriter::start(s)?);
        let old = n1.etcd_servers()?;
        let firewall = s.drop_outgoing(&n1, "ip daddr != 127.0.0.1 tcp dport 2379")?;
        for node in THREE {
            s.host(node)?.select(true)?;
        }
        let lists = |is_old| {
            let list = n1.etcd_servers()?;
            ensure!((list == old) == is_old, "it has {list}");
            Ok(())
        };

        let main = StaticCluster::adopted(s)?;
        main.follow("the new list", || lists(false))?;
        until("the old list", || lists(true))?;
        writer.progresses()?;
        main.event("APIServerRolledBack")?;

        firewall.now()?;
        main.change(json!({"staticPods": {"manageAPIServers": false}}))?;
        main.follow("the order to be withdrawn", || {
            ensure!(main.ledger()?.api_server.is_none(), "it stands");
            Ok(())
        })?;
        main.change(json!({"staticPods": {"manageAPIServers": true}}))?;
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;
        writer.verify(&main, &voters)
    })
}
