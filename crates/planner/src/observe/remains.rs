//! Static pods that run under a cluster's name without a record. They outlive their EtcdCluster, and
//! their mirror Pods are all that the API still has of them.

use k8s_openapi::api::core::v1::Pod;
use quorate_core::{EtcdCluster, names};

use super::stored::ledger;
use super::volumes::needs_volumes;

#[derive(Clone, Debug, PartialEq)]
pub struct Remains {
    pub member: String,
    pub incarnation: String,
    pub node: String,
    /// Whether its files are where kubeadm has them.
    pub is_adopted: bool,
}

impl Remains {
    /// The label selector of the mirror Pods, if the plan needs them. An adoption asks etcd instead.
    pub fn selector(cluster: &EtcdCluster) -> Option<String> {
        let name = cluster.metadata.name.as_ref()?;
        let ledger = ledger(cluster);
        // During a recovery they are the fenced members.
        let is_new =
            ledger.cluster_id.is_none() && ledger.rebuilding().is_none() && needs_volumes(cluster);
        (is_new && cluster.spec.bootstrap.adopt.is_none()).then(|| {
            format!("app.kubernetes.io/managed-by=quorate,app.kubernetes.io/instance={name}")
        })
    }

    pub fn of(mirror: &Pod) -> Option<Self> {
        mirror.metadata.annotations.as_ref()?.get("kubernetes.io/config.mirror")?;
        let spec = mirror.spec.as_ref()?;
        let variables =
            spec.containers.iter().find(|it| it.name == names::ETCD_CONTAINER)?.env.as_ref()?;
        // Any kubelet can make a mirror Pod, and these become an object's name and a label.
        let name_in = |variable: &str| {
            let value = variables.iter().find(|it| it.name == variable)?.value.clone()?;
            let is_plain = value.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'));
            (is_plain && (1..64).contains(&value.len())).then_some(value)
        };
        let node = spec.node_name.clone()?;
        let kubeadms = format!("{}-{node}", names::static_pod("", true));
        Some(Self {
            member: name_in("ETCD_NAME")?,
            incarnation: name_in("QUORATE_INCARNATION")?,
            is_adopted: mirror.metadata.name == Some(kubeadms),
            node,
        })
    }
}
