//! The part of a round that keeps the guard Pods.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::Problem;
use quorate_runtime::{ApiError, Failures, Key, Precondition, pod_policy::fitted};
use serde_json::json;

use super::PdbManager;
use crate::guard_pod::{GuardManifest, LIMITS, YOUTH};
use crate::manifest::Manifest;
use crate::{Duty, GuardStep, decide_guard};

/// The end of a refusal changes the budget's status, which wakes a round by itself.
const REFUSAL_RECHECK: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Outcome {
    pub yielded: BTreeMap<String, u64>,
    pub problem: Option<Problem>,
    pub recheck: Option<Duration>,
}

impl PdbManager {
    pub(super) async fn keep_guards(
        &self,
        key: &Key,
        manifest: &Manifest<'_>,
        failures: &mut Failures,
    ) -> Outcome {
        let (cluster, now) = (manifest.cluster, Timestamp::now());
        let (mut outcome, mut refusal, mut any_young) = (Outcome::default(), None, false);
        let members = self.members.of(key);
        for member in
            members.iter().filter(|it| cluster.owns(&it.metadata) && it.spec.node.is_some())
        {
            let guard = GuardManifest { manifest, member, image: &self.guard_image };
            let name = guard.name();
            let live = match Duty::of(cluster, member) {
                Duty::Stand | Duty::Yield(_) => self.pods.find(&key.namespace, &name).await,
                Duty::Hold | Duty::Leave => Ok(self.pods.get(&key.namespace, &name)),
            };
            let Some(mut live) = failures.note(live) else { continue };
            let step = decide_guard(&guard.observe(live.as_deref(), now));
            let result = self.act(&guard, step, live.as_deref()).await;
            if let Some(problem) = result.as_ref().err().and_then(ApiError::eviction_refusal) {
                refusal = Some(problem);
            } else if failures.note(result).is_some() && step != GuardStep::Keep {
                tracing::info!(guard = name, ?step, "done");
                let Some(after) = failures.note(self.pods.fetch(&key.namespace, &name).await)
                else {
                    continue;
                };
                live = after;
            }
            let facts = guard.observe(live.as_deref(), now);
            any_young |= facts.pod.young && facts.duty == Duty::Stand;
            outcome.yielded.extend(facts.yielded().map(|serial| (member.name_any(), serial)));
            outcome.problem = outcome.problem.or(guard.problem(&facts, live.as_deref()));
        }
        outcome.recheck = match refusal {
            Some(_) => Some(REFUSAL_RECHECK),
            None => any_young.then_some(YOUTH.unsigned_abs()),
        };
        // In a rollout each stop first meets the budget while the last member's guard is starting.
        outcome.problem = outcome.problem.or(refusal.filter(|_| !any_young));
        outcome
    }

    async fn act(
        &self,
        guard: &GuardManifest<'_>,
        step: GuardStep,
        live: Option<&Pod>,
    ) -> Result<(), ApiError> {
        match (step, live) {
            (GuardStep::Create, _) => {
                fitted(guard.build(), LIMITS, |pod| async move { self.pods.create(&pod).await })
                    .await
                    .map(drop)
            }
            (GuardStep::Relabel, Some(live)) => {
                let meta = guard.relabelled(live);
                let patch = json!({"metadata": {"labels": meta.labels, "ownerReferences": meta.owner_references}});
                self.pods.merge(live, patch, Precondition::Unchanged).await.map(drop)
            }
            (GuardStep::Evict, Some(live)) => self.pods.evict(live).await,
            // One that was chosen for being unready must not have become ready since.
            (GuardStep::Delete, Some(live)) => {
                self.pods.delete_if(live, Precondition::Unchanged).await
            }
            (GuardStep::Keep, _) | (_, None) => Ok(()),
        }
    }
}
