//! The other controllers and the kubelets, each done with its part before the next round.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{
    Action, Assignment, CertificateStatus, DryRun, EndpointsStatus, EtcdCluster, EtcdMember, Phase,
    PodState, Role, Rotation, RotationStage, Runtime, budget, labels, names,
};

use super::etcd::Etcd;
use crate::act::orders::MemberWrite;
use crate::observe::{Hosts, ledger};

pub(super) struct World {
    pub cluster: EtcdCluster,
    pub members: BTreeMap<String, EtcdMember>,
    pub hosts: Hosts,
    pub etcd: Etcd,
    pub volumes_grow: bool,
    pub new_ca: bool,
    pub now: Timestamp,
}

impl World {
    pub(super) fn write(&mut self, write: MemberWrite) {
        match write {
            MemberWrite::Create { name, spec, assignment, .. } => {
                let mut member = EtcdMember::new(&name, spec);
                let order = assignment.order.as_ref();
                let config = order.map(|it| &it.config).filter(|it| it.host.is_none());
                let is_adopted = order.is_some_and(|it| it.first_start.is_none());
                let status = member.status.insert(Default::default());
                let not_after = Time(self.now);
                status.certificate =
                    Some(CertificateStatus { secret_name: None, issued: None, not_after });
                status.runtime = Some(Runtime {
                    pod: PodState::Running,
                    pod_uid: Some(name.clone()),
                    pod_ip: Some(name.clone()),
                    ready: true,
                    size: config.map(|it| it.size),
                    storage_class_name: config.and_then(|it| it.storage_class_name.clone()),
                    lacks_launcher: is_adopted,
                    own_args: is_adopted.then(Vec::new),
                    ..Runtime::default()
                });
                self.members.insert(name.clone(), member);
                self.assign(&name, *assignment);
            }
            MemberWrite::Assign { name, assignment } => self.assign(&name, *assignment),
            MemberWrite::Claim { name, role } => {
                if let Some(member) = self.members.get_mut(&name) {
                    let label = role.map(|it| [(labels::ROLE.into(), it.as_str().into())].into());
                    member.metadata.labels = label;
                }
            }
            MemberWrite::Drop { name } => drop(self.members.remove(&name)),
        }
    }

    fn assign(&mut self, name: &str, assignment: Assignment) {
        if let Some(member) = self.members.get_mut(name) {
            member.status.get_or_insert_default().assignment = assignment;
        }
    }

    pub(super) fn run_controllers(&mut self) {
        restart_api_server(&self.cluster, &mut self.hosts);
        for name in self.members.keys().cloned().collect::<Vec<_>>() {
            self.obey(&name);
        }
        publish(&mut self.cluster, &self.members);
        self.sign();
        let status = self.cluster.status.get_or_insert_default();
        status.backup.get_or_insert_default().before_generation = self.cluster.metadata.generation;
    }

