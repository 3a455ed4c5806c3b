//! The Pod that a member runs in.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, MemberRecord, kubeadm, names};

/// The flags of a Pod's etcd.
pub fn flags_of(pod: &Pod) -> Vec<String> {
    let etcd = pod.spec.iter().flat_map(|spec| &spec.containers).filter(|it| it.name == "etcd");
    kubeadm::flags(
        etcd.flat_map(|it| it.command.iter().chain(&it.args).flatten()).map(String::as_str),
    )
}

/// The namespace and the name of a member's Pod, or of its mirror Pod.
pub fn pod_of(cluster: &EtcdCluster, member: &MemberRecord) -> (String, String) {
    let Some(node) = member.place.node() else {
        return (cluster.namespace().unwrap_or_default(), member.name.clone());
    };
    let name = names::static_pod(&cluster.name_any(), cluster.spec.bootstrap.adopt.is_some());
    (names::MIRROR_NAMESPACE.to_owned(), format!("{name}-{node}"))
}
