//! The client Service and the ConfigMap.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use quorate_core::{EndpointsStatus, EtcdCluster, ServiceType, labels, names};
use quorate_runtime::{Object, Standing, claim, owned_meta, restore_meta};

pub const PORT_NAME: &str = "client";

pub struct Manifest<'a> {
    pub cluster: &'a EtcdCluster,
    pub incarnation: &'a str,
}

/// What is under a name, beside what should be.
pub struct ManagedObject<K> {
    pub live: Option<Arc<K>>,
    pub wanted: K,
    pub standing: Standing,
}

fn node_port(service: &ServiceSpec) -> Option<i32> {
    let mut ports = service.ports.iter().flatten();
    ports.find(|port| port.name.as_deref() == Some(PORT_NAME))?.node_port
}

impl ManagedObject<Service> {
    /// The part of status that says how the Service is reached from outside.
    pub fn outside(&self) -> EndpointsStatus {
        let is_ours = matches!(self.standing, Standing::Intact | Standing::Edited);
        let Some(live) = self.live.as_deref().filter(|_| is_ours) else {
            return EndpointsStatus::default();
        };
        let balancer = live.status.iter().flat_map(|status| &status.load_balancer);
        let ingress = balancer.flat_map(|balancer| balancer.ingress.iter().flatten());
        let hosts = ingress.flat_map(|it| it.hostname.iter().chain(&it.ip)).cloned();
        EndpointsStatus {
            external: BTreeSet::from_iter(hosts.filter(|host| !host.is_empty()))
                .into_iter()
                .collect(),
            node_port: live.spec.as_ref().and_then(node_port),
            ..EndpointsStatus::default()
        }
    }
}

