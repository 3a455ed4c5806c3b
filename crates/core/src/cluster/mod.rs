//! EtcdCluster: what the user asks for, and what each controller reports.

mod access;
mod backup;
mod hosts;
mod ledger;
mod metadata;
mod place;
mod pods;
mod record;
mod recovery;
mod rewind;
mod spec;
mod spread;
mod status;
mod upkeep;

pub use access::*;
pub use backup::*;
pub use hosts::*;
pub use ledger::*;
pub use metadata::*;
pub use place::{Endpoint, Place};
pub use pods::*;
pub use record::*;
pub use recovery::*;
pub use rewind::*;
pub use spec::*;
pub use spread::*;
pub use status::*;
pub use upkeep::*;

use crate::{HostConfig, MemberConfig, Size, labels, names};

impl EtcdCluster {
    /// The name of this life of the cluster. Status has it first, and the label outlives status.
    pub fn incarnation(&self) -> Option<&str> {
        let recorded = self.status.as_ref().and_then(|status| status.ledger.incarnation.as_deref());
        recorded.or_else(|| labels::get(&self.metadata, labels::INCARNATION))
    }

    pub fn tls(&self) -> Option<&TlsStatus> {
        self.status.as_ref()?.tls.as_ref()
    }

    pub fn rotation(&self) -> Option<&Rotation> {
        self.tls()?.rotation.as_ref()
    }

    /// Whether the members trust only a CA that has expired, until they restart.
    pub fn has_lapsed_ca(&self) -> bool {
        self.rotation().is_some_and(|rotation| rotation.stage == RotationStage::Replacing)
    }

    pub fn endpoints(&self) -> Option<&EndpointsStatus> {
        self.status.as_ref()?.endpoints.as_ref()
    }

    pub fn budget(&self) -> Option<&BudgetStatus> {
        self.status.as_ref()?.budget.as_ref()
    }

    /// What the Eviction API enforces now.
    pub fn min_available(&self) -> Option<usize> {
        self.budget()?.min_available
    }

    pub fn backup(&self) -> Option<&BackupStatus> {
        self.status.as_ref()?.backup.as_ref()
    }

    pub fn access(&self) -> Option<&AccessStatus> {
        self.status.as_ref()?.access.as_ref()
    }

    /// Whether its etcd confines EtcdUsers to their grants. None if it has never had one. It is false
    /// from a recovery or a rewind until the users that came back with the data are put right.
    pub fn confines_users(&self) -> Option<bool> {
        let status = self.status.as_ref()?;
        Some(Some(status.access.as_ref()?.cluster_id?) == status.ledger.cluster_id)
    }

    /// Whether restored data may still let in a revoked user, or let a user reach all keys. A restore
    /// makes a new CA, so the users of an earlier cluster matter only with a CA of one's own.
    pub fn awaits_users(&self) -> bool {
        let Self { spec, .. } = self;
        let is_unchecked = spec.bootstrap.restore.is_some()
            && spec.tls.ca_secret_name.is_some()
            && spec.access.administrators.is_some()
            && self.access().is_none_or(|it| it.problem.is_none());
        self.confines_users().map_or(is_unchecked, |confines| !confines)
    }

    /// The database size at which etcd refuses writes, once the spec is met.
    pub fn quota(&self) -> Size {
        let mut config = self.spec.member_config();
        if let (Some(host), Some(status)) = (&mut config.host, &self.status) {
            host.inherited_args = status.ledger.inherited_args.clone().unwrap_or_default();
        }
        config.enforced_quota()
    }

    /// The snapshot that `bootstrap.restore` names, once it is known where that is.
    pub fn seed(&self) -> Option<Seed> {
        let Restore { snapshot, store, file, moment, identity_secret_name } =
            self.spec.bootstrap.restore.clone()?;
        let found = || self.backup()?.seed.clone().filter(|seed| seed.snapshot == snapshot);
        let seed =
            store.map(|store| Seed { store, file, moment, ..Seed::default() }).or_else(found)?;
        let identity_secret_name =
            identity_secret_name.or_else(|| self.spec.backup.as_ref()?.identity());
        let seed = Seed { identity_secret_name, ..seed };
        self.may_use(&seed.store).then_some(seed)
    }

    /// A folder on a node takes root there.
    pub fn may_use(&self, store: &Store) -> bool {
        store.is_usable(self.static_pods().is_some())
    }

    /// Whether `bootstrap.restore` asks for no more than the newest of the cluster's own backups.
    pub fn restores_its_own_newest(&self) -> bool {
        let Some(Restore { store: Some(from), file: None, moment, .. }) =
            &self.spec.bootstrap.restore
        else {
            return false;
        };
        moment.is_last()
            && self.spec.backup.as_ref().is_some_and(|backup| backup.store.is_same_folder(from))
    }

    /// Whether it is asked to give its etcd back to kubeadm. A change of CA ends first.
    pub fn is_handing_back(&self) -> bool {
        self.spec.bootstrap.adopt.as_ref().is_some_and(|adopt| adopt.release)
            && self.rotation().is_none()
    }

    /// The settings for static pods, where they are honoured. They give root on a node.
    pub fn static_pods(&self) -> Option<&StaticPods> {
        let is_trusted = self.metadata.namespace.as_deref() == Some(names::SYSTEM_NAMESPACE);
        self.spec.static_pods.as_ref().filter(|_| is_trusted)
    }

    /// Whether it asks for static pods where they are not honoured.
    pub fn is_misplaced(&self) -> bool {
        self.spec.static_pods.is_some() && self.static_pods().is_none()
    }

    /// Whether a deletion must wait until its members have left the etcd that they joined.
    pub fn is_held_by_join(&self) -> bool {
        labels::has_finalizer(&self.metadata, labels::JOIN_FINALIZER)
    }

    /// Whether it is deleted, and its members need no more care.
    pub fn is_ending(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() && !self.is_held_by_join()
    }

    /// The number of voters of its own that it should have now.
    pub fn wanted_voters(&self) -> usize {
        if self.metadata.deletion_timestamp.is_some() { 0 } else { self.spec.target() }
    }

    /// Whether `object` belongs to this life of the cluster, and not to an earlier namesake.
    pub fn owns(&self, object: &kube::core::ObjectMeta) -> bool {
        self.incarnation()
            .is_some_and(|ours| labels::get(object, labels::INCARNATION) == Some(ours))
    }
}

impl EtcdClusterSpec {
    /// The number of voters that the cluster should have.
    pub fn target(&self) -> usize {
        self.replicas.try_into().unwrap_or(0)
    }

    /// What a member made from this spec runs.
    pub fn member_config(&self) -> MemberConfig {
        MemberConfig {
            version: self.version,
            image: self.image.clone(),
            medium: self.storage.medium,
            size: self.storage.size,
            storage_class_name: self.storage.storage_class_name.clone(),
            metrics_tls: self.tls.metrics,
            etcd: self.etcd.clone(),
            pod_template: self.pod_template.clone(),
            host: self.static_pods.as_ref().map(|static_pods| HostConfig {
                ports: static_pods.ports,
                kubeadm: self.bootstrap.adopt.is_some(),
                inherited_args: Vec::new(),
                hand_back: false,
            }),
            open_peers: self.bootstrap.adopt.is_some(),
            restart: self.requests.restart.clone(),
            trust_epoch: 0,
            revoked_at: None,
            edition: MemberConfig::EDITION,
            restart_reason: None,
            seed: None,
            fetch_env: Vec::new(),
            survivor: None,
        }
    }
}
