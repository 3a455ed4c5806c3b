//! A member's manifest.

use std::path::{Path, PathBuf};

use quorate_core::etcd_flags::translate;
use quorate_core::kubeadm::CLIENT_URL;
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_core::{FirstStart, HostConfig, MemberConfig, labels, names};
use quorate_launcher::settings;
use quorate_workload::{etcd, pod::literal};
use serde_json::{Value, json};

use super::{Manifest, flags};
use crate::host::{Home, text};
use crate::record::{Held, Record};

/// These two tell which manifest a mirror Pod is of.
pub const REVISION_ANNOTATION: &str = labels::REVISION;
pub const TOKEN_ANNOTATION: &str = "quorate.dev/pod-uid";
pub(super) const CRITICAL: &str = "system-node-critical";
pub(super) const CRITICAL_PRIORITY: i32 = 2_000_001_000;

/// All that a manifest is derived from.
pub struct Blueprint<'a> {
    pub home: &'a Home,
    pub record: &'a Record,
    pub address: &'a str,
    pub config: &'a MemberConfig,
    pub host: &'a HostConfig,
    pub first_start: Option<&'a FirstStart>,
    /// The archive that a founder is rebuilt from.
    pub survivor: Option<&'a Path>,
    /// kubeadm's last manifest on this node.
    pub adopted: Option<&'a Manifest>,
}

/// Mounts an archive for the launcher to read, in place of any other.
pub fn set_survivor(pod: &mut Value, archive: Option<&Path>) {
    const NAME: &str = "survivor";
    let volume = archive.map(
        |path| json!({"name": NAME, "hostPath": {"path": text(path), "type": "DirectoryOrCreate"}}),
    );
    let mount =
        archive.map(|_| json!({"name": NAME, "mountPath": etcd::SURVIVOR_DIR, "readOnly": true}));
    set_named(&mut pod["spec"]["volumes"], NAME, volume);
    set_named(&mut pod["spec"]["containers"][0]["volumeMounts"], NAME, mount);
}

/// Replaces or removes the item of a list that has this name.
pub fn set_named(list: &mut Value, name: &str, item: Option<Value>) {
    if let Some(list) = list.as_array_mut() {
        list.retain(|it| it["name"] != name);
        list.extend(item);
    }
}

