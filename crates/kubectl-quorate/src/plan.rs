//! `plan`: what a manifest would cause. The API server judges it in a dry run, and the planner
//! says what follows.

mod dry_run;
mod manifest;
mod needs;
mod room;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};
use kube::ResourceExt;
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_core::{EtcdCluster, EtcdMember};
use quorate_planner::{
    Decision, Hosts, Volume,
    forecast::{Start, forecast},
    ledger, needs_volumes,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    api::{Session, full_name},
    cli,
    exit::Exit,
    out,
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// A manifest in YAML or JSON, or - for standard input. Other kinds in it are passed over
    #[arg(short, long, required = true, value_name = "FILE")]
    filename: Vec<PathBuf>,
}

/// `-o json` prints this, so its fields are an interface.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    cluster: String,
    is_new: bool,
    changes: Vec<String>,
    steps: Vec<Step>,
    pauses_service: bool,
    /// Why the spec would still not be met afterwards.
    blocked: Option<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    reason: &'static str,
    message: String,
    pauses_service: bool,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let mut plans = Vec::new();
    let files =
        flags.filename.iter().map(|path| manifest::read(path)).collect::<Result<Vec<_>>>()?;
    ensure!(
        files.iter().any(|file| !file.clusters.is_empty()),
        "no document in {} has `kind: EtcdCluster`",
        Vec::from_iter(flags.filename.iter().map(|it| it.display().to_string())).join(" or ")
    );
    let beside: Vec<_> = files.iter().flat_map(|file| &file.others).cloned().collect();
    for file in files {
        for wanted in file.clusters {
            let name = wanted["metadata"]["name"]
                .as_str()
                .context("an EtcdCluster has no metadata.name")?;
            let own = wanted["metadata"]["namespace"].as_str().filter(|it| !it.is_empty());
            let namespace = own.unwrap_or(&session.namespace);
            for text in [name, namespace] {
                cli::name(text).map_err(|why| anyhow::anyhow!("{text:?} is no name: {why}"))?;
            }
            ensure!(
                session.flags.namespace.as_ref().is_none_or(|it| it == namespace),
                "{name} is in the namespace {namespace}, but -n says {}",
                session.namespace
            );
            let api = session.within(namespace);
            let live = session.get(&api, name).await?;
            let cluster =
                dry_run::apply(session, &api, name, live.as_ref(), wanted.clone()).await?;
            let findings = needs::look_up(session, live.as_ref(), &cluster, &beside).await;
            plans.push(
                Plan::of(live.as_ref(), start(session, live.as_ref(), cluster).await?)
                    .with(findings),
            );
        }
    }
    let text = || plans.iter().map(Plan::text).collect::<Vec<_>>().join("\n");
    out::result(session.flags.output, &json!({"items": plans}), text)?;
    Ok(if plans.iter().any(|it| it.blocked.is_some()) { Exit::NotReady } else { Exit::Done })
}

/// Reads what the planner would see, bar etcd itself.
pub async fn start(
    session: &Session,
    live: Option<&EtcdCluster>,
    cluster: EtcdCluster,
) -> Result<Start> {
    let members = session.members(&cluster).await?;
    let mut volumes = Vec::new();
    if needs_volumes(&cluster) {
        let api = session.beside::<PersistentVolumeClaim>(&cluster);
        let claims = session.list(&api, &Volume::selector(&cluster.name_any())).await?;
        volumes.extend(claims.iter().filter_map(|claim| Volume::of(&claim.metadata)));
    }
    let mut hosts = Hosts::default();
    if cluster.static_pods().is_some() {
        let nodes = session.list(&session.everywhere(), "").await?;
        let mirrors = session.list(&session.within(MIRROR_NAMESPACE), Hosts::MIRRORS).await?;
        hosts = Hosts::read(&nodes, &mirrors, &cluster);
    }
    let is_larger = live.is_some_and(|it| it.spec.storage.size < cluster.spec.storage.size);
    let volumes_grow = !is_larger || class_expands(session, &members).await;
    let new_ca =
        live.is_some_and(|it| it.spec.tls.ca_secret_name != cluster.spec.tls.ca_secret_name);
    let (running, now) = (Vec::new(), Timestamp::now());
    Ok(Start { cluster, members, volumes, hosts, running, volumes_grow, new_ca, now })
}

