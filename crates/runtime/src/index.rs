//! The contents of a cache, merged from a watch and from the replies to our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::Arc;

use kube::Resource;
use kube::core::{DeserializeGuard, ObjectMeta};

use crate::packed::{Packed, Packer};
use crate::{Key, Object};

/// Namespace and name.
type Name = (String, String);

pub(crate) struct Index<K> {
    key_of: fn(&ObjectMeta) -> Option<Key>,
    entries: BTreeMap<Name, Entry>,
    by_key: BTreeMap<Key, BTreeSet<Name>>,
    /// The watch of all namespaces has shown everything up to this resourceVersion.
    watched: u64,
    /// The same for each namespace that has a watch of its own.
    watched_in: BTreeMap<String, u64>,
    packer: Packer,
    kind: PhantomData<K>,
}

pub(crate) struct Entry {
    key: Option<Key>,
    version: u64,
    /// None if it does not parse.
    object: Option<Packed>,
    /// Whether it came from a write that the list in flight may have missed.
    written: bool,
}

impl Entry {
    fn unpack<K: Object>(&self) -> Option<Arc<K>> {
        self.object.as_ref()?.unpack().map(Arc::new)
    }
}

/// Resource versions of one kind are ordered numbers. One that is not reads as 0, and then the
/// watch always wins.
fn version(text: Option<&str>) -> u64 {
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn version_of(meta: &ObjectMeta) -> u64 {
    version(meta.resource_version.as_deref())
}

fn is_in(part: Option<&str>, (namespace, _): &Name) -> bool {
    part.is_none_or(|part| part == namespace)
}

fn name_of(meta: &ObjectMeta) -> Name {
    (meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default())
}

impl<K: Object> Index<K> {
    pub fn new(key_of: fn(&ObjectMeta) -> Option<Key>) -> Self {
        let (entries, by_key, watched_in, packer) = Default::default();
        Self { key_of, entries, by_key, watched: 0, watched_in, packer, kind: PhantomData }
    }

    fn watched(&mut self, (namespace, _): &Name) -> &mut u64 {
        self.watched_in.get_mut(namespace).unwrap_or(&mut self.watched)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.entries.get(&(namespace.to_owned(), name.to_owned()))?.unpack()
    }

    pub fn of(&self, key: &Key) -> Vec<Arc<K>> {
        self.entries_of(key).filter_map(Entry::unpack).collect()
    }

    pub fn has(&self, key: &Key) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn has_malformed(&self, key: &Key) -> bool {
        self.entries_of(key).any(|entry| entry.object.is_none())
    }

    pub fn keys(&self) -> Vec<Key> {
        self.by_key.keys().cloned().collect()
    }

    fn entries_of(&self, key: &Key) -> impl Iterator<Item = &Entry> {
        self.by_key.get(key).into_iter().flatten().filter_map(|name| self.entries.get(name))
    }

    /// Takes an object from the watch, and returns the keys that it belongs or belonged to.
    pub fn changed(&mut self, object: DeserializeGuard<K>) -> Vec<Key> {
        let (name, entry) = self.entry(object);
        *self.watched(&name) = entry.version;
        let mut keys = Vec::from_iter(entry.key.clone());
        if !self.is_ahead(&name, entry.version) {
            keys.extend(self.insert(name, entry));
        }
        keys.dedup();
        keys
    }

    /// Takes a deletion from the watch, and returns the keys that the object belonged to.
    pub fn deleted(&mut self, meta: &ObjectMeta) -> Vec<Key> {
        let name = name_of(meta);
        *self.watched(&name) = version_of(meta);
        let mut keys = Vec::from_iter((self.key_of)(meta));
        if !self.is_ahead(&name, version_of(meta)) {
            keys.extend(self.remove(&name));
        }
        keys.dedup();
        keys
    }

    /// Marks the moment that a list of one namespace, or of all, is asked for. The list will show
    /// every earlier write.
    pub fn listing(&mut self, part: Option<&str>) {
        let entries = self.entries.iter_mut().filter(|(name, _)| is_in(part, name));
        entries.for_each(|(_, entry)| entry.written = false);
    }

    /// Replaces that part with a list, and returns each of its keys from before and after.
    pub fn listed(
        &mut self,
        part: Option<&str>,
        objects: Vec<(Name, Entry)>,
        at: &str,
    ) -> Vec<Key> {
        let at = version(Some(at));
        match part {
            Some(namespace) => _ = self.watched_in.insert(namespace.to_owned(), at),
            None => self.watched = at,
        }
        let is_listed = |key: &Key| part.is_none_or(|namespace| namespace == key.namespace);
        let mut keys: BTreeSet<Key> =
            self.by_key.extract_if(.., |key, _| is_listed(key)).map(|(key, _)| key).collect();
        let earlier: Vec<_> = self.entries.extract_if(.., |name, _| is_in(part, name)).collect();
        for (name, entry) in objects {
            self.insert(name, entry);
        }
        for (name, entry) in earlier {
            if entry.written && entry.version > at {
                self.insert(name, entry);
            }
        }
        keys.extend(self.keys().into_iter().filter(is_listed));
        keys.into_iter().collect()
    }

    /// Takes the reply to a write, unless the watch has passed it: then the object may be deleted
    /// already, and nothing would ever remove it again.
    pub fn written(&mut self, object: &K) {
        let meta = object.meta();
        let (name, version, key) = (name_of(meta), version_of(meta), (self.key_of)(meta));
        // Without a key it is outside the watch, which has the same effect.
        if key.is_some() && version > *self.watched(&name) && !self.is_ahead(&name, version) {
            let object = self.packer.pack(object);
            self.insert(name, Entry { key, version, object, written: true });
        }
    }

    /// Drops an object that we have deleted.
    pub fn forget(&mut self, meta: &ObjectMeta) {
        let name = name_of(meta);
        if self.get(&name.0, &name.1).is_some_and(|cached| cached.meta().uid == meta.uid) {
            self.remove(&name);
        }
    }

    fn is_ahead(&self, name: &Name, version: u64) -> bool {
        self.entries.get(name).is_some_and(|entry| entry.version > version)
    }

    pub fn entry(&mut self, mut object: DeserializeGuard<K>) -> (Name, Entry) {
        object.meta_mut().managed_fields = None;
        let meta = object.meta();
        let (name, key, version) = (name_of(meta), (self.key_of)(meta), version_of(meta));
        let object = object.0.ok().and_then(|it| self.packer.pack(&it));
        (name, Entry { key, version, object, written: false })
    }

    /// Returns the key that the name had before.
    fn insert(&mut self, name: Name, entry: Entry) -> Option<Key> {
        let earlier = self.remove(&name);
        if let Some(key) = &entry.key {
            self.by_key.entry(key.clone()).or_default().insert(name.clone());
        }
        self.entries.insert(name, entry);
        earlier
    }

    fn remove(&mut self, name: &Name) -> Option<Key> {
        let key = self.entries.remove(name)?.key?;
        let names = self.by_key.get_mut(&key)?;
        names.remove(name);
        if names.is_empty() {
            self.by_key.remove(&key);
        }
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::{Value, json};

    use super::*;

    fn text(name: &str, cluster: &str, version: u64) -> Value {
        json!({"metadata": {
            "namespace": "ns", "name": name, "resourceVersion": version.to_string(),
            "labels": {"quorate.dev/cluster": cluster}, "managedFields": [{"manager": "m"}],
        }})
    }

    fn seen(name: &str, cluster: &str, version: u64) -> DeserializeGuard<ConfigMap> {
        serde_json::from_value(text(name, cluster, version)).unwrap()
    }

    fn reply(name: &str, version: u64) -> ConfigMap {
        seen(name, "a", version).0.unwrap()
    }

    fn list<const N: usize>(objects: [DeserializeGuard<ConfigMap>; N]) -> Vec<(Name, Entry)> {
        objects.map(|object| index().entry(object)).into()
    }

    fn key(cluster: &str) -> Key {
        Key::new("ns", cluster)
    }

    fn index() -> Index<ConfigMap> {
        Index::new(Key::of_labelled)
    }

    fn cached(index: &Index<ConfigMap>, name: &str) -> Option<u64> {
        index.get("ns", name).map(|object| version_of(&object.metadata))
    }

    #[test]
    fn a_changed_label_wakes_both_clusters() {
        let mut index = index();
        assert_eq!(index.changed(seen("x", "a", 1)), [key("a")]);
        assert_eq!(index.changed(seen("x", "b", 2)), [key("b"), key("a")]);
        assert_eq!(index.keys(), [key("b")]);
        assert_eq!(index.of(&key("b"))[0].metadata.managed_fields, None);
    }

    #[test]
    fn a_list_wakes_the_cluster_of_an_object_that_vanished() {
        let mut index = index();
        index.changed(seen("x", "a", 1));
        assert_eq!(index.listed(None, list([seen("y", "b", 2)]), "5"), [key("a"), key("b")]);
        assert_eq!(cached(&index, "x"), None);
    }

    #[test]
    fn a_malformed_object_is_neither_served_nor_taken_for_deleted() {
        let mut index = index();
        index.listed(None, list([seen("x", "a", 1), seen("y", "a", 2)]), "2");
        let mut broken = text("x", "a", 3);
        broken["data"] = json!(7);
        index.changed(serde_json::from_value(broken).unwrap());
        assert_eq!((index.of(&key("a")).len(), index.has_malformed(&key("a"))), (1, true));
        index.changed(seen("x", "a", 4));
        assert_eq!((index.of(&key("a")).len(), index.has_malformed(&key("a"))), (2, false));
    }

    #[test]
    fn the_watch_of_one_namespace_says_nothing_of_another() {
        let mut index = index();
        index.listed(Some("ns"), list([seen("x", "a", 1)]), "2");
        assert_eq!(index.listed(Some("other"), vec![], "9"), []);
        index.written(&reply("y", 5));
        assert_eq!((cached(&index, "x"), cached(&index, "y")), (Some(1), Some(5)));
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let mut index = index();
        index.written(&reply("x", 5));
        assert_eq!(index.changed(seen("x", "a", 3)), [key("a")]);
        index.deleted(seen("x", "a", 4).meta());
        assert_eq!(cached(&index, "x"), Some(5));
        index.deleted(seen("x", "a", 6).meta());
        assert_eq!(cached(&index, "x"), None);
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut index = index();
        index.deleted(seen("x", "a", 6).meta());
        index.written(&reply("x", 5));
        assert_eq!(cached(&index, "x"), None);
    }

    #[test]
    fn a_list_keeps_only_the_writes_that_it_cannot_have_seen() {
        let mut index = index();
        index.written(&reply("before-a-restore", 900));
        index.listing(None);
        index.written(&reply("deleted-since", 6));
        index.written(&reply("newer", 8));
        index.listed(None, list([seen("newer", "a", 2)]), "7");
        let names = ["before-a-restore", "deleted-since", "newer"];
        assert_eq!(names.map(|name| cached(&index, name)), [None, None, Some(8)]);
    }
}
