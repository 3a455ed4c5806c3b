//! What a controller asks for before it starts.

use std::collections::BTreeSet;
use std::convert::Infallible;

use futures::future::LocalBoxFuture;
use kube::Client;
use kube::core::{ObjectMeta, PartialObjectMeta};
use prometheus_client::registry::Registry;
use quorate_core::EtcdCluster;
use tokio::sync::oneshot;

use crate::watch::{Scope, Watch};
use crate::{Cache, Events, Key, Object, Trigger};

/// Hands out caches. No reconcile starts until all of them are filled.
pub struct Setup {
    client: Client,
    name: &'static str,
    /// The namespaces that are watched, unless that is all of them.
    namespaces: BTreeSet<String>,
    events: Events,
    trigger: Trigger,
    clusters: Cache<EtcdCluster>,
    pub(crate) registry: Registry,
    pub(crate) watches: Vec<LocalBoxFuture<'static, Infallible>>,
    pub(crate) synced: Vec<oneshot::Receiver<()>>,
    pub(crate) duty: LocalBoxFuture<'static, anyhow::Error>,
}

impl Setup {
    pub(crate) fn new(
        client: Client,
        name: &'static str,
        identity: &str,
        namespaces: BTreeSet<String>,
        trigger: Trigger,
    ) -> Self {
        let label = ("controller".into(), name.into());
        let mut setup = Self {
            clusters: Cache::new(client.clone(), name, Key::of_cluster),
            events: Events::new(client.clone(), name, identity.to_owned()),
            registry: Registry::with_prefix_and_labels("quorate", [label].into_iter()),
            watches: Vec::new(),
            synced: Vec::new(),
            duty: Box::pin(std::future::pending()),
            client,
            name,
            namespaces,
            trigger,
        };
        setup.feed(setup.clusters(), Scope::All);
        setup
    }

    /// Whether the clusters of this namespace are this controller's to run.
    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    /// All EtcdClusters.
    pub fn clusters(&self) -> Cache<EtcdCluster> {
        self.clusters.clone()
    }

    /// The objects of a kind that have the cluster label. Each change wakes that cluster.
    pub fn watch<K: Object>(&mut self) -> Cache<K> {
        self.cache(Key::of_labelled, Scope::Labelled)
    }

    /// [`Self::watch`], narrowed by a field selector.
    pub fn watch_where<K: Object>(&mut self, fields: String) -> Cache<K> {
        self.cache(Key::of_labelled, Scope::Selected(fields))
    }

    /// Every object of a kind that people make. One without the cluster label is under the empty name.
    pub fn watch_all<K: Object>(&mut self) -> Cache<K> {
        let key_of = |meta: &ObjectMeta| {
            Key::of_labelled(meta).or(Some(Key::new(meta.namespace.as_deref()?, "")))
        };
        self.cache(key_of, Scope::All)
    }

    /// Runs from the start, whether or not the API answers. If it returns, the process fails.
    pub fn set_duty(&mut self, duty: impl Future<Output = anyhow::Error> + 'static) {
        self.duty = Box::pin(duty);
    }

    /// The metadata of all objects of a cluster-scoped kind, or of those that match a field selector,
    /// read with `get("", name)`. One that comes, goes or changes its labels wakes every cluster.
    pub fn watch_metadata<K: Object>(
        &mut self,
        fields: Option<&'static str>,
    ) -> Cache<PartialObjectMeta<K>> {
        self.cache(|_| None, Scope::Shared(fields))
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn events(&self) -> Events {
        self.events.clone()
    }

    /// Wakes clusters for reasons that no watch shows.
    pub fn trigger(&self) -> Trigger {
        self.trigger.clone()
    }

    /// Takes the controller's own metrics. Their names get the prefix `quorate_`.
    pub fn registry(&mut self) -> &mut Registry {
        &mut self.registry
    }

    fn cache<K: Object>(
        &mut self,
        key_of: fn(&ObjectMeta) -> Option<Key>,
        scope: Scope,
    ) -> Cache<K> {
        let cache = Cache::new(self.client(), self.name, key_of);
        self.feed(cache.clone(), scope);
        cache
    }

    fn feed<K: Object>(&mut self, cache: Cache<K>, scope: Scope) {
        let mut namespaces = Vec::from_iter(self.namespaces.iter().cloned().map(Some));
        if namespaces.is_empty() || matches!(scope, Scope::Shared(_)) {
            namespaces = vec![None];
        }
        for namespace in namespaces {
            let (sender, receiver) = oneshot::channel();
            let (cache, scope, trigger) = (cache.clone(), scope.clone(), self.trigger());
            let watch = Watch { cache, scope, namespace, trigger, synced: Some(sender) };
            self.watches.push(Box::pin(watch.run()));
            self.synced.push(receiver);
        }
    }
}
