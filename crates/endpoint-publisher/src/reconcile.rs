//! Observe, decide, act, report.

mod static_pods;

use std::sync::Arc;

use anyhow::Result;
use futures::future::{join_all, join3, try_join};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::ResourceExt;
use kube::core::{NamespaceResourceScope, PartialObjectMeta};
use quorate_core::{EndpointsStatus, EtcdCluster, EtcdMember, Problem, labels, names};
use quorate_runtime::{
    ApiError, Cache, Events, Failures, Key, Next, Object, Precondition, Reconciler, Setup,
    Standing, kept, name_taken,
};
use serde_json::json;

use crate::manifest::{ManagedObject, Manifest};
use crate::network_policy::Policy;
use crate::{Facts, PodFacts, Step, decide, slice, step_towards};

type PodMeta = PartialObjectMeta<Pod>;

pub struct Publisher {
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    pods: Cache<PodMeta>,
    services: Cache<Service>,
    config_maps: Cache<ConfigMap>,
    slices: Cache<EndpointSlice>,
    policies: Cache<NetworkPolicy>,
    events: Events,
}

impl Publisher {
    pub fn new(setup: &mut Setup) -> Self {
        Self {
            clusters: setup.reconciled(),
            members: setup.watch(),
            pods: setup.watch(),
            services: setup.watch(),
            config_maps: setup.watch(),
            slices: setup.watch(),
            policies: setup.watch(),
            events: setup.events(),
        }
    }

    fn pods(&self, key: &Key, cluster: &EtcdCluster) -> Vec<Arc<PodMeta>> {
        self.pods.of(key).into_iter().filter(|pod| cluster.owns(&pod.metadata)).collect()
    }

    fn pod_facts(&self, key: &Key, cluster: &EtcdCluster, pod: &PodMeta) -> PodFacts {
        let member = self.members.get(&key.namespace, &pod.name_any());
        let member = member.as_deref().filter(|member| cluster.owns(&member.metadata));
        PodFacts::new(is_serving(pod), pod.metadata.deletion_timestamp.is_some(), member)
    }

    async fn label(&self, pod: &PodMeta, serving: bool) -> Result<(), ApiError> {
        if is_serving(pod) != serving {
            let patch =
                json!({"metadata": {"labels": {labels::SERVING: serving.then_some("true")}}});
            self.pods.merge(pod, patch, Precondition::SameObject).await?;
            tracing::info!(pod = pod.name_any(), serving, "set the serving label");
        }
        Ok(())
    }

    /// These come before the cluster is founded, which could not happen without them.
    async fn keep_policies(
        &self,
        key: &Key,
        manifest: &Manifest<'_>,
        failures: &mut Failures,
    ) -> Result<Option<Problem>> {
        let mut problem = None;
        for policy in [Policy::Members, Policy::Stores, Policy::Movers] {
            let (spec, name) =
                (policy.spec(manifest.cluster)?, |cluster: &str| policy.name(cluster));
            let is_wanted = spec.is_some();
            let Some(live) = failures.note(look_up(&self.policies, key, name, is_wanted).await)
            else {
                continue;
            };
            let managed = manifest.managed_object(name, live, |object| object.spec = spec);
            let step =
                step_towards(Some(is_wanted), managed.standing, manifest.cluster.spec.paused);
            failures.note(carry_out(&self.policies, &managed, step).await);
            problem = problem.or(taken(&managed).filter(|_| is_wanted));
        }
        Ok(problem)
    }

    async fn report(&self, cluster: &EtcdCluster, status: &EndpointsStatus) -> Result<()> {
        let was = cluster.status.as_ref().and_then(|all| all.endpoints.clone()).unwrap_or_default();
        let change = (Some(&was), status);
        Ok(self
            .clusters
            .report(&self.events, cluster, "endpoints", change, |it| it.problem.as_ref())
            .await?)
    }
}

