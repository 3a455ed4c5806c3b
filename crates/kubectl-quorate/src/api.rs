//! The connection to the API server, and its errors in plain words.

use std::{collections::BTreeSet, env, fmt::Debug, io::ErrorKind, time::Duration};

use anyhow::{Result, anyhow, bail};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use quorate_core::{EtcdCluster, EtcdMember, labels};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::cli::Global;

const MANAGER: &str = "kubectl-quorate";

pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Serialize {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Serialize> Kind for K {}

pub struct Session {
    pub flags: Global,
    pub namespace: String,
    client: Client,
    server: String,
}

/// An answer that asking again will not change.
#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

/// Errors of these crates repeat their causes, and the innermost says the most.
fn root_cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}

impl Session {
    pub async fn open(flags: Global) -> Result<Self> {
        let options = KubeConfigOptions { context: flags.context.clone(), ..Default::default() };
        let unusable =
            |error: &dyn std::fmt::Display| anyhow!("cannot use the kubeconfig: {error}");
        let is_chosen = flags.kubeconfig.is_some()
            || flags.context.is_some()
            || env::var_os("KUBECONFIG").is_some_and(|it| !it.is_empty());
        let file = flags.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let mut config = match file {
            Ok(file) => {
                Config::from_custom_kubeconfig(file, &options).await.map_err(|it| unusable(&it))?
            }
            // A kubeconfig that is broken must not send a request to the cluster that this runs in.
            Err(KubeconfigError::ReadConfig(error, _))
                if error.kind() == ErrorKind::NotFound && !is_chosen =>
            {
                Config::incluster().map_err(|_| {
                    anyhow!("there is no kubeconfig: set KUBECONFIG or --kubeconfig")
                })?
            }
            Err(error) => return Err(unusable(&error)),
        };
        config.auth_info.impersonate = flags.user.clone().or(config.auth_info.impersonate);
        let namespace = flags.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(|error| unusable(&root_cause(error)))?;
        Ok(Self { flags, namespace, client, server })
    }

    pub fn within<K: Kind + Resource<Scope = NamespaceResourceScope>>(
        &self,
        namespace: &str,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub fn beside<K>(&self, cluster: &EtcdCluster) -> Api<K>
    where
        K: Kind + Resource<Scope = NamespaceResourceScope>,
    {
        self.within(cluster.metadata.namespace.as_deref().unwrap_or(&self.namespace))
    }

    pub fn everywhere<K: Kind>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    /// Where -n and -A say.
    pub fn chosen<K: Kind + Resource<Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        if self.flags.all_namespaces { self.everywhere() } else { self.within(&self.namespace) }
    }

    /// `kubectl exec`, up to the program.
    pub fn exec(&self, namespace: &str, pod: &str, container: &str) -> std::process::Command {
        let mut kubectl = std::process::Command::new("kubectl");
        kubectl.args(self.flags.context.iter().map(|it| format!("--context={it}")));
        kubectl.args(self.flags.user.iter().map(|it| format!("--as={it}")));
        if let Some(file) = &self.flags.kubeconfig {
            kubectl.arg("--kubeconfig").arg(file);
        }
        kubectl.args([
            "exec",
            "--stdin",
            "--namespace",
            namespace,
            pod,
            "--container",
            container,
            "--",
        ]);
        kubectl
    }

