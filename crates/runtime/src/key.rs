//! The unit of work.

use std::fmt;

use kube::core::ObjectMeta;
use quorate_core::labels;

/// Names an object of the kind that a controller reconciles. The object need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Finds the namespace and the name of a key in an object.
pub type Reference<K> = fn(&K) -> Option<(&str, &str)>;

/// How a watched object leads to the key that it belongs to.
#[derive(Clone)]
pub(crate) enum Relation<K> {
    /// It is the object that is reconciled.
    Itself,
    /// This label of it has the name.
    Label(&'static str),
    /// One of its fields has the name.
    Field(fn(&K) -> &str),
    /// It names a key that may be of another namespace.
    Reference(Reference<K>),
    /// It belongs to none. Every key is woken when it comes or goes, or two of its versions differ by this.
    Shared(fn(&K, &K) -> bool),
}

impl<K> Relation<K> {
    /// The key's namespace and name. `object` is None if it does not parse.
    pub fn key<'a>(
        &self,
        meta: &'a ObjectMeta,
        object: Option<&'a K>,
    ) -> Option<(&'a str, &'a str)> {
        let name = match self {
            Self::Itself => meta.name.as_deref(),
            Self::Label(label) => labels::get(meta, label),
            Self::Field(field) => object.map(field),
            Self::Reference(reference) => return reference(object?),
            Self::Shared(_) => None,
        };
        Some((meta.namespace.as_deref().unwrap_or_default(), name?))
    }
}
