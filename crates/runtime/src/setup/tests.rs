//! Caches over a scripted API server, on tokio's paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::select_all;
use hyper::{Request, Response};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::client::Body;
use kube::core::PartialObjectMeta;
use serde_json::{Value, json};

use super::*;
use crate::{Key, list_well_formed};

/// Answers each list with the next of `lists`, and notes what was asked. A watch is refused while
/// there are more lists, and ends at once after the last.
fn server(lists: Vec<Value>) -> (Setup, Arc<Mutex<Vec<String>>>) {
    let (asked, mut lists) = (Arc::<Mutex<Vec<String>>>::default(), lists.into_iter());
    let noted = asked.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        noted.lock().unwrap().push(format!("{} {:?}", request.uri(), request.headers()));
        let is_watch = request.uri().to_string().contains("watch=true");
        let (items, is_down) = (if is_watch { None } else { lists.next() }, lists.len() > 0);
        async move {
            match items {
                Some(items) => {
                    let list = json!({"metadata": {"resourceVersion": "1"}, "items": items});
                    Ok(Response::new(Body::from(list.to_string().into_bytes())))
                }
                None if is_down => Err(std::io::Error::other("connection refused")),
                None => Ok(Response::new(Body::empty())),
            }
        }
    });
    (Setup::new(Client::new(service, "ns"), "test", "", [].into(), Trigger::new().0), asked)
}

async fn run(setup: Setup) {
    tokio::time::timeout(Duration::from_secs(5), select_all(setup.watches)).await.err().unwrap();
}

fn config_map(name: &str, version: &str, data: Value) -> Value {
    let labels = json!({labels::CLUSTER: "a"});
    let metadata =
        json!({"namespace": "ns", "name": name, "resourceVersion": version, "labels": labels});
    json!({"metadata": metadata, "data": data})
}

#[tokio::test(start_paused = true)]
async fn a_cache_goes_back_with_an_api_that_was_restored() {
    let [before, after] = ["900", "2"].map(|version| json!([config_map("x", version, json!({}))]));
    let (mut setup, _) = server(vec![before, after]);
    let cache = setup.watch::<ConfigMap>();
    run(setup).await;
    assert_eq!(cache.get("ns", "x").unwrap().resource_version().unwrap(), "2");
}

#[tokio::test(start_paused = true)]
async fn a_malformed_object_hides_no_other() {
    let items = json!([config_map("bad", "1", json!(7)), config_map("good", "1", json!({}))]);
    let (mut setup, _) = server(vec![items; 2]);
    let listed = list_well_formed::<ConfigMap>(&setup.client(), "ns").await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(ResourceExt::name_any)), ["good"]);
    let cache = setup.watch::<ConfigMap>();
    run(setup).await;
    assert_eq!(cache.of(&Key::new("ns", "a")), [Arc::new(listed[0].clone())]);
}

#[tokio::test(start_paused = true)]
async fn a_watch_of_metadata_asks_for_no_more() {
    let (mut setup, asked) = server(vec![json!([{"metadata": {"name": "n1"}}])]);
    let cache = setup.watch::<PartialObjectMeta<ConfigMap>>();
    run(setup).await;
    assert!(cache.get("", "n1").is_some());
    let asked = asked.lock().unwrap();
    assert!(asked.iter().all(|it| it.contains("as=PartialObjectMetadata")), "{asked:?}");
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_ends_at_once_is_not_reopened_at_once() {
    let (mut setup, asked) = server(vec![json!([])]);
    setup.watch::<ConfigMap>();
    run(setup).await;
    assert!((2..=51).contains(&asked.lock().unwrap().len()));
}
