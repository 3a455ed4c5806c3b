//! The containers' requests and limits.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use quorate_core::{Medium, MemberConfig, Size, amount};
use quorate_runtime::pod_policy::Limits;

const LEAST_HEAP: Size = Size::mebibytes(256);
/// What a quiet member uses. With no limit, a busy one takes what its node has to spare.
const CPU: &str = "50m";

/// A quantity in any of the forms that the API server stores, rounded up to whole bytes.
pub fn bytes(quantity: &Quantity) -> Option<Size> {
    Some(Size(amount(&quantity.0)?.ceil() as u64))
}

/// A Pod that requests nothing is the first to be starved or evicted. etcd maps its whole database
/// into memory, but the kernel can drop the pages that are free or hold old history.
fn by_default(config: &MemberConfig) -> ResourceRequirements {
    let memory = Size::mebibytes(config.quota().0 >> 21).max(LEAST_HEAP);
    let requests = [("cpu", CPU.to_owned()), ("memory", memory.to_string())];
    let requests = requests.map(|(name, amount)| (name.to_owned(), Quantity(amount)));
    ResourceRequirements { requests: Some(requests.into()), ..Default::default() }
}

/// A tmpfs counts against the container's memory. Its size already allows for a defragment.
pub fn of_etcd(config: &MemberConfig) -> Option<ResourceRequirements> {
    let own = config.pod_template.resources.clone();
    let resources = own.or_else(|| (config.edition > 0).then(|| by_default(config)));
    if config.medium == Medium::Disk {
        return resources;
    }
    let mut resources = resources.unwrap_or_default();
    // For 30 s after it has sent a snapshot, a leader keeps every write on its heap. No limit that
    // we could choose would hold that.
    let is_limited = config.edition == 0
        || resources.limits.as_ref().is_some_and(|limits| limits.contains_key("memory"));
    let limits = is_limited.then_some(&mut resources.limits);
    let mut least = Size(config.size.0.saturating_add(config.quota().max(LEAST_HEAP).0));
    for amounts in [&mut resources.requests].into_iter().chain(limits) {
        let amounts = amounts.get_or_insert_default();
        least = amounts.get("memory").and_then(bytes).map_or(least, |own| own.max(least));
        amounts.insert("memory".to_owned(), Quantity(least.to_string()));
    }
    Some(resources)
}

/// For a ResourceQuota that demands limits. The page cache counts too, so the whole database fits.
pub fn limits_on_demand(config: &MemberConfig) -> Limits {
    let tmpfs = if config.medium == Medium::Memory { config.size.0 } else { 0 };
    Limits { cpu: "1", memory: Size(tmpfs + config.quota().0 + 2 * LEAST_HEAP.0) }
}

/// Sets what etcd's container sets, so that the Pod keeps its class of service and meets a quota.
pub fn of_metrics_proxy(etcd: &ResourceRequirements) -> ResourceRequirements {
    let like = |amounts: &BTreeMap<String, Quantity>| {
        let small = [("cpu", "100m"), ("memory", "128Mi")].into_iter();
        let set = small.filter(|(name, _)| amounts.contains_key(*name));
        set.map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned()))).collect()
    };
    ResourceRequirements {
        requests: etcd.requests.as_ref().map(like),
        limits: etcd.limits.as_ref().map(like),
        claims: None,
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::{EtcdClusterSpec, Version};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_member_requests_what_fits_its_quota_unless_the_user_has_set_resources() {
        let mut config = EtcdClusterSpec::new(3, Version::new(6, 17)).member_config();
        assert_eq!(json!(of_etcd(&config)), json!({"requests": {"cpu": "50m", "memory": "1Gi"}}));
        assert_eq!(of_etcd(&MemberConfig { edition: 0, ..config.clone() }), None);
        config.etcd.quota = Some(Size::mebibytes(32));
        assert_eq!(json!(of_etcd(&config))["requests"]["memory"], "256Mi");
        let own = json!({"limits": {"memory": "200Mi"}});
        config.pod_template.resources = serde_json::from_value(own.clone()).unwrap();
        assert_eq!(json!(of_etcd(&config)), own);
    }
}
