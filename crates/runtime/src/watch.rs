//! Keeps a cache current.
//!
//! kube's watcher hides the resourceVersion of a list, which the index needs in order to merge the
//! list with our own writes.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::{DeserializeGuard, ObjectList, Request};
use kube::{Resource, ResourceExt};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use crate::{ApiError, Cache, Key, Object, Trigger};

/// The server ends each watch after this long. A dead connection shows by staying open.
const WATCH_SECONDS: u32 = 20;
pub(crate) const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(3);
const PAGE: u32 = 100;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Every object. A change wakes its cluster.
    All,
    /// Objects with the cluster label. A change wakes their cluster.
    Labelled,
    /// Those of them that match a field selector.
    Selected(String),
    /// Every object, or each that matches a field selector. One that comes, goes or changes its
    /// labels wakes all clusters.
    Shared(Option<&'static str>),
}

pub(crate) struct Watch<K> {
    pub cache: Cache<K>,
    pub scope: Scope,
    pub namespace: Option<String>,
    pub trigger: Trigger,
    pub synced: Option<oneshot::Sender<()>>,
}

impl<K: Object> Watch<K> {
    pub async fn run(mut self) -> Infallible {
        let mut delay = FIRST_RETRY;
        loop {
            let started = Instant::now();
            // Any failure leads to a new list: the server may have been restored from a backup.
            if let Err(error) = self.list_and_follow().await {
                tracing::warn!(kind = %K::kind(&()), "cannot watch: {error:#}");
            }
            delay = if started.elapsed() > SILENCE { FIRST_RETRY } else { delay };
            sleep(delay).await;
            delay = LAST_RETRY.min(delay * 2);
        }
    }

    /// Returns when the watch can no longer be resumed.
    async fn list_and_follow(&mut self) -> Result<()> {
        let mut version = self.list().await?;
        if let Some(synced) = self.synced.take() {
            // No one listens once the process is shutting down.
            let _ = synced.send(());
        }
        loop {
            let started = Instant::now();
            match timeout(SILENCE, self.follow(version))
                .await
                .context("the connection is dead")??
            {
                Some(reached) => version = reached,
                None => return Ok(()),
            }
            // A server that is shutting down ends each watch at once.
            tokio::time::sleep_until(started + FIRST_RETRY).await;
        }
    }

    fn selector(&self) -> Option<String> {
        let labelled = matches!(self.scope, Scope::Labelled | Scope::Selected(_));
        labelled.then(|| quorate_core::labels::CLUSTER.to_owned())
    }

    fn fields(&self) -> Option<String> {
        match &self.scope {
            Scope::Selected(fields) => Some(fields.clone()),
            Scope::Shared(fields) => fields.map(str::to_owned),
            Scope::All | Scope::Labelled => None,
        }
    }

    async fn list(&self) -> Result<String> {
        let path = Request::new(K::url_path(&(), self.namespace.as_deref()));
        let mut params = ListParams {
            label_selector: self.selector(),
            field_selector: self.fields(),
            ..ListParams::default().limit(PAGE)
        };
        let mut objects = Vec::new();
        self.cache.index.borrow_mut().listing(self.namespace.as_deref());
        loop {
            let request =
                if K::metadata_api() { path.list_metadata(&params) } else { path.list(&params) };
            let page: ObjectList<DeserializeGuard<K>> =
                ApiError::call(self.cache.client.request(request?)).await?;
            page.items.iter().for_each(report_malformed);
            objects
                .extend(page.items.into_iter().map(|it| self.cache.index.borrow_mut().entry(it)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page.metadata.resource_version.context("a list has no version")?;
                let part = self.namespace.as_deref();
                let keys = self.cache.index.borrow_mut().listed(part, objects, &version);
                self.wake(keys, true);
                return Ok(version);
            }
        }
    }

    /// Follows one watch, and returns the version from which to resume, unless that has expired.
    async fn follow(&self, mut version: String) -> Result<Option<String>> {
        let path = Request::new(K::url_path(&(), self.namespace.as_deref()));
        let params = WatchParams {
            label_selector: self.selector(),
            field_selector: self.fields(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = match K::metadata_api() {
            true => path.watch_metadata(&params, &version),
            false => path.watch(&params, &version),
        };
        let events = self.cache.client.request_events::<DeserializeGuard<K>>(request?);
        let mut events = pin!(ApiError::call(events).await?);
        while let Some(event) = events.next().await.transpose()? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    report_malformed(&object);
                    version = object.resource_version().unwrap_or(version);
                    let cached = self.cache.get("", &object.name_any());
                    let relabelled = cached.is_none_or(|old| old.labels() != object.labels());
                    let keys = self.cache.index.borrow_mut().changed(object);
                    self.wake(keys, relabelled);
                }
                WatchEvent::Deleted(object) => {
                    version = object.resource_version().unwrap_or(version);
                    let keys = self.cache.index.borrow_mut().deleted(object.meta());
                    self.wake(keys, true);
                }
                WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                WatchEvent::Error(status) if status.code == 410 => return Ok(None),
                WatchEvent::Error(status) => anyhow::bail!("{}", status.message),
            }
        }
        Ok(Some(version))
    }

    fn wake(&self, keys: Vec<Key>, concerns_all: bool) {
        if matches!(self.scope, Scope::Shared(_)) && concerns_all {
            self.trigger.wake_all();
        }
        keys.into_iter().for_each(|key| self.trigger.wake(key));
    }
}

fn report_malformed<K: Object>(object: &DeserializeGuard<K>) {
    if let Err(invalid) = &object.0 {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        tracing::error!(kind = %K::kind(&()), namespace, name, "skipping a malformed object: {invalid}");
    }
}
