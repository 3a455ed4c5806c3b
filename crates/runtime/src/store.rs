//! A reflector store that also shows the replies to our own writes, and wakes the keys whose
//! objects change.
//!
//! Compare-and-swap stops a stale update, but not a second create under a generated name, and not
//! a second Event. So a reconcile must see what the one before it wrote, however the watch lags.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use kube::core::DeserializeGuard;
use kube::{Resource, ResourceExt};
use kube_runtime::reflector::{self, ObjectRef, store::Writer};
use kube_runtime::watcher::Event;

use crate::key::Relation;
use crate::{Key, Object, Trigger};

/// The objects of one watch. One that does not parse is kept with its metadata alone.
pub(crate) struct Store<K: Object> {
    pub reader: reflector::Store<DeserializeGuard<K>>,
    writer: RefCell<Writer<DeserializeGuard<K>>>,
    relation: Relation<K>,
    trigger: Trigger,
    /// The resourceVersion of the last event since the last list.
    watched: Cell<u64>,
    /// How many lists have ended.
    pub lists: Cell<u64>,
    is_listing: Cell<bool>,
    /// Replies that crossed a list and that neither it nor the watch has shown. Each is either newer
    /// than the list, or was deleted before it, in which case only another list can remove it.
    unconfirmed: RefCell<HashMap<ObjectRef<DeserializeGuard<K>>, DeserializeGuard<K>>>,
}

/// Resource versions of one kind are ordered numbers. One that is not reads as 0, and then the
/// watch always wins.
fn version(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_ref().and_then(|text| text.parse().ok()).unwrap_or(0)
}

impl<K: Object> Store<K> {
    pub fn new(relation: Relation<K>, trigger: Trigger) -> Self {
        let (reader, writer) = reflector::store();
        let (writer, (watched, lists, is_listing, unconfirmed)) = (writer.into(), <_>::default());
        Self { reader, writer, relation, trigger, watched, lists, is_listing, unconfirmed }
    }

    pub fn needs_list(&self) -> bool {
        !self.is_listing.get() && !self.unconfirmed.borrow().is_empty()
    }

    /// The namespace and the name in the key that `object` belongs to.
    pub fn key<'a>(&self, object: &'a DeserializeGuard<K>) -> Option<(&'a str, &'a str)> {
        self.relation.key(object.meta(), object.0.as_ref().ok())
    }

    /// Takes an event from the watcher.
    pub fn watched(&self, event: Event<DeserializeGuard<K>>) {
        let event = event.modify(|object| object.meta_mut().managed_fields = None);
        match &event {
            Event::Apply(object) | Event::Delete(object) => {
                self.watched.set(version(object));
                self.unconfirmed.borrow_mut().retain(|name, reply| {
                    *name != ObjectRef::from_obj(object) || version(reply) > version(object)
                });
                if self.stored(object).is_none_or(|stored| version(&*stored) <= version(object)) {
                    self.change(event);
                }
            }
            Event::Init => {
                self.is_listing.set(true);
                self.unconfirmed.take();
                self.write(&event);
            }
            Event::InitApply(_) => self.write(&event),
            Event::InitDone => self.finish_list(),
        }
    }

    /// Takes the reply to a call that was sent after list number `list`. If the watch has passed
    /// it, the object may be deleted already, and nothing would ever remove it again.
    pub fn replied(&self, object: K, list: u64) {
        let object = DeserializeGuard(Ok(object));
        // Without a key it is outside the watch, which has the same effect.
        if self.key(&object).is_none() {
            return;
        }
        let is_news = self.is_news(&object);
        if self.is_listing.get() || (is_news && list != self.lists.get()) {
            self.unconfirmed.borrow_mut().insert(ObjectRef::from_obj(&object), object.clone());
        }
        if is_news {
            self.change(Event::Apply(object));
        }
    }

    fn is_news(&self, object: &DeserializeGuard<K>) -> bool {
        let stored = self.stored(object).map_or(0, |stored| version(&*stored));
        version(object) > self.watched.get().max(stored)
    }

    /// Drops an object that we have deleted.
    pub fn deleted(&self, object: K) {
        let object = DeserializeGuard(Ok(object));
        self.unconfirmed.borrow_mut().retain(|_, reply| reply.uid() != object.uid());
        if self.stored(&object).is_some_and(|stored| stored.uid() == object.uid()) {
            self.change(Event::Delete(object));
        }
    }

    fn stored(&self, object: &DeserializeGuard<K>) -> Option<Arc<DeserializeGuard<K>>> {
        self.reader.get(&ObjectRef::from_obj(object))
    }

    fn write(&self, event: &Event<DeserializeGuard<K>>) {
        self.writer.borrow_mut().apply_watcher_event(event);
    }

    fn change(&self, event: Event<DeserializeGuard<K>>) {
        let (Event::Apply(object) | Event::Delete(object)) = &event else { return };
        let before = self.stored(object);
        self.write(&event);
        self.wake(before.as_deref(), self.stored(object).as_deref());
    }

    /// The list wins over all that came before it began, even with lower versions: the API's etcd may have
    /// been restored.
    fn finish_list(&self) {
        let by_name = |object: Arc<_>| (ObjectRef::from_obj(&*object), object);
        let mut before: HashMap<_, _> = self.reader.state().into_iter().map(by_name).collect();
        self.write(&Event::InitDone);
        self.watched.set(0);
        self.lists.set(self.lists.get() + 1);
        self.is_listing.set(false);
        let mut unconfirmed = self.unconfirmed.borrow_mut();
        unconfirmed.retain(|_, reply| self.is_news(reply));
        unconfirmed.values().for_each(|reply| self.write(&Event::Apply(reply.clone())));
        for (name, after) in self.reader.state().into_iter().map(by_name) {
            self.wake(before.remove(&name).as_deref(), Some(&after));
        }
        before.values().for_each(|gone| self.wake(Some(gone), None));
    }

    fn wake(&self, before: Option<&DeserializeGuard<K>>, after: Option<&DeserializeGuard<K>>) {
        if before.map(Resource::meta) == after.map(Resource::meta) {
            return;
        }
        if let Some(DeserializeGuard(Err(invalid))) = after {
            let (namespace, name) = (&invalid.metadata.namespace, &invalid.metadata.name);
            tracing::error!(kind = %K::kind(&()), namespace, name, "skipping a malformed object: {invalid}");
        }
        if let Relation::Shared(differ) = self.relation {
            let parsed = before
                .zip(after)
                .and_then(|(old, new)| old.0.as_ref().ok().zip(new.0.as_ref().ok()));
            if parsed.is_none_or(|(old, new)| differ(old, new)) {
                self.trigger.wake_all();
            }
        }
        for object in before.into_iter().chain(after) {
            if let Some((namespace, name)) = self.key(object) {
                self.trigger.wake(Key::new(namespace, name));
            }
        }
    }
}

#[cfg(test)]
mod tests;