    pub fn place(&self) -> String {
        match self.flags.all_namespaces {
            true => "any namespace".to_owned(),
            false => format!("the namespace {}", self.namespace),
        }
    }

    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let limit = self.flags.request_timeout.filter(|it| !it.is_zero());
        let limit = limit.unwrap_or(Duration::from_secs(20));
        let server = &self.server;
        match tokio::time::timeout(limit, request).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                let said = status.message.trim();
                let message = match status.code {
                    401 => format!("the API server at {server} does not accept your credentials"),
                    403 => format!("not allowed: {said}"),
                    // An object that is missing is named. A kind that is missing is not.
                    404 if status.details.as_ref().is_none_or(|it| it.name.is_empty()) => format!(
                        "Quorate is not installed: the API server at {server} does not have its CRDs"
                    ),
                    // A field of the wrong type is an internal error to server-side apply.
                    500 if said.starts_with("failed to create typed") => said.to_owned(),
                    429 | 500.. => bail!("the API server at {server} cannot answer: {said}"),
                    // Before these words, the server repeats the whole object.
                    _ => said.rsplit("strict decoding error: ").next().unwrap_or(said).to_owned(),
                };
                Err(Refused(message).into())
            }
            Ok(Err(kube::Error::SerdeError(error))) => {
                bail!(
                    "cannot read the answer of {server}, which may be newer than this plugin: {error}"
                )
            }
            Ok(Err(error)) => {
                bail!("cannot reach the API server at {server}: {}", root_cause(error))
            }
            Err(_) => bail!("cannot reach the API server at {server}: no answer in {limit:?}"),
        }
    }

    pub async fn list<K: Kind>(&self, api: &Api<K>, labels: &str) -> Result<Vec<K>> {
        let label_selector = (!labels.is_empty()).then(|| labels.to_owned());
        let which = ListParams { label_selector, ..ListParams::default() };
        Ok(self.call(api.list(&which)).await?.items)
    }

    /// None if there is no such object, and an error if there is no such kind.
    pub async fn get<K: Kind>(&self, api: &Api<K>, name: &str) -> Result<Option<K>> {
        let request = async {
            match api.get(name).await {
                Err(kube::Error::Api(status))
                    if status.code == 404
                        && status.details.as_ref().is_some_and(|it| !it.name.is_empty()) =>
                {
                    Ok(None)
                }
                other => other.map(Some),
            }
        };
        self.call(request).await
    }

    pub async fn create<K: Kind>(&self, api: &Api<K>, object: &K, dry_run: bool) -> Result<K> {
        let how = PostParams { dry_run, field_manager: Some(MANAGER.to_owned()) };
        self.call(api.create(&how, object)).await
    }

    /// The cluster of that name, or with none, the only one.
    pub async fn cluster(&self, name: Option<&str>) -> Result<EtcdCluster> {
        let api = self.chosen::<EtcdCluster>();
        let all = match name.filter(|_| !self.flags.all_namespaces) {
            Some(name) => match self.get(&api, name).await? {
                Some(cluster) => return Ok(cluster),
                None => self.list(&api, "").await.unwrap_or_default(),
            },
            None => self.list(&api, "").await?,
        };
        let (mut found, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| name.is_none_or(|name| it.name_any() == name));
        let place = self.place();
        let names =
            |all: &[EtcdCluster]| all.iter().take(10).map(full_name).collect::<Vec<_>>().join(", ");
        match (found.len(), name) {
            (1, _) => Ok(found.remove(0)),
            (0, _) => {
                let only = || (!others.is_empty()).then(|| format!(", only {}", names(&others)));
                let hint = self.elsewhere(name).await.or_else(only).unwrap_or_default();
                let name = name.map(|name| format!(" {name}")).unwrap_or_default();
                bail!("there is no EtcdCluster{name} in {place}{hint}")
            }
            _ => bail!("say which cluster, by name and with -n: {}", names(&found)),
        }
    }

    /// Ends a sentence with where else the cluster of that name, or any, is. Not everyone may look.
    pub async fn elsewhere(&self, name: Option<&str>) -> Option<String> {
        let which = ListParams {
            field_selector: name.map(|name| format!("metadata.name={name}")),
            ..ListParams::default()
        };
        let found = self.call(self.everywhere::<EtcdCluster>().list_metadata(&which)).await.ok()?;
        let places: BTreeSet<_> = found.iter().filter_map(ResourceExt::namespace).collect();
        let flags =
            Vec::from_iter(places.iter().take(5).map(|place| format!("-n {place}"))).join(" or ");
        let list = Vec::from_iter(places.into_iter().take(5)).join(" and in ");
        (!list.is_empty()).then(|| format!(", but there is in {list}: add {flags}"))
    }

    pub async fn members(&self, cluster: &EtcdCluster) -> Result<Vec<EtcdMember>> {
        let mut members: Vec<EtcdMember> =
            self.list(&self.beside(cluster), &selector(cluster)).await?;
        members.retain(|member| cluster.owns(&member.metadata));
        Ok(members)
    }

    /// Merges `spec` into the cluster that was read, and never into a namesake.
    pub async fn change(&self, cluster: &EtcdCluster, spec: Value) -> Result<EtcdCluster> {
        self.merge(cluster, spec, false).await
    }

    pub async fn merge(
        &self,
        cluster: &EtcdCluster,
        spec: Value,
        dry_run: bool,
    ) -> Result<EtcdCluster> {
        let patch = Patch::Merge(json!({"metadata": {"uid": cluster.uid()}, "spec": spec}));
        let how =
            PatchParams { dry_run, field_manager: Some(MANAGER.to_owned()), ..Default::default() };
        let api = self.beside::<EtcdCluster>(cluster);
        self.call(api.patch(&cluster.name_any(), &how.validation_strict(), &patch)).await
    }
}

pub fn full_name(cluster: &EtcdCluster) -> String {
    format!("{}/{}", cluster.namespace().unwrap_or_default(), cluster.name_any())
}

/// Selects what Quorate made for a cluster.
pub fn selector(cluster: &EtcdCluster) -> String {
    format!("{}={}", labels::CLUSTER, cluster.name_any())
}
