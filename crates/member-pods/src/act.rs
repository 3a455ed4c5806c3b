//! Carries out one step.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use quorate_core::{Action, Problem, labels};
use quorate_launcher::Permit;
use quorate_runtime::{ApiError, Precondition, pod_policy::fitted};
use serde_json::{Value, json};

use crate::build::{Blueprint, PEERS_ANNOTATION, limits_on_demand, permit_label};
use crate::observe::{Objects, starts_with_other_peers};
use crate::{MemberPods, PodLabels, Step};

impl MemberPods {
    /// Returns the objects as the step left them.
    pub(crate) async fn act(
        &self,
        step: Step,
        blueprint: &Blueprint<'_>,
        before: &Objects,
    ) -> Result<Objects, ApiError> {
        let (namespace, name) = (blueprint.namespace(), blueprint.name());
        let mut after = before.clone();
        let extra = &before.cluster.spec.object_metadata;
        match step {
            Step::CreateService => {
                let mut service = blueprint.service();
                extra.services.put_on(&mut service.metadata);
                after.service = Some(self.services.create(&service).await?);
            }
            Step::RepairService => {
                let service = found(&before.service)?;
                let patch = service_patch(service, blueprint);
                after.service =
                    Some(self.services.merge(service, patch, Precondition::Unchanged).await?);
            }
            Step::CreateClaim => {
                let mut claim = blueprint.claim();
                extra.claims.put_on(&mut claim.metadata);
                after.claim = Some(self.claims.create(&claim).await?);
            }
            Step::ExpandClaim => {
                let requests = json!({"storage": blueprint.order.config.size});
                let patch = json!({"spec": {"resources": {"requests": requests}}});
                after.claim = self.patch_claim(before, patch).await?;
            }
            Step::ReuseClaim => {
                let patch = json!({"metadata": {"labels": {labels::RELEASED: null}}});
                after.claim = self.patch_claim(before, patch).await?;
            }
            Step::SetClaimAside => {
                let patch = json!({"metadata": {"labels": {labels::SET_ASIDE: "true"}}});
                after.claim = self.patch_claim(before, patch).await?;
            }
            Step::DeleteClaim => {
                self.delete_claim(found(&before.claim)?).await?;
                after.claim = self.claims.fetch(namespace, name).await?;
            }
            Step::CreatePod(marks) => {
                let create = |pod| async move { self.pods.create(&pod).await };
                after.pod = Some(self.admit(blueprint, marks, create).await?);
            }
            Step::LabelPod(marks) => {
                let pod = found(&before.pod)?;
                let patch = label_patch(pod, blueprint, marks);
                after.pod = Some(self.pods.merge(pod, patch, Precondition::Unchanged).await?);
            }
            Step::EvictPod => {
                self.pods.evict(found(&before.pod)?).await?;
                after.pod = self.pods.fetch(namespace, name).await?;
            }
            Step::DeletePod => {
                // A Pod that was chosen for being unready must not have become ready since.
                let pod = found(&before.pod)?;
                let evicting = blueprint.order.action == Action::Evict;
                let precondition =
                    if evicting { Precondition::Unchanged } else { Precondition::SameObject };
                self.pods.delete_if(pod, precondition).await?;
                after.pod = self.pods.fetch(namespace, name).await?;
            }
        }
        tracing::info!(member = name, ?step, "done");
        Ok(after)
    }

    /// Sends the member's Pod, in one form after another while its namespace refuses it.
    pub(crate) async fn admit<T, F: Future<Output = Result<T, ApiError>>>(
        &self,
        blueprint: &Blueprint<'_>,
        marks: PodLabels,
        send: impl Fn(Pod) -> F,
    ) -> Result<T, ApiError> {
        let limits = limits_on_demand(&blueprint.order.config);
        let reply = fitted(blueprint.pod(marks, &self.launcher_image), limits, &send).await;
        let is_refused = matches!(reply, Err(ApiError::Rejected(_)));
        match is_refused.then(|| blueprint.plain_pod(marks, &self.launcher_image)).flatten() {
            Some(plain) => fitted(plain, limits, &send).await.or(reply),
            None => reply,
        }
    }

    /// It does not land on a claim that someone has set aside since it was read.
    pub(crate) async fn delete_claim(&self, claim: &PersistentVolumeClaim) -> Result<(), ApiError> {
        self.claims.delete_if(claim, Precondition::Unchanged).await
    }

    async fn patch_claim(
        &self,
        objects: &Objects,
        patch: Value,
    ) -> Result<Option<Arc<PersistentVolumeClaim>>, ApiError> {
        self.claims.merge(found(&objects.claim)?, patch, Precondition::SameObject).await.map(Some)
    }
}

/// What to tell the user, if `error` is the API server's answer and not an accident.
pub(crate) fn refusal(step: Step, error: &ApiError) -> Option<Problem> {
    let problem = error.eviction_refusal().or_else(|| error.problem())?;
    Some(match step {
        Step::ExpandClaim => {
            Problem::new(problem.reason, format!("the volume cannot grow: {}", problem.message))
        }
        _ => problem,
    })
}

fn found<K>(object: &Option<Arc<K>>) -> Result<&K, ApiError> {
    object.as_deref().ok_or_else(|| ApiError::NotFound("the object of a step is gone".to_owned()))
}

fn service_patch(service: &Service, blueprint: &Blueprint) -> Value {
    let mut patch = json!(blueprint.repaired_service(service));
    // A merge patch removes only the keys that it sets to null.
    patch["metadata"]["ownerReferences"] = patch["metadata"]["ownerReferences"].take();
    patch["metadata"]["labels"][labels::INSTANCE] =
        patch["metadata"]["labels"][labels::INSTANCE].take();
    for key in service.spec.iter().flat_map(|spec| &spec.selector).flat_map(|keys| keys.keys()) {
        patch["spec"]["selector"][key] = patch["spec"]["selector"][key].take();
    }
    patch
}

/// The permit and its peers go in one write, so the launcher never sees one without the other.
fn label_patch(pod: &Pod, blueprint: &Blueprint, marks: PodLabels) -> Value {
    let mut meta = pod.metadata.clone();
    blueprint.mark(&mut meta, &blueprint.pod_marks());
    let mut patch = json!({"labels": meta.labels, "ownerReferences": meta.owner_references});
    patch["labels"][labels::ROLE] = json!(marks.role);
    patch["labels"][labels::PERMIT] = json!(permit_label(marks.permit, meta.uid.as_deref()));
    if marks.permit != Permit::Withheld
        && let Some(peers) = starts_with_other_peers(pod, blueprint)
    {
        patch["annotations"][PEERS_ANNOTATION] = json!(peers);
    }
    for (key, value) in blueprint.signals() {
        patch["annotations"][key] = json!(value);
    }
    json!({"metadata": patch})
}
