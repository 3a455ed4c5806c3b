//! Asks the API server whether it would take a member's next Pod, while the present one still runs.

use k8s_openapi::api::core::v1::{Container, Pod};
use quorate_core::{DryRun, MemberConfig, Order, Problem, ProblemReason, amount};
use quorate_launcher::Permit;
use quorate_runtime::ApiError;

use crate::build::Blueprint;
use crate::{MemberPods, PodLabels};

impl MemberPods {
    /// An error says nothing about the Pod.
    pub(crate) async fn dry_run(
        &self,
        blueprint: &Blueprint<'_>,
        next: &MemberConfig,
        present: Option<&Pod>,
    ) -> Result<DryRun, ApiError> {
        let order = Order { config: next.clone(), first_start: None, ..blueprint.order.clone() };
        let blueprint = Blueprint { order: &order, ..*blueprint };
        let marks = PodLabels {
            role: blueprint.member.view().and_then(|view| view.role),
            permit: Permit::Withheld,
        };
        let try_out = |pod| async move {
            refusal(self.pods.dry_run(&pod).await, present)?
                .map_or(Ok(()), |why| Err(ApiError::Rejected(why)))
        };
        let refusal = match self.admit(&blueprint, marks, try_out).await {
            Ok(()) => None,
            Err(ApiError::Rejected(why)) => Some(why),
            Err(error) => return Err(error),
        };
        let refusal = refusal.map(|message| Problem::new(ProblemReason::Rejected, message));
        Ok(DryRun { revision: next.revision(), refusal })
    }
}

fn refusal(reply: Result<(), ApiError>, present: Option<&Pod>) -> Result<Option<String>, ApiError> {
    match reply {
        // The name is checked last.
        Ok(()) | Err(ApiError::AlreadyExists(_)) => Ok(None),
        // A webhook with side effects cannot be asked, and must not stop every rollout.
        Err(ApiError::Rejected(why)) if why.contains("does not support dry run") => Ok(None),
        Err(ApiError::Rejected(why)) if fits_in_place_of(present, &why) == Some(true) => Ok(None),
        Err(ApiError::Rejected(why)) => Ok(Some(why)),
        Err(error) if error.to_string().contains("failed calling webhook") => {
            Ok(Some(error.to_string()))
        }
        Err(error) => Err(error),
    }
}

/// A ResourceQuota still counts the present Pod. `None` unless the refusal is a quota's.
fn fits_in_place_of(present: Option<&Pod>, refusal: &str) -> Option<bool> {
    let (_, figures) = refusal.split_once("exceeded quota: ")?;
    let list = |title: &str| {
        let pairs = figures.split(", ").find_map(|part| part.strip_prefix(title))?.split(',');
        pairs
            .map(|pair| pair.split_once('=').and_then(|(name, text)| Some((name, amount(text)?))))
            .collect::<Option<Vec<_>>>()
    };
    let (requested, used, limited) = (list("requested: ")?, list("used: ")?, list("limited: ")?);
    let present = present?;
    let mut rows = requested.into_iter().zip(used).zip(limited);
    // Sums of thousandths are not exact.
    Some(rows.all(|(((name, requested), (_, used)), (_, limit))| {
        used - usage(present, name) + requested <= limit + 1e-6
    }))
}

/// What a Pod counts for, against one resource of a quota.
fn usage(pod: &Pod, resource: &str) -> f64 {
    let Some(spec) = pod.spec.as_ref().filter(|_| !resource.ends_with("pods")) else { return 1.0 };
    let of = |container: &Container| {
        let resources = container.resources.as_ref()?;
        let (amounts, name) = match resource.strip_prefix("limits.") {
            Some(name) => (&resources.limits, name),
            None => (&resources.requests, resource.trim_start_matches("requests.")),
        };
        amount(&amounts.as_ref()?.get(name)?.0)
    };
    let (sidecars, steps): (Vec<_>, Vec<_>) =
        spec.init_containers.iter().flatten().partition(|init| init.restart_policy.is_some());
    let running = spec.containers.iter().chain(sidecars).filter_map(of).sum();
    steps.into_iter().filter_map(of).fold(running, f64::max)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_what_would_also_refuse_the_real_pod_counts() {
        let container =
            json!({"name": "etcd", "resources": {"requests": {"cpu": "50m", "memory": "1Gi"}}});
        let pod =
            from_value(json!({"spec": {"containers": [container], "initContainers": [container]}}))
                .unwrap();
        let quota = |memory: &str| {
            format!(
                "pods \"a\" is forbidden: exceeded quota: team, requested: cpu=50m,pods=1,requests.memory={memory}, \
             used: cpu=150m,pods=3,requests.memory=3Gi, limited: cpu=150m,pods=3,requests.memory=3Gi"
            )
        };
        for (why, is_refused) in [
            (quota("1Gi"), false),
            (quota("1025Mi"), true),
            ("admission webhook \"a\" does not support dry run".to_owned(), false),
            ("metadata.labels: Invalid value".to_owned(), true),
        ] {
            let found = refusal(Err(ApiError::Rejected(why.clone())), Some(&pod)).unwrap();
            assert_eq!(found.is_some(), is_refused, "{why}");
        }
        assert_eq!(refusal(Err(ApiError::AlreadyExists(String::new())), None).unwrap(), None);
        assert!(refusal(Err(ApiError::Timeout), None).is_err());
    }
}
