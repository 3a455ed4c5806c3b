//! What a failed story prints. Files come first, since the API may be what has failed.

use std::fs;
use std::path::{Path, PathBuf};

use quorate_core::names::SYSTEM_NAMESPACE;
use xtask::process::tail;

use crate::Scenario;
use crate::api::{CLUSTERS, MEMBERS};

pub(super) fn print(scenario: &Scenario, error: &anyhow::Error) {
    eprintln!("--- failed: {error:#}");
    for node in scenario.lab.nodes() {
        let name = node.name();
        let manifests = entries(&node.host_path("/etc/kubernetes/manifests"));
        let manifests: Vec<_> = manifests.iter().filter_map(|it| it.file_name()).collect();
        eprintln!("--- {name} has the manifests {manifests:?}");
        let pods = entries(&node.host_path("/var/log/pods"));
        for container in pods.iter().flat_map(|pod| entries(pod)) {
            if container.ends_with("etcd") || container.ends_with("kube-apiserver") {
                let log = entries(&container).pop().and_then(|it| fs::read_to_string(it).ok());
                eprintln!("--- {}\n{}", container.display(), tail(&log.unwrap_or_default(), 5));
            }
        }
    }
    let api = scenario.api.in_namespace(SYSTEM_NAMESPACE);
    for kind in [CLUSTERS, MEMBERS] {
        for mut object in api.list(kind, "").unwrap_or_default() {
            for pem in ["/status/certificate/issued", "/status/certificateRequest"] {
                object.pointer_mut(pem).into_iter().for_each(|it| *it = "...".into());
            }
            eprintln!("--- status of {}\n{}", object["metadata"]["name"], object["status"]);
        }
    }
    for arguments in [&["get", "nodes,pods,pdb", "-A", "-owide"][..], &["events"]] {
        let arguments = [arguments, &["--request-timeout=10s", "-n", SYSTEM_NAMESPACE]].concat();
        let text = scenario.lab.kubectl(&arguments).unwrap_or_else(|error| format!("{error:#}"));
        eprintln!("--- {}\n{}", arguments[0], tail(&text, 50));
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
