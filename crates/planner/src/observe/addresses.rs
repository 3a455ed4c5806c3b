//! Which of a node's addresses a member takes. On a node with two networks, the kubelet may know only
//! the one that etcd is not on.

use std::cmp::Reverse;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Node, Pod};
use quorate_core::{EtcdCluster, kubeadm, labels, names};

use super::stored::ledger;

/// Where kubeadm's etcd listens, or else the address that is closest to the other members'.
pub(super) fn of(node: &Node, mirrors: &[Pod], cluster: &EtcdCluster) -> Option<String> {
    let flag = |component: &str, flag: &str| {
        let name = format!("{component}-{}", node.metadata.name.as_ref()?);
        let mirror = mirrors.iter().find(|pod| pod.metadata.name.as_ref() == Some(&name))?;
        mirror.metadata.annotations.as_ref()?.get("kubernetes.io/config.mirror")?;
        // Our own manifest would only repeat an address that the node may have lost.
        (labels::get(&mirror.metadata, "app.kubernetes.io/managed-by") != Some("quorate"))
            .then_some(())?;
        let spec = mirror.spec.as_ref().filter(|spec| spec.node_name == node.metadata.name)?;
        let container = spec.containers.iter().find(|container| container.name == component)?;
        let flags = kubeadm::flags(
            container.command.iter().chain(&container.args).flatten().map(String::as_str),
        );
        kubeadm::flag(&flags, flag).map(str::to_owned)
    };
    let of_kubeadms_etcd = || {
        cluster.spec.bootstrap.adopt.as_ref()?;
        names::host_and_port(&flag("etcd", "initial-advertise-peer-urls")?)?.0.parse().ok()
    };
    let closest = || {
        let reported = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let internal = reported.filter(|it| it.type_ == "InternalIP").map(|it| it.address.clone());
        let own = internal
            .chain(flag("kube-apiserver", "advertise-address"))
            .filter_map(|it| it.parse().ok());
        let members = || {
            ledger(cluster).members.iter().filter_map(|it| it.place.endpoint()?.host.parse().ok())
        };
        own.min_by_key(|own| Reverse(members().map(|member| shared_bits(*own, member)).max()))
    };
    of_kubeadms_etcd().or_else(closest).map(|address: IpAddr| address.to_string())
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
        let record = |host| json!({"name": "m", "phase": "Active", "since": "2027-01-01T00:00:00.000000Z", "place": {"node": "m", "host": host, "clientPort": 1, "peerURL": ""}});
        let cluster = json!({
            "metadata": {},
            "spec": {"replicas": 3, "version": "3.6.17", "bootstrap": {"adopt": {}}},
            "status": {"members": Vec::from_iter(member_at.iter().map(record))},
        });
        of(&node, &from_value::<Vec<_>>(mirrors).unwrap(), &from_value(cluster).unwrap()).unwrap()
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
}
