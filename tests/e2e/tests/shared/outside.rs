//! Clients that are not Pods. The tests run beside the nodes, on their network.

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CONFIG_MAPS, SERVICES, text};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::{manual, scenario, until};
use serde_json::json;

#[test]
fn a_client_writes_through_a_node_port_and_a_balancer_whose_address_comes_late() -> Result<()> {
    scenario("outside", |s| {
        let node = s.lab.node("n2")?.address().to_string();
        let demo = s.found(
            json!({"replicas": 1, "service": {"type": "NodePort"}, "tls": {"extraSANs": [node]}}),
        )?;
        let (pods, shop) = (demo.pods()?, demo.user(&s.api, "shop", &["/shop/"])?);
        shop.is("Granted")?;
        let published =
            |key| text(&s.api.get(CONFIG_MAPS, "demo-endpoints")?, &format!("/data/{key}"));
        let port = published("node-port")?;
        let writes = |url: &str, host: &str| {
            until(url, || Etcd::dial_url(url, host, &shop.credentials()?)?.put("/shop/a", url))
        };
        writes(&format!("https://{node}:{port}"), &node)?;

        let mut spec = manual::object("docs/users.md", "LoadBalancer")?["spec"].take();
        spec["service"]["loadBalancerSourceRanges"].take();
        demo.edit(spec.clone())?;
        demo.ready()?;
        let service = until("the Service to follow", || {
            Some(s.api.get(SERVICES, "demo-client")?)
                .filter(|it| it["spec"]["type"] == "LoadBalancer")
                .context("it has not")
        })?;
        assert_eq!(service["spec"]["trafficDistribution"], spec["service"]["trafficDistribution"]);
        assert_eq!(service["metadata"]["annotations"]["example.com/internal"], "true");
        ensure!(published("external-etcd-servers").is_err() && published("node-port")? == port);

        // kube-proxy serves a balancer's address on each node, and this one is routed to them.
        let address = "10.96.0.253";
        let status =
            json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}).to_string();
        s.kubectl(&[
            "patch",
            "service",
            "demo-client",
            "--subresource=status",
            "--type=merge",
            "-p",
            &status,
        ])?;
        let url = until("the user's Secret to have it", || shop.read("external-endpoints"))?;
        assert_eq!(
            [&url, &published("external-etcd-servers")?],
            [&format!("https://{address}:2379"); 2]
        );
        writes(&url, address)?;
        assert_eq!(demo.pods()?, pods, "a member has restarted");
        Ok(())
    })
}
