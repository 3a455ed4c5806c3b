//! Stopping a Pod in the way that budgets have a say in.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, EvictParams, Preconditions};
use quorate_core::{Problem, ProblemReason};

use crate::{ApiError, Cache};

impl Cache<Pod> {
    /// Evicts this very Pod, and no later namesake.
    pub async fn evict(&self, pod: &Pod) -> Result<(), ApiError> {
        let same = Preconditions { uid: pod.uid(), resource_version: None };
        let delete_options = Some(DeleteParams::default().preconditions(same));
        let params = EvictParams { delete_options, ..EvictParams::default() };
        let api = self.api(&pod.namespace().unwrap_or_default());
        ApiError::call(api.evict(&pod.name_any(), &params)).await.map(drop)
    }
}

impl ApiError {
    /// Only the words tell: an exhausted budget shares 429 with throttling, and two budgets give 500.
    pub fn eviction_refusal(&self) -> Option<Problem> {
        let Self::Other(error) = self else { return None };
        let kube::Error::Api(status) = &**error else { return None };
        let says = |words| status.message.contains(words);
        (says("disruption budget") || says("DisruptionBudget"))
            .then(|| Problem::new(ProblemReason::EvictionRefused, &status.message))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_busy_api_server_is_not_taken_for_a_budget() {
        for (code, message, is_budget) in [
            (429, "Cannot evict pod as it would violate the pod's disruption budget.", true),
            (500, "This pod has more than one PodDisruptionBudget", true),
            (429, "Too many requests, please try again later.", false),
        ] {
            let status = serde_json::from_value(json!({"code": code, "message": message})).unwrap();
            let refusal = ApiError::from(kube::Error::Api(status)).eviction_refusal();
            assert_eq!(refusal.is_some(), is_budget, "{message}");
        }
    }
}