impl Blueprint<'_> {
    /// It is JSON, which every reader of YAML takes, and takes in the same way.
    pub fn manifest(&self) -> Held {
        let template = &self.config.pod_template;
        let mut security = json!(template.security_context.as_deref().cloned().unwrap_or_default());
        // The keys, and kubeadm's data, are root's.
        security["runAsUser"] = json!(0);
        security["runAsNonRoot"] = json!(false);
        if security["seccompProfile"].is_null() {
            security["seccompProfile"] = json!({"type": "RuntimeDefault"});
        }
        let volumes = self.folders().map(|(name, path, _)| {
            json!({"name": name, "hostPath": {"path": text(&path), "type": "DirectoryOrCreate"}})
        });
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self.metadata(),
            "spec": {
                "hostNetwork": true,
                // The kubelet goes by the number, and no admission fills that in for a static pod.
                "priority": CRITICAL_PRIORITY,
                "priorityClassName": CRITICAL,
                // A Service called etcd would set ETCD_* variables, which etcd takes for flags.
                "enableServiceLinks": false,
                "securityContext": security,
                "containers": [self.container()],
                "volumes": volumes,
            },
        });
        set_survivor(&mut pod, self.survivor);
        Held {
            text: format!("{pod:#}\n"),
            revision: Some(self.config.revision()),
            etcd: Some(self.config.version),
            modified: None,
        }
    }

    /// It has none of Quorate's labels, by which the controllers would take its mirror for theirs.
    fn metadata(&self) -> Value {
        let own = self.config.pod_template.metadata.users_own();
        let (mut labels, mut annotations) = (json!(own.labels), json!(own.annotations));
        labels["app.kubernetes.io/name"] = json!("etcd");
        labels["app.kubernetes.io/instance"] = json!(self.home.cluster);
        labels["app.kubernetes.io/managed-by"] = json!("quorate");
        annotations[REVISION_ANNOTATION] = json!(self.config.revision());
        annotations[TOKEN_ANNOTATION] = json!(self.record.token);
        if self.home.kubeadm {
            labels["component"] = json!("etcd");
            labels["tier"] = json!("control-plane");
            annotations[CLIENT_URL] = json!(self.client_url());
        }
        let name = &self.home.pod;
        json!({"name": name, "namespace": MIRROR_NAMESPACE, "labels": labels, "annotations": annotations})
    }

    /// It has no liveness probe: even a local read hangs while etcd defragments.
    fn container(&self) -> Value {
        let environment = self.environment().into_iter();
        let environment =
            environment.map(|(name, it)| json!({"name": name, "value": literal(&it)}));
        let mounts = self.folders().map(|(name, path, writable)| {
            json!({"name": name, "mountPath": text(&path), "readOnly": !writable})
        });
        json!({
            "name": "etcd",
            "image": self.config.image(),
            // A member must be able to start while its registry is down.
            "imagePullPolicy": "IfNotPresent",
            "command": [literal(&text(&self.home.host.installed_launcher())), "run"],
            "args": Vec::from_iter(self.flags().iter().map(|flag| literal(flag))),
            "env": Vec::from_iter(environment.chain(self.config.pod_template.env.iter().map(|it| json!(it)))),
            "resources": self.resources(),
            "readinessProbe": {
                "httpGet": {"host": "127.0.0.1", "port": self.host.ports.metrics, "path": "/readyz"},
                "periodSeconds": 1,
                "timeoutSeconds": 15,
                "failureThreshold": 3,
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                // A hardened node gives the data to a user called etcd.
                "capabilities": {"drop": ["ALL"], "add": ["DAC_OVERRIDE"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": mounts,
        })
    }

    /// What the spec leaves open is requested as this node's kubeadm did, or as kubeadm does by default.
    pub(super) fn resources(&self) -> Value {
        let mut resources = json!(self.config.pod_template.resources.clone().unwrap_or_default());
        let usual = json!({"cpu": "100m", "memory": "100Mi"});
        let found = self.adopted.map_or(&Value::Null, |it| &it.container()["resources"]);
        // A limit that stands alone is also the request.
        let layers = [&found["requests"], &found["limits"], &usual];
        for (name, amount) in layers.into_iter().filter_map(Value::as_object).flatten() {
            if ["requests", "limits"].iter().all(|key| resources[key][name].is_null()) {
                resources["requests"][name] = amount.clone();
            }
        }
        resources
    }

    /// Each volume's name and path, and whether it is written to. `kubeadm reset` reads `etcd-data`.
    fn folders(&self) -> [(&'static str, PathBuf, bool); 4] {
        [
            ("etcd-data", self.home.data.clone(), true),
            ("launcher", self.home.host.programs(), false),
            ("state", self.home.state(&self.record.token), true),
            ("tls", self.home.tls(), false),
        ]
    }

    /// The permit and the peers are in files, since any change here makes a new Pod.
    fn environment(&self) -> Vec<(&'static str, String)> {
        let Record { identity, token, .. } = self.record;
        let (data, state) = (text(&self.home.data), text(&self.home.state(token)));
        let mut environment =
            etcd::environment(&identity.member, &identity.peer_url, &data, self.first_start);
        environment.extend([
            (settings::INCARNATION, identity.incarnation.clone()),
            (settings::POD_UID, token.clone()),
            (settings::PERMIT, settings::PENDING.to_owned()),
            (settings::POD_INFO_DIR, state.clone()),
            (settings::STATE_DIR, state),
            (settings::VERDICT_FILE, text(&self.home.verdict(token))),
            (settings::REVISION, self.config.revision()),
        ]);
        environment.extend(etcd::chores(self.config));
        environment
    }

    pub(super) fn client_url(&self) -> String {
        names::url(self.address, self.host.ports.client)
    }

    fn flags(&self) -> Vec<String> {
        let trust = etcd::trust(self.config, &self.record.incarnation, &text(&self.home.tls()));
        self.flags_with(trust.into_iter().chain(etcd::defaults(self.config)))
    }

    /// Where it listens, then `own`, and then what was adopted or is in the spec.
    pub(super) fn flags_with(&self, own: impl IntoIterator<Item = String>) -> Vec<String> {
        let (config, ports) = (self.config, self.host.ports);
        // kubeadm points the API server of an IPv6 node at ::1.
        let loopback = ["127.0.0.1"].into_iter().chain(self.address.contains(':').then_some("::1"));
        let mut hosts: Vec<_> = loopback.filter(|host| *host != self.address).collect();
        hosts.push(self.address);
        let clients: Vec<_> = hosts.iter().map(|host| names::url(host, ports.client)).collect();
        let mut all = vec![
            format!("--listen-client-urls={}", clients.join(",")),
            format!("--advertise-client-urls={}", self.client_url()),
            format!("--listen-peer-urls={}", names::url(self.address, ports.peer)),
        ];
        all.extend(own);
        let found = self.host.inherited_args.iter().chain(self.record.own_args.iter().flatten());
        all.extend(flags::inherit(found.cloned().collect(), ports.metrics));
        all.extend(etcd::chosen(config, config.etcd.quota));
        translate(&all, config.version)
    }
}
