//! Reading the objects of one kind.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use kube::api::ListParams;
use kube::core::{DeserializeGuard, NamespaceResourceScope};
use kube::{Api, Client, Resource};
use kube_runtime::reflector::ObjectRef;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::Store;
use crate::{ApiError, Key};

/// A kind that can be cached.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// In place of a namespace, for the one store that has every namespace.
pub(crate) const EVERYWHERE: &str = "";

/// The watched objects of one kind, and the way to write them. It shows our own writes at once, and
/// leaves out an object that does not parse.
///
/// Each kind has its own watch, so one cache can be ahead of another.
#[derive(Clone)]
pub struct Cache<K: Object> {
    /// By namespace.
    pub(crate) stores: BTreeMap<String, Rc<Store<K>>>,
    pub(crate) client: Client,
    /// The field manager.
    pub(crate) manager: &'static str,
}

fn parsed<K: Object>(object: &DeserializeGuard<K>) -> Option<Arc<K>> {
    object.0.as_ref().ok().cloned().map(Arc::new)
}

impl<K: Object> Cache<K> {
    /// The objects that belong to one key, of any incarnation, sorted by name.
    pub fn of(&self, key: &Key) -> Vec<Arc<K>> {
        let wanted = Some((key.namespace.as_str(), key.name.as_str()));
        let found = |store: &Rc<Store<K>>| store.reader.state_filter(|it| store.key(it) == wanted);
        let mut objects: Vec<_> = self.stores.values().flat_map(found).collect();
        objects.sort_by(|a, b| a.meta().name.cmp(&b.meta().name));
        objects.iter().filter_map(|object| parsed(object)).collect()
    }

    /// One object, whichever key it belongs to. A cluster-scoped kind has the namespace "".
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        parsed(&*self.entry(namespace, name)?)
    }

    /// Whether there is an object of this name that does not parse, as one of a later release may not.
    pub fn is_malformed(&self, namespace: &str, name: &str) -> bool {
        self.entry(namespace, name).is_some_and(|object| object.0.is_err())
    }

    /// What `pick` finds in each object, in no order. It copies none of them.
    pub fn filter_map<T>(&self, mut pick: impl FnMut(&K) -> Option<T>) -> Vec<T> {
        let objects = self.stores.values().flat_map(|store| store.reader.state());
        objects.filter_map(|object| pick(object.0.as_ref().ok()?)).collect()
    }

    /// Every object, in no order.
    pub fn all(&self) -> impl Iterator<Item = Arc<K>> {
        self.stores.values().flat_map(|store| store.reader.state()).filter_map(|it| parsed(&it))
    }

    pub(crate) fn entry(&self, namespace: &str, name: &str) -> Option<Arc<DeserializeGuard<K>>> {
        self.store(namespace)?.reader.get(&ObjectRef::new(name).within(namespace))
    }

    pub(crate) fn store(&self, namespace: &str) -> Option<&Store<K>> {
        self.stores.get(namespace).or(self.stores.get(EVERYWHERE)).map(Rc::as_ref)
    }

    /// Returns a function that takes the reply to a call which is about to be sent.
    pub(crate) fn before_call(&self, namespace: &str) -> impl Fn(K) -> Arc<K> {
        let store = self.store(namespace).map(|store| (store, store.lists.get()));
        move |mut object| {
            object.meta_mut().managed_fields = None;
            store.inspect(|(store, list)| store.replied(object.clone(), *list));
            Arc::new(object)
        }
    }
}

impl<K: Object<Scope = NamespaceResourceScope>> Cache<K> {
    /// For calls that the cache does not offer. Wrap them in [`ApiError::call`].
    pub fn api(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Asks the API server, which also knows objects without our label.
    pub async fn fetch(&self, namespace: &str, name: &str) -> Result<Option<Arc<K>>, ApiError> {
        let remember = self.before_call(namespace);
        Ok(ApiError::call(self.api(namespace).get_opt(name)).await?.map(remember))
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

/// Lists a namespace without a cache. An object that does not parse would fail a plain list.
pub async fn list_well_formed<K: Object<Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: &str,
) -> Result<Vec<K>, ApiError> {
    let api = Api::<DeserializeGuard<K>>::namespaced(client.clone(), namespace);
    let objects = ApiError::call(api.list(&ListParams::default())).await?;
    Ok(objects.into_iter().filter_map(|object| object.0.ok()).collect())
}
