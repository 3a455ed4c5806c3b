//! A member's Pod.

use k8s_openapi::api::core::v1::{
    Container, ContainerPort, DownwardAPIVolumeFile, DownwardAPIVolumeSource, EmptyDirVolumeSource,
    EnvVar, EnvVarSource, ExecAction, HTTPGetAction, KeyToPath, Lifecycle, LifecycleHandler,
    ObjectFieldSelector, PersistentVolumeClaimVolumeSource, Pod, PodSpec, Probe,
    SecretVolumeSource, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString};
use kube::core::ObjectMeta;
use quorate_core::names::{self, CLIENT_PORT, ETCD_CONTAINER, METRICS_PORT, PEER_PORT, secret_key};
use quorate_core::{Medium, labels};
use quorate_launcher::{Permit, settings};
use quorate_workload::etcd::SURVIVOR_DIR;
use quorate_workload::mover::{self, Job};
use quorate_workload::pod::{
    PREPARE_CONTAINER, TERMINATION_LOG, container, literal, mount, unprivileged,
};

use super::{Blueprint, etcd, placement, resources};
use crate::PodLabels;

/// The peers of the first start, if they have changed since the Pod was made.
pub const PEERS_ANNOTATION: &str = "quorate.dev/initial-cluster";

const STATE_DIR: &str = "/quorate";
const LAUNCHER: &str = "/quorate/launcher";
const POD_INFO_DIR: &str = "/etc/quorate/pod";
const SERVING_FILE: &str = "serving";

pub fn permit_label(permit: Permit, pod_uid: Option<&str>) -> Option<&str> {
    match permit {
        Permit::Pending => Some(settings::PENDING),
        Permit::Granted => pod_uid,
        Permit::Withheld => None,
    }
}

