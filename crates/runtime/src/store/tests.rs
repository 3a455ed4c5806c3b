use std::collections::BTreeSet;

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, from_value, json};

use super::*;
use crate::controller::Wakes;

struct Case(Store<ConfigMap>, Wakes);

fn text(name: &str, cluster: &str, version: u64) -> Value {
    json!({"metadata": {
        "namespace": "ns", "name": name, "resourceVersion": version.to_string(),
        "labels": {"quorate.dev/cluster": cluster},
    }})
}

fn seen(name: &str, cluster: &str, version: u64) -> DeserializeGuard<ConfigMap> {
    from_value(text(name, cluster, version)).unwrap()
}

fn reply(name: &str, version: u64) -> ConfigMap {
    from_value(text(name, "a", version)).unwrap()
}

impl Case {
    fn new(relation: Relation<ConfigMap>) -> Self {
        let (trigger, wakes) = Trigger::new();
        Self(Store::new(relation, trigger), wakes)
    }

    fn list<const N: usize>(&self, objects: [DeserializeGuard<ConfigMap>; N]) {
        self.0.watched(Event::Init);
        objects.into_iter().for_each(|object| self.0.watched(Event::InitApply(object)));
        self.0.watched(Event::InitDone);
    }

    fn version(&self, name: &str) -> Option<u64> {
        self.0.stored(&seen(name, "", 0)).map(|object| version(&*object))
    }

    /// The names that were woken since the last call, with `*` for all.
    fn woken(&mut self) -> String {
        let one = std::iter::from_fn(|| self.1.one.next().now_or_never()?).map(|key| key.name);
        let all = std::iter::from_fn(|| self.1.all.next().now_or_never()?).map(|()| "*".into());
        one.chain(all).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[test]
fn a_changed_label_wakes_both_clusters() {
    let mut case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.0.watched(Event::Apply(seen("x", "a", 1)));
    assert_eq!(case.woken(), "a");
    case.0.watched(Event::Apply(seen("x", "b", 2)));
    assert_eq!(case.woken(), "ab");
}

#[test]
fn a_list_wakes_only_the_clusters_whose_objects_differ() {
    let mut case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.list([seen("same", "a", 1), seen("edited", "b", 2), seen("gone", "c", 3)]);
    assert_eq!(case.woken(), "abc");
    case.list([seen("same", "a", 1), seen("edited", "b", 4), seen("new", "d", 5)]);
    assert_eq!(case.woken(), "bcd");
    assert_eq!(case.version("gone"), None);
}

#[test]
fn a_shared_object_wakes_all_only_for_its_labels() {
    let mut case =
        Case::new(Relation::Shared(|old, new| old.metadata.labels != new.metadata.labels));
    let events = [(1, "a", "*"), (2, "a", ""), (3, "b", "*")];
    for (version, label, woken) in events {
        case.0.watched(Event::Apply(seen("node", label, version)));
        assert_eq!(case.woken(), woken);
    }
    case.0.watched(Event::Delete(seen("node", "b", 4)));
    assert_eq!(case.woken(), "*");
}

#[test]
fn our_write_wakes_its_cluster_once_and_a_lagging_watch_does_not_undo_it() {
    let mut case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.0.replied(reply("x", 5), 0);
    assert_eq!(case.woken(), "a");
    case.0.watched(Event::Apply(seen("x", "a", 3)));
    case.0.watched(Event::Delete(seen("x", "a", 4)));
    case.0.watched(Event::Apply(seen("x", "a", 5)));
    assert_eq!((case.version("x"), case.woken().as_str()), (Some(5), ""));
    case.0.watched(Event::Delete(seen("x", "a", 6)));
    assert_eq!((case.version("x"), case.woken().as_str()), (None, "a"));
}

#[test]
fn a_late_reply_does_not_bring_back_a_deleted_object() {
    let case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.0.watched(Event::Delete(seen("x", "a", 6)));
    case.0.replied(reply("x", 5), 0);
    assert_eq!(case.version("x"), None);
}

#[test]
fn a_write_that_crosses_a_list_stays_until_the_watch_or_another_list_has_spoken() {
    let case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.0.watched(Event::Init);
    case.0.replied(reply("listed", 4), 0);
    case.0.replied(reply("new", 6), 0);
    case.0.watched(Event::InitApply(seen("listed", "a", 5)));
    case.0.watched(Event::InitDone);
    assert_eq!((case.version("listed"), case.version("new")), (Some(5), Some(6)));
    case.0.watched(Event::Apply(seen("new", "a", 6)));
    assert!(!case.0.needs_list());

    case.list([]);
    case.0.replied(reply("deleted", 7), 1);
    assert_eq!((case.version("deleted"), case.0.needs_list()), (Some(7), true));
    case.list([]);
    assert_eq!((case.version("deleted"), case.0.needs_list()), (None, false));
}

#[test]
fn after_a_restore_the_lower_versions_count() {
    let case = Case::new(Relation::Label(quorate_core::labels::CLUSTER));
    case.0.watched(Event::Apply(seen("x", "a", 900)));
    case.0.replied(reply("lost", 901), 0);
    case.list([seen("x", "a", 2)]);
    assert_eq!((case.version("x"), case.version("lost")), (Some(2), None));
    case.0.replied(reply("x", 8), 1);
    assert_eq!(case.version("x"), Some(8));
}
