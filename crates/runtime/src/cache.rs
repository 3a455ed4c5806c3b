//! Reading the objects of one kind.

use std::cell::RefCell;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use kube::core::{NamespaceResourceScope, ObjectMeta};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::index::Index;
use crate::{ApiError, Key};

/// A kind that can be cached.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + 'static
{
}

/// The watched objects of one kind, and the way to write them. It shows our own writes at once.
///
/// Each kind has its own watch, so one cache can be ahead of another.
#[derive(Clone)]
pub struct Cache<K> {
    pub(crate) index: Rc<RefCell<Index<K>>>,
    pub(crate) client: Client,
    /// The field manager.
    pub(crate) manager: &'static str,
}

impl<K: Object> Cache<K> {
    pub(crate) fn new(
        client: Client,
        manager: &'static str,
        key_of: fn(&ObjectMeta) -> Option<Key>,
    ) -> Self {
        Self { index: Rc::new(RefCell::new(Index::new(key_of))), client, manager }
    }

    /// The objects of one cluster, of any incarnation, sorted by name.
    pub fn of(&self, key: &Key) -> Vec<Arc<K>> {
        self.index.borrow().of(key)
    }

    /// One object, whichever cluster it belongs to. A cluster-scoped kind has the namespace "".
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.index.borrow().get(namespace, name)
    }

    /// Whether [`Self::of`] leaves out an object that exists but does not parse.
    pub fn has_malformed(&self, key: &Key) -> bool {
        self.index.borrow().has_malformed(key)
    }

    /// Every cluster that has an object here.
    pub fn keys(&self) -> Vec<Key> {
        self.index.borrow().keys()
    }

    pub(crate) fn remember(&self, mut object: K) -> Arc<K> {
        object.meta_mut().managed_fields = None;
        self.index.borrow_mut().written(&object);
        Arc::new(object)
    }
}

impl<K: Object<Scope = NamespaceResourceScope>> Cache<K> {
    /// For calls that the cache does not offer. Wrap them in [`ApiError::call`].
    pub fn api(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Asks the API server, which also knows objects without our label.
    pub async fn fetch(&self, namespace: &str, name: &str) -> Result<Option<Arc<K>>, ApiError> {
        let object = ApiError::call(self.api(namespace).get_opt(name)).await?;
        Ok(object.map(|object| self.remember(object)))
    }

    /// Asks the API server only if the cache has no such object. This is for an object that ought
    /// to exist: it tells a deleted one from one that lost its label or is someone else's.
    pub async fn find(&self, namespace: &str, name: &str) -> Result<Option<Arc<K>>, ApiError> {
        match self.get(namespace, name) {
            Some(object) => Ok(Some(object)),
            None => self.fetch(namespace, name).await,
        }
    }
}
