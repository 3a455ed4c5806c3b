//! The objects that a member is made of. Nothing here does I/O.

mod etcd;
mod owners;
mod placement;
mod pod;
mod resources;
#[cfg(test)]
mod tests;

pub(crate) use etcd::initial_cluster;
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, Service, ServicePort, ServiceSpec,
    VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString};
pub(crate) use pod::{PEERS_ANNOTATION, permit_label};
use quorate_core::labels::{self, Labels};
use quorate_core::{EtcdMember, Order, names};
pub(crate) use resources::{bytes, limits_on_demand};

/// All that a member's objects are derived from.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub member: &'a EtcdMember,
    pub order: &'a Order,
    pub incarnation: &'a str,
    /// Whether the cluster is part of an etcd that something else runs.
    pub joined: bool,
    pub service_uid: Option<&'a str>,
}

impl<'a> Blueprint<'a> {
    pub(crate) fn name(&self) -> &'a str {
        self.member.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> &'a str {
        self.member.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The annotations by which a running Pod is told something.
    pub(crate) fn signals(&self) -> impl Iterator<Item = (String, String)> {
        let hang_up = self.order.hang_up.as_ref().map(|time| (labels::HANG_UP, time.0));
        let until = self.member.certificate().map(|it| (labels::CERTIFIED_UNTIL, it.not_after.0));
        hang_up.into_iter().chain(until).map(|(key, time)| (key.to_owned(), time.to_string()))
    }

    fn labels(&self) -> Labels {
        labels::of_member(&self.member.spec.cluster, self.incarnation, self.name())
    }

    /// It includes an unready Pod, since peers must reach a member before it can be ready.
    pub fn service(&self) -> Service {
        let port = |name: &str, port: u16| ServicePort {
            name: Some(name.to_owned()),
            port: port.into(),
            protocol: Some("TCP".to_owned()),
            target_port: Some(IntOrString::Int(port.into())),
            ..ServicePort::default()
        };
        let mut selector = labels::selector(&self.member.spec.cluster, self.incarnation);
        selector.insert(labels::MEMBER.to_owned(), self.name().to_owned());
        Service {
            metadata: self.service_marks(),
            spec: Some(ServiceSpec {
                type_: Some("ClusterIP".to_owned()),
                selector: Some(selector),
                ports: Some(vec![
                    port("client", names::CLIENT_PORT),
                    port("peer", names::PEER_PORT),
                ]),
                publish_not_ready_addresses: Some(true),
                ..ServiceSpec::default()
            }),
            status: None,
        }
    }

    /// `found` with our fields put back. What the API server or others have added stays.
    pub(crate) fn repaired_service(&self, found: &Service) -> Service {
        let (wanted, mut service) = (self.service(), found.clone());
        self.mark(&mut service.metadata, &wanted.metadata);
        let (wanted, spec) =
            (wanted.spec.unwrap_or_default(), service.spec.get_or_insert_default());
        spec.type_ = wanted.type_;
        spec.selector = wanted.selector;
        spec.ports = wanted.ports;
        spec.publish_not_ready_addresses = wanted.publish_not_ready_addresses;
        service
    }

    /// It has no owner, so that deleting an object never cascades to data.
    pub fn claim(&self) -> PersistentVolumeClaim {
        let config = &self.order.config;
        PersistentVolumeClaim {
            metadata: self.ownerless(),
            spec: Some(PersistentVolumeClaimSpec {
                access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
                storage_class_name: config.storage_class_name.clone(),
                resources: Some(VolumeResourceRequirements {
                    requests: Some([("storage".into(), Quantity(config.size.to_string()))].into()),
                    limits: None,
                }),
                ..PersistentVolumeClaimSpec::default()
            }),
            status: None,
        }
    }
}
