//! What a spec names, and whether that is there.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Secret, ServiceAccount};
use k8s_openapi::api::{scheduling::v1::PriorityClass, storage::v1::StorageClass};
use kube::{Api, ResourceExt};
use quorate_core::{EtcdCluster, EtcdSnapshot, Medium, Store, StoreKind, etcd_flags};
use quorate_planner::ledger;

use super::room;
use crate::api::{Kind, Session};

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

#[derive(Default)]
pub struct Findings {
    /// What would keep the spec from being met.
    pub lacking: Vec<String>,
    /// What this user may not look up.
    pub unchecked: Vec<String>,
}

struct Lookup<'a> {
    session: &'a Session,
    cluster: &'a EtcdCluster,
    beside: &'a [(String, String)],
    findings: Findings,
}

/// `beside` has the kind and the name of each object that is applied together with `cluster`.
pub async fn look_up(
    session: &Session,
    live: Option<&EtcdCluster>,
    cluster: &EtcdCluster,
    beside: &[(String, String)],
) -> Findings {
    let mut lookup = Lookup { session, cluster, beside, findings: Findings::default() };
    let (spec, template) = (&cluster.spec, &cluster.spec.pod_template);
    lookup
        .named::<Secret>(
            session.beside(cluster),
            spec.tls.ca_secret_name.as_deref(),
            "tls.caSecretName",
        )
        .await;
    lookup
        .named::<ServiceAccount>(
            session.beside(cluster),
            template.service_account_name.as_deref(),
            "podTemplate",
        )
        .await;
    lookup
        .named::<PriorityClass>(
            session.everywhere(),
            template.priority_class_name.as_deref(),
            "podTemplate",
        )
        .await;
    for (field, env) in [("podTemplate.env", &template.env), ("mover.env", &spec.mover.env)] {
        let secrets = env.iter().filter_map(|it| it.value_from.as_ref()?.secret_key_ref.as_ref());
        for secret in secrets.filter(|it| it.optional != Some(true)) {
            lookup.named::<Secret>(session.beside(cluster), Some(&secret.name), field).await;
        }
    }
    lookup.store(spec.backup.as_ref().map(|backup| &backup.store), "backup.store").await;
    let is_settled = ledger(cluster).founded || cluster.restores_its_own_newest();
    if let Some(restore) = spec.bootstrap.restore.as_ref().filter(|_| !is_settled) {
        lookup.store(restore.store.as_ref(), "bootstrap.restore.store").await;
        lookup
            .named::<EtcdSnapshot>(
                session.beside(cluster),
                restore.snapshot.as_deref(),
                "bootstrap.restore",
            )
            .await;
    }
    // What runs already has shown that it can.
    let mut flags = spec.etcd.extra_args.clone();
    flags.retain(|flag| {
        live.is_none_or(|it| {
            it.spec.version != spec.version || !it.spec.etcd.extra_args.contains(flag)
        })
    });
    let lacking = || etcd_flags::lacking(&flags, spec.version);
    if let Some(flag) = etcd_flags::unknown(&flags).map(str::to_owned).or_else(lacking) {
        lookup
            .findings
            .lacking
            .push(format!("etcd {} has no flag {flag}, which is in etcd.extraArgs", spec.version));
    }
    if spec.static_pods.is_none() && spec.replicas > 0 {
        let keeps_volumes = live.is_some_and(|it| {
            ledger(it).founded
                && it.spec.replicas >= spec.replicas
                && it.spec.storage.storage_class_name == spec.storage.storage_class_name
        });
        if spec.storage.medium == Medium::Disk && !keeps_volumes {
            lookup.storage_class().await;
        }
        if let Some(nodes) = lookup.all(session.everywhere()).await {
            lookup.findings.lacking.extend(room::lack(cluster, &nodes));
        }
    }
    lookup.findings
}

impl Lookup<'_> {
    fn is_beside<K: Kind>(&self, name: Option<&str>) -> bool {
        self.beside
            .iter()
            .any(|(kind, own)| *kind == K::kind(&()) && name.is_none_or(|name| name == own))
    }

    /// Reads only its metadata, since it may be a Secret.
    async fn named<K: Kind>(&mut self, api: Api<K>, name: Option<&str>, field: &str) {
        let Some(name) = name.filter(|_| !self.is_beside::<K>(name)) else { return };
        let kind = K::kind(&());
        let found = match crate::cli::name(name) {
            Ok(_) => self.session.call(api.get_metadata_opt(name)).await,
            Err(_) => Ok(None),
        };
        match found {
            Ok(Some(_)) => {}
            Ok(None) => {
                self.findings.lacking.push(format!("the {kind} {name} of {field} does not exist"))
            }
            Err(error) => {
                self.findings.unchecked.push(format!("Not checked: the {kind} {name}: {error}"))
            }
        }
    }

    async fn all<K: Kind>(&mut self, api: Api<K>) -> Option<Vec<K>> {
        let note = |error| {
            self.findings.unchecked.push(format!("Not checked: {}: {error}", K::plural(&())))
        };
        self.session.list(&api, "").await.map_err(note).ok()
    }

    async fn store(&mut self, store: Option<&Store>, field: &str) {
        let (Some(store), session, cluster) = (store, self.session, self.cluster) else { return };
        let claim = store.location().filter(|it| it.kind == StoreKind::Claim).map(|it| it.name);
        self.named::<PersistentVolumeClaim>(session.beside(cluster), claim, field).await;
        self.named::<Secret>(
            session.beside(cluster),
            store.secret_name.as_deref().filter(|_| claim.is_none()),
            field,
        )
        .await;
        self.named::<ServiceAccount>(
            session.beside(cluster),
            store.service_account_name.as_deref(),
            field,
        )
        .await;
    }

    /// Volumes that were made by hand need no StorageClass.
    async fn storage_class(&mut self) {
        let wanted = self.cluster.spec.storage.storage_class_name.as_deref();
        let Some(classes) = self.all::<StorageClass>(self.session.everywhere()).await else {
            return;
        };
        let is_wanted = |class: &StorageClass| match wanted {
            Some(name) => class.name_any() == name,
            None => class.annotations().get(DEFAULT_CLASS).is_some_and(|it| it == "true"),
        };
        if classes.iter().any(is_wanted)
            || self.is_beside::<StorageClass>(wanted)
            || self.is_beside::<PersistentVolume>(None)
        {
            return;
        }
        let volumes = self
            .session
            .list::<PersistentVolume>(&self.session.everywhere(), "")
            .await
            .unwrap_or_default();
        let mut free =
            volumes.iter().filter_map(|it| it.spec.as_ref()).filter(|it| it.claim_ref.is_none());
        if !free.any(|it| {
            it.storage_class_name.as_deref().unwrap_or_default() == wanted.unwrap_or_default()
        }) {
            self.findings.lacking.push(match wanted {
                Some(name) => format!("the StorageClass {name} does not exist"),
                None => "there is no default StorageClass: set storage.storageClassName".to_owned(),
            });
        }
    }
}
