//! The contents of a cache, merged from a watch and from the replies to our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::Resource;
use kube::core::{DeserializeGuard, ObjectMeta};

use crate::Key;

/// Namespace and name.
type Name = (String, String);

pub(crate) struct Index<K> {
    key_of: fn(&ObjectMeta) -> Option<Key>,
    entries: BTreeMap<Name, Entry<K>>,
    by_key: BTreeMap<Key, BTreeSet<Name>>,
    /// The watch has shown everything up to this resourceVersion.
    watched: u64,
}

struct Entry<K> {
    key: Option<Key>,
    version: u64,
    /// None if it does not parse.
    object: Option<Arc<K>>,
    /// Whether it came from a write that the list in flight may have missed.
    written: bool,
}

/// Resource versions of one kind are ordered numbers. One that is not reads as 0, and then the
/// watch always wins.
fn version(text: Option<&str>) -> u64 {
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn version_of(meta: &ObjectMeta) -> u64 {
    version(meta.resource_version.as_deref())
}

fn name_of(meta: &ObjectMeta) -> Name {
    (meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default())
}

impl<K: Resource> Index<K> {
    pub fn new(key_of: fn(&ObjectMeta) -> Option<Key>) -> Self {
        Self { key_of, entries: BTreeMap::new(), by_key: BTreeMap::new(), watched: 0 }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.entries.get(&(namespace.to_owned(), name.to_owned()))?.object.clone()
    }

    pub fn of(&self, key: &Key) -> Vec<Arc<K>> {
        self.entries_of(key).filter_map(|entry| entry.object.clone()).collect()
    }

    pub fn has_malformed(&self, key: &Key) -> bool {
        self.entries_of(key).any(|entry| entry.object.is_none())
    }

    pub fn keys(&self) -> Vec<Key> {
        self.by_key.keys().cloned().collect()
    }

    fn entries_of(&self, key: &Key) -> impl Iterator<Item = &Entry<K>> {
        self.by_key.get(key).into_iter().flatten().filter_map(|name| self.entries.get(name))
    }

    /// Takes an object from the watch, and returns the keys that it belongs or belonged to.
    pub fn changed(&mut self, object: DeserializeGuard<K>) -> Vec<Key> {
        let (name, entry) = self.entry(object);
        self.watched = entry.version;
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
        self.watched = version_of(meta);
        let mut keys = Vec::from_iter((self.key_of)(meta));
        if !self.is_ahead(&name, self.watched) {
            keys.extend(self.remove(&name));
        }
        keys.dedup();
        keys
    }

    /// Marks the moment that a list is asked for. The list will show every earlier write.
    pub fn listing(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.written = false);
    }

    /// Replaces the contents with a list, and returns every key from before and after.
    pub fn listed(&mut self, objects: Vec<DeserializeGuard<K>>, at: &str) -> Vec<Key> {
        self.watched = version(Some(at));
        let mut keys: BTreeSet<Key> = std::mem::take(&mut self.by_key).into_keys().collect();
        let earlier = std::mem::take(&mut self.entries);
        for object in objects {
            let (name, entry) = self.entry(object);
            self.insert(name, entry);
        }
        for (name, entry) in earlier {
            if entry.written && entry.version > self.watched {
                self.insert(name, entry);
            }
        }
        keys.extend(self.keys());
        keys.into_iter().collect()
    }

    /// Takes the reply to a write, unless the watch has passed it: then the object may be deleted
    /// already, and nothing would ever remove it again.
    pub fn written(&mut self, object: &Arc<K>) {
        let meta = object.meta();
        let (name, version, key) = (name_of(meta), version_of(meta), (self.key_of)(meta));
        // Without a key it is outside the watch, which has the same effect.
        if key.is_some() && version > self.watched && !self.is_ahead(&name, version) {
            self.insert(name, Entry { key, version, object: Some(object.clone()), written: true });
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

    fn entry(&self, mut object: DeserializeGuard<K>) -> (Name, Entry<K>) {
        object.meta_mut().managed_fields = None;
        let meta = object.meta();
        let (name, key, version) = (name_of(meta), (self.key_of)(meta), version_of(meta));
        (name, Entry { key, version, object: object.0.ok().map(Arc::new), written: false })
    }

    /// Returns the key that the name had before.
    fn insert(&mut self, name: Name, entry: Entry<K>) -> Option<Key> {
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

    fn reply(name: &str, version: u64) -> Arc<ConfigMap> {
        Arc::new(seen(name, "a", version).0.unwrap())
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
        assert_eq!(index.listed(vec![seen("y", "b", 2)], "5"), [key("a"), key("b")]);
        assert_eq!(cached(&index, "x"), None);
    }

    #[test]
    fn a_malformed_object_is_neither_served_nor_taken_for_deleted() {
        let mut index = index();
        index.listed(vec![seen("x", "a", 1), seen("y", "a", 2)], "2");
        let mut broken = text("x", "a", 3);
        broken["data"] = json!(7);
        index.changed(serde_json::from_value(broken).unwrap());
        assert_eq!((index.of(&key("a")).len(), index.has_malformed(&key("a"))), (1, true));
        index.changed(seen("x", "a", 4));
        assert_eq!((index.of(&key("a")).len(), index.has_malformed(&key("a"))), (2, false));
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
        index.listing();
        index.written(&reply("deleted-since", 6));
        index.written(&reply("newer", 8));
        index.listed(vec![seen("newer", "a", 2)], "7");
        let names = ["before-a-restore", "deleted-since", "newer"];
        assert_eq!(names.map(|name| cached(&index, name)), [None, None, Some(8)]);
    }
}
