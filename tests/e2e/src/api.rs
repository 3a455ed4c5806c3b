//! The Kubernetes API as plain JSON, over one connection.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::api::WatchEvent;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Status;
use serde_json::{Value, json};

use crate::until;
use crate::waiting::within;

const TIMEOUT: Duration = Duration::from_secs(20);

/// A collection's path. `{}` stands for the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(&'static str);

pub const CLUSTERS: Kind = Kind("/apis/etcd.quorate.dev/v1alpha1/namespaces/{}/etcdclusters");
pub const MEMBERS: Kind = Kind("/apis/etcd.quorate.dev/v1alpha1/namespaces/{}/etcdmembers");
pub const SNAPSHOTS: Kind = Kind("/apis/etcd.quorate.dev/v1alpha1/namespaces/{}/etcdsnapshots");
pub const USERS: Kind = Kind("/apis/etcd.quorate.dev/v1alpha1/namespaces/{}/etcdusers");
pub const PODS: Kind = Kind("/api/v1/namespaces/{}/pods");
pub const PLACEMENTS: Kind = Kind("/api/v1/namespaces/{}/bindings");
pub const ACCOUNTS: Kind = Kind("/api/v1/namespaces/{}/serviceaccounts");
pub const CLAIMS: Kind = Kind("/api/v1/namespaces/{}/persistentvolumeclaims");
pub const SECRETS: Kind = Kind("/api/v1/namespaces/{}/secrets");
pub const SERVICES: Kind = Kind("/api/v1/namespaces/{}/services");
pub const CONFIG_MAPS: Kind = Kind("/api/v1/namespaces/{}/configmaps");
pub const LIMIT_RANGES: Kind = Kind("/api/v1/namespaces/{}/limitranges");
pub const QUOTAS: Kind = Kind("/api/v1/namespaces/{}/resourcequotas");
pub const EVENTS: Kind = Kind("/api/v1/namespaces/{}/events");
pub const BUDGETS: Kind = Kind("/apis/policy/v1/namespaces/{}/poddisruptionbudgets");
pub const SLICES: Kind = Kind("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices");
pub const DEPLOYMENTS: Kind = Kind("/apis/apps/v1/namespaces/{}/deployments");
pub const NETWORK_POLICIES: Kind = Kind("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies");
pub const WEBHOOKS: Kind =
    Kind("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations");
pub const LEASES: Kind = Kind("/apis/coordination.k8s.io/v1/namespaces/{}/leases");
pub const NAMESPACES: Kind = Kind("/api/v1/namespaces");
pub const NODES: Kind = Kind("/api/v1/nodes");
pub const POLICIES: Kind =
    Kind("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies");
pub const BINDINGS: Kind =
    Kind("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings");

/// One namespace of one API server.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    namespace: String,
    dry_run: bool,
    timeout: Duration,
}

impl Api {
    pub fn connect(kubeconfig: &Path, namespace: &str) -> Result<Self> {
        Self::connect_with(kubeconfig, namespace, |_| ())
    }

