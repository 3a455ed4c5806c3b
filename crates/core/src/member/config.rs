use k8s_openapi::api::core::v1::EnvVar;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    EtcdSettings, Medium, PodTemplate, Ports, RestartReason, Seed, Size, Survivor, Version,
    fingerprint, is_default,
};

/// What the write-ahead log takes beside the quota: two segments of 64 MB that are kept, one that
/// is made in advance, and one that waits to be purged.
pub const LOG_ROOM: Size = Size::mebibytes(256);

/// The part of a cluster's spec that one member runs. Each member has its own copy, so a Pod that
/// is made again in the middle of a rollout comes back as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberConfig {
    /// The etcd release.
    pub version: Version,
    /// The image, where it is not the official one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Whether the data is on a volume claim or in a tmpfs.
    pub medium: Medium,
    /// The size of the volume.
    pub size: Size,
    /// The StorageClass of the volume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    /// Whether metrics are served over TLS.
    #[serde(rename = "metricsTLS", default, skip_serializing_if = "is_default")]
    pub metrics_tls: bool,
    /// Settings for etcd itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd: EtcdSettings,
    /// Settings for the Pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_template: PodTemplate,
    /// Settings for a static pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostConfig>,
    /// Whether any certificate of the CA may act as a peer, as those of members that Quorate did not make must.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_peers: bool,
    /// The last request for a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// The cluster's tls.epoch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust_epoch: u32,
    /// The cluster's access.revokedAt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<MicroTime>,
    /// Raised by a release of Quorate whose defaults running members should restart for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edition: u32,
    /// What this one member was last restarted for.
    #[serde(rename = "errand", default, skip_serializing_if = "Option::is_none")]
    pub restart_reason: Option<RestartReason>,
    /// The snapshot that it founds the cluster from. It is restarted without this later, to let go of the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    /// The variables of the container that fetches that snapshot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fetch_env: Vec<EnvVar>,
    /// The member whose data it founds the cluster from, in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survivor: Option<Survivor>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostConfig {
    /// The ports on the node.
    pub ports: Ports,
    /// Whether the manifest and the data are where kubeadm expects them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubeadm: bool,
    /// The flags that were found when the cluster was adopted. Those of `etcd` override them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited_args: Vec<String>,
    /// Whether its next manifest is one for kubeadm to keep, with no launcher.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hand_back: bool,
}

impl MemberConfig {
    /// The [`Self::edition`] of this release.
    pub const EDITION: u32 = 1;

    pub fn hands_back(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.hand_back)
    }

    pub fn image(&self) -> String {
        let official = || format!("gcr.io/etcd-development/etcd:v{}", self.version);
        self.image.clone().unwrap_or_else(official)
    }

    /// The database size at which etcd refuses writes.
    pub fn quota(&self) -> Size {
        let size = self.size.0 >> 20;
        let half_of_the_rest = size.saturating_sub(LOG_ROOM.0 >> 20) / 2;
        self.etcd.quota.unwrap_or(Size::mebibytes((size * 3 / 10).min(half_of_the_rest).min(2048)))
    }

    /// The same for any member: a static pod has only a quota that someone set, or etcd's own.
    pub fn enforced_quota(&self) -> Size {
        if self.host.is_none() {
            return self.quota();
        }
        self.etcd.quota.unwrap_or_else(|| self.quota_on_host())
    }

    /// The quota of a static pod for which the spec sets none.
    pub fn quota_on_host(&self) -> Size {
        self.size_in_flag("--quota-backend-bytes=").unwrap_or(Size::mebibytes(2048))
    }

    /// The most that one request can count against the quota. etcd's gRPC server lets in 512 KiB
    /// more than the flag says, and checks the quota first.
    pub fn largest_write(&self) -> Size {
        let limit = self.size_in_flag("--max-request-bytes=").unwrap_or(Size(1536 << 10));
        Size(limit.0.saturating_add(512 << 10))
    }

    /// The value that wins among the inherited flags and the user's, unless it is zero.
    fn size_in_flag(&self, prefix: &str) -> Option<Size> {
        let inherited = self.host.iter().flat_map(|host| &host.inherited_args);
        let mut flags = inherited.chain(&self.etcd.extra_args).rev();
        let bytes = flags.find_map(|it| it.strip_prefix(prefix))?.parse().ok()?;
        (bytes > 0).then_some(Size(bytes))
    }

    /// Changes exactly when a running member needs a new Pod.
    ///
    /// Unset fields are left out of the hash, so a release that adds a field restarts nothing.
    pub fn revision(&self) -> String {
        let tmpfs = (self.medium == Medium::Memory).then_some(self.size);
        // A static pod has no default quota, so its size means nothing.
        let quota = if self.host.is_some() { self.etcd.quota } else { Some(self.quota()) };
        let etcd = EtcdSettings { quota, ..self.etcd.clone() };
        let pod = (self.version, self.image(), tmpfs, self.metrics_tls, etcd, &self.pod_template);
        let mut revision = match (&self.host, self.open_peers) {
            (None, false) => digest(&pod),
            (host, open_peers) => digest(&(pod, host, open_peers)),
        };
        if self.restart.is_some() || self.trust_epoch > 0 {
            revision = digest(&(revision, &self.restart, self.trust_epoch));
        }
        if self.seed.is_some() || self.survivor.is_some() {
            revision = digest(&(revision, &self.seed, &self.survivor));
        }
        if self.seed.is_some() && !self.fetch_env.is_empty() {
            revision = digest(&(revision, &self.fetch_env));
        }
        if let Some(time) = &self.revoked_at {
            revision = digest(&(revision, time));
        }
        if self.edition > 0 {
            revision = digest(&(revision, self.edition));
        }
        match &self.restart_reason {
            Some(reason) => format!("{revision}-{}", digest(reason)),
            None => revision,
        }
    }

    /// A digest of what it runs, which a mere restart leaves as it is.
    pub fn settings(&self) -> String {
        Self {
            restart: None,
            revoked_at: None,
            restart_reason: None,
            seed: None,
            survivor: None,
            ..self.clone()
        }
        .revision()
    }

    /// The part of a revision that all members share: all but the reason for one member's restart.
    pub fn shared_part(revision: &str) -> &str {
        revision.split_once('-').map_or(revision, |(shared, _)| shared)
    }

    /// Changes with any field, also one that needs no restart.
    pub fn digest(&self) -> String {
        digest(self)
    }
}

