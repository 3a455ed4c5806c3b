//! Labels and finalizers.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;

/// The name of the EtcdCluster. Everything that Quorate makes has it.
pub const CLUSTER: &str = "quorate.dev/cluster";
/// The name of the EtcdMember.
pub const MEMBER: &str = "quorate.dev/member";
/// `voter` or `learner`, as etcd lists the member. Absent while etcd does not list it.
pub const ROLE: &str = "quorate.dev/role";
/// A random name for one life of a cluster. Unlike a UID, it survives a backup and a restore.
pub const INCARNATION: &str = "quorate.dev/incarnation";
/// `true` on the Pods that the client Service selects.
pub const SERVING: &str = "quorate.dev/serving";
/// The launcher's leave to start etcd without data: `pending`, or the UID of the Pod that has it.
pub const PERMIT: &str = "quorate.dev/permit";
/// The [`crate::MemberConfig::revision`] that a Pod runs.
pub const REVISION: &str = "quorate.dev/revision";
/// `true` on a volume or CA that outlived its cluster on purpose.
pub const RELEASED: &str = "quorate.dev/released";
/// `true` on a volume whose data is foreign or suspect. Quorate never uses or deletes it again.
pub const SET_ASIDE: &str = "quorate.dev/set-aside";

/// `true` on a Pod that takes a snapshot to or from a store.
pub const USES_STORE: &str = "quorate.dev/uses-store";
/// The cluster of a Pod of snapshot-mover. With [`CLUSTER`], the rules that keep members apart would keep it off their nodes.
pub const BACKUP_OF: &str = "quorate.dev/backup-of";
/// What a Pod of snapshot-mover does for its cluster, if it belongs to no snapshot and no member.
pub const ERRAND: &str = "quorate.dev/errand";
/// A digest of the claim that a Pod has as its store.
pub const STORE_CLAIM: &str = "quorate.dev/store-claim";

/// The name of the EtcdUser that a Secret is for.
pub const USER: &str = "quorate.dev/user";
/// The name and the namespace of that user's cluster. With [`CLUSTER`], it would pass for part of a namesake beside it.
pub const USER_OF: &str = "quorate.dev/user-of";
pub const USER_OF_NAMESPACE: &str = "quorate.dev/user-of-namespace";

/// Argo CD before 3.0 takes this for its own mark, and prunes what has it and has no owner.
pub const INSTANCE: &str = "app.kubernetes.io/instance";

/// Kubernetes' own labels on Nodes.
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// An annotation of a Pod. When it changes, the launcher restarts an etcd that is not ready.
pub const HANG_UP: &str = "quorate.dev/hang-up";

/// An annotation of a Pod: when its certificates expire. A change has the kubelet mount their Secret again at once.
pub const CERTIFIED_UNTIL: &str = "quorate.dev/certified-until";

/// Holds an EtcdMember until etcd no longer lists it and its data is dealt with.
pub const MEMBERSHIP_FINALIZER: &str = "quorate.dev/membership";
/// Holds an EtcdCluster until member-pods has deleted or released its volumes.
pub const VOLUMES_FINALIZER: &str = "quorate.dev/volumes";
/// Holds an EtcdCluster until cert-signer has deleted or released its CA.
pub const CA_FINALIZER: &str = "quorate.dev/ca";
/// Holds an EtcdCluster until its members have left the etcd that they joined.
pub const JOIN_FINALIZER: &str = "quorate.dev/join";

pub type Labels = BTreeMap<String, String>;

fn collect<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Selects what belongs to one life of a cluster.
pub fn selector(cluster: &str, incarnation: &str) -> Labels {
    collect([(CLUSTER, cluster), (INCARNATION, incarnation)])
}

/// The labels of an object that belongs to a whole cluster.
pub fn of_cluster(cluster: &str, incarnation: &str) -> Labels {
    collect([
        (CLUSTER, cluster),
        (INCARNATION, incarnation),
        ("app.kubernetes.io/name", "etcd"),
        (INSTANCE, cluster),
        ("app.kubernetes.io/managed-by", "quorate"),
    ])
}

/// The labels of an object that belongs to one member.
pub fn of_member(cluster: &str, incarnation: &str, member: &str) -> Labels {
    let mut labels = of_cluster(cluster, incarnation);
    labels.insert(MEMBER.to_owned(), member.to_owned());
    labels
}

/// The labels of an EtcdUser's Secret.
pub fn of_user(user: &str, (namespace, cluster): (&str, &str)) -> Labels {
    collect([
        (USER, user),
        (USER_OF, cluster),
        (USER_OF_NAMESPACE, namespace),
        ("app.kubernetes.io/managed-by", "quorate"),
    ])
}

pub fn get<'a>(object: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    object.labels.as_ref()?.get(key).map(String::as_str)
}

pub fn has_finalizer(object: &ObjectMeta, finalizer: &str) -> bool {
    object.finalizers.iter().flatten().any(|held| held == finalizer)
}
