//! Which of a node's addresses a member takes. On a node with two networks, the kubelet may know only
//! the one that etcd is not on.

use std::cmp::Reverse;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Node, Pod};
use quorate_core::condition::is_pod_ready;
use quorate_core::{EtcdCluster, Health, MemberRecord, kubeadm, labels, names};

use super::stored::ledger;

/// Where kubeadm's etcd listens, or else the address that is closest to the other members'.
pub(super) fn of(
    node: &Node,
    nodes: &[Node],
    mirrors: &[Pod],
    cluster: &EtcdCluster,
) -> Option<String> {
    let members = || ledger(cluster).members.iter();
    let of_kubeadms_etcd = || {
        cluster.spec.bootstrap.adopt.as_ref()?;
        let mirror = mirror(node, mirrors, "etcd")?;
        let url = match labels::get(&mirror.metadata, "app.kubernetes.io/managed-by") {
            // Our own manifest may only repeat an address that the node has lost.
            Some("quorate") => mirror
                .metadata
                .annotations
                .as_ref()?
                .get(kubeadm::CLIENT_URL)
                .filter(|_| is_pod_ready(mirror))?
                .clone(),
            _ => flag(mirror, "etcd", "initial-advertise-peer-urls")?,
        };
        names::host_and_port(&url)?.0.parse().ok()
    };
    // An API server's manifest outlives an address too, so it counts only where Nodes are known to list too few.
    let is_on_other_network = |member: &MemberRecord| {
        let node = nodes.iter().find(|it| it.metadata.name.as_deref() == member.place.node());
        member.health == Health::Healthy
            && node
                .zip(address(member))
                .is_some_and(|(node, own)| internal(node).all(|it| it != own))
    };
    let closest = || {
        let server =
            mirror(node, mirrors, "kube-apiserver").filter(|_| members().any(is_on_other_network));
        let advertised =
            server.and_then(|it| flag(it, "kube-apiserver", "advertise-address")?.parse().ok());
        internal(node).chain(advertised).min_by_key(|own| {
            Reverse(members().filter_map(address).map(|member| shared_bits(*own, member)).max())
        })
    };
    of_kubeadms_etcd().or_else(closest).map(|address: IpAddr| address.to_string())
}

fn address(member: &MemberRecord) -> Option<IpAddr> {
    member.place.endpoint()?.host.parse().ok()
}

fn internal(node: &Node) -> impl Iterator<Item = IpAddr> {
    let reported = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    reported.filter(|it| it.type_ == "InternalIP").filter_map(|it| it.address.parse().ok())
}

fn mirror<'a>(node: &Node, mirrors: &'a [Pod], component: &str) -> Option<&'a Pod> {
    let name = format!("{component}-{}", node.metadata.name.as_ref()?);
    mirrors.iter().find(|pod| {
        pod.metadata.name.as_ref() == Some(&name)
            && pod
                .metadata
                .annotations
                .as_ref()
                .is_some_and(|it| it.contains_key("kubernetes.io/config.mirror"))
            && pod.spec.as_ref().is_some_and(|spec| spec.node_name == node.metadata.name)
    })
}

fn flag(pod: &Pod, container: &str, name: &str) -> Option<String> {
    let container = pod.spec.as_ref()?.containers.iter().find(|it| it.name == container)?;
    let words = container.command.iter().chain(&container.args).flatten();
    kubeadm::flag(&kubeadm::flags(words.map(String::as_str)), name).map(str::to_owned)
}

/// Only as many count as usually name a network, so that two addresses on one network tie.
fn shared_bits(one: IpAddr, other: IpAddr) -> Option<u32> {
    match (one, other) {
        (IpAddr::V4(one), IpAddr::V4(other)) => {
            Some((one.to_bits() ^ other.to_bits()).leading_zeros().min(24))
        }
        (IpAddr::V6(one), IpAddr::V6(other)) => {
            Some((one.to_bits() ^ other.to_bits()).leading_zeros().min(64))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn mirror(component: &str, flag: &str) -> Value {
        json!({
            "metadata": {"name": format!("{component}-n"), "annotations": {"kubernetes.io/config.mirror": "x"}},
            "spec": {"nodeName": "n", "containers": [{"name": "mesh"}, {"name": component, "command": [component, flag]}]},
        })
    }

    /// The members are on a node that lists 10.0.0.9 and 10.0.5.9.
    fn address(member_at: &[&str], mirrors: Value) -> String {
        let reported = [
            ("ExternalIP", "1.2.3.4"),
            ("InternalIP", "a/b"),
            ("InternalIP", "10.0.0.1"),
            ("InternalIP", "fd00::1"),
        ];
        let reported = reported.map(|(kind, address)| json!({"type": kind, "address": address}));
        let node =
            from_value(json!({"metadata": {"name": "n"}, "status": {"addresses": reported}}))
                .unwrap();
        let record = |host| json!({"name": "m", "phase": "Active", "health": "Healthy", "since": "2027-01-01T00:00:00.000000Z", "place": {"node": "m", "host": host, "clientPort": 1, "peerURL": ""}});
        let cluster = json!({
            "metadata": {},
            "spec": {"replicas": 3, "version": "3.6.17", "bootstrap": {"adopt": {}}},
            "status": {"members": Vec::from_iter(member_at.iter().map(record))},
        });
        let theirs = json!({"metadata": {"name": "m"}, "status": {"addresses": [{"type": "InternalIP", "address": "10.0.0.9"}, {"type": "InternalIP", "address": "10.0.5.9"}]}});
        of(
            &node,
            &[from_value(theirs).unwrap()],
            &from_value::<Vec<_>>(mirrors).unwrap(),
            &from_value(cluster).unwrap(),
        )
        .unwrap()
    }

    #[test]
    fn a_member_goes_on_the_network_that_etcd_is_on() {
        let api_server =
            |address| json!([mirror("kube-apiserver", &format!("--advertise-address={address}"))]);
        assert_eq!(address(&[], api_server("192.168.0.1")), "10.0.0.1");
        assert_eq!(
            address(
                &[],
                json!([mirror("etcd", "--initial-advertise-peer-urls=https://172.16.0.1:2380")])
            ),
            "172.16.0.1"
        );
        assert_eq!(address(&["192.168.0.2"], api_server("192.168.0.1")), "192.168.0.1");
        assert_eq!(address(&["10.0.0.9"], api_server("10.0.0.8")), "10.0.0.1");
        assert_eq!(address(&["fd00::2"], json!([])), "fd00::1");
    }

    #[test]
    fn an_address_that_only_a_manifest_remembers_is_not_taken() {
        let stale = mirror("kube-apiserver", "--advertise-address=10.0.5.1");
        assert_eq!(address(&["10.0.5.9"], json!([stale])), "10.0.0.1");
        for (ready, wanted) in [("True", "172.16.0.1"), ("False", "10.0.0.1")] {
            let mut ours = mirror("etcd", "");
            ours["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "quorate"});
            ours["metadata"]["annotations"][kubeadm::CLIENT_URL] = json!("https://172.16.0.1:2379");
            ours["status"] = json!({"conditions": [{"type": "Ready", "status": ready}]});
            assert_eq!(address(&[], json!([ours])), wanted);
        }
    }
}