impl Blueprint<'_> {
    pub fn pod(&self, marks: PodLabels, launcher_image: &str) -> Pod {
        let template = &self.order.config.pod_template;
        let security = template.security_context.as_deref().cloned().unwrap_or_else(unprivileged);
        let mut etcd = self.etcd_container(marks.permit);
        let install = Container {
            command: Some(["/usr/local/bin/launcher", "install", LAUNCHER].map(Into::into).into()),
            volume_mounts: Some(vec![mount("launcher", STATE_DIR, true)]),
            // An init container's resources are not added to the Pod's, and a quota may want them.
            resources: etcd.resources.clone(),
            ..container("install-launcher", launcher_image)
        };
        let mut volumes = self.volumes(security.fs_group.is_some());
        // A Pod that is made later has the data already, and must not depend on where that came from.
        let is_first = marks.permit != Permit::Withheld && self.order.first_start.is_some();
        let (job, source) = self.origin().filter(|_| is_first).unwrap_or_default();

        let fetch = job.as_ref().map(|job| Container {
            resources: etcd.resources.clone(),
            ..job.container(
                launcher_image,
                source.as_ref(),
                ["launcher", "data"],
                &self.order.config.fetch_env,
            )
        });
        if let Some(volume) = source.as_ref().filter(|_| fetch.is_none()) {
            let data = VolumeMount {
                sub_path: Some("data".to_owned()),
                ..mount(&volume.name, SURVIVOR_DIR, false)
            };
            etcd.volume_mounts.get_or_insert_default().push(data);
        }
        let prepare = (job.is_some() || source.is_some()).then(|| Container {
            command: Some(vec![LAUNCHER.to_owned(), "prepare".to_owned()]),
            args: Some(vec![etcd::client_listener()]),
            env: etcd.env.clone(),
            resources: etcd.resources.clone(),
            volume_mounts: etcd.volume_mounts.clone(),
            ..container(PREPARE_CONTAINER, &self.order.config.image())
        });
        volumes.extend(source.into_iter().chain(job.as_ref().and_then(Job::identity_volume)));
        let proxy = self.order.config.metrics_tls.then(|| self.metrics_proxy(&etcd));
        let mut pod = Pod {
            metadata: self.pod_meta(marks),
            spec: Some(PodSpec {
                init_containers: Some([install].into_iter().chain(fetch).chain(prepare).collect()),
                containers: [etcd].into_iter().chain(proxy).collect(),
                volumes: Some(volumes),
                security_context: Some(security),
                automount_service_account_token: Some(false),
                // A Service called etcd would set ETCD_* variables, which etcd takes for flags.
                enable_service_links: Some(false),
                affinity: Some(placement::affinity(self)),
                topology_spread_constraints: Some(placement::spread(self)),
                node_selector: Some(template.node_selector.clone()),
                tolerations: Some(template.tolerations.clone()),
                priority_class_name: template.priority_class_name.clone(),
                image_pull_secrets: Some(template.image_pull_secrets.clone()),
                service_account_name: template.service_account_name.clone(),
                scheduler_name: template.scheduler_name.clone(),
                ..PodSpec::default()
            }),
            status: None,
        };
        if let Some(store) = job.as_ref().and_then(Job::store) {
            mover::admit_to(store, &mut pod);
        }
        pod
    }

    /// For a namespace whose LimitRange or ResourceQuota refuses [`Self::pod`]: the same with no
    /// request that the user did not make, and in memory with a limit. None if that changes nothing.
    pub fn plain_pod(&self, marks: PodLabels, launcher_image: &str) -> Option<Pod> {
        let mut order = self.order.clone();
        order.config.edition = 0;
        let (pod, spec) = (
            self.pod(marks, launcher_image),
            Blueprint { order: &order, ..*self }.pod(marks, launcher_image).spec,
        );
        let differs = resources::of_etcd(&order.config) != resources::of_etcd(&self.order.config);
        differs.then_some(Pod { spec, ..pod })
    }

    /// The volume that a founder's data comes from. Without a job, the launcher reads it itself.
    fn origin(&self) -> Option<(Option<Job>, Option<Volume>)> {
        let config = &self.order.config;
        let Some(survivor) = &config.survivor else {
            let seed = config.seed.clone()?;
            let volume = mover::store_volume(&seed.store);
            return Some((
                Some(Job::Fetch { seed, cluster: self.member.spec.cluster.clone() }),
                volume,
            ));
        };
        let mut volume = Volume { name: "survivor".to_owned(), ..Volume::default() };
        if !survivor.live {
            let (claim_name, read_only) = (survivor.member.clone(), Some(true));
            volume.persistent_volume_claim =
                Some(PersistentVolumeClaimVolumeSource { claim_name, read_only });
            return Some((None, Some(volume)));
        }
        let secret_name = Some(names::operator_secret(&self.member.spec.cluster));
        volume.secret = Some(SecretVolumeSource { secret_name, ..Default::default() });
        Some((Some(Job::Copy(names::client_url(&survivor.member, self.namespace()))), Some(volume)))
    }

    fn pod_meta(&self, marks: PodLabels) -> ObjectMeta {
        let mut own = self.order.config.pod_template.metadata.users_own();
        own.labels.extend(self.labels());
        for (key, value) in [
            (labels::REVISION, Some(self.order.config.revision().as_str())),
            (labels::ROLE, marks.role.map(|role| role.as_str())),
            (labels::PERMIT, permit_label(marks.permit, None)),
        ] {
            own.labels.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        }
        own.annotations.extend(self.signals());
        let default_container = "kubectl.kubernetes.io/default-container".to_owned();
        own.annotations.entry(default_container).or_insert(ETCD_CONTAINER.to_owned());
        ObjectMeta {
            labels: Some(own.labels),
            annotations: Some(own.annotations),
            ..self.pod_marks()
        }
    }

    /// It has no liveness probe: even a local read hangs while etcd defragments.
    fn etcd_container(&self, permit: Permit) -> Container {
        let config = &self.order.config;
        let mut ports = vec![port("client", CLIENT_PORT), port("peer", PEER_PORT)];
        ports.extend((!config.metrics_tls).then(|| port("metrics", METRICS_PORT)));
        Container {
            command: Some(vec![LAUNCHER.to_owned(), "run".to_owned()]),
            args: Some(etcd::flags(self).iter().map(|flag| literal(flag)).collect()),
            env: Some(self.environment(permit)),
            ports: Some(ports),
            readiness_probe: Some(readiness(config.metrics_tls)),
            lifecycle: Some(linger()),
            resources: resources::of_etcd(config),
            volume_mounts: Some(vec![
                mount("data", etcd::VOLUME_DIR, true),
                mount("launcher", STATE_DIR, true),
                mount("tls", etcd::TLS_DIR, false),
                mount("pod", POD_INFO_DIR, false),
            ]),
            ..container(ETCD_CONTAINER, &config.image())
        }
    }

    fn environment(&self, permit: Permit) -> Vec<EnvVar> {
        let first_start = self.order.first_start.as_ref().filter(|_| permit != Permit::Withheld);
        let launcher = [
            (settings::INCARNATION, self.incarnation),
            (settings::STATE_DIR, STATE_DIR),
            // It has room for two copies of the database, and the Pod's ephemeral storage may not.
            (settings::SCRATCH_DIR, etcd::VOLUME_DIR),
            (settings::POD_INFO_DIR, POD_INFO_DIR),
            (settings::VERDICT_FILE, TERMINATION_LOG),
        ];
        let fixed = etcd::environment(self, first_start)
            .into_iter()
            .chain(launcher.map(|(name, value)| (name, value.to_owned())))
            .map(|(name, value)| EnvVar {
                name: name.to_owned(),
                value: Some(literal(&value)),
                value_from: None,
            });
        let fields = [
            (settings::POD_UID, field("metadata.uid".to_owned())),
            (settings::POD_NAME, field("metadata.name".to_owned())),
            (settings::POD_NAMESPACE, field("metadata.namespace".to_owned())),
            (settings::PERMIT, permit_field()),
            (settings::PEERS, peers_field()),
        ];
        let fields = fields.map(|(name, field)| EnvVar {
            name: name.to_owned(),
            value: None,
            value_from: Some(EnvVarSource { field_ref: Some(field), ..EnvVarSource::default() }),
        });
        fixed.chain(fields).chain(self.order.config.pod_template.env.iter().cloned()).collect()
    }

    fn metrics_proxy(&self, etcd: &Container) -> Container {
        Container {
            command: Some(vec!["etcd".to_owned()]),
            args: Some(etcd::metrics_proxy_arguments()),
            ports: Some(vec![port("metrics", METRICS_PORT)]),
            resources: etcd.resources.as_ref().map(resources::of_metrics_proxy),
            volume_mounts: Some(vec![mount("metrics-tls", etcd::TLS_DIR, false)]),
            ..container("metrics", &self.order.config.image())
        }
    }

    fn volumes(&self, has_group: bool) -> Vec<Volume> {
        let config = &self.order.config;
        let named = |name: &str| Volume { name: name.to_owned(), ..Volume::default() };
        let data = match config.medium {
            Medium::Disk => Volume {
                persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
                    claim_name: self.name().to_owned(),
                    read_only: None,
                }),
                ..named("data")
            },
            Medium::Memory => Volume {
                empty_dir: Some(EmptyDirVolumeSource {
                    medium: Some("Memory".to_owned()),
                    size_limit: Some(Quantity(config.size.to_string())),
                }),
                ..named("data")
            },
        };
        let issued = self.member.certificate().and_then(|issued| issued.secret_name.clone());
        let secret = SecretVolumeSource {
            secret_name: Some(issued.unwrap_or_else(|| names::member_secret(self.name()))),
            // The files belong to root, so without an fsGroup etcd reads them as "other".
            default_mode: Some(if has_group { 0o440 } else { 0o444 }),
            ..SecretVolumeSource::default()
        };
        let file = |path: &str, field| DownwardAPIVolumeFile {
            path: path.to_owned(),
            field_ref: Some(field),
            ..DownwardAPIVolumeFile::default()
        };
        let pod_info = DownwardAPIVolumeSource {
            items: Some(vec![
                file(settings::PERMIT_FILE, permit_field()),
                file(settings::PEERS_FILE, peers_field()),
                file(
                    settings::HANG_UP_FILE,
                    field(format!("metadata.annotations['{}']", labels::HANG_UP)),
                ),
                file(SERVING_FILE, field(format!("metadata.labels['{}']", labels::SERVING))),
            ]),
            default_mode: None,
        };
        let mut volumes = vec![
            data,
            // On disk, so that the record of the first start outlives a reboot that empties a tmpfs.
            Volume { empty_dir: Some(EmptyDirVolumeSource::default()), ..named("launcher") },
            Volume { secret: Some(secret.clone()), ..named("tls") },
            Volume { downward_api: Some(pod_info), ..named("pod") },
        ];
        if config.metrics_tls {
            let item = |key: &str| KeyToPath { key: key.into(), path: key.into(), mode: None };
            let items = Some([secret_key::METRICS_CERT, secret_key::METRICS_KEY].map(item).into());
            let secret = Some(SecretVolumeSource { items, ..secret });
            volumes.push(Volume { secret, ..named("metrics-tls") });
        }
        volumes
    }
}