fn digest(value: &impl Serialize) -> String {
    // These types have only string keys, the one thing that could make this fail.
    let json = serde_json::to_vec(value).unwrap_or_default();
    format!("{:016x}", fingerprint(&json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EtcdClusterSpec;

    fn config() -> MemberConfig {
        let config = EtcdClusterSpec::new(3, Version::new(6, 17)).member_config();
        MemberConfig { size: Size::mebibytes(1024), ..config }
    }

    #[test]
    fn by_default_a_disk_holds_the_usual_quota_and_a_tmpfs_stays_modest() {
        for (storage, size, quota) in [
            (r#"{}"#, 8192, 2048),
            (r#"{"storageClassName": "fast"}"#, 8192, 2048),
            (r#"{"medium": "Memory"}"#, 1024, 307),
            (r#"{"medium": "Disk", "size": "1Gi"}"#, 1024, 307),
        ] {
            let spec = format!(r#"{{"replicas": 3, "version": "3.6.17", "storage": {storage}}}"#);
            let config = serde_json::from_str::<EtcdClusterSpec>(&spec).unwrap().member_config();
            assert_eq!(
                [config.size, config.quota()],
                [size, quota].map(Size::mebibytes),
                "{storage}"
            );
        }
    }

    #[test]
    fn the_revision_of_a_stored_config_never_changes() {
        assert_eq!(MemberConfig { edition: 0, ..config() }.revision(), "65d497f3804ccfb3");
    }

    #[test]
    fn the_default_quota_leaves_room_for_a_second_copy_and_the_log() {
        for (size, quota) in [(512, 128), (1024, 307), (32768, 2048)] {
            let config = MemberConfig { size: Size::mebibytes(size), ..config() };
            assert_eq!(config.quota(), Size::mebibytes(quota));
        }
    }

    #[test]
    fn the_largest_write_follows_the_flag_that_wins() {
        let flag = |mebibytes: u64| vec![format!("--max-request-bytes={}", mebibytes << 20)];
        let mut config = config();
        assert_eq!(config.largest_write(), Size::mebibytes(2));
        config.host = Some(HostConfig { inherited_args: flag(4), ..HostConfig::default() });
        assert_eq!(config.largest_write(), Size(4608 << 10));
        config.etcd.extra_args = flag(1);
        assert_eq!(config.largest_write(), Size(1536 << 10));
    }

    #[test]
    fn only_what_the_pod_runs_changes_the_revision() {
        let large = MemberConfig { size: Size::mebibytes(8192), ..config() };
        let larger = MemberConfig { size: Size::mebibytes(16384), ..config() };
        assert_eq!(large.revision(), larger.revision());
        assert_ne!(large.digest(), larger.digest());
        assert_ne!(config().revision(), large.revision(), "the default quota has grown");

        let host = HostConfig::default();
        let on_node = |config| MemberConfig { host: Some(host.clone()), ..config };
        assert_eq!(on_node(config()).revision(), on_node(large.clone()).revision());
        let etcd = EtcdSettings { quota: Some(config().quota()), ..config().etcd };
        assert_ne!(
            on_node(config()).revision(),
            on_node(MemberConfig { etcd, ..config() }).revision()
        );

        let in_memory = |config| MemberConfig { medium: Medium::Memory, ..config };
        assert_ne!(in_memory(large).revision(), in_memory(larger).revision());
    }
}