    /// `adjust` may choose another server or user than the kubeconfig's.
    pub fn connect_with(
        kubeconfig: &Path,
        namespace: &str,
        adjust: impl FnOnce(&mut kube::Config),
    ) -> Result<Self> {
        let client = within(TIMEOUT, async {
            let (file, options) =
                (Kubeconfig::read_from(kubeconfig)?, KubeConfigOptions::default());
            let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
            // A refused eviction is a 429, which the tests want to see.
            config.default_retry = false;
            adjust(&mut config);
            anyhow::Ok(kube::Client::try_from(config)?)
        })?;
        Ok(Self { client, namespace: namespace.to_owned(), dry_run: false, timeout: TIMEOUT })
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// Its creates and patches are checked and defaulted, but not stored.
    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    fn send(&self, method: &str, kind: Kind, rest: &str, body: Option<&Value>) -> Result<Value> {
        let mut path = kind.0.replace("{}", &self.namespace) + rest;
        if matches!(method, "POST" | "PATCH") {
            path += "?fieldManager=e2e&fieldValidation=Strict";
            path += if self.dry_run { "&dryRun=All" } else { "" };
        }
        let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = http::Request::builder()
            .method(method)
            .uri(&path)
            .header("Content-Type", format!("application/{format}"))
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes())?;
        let text = within(self.timeout, self.client.request_text(request));
        Ok(serde_json::from_str(&text.with_context(|| format!("{method} {path}"))?)?)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Result<Value> {
        self.send("GET", kind, &format!("/{name}"), None)
    }

    pub fn find(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        unless(404, self.get(kind, name))
    }

    /// The objects that match a label selector, sorted by name.
    pub fn list(&self, kind: Kind, selector: &str) -> Result<Vec<Value>> {
        let mut list = self.send("GET", kind, &format!("?labelSelector={selector}"), None)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// Shows each object that matches `selector`, now and after each change, until it is dropped.
    pub(crate) async fn watch(
        self,
        kind: Kind,
        selector: &str,
        mut show: impl FnMut(Value),
    ) -> Result<()> {
        let (path, mut version) = (kind.0.replace("{}", &self.namespace), "0".to_owned());
        loop {
            let query = format!("watch=1&labelSelector={selector}&resourceVersion={version}");
            let request = http::Request::get(format!("{path}?{query}")).body(Vec::new())?;
            let mut events = std::pin::pin!(self.client.request_events::<Value>(request).await?);
            while let Some(event) = events.try_next().await? {
                if let WatchEvent::Added(object) | WatchEvent::Modified(object) = event {
                    version = text(&object, "/metadata/resourceVersion")?;
                    show(object);
                } else if let WatchEvent::Error(status) = event {
                    bail!("{}", status.message);
                }
            }
        }
    }

    pub fn names(&self, kind: Kind, selector: &str) -> Result<Vec<String>> {
        self.list(kind, selector)?.iter().map(|object| text(object, "/metadata/name")).collect()
    }

    pub fn create(&self, kind: Kind, object: &Value) -> Result<Value> {
        self.send("POST", kind, "", Some(object))
    }

    /// A JSON merge patch. `name` may end in a subresource, such as `/status`.
    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value> {
        self.send("PATCH", kind, &format!("/{name}"), Some(patch))
    }

    /// Asks for an object's deletion. One that is gone already is no error.
    pub fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        unless(404, self.send("DELETE", kind, &format!("/{name}"), None)).map(drop)
    }

    pub fn gone(&self, kind: Kind, name: &str) -> Result<()> {
        until(&format!("{name} to be gone"), || match self.find(kind, name)? {
            Some(object) => bail!("it has the finalizers {}", object["metadata"]["finalizers"]),
            None => Ok(()),
        })
    }

    /// Waits until no object matches `selector`.
    pub fn none_left(&self, kind: Kind, selector: &str) -> Result<()> {
        until(&format!("no {} to be left", kind.0.rsplit('/').next().unwrap_or("")), || {
            let names = self.names(kind, selector)?;
            ensure!(names.is_empty(), "there are {names:?}");
            Ok(())
        })
    }

    /// Whether the budgets let the Pod go.
    pub fn evict(&self, pod: &str) -> Result<bool> {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let outcome = self.send("POST", PODS, &format!("/{pod}/eviction"), Some(&eviction));
        Ok(unless(429, outcome)?.is_some())
    }
}

/// The API server's answer, if `error` is its refusal.
pub fn refusal(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status),
        _ => None,
    }
}

/// Turns a refusal with the HTTP status `code` into `None`.
pub fn unless<T>(code: u16, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if refusal(&error).is_some_and(|status| status.code == code) => Ok(None),
        other => other.map(Some),
    }
}

/// The string at a JSON pointer.
pub fn text(object: &Value, pointer: &str) -> Result<String> {
    let field = object.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    field.with_context(|| format!("{} has no {pointer}", object["metadata"]["name"]))
}

/// The items of a JSON array. Anything else has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
