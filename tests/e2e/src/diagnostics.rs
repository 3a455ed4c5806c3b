//! What a failed test prints.

use xtask::install::NAMESPACE;
use xtask::process::tail;

use crate::Scenario;
use crate::api::{CLUSTERS, MEMBERS, PODS};

pub(crate) fn print(scenario: &Scenario) {
    let kubectl = |namespace: &str, arguments: &[&str]| {
        let arguments = [arguments, &["--request-timeout=10s", "--namespace", namespace]].concat();
        scenario.lab.kubectl(&arguments).unwrap_or_else(|error| format!("{error:#}"))
    };
    let (api, ours) = (&scenario.api, scenario.namespace());
    let tables = kubectl(ours, &["get", "etcdclusters,etcdmembers,pods,pvc,pdb", "-owide"]);
    eprintln!("--- namespace {ours}\n{tables}");
    for kind in [CLUSTERS, MEMBERS] {
        for object in api.list(kind, "").unwrap_or_default() {
            eprintln!("--- status of {}\n{}", object["metadata"]["name"], object["status"]);
        }
    }
    eprintln!("--- Events\n{}", tail(&kubectl(ours, &["events"]), 50));
    for pod in api.names(PODS, "").unwrap_or_default() {
        eprintln!("--- log of {pod}\n{}", kubectl(ours, &["logs", &pod, "--tail=8"]));
    }
    for pod in api.in_namespace(NAMESPACE).names(PODS, "").unwrap_or_default() {
        let log = kubectl(NAMESPACE, &["logs", &pod, "--tail=3000"]);
        // Other tests share the controllers. A log that never names this one is shown as it is.
        let lines: Vec<_> = log.lines().filter(|line| line.contains(ours)).collect();
        let shown = if lines.is_empty() { tail(&log, 10) } else { tail(&lines.join("\n"), 40) };
        eprintln!("--- log of {pod}\n{shown}");
    }
}
