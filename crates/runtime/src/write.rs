//! Writes that cannot land on the wrong object. Each reply goes back into the cache.

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::NamespaceResourceScope;
use quorate_core::labels::has_finalizer;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{ApiError, Cache, Object};

/// How often a write is tried while other controllers keep writing their own fields.
const ATTEMPTS: usize = 5;

/// What must still be true of an object for a write to land. Otherwise it is a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition {
    /// It is the object that was read, and not a later namesake.
    SameObject,
    /// Nothing in it has changed since it was read: compare-and-swap.
    Unchanged,
}

fn namespace<K: Object>(object: &K) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

impl<K: Object<Scope = NamespaceResourceScope>> Cache<K> {
    /// Applies this controller's part of the status, such as `json!({"tls": tls})`. Fields that it
    /// wrote before and leaves out now are removed.
    pub async fn apply_status(
        &self,
        object: &K,
        status: &impl Serialize,
        precondition: Precondition,
    ) -> Result<Arc<K>, ApiError> {
        let status = serde_json::to_value(status).map_err(kube::Error::SerdeError)?;
        let (api, name) = (self.api(namespace(object)), object.name_any());
        let params = PatchParams::apply(self.manager).force();
        let mut version = object.resource_version();
        let mut attempts = if precondition == Precondition::Unchanged { 1 } else { ATTEMPTS };
        loop {
            // A custom resource's status endpoint discards the metadata that it is sent, UID
            // included. Only the resourceVersion ties the write to one object.
            let patch = Patch::Apply(json!({
                "apiVersion": K::api_version(&()),
                "kind": K::kind(&()),
                "metadata": {"name": name, "resourceVersion": version},
                "status": status,
            }));
            attempts -= 1;
            let remember = self.before_call(namespace(object));
            match ApiError::call(api.patch_status(&name, &params, &patch)).await {
                Err(conflict @ ApiError::Conflict(_)) if attempts > 0 => {
                    let live = self.fetch(namespace(object), &name).await?;
                    let same = live.filter(|live| live.meta().uid == object.meta().uid);
                    version = same.ok_or(conflict)?.resource_version();
                }
                reply => return reply.map(remember),
            }
        }
    }

    /// Makes an object, or fails with [`ApiError::AlreadyExists`].
    pub async fn create(&self, object: &K) -> Result<Arc<K>, ApiError> {
        let api = self.api(namespace(object));
        self.send(object, api.create(&self.post_params(), object)).await
    }

    /// Takes a new object through admission and validation, and stores nothing.
    pub async fn dry_run(&self, object: &K) -> Result<(), ApiError> {
        let (api, params) =
            (self.api(namespace(object)), PostParams { dry_run: true, ..self.post_params() });
        ApiError::call(api.create(&params, object)).await.map(drop)
    }

    /// Writes back an edited copy of an object, unless that has changed since it was read.
    pub async fn replace(&self, object: &K) -> Result<Arc<K>, ApiError> {
        let (api, name) = (self.api(namespace(object)), object.name_any());
        self.send(object, api.replace(&name, &self.post_params(), object)).await
    }

    /// Server-side apply. It makes a missing object and takes over any that has the name, unless
    /// `object` has a UID or a resourceVersion as its precondition.
    pub async fn apply(&self, object: &K) -> Result<Arc<K>, ApiError> {
        let (api, name) = (self.api(namespace(object)), object.name_any());
        let params = PatchParams::apply(self.manager).force();
        self.send(object, api.patch(&name, &params, &Patch::Apply(object))).await
    }

    /// Sends a JSON merge patch, such as `json!({"metadata": {"labels": {"key": null}}})`.
    pub async fn merge(
        &self,
        object: &K,
        patch: Value,
        precondition: Precondition,
    ) -> Result<Arc<K>, ApiError> {
        let mut patch = patch;
        patch["metadata"]["uid"] = json!(object.meta().uid);
        if precondition == Precondition::Unchanged {
            patch["metadata"]["resourceVersion"] = json!(object.meta().resource_version);
        }
        let (api, name) = (self.api(namespace(object)), object.name_any());
        let params =
            PatchParams { field_manager: Some(self.manager.to_owned()), ..PatchParams::default() };
        self.send(object, api.patch(&name, &params, &Patch::Merge(patch))).await
    }

    /// Deletes this object and never a namesake. One that is gone already counts as deleted.
    pub async fn delete(&self, object: &K) -> Result<(), ApiError> {
        self.delete_if(object, Precondition::SameObject).await
    }

    /// [`Self::delete`], under a precondition that may be stricter.
    pub async fn delete_if(&self, object: &K, precondition: Precondition) -> Result<(), ApiError> {
        self.delete_with(object, precondition, DeleteParams::default()).await
    }

    /// [`Self::delete`], with no wait for a kubelet to confirm it. The Pod may run on.
    pub async fn delete_at_once(&self, object: &K) -> Result<(), ApiError> {
        self.delete_with(object, Precondition::SameObject, DeleteParams::default().grace_period(0))
            .await
    }

    async fn delete_with(
        &self,
        object: &K,
        precondition: Precondition,
        params: DeleteParams,
    ) -> Result<(), ApiError> {
        let resource_version =
            object.resource_version().filter(|_| precondition == Precondition::Unchanged);
        let held = Preconditions { uid: object.uid(), resource_version };
        let params = params.preconditions(held);
        let (api, name) = (self.api(namespace(object)), object.name_any());
        let remember = self.before_call(namespace(object));
        let reply = ApiError::call(api.delete_opt(&name, &params)).await?;
        match reply.and_then(|reply| reply.left()) {
            Some(held) if held.meta().deletion_timestamp.is_some() => drop(remember(held)),
            _ => {
                self.store(namespace(object)).into_iter().for_each(|it| it.deleted(object.clone()))
            }
        }
        Ok(())
    }

    /// Removes a finalizer if the object has it, by compare-and-swap.
    pub async fn remove_finalizer(&self, object: &K, finalizer: &str) -> Result<(), ApiError> {
        if !has_finalizer(object.meta(), finalizer) {
            return Ok(());
        }
        let rest: Vec<_> = object.finalizers().iter().filter(|name| *name != finalizer).collect();
        let patch = json!({"metadata": {"finalizers": rest}});
        match self.merge(object, patch, Precondition::Unchanged).await {
            Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn send(
        &self,
        object: &K,
        call: impl Future<Output = kube::Result<K>>,
    ) -> Result<Arc<K>, ApiError> {
        let remember = self.before_call(namespace(object));
        ApiError::call(call).await.map(remember)
    }

    fn post_params(&self) -> PostParams {
        PostParams { dry_run: false, field_manager: Some(self.manager.to_owned()) }
    }
}