impl Manifest<'_> {
    pub fn etcd_servers(&self) -> String {
        let service = names::client_service(&self.cluster.name_any());
        names::client_url(&service, &self.cluster.namespace().unwrap_or_default())
    }

    /// The port on which the members listen.
    pub fn client_port(&self) -> u16 {
        self.cluster.static_pods().map_or(names::CLIENT_PORT, |it| it.ports.client)
    }

    pub fn service(&self, live: Option<Arc<Service>>) -> ManagedObject<Service> {
        let mut selector = labels::selector(&self.cluster.name_any(), self.incarnation);
        selector.insert(labels::SERVING.to_owned(), "true".to_owned());
        self.managed_object(names::client_service, live, |service| {
            let asked = &self.cluster.spec.service;
            let mut extra = self.cluster.spec.object_metadata.services.clone();
            extra.annotations.extend(asked.annotations.clone());
            extra.put_on(&mut service.metadata);
            let allocated = service.spec.take().unwrap_or_default();
            let (is_on_nodes, is_balanced) =
                (asked.type_ != ServiceType::ClusterIP, asked.type_ == ServiceType::LoadBalancer);
            let node_port = asked.node_port.or(node_port(&allocated));
            // A cloud's webhook may have chosen the class, which then cannot change.
            let class = asked.load_balancer_class.clone().or(allocated.load_balancer_class);
            let ranges = Some(asked.load_balancer_source_ranges.clone());
            // A node's address need not be of the family that Services get first.
            let families = self.cluster.static_pods().map(|_| "PreferDualStack".to_owned());
            // Unready Pods stay out: the label outlives a reboot and the loss of quorum.
            service.spec = Some(ServiceSpec {
                selector: self.cluster.static_pods().is_none().then_some(selector),
                ports: Some(vec![ServicePort {
                    name: Some(PORT_NAME.to_owned()),
                    protocol: Some("TCP".to_owned()),
                    port: names::CLIENT_PORT.into(),
                    target_port: Some(IntOrString::Int(self.client_port().into())),
                    node_port: node_port.filter(|_| is_on_nodes),
                    ..ServicePort::default()
                }]),
                type_: Some(asked.type_.as_str().to_owned()),
                traffic_distribution: asked.traffic_distribution.clone(),
                load_balancer_class: class.filter(|_| is_balanced),
                load_balancer_source_ranges: ranges.filter(|ranges| !ranges.is_empty()),
                // The API server's defaults are spelled out, so that its copy compares equal.
                external_traffic_policy: is_on_nodes.then(|| "Cluster".to_owned()),
                allocate_load_balancer_node_ports: is_balanced.then_some(true),
                session_affinity: Some("None".to_owned()),
                internal_traffic_policy: Some("Cluster".to_owned()),
                cluster_ip: allocated.cluster_ip,
                cluster_ips: allocated.cluster_ips,
                ip_families: allocated.ip_families,
                ip_family_policy: allocated.ip_family_policy.or(families),
                ..ServiceSpec::default()
            });
        })
    }

    pub fn config_map(
        &self,
        etcd_servers: &str,
        outside: &EndpointsStatus,
        live: Option<Arc<ConfigMap>>,
    ) -> ManagedObject<ConfigMap> {
        let mut managed = self.managed_object(names::endpoints_config_map, live, |map| {
            let entries = [
                (names::ETCD_SERVERS_KEY, Some(etcd_servers.to_owned())),
                (names::EXTERNAL_SERVERS_KEY, outside.external_servers()),
                (names::NODE_PORT_KEY, outside.node_port.map(|port| port.to_string())),
            ];
            let entries =
                entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
            map.data = Some(entries.collect());
            map.binary_data = None;
        });
        if managed.standing == Standing::Edited && managed.wanted.immutable == Some(true) {
            managed.standing = Standing::Obsolete;
        }
        managed
    }

    pub fn managed_object<K: Object + Default + PartialEq>(
        &self,
        name: impl Fn(&str) -> String,
        live: Option<Arc<K>>,
        shape: impl FnOnce(&mut K),
    ) -> ManagedObject<K> {
        let cluster = self.cluster.name_any();
        let labels = labels::of_cluster(&cluster, self.incarnation);
        let meta = owned_meta(self.cluster, &name(&cluster), labels);
        let mut wanted = live.as_deref().cloned().unwrap_or_default();
        match live {
            Some(_) => restore_meta(wanted.meta_mut(), &meta),
            None => *wanted.meta_mut() = meta,
        }
        shape(&mut wanted);
        let standing = live.as_deref().map_or(Standing::Absent, |live| {
            Standing::of(claim(live.meta(), self.cluster, self.cluster), *live == wanted)
        });
        ManagedObject { live, wanted, standing }
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::EtcdClusterSpec;
    use serde_json::{from_value, json};

    use super::*;

    fn cluster() -> EtcdCluster {
        let mut cluster = EtcdCluster::new("a", EtcdClusterSpec::new(3, "3.6.17".parse().unwrap()));
        cluster.metadata.namespace = Some("ns".into());
        cluster.metadata.uid = Some("uid".into());
        cluster.metadata.labels = Some(labels::selector("a", "i"));
        cluster
    }

    #[test]
    fn an_edited_service_is_put_back_on_its_address() {
        let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
        let mut stored = manifest.service(None).wanted;
        stored.spec.as_mut().unwrap().cluster_ip = Some("10.96.0.7".into());
        stored.metadata.annotations = Some([("team".into(), "b".into())].into());
        assert_eq!(manifest.service(Some(stored.clone().into())).standing, Standing::Intact);

        let edits: [fn(&mut Service); 5] = [
            |it| it.metadata.labels = None,
            |it| it.metadata.owner_references = None,
            |it| it.spec.as_mut().unwrap().publish_not_ready_addresses = Some(true),
            |it| it.spec.as_mut().unwrap().type_ = Some("NodePort".into()),
            |it| {
                let selector = it.spec.as_mut().unwrap().selector.as_mut().unwrap();
                selector.insert("foreign".into(), "key".into());
            },
        ];
        for edit in edits {
            let mut edited = stored.clone();
            edit(&mut edited);
            let managed = manifest.service(Some(edited.into()));
            assert_eq!((managed.standing, &managed.wanted), (Standing::Edited, &stored));
        }
    }

    #[test]
    fn a_balancer_keeps_what_it_was_given_until_it_is_one_no_more() {
        let mut cluster = cluster();
        let inside = Manifest { cluster: &cluster, incarnation: "i" }.service(None).wanted;
        cluster.spec.service.type_ = ServiceType::LoadBalancer;
        let manifest = Manifest { cluster: &cluster, incarnation: "i" };
        let mut stored = json!(manifest.service(None).wanted);
        stored["spec"]["ports"][0]["nodePort"] = json!(30001);
        stored["spec"]["loadBalancerClass"] = json!("cloud.test/nlb");
        stored["status"] =
            json!({"loadBalancer": {"ingress": [{"ip": "fd00::1"}, {"hostname": "lb.test"}]}});
        let stored: Arc<Service> = Arc::new(from_value(stored).unwrap());

        let managed = manifest.service(Some(stored.clone()));
        assert_eq!(managed.standing, Standing::Intact);
        let data = manifest.config_map("in", &managed.outside(), None).wanted.data.unwrap();
        assert_eq!(data["external-etcd-servers"], "https://[fd00::1]:2379,https://lb.test:2379");
        assert_eq!(data["node-port"], "30001");

        cluster.spec.service.type_ = ServiceType::ClusterIP;
        let back = Manifest { cluster: &cluster, incarnation: "i" }.service(Some(stored));
        assert_eq!(back.wanted.spec, inside.spec);
    }

    #[test]
    fn a_config_map_that_was_frozen_with_wrong_data_has_to_go() {
        let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
        let config_map =
            |live| manifest.config_map(&manifest.etcd_servers(), &EndpointsStatus::default(), live);
        let mut map = config_map(None).wanted;
        assert_eq!(map.data.take().unwrap()["etcd-servers"], "https://a-client.ns.svc:2379");
        assert_eq!(config_map(Some(map.clone().into())).standing, Standing::Edited);
        map.immutable = Some(true);
        assert_eq!(config_map(Some(map.into())).standing, Standing::Obsolete);
        assert_eq!(config_map(Some(Arc::default())).standing, Standing::Foreign);
    }
}
