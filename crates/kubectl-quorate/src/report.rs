//! `report`: a cluster's objects, Events and logs in one archive. It never reads a Secret.

mod mask;

use std::{collections::BTreeMap, fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use flate2::{Compression, write::GzEncoder};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    coordination::v1::Lease,
    core::v1::{Event, Node, PersistentVolumeClaim, Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use kube::{Api, ResourceExt, api::LogParams};
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_core::{EtcdCluster, EtcdMember, EtcdSnapshot, names::SYSTEM_NAMESPACE};
use quorate_planner::ledger;
use serde_json::{Value, json};

use crate::{
    api::{Kind, Session, selector},
    cli,
    exit::Exit,
    out,
    pods::pod_of,
};

const OURS: &str = "app.kubernetes.io/part-of=quorate";

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster [default: the only one]
    #[arg(value_parser = cli::cluster)]
    cluster: Option<String>,
    /// Where to write. It must not exist [default: quorate-CLUSTER-TIME.tar.gz]
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// How many lines of each log
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(i64).range(1..))]
    tail: i64,
}

struct Report<'a> {
    session: &'a Session,
    objects: BTreeMap<String, Value>,
    logs: BTreeMap<String, String>,
    /// What could not be read, and why. A broken cluster must still give a report.
    missing: Vec<String>,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let cluster = session.cluster(flags.cluster.as_deref()).await?;
    let now = Timestamp::now();
    let folder = format!("quorate-{}-{}", cluster.name_any(), now.strftime("%Y%m%d-%H%M%S"));
    let mut report =
        Report { session, objects: BTreeMap::new(), logs: BTreeMap::new(), missing: Vec::new() };
    let pods = report.read_objects(&cluster).await;
    report.read_logs(&pods, flags.tail).await;
    let Report { mut objects, logs, missing, .. } = report;
    let about = json!({"plugin": env!("CARGO_PKG_VERSION"), "time": now, "missing": missing});
    objects.insert("about".to_owned(), about);

    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, text) in mask::files(objects, logs)? {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(now.as_second().unsigned_abs());
        archive.append_data(&mut header, format!("{folder}/{name}"), text.as_bytes())?;
    }
    let bytes = archive.into_inner()?.finish()?;
    let path = flags.file.unwrap_or_else(|| format!("{folder}.tar.gz").into());
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let written =
        options.write(true).create_new(true).open(&path).and_then(|mut it| it.write_all(&bytes));
    written.with_context(|| format!("cannot write {}", path.display()))?;

    missing.iter().for_each(|what| out::note(format!("left out {what}")));
    let shown = path.display().to_string();
    out::result(session.flags.output, &json!({"file": shown, "missing": missing}), || {
        format!("{shown}\n")
    })?;
    Ok(Exit::Done)
}

impl Report<'_> {
    async fn list<K: Kind>(
        &mut self,
        file: &str,
        api: Api<K>,
        labels: &str,
        keep: impl Fn(&K) -> bool,
    ) -> Vec<K> {
        let mut all = self.session.list(&api, labels).await.unwrap_or_else(|error| {
            self.missing.push(format!("{file}: {error}"));
            Vec::new()
        });
        all.retain(keep);
        self.objects.insert(file.to_owned(), json!(all));
        all
    }

    /// Returns the Pods whose logs matter.
    async fn read_objects(&mut self, cluster: &EtcdCluster) -> Vec<Pod> {
        let (session, name, own) = (self.session, cluster.name_any(), &selector(cluster));
        self.objects.insert("cluster".to_owned(), json!(cluster));
        self.list::<EtcdMember>("members", session.beside(cluster), own, |_| true).await;
        self.list::<EtcdSnapshot>("snapshots", session.beside(cluster), "", |it| {
            it.spec.cluster == name
        })
        .await;
        match crate::users::of(session, cluster).await {
            Ok((users, left_out)) => {
                self.objects.insert("users".to_owned(), json!(users));
                self.missing.extend(left_out);
            }
            Err(error) => self.missing.push(format!("users: {error}")),
        }
        self.list::<PersistentVolumeClaim>("claims", session.beside(cluster), own, |_| true).await;
        self.list::<Service>("services", session.beside(cluster), own, |_| true).await;
        self.list::<PodDisruptionBudget>("budgets", session.beside(cluster), own, |_| true).await;
        let is_about = |event: &Event| {
            let rest = event.involved_object.name.as_ref().and_then(|it| it.strip_prefix(&name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        self.list("events", session.beside(cluster), "", is_about).await;
        let records = &ledger(cluster).members;
        let is_host = |node: &str| records.iter().any(|it| it.node.as_deref() == Some(node));
        self.list::<Node>("nodes", session.everywhere(), "", |it| is_host(&it.name_any())).await;

        self.list::<Deployment>("deployments", session.within(SYSTEM_NAMESPACE), OURS, |_| true)
            .await;
        self.list::<DaemonSet>("daemonsets", session.within(SYSTEM_NAMESPACE), OURS, |_| true)
            .await;
        self.list::<Lease>("leases", session.within(SYSTEM_NAMESPACE), "", |_| true).await;
        let is_static = cluster.static_pods().is_some();
        let matters = |pod: &Pod| {
            let node = pod.spec.as_ref().and_then(|it| it.node_name.as_deref());
            !pod.name_any().starts_with("static-pod-agent-")
                || (is_static && node.is_some_and(is_host))
        };
        let mut pods =
            self.list("controllers", session.within(SYSTEM_NAMESPACE), OURS, matters).await;
        pods.extend(self.list::<Pod>("pods", session.beside(cluster), own, |_| true).await);
        if is_static {
            let is_ours =
                |pod: &Pod| records.iter().any(|it| pod_of(cluster, it).1 == pod.name_any());
            pods.extend(
                self.list("static-pods", session.within(MIRROR_NAMESPACE), "", is_ours).await,
            );
        }
        pods
    }

    async fn read_logs(&mut self, pods: &[Pod], tail: i64) {
        let mut wanted = Vec::new();
        for pod in pods {
            let statuses = pod
                .status
                .iter()
                .flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
            for status in statuses.flatten().flatten() {
                wanted.extend(
                    status
                        .state
                        .iter()
                        .filter(|it| it.waiting.is_none())
                        .map(|_| (pod, &status.name, false)),
                );
                wanted.extend((status.restart_count > 0).then_some((pod, &status.name, true)));
            }
        }
        let session = self.session;
        // Each log of a dead node takes a whole time-out.
        let reads = stream::iter(wanted).map(|(pod, container, previous)| async move {
            let api = session.within::<Pod>(&pod.namespace().unwrap_or_default());
            let file = format!(
                "logs/{}/{container}{}.log",
                pod.name_any(),
                if previous { ".previous" } else { "" }
            );
            let (container, tail_lines) = (Some(container.clone()), Some(tail));
            let which = LogParams { container, previous, tail_lines, ..LogParams::default() };
            (file, session.call(api.logs(&pod.name_any(), &which)).await)
        });
        for (file, log) in reads.buffered(8).collect::<Vec<_>>().await {
            match log {
                Ok(text) => drop(self.logs.insert(file, text)),
                Err(error) => self.missing.push(format!("{file}: {error}")),
            }
        }
    }
}
