//! What a controller asks for before it starts.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use kube_runtime::watcher::{Config, watcher};
use prometheus_client::registry::Registry;
use quorate_core::labels;

use crate::cache::EVERYWHERE;
use crate::key::{Reference, Relation};
use crate::store::Store;
use crate::{Cache, Events, Object, Trigger, watch};

#[cfg(test)]
mod tests;

/// Hands out caches. No reconcile starts until all of them are filled.
pub struct Setup {
    client: Client,
    watch_client: Client,
    name: &'static str,
    /// The namespaces that are watched, or [`EVERYWHERE`].
    namespaces: BTreeSet<String>,
    events: Events,
    trigger: Trigger,
    pub(crate) registry: Registry,
    pub(crate) watches: Vec<LocalBoxFuture<'static, Infallible>>,
    pub(crate) filled: Vec<LocalBoxFuture<'static, ()>>,
    pub(crate) duty: LocalBoxFuture<'static, anyhow::Error>,
}

impl Setup {
    pub(crate) fn new(
        client: Client,
        name: &'static str,
        identity: &str,
        mut namespaces: BTreeSet<String>,
        trigger: Trigger,
    ) -> Self {
        if namespaces.is_empty() {
            namespaces.insert(EVERYWHERE.to_owned());
        }
        let label = ("controller".into(), name.into());
        Self {
            events: Events::new(client.clone(), name, identity.to_owned()),
            registry: Registry::with_prefix_and_labels("quorate", [label].into_iter()),
            watches: Vec::new(),
            filled: Vec::new(),
            duty: Box::pin(std::future::pending()),
            watch_client: watch::paced(client.clone()),
            client,
            name,
            namespaces,
            trigger,
        }
    }

    /// Whether the objects of this namespace are this controller's to run.
    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.contains(EVERYWHERE) || self.namespaces.contains(namespace)
    }

    /// Every object of the kind that is reconciled. Each change wakes the object's own key.
    pub fn reconciled<K: Object<Scope = NamespaceResourceScope>>(&mut self) -> Cache<K> {
        self.cache(Relation::Itself, watch::config())
    }

    /// The objects of a kind that have the cluster label. Each change wakes that cluster.
    pub fn watch<K: Object<Scope = NamespaceResourceScope>>(&mut self) -> Cache<K> {
        self.watch_label(labels::CLUSTER)
    }

    /// [`Self::watch`], for objects that name their cluster in another label.
    pub fn watch_label<K: Object<Scope = NamespaceResourceScope>>(
        &mut self,
        label: &'static str,
    ) -> Cache<K> {
        self.cache(Relation::Label(label), watch::config().labels(label))
    }

    /// [`Self::watch`], narrowed by a field selector.
    pub fn watch_where<K: Object<Scope = NamespaceResourceScope>>(
        &mut self,
        fields: &str,
    ) -> Cache<K> {
        self.cache(
            Relation::Label(labels::CLUSTER),
            watch::config().labels(labels::CLUSTER).fields(fields),
        )
    }

    /// Every object of a kind that people make. Each change wakes the key that `field` names.
    pub fn watch_by<K: Object<Scope = NamespaceResourceScope>>(
        &mut self,
        field: fn(&K) -> &str,
    ) -> Cache<K> {
        self.cache(Relation::Field(field), watch::config())
    }

    /// The objects of a kind, or those with `label`, whose key may be of another namespace.
    pub fn watch_referring<K: Object<Scope = NamespaceResourceScope>>(
        &mut self,
        label: Option<&str>,
        reference: Reference<K>,
    ) -> Cache<K> {
        let config = label.into_iter().fold(watch::config(), Config::labels);
        self.cache(Relation::Reference(reference), config)
    }

    /// All objects of a cluster-scoped kind, read with `get("", name)`. One that comes or goes wakes
    /// every key, and so does a change for which `differ` holds.
    pub fn watch_shared<K: Object>(&mut self, differ: fn(&K, &K) -> bool) -> Cache<K> {
        let api = Api::all(self.watch_client.clone());
        let store = self.store(Relation::Shared(differ));
        let new_watcher = move || watcher(api.clone(), watch::config()).boxed();
        self.watches.push(watch::follow(store.clone(), new_watcher).boxed_local());
        let stores = [(EVERYWHERE.to_owned(), store)].into();
        Cache { stores, client: self.client(), manager: self.name }
    }

    /// Runs from the start, whether or not the API answers. If it returns, the process fails.
    pub fn set_duty(&mut self, duty: impl Future<Output = anyhow::Error> + 'static) {
        self.duty = Box::pin(duty);
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn events(&self) -> Events {
        self.events.clone()
    }

    /// Wakes keys for reasons that no watch shows.
    pub fn trigger(&self) -> Trigger {
        self.trigger.clone()
    }

    /// Takes the controller's own metrics. Their names get the prefix `quorate_`.
    pub fn registry(&mut self) -> &mut Registry {
        &mut self.registry
    }

    fn cache<K: Object<Scope = NamespaceResourceScope>>(
        &mut self,
        relation: Relation<K>,
        config: Config,
    ) -> Cache<K> {
        let mut cache = Cache { stores: [].into(), client: self.client(), manager: self.name };
        for namespace in self.namespaces.clone() {
            let (bare, guarded) = (self.watch_api(&namespace), self.watch_api(&namespace));
            let (store, config) = (self.store(relation.clone()), config.clone());
            let new_watcher = move || match K::metadata_api() {
                true => watch::of_metadata(bare.clone(), config.clone()),
                false => watcher(guarded.clone(), config.clone()).boxed(),
            };
            self.watches.push(watch::follow(store.clone(), new_watcher).boxed_local());
            cache.stores.insert(namespace, store);
        }
        cache
    }

    fn watch_api<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        match namespace {
            EVERYWHERE => Api::all(self.watch_client.clone()),
            namespace => Api::namespaced(self.watch_client.clone(), namespace),
        }
    }

    fn store<K: Object>(&mut self, relation: Relation<K>) -> Rc<Store<K>> {
        let store = Rc::new(Store::new(relation, self.trigger()));
        let waiting = store.clone();
        self.filled.push(Box::pin(async move { drop(waiting.reader.wait_until_ready().await) }));
        store
    }
}
