//! Observe, decide, act, report: for each member on its own.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures::future::{join_all, try_join, try_join3};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use kube::{Client, ResourceExt};
use quorate_core::{Action, EtcdCluster, EtcdMember, PodState, Problem, ProblemReason, Runtime};
use quorate_runtime::{ApiError, Cache, Key, Next, Precondition, Reconciler, Setup};
use serde_json::json;

use crate::act::refusal;
use crate::observe::{Lookups, NodeOutline, Objects, better_spots};
use crate::volumes::awaits_volumes;
use crate::{Step, decide, metadata, report, report_refusal};

/// More than any order takes. It ends a fight with a webhook that undoes our writes.
const MAX_STEPS: usize = 10;
/// No watch of ours shows a budget opening up.
const FIRST_EVICTION_RETRY: Duration = Duration::from_millis(300);
const LAST_EVICTION_RETRY: Duration = Duration::from_secs(10);
/// Some causes show, and some clear, with no change to an object that is watched.
const RECHECK: Duration = Duration::from_secs(3);
const DRY_RUN_RETRY: Duration = Duration::from_secs(20);
const EXPANSION_RETRY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Flags {
    /// The image that has /usr/local/bin/launcher. A change restarts no member.
    #[arg(long, env = "QUORATE_LAUNCHER_IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    launcher_image: String,
}

pub struct MemberPods {
    client: Client,
    pub(crate) launcher_image: String,
    pub(crate) clusters: Cache<EtcdCluster>,
    pub(crate) members: Cache<EtcdMember>,
    pub(crate) services: Cache<Service>,
    pub(crate) claims: Cache<PersistentVolumeClaim>,
    pub(crate) pods: Cache<Pod>,
    nodes: Cache<NodeOutline>,
}

#[derive(Default)]
pub struct Memory {
    /// Since when an eviction has been refused.
    refused_since: Option<Instant>,
    /// When the dry runs that were refused were last repeated.
    retried_at: Option<Instant>,
}

impl Reconciler for MemberPods {
    type Kind = EtcdCluster;
    type State = Memory;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        Memory { refused_since, retried_at }: &mut Memory,
    ) -> Result<Next> {
        if cluster.as_ref().is_none_or(|cluster| !cluster.spec.paused) {
            self.keep_from_pruning(key).await;
        }
        let Some(cluster) = cluster else { return Ok(Next::Done) };
        if awaits_volumes(&cluster) {
            self.let_go(key).await?;
            return Ok(Next::Done);
        }
        if cluster.spec.static_pods.is_some() {
            return Ok(Next::Done);
        }
        if !cluster.spec.paused {
            let extra = &cluster.spec.object_metadata;
            metadata::keep(&self.claims, key, &cluster, &extra.claims).await;
            metadata::keep(&self.services, key, &cluster, &extra.services).await;
        }
        let refused_for = refused_since.map_or(Duration::ZERO, |since| since.elapsed());
        let retries = retried_at.is_none_or(|at| at.elapsed() >= DRY_RUN_RETRY);
        let members = self.members.of(key).into_iter().map(|member| async {
            let name = member.name_any();
            let objects = self.cached(key, cluster.clone(), member);
            self.follow_order(key, objects, refused_for, retries)
                .await
                .with_context(|| format!("member {name}"))
        });
        let waits = join_all(members).await.into_iter().collect::<Result<Vec<_>>>()?;
        if retries {
            *retried_at = Some(Instant::now());
        }
        let is_refused = self.members.of(key).iter().any(|member| {
            let problem = member.runtime().and_then(|runtime| runtime.problem.as_ref());
            problem.is_some_and(|problem| problem.reason == ProblemReason::EvictionRefused)
        });
        *refused_since = is_refused.then(|| refused_since.unwrap_or_else(Instant::now));
        Ok(waits.into_iter().flatten().min().map_or(Next::Done, Next::After))
    }
}

