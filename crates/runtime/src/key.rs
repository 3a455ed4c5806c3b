//! The unit of work.

use std::fmt;

use kube::core::ObjectMeta;
use quorate_core::labels;

/// Names an EtcdCluster, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn of_cluster(cluster: &ObjectMeta) -> Option<Self> {
        Some(Self::new(cluster.namespace.as_deref()?, cluster.name.as_deref()?))
    }

    pub(crate) fn of_labelled(object: &ObjectMeta) -> Option<Self> {
        Some(Self::new(object.namespace.as_deref()?, labels::get(object, labels::CLUSTER)?))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