/// A drain evicts a Pod that is still in the client Service. Our own stops have taken it out before.
fn linger() -> Lifecycle {
    let command =
        vec![LAUNCHER.to_owned(), "linger".to_owned(), format!("{POD_INFO_DIR}/{SERVING_FILE}")];
    let exec = Some(ExecAction { command: Some(command) });
    Lifecycle {
        pre_stop: Some(LifecycleHandler { exec, ..Default::default() }),
        ..Default::default()
    }
}

/// It fails while there is no leader. Five failures in a row outlast an election.
fn readiness(metrics_tls: bool) -> Probe {
    let command = [LAUNCHER, "probe", etcd::LOCAL_METRICS].map(str::to_owned);
    Probe {
        exec: metrics_tls.then(|| ExecAction { command: Some(command.into()) }),
        http_get: (!metrics_tls).then(|| HTTPGetAction {
            path: Some("/readyz".to_owned()),
            port: IntOrString::Int(METRICS_PORT.into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(1),
        timeout_seconds: Some(2),
        failure_threshold: Some(5),
        ..Probe::default()
    }
}

fn port(name: &str, port: u16) -> ContainerPort {
    ContainerPort {
        name: Some(name.to_owned()),
        container_port: port.into(),
        ..ContainerPort::default()
    }
}

fn field(field_path: String) -> ObjectFieldSelector {
    ObjectFieldSelector { field_path, api_version: None }
}

fn permit_field() -> ObjectFieldSelector {
    field(format!("metadata.labels['{}']", labels::PERMIT))
}

fn peers_field() -> ObjectFieldSelector {
    field(format!("metadata.annotations['{PEERS_ANNOTATION}']"))
}