impl Reconciler for Publisher {
    type Kind = EtcdCluster;
    type State = ();

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        _: &mut (),
    ) -> Result<Next> {
        let Some((cluster, incarnation)) = kept(cluster.as_deref()) else {
            return Ok(Next::Done);
        };
        let manifest = Manifest { cluster, incarnation };
        if cluster.static_pods().is_some() {
            return self.publish_hosts(key, &manifest).await;
        }
        let founded = cluster.status.as_ref().is_some_and(|status| status.ledger.founded);
        let (service, config_map) = try_join(
            look_up(&self.services, key, names::client_service, founded),
            look_up(&self.config_maps, key, names::endpoints_config_map, founded),
        )
        .await?;
        let service = manifest.service(service);
        let outside = service.outside();
        let config_map = manifest.config_map(&manifest.etcd_servers(), &outside, config_map);
        let pods = self.pods(key, cluster);
        let decision = decide(&Facts {
            founded,
            paused: cluster.spec.paused,
            awaits_users: cluster.awaits_users(),
            service: service.standing,
            config_map: config_map.standing,
            pods: pods.iter().map(|pod| self.pod_facts(key, cluster, pod)).collect(),
        });

        let (has_service, has_config_map, labelled) = join3(
            carry_out(&self.services, &service, decision.service),
            carry_out(&self.config_maps, &config_map, decision.config_map),
            join_all(pods.iter().zip(decision.serving).map(|(pod, to)| self.label(pod, to))),
        )
        .await;
        let mut failures = Failures::default();
        let of_policies = self.keep_policies(key, &manifest, &mut failures).await?;
        let has_service = failures.note(has_service).unwrap_or(is_ours(&service));
        failures.note(has_config_map);
        for result in labelled {
            failures.note(result);
        }

        let serving = self.pods(key, cluster).into_iter().filter(|pod| is_serving(pod));
        let slices = self.slices.of(key);
        let is_ready = |name: &String| {
            slices.iter().any(|found| slice::sends_clients_to(found, &key.name, name))
        };
        let (members, unready) = serving.map(|pod| pod.name_any()).partition(is_ready);
        let status = EndpointsStatus {
            etcd_servers: has_service.then(|| manifest.etcd_servers()),
            members,
            unready,
            problem: taken(&service).or(taken(&config_map)).or(of_policies).or(failures.problem()),
            ..outside
        };
        self.report(cluster, &status).await?;
        failures.finish(status.problem.is_some(), Next::Done)
    }
}

fn is_serving(pod: &PodMeta) -> bool {
    labels::get(&pod.metadata, labels::SERVING) == Some("true")
}

fn is_ours<K>(managed: &ManagedObject<K>) -> bool {
    matches!(managed.standing, Standing::Intact | Standing::Edited)
}

fn taken<K: Object>(managed: &ManagedObject<K>) -> Option<Problem> {
    let is_taken = managed.standing == Standing::Foreign;
    is_taken.then(|| name_taken(&K::kind(&()), &managed.wanted.name_any()))
}

async fn look_up<K: Object<Scope = NamespaceResourceScope>>(
    cache: &Cache<K>,
    key: &Key,
    name: impl Fn(&str) -> String,
    should_exist: bool,
) -> Result<Option<Arc<K>>, ApiError> {
    match should_exist {
        true => cache.find(&key.namespace, &name(&key.name)).await,
        false => Ok(cache.get(&key.namespace, &name(&key.name))),
    }
}

/// Returns whether an object of ours is there afterwards.
async fn carry_out<K: Object<Scope = NamespaceResourceScope>>(
    cache: &Cache<K>,
    managed: &ManagedObject<K>,
    step: Step,
) -> Result<bool, ApiError> {
    match (step, &managed.live) {
        (Step::Write, _) => {
            cache.put(&managed.wanted).await?;
            tracing::info!("wrote {} {}", K::kind(&()), managed.wanted.name_any());
            Ok(true)
        }
        (Step::Delete, Some(live)) => cache.delete(live).await.map(|()| false),
        (Step::Keep | Step::Delete, _) => Ok(is_ours(managed)),
    }
}
