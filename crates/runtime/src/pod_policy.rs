//! Fitting a Pod to its namespace. What a namespace demands shows only in its refusals, since
//! quotas and policies are many and we may read none of them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use quorate_core::{Size, amount, names::USER};

use crate::ApiError;

/// A refusal names one quota or one policy, and there may be several.
const ATTEMPTS: usize = 6;

const OF_SIDECARS: Limits = Limits { cpu: "100m", memory: Size::mebibytes(128) };

/// The limits that a container gets only where a ResourceQuota demands one.
#[derive(Clone, Copy)]
pub struct Limits {
    pub cpu: &'static str,
    pub memory: Size,
}

/// Sends `pod`, and again for as long as a refusal says what to change.
pub async fn fitted<T, F: Future<Output = Result<T, ApiError>>>(
    mut pod: Pod,
    limits: Limits,
    send: impl Fn(Pod) -> F,
) -> Result<T, ApiError> {
    for _ in 1..ATTEMPTS {
        let reply = send(pod.clone()).await;
        let Err(ApiError::Rejected(refusal)) = &reply else { return reply };
        let Some(next) = adapted(&pod, refusal, limits) else { return reply };
        pod = next;
    }
    send(pod).await
}

fn adapted(pod: &Pod, refusal: &str, limits: Limits) -> Option<Pod> {
    let mut next = pod.clone();
    let spec = next.spec.as_mut()?;
    if let Some((_, demanded)) = refusal.split_once("must specify ") {
        spec.containers
            .iter_mut()
            .skip(1)
            .for_each(|sidecar| specify(sidecar, demanded, OF_SIDECARS));
        containers(spec).for_each(|container| specify(container, demanded, limits));
    } else {
        leave_users_open(spec, refusal);
    }
    (next != *pod).then_some(next)
}

fn containers(spec: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    spec.init_containers.iter_mut().flatten().chain(&mut spec.containers)
}

/// `demanded` reads `limits.cpu for: etcd; requests.memory for: etcd`.
fn specify(container: &mut Container, demanded: &str, limits: Limits) {
    let names: Vec<_> = demanded.split("; ").filter_map(|part| part.split(' ').next()).collect();
    for (name, usual) in [("cpu", limits.cpu.to_owned()), ("memory", limits.memory.to_string())] {
        let resources = container.resources.get_or_insert_default();
        let of =
            |amounts: &Option<BTreeMap<String, Quantity>>| amounts.as_ref()?.get(name).cloned();
        let request = of(&resources.requests);
        // A limit that stands alone is also the request.
        let is_demanded = names.contains(&format!("limits.{name}").as_str())
            || (request.is_none()
                && names.iter().any(|it| it.trim_start_matches("requests.") == name));
        if is_demanded && of(&resources.limits).is_none() {
            let limit = request
                .filter(|request| amount(&request.0) > amount(&usual))
                .unwrap_or(Quantity(usual));
            resources.limits.get_or_insert_default().insert(name.to_owned(), limit);
        }
    }
}

/// For a policy that assigns them, as OpenShift's does. IDs that the user chose stay, and so do those
/// that it does not name, since nothing would assign another.
fn leave_users_open(spec: &mut PodSpec, refusal: &str) {
    let open = |field, id: &mut Option<i64>| {
        _ = id.take_if(|id| *id == USER && refusal.contains::<&str>(field))
    };
    if let Some(context) = &mut spec.security_context {
        open("runAsUser", &mut context.run_as_user);
        open("runAsGroup", &mut context.run_as_group);
        open("fsGroup", &mut context.fs_group);
    }
    for context in containers(spec).filter_map(|container| container.security_context.as_mut()) {
        open("runAsUser", &mut context.run_as_user);
        open("runAsGroup", &mut context.run_as_group);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn after(refusal: &str, spec: Value) -> Value {
        let limits = Limits { cpu: "1", memory: Size::mebibytes(512) };
        json!(adapted(&from_value(json!({"spec": spec})).unwrap(), refusal, limits))["spec"].take()
    }

    #[test]
    fn a_container_gets_only_the_limits_that_are_demanded_and_none_below_its_request() {
        let refusal = "failed quota: team: must specify limits.cpu for: a,b";
        let requesting = |name, cpu| json!({"name": name, "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}});
        let spec = after(
            refusal,
            json!({"initContainers": [requesting("a", "50m")], "containers": [requesting("b", "2")]}),
        );
        assert_eq!(spec["initContainers"][0]["resources"]["limits"], json!({"cpu": "1"}));
        assert_eq!(spec["containers"][0]["resources"]["limits"], json!({"cpu": "2"}));
        assert_eq!(after(refusal, spec), Value::Null, "another container lacks it");
    }

    #[test]
    fn only_our_own_user_gives_way_to_an_assigned_one() {
        let refusal =
            "unable to validate against any security context constraint: runAsUser: Invalid value";
        let running_as = |user| json!({"containers": [], "securityContext": {"runAsNonRoot": true, "runAsUser": user, "fsGroup": user}});
        assert_eq!(
            after(refusal, running_as(USER))["securityContext"],
            json!({"runAsNonRoot": true, "fsGroup": USER})
        );
        assert_eq!(after(refusal, running_as(1000)), Value::Null);
        assert_eq!(after("exceeded quota", running_as(USER)), Value::Null);
    }
}
