//! Whose object is this?

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use quorate_core::EtcdCluster;
use quorate_core::labels::{self, Labels};

use crate::Object;

/// Makes `owner` the controller of an object. It does not block the owner's deletion, which would
/// take the right to update the owner's finalizers.
pub fn owner_reference<K: Object>(owner: &K) -> OwnerReference {
    OwnerReference {
        api_version: K::api_version(&()).into_owned(),
        kind: K::kind(&()).into_owned(),
        name: owner.name_any(),
        uid: owner.uid().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}

pub fn is_owned_by<K: Object>(object: &ObjectMeta, owner: &K) -> bool {
    let mut owners = object.owner_references.iter().flatten();
    owners.any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

/// The metadata of a new object that lives and dies with `owner`.
pub fn owned_meta<K: Object>(owner: &K, name: &str, labels: Labels) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: owner.namespace(),
        labels: Some(labels),
        owner_references: Some(vec![owner_reference(owner)]),
        ..ObjectMeta::default()
    }
}

/// Puts the labels and the owners of `wanted` back, and keeps what others have added.
pub fn restore_meta(object: &mut ObjectMeta, wanted: &ObjectMeta) {
    object.labels.get_or_insert_default().extend(wanted.labels.clone().unwrap_or_default());
    for owner in wanted.owner_references.iter().flatten() {
        let owners = object.owner_references.get_or_insert_default();
        if !owners.contains(owner) {
            let is_rival =
                |it: &OwnerReference| (it.controller, owner.controller) == (Some(true), Some(true));
            owners.retain(|other| !is_rival(other) && other.uid != owner.uid);
            owners.push(owner.clone());
        }
    }
}

/// Whose an object is that has a name which the cluster needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Made for this life of the cluster. Its labels or its owner may need putting back.
    Ours,
    /// Left by an earlier cluster of the same name.
    Earlier,
    Foreign,
}

/// Either mark is enough: a user may strip the labels, and a restore leaves a stale owner.
pub fn claim<K: Object>(object: &ObjectMeta, cluster: &EtcdCluster, owner: &K) -> Claim {
    let incarnation = labels::get(object, labels::INCARNATION);
    if cluster.owns(object) || is_owned_by(object, owner) {
        Claim::Ours
    } else if incarnation.is_some()
        && labels::get(object, labels::CLUSTER) == cluster.metadata.name.as_deref()
    {
        Claim::Earlier
    } else {
        Claim::Foreign
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::EtcdClusterSpec;

    use super::*;

    fn cluster(uid: &str, incarnation: &str) -> EtcdCluster {
        let mut cluster = EtcdCluster::new("a", EtcdClusterSpec::new(3, "3.6.17".parse().unwrap()));
        cluster.metadata.uid = Some(uid.to_owned());
        cluster.metadata.labels = Some(labels::selector("a", incarnation));
        cluster
    }

    #[test]
    fn either_the_label_or_the_owner_marks_an_object_as_ours() {
        let (first, restored, later) = (cluster("1", "i"), cluster("2", "i"), cluster("3", "j"));
        let made = owned_meta(&first, "x", labels::of_cluster("a", "i"));
        let stripped = ObjectMeta { labels: None, ..made.clone() };
        assert_eq!(claim(&stripped, &first, &first), Claim::Ours);
        assert_eq!(claim(&made, &restored, &restored), Claim::Ours);
        assert_eq!(claim(&made, &later, &later), Claim::Earlier);
        assert_eq!(claim(&ObjectMeta::default(), &first, &first), Claim::Foreign);
    }

    #[test]
    fn restoring_replaces_a_stale_owner_and_keeps_other_labels() {
        let wanted = owned_meta(&cluster("2", "i"), "x", labels::of_cluster("a", "i"));
        let mut object = owned_meta(&cluster("1", "i"), "x", [("team".into(), "b".into())].into());
        restore_meta(&mut object, &wanted);
        assert_eq!(object.owner_references, wanted.owner_references);
        assert_eq!(labels::get(&object, "team"), Some("b"));
        assert_eq!(labels::get(&object, labels::INCARNATION), Some("i"));
    }
}
