//! What a cluster needs where all traffic is denied by default.

use k8s_openapi::api::networking::v1::NetworkPolicySpec;
use kube::ResourceExt;
use quorate_core::names::{CLIENT_PORT, LOG_PORT, METRICS_PORT, PEER_PORT, SYSTEM_NAMESPACE};
use quorate_core::{EtcdCluster, MemberRecord, ServiceType, labels};
use serde_json::{Value, from_value, json};

/// A policy sees the port behind the Service, which on OpenShift is 5353.
const DNS_PORTS: [u16; 2] = [53, 5353];

#[derive(Clone, Copy)]
pub enum Policy {
    Members,
    /// For a member that restores. A store's address, its proxy and its identity service are not known.
    Stores,
    /// For the Pods of snapshot-mover.
    Movers,
}

fn tcp(ports: &[u16]) -> Value {
    ports.iter().map(|port| json!({"protocol": "TCP", "port": port})).collect()
}

fn controller(name: &str) -> Value {
    json!({
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": SYSTEM_NAMESPACE}},
    "podSelector": {"matchLabels": {"app.kubernetes.io/name": name}},
    })
}

impl Policy {
    pub fn name(self, cluster: &str) -> String {
        match self {
            Self::Members => format!("{cluster}-members"),
            Self::Stores => format!("{cluster}-stores"),
            Self::Movers => format!("{cluster}-movers"),
        }
    }

    /// None if the cluster is to have no such policy. Static pods are on their node's network, which none covers.
    pub fn spec(self, cluster: &EtcdCluster) -> serde_json::Result<Option<NetworkPolicySpec>> {
        let name = cluster.name_any();
        from_value(match self {
            _ if !cluster.spec.network_policy.enabled => Value::Null,
            Self::Members if cluster.static_pods().is_some() => Value::Null,
            Self::Members => members(cluster),
            Self::Stores => json!({
                "podSelector": {"matchLabels": {labels::CLUSTER: name, labels::USES_STORE: "true"}},
"policyTypes": ["Egress"], "egress": [{}], }),
            Self::Movers => json!({
            "podSelector": {"matchLabels": {labels::BACKUP_OF: name}},
            "policyTypes": ["Ingress", "Egress"],
            "ingress": [{"from": [controller("snapshot-manager")], "ports": tcp(&[LOG_PORT])}],
            "egress": [{}],
            }),
        })
    }
}

fn members(cluster: &EtcdCluster) -> Value {
    let own = json!({"matchLabels": {labels::CLUSTER: cluster.name_any()}});
    let movers = json!({"podSelector": {"matchLabels": {labels::BACKUP_OF: cluster.name_any()}}});
    let mut ingress = vec![
        json!({"from": [{"podSelector": own}], "ports": tcp(&[CLIENT_PORT, PEER_PORT])}),
        json!({"from": [controller("cluster-membership"), controller("user-manager"), movers], "ports": tcp(&[CLIENT_PORT])}),
    ];
    let clients = cluster
        .spec
        .network_policy
        .clients
        .as_ref()
        .map_or(json!([{"podSelector": {}}]), |it| json!(it));
    // To Kubernetes, an empty list is everyone.
    if clients != json!([]) {
        ingress.push(json!({"from": clients, "ports": tcp(&[CLIENT_PORT, METRICS_PORT])}));
    }
    // A balancer or a node may send from any address.
    if cluster.spec.service.type_ != ServiceType::ClusterIP
        && cluster.spec.network_policy.clients.is_none()
    {
        ingress.push(json!({"ports": tcp(&[CLIENT_PORT])}));
    }
    let guests = cluster.spec.access.namespace_selector.as_ref();
    if let Some(guests) = guests.filter(|_| cluster.spec.network_policy.clients.is_none()) {
        ingress
            .push(json!({"from": [{"namespaceSelector": guests}], "ports": tcp(&[CLIENT_PORT])}));
    }
    let mut egress = vec![
        json!({"to": [{"podSelector": own}], "ports": tcp(&[CLIENT_PORT, PEER_PORT])}),
        // A node's own DNS cache is no Pod.
        json!({"ports": DNS_PORTS.map(|port| json!({"protocol": "UDP", "port": port}))}),
        json!({"ports": tcp(&DNS_PORTS)}),
    ];
    if has_old_members(cluster) {
        ingress.push(json!({"ports": tcp(&[PEER_PORT])}));
        egress.push(json!({"ports": [{"protocol": "TCP"}]}));
    }
    json!({"podSelector": own, "policyTypes": ["Ingress", "Egress"], "ingress": ingress, "egress": egress})
}

/// Those of a joined etcd may be anywhere, and on any port.
fn has_old_members(cluster: &EtcdCluster) -> bool {
    let ledger = cluster
        .status
        .as_ref()
        .map(|status| &status.ledger)
        .filter(|it| it.is_complete() && it.founded);
    cluster.spec.bootstrap.join.is_some()
        && ledger.is_none_or(|it| {
            !it.strangers.is_empty() || it.members.iter().any(MemberRecord::is_external)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_balancer_is_let_in_unless_the_clients_are_named() {
        let is_open = |clients: Value| {
            let spec = json!({"replicas": 3, "version": "3.6.17", "service": {"type": "LoadBalancer"}, "networkPolicy": {"enabled": true, "clients": clients}});
            let policy = members(&EtcdCluster::new("a", from_value(spec).unwrap()));
            policy["ingress"].as_array().unwrap().contains(&json!({"ports": tcp(&[CLIENT_PORT])}))
        };
        assert!(is_open(Value::Null) && !is_open(json!([])));
    }

    #[test]
    fn no_rule_lets_everyone_in_unless_there_are_old_members() {
        let open_ports = |more: Value| -> Vec<Value> {
            let mut spec = json!({"replicas": 3, "version": "3.6.17", "networkPolicy": {"enabled": true, "clients": []}});
            spec["bootstrap"] = more;
            let policy = Policy::Members
                .spec(&EtcdCluster::new("a", from_value(spec).unwrap()))
                .unwrap()
                .unwrap();
            let rules = policy
                .ingress
                .into_iter()
                .flatten()
                .filter(|rule| rule.from.as_ref().is_none_or(Vec::is_empty));
            rules.map(|rule| json!(rule.ports)).collect()
        };
        assert_eq!(open_ports(json!({})), [Value::Null; 0]);
        assert_eq!(
            open_ports(json!({"join": {"endpoints": ["https://a:1"]}})),
            [tcp(&[PEER_PORT])]
        );
    }
}
