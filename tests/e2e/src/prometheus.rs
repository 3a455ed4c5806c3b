//! A real Prometheus with the objects of deploy/monitoring.yaml. The lab has no Prometheus operator,
//! so the PodMonitors' selectors and ports are resolved here, once.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use xtask::process::Run;
use xtask::{cargo::root, tools};

use crate::api::{items, text};
use crate::{Scenario, until};

pub struct Prometheus {
    server: Child,
    url: String,
    objects: Vec<Value>,
    _folder: TempDir,
}

impl Prometheus {
    pub fn start(s: &Scenario) -> Result<Self> {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(
            root().join("deploy/monitoring.yaml"),
        )?)?;
        let monitors = objects.iter().filter(|it| it["kind"] == "PodMonitor");
        let jobs = monitors.map(|it| job(s, it)).collect::<Result<Vec<_>>>()?;
        let global = json!({"scrape_interval": "2s", "evaluation_interval": "2s"});
        let config =
            json!({"global": global, "rule_files": ["rules.json"], "scrape_configs": jobs});
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("prometheus.json"), config.to_string())?;
        fs::write(
            folder.path().join("rules.json"),
            of_kind(&objects, "PrometheusRule")?["spec"].to_string(),
        )?;

        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let server = Command::new(tools::prometheus()?.join("prometheus"))
            .current_dir(folder.path())
            .args([
                "--config.file=prometheus.json",
                "--storage.tsdb.path=data",
                "--log.level=error",
            ])
            .arg(format!("--web.listen-address={address}"))
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self { server, url: format!("http://{address}"), objects, _folder: folder })
    }

    pub fn query(&self, query: &str) -> Result<Vec<Value>> {
        let mut promtool = Command::new(tools::prometheus()?.join("promtool"));
        let answer =
            promtool.args(["query", "--format=json", "instant", &self.url, query]).read()?;
        Ok(serde_json::from_str(&answer)?)
    }

    pub fn finds(&self, query: &str) -> Result<Vec<Value>> {
        until("", || {
            let found = self.query(query)?;
            ensure!(!found.is_empty(), "Prometheus has nothing for {query}");
            Ok(found)
        })
    }

    /// Each panel must have data for this cluster, and each series that an alert reads must exist.
    pub fn has_all_series(&self, namespace: &str, cluster: &str) -> Result<()> {
        let dashboard = text(of_kind(&self.objects, "ConfigMap")?, "/data/quorate.json")?;
        let dashboard = dashboard.replace("$namespace", namespace).replace("$cluster", cluster);
        let dashboard: Value = serde_json::from_str(&dashboard)?;
        let targets = items(&dashboard["panels"]).flat_map(|it| items(&it["targets"]));
        let mut queries = targets.map(|it| text(it, "/expr")).collect::<Result<Vec<_>>>()?;
        let panels = queries.len();

        let groups = &of_kind(&self.objects, "PrometheusRule")?["spec"]["groups"];
        let rules = items(groups).flat_map(|it| items(&it["rules"])).map(|it| &it["expr"]);
        let variables = items(&dashboard["templating"]["list"]).map(|it| &it["query"]);
        queries.extend(rules.chain(variables).filter_map(Value::as_str).flat_map(selectors));
        ensure!(panels > 0 && queries.len() > panels, "there are only {queries:?}");
        queries.iter().try_for_each(|query| self.finds(query).map(drop))
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        if let Err(error) = self.server.kill().and_then(|()| self.server.wait()) {
            eprintln!("cannot stop Prometheus: {error}");
        }
    }
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects.iter().find(|it| it["kind"] == kind).with_context(|| format!("there is no {kind}"))
}

/// Each of Quorate's metrics in a query, with its matchers.
fn selectors(query: &str) -> Vec<String> {
    let selector = |(start, _)| {
        let rest: &str = &query[start..];
        let name = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        let end =
            if rest[name..].starts_with('{') { rest.find('}').map(|at| at + 1) } else { None };
        rest[..end.unwrap_or(name)].to_owned()
    };
    query.match_indices("quorate_").map(selector).collect()
}

fn job(s: &Scenario, monitor: &Value) -> Result<Value> {
    let (spec, endpoint) = (&monitor["spec"], &monitor["spec"]["podMetricsEndpoints"][0]);
    let equal = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
    let mut terms: Vec<_> =
        equal.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    for term in items(&spec["selector"]["matchExpressions"]) {
        ensure!(term["operator"] == "Exists", "cannot resolve {term}");
        terms.push(text(term, "/key")?);
    }
    let place = match spec["namespaceSelector"]["any"] == true {
        true => "--all-namespaces".to_owned(),
        false => format!("--namespace={}", text(monitor, "/metadata/namespace")?),
    };
    let pods: Value = serde_json::from_str(&s.lab.kubectl(&[
        "get",
        "pods",
        &place,
        "-ojson",
        "-l",
        &terms.join(","),
    ])?)?;

    let mut targets = Vec::new();
    for pod in items(&pods["items"]) {
        let mut ports = items(&pod["spec"]["containers"]).flat_map(|it| items(&it["ports"]));
        let port = ports.find(|it| it["name"] == endpoint["port"]);
        let Some((port, address)) = port.zip(pod["status"]["podIP"].as_str()) else { continue };
        let mut labels =
            json!({"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"]});
        for (key, value) in pod["metadata"]["labels"].as_object().into_iter().flatten() {
            let key = key.replace(|it: char| !it.is_alphanumeric(), "_");
            labels[format!("__meta_kubernetes_pod_label_{key}")] = value.clone();
        }
        targets.push(
            json!({"targets": [format!("{address}:{}", port["containerPort"])], "labels": labels}),
        );
    }
    let relabel = |it: &Value| json!({"source_labels": it["sourceLabels"], "target_label": it["targetLabel"]});
    Ok(json!({
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint["honorLabels"] == true,
        "relabel_configs": items(&endpoint["relabelings"]).map(relabel).collect::<Vec<_>>(),
        "static_configs": targets,
    }))
}
