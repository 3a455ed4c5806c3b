//! Enforces a namespace's NetworkPolicies with nftables, as if it denied all traffic by default. The
//! lab's network plugin enforces none.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use xtask::install::NAMESPACE;

use crate::api::{Api, NETWORK_POLICIES, PODS, items};
use crate::firewall::nft;
use crate::{Background, Scenario};

const TABLE: &str = "ip e2e-policies";
const POD_RANGE: &str = "10.78.0.0/16";

impl Scenario {
    pub fn deny_by_default(&self) -> Result<()> {
        let (api, nodes, mut last) = (self.api.clone(), self.lab.nodes(), String::new());
        let mut enforce = move || {
            let rules = rules(&api)?;
            if std::mem::replace(&mut last, rules.clone()) != rules {
                nodes.iter().try_for_each(|node| nft(node, &rules))?;
            }
            Ok(())
        };
        enforce()?;
        let (enforcing, nodes) =
            (Background::repeat(Duration::from_millis(200), enforce), self.lab.nodes());
        self.on_exit(move || {
            let outcome = enforcing.finish();
            nodes
                .iter()
                .try_for_each(|node| nft(node, &format!("delete table {TABLE}\n")))
                .and(outcome)
        });
        Ok(())
    }
}

fn selects(selector: &Value, labels: &Value) -> bool {
    assert!(selector["matchExpressions"].is_null(), "only matchLabels are played");
    selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| labels[key] == *value)
}

fn address(pod: &Value) -> Option<&str> {
    pod["status"]["podIP"].as_str().filter(|_| pod["spec"]["hostNetwork"] != true)
}

/// A Pod that is not known yet is denied everything.
fn rules(api: &Api) -> Result<String> {
    let (own, system) = (api.list(PODS, "")?, api.in_namespace(NAMESPACE).list(PODS, "")?);
    let policies = api.list(NETWORK_POLICIES, "")?;
    let addresses = |peer: &Value| -> Vec<String> {
        if let Some(range) = peer["ipBlock"]["cidr"].as_str() {
            return vec![range.to_owned()];
        }
        let is_selected = |pod: &&Value| {
            let namespace = &pod["metadata"]["namespace"];
            selects(&peer["podSelector"], &pod["metadata"]["labels"])
                && match &peer["namespaceSelector"] {
                    Value::Null => namespace == api.namespace(),
                    selector => {
                        selects(selector, &json!({"kubernetes.io/metadata.name": namespace}))
                    }
                }
        };
        own.iter()
            .chain(&system)
            .filter(is_selected)
            .filter_map(address)
            .map(str::to_owned)
            .collect()
    };
    let mut script = format!("add table {TABLE}\ndelete table {TABLE}\ntable {TABLE} {{\n");
    for (way, peers, near, far) in
        [("ingress", "from", "daddr", "saddr"), ("egress", "to", "saddr", "daddr")]
    {
        script += &format!(
            "chain policy-{way} {{\ntype filter hook forward priority -5;\nct state established,related accept\n"
        );
        script.extend(
            system.iter().filter_map(address).map(|pod| format!("ip {near} {pod} accept\n")),
        );
        for policy in policies.iter().map(|policy| &policy["spec"]) {
            let selected = own
                .iter()
                .filter(|pod| selects(&policy["podSelector"], &pod["metadata"]["labels"]));
            for (pod, rule) in selected
                .filter_map(address)
                .flat_map(|pod| items(&policy[way]).map(move |rule| (pod, rule)))
            {
                let mut others: Vec<_> = items(&rule[peers]).flat_map(addresses).collect();
                others.extend(items(&rule[peers]).next().is_none().then(|| "0.0.0.0/0".to_owned()));
                let port = |port: &Value| {
                    let protocol = port["protocol"].as_str().unwrap_or("TCP").to_lowercase();
                    format!(
                        "{protocol} dport {}",
                        port["port"].as_u64().map_or("1-65535".to_owned(), |it| it.to_string())
                    )
                };
                let mut ports: Vec<_> = items(&rule["ports"]).map(port).collect();
                ports.extend(ports.is_empty().then(String::new));
                for other in others {
                    script.extend(
                        ports.iter().map(|port| {
                            format!("ip {near} {pod} ip {far} {other} {port} accept\n")
                        }),
                    );
                }
            }
        }
        script += &format!("ip {near} {POD_RANGE} drop\n}}\n");
    }
    Ok(script + "}\n")
}
