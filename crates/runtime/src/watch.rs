//! Keeps a store current, with kube-runtime's watcher.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hyper::Request;
use kube::client::Body;
use kube::core::DeserializeGuard;
use kube::{Api, Client};
use kube_runtime::watcher::{self, Config, Event, watcher};
use tokio::time::{Instant, sleep};

use crate::Object;
use crate::store::Store;

/// The server ends each watch after this long. A dead connection shows by staying open.
const WATCH_SECONDS: u32 = 20;
/// The watcher would reconnect without a word 5 s after that, so the client must give up sooner.
pub(crate) const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 4);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Jitter makes each pause up to twice as long.
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// How often a store is asked whether it needs another list.
const CHECK_EVERY: Duration = Duration::from_secs(3);

type Changes<K> = BoxStream<'static, watcher::Result<Event<DeserializeGuard<K>>>>;

pub(crate) fn config() -> Config {
    Config::default().timeout(WATCH_SECONDS).page_size(100)
}

/// An API server that is shutting down ends each watch at once, and a watcher reopens it as fast.
pub(crate) fn paced(client: Client) -> Client {
    let send = move |request: Request<Body>| {
        let client = client.clone();
        async move {
            if request.uri().query().is_some_and(|query| query.contains("watch=true")) {
                sleep(SHORTEST_PAUSE).await;
            }
            client.send(request).await
        }
    };
    Client::new(tower::service_fn(send), "")
}

/// `DeserializeGuard` would ask for whole objects, and metadata always parses.
pub(crate) fn of_metadata<K: Object>(api: Api<K>, config: Config) -> Changes<K> {
    let guarded = |object| DeserializeGuard(Ok(object));
    let events = watcher(api, config).map_ok(move |event| match event {
        Event::Apply(object) => Event::Apply(guarded(object)),
        Event::Delete(object) => Event::Delete(guarded(object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(guarded(object)),
        Event::InitDone => Event::InitDone,
    });
    events.boxed()
}

/// After an error a watcher resumes where it was. But the API's etcd may have been restored
/// meanwhile, and then that watch would wait in silence for a version of the lost future. So each
/// error leads to a new watcher, which lists.
pub(crate) async fn follow<K: Object>(
    store: Rc<Store<K>>,
    new_watcher: impl Fn() -> Changes<K>,
) -> Infallible {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(SHORTEST_PAUSE)
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times();
    let mut pauses = backoff.build();
    loop {
        let started = Instant::now();
        let is_needed = async {
            sleep(CHECK_EVERY).await;
            while !store.needs_list() {
                sleep(CHECK_EVERY).await;
            }
        };
        let changes = new_watcher().take_until(is_needed);
        match changes.map_ok(|event| store.watched(event)).try_collect().await {
            Ok(()) => {}
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => tracing::warn!(kind = %K::kind(&()), "cannot watch: {error}"),
        }
        if started.elapsed() > SILENCE {
            pauses = backoff.build();
        }
        sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}
