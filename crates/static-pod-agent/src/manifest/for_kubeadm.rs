//! The manifest that a release leaves. It needs nothing of Quorate's.

use quorate_core::Period;
use quorate_core::kubeadm::{CA_FILE, CLIENT_URL};
use quorate_core::names::{ETCD_CONTAINER, MIRROR_NAMESPACE};
use quorate_workload::pod::literal;
use serde_json::json;

use super::build::{Blueprint, CRITICAL, CRITICAL_PRIORITY};
use crate::host::text;
use crate::record::Held;

impl Blueprint<'_> {
    /// As kubeadm would write it, but for two flags. `--initial-cluster` names a running cluster and no
    /// one to ask, so without its data etcd can neither found a cluster nor come back under its old ID.
    pub fn for_kubeadm(&self, node: &str) -> Held {
        let (data, pki, peer_url) = (
            text(&self.home.data),
            text(&self.home.host.etcd_pki()),
            &self.record.identity.peer_url,
        );
        let flags = self.flags_with([
            format!("--name={node}"),
            format!("--data-dir={data}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster={node}={peer_url}"),
            "--initial-cluster-state=existing".to_owned(),
            "--client-cert-auth=true".to_owned(),
            format!("--trusted-ca-file={pki}/{CA_FILE}"),
            format!("--cert-file={pki}/server.crt"),
            format!("--key-file={pki}/server.key"),
            "--peer-client-cert-auth=true".to_owned(),
            format!("--peer-trusted-ca-file={pki}/{CA_FILE}"),
            format!("--peer-cert-file={pki}/peer.crt"),
            format!("--peer-key-file={pki}/peer.key"),
            // The members have run with it, so nothing shows that their links would work without.
            "--peer-skip-client-san-verification".to_owned(),
        ]);
        let command = ["etcd".to_owned()].into_iter().chain(flags.iter().map(|flag| literal(flag)));
        // kubeadm's own four minutes may be too few to open a large database.
        let to_open = Period::for_database(self.config.enforced_quota().0).0.as_secs();
        let probe = |path: &str, delay: u8, period: u8, failures: u64| {
            json!({
                "httpGet": {"host": "127.0.0.1", "port": self.host.ports.metrics, "path": path, "scheme": "HTTP"},
                "initialDelaySeconds": delay,
                "periodSeconds": period,
                "timeoutSeconds": 15,
                "failureThreshold": failures,
            })
        };
        let folders = [("etcd-data", &data), ("etcd-certs", &pki)];
        let mut container = json!({
            "name": ETCD_CONTAINER,
            "image": self.config.image(),
            "imagePullPolicy": "IfNotPresent",
            "command": Vec::from_iter(command),
            "resources": self.resources(),
            "startupProbe": probe("/readyz", 10, 10, (to_open / 10).max(24)),
            "livenessProbe": probe("/livez", 10, 10, 8),
            "readinessProbe": probe("/readyz", 0, 1, 3),
            "volumeMounts": folders.map(|(name, path)| json!({"name": name, "mountPath": path})),
        });
        if !self.config.pod_template.env.is_empty() {
            container["env"] = json!(self.config.pod_template.env);
        }
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": self.home.pod,
                "namespace": MIRROR_NAMESPACE,
                "labels": {"component": "etcd", "tier": "control-plane"},
                "annotations": {CLIENT_URL: self.client_url()},
            },
            "spec": {
                "hostNetwork": true,
                "priority": CRITICAL_PRIORITY,
                "priorityClassName": CRITICAL,
                "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
                "volumes": folders.map(|(name, path)| json!({"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}})),
            },
        });
        // JSON is YAML too.
        let text = serde_saphyr::to_string(&pod).unwrap_or_else(|_| format!("{pod:#}\n"));
        Held { text, revision: None, etcd: Some(self.config.version), modified: None }
    }
}