    fn obey(&mut self, name: &str) -> Option<()> {
        let member = self.members.get_mut(name)?;
        let (order, role) = (member.order()?.clone(), member.view().and_then(|view| view.role));
        let dry_run =
            member.next_config().map(|next| DryRun { revision: next.revision(), refusal: None });
        let (url, node) = (&member.spec.peer_url, member.spec.node.as_deref());
        let runtime = member.status.as_mut()?.runtime.get_or_insert_default();
        let status = self.cluster.status.as_mut()?;
        let phase = status.ledger.member(name)?.phase;
        if node.is_some() && order.action == Action::Evict {
            status.budget.get_or_insert_default().yielded.insert(name.to_owned(), order.serial);
        }
        if node.is_some_and(|node| self.hosts.node(node).is_none_or(|node| !node.ready)) {
            return None;
        }
        (runtime.order_serial, runtime.role, runtime.dry_run) = (order.serial, role, dry_run);
        runtime.released |= status.ledger.released;
        if runtime.size.is_some_and(|size| size < order.config.size) {
            runtime.cannot_grow = !self.volumes_grow;
            runtime.capacity.take_if(|_| self.volumes_grow);
            runtime.size = runtime.size.max(self.volumes_grow.then_some(order.config.size));
        }
        match order.action {
            Action::Evict if node.is_some() => {}
            Action::Run => {
                let (start, revision) = (order.first_start.as_ref(), Some(order.config.revision()));
                let hands_back = order.config.hands_back() && start.is_none();
                let is_stale = runtime.revision != revision || runtime.handed_back != hands_back;
                let is_due = match start {
                    Some(start) => start.permit.is_some() && !self.etcd.runs(url),
                    None if phase == Phase::Restarting => is_stale || !self.etcd.runs(url),
                    None => runtime.pod == PodState::Absent,
                };
                if start.is_some() {
                    runtime.revision.clone_from(&revision);
                }
                if !is_due || runtime.loss.is_some() {
                    return None;
                }
                if start.is_some_and(|start| start.token.is_some()) {
                    if status.ledger.rebuilding().is_some() {
                        self.etcd.rebuild();
                    }
                    self.etcd.add(url, Role::Voter);
                }
                self.etcd.start(url, order.config.version);
                (runtime.pod, runtime.ready, runtime.lacks_launcher) =
                    (PodState::Running, true, false);
                (runtime.revision, runtime.problem, runtime.handed_back) =
                    (revision, None, hands_back);
                runtime.pod_ip = Some(name.to_owned());
            }
            Action::Evict | Action::Stop | Action::SetAside | Action::DeleteData => {
                self.etcd.stop(url);
                (runtime.pod, runtime.ready, runtime.revision) = (PodState::Absent, false, None);
                runtime.released = order.action.releases();
            }
        }
        Some(())
    }

    /// cert-signer.
    fn sign(&mut self) {
        let (spec, status) = (&self.cluster.spec, self.cluster.status.get_or_insert_default());
        let tls = status.tls.get_or_insert_default();
        tls.client_secret.get_or_insert_default();
        let Some(rotation) = &mut tls.rotation else {
            let is_asked =
                spec.requests.rotate_ca.is_some() && spec.requests.rotate_ca != tls.request;
            tls.request.clone_from(&spec.requests.rotate_ca);
            let is_new =
                std::mem::take(&mut self.new_ca) || (is_asked && spec.tls.ca_secret_name.is_none());
            if is_new && status.ledger.founded {
                let (fingerprint, bundle) = (names::random_text(0, 64), String::new());
                let stage = RotationStage::FIRST;
                tls.rotation = Some(Rotation { stage, fingerprint, bundle, overlap_until: None });
                tls.epoch += 1;
            }
            return;
        };
        if status.ledger.trust_epoch != tls.epoch {
            return;
        }
        if rotation.stage == RotationStage::Overlapping {
            let overlap = SignedDuration::try_from(spec.tls.ca_overlap.0).unwrap_or_default();
            let end = self.now.checked_add(overlap).unwrap_or(Timestamp::MAX);
            if rotation.overlap_until.get_or_insert(Time(end)).0 > self.now {
                return;
            }
        }
        match rotation.stage.next() {
            Some(stage) => (rotation.stage, tls.epoch) = (stage, tls.epoch + 1),
            None => tls.rotation = None,
        }
    }
}

/// endpoint-publisher and pdb-manager.
pub(crate) fn publish(cluster: &mut EtcdCluster, members: &BTreeMap<String, EtcdMember>) {
    let is_published = |it: &EtcdMember| it.order().is_some_and(|it| it.publish == Some(true));
    let published = members.iter().filter(|(_, member)| is_published(member));
    let members = published.map(|(name, _)| name.clone()).collect();
    let min_available = budget::settled(cluster, ledger(cluster));
    let status = cluster.status.get_or_insert_default();
    status.budget.get_or_insert_default().min_available = min_available;
    status.endpoints =
        Some(EndpointsStatus { etcd_servers: Some(String::new()), members, ..Default::default() });
}

/// The agent on the node of the API server that has an order.
pub(crate) fn restart_api_server(cluster: &EtcdCluster, hosts: &mut Hosts) {
    let Some(order) = &ledger(cluster).api_server else { return };
    for server in hosts.api_servers.iter_mut().filter(|server| server.node == order.node) {
        (server.etcd_servers, server.ready) = (order.etcd_servers.clone(), true);
        server.ca_file = order.ca_file.clone().or(server.ca_file.take());
    }
}
