//! The EndpointSlices behind the client Service of static pods.

use std::sync::Arc;

use k8s_openapi::api::discovery::v1::{Endpoint, EndpointConditions, EndpointPort, EndpointSlice};
use kube::ResourceExt;
use quorate_core::names;

use crate::Backend;
use crate::manifest::{ManagedObject, Manifest, PORT_NAME};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";

/// A slice holds addresses of one family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn holds(self, backend: &Backend) -> bool {
        backend.address.is_ipv4() == (self == Self::V4)
    }

    pub fn slice_name(self, cluster: &str) -> String {
        format!("{}-{}", names::client_service(cluster), self.address_type().to_lowercase())
    }

    fn address_type(self) -> &'static str {
        match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        }
    }
}

impl Manifest<'_> {
    pub fn slice(
        &self,
        family: Family,
        backends: &[Backend],
        live: Option<Arc<EndpointSlice>>,
    ) -> ManagedObject<EndpointSlice> {
        let service = names::client_service(&self.cluster.name_any());
        let endpoint = |backend: &Backend| Endpoint {
            addresses: vec![backend.address.to_string()],
            conditions: Some(EndpointConditions {
                ready: Some(backend.ready),
                ..Default::default()
            }),
            hostname: Some(backend.member.clone()),
            node_name: Some(backend.node.clone()),
            ..Endpoint::default()
        };
        self.managed_object(
            |cluster| family.slice_name(cluster),
            live,
            |slice| {
                let labels = slice.labels_mut();
                labels.insert(SERVICE_LABEL.to_owned(), service);
                labels
                    .insert("endpointslice.kubernetes.io/managed-by".into(), "quorate.dev".into());
                slice.address_type = family.address_type().to_owned();
                slice.endpoints =
                    backends.iter().filter(|it| family.holds(it)).map(endpoint).collect();
                slice.ports = Some(vec![EndpointPort {
                    name: Some(PORT_NAME.to_owned()),
                    port: Some(self.client_port().into()),
                    protocol: Some("TCP".to_owned()),
                    app_protocol: None,
                }]);
            },
        )
    }
}

/// The names of the members in a slice.
pub fn members(slice: &EndpointSlice) -> impl Iterator<Item = String> {
    slice.endpoints.iter().filter_map(|endpoint| endpoint.hostname.clone())
}

/// Whether `slice` is behind the cluster's client Service, and has the member as a ready endpoint.
pub fn sends_clients_to(slice: &EndpointSlice, cluster: &str, member: &str) -> bool {
    let is_ready = |endpoint: &Endpoint| {
        let pod = endpoint.target_ref.as_ref().and_then(|pod| pod.name.as_deref());
        pod.or(endpoint.hostname.as_deref()) == Some(member)
            && endpoint.conditions.as_ref().is_none_or(|conditions| conditions.ready != Some(false))
    };
    slice.labels().get(SERVICE_LABEL) == Some(&names::client_service(cluster))
        && slice.endpoints.iter().any(is_ready)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::roster::tests::cluster;
    use crate::{Roster, Standing};

    #[test]
    fn a_member_that_is_not_ready_gets_no_clients() {
        let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
        let mut backends = Roster::of(manifest.cluster, &[]).backends.unwrap();
        (backends[0].ready, backends[1].ready) = (true, false);
        let (slice, name) =
            (manifest.slice(Family::V4, &backends, None).wanted, manifest.cluster.name_any());
        assert_eq!(["a", "b"].map(|member| sends_clients_to(&slice, &name, member)), [true, false]);
        assert!(!sends_clients_to(&slice, "another", "a"));
    }

    #[test]
    fn each_family_has_a_slice_behind_a_service_with_no_selector() {
        let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
        let backends = Roster::of(manifest.cluster, &[]).backends.unwrap();
        let service = manifest.service(None).wanted;
        assert_eq!(service.spec.as_ref().unwrap().selector, None);
        for (family, names) in [(Family::V4, "ab"), (Family::V6, "c")] {
            let slice = Arc::new(manifest.slice(family, &backends, None).wanted);
            assert_eq!(members(&slice).collect::<String>(), names);
            assert_eq!(slice.labels()["kubernetes.io/service-name"], service.name_any());
            assert_eq!(slice.ports.as_ref().unwrap()[0].port, Some(2479));
            let standing =
                |backends| manifest.slice(family, backends, Some(slice.clone())).standing;
            assert_eq!(standing(&backends), Standing::Intact);
            assert_eq!(standing(&backends[..1]), Standing::Edited);
        }
    }
}