impl MemberPods {
    pub fn new(flags: Flags, setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            client: setup.client(),
            launcher_image: flags.launcher_image,
            clusters: setup.reconciled(),
            members: setup.watch(),
            services: setup.watch(),
            claims: setup.watch(),
            pods: setup.watch(),
            nodes: setup.watch_shared(NodeOutline::differ),
        })
    }

    /// Returns when to look again if nothing changes.
    async fn follow_order(
        &self,
        key: &Key,
        mut objects: Objects,
        refused_for: Duration,
        retries: bool,
    ) -> Result<Option<Duration>> {
        let mut live = false;
        for _ in 0..MAX_STEPS {
            let Some(blueprint) = objects.blueprint() else { return Ok(None) };
            let now = Timestamp::now();
            let lookups = Lookups::gather(&self.client, &self.nodes, &objects, now).await;
            let facts = objects.facts(&blueprint, &lookups, now);
            let (step, mut runtime) = (decide(&facts), report(&facts));
            runtime.better_spots =
                better_spots(&self.nodes, &objects.cluster, blueprint.name()).unwrap_or_default();
            let next = objects.member.next_config();
            let tried = facts.reported.and_then(|last| last.dry_run.clone());
            runtime.dry_run =
                tried.filter(|tried| next.is_some_and(|next| next.revision() == tried.revision));

            if !live && (step.is_some_and(Step::needs_live_view) || needs_proof(&runtime, &objects))
            {
                let Some(fetched) = self.live(key, blueprint.name()).await? else {
                    return Ok(None);
                };
                (objects, live) = (fetched, true);
                continue;
            }
            let mut wait = (lookups.incomplete || is_unsettled(&runtime, facts.order.action))
                .then_some(RECHECK);
            let mut failure = None;
            if let Some(step) = step {
                match self.act(step, &blueprint, &objects).await {
                    Ok(after) => {
                        objects = after;
                        continue;
                    }
                    Err(error) if error.is_stale() => return Err(error.into()),
                    Err(error) => match refusal(step, &error) {
                        Some(problem) => {
                            wait =
                                wait.into_iter().chain([retry(step, &problem, refused_for)]).min();
                            report_refusal(&mut runtime, step, problem);
                        }
                        None => {
                            failure = Some(anyhow::Error::new(error).context(format!("{step:?}")))
                        }
                    },
                }
            }
            let has_passed = |runtime: &Runtime| {
                runtime.dry_run.as_ref().is_some_and(|tried| tried.refusal.is_none())
            };
            if let Some(next) =
                next.filter(|_| runtime.dry_run.is_none() || (retries && !has_passed(&runtime)))
            {
                match self.dry_run(&blueprint, next, objects.pod.as_deref()).await {
                    // A refusal is worded differently from one try to the next.
                    Ok(tried) if tried.refusal.is_some() => {
                        _ = runtime.dry_run.get_or_insert(tried)
                    }
                    Ok(tried) => runtime.dry_run = Some(tried),
                    Err(error) => tracing::warn!(
                        member = blueprint.name(),
                        "cannot try the next Pod: {error}"
                    ),
                }
            }
            wait = wait.or((next.is_some() && !has_passed(&runtime)).then_some(DRY_RUN_RETRY));
            if objects.member.runtime() != Some(&runtime) {
                let status = json!({"runtime": runtime});
                self.members
                    .apply_status(&objects.member, &status, Precondition::SameObject)
                    .await?;
            }
            return failure.map_or(Ok(wait), Err);
        }
        bail!("its objects do not settle: something undoes each change")
    }

    fn cached(&self, key: &Key, cluster: Arc<EtcdCluster>, member: Arc<EtcdMember>) -> Objects {
        let (namespace, name) = (&key.namespace, &member.name_any());
        Objects {
            service: self.services.get(namespace, name),
            claim: self.claims.get(namespace, name),
            pod: self.pods.get(namespace, name),
            cluster,
            member,
        }
    }

    /// The order is read first. A Pod that is absent after its permit was granted is gone; one
    /// that is absent before may just not have been made yet.
    async fn live(&self, key: &Key, name: &str) -> Result<Option<Objects>, ApiError> {
        let namespace = &key.namespace;
        let orders = try_join(
            self.clusters.fetch(namespace, &key.name),
            self.members.fetch(namespace, name),
        );
        let (Some(cluster), Some(member)) = orders.await? else { return Ok(None) };
        let (service, claim, pod) = try_join3(
            self.services.fetch(namespace, name),
            self.claims.fetch(namespace, name),
            self.pods.fetch(namespace, name),
        )
        .await?;
        Ok(Some(Objects { cluster, member, service, claim, pod }))
    }
}

/// Whether the report is news that the planner acts on, which a cache that lags could make up.
fn needs_proof(runtime: &Runtime, objects: &Objects) -> bool {
    let last = objects.member.runtime();
    let grave = runtime.pod == PodState::Absent
        || runtime.loss.is_some()
        || runtime.released
        || last.is_some_and(|last| {
            last.pod_uid != runtime.pod_uid || last.pvc_name != runtime.pvc_name
        });
    grave && last != Some(runtime)
}

fn is_unsettled(runtime: &Runtime, action: Action) -> bool {
    let starting = matches!(runtime.pod, PodState::Unscheduled | PodState::Starting);
    runtime.problem.is_some() || action == Action::Run && starting && runtime.loss.is_none()
}

fn retry(step: Step, problem: &Problem, refused_for: Duration) -> Duration {
    match step {
        _ if problem.reason == ProblemReason::EvictionRefused => {
            (refused_for / 10).clamp(FIRST_EVICTION_RETRY, LAST_EVICTION_RETRY)
        }
        Step::ExpandClaim => EXPANSION_RETRY,
        _ => RECHECK,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eviction_is_tried_less_often_as_its_refusal_ages() {
        let refusal = Problem::new(ProblemReason::EvictionRefused, "the budget");
        let after = |seconds| retry(Step::EvictPod, &refusal, Duration::from_secs(seconds));
        assert_eq!([after(0), after(3600)], [FIRST_EVICTION_RETRY, LAST_EVICTION_RETRY]);
        assert!(after(0) < after(30) && after(30) < after(3600));
    }
}