/// For a user who may not read the class, the plan is the longer one.
async fn class_expands(session: &Session, members: &[EtcdMember]) -> bool {
    let Some(name) = members.iter().find_map(|it| it.runtime()?.storage_class_name.as_ref()) else {
        return false;
    };
    let class = session.get::<StorageClass>(&session.everywhere(), name).await;
    class.ok().flatten().is_some_and(|class| class.allow_volume_expansion == Some(true))
}

impl Plan {
    pub fn of(live: Option<&EtcdCluster>, start: Start) -> Self {
        let cluster = start.cluster.clone();
        let (spec, was) = (&cluster.spec, ledger(&cluster));
        let mut plan = Self {
            cluster: full_name(&cluster),
            is_new: live.is_none(),
            changes: live
                .map(|it| dry_run::changes("spec", &json!(it.spec), &json!(spec)))
                .unwrap_or_default(),
            steps: Vec::new(),
            pauses_service: false,
            blocked: None,
            notes: Vec::new(),
        };
        let takes_over = spec.bootstrap.join.is_some() || spec.bootstrap.adopt.is_some();
        if takes_over && was.cluster_id.is_none() && start.running.is_empty() {
            plan.blocked = Some(
                "the steps depend on an etcd that Quorate has not seen yet. For kubeadm's, run `kubectl quorate adopt --dry-run`"
                    .to_owned(),
            );
            return plan;
        }
        let rotates = start.new_ca
            || live.is_some_and(|it| it.spec.requests.rotate_ca != spec.requests.rotate_ca);
        let changes_minor = live.is_some_and(|it| it.spec.version.minor != spec.version.minor);
        let notes = [
            (
                start.new_ca,
                "This takes the new Secret to hold another CA. If it holds the same, nothing restarts.",
            ),
            (rotates, "Each member restarts once more when tls.caOverlap ends."),
            (changes_minor && spec.backup.is_some(), "A snapshot is stored first."),
            (
                changes_minor && spec.backup.is_none(),
                "No snapshot is taken first: spec.backup is not set.",
            ),
        ];
        plan.notes.extend(
            notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()),
        );

        let forecast = forecast(start);
        let rename = |text: String| {
            let names = forecast.new_members.iter().zip(1..);
            names.fold(text, |text, (name, number)| text.replace(name, &format!("<new-{number}>")))
        };
        for (step, pauses_service) in &forecast.steps {
            let (reason, message) = (step.reason(), rename(step.to_string()));
            plan.steps.push(Step { reason, message, pauses_service: *pauses_service });
            plan.pauses_service |= pauses_service;
        }
        match &forecast.end {
            Decision::Settled => {}
            Decision::Wait(wait) if !wait.is_fault() && !wait.is_progress() => {
                plan.notes.push(format!("Then: {wait}"))
            }
            Decision::Wait(wait) => plan.blocked = Some(rename(wait.to_string())),
            Decision::Step(step) => {
                plan.blocked = Some(rename(format!("no forecast goes beyond {step}")))
            }
        }
        plan
    }

    /// The forecast takes every step for a success, and these may not be. Its steps may still be taken.
    fn with(mut self, findings: needs::Findings) -> Self {
        self.notes.extend(findings.unchecked);
        if !findings.lacking.is_empty() {
            let all = findings.lacking.into_iter().chain(self.blocked.take());
            self.blocked = Some(Vec::from_iter(all).join(". Also, "));
        }
        self
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    pub fn text(&self) -> String {
        let what = match (self.is_new, self.changes.is_empty()) {
            (true, _) => "is new",
            (false, true) => "does not change",
            (false, false) => "changes",
        };
        let mut lines = vec![format!("{} {what}", self.cluster)];
        lines.extend(self.changes.iter().map(|change| format!("  {change}")));
        let heading = if self.steps.is_empty() {
            self.blocked.is_none().then_some("No step follows.")
        } else {
            Some("Steps:")
        };
        lines.extend(heading.map(str::to_owned));
        lines.extend(self.steps.iter().zip(1..).map(|(step, number)| {
            let pause = if step.pauses_service { "  [pauses service]" } else { "" };
            format!("{number:>4}. {}{pause}", step.message)
        }));
        lines.extend(self.notes.iter().cloned());
        lines.extend(self.blocked.iter().map(|why| format!("It is held up: {why}")));
        if self.pauses_service || !(self.steps.is_empty() || self.is_blocked()) {
            lines.push(
                if self.pauses_service { "Service pauses." } else { "No step pauses service." }
                    .to_owned(),
            );
        }
        lines.iter().map(|line| out::plain(line) + "\n").collect()
    }
}
